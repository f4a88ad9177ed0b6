"""The Design panel: selecting a preset, and setting its size and parameters."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QDoubleSpinBox, QLabel, QSlider, QWidget

from rclab_gui import dialogs
from rclab_gui.panels.panel import Panel, create_form
from rclab_gui.widgets import (
    LayoutItem,
    create_button,
    create_combo_box,
    create_label,
    create_row,
    create_spin_box,
    require_focus_for_wheel,
    set_role,
    show_value,
)
from rclab_hw.live import State, Worker, designs
from rclab_hw.reservoirs import KINDS
from rclab_hw.reservoirs.base import Design, TunableParameter

_MAX_NODES, _MAX_CHANNELS = 16384, 1024  # A backend rejects sizes that it does not support.
_LOADABLE_NOTE = "Loadable: parameters apply immediately. Resizing needs a rebuild."
_COMPILED_NOTE = "Compiled in: on a real or back-annotated board, every change needs a rebuild."
_REBUILD_NOTE = "Needs a rebuild: the board still runs the previous design. Use Jobs > Build."


class _ChoiceSpinBox(QDoubleSpinBox):
    """A spin box whose arrows step through `choices`. Any value can be typed."""

    choices: Sequence[float] = (0,)

    def textFromValue(self, value: float) -> str:
        return f"{value:.7g}" if value % 1 else f"{value:.0f}"

    def stepBy(self, steps: int) -> None:
        if steps > 0:
            index = bisect_right(self.choices, self.value()) + steps - 1
        else:
            index = bisect_left(self.choices, self.value()) + steps
        self.setValue(self.choices[min(max(index, 0), len(self.choices) - 1)])


class ParameterControl(QWidget):
    """A slider and a spin box for one tunable parameter."""

    changed = Signal(str, float)

    def __init__(self) -> None:
        super().__init__()
        self.name = ""
        self.slider = require_focus_for_wheel(QSlider(Qt.Orientation.Horizontal))
        self.spin = require_focus_for_wheel(_ChoiceSpinBox(decimals=7, minimum=-2, maximum=2**31))
        self.spin.setKeyboardTracking(False)
        self.spin.setLocale(self.locale().c())
        self.spin.setFixedWidth(self.fontMetrics().horizontalAdvance("0.96875") + 28)
        self.slider.valueChanged.connect(lambda index: self.spin.setValue(self.spin.choices[index]))
        self.spin.valueChanged.connect(lambda value: self.changed.emit(self.name, value))
        self.setLayout(create_row(self.slider, self.spin))

    def show_parameter(self, parameter: TunableParameter) -> None:
        self.name, self.spin.choices = parameter.name, parameter.choices
        self.setToolTip(parameter.tooltip)
        with QSignalBlocker(self.slider):
            self.slider.setMaximum(len(parameter.choices) - 1)
            self.slider.setPageStep(max(1, len(parameter.choices) // 10))
            self.slider.setValue(bisect_left(parameter.choices, parameter.value))
        show_value(self.spin, parameter.value)


class DesignPanel(Panel):
    title = "Design"

    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        self._displayed_design: Design | None = None
        self._presets = designs.list_presets()
        self.preset = create_combo_box(
            *(f"{KINDS[kind].label}: {name}" for kind, name in self._presets)
        )
        self.preset.setToolTip("The preset to derive the design from")
        self.preset.setPlaceholderText("From a file")
        self.preset.activated.connect(self._use_preset)
        self.nodes = create_spin_box(
            1, _MAX_NODES, tooltip="Regenerates the preset with this node count"
        )
        self.nodes.valueChanged.connect(lambda count: self._resize_design(nodes=count))
        self.inputs = create_spin_box(1, _MAX_CHANNELS, tooltip="The number of input channels")
        self.inputs.valueChanged.connect(lambda count: self._resize_design(inputs=count))
        self.parameter_controls: list[ParameterControl] = []
        rows: dict[str, LayoutItem] = {
            "Preset": self.preset,
            "Nodes": self.nodes,
            "Channels": self.inputs,
        }
        self._form = create_form(rows)
        self.note = create_label(role="muted", wrap=True)
        self.open = create_button("Open…", self.open_design, tooltip="Open a design file")
        self.save = create_button("Save…", self.save_design, tooltip="Save this design (Ctrl+S)")
        self.set_contents(self._form, self.note, create_row(self.open, self.save), None)

    def open_design(self) -> None:
        on_selected = self.worker.create_callback(self.bench.open_design)
        dialogs.choose_file(self, "Open a design", "Designs (*.json)", on_selected)

    def save_design(self) -> None:
        on_selected = self.worker.create_callback(self.bench.save_design, force=True)
        dialogs.choose_new_file(self, "Save the design", "design.json", on_selected)

    def show_state(self, state: State) -> None:
        is_run_design = state.is_other_design_displayed
        self.setEnabled(not (state.recording or is_run_design))
        preset = None if is_run_design else state.preset
        self.preset.setCurrentIndex(self._presets.index(preset) if preset else -1)
        for size_box in (self.nodes, self.inputs):
            size_box.setEnabled(bool(state.preset))
        self._displayed_design = None
        self.poll_status()
        self._show_note(state)

    def _show_note(self, state: State) -> None:
        if state.draft and state.has_fixed_build:
            text, role = _REBUILD_NOTE, "warning"
        elif state.edited_design.loadable:
            text, role = _LOADABLE_NOTE, "muted"
        else:
            text, role = _COMPILED_NOTE, "warning"
        if state.is_other_design_displayed:
            text = f"The design of {state.origin}. Close the run to see the board's."
        self.note.setText(text)
        set_role(self.note, role)

    def poll_status(self) -> None:
        """Show the design once the worker has applied or rejected the pending edits."""
        is_busy, state = self.worker.is_busy, self.bench.state
        design = state.panel_design
        if design is self._displayed_design or (is_busy and not state.recording):
            return
        self._displayed_design = design
        show_value(self.nodes, design.identity.nodes)
        input_count = designs.get_adjustable_input_count(design)
        self._form.setRowVisible(self.inputs, input_count is not None)
        if input_count is not None:
            show_value(self.inputs, input_count)
        self._show_parameters(designs.get_tunable_parameters(design))

    def _show_parameters(self, parameters: Sequence[TunableParameter]) -> None:
        while len(self.parameter_controls) < len(parameters):
            control = ParameterControl()
            control.changed.connect(self._set_parameter)
            self._form.addRow(create_label(role="muted", wrap=True), control)
            self.setTabOrder(
                self.parameter_controls[-1].spin if self.parameter_controls else self.inputs,
                control.slider,
            )
            self.setTabOrder(control.slider, control.spin)
            self.parameter_controls.append(control)
        for index, control in enumerate(self.parameter_controls):
            self._form.setRowVisible(control, index < len(parameters))
        for control, parameter in zip(self.parameter_controls, parameters, strict=False):
            control.show_parameter(parameter)
            row_label = self._form.labelForField(control)
            assert isinstance(row_label, QLabel)
            row_label.setText(parameter.label)

    def _use_preset(self, index: int) -> None:
        self._displayed_design = None
        self.worker.submit_call(self.bench.use_preset, *self._presets[index])

    def _resize_design(self, **size: int) -> None:
        self._displayed_design = None
        self.worker.submit_call(self.bench.resize_design, **size)

    def _set_parameter(self, name: str, value: float) -> None:
        self._displayed_design = None
        self.worker.submit_coalesced(name, self.bench.tune, {name: value})
