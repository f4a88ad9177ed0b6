"""Fitting the baselines on the training split, with cross-validated tap count, degree and ridge."""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import comb

import numpy as np

from rclab_hw.arrays import Floats, Ints
from rclab_hw.preprocessing.series_columns import compute_bounds, count_columns
from rclab_hw.preprocessing.series_split import Segments, Split
from rclab_hw.readout.regression.moments import Linear, Moments, Samples
from rclab_hw.readout.regression.solvers import CrossValidation, solve_ridge_weights
from rclab_hw.support.rows import LazyRows, Rows, iterate_slices
from rclab_hw.tasks.forecasting.baselines import (
    NVAR_FACTOR_COUNT,
    BaselineInputs,
    Baselines,
    Nvar,
    build_nvar_features,
    build_windows,
    count_nominal_taps,
    count_nvar_taps,
)
from rclab_hw.tasks.forecasting.filters import (
    FOLD_COUNT,
    SHORT_TAP_COUNT,
    FilterFitter,
    compute_error_ratio,
)

_SHORT_FILTER_RATIO = 0.99
LONG_FILTER_RATIO = 0.9
"""A candidate must have less than this fraction of the selected shorter one's squared error.

The stricter ratio applies above the nominal count, where taps enlarge a core and the washout.
"""

_MAX_WEIGHT_COUNT = 256
"""Taps times columns, for a filter with more than the nominal tap count."""
_FILTER_RELATIVE_RIDGES = (1e-12, 1e-6, 1e-2)
_ERROR_FLOOR = 1e-13
_MAX_NVAR_FEATURES = 1024
_NVAR_RELATIVE_RIDGES = (1e-13, 1e-11, 1e-9, 1e-7, 1e-5, 1e-3, 1e-2, 1e-1, 1.0)
_LATEST_STEP_COUNT = 10_000
_LATEST_BLOCK_ROWS = 512


@dataclass(frozen=True)
class BaselineFit:
    """The fitted baselines, and the training data that a readout can share with them."""

    baselines: Baselines
    validation_nmse: float
    """Of the linear filter."""
    targets: Rows
    """NaN within each washout."""
    span: range
    """The steps that were fitted. It starts at the washout."""
    filter_fitter: FilterFitter


def fit_baselines(
    inputs: BaselineInputs,
    targets: Rows,
    segments: Segments,
    split: Split,
    node_count: int,
    washout: int | None,
) -> BaselineFit:
    """Fit the linear filter, and an NVAR with at most `node_count` features."""
    tap_count, span = _select_tap_count(inputs, targets, segments, split, node_count, washout)
    masked_targets = segments.mask_washout(targets, span.start)
    filter_fitter = FilterFitter(inputs.values, tap_count, masked_targets, span, inputs.lag)
    linear_filter = filter_fitter.fit_baseline()

    nvar_targets = masked_targets
    if (offsets := inputs.nvar_offsets) is not None:
        nvar_targets = LazyRows(
            len(targets), lambda start, stop: masked_targets[start:stop] - offsets[start:stop]
        )
    nvar_tap_count = count_nvar_taps(tap_count, node_count, span.start)
    nvar = fit_nvar(inputs.nvar_values, nvar_targets, span, nvar_tap_count, node_count, inputs.lag)
    baselines = Baselines(linear_filter.linear, tap_count, nvar, nvar_tap_count)
    return BaselineFit(baselines, linear_filter.nmse, masked_targets, span, filter_fitter)


def fit_nvar(
    values: Rows, targets: Rows, span: range, tap_count: int, max_features: int, lag: int = 0
) -> Nvar:
    """Fit on about the last 10,000 steps of `span`, whose last fifth selects degree and ridge."""
    bounds, candidates = compute_bounds(values, span), []
    latest_span = _find_latest_span(targets, span)
    feature_count = min(max_features, _MAX_NVAR_FEATURES)
    for degree in (2, 3):
        terms = _select_terms(bounds.shape[1], tap_count, degree, feature_count)
        features = build_nvar_features(values, bounds, terms, tap_count, lag)
        folds = Samples(features, targets, latest_span).compute_fold_moments(FOLD_COUNT)
        training_moments, total_moments = (
            Moments.merge_all(folds[:-1] or folds),
            Moments.merge_all(folds),
        )
        for relative_ridge in _NVAR_RELATIVE_RIDGES:
            errors = folds[-1].compute_squared_errors(
                fit_relative_ridge(training_moments, relative_ridge)
            )
            mean_error = compute_error_ratio(errors, np.ones_like(errors))
            candidates.append((mean_error, relative_ridge, terms, total_moments))
    _, relative_ridge, terms, total_moments = min(candidates, key=lambda candidate: candidate[0])
    linear = fit_relative_ridge(total_moments, relative_ridge)
    return Nvar(bounds, terms, linear.weights, linear.intercepts)


