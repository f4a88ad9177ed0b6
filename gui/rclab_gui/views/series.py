"""The view for a time series and its predictions."""

import numpy as np
from PySide6.QtWidgets import QStackedLayout, QWidget

from rclab_gui.views.inspector import Inspector
from rclab_gui.views.plots import Plot
from rclab_gui.views.states import StateRaster
from rclab_gui.views.view import GAP, View
from rclab_gui.widgets import (
    LEFT,
    RIGHT,
    Card,
    Text,
    create_column,
    create_legend_entry,
    create_row,
    set_stretch_factors,
)
from rclab_hw.live import Worker
from rclab_hw.live.series import HISTOGRAM_EDGES, WINDOW_STEPS, Score, SeriesFrame
from rclab_hw.reservoirs.base import FULL_SCALE
from rclab_hw.tasks.benchmarks import SYMBOLS

_TIME = "step (0 = newest)"


class _MetricCard(Card):
    """A card with one large metric value and a note on what it covers."""

    def __init__(self, title: str, *controls: QWidget) -> None:
        value, note = Text(LEFT, 1.7, "text"), Text(RIGHT)
        super().__init__(title, set_stretch_factors(create_row(value, note), 2, 3), *controls)
        self.value, self.note = value, note


class SeriesView(View):
    frame_type = SeriesFrame
    frame: SeriesFrame | None

    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        self._score: Score | None = None
        self.raster: StateRaster = StateRaster()
        self.raster.pointed.connect(self._show_cursor)
        self.inspector = Inspector(self.raster, _TIME, "steps")
        self.input_plot, self.output_plot = Plot("", "input"), Plot(_TIME, "output")
        self.input = self.input_plot.add_curve("muted")
        self.target = self.output_plot.add_curve("faint", width=4)
        self.prediction = self.output_plot.add_curve("blue")
        for plot in (self.input_plot, self.output_plot):
            plot.box.setXLink(self.raster.box)
        plots = set_stretch_factors(
            create_column(self.raster, self.input_plot, self.output_plot, spacing=0), 8, 3, 7
        )
        legend = (
            *self.raster.legend,
            create_legend_entry("▬ target", "muted"),
            create_legend_entry("— prediction", "blue"),
        )
        self.signal_names = Text(colour="text")
        self.response = Card(
            "Nodes", create_column(plots, create_row(self.signal_names, *legend), spacing=0)
        )

        self.error = _MetricCard("NMSE", self.reset_button)
        self.saturation = _MetricCard("Saturation")
        self.error_plot, self.histogram_plot = Plot(_TIME, "error"), Plot("prediction", "")
        self.residual = self.error_plot.add_curve("orange")
        self.error_plot.box.setXRange(-WINDOW_STEPS, 0, padding=0)
        self.histogram = self.histogram_plot.add_curve("blue", is_filled=True)
        self.histogram_plot.box.setXRange(*HISTOGRAM_EDGES[[0, -1]], padding=0)
        self.histogram_plot.getAxis("bottom").setTicks([[(s, f"{s:+g}") for s in SYMBOLS]])
        self.histogram_plot.hideAxis("left")
        self._details = QStackedLayout()
        for plot in (self.error_plot, self.histogram_plot):
            self._details.addWidget(plot)
        self.detail = Card("", self._details)

        metrics = create_column(self.error, self.saturation, spacing=GAP)
        cards = set_stretch_factors(create_row(metrics, self.detail, spacing=GAP), 2, 3)
        self.set_contents(self.response, cards, 12)

    def show_frame(self, frame: SeriesFrame) -> None:
        super().show_frame(frame)
        step_count = len(frame.states)
        self.raster.show_states(frame.states, frame.are_bits, 1 - WINDOW_STEPS, WINDOW_STEPS)
        self.inspector.update_waveforms(frame.provenance)
        steps, errors = np.arange(1 - step_count, 1), frame.predictions - frame.targets
        self.signal_names.set_text(f"{frame.names[0]} → {frame.names[1]}")
        self.input_plot.show_curves(steps, frame.inputs)
        self.output_plot.show_curves(steps, frame.targets, frame.predictions)
        if frame.score.histogram is None:
            self.error_plot.show_curves(steps, errors)
        self.saturation.title.setText("Fraction of ones" if frame.are_bits else "Saturation")
        fraction = np.mean(frame.states > 0) if frame.are_bits else frame.saturation
        self.saturation.value.set_text(f"{fraction:.1%}")
        clipping_note = f"{frame.clipped_inputs:,} input(s) clipped"
        self.saturation.note.set_text(
            clipping_note if frame.clipped_inputs else "of the displayed states"
        )
        self._show_cursor()

    def show_prediction(self, frame: SeriesFrame) -> None:
        score, has_predictions = frame.score, bool(np.isfinite(frame.predictions[-1]))
        self.error.value.set_text("–" if score.nmse is None else f"{score.nmse:.3g}")
        self.error.caption.set_text("on the chip" if frame.on_chip else "")
        if not has_predictions:
            self.error.note.set_text(self.placeholder_text)
        elif not score.steps:
            self.error.note.set_text(
                "in the training split" if score.excluded_count else "no steps scored yet"
            )
        else:
            self.error.note.set_text(f"{score.steps:,} held-out steps")

        is_symbols = score.histogram is not None
        self._details.setCurrentIndex(int(is_symbols))
        self.detail.title.setText("Count of predictions" if is_symbols else "Prediction – target")
        self.detail.caption.set_text("" if score.ser is None else f"SER {score.ser:.3%}", "text")
        if score.histogram is not None and score is not self._score:
            self.histogram.setData(HISTOGRAM_EDGES, score.histogram, stepMode="center")
            self.histogram_plot.box.setYRange(0, max(score.histogram.max(), 1), padding=0.02)
        self._score = score

    def _show_cursor(self) -> None:
        if not (frame := self.frame):
            return
        text = f"{frame.states.shape[1]:,} nodes · step {frame.row:,}"
        cell = self.raster.get_hovered_cell()
        if cell and (age_steps := WINDOW_STEPS - 1 - cell[0]) < len(frame.states):
            state = frame.states[-1 - age_steps, cell[1]] / FULL_SCALE
            value = f"{int(state > 0)}" if frame.are_bits else f"{state:+.4f}"
            text = f"step {(frame.row or 0) - age_steps:,} · node {cell[1]} is {value}"
        self.response.caption.set_text(text, "text" if cell else "muted")
