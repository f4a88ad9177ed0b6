"""The menu bar, and the list of its keyboard shortcuts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtGui import QAction, QActionGroup, QGuiApplication, QKeySequence
from PySide6.QtWidgets import QDockWidget, QMainWindow, QMenu, QMenuBar

from rclab_gui import docks, theme
from rclab_gui.export import export_view
from rclab_gui.option_labels import MOUSE_ACTIONS
from rclab_gui.panels.design import DesignPanel
from rclab_gui.panels.device import DevicePanel
from rclab_gui.panels.readout import ReadoutPanel
from rclab_gui.panels.record import RecordPanel
from rclab_gui.tool_windows.base import TextWindow
from rclab_gui.tool_windows.jobs import JobWindow
from rclab_gui.tool_windows.report import ReportWindow
from rclab_gui.toolbar import ToolBar
from rclab_gui.views.central_widget import CentralWidget
from rclab_gui.widgets import dispatch_action
from rclab_hw.live import Data, State, Worker, commands
from rclab_hw.live.jobs import JOBS
from rclab_hw.reservoirs import KINDS

_DISABLED_WHILE_RECORDING = ("Open run…", "Open design…", "Open model…", "Save design…")


@dataclass(frozen=True)
class MenuTargets:
    """The parts of the main window that menu items act on."""

    central_widget: CentralWidget
    toolbar: ToolBar
    device: DevicePanel
    design: DesignPanel
    record: RecordPanel
    readout: ReadoutPanel
    jobs: JobWindow
    report: ReportWindow
    shortcuts: TextWindow
    messages: TextWindow
    docks: Sequence[QDockWidget]
    set_theme: Callable[[str], None]


class Menus(QMenuBar):
    """`data_directory` receives the files that a copied command line refers to."""

    _command_built = Signal(str)

    def __init__(
        self, window: QMainWindow, worker: Worker, targets: MenuTargets, data_directory: Path
    ) -> None:
        super().__init__(window)
        self._worker, self._bench, self._data_directory = worker, worker.bench, data_directory
        self._targets = targets
        self.items: dict[str, QAction] = {}
        self._command_built.connect(self._set_clipboard_text)
        self._add_file_menu(window)
        self._add_device_menu()
        self._add_jobs_menu()
        self._add_view_menu(window)
        self._add_help_menu()

    def _add_file_menu(self, window: QMainWindow) -> None:
        menu, targets = self.addMenu("&File"), self._targets
        self._add_item(menu, "Open run…", targets.central_widget.open_run, "Ctrl+O")
        self._add_item(menu, "Open design…", targets.design.open_design)
        self._add_item(menu, "Open model…", targets.readout.open_model)
        self._recent = menu.addMenu("Open recent")
        self._recent.aboutToShow.connect(self._list_recent_files)
        menu.addSeparator()
        self._add_item(menu, "Save design…", targets.design.save_design, "Ctrl+S")
        self._add_item(menu, "Save model…", targets.readout.save_model)
        self._exports = menu.addMenu("Export")
        for name, shortcut in {"PNG": "Ctrl+E", "SVG": "", "CSV": ""}.items():
            export = partial(export_view, targets.central_widget, self._worker, f".{name.lower()}")
            self._add_item(self._exports, f"{name}…", export, shortcut)
        menu.addSeparator()
        self._add_item(menu, "Copy the acquire command", self._copy_acquire_command, "Ctrl+Shift+C")
        self._add_item(menu, "Copy the train command", self._copy_train_command)
        menu.addSeparator()
        self._add_item(menu, "Quit", window.close, "Ctrl+Q")

    def _add_device_menu(self) -> None:
        menu = self.addMenu("&Device")
        start_demo = self._worker.create_callback(self._bench.start_demo)
        menu.addActions(self._targets.toolbar.acquisition_actions)
        menu.addSeparator()
        self._demo_items = [
            self._add_item(menu, f"Simulate: {backend.label}", partial(start_demo, kind))
            for kind, backend in KINDS.items()
        ]
        menu.addSeparator()
        menu.addAction(self._targets.device.basic)

    def _add_jobs_menu(self) -> None:
        menu = self.addMenu("&Jobs")
        for name in JOBS:
            self._add_item(menu, f"{name}…", partial(self._targets.jobs.open_job, name))

    def _add_view_menu(self, window: QMainWindow) -> None:
        menu, targets = self.addMenu("&View"), self._targets
        measure_item = self._add_item(
            menu, "Measure", targets.central_widget.toggle_inspector, "Ctrl+M"
        )
        measure_item.setToolTip(
            "Inspect one node's waveform with cursors (Ctrl+M, or click a node)"
        )
        self._add_item(menu, "Training report", targets.report.open, "Ctrl+R")
        menu.addSeparator()
        menu.addActions([dock.toggleViewAction() for dock in targets.docks])
        self._add_item(
            menu, "Reset the layout", partial(docks.arrange_docks, window, targets.docks)
        )
        menu.addSeparator()
        theme_group = QActionGroup(self)
        for name in theme.CHOICES:
            item = self._add_item(menu, name, partial(targets.set_theme, name))
            item.setCheckable(True)
            theme_group.addAction(item)

    def _add_help_menu(self) -> None:
        menu, targets = self.addMenu("&Help"), self._targets
        self._add_item(menu, "Shortcuts", targets.shortcuts.open, "F1")
        self._add_item(menu, "Log", targets.messages.open)
        shortcuts = {
            action.shortcut().toString(): action.text().rstrip("…").replace("PNG", "Export a PNG")
            for action in (*targets.toolbar.acquisition_actions, *self.items.values())
            if not action.shortcut().isEmpty()
        }
        lines = [f"{shortcut:<26}{text}" for shortcut, text in (shortcuts | MOUSE_ACTIONS).items()]
        targets.shortcuts.log.setPlainText("\n".join(lines))

    def show_state(self, state: State) -> None:
        for name in _DISABLED_WHILE_RECORDING:
            self.items[name].setEnabled(not state.recording)
        for item in self._demo_items:
            item.setEnabled(not state.recording)
        self.items["Save model…"].setEnabled(bool(state.readout and not state.recording))
        self.items["Copy the train command"].setEnabled(bool(state.last_run))
        self.items["Training report"].setEnabled(bool(state.readouts))
        self._recent.setEnabled(bool(state.recent) and not state.recording)

    def set_frame_available(self, has_frame: bool) -> None:
        self.items["Measure"].setEnabled(has_frame)
        self._exports.setEnabled(has_frame)

    def _add_item(
        self, menu: QMenu, text: str, action: Callable[[], object], shortcut: str = ""
    ) -> QAction:
        self.items[text] = item = menu.addAction(text)
        item.setShortcut(QKeySequence(shortcut))
        item.triggered.connect(lambda: dispatch_action(self, action))
        return item

    def _list_recent_files(self) -> None:
        bench = self._bench
        openers: dict[str, Callable[[Path], None]] = {
            "run": bench.open_run,
            "design": bench.open_design,
            "model": bench.open_model,
            "data": lambda path: bench.choose_data(Data(path)),
        }
        self._recent.clear()
        for file_type, path in bench.state.recent:
            if file_type in openers and path.exists():
                action = partial(
                    dispatch_action,
                    self,
                    partial(self._worker.submit_call, openers[file_type], path),
                )
                self._recent.addAction(f"{file_type}: {path}".replace("&", "&&"), action)

    def _copy_acquire_command(self) -> None:
        recording, bench = self._targets.record.get_recording(), self._bench
        self._copy_command(
            lambda: commands.build_acquire_command(bench.state, recording, self._data_directory)
        )

    def _copy_train_command(self) -> None:
        if run := self._bench.state.last_run:
            self._copy_command(
                partial(
                    commands.build_train_command, run, self._targets.readout.get_train_options()
                )
            )

    def _copy_command(self, build_command: Callable[[], str]) -> None:
        # A recording blocks the worker thread, and the settings cannot change during it.
        submit_call = (
            self._worker.run_inline if self._bench.state.recording else self._worker.submit_call
        )
        submit_call(lambda: self._command_built.emit(build_command()))

    def _set_clipboard_text(self, command: str) -> None:
        QGuiApplication.clipboard().setText(command)
        self._bench.store.post_message("info", "Copied the command to the clipboard.")
