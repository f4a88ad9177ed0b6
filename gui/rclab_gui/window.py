"""The main window: its layout, its refresh timers and its persistent settings."""

from collections.abc import Callable
from pathlib import Path
from time import strftime

from PySide6.QtCore import QByteArray, QSettings, QSize, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QGuiApplication
from PySide6.QtWidgets import (
    QAbstractSpinBox,
    QApplication,
    QMainWindow,
)

from rclab_gui import dialogs, docks, theme
from rclab_gui.menus import Menus, MenuTargets
from rclab_gui.option_labels import format_gui_option
from rclab_gui.panels.design import DesignPanel
from rclab_gui.panels.device import DevicePanel
from rclab_gui.panels.protocol_log import ProtocolLogPanel
from rclab_gui.panels.readout import ReadoutPanel
from rclab_gui.panels.record import RecordPanel
from rclab_gui.tool_windows.base import TextWindow, ToolWindow
from rclab_gui.tool_windows.jobs import JobWindow
from rclab_gui.tool_windows.report import ReportWindow
from rclab_gui.toolbar import ToolBar
from rclab_gui.views.central_widget import CentralWidget
from rclab_gui.views.plots import Plot
from rclab_hw.live import State, Workbench, Worker
from rclab_hw.live.settings import deserialize_state, serialize_state

_FRAME_MS, _RECORDING_FRAME_MS, _POLL_MS = 15, 50, 250
_LAYOUT_VERSION = 1
_DEFAULT_SIZE = QSize(1500, 940)
# Allows for the title bar and borders, whose size is unknown until shown.
_FRAME_MARGIN = QSize(12, 48)


