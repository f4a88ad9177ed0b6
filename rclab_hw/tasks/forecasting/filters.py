"""Fitting linear filters of a series' lagged values, for the baseline and the direct path."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rclab_hw.arrays import Floats
from rclab_hw.preprocessing.series_split import Split
from rclab_hw.readout.regression.moments import Linear, Moments, Samples
from rclab_hw.readout.regression.solvers import CrossValidation, solve_ridge_weights
from rclab_hw.support.rows import Rows
from rclab_hw.tasks.forecasting.baselines import build_windows
from rclab_hw.tasks.forecasting.forecaster import DirectPath, compute_significant_ratio

SHORT_TAP_COUNT = 4
FOLD_COUNT = 5

_ERROR_FLOOR = 1e-100
_MIN_RELIABLE_SAMPLES = 100
"""From this count on, the weights of a blend are reliable enough to need no significance test."""


def compute_error_ratio(errors: Floats, reference_errors: Floats) -> float:
    """Return the geometric mean over the targets, which does not depend on their units."""
    log_ratios = np.log(errors + _ERROR_FLOOR) - np.log(reference_errors + _ERROR_FLOOR)
    return float(np.exp(log_ratios.mean()))


@dataclass(frozen=True)
class Filter:
    """A linear function of the windows from `build_windows`, with its validation errors."""

    linear: Linear
    errors: Floats
    """The held-out sum of squared errors, for each target."""
    target_squares: Floats
    """The same for a prediction of the mean."""
    kind: DirectPath = DirectPath.LINEAR_FILTER

    def compute_nmse(self, errors: Floats) -> float:
        """Return the mean NMSE of sums of squared `errors` over this filter's steps."""
        return float(np.mean(errors / self.target_squares.clip(np.finfo(float).tiny)))

    @property
    def nmse(self) -> float:
        return self.compute_nmse(self.errors)


class FilterFitter:
    """Fits filters of any subset of the columns and taps, from one pass over the data."""

    def __init__(
        self, values: Rows, tap_count: int, targets: Rows, span: range, lag: int = 0
    ) -> None:
        samples = Samples(build_windows(values, tap_count, lag), targets, span)
        self._folds = samples.compute_fold_moments(FOLD_COUNT)
        self._total, self._tap_count = Moments.merge_all(self._folds), tap_count
        # Row [column][tap] is the one-hot vector that selects that value from a window.
        self._selectors = np.eye(self._total.width).reshape(-1, tap_count, self._total.width)
        self._cache: dict[tuple[int, int], Filter] = {}

    def fit_baseline(self) -> Filter:
        """Return the ridge regression on all columns and taps."""
        return self._fit_values(len(self._selectors), self._tap_count)

    def fit_blend(self, column_count: int, persistence: Linear, split: Split) -> Filter:
        """Return a blend of filters of the first `column_count` columns.

        Filters of differences, added to `persistence`, follow trends. With few samples, return
        `persistence` unless a filter is significantly better.
        """
        tap_counts = sorted({min(SHORT_TAP_COUNT, self._tap_count), self._tap_count})
        value_filters = [self._fit_values(column_count, count) for count in tap_counts]
        if persistence.is_zero:
            return self._blend_filters(value_filters)
        selectors = self._selectors[:column_count]
        difference_filters = [
            self._fit_features(np.diff(selectors[:, -count:], axis=1), persistence.weights)
            for count in tap_counts
            if count > 1
        ]
        candidates = difference_filters + value_filters
        last_value = self._build_filter(
            persistence, self._total.compute_squared_errors(persistence)
        )
        best_ratio = min(
            compute_error_ratio(candidate.errors, last_value.errors) for candidate in candidates
        )
        sample_count = split.count_independent_samples(self._total.count)
        is_significant = best_ratio < compute_significant_ratio(sample_count)
        covers_all_outputs = persistence.weights.any(axis=0).all()
        if sample_count < _MIN_RELIABLE_SAMPLES and not is_significant and covers_all_outputs:
            return replace(last_value, kind=DirectPath.LAST_VALUE)
        return self._blend_filters([last_value, *candidates])

    def _fit_values(self, column_count: int, tap_count: int) -> Filter:
        """Return the cached ridge regression on the newest values of the first columns."""
        key = column_count, tap_count
        if key not in self._cache:
            features = self._selectors[:column_count, -tap_count:]
            self._cache[key] = self._fit_features(features, np.zeros_like(self._total.cross))
        return self._cache[key]

    def _blend_filters(self, filters: Sequence[Filter]) -> Filter:
        """Return a weighted mean. More samples concentrate the weight on the best filter."""
        ratios = np.array(
            [compute_error_ratio(member.errors, filters[0].errors) for member in filters]
        )
        blend_weights = (ratios.min() / ratios) ** np.sqrt(self._total.count)

        def average_arrays(arrays: Sequence[Floats]) -> Floats:
            return np.asarray(np.average(arrays, axis=0, weights=blend_weights))

        weights = average_arrays([member.linear.weights for member in filters])
        intercepts = average_arrays([member.linear.intercepts for member in filters])
        errors = average_arrays([member.errors for member in filters])
        return self._build_filter(Linear(weights, intercepts), errors)

    def _fit_features(self, features: Floats, fixed_weights: Floats) -> Filter:
        """Fit a ridge regression on `features` (columns, taps, window), plus `fixed_weights`."""
        squares = np.einsum("ctv,ctv->c", features @ self._total.gram, features)
        scaled_features = features / np.sqrt(np.where(squares > 0, squares, 1))[:, None, None]
        mapping = scaled_features.reshape(-1, self._total.width).T
        validation = CrossValidation(
            [fold.transform_features(mapping, fixed_weights) for fold in self._folds]
        )
        _, relative_ridge = validation.select_ridge()
        ridge = relative_ridge * validation.ridge_unit
        ridge_fit = validation.moments.fit_intercepts(
            solve_ridge_weights(validation.moments, ridge)
        )
        linear = Linear(fixed_weights + mapping @ ridge_fit.weights, ridge_fit.intercepts)
        return self._build_filter(linear, validation.compute_squared_errors(ridge))

    def _build_filter(self, linear: Linear, errors: Floats) -> Filter:
        return Filter(linear, errors, self._total.target_squares)
