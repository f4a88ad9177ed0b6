"""Fitting a readout, and selecting differencing and the direct path by cross-validation."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rclab_hw.arrays import Array, Floats
from rclab_hw.data.dataset import SeriesDataset
from rclab_hw.preprocessing.series import Series, SeriesPreprocessor
from rclab_hw.readout.regression import solvers
from rclab_hw.readout.regression.base import Readout
from rclab_hw.readout.regression.moments import Linear, Samples
from rclab_hw.reservoirs.base import FULL_SCALE, SeriesDesign
from rclab_hw.support.rows import LazyRows, Rows
from rclab_hw.tasks.forecasting.baselines import (
    build_persistence_filter,
    build_windows,
    count_nominal_taps,
)
from rclab_hw.tasks.forecasting.filters import Filter, compute_error_ratio
from rclab_hw.tasks.forecasting.forecaster import DirectPath, Forecaster, compute_significant_ratio

_MAX_TRIAL_STEPS = 10_000
_STANDALONE_RATIO = 0.8
"""The reservoir is used alone if its error is below this fraction of the best filter's."""
_CORRECTION_RATIO = 0.9
"""Otherwise it corrects that filter, if it reduces the error below this fraction."""
_UNDIFFERENCED_RATIO = 0.95
"""Values are preferred to differences if their error is below this fraction."""


@dataclass(frozen=True)
class TrainingData:
    """The `targets` that the readouts of `series` learn, over the steps in `span`."""

    series: Series
    targets: Rows
    """NaN within each washout."""
    span: range
    tap_count: int
    """The number of lagged values of each observed column that the direct path reads."""

    @classmethod
    def from_series(cls, series: Series, node_count: int = 1, washout: int | None = None) -> Self:
        """Use the nominal tap count for `node_count`."""
        targets, span = series.get_training_targets(washout)
        return cls(series, targets, span, count_nominal_taps(node_count, span.start))

    @property
    def washout(self) -> int:
        return self.span.start

    def build_persistence_filter(self, column_names: Collection[str]) -> Linear:
        return build_persistence_filter(self.series.preprocessor, column_names, self.tap_count)

    def build_minimal_path(self) -> tuple[Linear, DirectPath]:
        """Return the last value if the reservoir receives only differences, or else zero."""
        preprocessor = self.series.preprocessor
        path = self.build_persistence_filter(
            preprocessor.inputs if preprocessor.differenced else ()
        )
        return path, DirectPath.NONE if path.is_zero else DirectPath.LAST_VALUE

    def compute_residuals(self, direct: Linear) -> Rows:
        """Return the targets minus the predictions of `direct`."""
        if direct.is_zero:
            return self.targets
        windows = build_windows(self.series.observed, self.tap_count)
        return LazyRows(
            len(windows),
            lambda start, stop: self.targets[start:stop] - direct.predict(windows[start:stop]),
        )

    def read_trial_data(self) -> tuple[Array, Floats]:
        """Return the inputs and readout targets of the last 10,000 training steps, at most.

        Candidate designs are compared on these. The targets are NaN within the washout.
        """
        rows = slice(max(self.span.stop - _MAX_TRIAL_STEPS, 0), self.span.stop)
        path, _ = self.build_minimal_path()
        targets = np.array(self.compute_residuals(path)[rows])
        targets[: self.washout] = np.nan
        return self.series.inputs[rows], targets


@dataclass(frozen=True)
class ForecasterFit:
    """A fitted forecaster, and the results of its validation."""

    forecaster: Forecaster
    direct_path: DirectPath
    validation_nmse: float | None
    """None if the readout's ridge was not cross-validated."""
    report: dict[str, Any]


def select_differencing(
    design: SeriesDesign,
    dataset: SeriesDataset,
    undifferenced: SeriesPreprocessor,
    differenced: SeriesPreprocessor,
) -> SeriesPreprocessor:
    """Return the preprocessor with the lower validation error on the design's software model.

    A near tie selects `differenced`, whose signal stays in range if the drift continues.
    """

    def compute_errors(preprocessor: SeriesPreprocessor) -> Floats:
        series = preprocessor.preprocess_dataset(dataset)
        inputs, targets = TrainingData.from_series(series).read_trial_data()
        samples = Samples(design.modelled_states(inputs), targets, range(len(inputs)))
        errors = solvers.fit(samples, quantise=True).held_out_errors
        assert errors is not None
        return errors

    ratio = compute_error_ratio(compute_errors(undifferenced), compute_errors(differenced))
    return undifferenced if ratio < _UNDIFFERENCED_RATIO else differenced


def fit_forecaster(
    design: SeriesDesign,
    data: TrainingData,
    states: Rows,
    best_filter: Filter,
    *,
    direct: bool = True,
    solver: str = "ridge",
    ridge: float | None = None,
    folds: int = 5,
) -> ForecasterFit:
    """Select the direct path by cross-validation, and fit the readout to its residuals.

    If `direct` is false, `best_filter` is never the direct path. `ridge` is for states within ±1.
    """
    features = LazyRows(len(states), lambda start, stop: design.features(states[start:stop]))

    def fit_readout(path: Linear, solver: str = "ridge", ridge: float | None = None) -> Readout:
        samples = Samples(features, data.compute_residuals(path), data.span)
        scaled_ridge = None if ridge is None else ridge * FULL_SCALE**2
        return solvers.fit(samples, solver, ridge=scaled_ridge, folds=folds, quantise=True)

    path, path_kind = data.build_minimal_path()
    readout = fit_readout(path) if direct else fit_readout(path, solver, ridge)
    errors, uses_reservoir = readout.held_out_errors, True
    sample_count = data.series.preprocessor.split.count_independent_samples(readout.moments.count)
    significant_ratio = compute_significant_ratio(sample_count)
    if (
        direct
        and errors is not None
        and compute_error_ratio(errors, best_filter.errors) >= _STANDALONE_RATIO * significant_ratio
    ):
        path, path_kind = best_filter.linear, best_filter.kind
        readout = fit_readout(path)
        # The filter was fitted on every fold, so only the remaining fraction of its error is valid.
        fractions = readout.held_out_errors / readout.moments.target_squares.clip(
            np.finfo(float).tiny
        )
        mean_fraction = compute_error_ratio(fractions, np.ones_like(fractions))
        uses_reservoir = mean_fraction < _CORRECTION_RATIO * significant_ratio
        errors = best_filter.errors * fractions if uses_reservoir else best_filter.errors
    if direct and (solver != "ridge" or ridge is not None):
        readout = fit_readout(path, solver, ridge)
        if uses_reservoir and readout.held_out_errors is None:
            errors = None  # They were measured for a different readout.

    # The solver's own NMSE is relative to the residual of the direct path, not to the targets.
    validation_nmse = None if errors is None else best_filter.compute_nmse(errors)
    report = readout.report | {
        "validation_nmse": validation_nmse,
        "direct_path": path_kind.value,
        "reservoir_used": uses_reservoir,
    }
    if readout.ridge is not None:
        report["ridge"] = readout.ridge / FULL_SCALE**2
    if not uses_reservoir:
        readout.linear = Linear(0 * readout.linear.weights, 0 * readout.linear.intercepts)
    forecaster = Forecaster(readout.quantize(design.readout_bits), path, best_filter.linear)
    return ForecasterFit(forecaster, path_kind, validation_nmse, report)