class Window(QMainWindow):
    """`data_directory` receives the files that a copied command line refers to."""

    def __init__(self, settings: QSettings, data_directory: Path) -> None:
        super().__init__()
        self._settings = settings
        self.bench = Workbench(deserialize_state(str(settings.value("bench"))))
        self.worker = worker = Worker(self.bench, format_gui_option)
        self._state: State | None = None
        self._is_shut_down, self._call_count = False, 0

        self.report = ReportWindow(self, worker)
        self.messages, self.shortcuts = TextWindow(self, "Log"), TextWindow(self, "Shortcuts")
        self.central_widget = CentralWidget(worker)
        self.device, self.design = DevicePanel(worker), DesignPanel(worker)
        self.record = RecordPanel(worker, self.device.url.currentText)
        self.readout = ReadoutPanel(worker, self.report.open)
        self.jobs = JobWindow(self, worker, self.device.url.currentText)
        self.protocol_log = ProtocolLogPanel(worker)
        self._panels = (self.device, self.design, self.record, self.readout, self.protocol_log)
        self.toolbar = ToolBar(worker, self.record.toggle_recording)
        self.setCentralWidget(self.central_widget)
        self.addToolBar(self.toolbar)
        self.docks = [docks.create_dock(panel, self) for panel in self._panels]
        menu_targets = MenuTargets(
            central_widget=self.central_widget,
            toolbar=self.toolbar,
            device=self.device,
            design=self.design,
            record=self.record,
            readout=self.readout,
            jobs=self.jobs,
            report=self.report,
            shortcuts=self.shortcuts,
            messages=self.messages,
            docks=self.docks,
            set_theme=self.set_theme,
        )
        self.menus = Menus(self, worker, menu_targets, data_directory)
        self.setMenuBar(self.menus)
        self.toolbar.addActions([self.menus.items["Measure"], self.docks[-1].toggleViewAction()])
        docks.arrange_docks(self, self.docks)
        self._restore_settings()
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._restore_theme)

        self._frame_timer = QTimer(self, timerType=Qt.TimerType.PreciseTimer)
        self._frame_timer.timeout.connect(self._refresh_display)
        self._frame_timer.start(_FRAME_MS)
        self._poll_timer = QTimer(self)
        self._poll_timer.timeout.connect(self._poll_widgets)
        self._poll_timer.start(_POLL_MS)
        self._refresh_display()
        self.central_widget.start_page.start.setFocus()

    def dispatch_action(self, action: Callable[[], object]) -> None:
        """Commit any value that is being edited, then call `action`.

        Every button, shortcut and menu item calls this. If a value is rejected, the calls that
        `action` submits are skipped.
        """
        with self.worker.group_calls():
            for box in self.findChildren(QAbstractSpinBox):
                box.interpretText()
            action()

    def apply_arguments(self, run: Path | None, url: str | None, design: Path | None) -> None:
        """Open the `run` and `design`, and connect to the `url`, from the command line."""
        bench, submit_call = self.bench, self.worker.submit_call
        if run and not design:
            submit_call(bench.open_run, run)  # This loads the run's design before connecting.
        if design:
            submit_call(bench.open_design, design)
        if url:
            submit_call(bench.connect, url)
        if run and (design or url):
            submit_call(bench.open_run, run)

    def set_theme(self, theme_name: str) -> None:
        self._settings.setValue("theme", theme_name)
        self.menus.items[theme_name].setChecked(True)
        colours = theme.get_theme(theme_name)
        QApplication.setPalette(colours.create_palette())
        self.setStyleSheet(colours.create_style_sheet())
        self.toolbar.apply_theme()
        for plot in self.findChildren(Plot):
            plot.apply_theme()

    def shut_down(self) -> None:
        """Stop all work without confirmation. A recording keeps the rows written so far."""
        if self._is_shut_down:
            return
        self._is_shut_down = True
        self._frame_timer.stop()
        self._poll_timer.stop()
        self._save_settings()
        self.report.cancel_measurement()
        for tool_window in self.findChildren(ToolWindow):
            tool_window.close()
        self.close()
        self.worker.close()  # Waits for the current transaction, which is slow on rtl://.

    def closeEvent(self, event: QCloseEvent) -> None:
        state = self.bench.state
        warnings = [f"The readout from {readout.name} is not saved." for readout in state.unsaved]
        if any(readout is not state.readout for readout in state.unsaved):
            warnings.append("To save an earlier one, activate it in View > Training report.")
        if state.training and not state.training.automatic:
            warnings.append("Training is running.")
        if state.job and state.has_job_running:
            warnings.append(f"The job {state.job[0]} is running.")
        if self._is_shut_down or not (state.recording or warnings):
            self.shut_down()
            return
        event.ignore()
        if state.recording:
            resume_hint = f"{state.recording.path.name} keeps its rows and can be resumed."
            detail = "\n".join([resume_hint, *warnings])
            actions = {"Stop and close": self.shut_down}
            dialogs.ask_question(
                self, "A recording is in progress.", detail, actions, cancel_text="Keep recording"
            )
            return
        actions = {"Discard and close": self.shut_down}
        if state.readout in state.unsaved:
            actions["Save…"] = self.readout.save_model
        dialogs.ask_question(
            self, "Closing would lose work.", "\n".join(warnings), actions, cancel_text="Cancel"
        )

    def _refresh_display(self) -> None:
        if (state := self.bench.state) is not self._state:
            if state.recording and not (self._state and self._state.recording):
                # Otherwise the focus moves from a disabled control to a button.
                self.central_widget.setFocus()
            self._state = state
            for widget in (self.central_widget, self.toolbar, self.menus, *self._panels):
                widget.show_state(state)
            name = state.origin
            self.setWindowTitle(f"{name} – rclab" if name else "rclab")
            self._frame_timer.setInterval(_RECORDING_FRAME_MS if state.recording else _FRAME_MS)
        if (
            self.worker.call_count != self._call_count
        ):  # A new action dismisses the previous notice.
            self._call_count = self.worker.call_count
            self.central_widget.notice.hide()
        if self.bench.store.notices:
            self.central_widget.notice.show_notice(notice := self.bench.store.notices.popleft())
            self.messages.log.appendPlainText(f"{strftime('%H:%M:%S')}  {notice.text}")
        self.central_widget.show_frame(self.bench.frame())

    def _poll_widgets(self) -> None:
        for widget in (*self._panels, self.jobs, self.report):
            widget.poll_status()
        self.menus.set_frame_available(bool(self.central_widget.frame))

    def _restore_theme(self) -> None:
        theme_name = str(self._settings.value("theme"))
        self.set_theme(theme_name if theme_name in theme.CHOICES else theme.CHOICES[0])

    def _restore_settings(self) -> None:
        get_setting = self._settings.value
        self._restore_theme()
        self.resize(_DEFAULT_SIZE)
        if isinstance(geometry := get_setting("geometry"), QByteArray):
            self.restoreGeometry(geometry)
        self.resize(self.size().boundedTo(self.screen().availableSize() - _FRAME_MARGIN))
        if isinstance(layout := get_setting("layout"), QByteArray):
            self.restoreState(layout, _LAYOUT_VERSION)
        self.device.url.setEditText(str(get_setting("url") or "mock://"))

    def _save_settings(self) -> None:
        self._settings.setValue("geometry", self.saveGeometry())
        self._settings.setValue("layout", self.saveState(_LAYOUT_VERSION))
        self._settings.setValue("url", self.device.url.currentText())
        self._settings.setValue("bench", serialize_state(self.bench.state))
        self._settings.sync()
