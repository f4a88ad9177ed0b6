"""The training report, which compares readouts with their baselines and with each other."""

from functools import partial

import numpy as np
from PySide6.QtCore import QSize
from PySide6.QtWidgets import QFormLayout, QProgressBar, QTreeWidget, QTreeWidgetItem, QWidget

from rclab_gui.tool_windows.base import ToolWindow
from rclab_gui.views.plots import Plot
from rclab_gui.widgets import (
    Card,
    create_button,
    create_column,
    create_label,
    create_legend_entry,
    create_row,
    set_stretch_factors,
)
from rclab_hw.arrays import Floats
from rclab_hw.live import Worker, designs
from rclab_hw.live.report import Scores, compute_accuracy_by_samples
from rclab_hw.live.state import Readout
from rclab_hw.support.background import BackgroundJob

_HEADINGS = ("Readout", "Design", "Source", "Score", "Best baseline", "")
_BAR_STEPS = 1000


class ReportWindow(ToolWindow):
    def __init__(self, parent: QWidget, worker: Worker) -> None:
        super().__init__(parent, "Training report", QSize(860, 480))
        self._worker, self._bench = worker, worker.bench
        self._readouts: tuple[Readout, ...] = ()
        self._active_readout: Readout | None = None
        self._curves: dict[int, Floats] = {}
        self._measurement: tuple[int, BackgroundJob] | None = None

        self.table = QTreeWidget()
        self.table.setRootIsDecorated(False)
        self.table.setToolTip("Every readout that was trained or opened")
        self.table.setHeaderLabels(_HEADINGS)
        self.table.currentItemChanged.connect(self._show_selected)
        self.use = create_button(
            "Use this readout",
            self._activate_selected,
            tooltip="Activate this readout and its design",
        )
        self.bars, self.remarks_label = QFormLayout(), create_label(role="muted", wrap=True)
        self.scores = Card(
            "", create_column(self.bars, self.remarks_label, None, create_row(self.use, None))
        )

        self.plot = Plot("samples used", "accuracy (%)")
        self._others, self.curve = self.plot.add_curve("faint"), self.plot.add_curve("blue", 2)
        self._baseline = self.plot.add_curve("orange", 1)
        self.measure = create_button(
            "Measure", self._start_measurement, tooltip="Cross-validate at every length"
        )
        legend = create_row(
            create_legend_entry("— selected", "blue"),
            create_legend_entry("— best baseline", "orange"),
            create_legend_entry("— others", "muted"),
            None,
            spacing=12,
        )
        self.lengths = Card(
            "Accuracy against samples", create_column(self.plot, legend), self.measure
        )
        cards = set_stretch_factors(create_row(self.scores, self.lengths), 1, 1)
        self.set_contents(set_stretch_factors(create_column(self.table, cards), 1, 2))

    def poll_status(self) -> None:
        state = self._bench.state
        if (state.readouts, state.readout) != (self._readouts, self._active_readout):
            has_new_readout = len(state.readouts) > len(self._readouts)
            selected_index = (
                len(state.readouts) - 1 if has_new_readout else self._get_selected_index()
            )
            self._readouts, self._active_readout = state.readouts, state.readout
            self._list_readouts(selected_index)
        if self._measurement and (job := self._measurement[1]).result.done():
            if not (error := job.result.exception()):
                self._curves[self._measurement[0]] = job.result.result()
            self._measurement = None
            self._show_selected()
            if error:
                self.plot.hint.setText(str(error))

    def cancel_measurement(self) -> None:
        if self._measurement:
            self._measurement[1].cancel()
        self._measurement = None

    def _get_selected_index(self) -> int:
        return self.table.currentIndex().row()

    def _list_readouts(self, selected_index: int) -> None:
        self.table.clear()
        for readout in self._readouts:
            report, scores = readout.model.report, Scores.from_report(readout.model.report)
            status_flags = ["active"] if readout is self._active_readout else []
            if not readout.file:
                status_flags.append("not saved")
            cells = [readout.name, designs.format_title(readout.model.design), report["source"]]
            cells += (
                "–" if value is None else scores.format_score(value)
                for value in (scores.reservoir_score, scores.best_baseline)
            )
            self.table.addTopLevelItem(QTreeWidgetItem([*cells, ", ".join(status_flags)]))
        for index in range(len(_HEADINGS)):
            self.table.resizeColumnToContents(index)
        self.table.setCurrentIndex(self.table.model().index(selected_index, 0))

    def _show_selected(self) -> None:
        if not 0 <= (index := self._get_selected_index()) < len(self._readouts):
            return
        readout = self._readouts[index]
        report, scores = readout.model.report, Scores.from_report(readout.model.report)
        self._show_bars(scores)
        hyperparameters = (
            f"{name.replace('_', ' ')} {report[name]:g}"
            for name in ("ridge", "samples", "valid_steps")
            if name in report and report[name] is not None
        )
        notes = (report.get(name, "") for name in ("verdict", "caution"))
        self.remarks_label.setText(
            "\n".join(filter(None, [", ".join(hyperparameters).capitalize(), *notes]))
        )
        self.use.setEnabled(readout is not self._active_readout)
        self.lengths.setVisible("samples" in report)
        self.measure.setEnabled(
            bool(readout.run) and not (self._measurement or index in self._curves)
        )
        idle_hint = "Press Measure." if self.measure.isEnabled() else ""
        self.plot.hint.setText("Measuring…" if self._measurement else idle_hint)
        self._show_curves(index, np.nan if scores.best_baseline is None else scores.best_baseline)

    def _show_bars(self, scores: Scores) -> None:
        while self.bars.rowCount():
            self.bars.removeRow(0)
        self.scores.title.setText("Test NMSE" if scores.is_error else "Cross-validated accuracy")
        self.scores.caption.set_text("log scale; shorter is better" if scores.is_error else "")
        fractions = np.array([*scores.values.values()], float)
        if scores.is_error and scores.values:
            decades = np.log10(fractions.clip(1e-30))
            fractions = (decades - decades.min() + 1) / (np.ptp(decades) + 1)
        for (name, value), fraction in zip(scores.values.items(), fractions, strict=True):
            bar = QProgressBar(
                textVisible=False, maximum=_BAR_STEPS, value=int(fraction * _BAR_STEPS)
            )
            score_label = create_label(scores.format_score(value))
            score_label.setMinimumWidth(score_label.fontMetrics().horizontalAdvance("0.0000000"))
            self.bars.addRow(create_label(name), create_row(bar, score_label))

    def _show_curves(self, index: int, baseline: float) -> None:
        length = max(map(len, self._curves.values()), default=0)
        accuracies_percent = np.full(
            (len(self._readouts), length + 1), np.nan
        )  # NaN separates the curves.
        for readout_index, curve in self._curves.items():
            accuracies_percent[readout_index, : len(curve)] = 100 * curve
        sample_counts = np.arange(1, length + 2)
        self._others.setData(
            np.tile(sample_counts, len(accuracies_percent)),
            accuracies_percent.ravel(),
            connect="finite",
        )
        self.curve.setData(sample_counts, accuracies_percent[index], connect="finite")
        self._baseline.setData(
            sample_counts, np.full(len(sample_counts), 100 * baseline), connect="finite"
        )
        self.plot.box.setRange(xRange=(1, max(length, 10)), yRange=(0, 100), padding=0.02)

    def _start_measurement(self) -> None:
        index = self._get_selected_index()
        readout = self._readouts[index]
        assert readout.run
        ridge = readout.model.report["ridge"]
        compute_curve = partial(
            compute_accuracy_by_samples, readout.run, readout.run_mtime_ns, ridge
        )
        self._measurement = index, BackgroundJob(compute_curve, self._bench.store.option_formatter)
        self._show_selected()

    def _activate_selected(self) -> None:
        if self._readouts:
            self._worker.submit_call(
                self._bench.use_readout, self._readouts[self._get_selected_index()]
            )