def compute_ridge_unit(moments: Moments) -> float:
    """Return the mean diagonal element of the Gram matrix, or 1 if that is 0."""
    return float(moments.gram.diagonal().mean()) or 1.0


def fit_relative_ridge(moments: Moments, relative_ridge: float) -> Linear:
    """Return the ridge regression for a ridge in units of `compute_ridge_unit`."""
    ridge = relative_ridge * compute_ridge_unit(moments)
    return moments.fit_intercepts(solve_ridge_weights(moments, ridge))


def _select_terms(column_count: int, tap_count: int, degree: int, max_features: int) -> Ints:
    """Return all products of as many of the newest values as fit, then fill with single values."""
    value_indices = [
        (1 + column) * tap_count + tap
        for tap in reversed(range(tap_count))
        for column in range(column_count)
    ]
    value_count = max(
        count
        for count in range(len(value_indices) + 1)
        if comb(count + degree, degree) - 1 <= max_features
    )
    clipped_indices = [index + column_count * tap_count for index in value_indices[:value_count]]
    terms = [
        factors
        for order in range(2, degree + 1)
        for factors in combinations_with_replacement(clipped_indices, order)
    ]
    terms += [(index,) for index in value_indices[: max_features - len(terms)]]
    return np.array([(*factors, 0, 0)[:NVAR_FACTOR_COUNT] for factors in terms], np.int64)


def _select_tap_count(
    inputs: BaselineInputs,
    targets: Rows,
    segments: Segments,
    split: Split,
    node_count: int,
    washout: int | None,
) -> tuple[int, range]:
    """Return the linear filter's tap count, and the span of steps to train on.

    The span starts after the washout, and late enough for the filter to have a full history. A
    `washout` that is provided limits the tap count; the default one does not.
    """
    span = segments.find_training_span(split, washout)
    nominal_count = count_nominal_taps(node_count, span.start)
    max_washout = span.start if washout is not None else segments.find_max_washout(split)
    max_taps_per_column = _MAX_WEIGHT_COUNT // count_columns(inputs.values)
    max_count = max(min(max_taps_per_column, max_washout), nominal_count)
    powers_of_two = (SHORT_TAP_COUNT << power for power in range(max_count.bit_length()))
    counts = sorted({nominal_count, max_count, *(n for n in powers_of_two if n < max_count)})

    # All candidates are scored on the same steps: those at which the longest has a full history.
    common_washout = max(max_count, span.start)
    common_targets = segments.mask_washout(targets, common_washout)
    common_span = _find_latest_span(common_targets, range(common_washout, span.stop))
    windows = build_windows(inputs.values, max_count, inputs.lag)
    folds = Samples(windows, common_targets, common_span).compute_fold_moments(FOLD_COUNT)
    if len(folds) < 2:
        return nominal_count, span

    total_moments = Moments.merge_all(folds)
    tap_count, errors = (
        counts[0],
        _cross_validate_filter(folds, total_moments, max_count, counts[0]),
    )
    for count in counts[1:]:
        candidate_errors = _cross_validate_filter(folds, total_moments, max_count, count)
        required_ratio = LONG_FILTER_RATIO if count > nominal_count else _SHORT_FILTER_RATIO
        if compute_error_ratio(candidate_errors, errors) < required_ratio:
            tap_count, errors = count, candidate_errors
    if tap_count > span.start and washout is None:
        span = range(tap_count, span.stop)
    return tap_count, span


def _cross_validate_filter(
    folds: list[Moments], total_moments: Moments, max_count: int, tap_count: int
) -> Floats:
    """Return each target's held-out squared error for the newest `tap_count` of `max_count`."""
    indices = np.arange(total_moments.width).reshape(-1, max_count)[:, -tap_count:].ravel()
    squares = total_moments.gram.diagonal()[indices]
    scales = 1 / np.sqrt(np.where(squares > 0, squares, 1))
    validation = CrossValidation([fold.select_features(indices, scales) for fold in folds])
    errors = [validation.compute_squared_errors(ridge) for ridge in _FILTER_RELATIVE_RIDGES]
    # Errors below the rounding error of the moments would rank exact fits at random.
    return np.asarray(np.min(errors, axis=0).clip(_ERROR_FLOOR * total_moments.target_squares))


def _find_latest_span(targets: Rows, span: range) -> range:
    """Return the end of `span` that has about 10,000 finite targets, or all of a shorter one."""
    finite_count = 0
    for rows in reversed(list(iterate_slices(span, _LATEST_BLOCK_ROWS))):
        finite_count += int(np.isfinite(targets[rows]).all(axis=1).sum())
        if finite_count >= _LATEST_STEP_COUNT:
            return range(rows.start, span.stop)
    return span
