"""Predictions from a board's outputs: the readout, the direct path, and the fallbacks."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from rclab_hw.arrays import Array, Floats
from rclab_hw.preprocessing.series import Series
from rclab_hw.readout.regression.chip import ChipReadout
from rclab_hw.readout.regression.moments import Linear
from rclab_hw.support.rows import Rows, iterate_slices
from rclab_hw.tasks.forecasting.baselines import (
    BaselineInputs,
    BaselinePredictions,
    Baselines,
    build_windows,
    count_nominal_taps,
)

_ERROR_WINDOW_STEPS = 32
_FALLBACK_ERROR_RATIO = 1.5
"""The ratio of squared errors over that window above which a fallback replaces the model."""
_SIGNIFICANT_STATISTIC = 10


class DirectPath(StrEnum):
    """The kind of filter whose output is added to the readout's."""

    NONE = "none"
    LAST_VALUE = "last value"
    LINEAR_FILTER = "linear filter"


def compute_significant_ratio(sample_count: float) -> float:
    """Return the ratio of validation errors below which a gain is unlikely to be chance.

    By chance, `sample_count` times the log of that ratio has about the same distribution at any
    count, as a likelihood-ratio statistic does. So few samples need a large gain.
    """
    return float(np.exp(-_SIGNIFICANT_STATISTIC / sample_count))


@dataclass(frozen=True)
class Forecaster:
    """prediction = readout(states) + direct(windows of lagged values)"""

    readout: ChipReadout
    direct: Linear
    fallback: Linear
    """The best filter with no reservoir, for inputs outside the reservoir's training range."""

    @property
    def uses_reservoir(self) -> bool:
        return bool(self.readout.weights.any() and self.readout.scales.any())

    def predict(self, outputs: Array, windows: Floats) -> Floats:
        """`outputs` are a board's states, or the int32 results of its on-chip readout."""
        is_on_chip = outputs.dtype == np.int32
        predictions = (
            self.readout.decode_outputs(outputs) if is_on_chip else self.readout.predict(outputs)
        )
        return predictions if self.direct.is_zero else predictions + self.direct.predict(windows)

    def pad_filters(self, column_count: int, tap_count: int) -> "Forecaster":
        """Return this forecaster for windows of `tap_count`, with zero weight on the oldest."""

        def pad_filter(linear: Linear) -> Linear:
            weights = linear.weights.reshape(column_count, -1, len(linear.intercepts))
            padded_weights = np.pad(weights, ((0, 0), (tap_count - weights.shape[1], 0), (0, 0)))
            return Linear(padded_weights.reshape(column_count * tap_count, -1), linear.intercepts)

        return Forecaster(self.readout, pad_filter(self.direct), pad_filter(self.fallback))

    def remove_reservoir(self) -> "Forecaster":
        """Return a forecaster whose prediction is that of `fallback` alone."""
        zero_readout = replace(
            self.readout, scales=0 * self.readout.scales, offsets=0 * self.readout.offsets
        )
        return Forecaster(zero_readout, self.fallback, self.fallback)


