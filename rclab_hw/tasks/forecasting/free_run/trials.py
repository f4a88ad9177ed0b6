"""Batched free runs on the software model, which select a readout or a design, and score it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from rclab_hw.arrays import Array, Floats
from rclab_hw.errors import DataError, UsageError
from rclab_hw.preprocessing.series import Series
from rclab_hw.preprocessing.series_columns import compute_bounds
from rclab_hw.readout.regression.chip import ChipReadout
from rclab_hw.readout.regression.moments import Linear, Moments, Samples
from rclab_hw.reservoirs.base import FULL_SCALE, SeriesDesign
from rclab_hw.reservoirs.capabilities import get_closed_loop_backend
from rclab_hw.support.rows import Rows
from rclab_hw.support.wording import option
from rclab_hw.tasks.forecasting.baseline_fitting import compute_ridge_unit, fit_relative_ridge
from rclab_hw.tasks.forecasting.baselines import build_windows
from rclab_hw.tasks.forecasting.filters import Filter
from rclab_hw.tasks.forecasting.fitting import ForecasterFit, TrainingData
from rclab_hw.tasks.forecasting.forecaster import Forecaster
from rclab_hw.tasks.forecasting.free_run.loop import ClosedLoop, validate_free_run
from rclab_hw.tasks.forecasting.free_run.scores import (
    GroundTruth,
    count_valid_steps,
    select_start_steps,
)

FREE_RUN_COUNT = 50

_RELATIVE_RIDGES = tuple(10.0**power for power in range(-12, 0))
_FOLD_COUNT = 4
_DIRECT_PATH_RATIO = 0.8
"""A filter keeps the loop on the host, so it must reduce the error below this fraction."""
_ERROR_FLOOR = 1e-12


def validate_exact_design(design: SeriesDesign) -> None:
    """Raise UsageError unless `design` is exact and its backend supports closed-loop training."""
    if not design.is_exact:
        raise UsageError(
            f"Training with {option('free_run')} requires a bit-exact software model, which this "
            f"{design.kind} design lacks. Omit {option('free_run')}; predict still accepts it."
        )
    get_closed_loop_backend(design)


class FreeRuns:
    """Runs from evenly spaced starts in `span`, each from the state after the observed inputs."""

    def __init__(self, series: Series, span: range, washout: int, step_count: int) -> None:
        validate_free_run(series.preprocessor, step_count)
        self._preprocessor = series.preprocessor
        self._starts, step_count = select_start_steps(
            series, span, washout, step_count, FREE_RUN_COUNT
        )
        self.truth = GroundTruth.from_series(series, self._starts, step_count)
        self._get_windows = cache(
            lambda tap_count: self._read_preceding_rows(build_windows(series.observed, tap_count))
        )
        self._bounds = compute_bounds(series.observed, range(span.start))

    def compute_errors(
        self, design: SeriesDesign, states: Rows, forecaster: Forecaster, stop_early: bool = False
    ) -> Floats:
        """Return (runs, steps). With `stop_early`, it is 1 once every run has reached 1."""
        advance_states = get_closed_loop_backend(design).create_step_function(design)
        current_states = self._read_preceding_rows(states)

        def advance_reservoir(inputs: Array) -> Array:
            nonlocal current_states
            current_states = advance_states(current_states, inputs)
            return current_states

        loop = ClosedLoop(self._preprocessor, forecaster, self._bounds, int(self._starts[0]))
        errors, max_errors = np.ones(self.truth.values.shape[:2]), np.zeros(len(self._starts))
        windows = self._get_windows(loop.tap_count)
        predictions = loop.generate_predictions(windows, current_states, advance_reservoir)
        for step in range(self.truth.step_count):
            predicted_values = loop.clip_predictions(next(predictions), step + 1)
            errors[:, step] = self.truth.compute_errors(predicted_values, step)
            max_errors = np.maximum(max_errors, errors[:, step])
            if stop_early and max_errors.min() >= 1:
                break
        return errors

    def _read_preceding_rows(self, rows: Rows) -> Array:
        return np.vstack([rows[start - 1 : start] for start in self._starts])


@dataclass(frozen=True)
class Candidate:
    """A direct path and a ridge, with the moments of the training and the validation steps."""

    path: Linear
    training: Moments
    validation: Moments
    relative_ridge: float | None
    """None excludes the reservoir."""

    def fit_readout(self, moments: Moments) -> Linear:
        if self.relative_ridge is None:
            return Linear(0 * moments.cross, 0 * moments.target_squares)
        return fit_relative_ridge(moments, self.relative_ridge)

    def fit_forecaster(
        self, design: SeriesDesign, moments: Moments, fallback: Linear
    ) -> Forecaster:
        linear = self.fit_readout(moments)
        readout = ChipReadout.from_linear(linear, moments.feature_means, design.readout_bits)
        return Forecaster(readout, self.path, fallback)

    def compute_one_step_errors(self) -> Floats:
        """Return each target's sum of squared errors over the validation steps."""
        return self.validation.compute_squared_errors(self.fit_readout(self.training))


