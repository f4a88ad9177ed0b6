import os
from time import sleep

os.environ["QT_QPA_PLATFORM"] = "offscreen"

import pytest
from PySide6.QtCore import QPoint, QSettings, Qt, QTimer
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit, QMessageBox

from rclab_gui.window import Window

LEFT = Qt.MouseButton.LeftButton
TIMEOUT_MS = 120_000


class GuiDriver:
    """Drives the GUI by mouse and keyboard, and waits for the worker after each action."""

    def __init__(self, qtbot, directory):
        self.qtbot, self.directory = qtbot, directory
        self.open_window()

    def open_window(self, resize=True):
        settings = QSettings(str(self.directory / "gui.ini"), QSettings.Format.IniFormat)
        self.window = Window(settings, self.directory / "data")
        self.bench, self.central_widget = self.window.bench, self.window.central_widget
        if resize:
            self.window.resize(1366, 700)
        self.window.show()
        self.activate_window()

    def close_window(self):
        self.window.shut_down()
        self.window.deleteLater()

    def activate_window(self):
        self.window.activateWindow()
        self.wait_until(self.window.isActiveWindow)

    @property
    def state(self):
        return self.bench.state

    @property
    def frame(self):
        return self.central_widget.frame

    @property
    def notice(self):
        return (
            self.central_widget.notice.text.text() if self.central_widget.notice.isVisible() else ""
        )

    @property
    def is_idle(self):
        return not self.window.worker.is_busy or self.state.recording

    def wait_until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=TIMEOUT_MS)

    def wait_for_idle(self):
        """Wait until the worker is idle or recording, and the GUI displays its state."""
        while True:
            while not self.is_idle:
                sleep(0.001)  # Processing no events here keeps their order deterministic.
            state = self.state
            for _ in range(5):  # A state change propagates through signals, layouts and plots.
                QApplication.processEvents()
                self.window._refresh_display()
                self.window._poll_widgets()
            if self.is_idle and state is self.state and not self.bench.store.notices:
                return

    def click_widget(self, widget):
        assert widget.isEnabled() and widget.isVisible()
        position = QPoint(8, widget.height() // 2)  # Inside a check box's indicator.
        self.qtbot.mouseClick(widget, LEFT, pos=position)
        self.wait_for_idle()

    def click_tool(self, name):
        self.click_widget(self.window.toolbar.widgetForAction(getattr(self.window.toolbar, name)))

    def press_key(self, key, modifier=Qt.KeyboardModifier.NoModifier):
        self.activate_window()
        self.qtbot.keyClick(self.window.focusWidget() or self.window, key, modifier)
        self.wait_for_idle()

    def select_menu_item(self, *path):
        menu = self.window.menuBar()
        for text in path:
            (item,) = [item for item in menu.actions() if item.text().replace("&", "") == text]
            assert item.isEnabled()
            position = menu.actionGeometry(item).center()
            self.qtbot.mouseClick(menu, LEFT, pos=position)
            if text != path[-1]:
                self.wait_until(
                    lambda parent=menu: QApplication.activePopupWidget() not in (None, parent)
                )
                menu = QApplication.activePopupWidget()
        self.wait_for_idle()

    def type_text(self, widget, text, enter=True):
        editor = widget if isinstance(widget, QLineEdit) else widget.findChild(QLineEdit)
        assert widget.isEnabled()
        self.qtbot.mouseClick(editor, LEFT)
        editor.selectAll()
        self.qtbot.keyClicks(widget, str(text))
        if enter:
            self.qtbot.keyClick(widget, Qt.Key.Key_Return)
            self.wait_for_idle()

    def select_item(self, combo, text, wait=True):
        """Select the item `text` of `combo` with the keyboard."""
        index = combo.findText(text)
        assert index >= 0 and combo.isEnabled()
        combo.setFocus()
        combo.showPopup()
        combo.view().setCurrentIndex(combo.model().index(index, 0))
        self.qtbot.keyClick(combo.view(), Qt.Key.Key_Return)
        if wait:
            self.wait_for_idle()

    def find_dialog(self, dialog_type):
        (dialog,) = [child for child in self.window.findChildren(dialog_type) if child.isVisible()]
        return dialog

    def choose_file(self, path):
        """Enter `path` in the open file dialog."""
        name = self.find_dialog(QFileDialog).findChild(QLineEdit, "fileNameEdit")
        name.setText(str(path))
        self.qtbot.keyClick(name, Qt.Key.Key_Return)
        self.wait_for_idle()
        self.activate_window()

    def choose_existing_file(self, path):
        """Enter the existing `path` in the open file dialog, and confirm the overwrite."""
        QTimer.singleShot(0, lambda: self.click_dialog_button("&Yes"))
        self.choose_file(path)

    def click_dialog_button(self, text):
        (selected_button,) = [
            candidate
            for candidate in self.find_dialog(QMessageBox).buttons()
            if candidate.text() == text
        ]
        self.qtbot.mouseClick(selected_button, LEFT)

    def drag_mouse(self, widget, points):
        self.qtbot.mousePress(widget, LEFT, pos=points[0])
        for point in points[1:]:
            self.qtbot.mouseMove(widget, point)
        self.qtbot.mouseRelease(widget, LEFT, pos=points[-1])

    def connect_device(self, url):
        self.type_text(self.window.device.url, url)

    def open_design(self, design):
        design.save(path := self.directory / "opened.json", force=True)
        self.click_widget(self.window.design.open)
        self.choose_file(path)

    def use_data(self, path):
        self.select_item(self.window.record.data, "File…")
        self.choose_file(path)

    def start_recording(self, name, limit):
        self.type_text(self.window.record.file, self.directory / name, enter=False)
        self.type_text(self.window.record.limit, limit)
        self.click_tool("record")
        return self.directory / name

    def finish_recording(self):
        self.wait_until(lambda: not self.window.worker.is_busy)
        self.wait_for_idle()

    def train_readout(self):
        before = self.state.readout
        self.click_widget(self.window.readout.toggle_button)
        self.wait_until(
            lambda: (
                self.state.readout is not before
                or self.central_widget.notice.property("role") == "error"
            )
        )
        self.wait_for_idle()


@pytest.fixture
def block_background_work(monkeypatch):
    """Return a function that makes later background processes report progress and hang."""
    child = (
        "import pickle, signal, sys; sys.stdin.buffer.read();"
        "sys.stdout.buffer.write(pickle.dumps(('progress', ('Working', 1, 3))));"
        "sys.stdout.flush(); signal.pause()"
    )
    return lambda: monkeypatch.setattr("rclab_hw.support.background._CHILD", child)


@pytest.fixture
def user(qtbot, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Info notices must stay visible for assertions.
    monkeypatch.setattr("rclab_gui.views.central_widget._INFO_TIMEOUT_MS", TIMEOUT_MS)
    # File dialogs store their history in the user's settings.
    for settings_format in (QSettings.Format.NativeFormat, QSettings.Format.IniFormat):
        QSettings.setPath(settings_format, QSettings.Scope.UserScope, str(tmp_path))
    driver = GuiDriver(qtbot, tmp_path)
    yield driver
    driver.close_window()