class StreamingPredictor:
    """Converts a board's outputs for consecutive blocks of one series to predictions.

    Data can change after validation. With `has_fallbacks`, a linear filter or the last value
    therefore replaces the model while its recent error is clearly lower. Only targets that have
    already been observed count towards that error. A fallback also replaces the model while the
    input signal is outside `input_bounds`, which has shape (2, inputs).
    """

    def __init__(
        self,
        series: Series,
        forecaster: Forecaster,
        baselines: Baselines,
        washout: int,
        input_bounds: Floats,
        has_fallbacks: bool,
    ) -> None:
        preprocessor, split = series.preprocessor, series.preprocessor.split
        self._series, self._forecaster, self._baselines = series, forecaster, baselines
        self._input_bounds, self._has_fallbacks = input_bounds, has_fallbacks
        self._baseline_inputs = BaselineInputs.from_series(series)
        self._windows = build_windows(series.observed, baselines.tap_count)
        self._memory_steps = count_nominal_taps(forecaster.readout.weights.shape[1], washout)
        self._horizons = np.tile(split.horizons, len(preprocessor.targets))
        self._error_history, self._next_step = np.empty(0), -1
        # The window of errors may include training steps, which a filter of few samples overfits.
        sample_count = split.count_independent_samples(split.train_steps - washout)
        self._baseline_ratio = compute_significant_ratio(sample_count)
        self.targets = series.segments.mask_washout(series.targets, washout)
        """NaN within each washout."""
        self.history_steps = _ERROR_WINDOW_STEPS + max(self._horizons.max(), 0)
        """The number of preceding steps on which the selection of a fallback depends."""
        self.out_of_range_count = 0
        """The number of predicted steps with a recent input outside `input_bounds`."""
        self.fallback_count = 0
        """The number of predicted steps at which a fallback replaced the model."""

    def predict(self, rows: slice, outputs: Array) -> Floats:
        """Return (steps, outputs) in the user's units, from the board's `outputs` for `rows`."""
        windows, is_out_of_range = self._windows[rows], self.detect_out_of_range(rows)
        predictions = self._forecaster.predict(outputs, windows)
        self.out_of_range_count += int(is_out_of_range.sum())
        if not self._has_fallbacks:
            return predictions

        filter_predictions = self._forecaster.fallback.predict(windows)
        if (last_values := self._baseline_inputs.last_values) is None:
            candidates = [predictions, filter_predictions]
            errors = np.zeros((2, *predictions.shape))
        else:
            baseline = self._replace_short_history(rows, self._baselines.linear.predict(windows))
            candidates = [
                predictions,
                last_values[rows],
                filter_predictions,
                baseline,
            ]  # The first wins a tie.
            squared_errors = np.nan_to_num((np.array(candidates) - self.targets[rows]) ** 2)
            errors = self._sum_recent_errors(rows, squared_errors)
            errors[-1] /= self._baseline_ratio
        is_worse = errors[0] > _FALLBACK_ERROR_RATIO * errors[1:].min(axis=0)
        is_replaced = is_out_of_range[:, None] | is_worse
        self.fallback_count += int(is_replaced.any(axis=1).sum())
        selected_indices = np.where(is_replaced, 1 + errors[1:].argmin(axis=0), 0)
        return np.asarray(np.choose(selected_indices, candidates))

    def load_history(self, span: range, states: Rows) -> None:
        """Process the `states` of `span` for their errors alone, and reset the counters."""
        for rows in iterate_slices(span):
            self.predict(rows, states[rows])
        self.out_of_range_count = self.fallback_count = 0

    def predict_baselines(self, rows: slice) -> BaselinePredictions:
        predictions = self._baselines.predict(self._baseline_inputs, rows)
        return predictions._replace(linear=self._replace_short_history(rows, predictions.linear))

    def detect_out_of_range(self, rows: slice) -> Array:
        """Return a mask of the steps in `rows` that follow an input outside `input_bounds`."""
        series, first_step = self._series, max(rows.start - self._memory_steps + 1, 0)
        signal = series.preprocessor.compute_input_signal(series.observed, series.segments)[
            first_step : rows.stop
        ]
        low, high = self._input_bounds
        is_outside = ((signal < low) | (signal > high)).any(axis=1)
        steps = np.arange(len(signal))
        last_outside_steps = np.maximum.accumulate(np.where(is_outside, steps, -self._memory_steps))
        is_recent = steps - last_outside_steps < self._memory_steps
        return np.asarray(is_recent[rows.start - first_step :] & self._forecaster.uses_reservoir)

    def _replace_short_history(self, rows: slice, baseline: Floats) -> Floats:
        """Use the model's filter at steps where the baseline would read before its segment."""
        lacks_history = self._series.segments.compute_offsets(rows) < self._baselines.tap_count - 1
        if lacks_history.any():
            windows = self._windows[rows][lacks_history]
            baseline[lacks_history] = self._forecaster.fallback.predict(windows)
        return baseline

    def _sum_recent_errors(self, rows: slice, errors: Floats) -> Floats:
        """Sum `errors` (candidates, steps, outputs) over the window observable at each step."""
        history_steps = self.history_steps
        if rows.start != self._next_step:
            self._error_history = np.zeros((len(errors), history_steps, errors.shape[2]))
        errors = np.concatenate([self._error_history, errors], axis=1)
        self._error_history, self._next_step = errors[:, -history_steps:], rows.stop
        sums, output_indices = errors.cumsum(axis=1), np.arange(errors.shape[2])
        window_ends = np.arange(history_steps, errors.shape[1])[:, None] - self._horizons
        window_starts = window_ends - _ERROR_WINDOW_STEPS
        return np.asarray(
            sums[:, window_ends, output_indices] - sums[:, window_starts, output_indices]
        )
