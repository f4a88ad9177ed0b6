"""The Readout panel: training, opening, saving and activating a readout."""

from collections.abc import Callable
from math import nan
from typing import Any

from PySide6.QtCore import QLocale
from PySide6.QtGui import QDoubleValidator
from PySide6.QtWidgets import QCheckBox, QLineEdit

from rclab_gui import dialogs
from rclab_gui.panels.panel import Panel, ProgressBar, create_form
from rclab_gui.widgets import (
    Text,
    create_button,
    create_column,
    create_label,
    create_legend_entry,
    create_row,
    create_spin_box,
)
from rclab_hw.live import State, Worker
from rclab_hw.live.display import DISPLAYS

_MAX_CLOSED_LOOP_STEPS = 100_000


class ReadoutPanel(Panel):
    title = "Readout"

    def __init__(self, worker: Worker, show_report: Callable[[], None]) -> None:
        super().__init__(worker)
        self.run = Text(colour="text")
        self.other_design = create_legend_entry("of another design", "orange")
        self.ridge = QLineEdit(placeholderText="automatic")
        self.ridge.setToolTip("The L2 regularization strength. If empty, it is cross-validated.")
        validator = QDoubleValidator(self, bottom=0)
        validator.setLocale(QLocale.c())
        self.ridge.setValidator(validator)
        self.free_run = create_spin_box(0, _MAX_CLOSED_LOOP_STEPS, minimum_text="off")
        self.free_run.setToolTip("Select and score the readout by free runs of this length")
        self.toggle_button = create_button(
            "Train", self._toggle_training, tooltip="Fit a readout to the run, and score it"
        )
        self.bar, self.stage = ProgressBar(), Text()
        self.summary = create_label(role="muted", wrap=True)
        self.automatic = QCheckBox("Retrain after each change")
        self.automatic.setToolTip("Trains on a short temporary run")
        self.automatic.clicked.connect(
            lambda is_checked: worker.submit_call(self.bench.trainer.set_auto_train, is_checked)
        )
        self.on_chip = QCheckBox("Read out on the chip")
        self.on_chip.setToolTip("Compute the predictions with the board's integer readout")
        self.on_chip.clicked.connect(
            lambda is_checked: worker.submit_call(self.bench.trainer.set_on_chip, is_checked)
        )
        self.open = create_button(
            "Open…", self.open_model, tooltip="Use a model file, and its design"
        )
        self.save = create_button(
            "Save…", self.save_model, tooltip="Save the active readout as a model"
        )
        self.report = create_button("Report", show_report, "link", "Scores and baselines (Ctrl+R)")
        run_layout = create_column(self.run, self.other_design, spacing=0)
        self._form = create_form(
            {"Train on": run_layout, "Ridge": self.ridge, "Closed-loop steps": self.free_run}
        )
        training_row = create_row(self.toggle_button, self.stage, self.report)
        self.set_contents(
            self._form,
            training_row,
            self.bar,
            self.summary,
            self.automatic,
            self.on_chip,
            create_row(self.open, self.save),
            None,
        )

    def get_train_options(self) -> dict[str, Any]:
        """Return the controls' values as keyword arguments of `rclab_hw.train`."""
        ridge, is_number = QLocale.c().toDouble(self.ridge.text())
        options = {"ridge": ridge if is_number else nan} if self.ridge.text() else {}
        if self.free_run.value() and self._form.isRowVisible(self.free_run):
            options["free_run"] = self.free_run.value()
        return options

    def open_model(self) -> None:
        on_selected = self.worker.create_callback(self.bench.open_model)
        dialogs.choose_file(self, "Open a model", "Models (*.h5);;All files (*)", on_selected)

    def save_model(self) -> None:
        on_selected = self.worker.create_callback(self.bench.trainer.save_model, force=True)
        dialogs.choose_new_file(self, "Save the model", "model.h5", on_selected)

    def show_state(self, state: State) -> None:
        is_training, design = bool(state.training or state.is_auto_recording), state.design
        is_other_design = bool(state.last_run) and state.last_run_design != state.displayed_design
        self.other_design.setVisible(is_other_design)
        if state.last_run:
            self.run.set_text(state.last_run.name, "orange" if is_other_design else "text")
        else:
            self.run.set_text("Record or open a run", "muted")
        self._form.setRowVisible(
            self.free_run, state.displayed_task == "series" and bool(state.last_run)
        )
        self.toggle_button.setText("Cancel" if is_training else "Train")
        self.toggle_button.setEnabled(is_training or bool(state.last_run and not state.recording))
        self.automatic.setChecked(state.auto_train)
        self.on_chip.setChecked(state.on_chip)
        self.on_chip.setEnabled(bool(design.identity.outputs and not state.recording))
        self.automatic.setEnabled(not state.recording)
        self.report.setVisible(bool(state.readouts) and not is_training)
        self.open.setEnabled(not state.recording)
        self.save.setEnabled(bool(state.readout and not state.recording))
        if readout := state.get_readout(state.displayed_design):
            summary = (
                f"{readout.name}: {DISPLAYS[readout.model.task].format_summary(readout.model)}"
            )
            if (source := readout.model.report["source"]) != (state.source or source):
                summary += f" It was trained on another source ({source})."
        else:
            mismatch_text = "The readout is for another design, task or build."
            summary = mismatch_text if state.readout else "No readout yet."
        self.summary.setText(summary)
        self.poll_status()

    def poll_status(self) -> None:
        state = self.bench.state
        if state.training:
            stage, done_count, total_count = state.training.work.progress
        else:
            stage = "Recording" if state.is_auto_recording else ""
            (done_count, total_count) = self.bench.recorder.progress
        self.stage.set_text(stage)
        self.bar.show_progress((done_count, total_count) if stage else None)

    def _toggle_training(self) -> None:
        if self.toggle_button.text() == "Cancel":
            self.worker.cancel_training()
        else:
            self.worker.submit_call(self.bench.trainer.start_training, **self.get_train_options())
