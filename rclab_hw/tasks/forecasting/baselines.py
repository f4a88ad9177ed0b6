"""The baselines that use no reservoir: a linear filter, the last value, and an NVAR.

NVAR is the nonlinear vector autoregression of next-generation reservoir computing. All three are
fitted in `baseline_fitting`.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from rclab_hw.arrays import Floats, Ints
from rclab_hw.preprocessing.series import Series, SeriesPreprocessor
from rclab_hw.readout.regression.moments import Linear
from rclab_hw.support.rows import LazyRows, Rows, iterate_slices

NVAR_FACTOR_COUNT = 3

_MAX_NOMINAL_TAPS = 50
_NVAR_BLOCK_ROWS = 512  # The features of one block fit the CPU cache.


def count_nominal_taps(node_count: int, washout: int) -> int:
    """Return a filter's nominal tap count: one per node, up to 50 and up to `washout`."""
    return min(node_count, _MAX_NOMINAL_TAPS, max(washout, 1))


def count_nvar_taps(linear_tap_count: int, node_count: int, washout: int) -> int:
    """Return an NVAR's tap count. It can use old values that a linear filter gains nothing from."""
    return max(linear_tap_count, count_nominal_taps(node_count, washout))


def build_windows(values: Rows, tap_count: int, lag: int = 0) -> Rows:
    """Return, for each step t, each column's `tap_count` values up to t - `lag`, oldest first.

    NaN becomes 0, so that a filter with zero weight on a missing column still works.
    """

    def read_rows(start: int, stop: int) -> Floats:
        first_step = start - lag - tap_count + 1
        block = np.nan_to_num(values[max(first_step, 0) : max(stop - lag, 1)])
        padded_block = np.pad(block, ((max(-first_step, 0), 0), (0, 0)), "edge")[
            : stop - lag - first_step
        ]
        windows = np.lib.stride_tricks.sliding_window_view(padded_block, tap_count, axis=0)
        return windows.reshape(stop - start, -1)

    return LazyRows(len(values), read_rows)


def build_persistence_filter(
    preprocessor: SeriesPreprocessor, column_names: Collection[str], tap_count: int = 1
) -> Linear:
    """Return the filter of the observed columns that repeats each target's last value.

    Its output is 0 for a target outside `column_names`, and for all if any horizon is below 1.
    """
    observed_names, targets, split = (
        preprocessor.observed_names,
        preprocessor.targets,
        preprocessor.split,
    )
    weights = np.zeros((len(observed_names), tap_count, len(targets), len(split.horizons)))
    for index, name in enumerate(targets):
        if name in column_names and split.is_forecast:
            weights[observed_names.index(name), -1, index] = 1
    return Linear(
        weights.reshape(len(observed_names) * tap_count, -1), np.zeros(weights[0, 0].size)
    )


@dataclass(frozen=True)
class Nvar:
    """A linear function of products of lagged values.

    Its columns are the constant 1, the values scaled so that the training split spans ±1, and
    copies of those clipped to ±1. Only the clipped copies are multiplied, because a polynomial
    diverges outside its training range.
    """

    extremes: Floats
    """(2, columns): the minimum and maximum of the training split."""
    terms: Ints
    """(features, 3): the indices of the lagged values that each feature multiplies."""
    weights: Floats
    intercepts: Floats

    def predict(self, values: Rows, rows: slice, tap_count: int, lag: int = 0) -> Floats:
        """Return (steps, outputs) for `rows`."""
        features = build_nvar_features(values, self.extremes, self.terms, tap_count, lag)
        blocks = iterate_slices(range(rows.start, rows.stop), _NVAR_BLOCK_ROWS)
        return np.vstack([features[block] @ self.weights for block in blocks]) + self.intercepts


def build_nvar_features(
    values: Rows, bounds: Floats, terms: Ints, tap_count: int, lag: int
) -> Rows:
    """Return (steps, features): the products that `terms` select from the scaled `values`."""
    midpoints, half_ranges = bounds.mean(axis=0), np.ptp(bounds, axis=0) / 2

    def read_scaled_rows(start: int, stop: int) -> Floats:
        scaled_values = (values[start:stop] - midpoints) / np.where(half_ranges > 0, half_ranges, 1)
        return np.hstack(
            [np.ones((len(scaled_values), 1)), scaled_values, scaled_values.clip(-1, 1)]
        )

    # Copy only the taps that the terms use. Column 0 is constant, so its delay does not matter.
    column_indices, tap_indices = np.divmod(terms, tap_count)
    delays = np.where(column_indices > 0, tap_count - 1 - tap_indices, 0)
    used_tap_count = int(delays.max()) + 1
    used_terms = (column_indices + 1) * used_tap_count - 1 - delays
    windows = build_windows(LazyRows(len(values), read_scaled_rows), used_tap_count, lag)
    return LazyRows(
        len(values), lambda start, stop: _multiply_terms(windows[start:stop], used_terms)
    )


def _multiply_terms(windows: Floats, terms: Ints) -> Floats:
    transposed_windows = np.ascontiguousarray(
        windows.T
    )  # Indexing rows is much faster than columns.
    products: Floats = transposed_windows[terms[:, 0]]
    for factor_indices in terms.T[1:]:
        products *= transposed_windows[factor_indices]
    return products.T


@dataclass(frozen=True)
class BaselineInputs:
    """The tables that the baselines read, with one row per step."""

    values: Rows
    """The columns that the linear filter reads."""
    last_values: Rows | None
    """(steps, outputs): the persistence forecast, if every output has one."""
    nvar_values: Rows
    nvar_offsets: Rows | None = None
    """(steps, outputs): added to the NVAR's predictions."""
    lag: int = 0
    """The age in steps of the newest value that the filter and the NVAR may read."""

    @classmethod
    def from_series(cls, series: Series) -> Self:
        """If the reservoir receives differences, so does the NVAR, which adds the last value."""
        preprocessor, values = series.preprocessor, series.observed
        persistence = build_persistence_filter(preprocessor, preprocessor.observed_names)
        persistence_forecast = LazyRows(
            len(values), lambda start, stop: persistence.predict(values[start:stop])
        )
        has_last_values = persistence.weights.any(axis=0).all() and not series.has_missing_columns
        last_values = persistence_forecast if has_last_values else None
        if preprocessor.differenced:
            return cls(
                values, last_values, series.segments.difference_rows(values), persistence_forecast
            )
        return cls(values, last_values, values)


class BaselinePredictions(NamedTuple):
    """Each is (steps, outputs), or None if that baseline does not exist."""

    linear: Floats
    last_value: Floats | None
    nvar: Floats | None


@dataclass(frozen=True)
class Baselines:
    """The fitted baselines that a readout is scored against."""

    linear: Linear
    tap_count: int
    nvar: Nvar | None
    nvar_tap_count: int

    def predict(self, inputs: BaselineInputs, rows: slice) -> BaselinePredictions:
        windows = build_windows(inputs.values, self.tap_count, inputs.lag)[rows]
        last_values = None if inputs.last_values is None else inputs.last_values[rows]
        nvar_predictions = None
        if self.nvar:
            nvar_predictions = self.nvar.predict(
                inputs.nvar_values, rows, self.nvar_tap_count, inputs.lag
            )
            if inputs.nvar_offsets is not None:
                nvar_predictions += inputs.nvar_offsets[rows]
        return BaselinePredictions(self.linear.predict(windows), last_values, nvar_predictions)