def list_candidates(
    path: Linear, folds: Sequence[Moments], relative_ridges: Sequence[float | None]
) -> list[Candidate]:
    """Return a candidate for each ridge. The last of `folds` validates."""
    training_moments = Moments.merge_all(folds[:-1])
    return [Candidate(path, training_moments, folds[-1], ridge) for ridge in relative_ridges]


@dataclass(frozen=True)
class CandidateScore:
    candidate: Candidate
    error: float
    """The geometric mean, over runs and steps, of the running maximum error, capped at 1."""
    valid_steps: int


class FreeRunValidator:
    """Fits on the first three quarters of `data.span`, and runs free in the last."""

    def __init__(self, data: TrainingData, washout: int, step_count: int) -> None:
        self._data, span = data, data.span
        boundary = span.stop - len(span) // _FOLD_COUNT
        self._training_span = range(span.start, boundary)
        self._validation_span = range(boundary, span.stop)
        self._runs = FreeRuns(data.series, range(boundary + 1, span.stop + 1), washout, step_count)
        self.step_count = self._runs.truth.step_count

    def compute_fold_moments(self, states: Rows, path: Linear) -> list[Moments]:
        """Return the moments of each quarter, for the residuals of `path`."""
        targets = self._data.compute_residuals(path)
        training_folds = Samples(states, targets, self._training_span).compute_fold_moments(
            _FOLD_COUNT - 1
        )
        validation_folds = Samples(states, targets, self._validation_span).compute_fold_moments(1)
        if not (training_folds and validation_folds):
            span = self._validation_span if training_folds else self._training_span
            raise DataError(
                f"Too few steps for free runs: none from {span.start:,} to {span.stop:,} has a "
                "target after the washout. Provide a longer series."
            )
        return training_folds + validation_folds

    def select_candidate(
        self, design: SeriesDesign, states: Rows, candidates: Iterable[Candidate]
    ) -> CandidateScore:
        """Return the candidate with the lowest free-run error."""
        scores = []
        for candidate in candidates:
            forecaster = candidate.fit_forecaster(design, candidate.training, candidate.path)
            errors = self._runs.compute_errors(design, states, forecaster, stop_early=True)
            max_errors = np.maximum.accumulate(errors, axis=1).clip(_ERROR_FLOOR, 1)
            mean_error = float(np.exp(np.log(max_errors).mean()))
            scores.append(CandidateScore(candidate, mean_error, count_valid_steps(errors)))
        return min(scores, key=lambda score: score.error)


def fit_for_free_runs(
    design: SeriesDesign,
    data: TrainingData,
    states: Rows,
    best_filter: Filter,
    direct: bool,
    step_count: int,
) -> ForecasterFit:
    """Like `fit_forecaster`, but free runs of `step_count` select the ridge and the direct path."""
    validator = FreeRunValidator(data, data.washout, step_count)

    def select_ridge(path: Linear, relative_ridges: Sequence[float | None]) -> CandidateScore:
        folds = validator.compute_fold_moments(states, path)
        candidates = list_candidates(path, folds, relative_ridges)
        return validator.select_candidate(design, states, candidates)

    minimal_path, path_kind = data.build_minimal_path()
    score = select_ridge(minimal_path, _RELATIVE_RIDGES)
    if direct:
        filter_score = select_ridge(best_filter.linear, [None, *_RELATIVE_RIDGES[::2]])
        if filter_score.error < _DIRECT_PATH_RATIO * score.error:
            score, path_kind = filter_score, best_filter.kind

    best_candidate = score.candidate
    moments = Moments.merge_all([best_candidate.training, best_candidate.validation])
    variances = (best_filter.target_squares / moments.count).clip(np.finfo(float).tiny)
    mean_squared_errors = best_candidate.compute_one_step_errors() / best_candidate.validation.count
    validation_nmse = float(np.mean(mean_squared_errors / variances))
    report = {
        "washout": data.washout,
        "training_steps": round(moments.count),
        "solver": "ridge",
        "ridge": (best_candidate.relative_ridge or 0) * compute_ridge_unit(moments) / FULL_SCALE**2,
        "validation_nmse": validation_nmse,
        "validation_valid_steps": score.valid_steps,
        "direct_path": path_kind.value,
        "reservoir_used": best_candidate.relative_ridge is not None,
    }
    forecaster = best_candidate.fit_forecaster(design, moments, best_filter.linear)
    return ForecasterFit(forecaster, path_kind, validation_nmse, report)
