"""The result of a free run, and its plot."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from rclab_hw.arrays import Floats
from rclab_hw.preprocessing.series import Series
from rclab_hw.preprocessing.series_columns import label_columns
from rclab_hw.runs.model import Prediction, Report
from rclab_hw.support.files import StrPath

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_PLOTTED_STEPS = 5000
_MAX_TRACES = 4
_MIN_TRACE_STEPS = 600


@dataclass(frozen=True, repr=False)
class FreeRunPrediction(Prediction):
    """The steps past the end of a series. Each table is (steps, inputs), in the user's units."""

    names: tuple[str, ...]
    known: Floats
    """The last observed steps."""
    future: Floats
    scored: tuple[Floats, Floats] | None
    """The predictions of the run that was scored, and their targets."""

    def save_figure(self, path: StrPath, *, force: bool = False) -> None:
        """Plot the run with any observed values, and its attractor beside the data's."""
        from rclab_hw.support import figures

        trace_count = min(len(self.names), _MAX_TRACES)
        figure = figures.create_figure(self.report["source"], 9, 4.4 + 1.2 * trace_count)
        grid = figure.add_gridspec(2, height_ratios=[0.8 + 1.2 * trace_count, 3.6])
        trace_figure, attractor_figure = (
            figure.add_subfigure(grid[0]),
            figure.add_subfigure(grid[1]),
        )
        self._draw_traces(
            list(trace_figure.subplots(trace_count, sharex=True, squeeze=False)[:, 0])
        )
        self._draw_attractors(*attractor_figure.subplots(1, 2, sharex=True, sharey=True))
        figures.save_figure(figure, path, force=force)

    def _draw_traces(self, panels: list["Axes"]) -> None:
        from rclab_hw.support.figures import COLOURS

        run, truth = self.scored or (self.future, None)
        valid_steps = self.report.get("valid_steps", 0)
        plotted_count = min(len(run), max(2 * valid_steps, _MIN_TRACE_STEPS))
        steps = np.arange(1, plotted_count + 1)
        for column, axes in enumerate(panels):
            if truth is not None:
                axes.plot(
                    steps, truth[:plotted_count, column], color="0.25", lw=1.4, label="observed"
                )
                axes.axvspan(0, valid_steps, color=COLOURS[2], alpha=0.1, lw=0, label="valid")
            axes.plot(steps, run[:plotted_count, column], color=COLOURS[1], lw=1, label="free run")
            axes.set_ylabel(self.names[column], parse_math=False)
            axes.margins(x=0)
        title = (
            "No observed values"
            if truth is None
            else f"Valid for {valid_steps:,} of {len(run):,} steps"
        )
        panels[0].set_title(title, loc="left")
        panels[0].legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=3, frameon=False)
        start = self.report.get("scored_from_step", self.report["steps"])
        panels[-1].set_xlabel(f"free steps, after {start:,} observed")

    def _draw_attractors(self, data_axes: "Axes", free_run_axes: "Axes") -> None:
        """Plot the last input against the first, or a single input against its lagged value."""
        from rclab_hw.support.figures import COLOURS

        lag = 0
        if len(self.names) == 1:  # The lag of a trend could exceed the length of the run.
            lag = max(min(_find_embedding_lag(self.known[:, 0]), len(self.future) // 4), 1)
        x_label = f"{self.names[0]}, {lag} step(s) before" if lag else self.names[0]
        for axes, values, colour, title in (
            (data_axes, self.known, "0.25", "Data: last"),
            (free_run_axes, self.future[-_MAX_PLOTTED_STEPS:], COLOURS[1], "Free run: last"),
        ):
            axes.plot(
                values[: max(len(values) - lag, 0), 0], values[lag:, -1], color=colour, lw=0.3
            )
            axes.set_title(f"{title} {len(values):,} steps", loc="left")
            axes.set_xlabel(x_label, parse_math=False)
        data_axes.set_ylabel(self.names[-1], parse_math=False)


def build_free_run_prediction(series: Series, future: Floats, report: Report) -> FreeRunPrediction:
    """Return the unscored result for `future` (steps, inputs), which continues `series`."""
    names, length = series.preprocessor.inputs, len(series.inputs)
    columns = {"step": length + np.arange(len(future))} | label_columns("predicted", names, future)
    observed_values = series.input_values[max(length - _MAX_PLOTTED_STEPS, 0) :]
    return FreeRunPrediction(columns, report, names, observed_values, future, scored=None)


def _find_embedding_lag(values: Floats) -> int:
    """Return the first lag at which the autocorrelation has fallen to 1/e."""
    centred_values = values - values.mean()
    covariances = np.correlate(centred_values, centred_values, "full")[len(values) - 1 :]
    return int(np.argmax(covariances <= covariances[0] / np.e))
