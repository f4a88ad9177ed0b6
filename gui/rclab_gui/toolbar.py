"""The tool bar: run, stop, single and record, and the stream's rate and repeats."""

from collections.abc import Callable
from math import isinf

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QSizePolicy, QToolBar, QWidget

from rclab_gui import theme
from rclab_gui.widgets import (
    create_combo_box,
    create_label,
    create_spin_box,
    dispatch_action,
    show_value,
)
from rclab_hw.live import State, Worker
from rclab_hw.live.display import DISPLAYS

_MAX_REPEATS = 64


class ToolBar(QToolBar):
    def __init__(self, worker: Worker, toggle_recording: Callable[[], None]) -> None:
        super().__init__("ToolBar", movable=False)
        self.setObjectName("toolbar")
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.setIconSize(QSize(16, 16))
        self.toggleViewAction().setVisible(False)
        bench = worker.bench
        self.run = self._add_action("Run", "F5", worker.create_callback(bench.streamer.start))
        self.stop = self._add_action("Stop", "F6", worker.stop_acquisition)
        self.single = self._add_action("Single", "F7", worker.create_callback(bench.single))
        self.record = self._add_action("Record", "F8", toggle_recording)
        self.acquisition_actions = (self.run, self.stop, self.single, self.record)
        self.addSeparator()
        self.rate = create_combo_box(
            tooltip="The stream's rate. A recording always runs at full speed."
        )
        self.rate.setMinimumContentsLength(11)
        self.rate.activated.connect(
            lambda rate_index: worker.submit_call(bench.streamer.set_rate_index, rate_index)
        )
        self.repeats = create_spin_box(
            1, _MAX_REPEATS, tooltip="The number of records of each input in the stream"
        )
        self.repeats.valueChanged.connect(
            lambda count: worker.submit_call(bench.streamer.set_repeats, count)
        )
        self.addWidget(create_label("Rate ", "muted"))
        self.addWidget(self.rate)
        self._repeat_controls = [
            *map(self.addWidget, (create_label("   Repeats ", "muted"), self.repeats))
        ]
        spacer = QWidget()
        spacer.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.addWidget(spacer)

    def apply_theme(self) -> None:
        colours = theme.get_current_theme()
        icon_colours = (colours.blue, colours.text, colours.text, theme.RED)
        for action, colour in zip(self.acquisition_actions, icon_colours, strict=True):
            action.setIcon(theme.create_icon(action.text().lower(), colour))

    def show_state(self, state: State) -> None:
        can_stream = bool(state.identity or state.replay) and not state.recording
        self.run.setEnabled(can_stream and not state.running)
        self.stop.setEnabled(state.running or bool(state.recording))
        self.single.setEnabled(can_stream)
        self.record.setEnabled(state.can_record)
        display = DISPLAYS[state.displayed_task]
        rate_labels = [
            "Full speed" if isinf(rate) else f"{rate:,g} {display.unit}/s"
            for rate in display.input_rates
        ]
        if rate_labels[0] != self.rate.itemText(0):
            self.rate.clear()
            self.rate.addItems(rate_labels)
        self.rate.setCurrentIndex(state.rate_index)
        for action in self._repeat_controls:
            action.setVisible("repeats" in display.options)
        self.repeats.setEnabled(not (state.on_chip or state.replay or state.recording))
        show_value(self.repeats, state.repeats)

    def _add_action(self, text: str, shortcut: str, on_triggered: Callable[[], object]) -> QAction:
        action = self.addAction(text)
        action.setShortcut(QKeySequence(shortcut))
        action.setToolTip(f"{text} ({shortcut})")
        action.triggered.connect(lambda: dispatch_action(self, on_triggered))
        return action
