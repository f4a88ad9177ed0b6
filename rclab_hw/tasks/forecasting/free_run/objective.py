"""The search objective that scores designs by free runs in the training split of a series."""

from dataclasses import replace
from math import inf

from rclab_hw.preprocessing.series import Series
from rclab_hw.readout.regression.solvers import CrossValidation
from rclab_hw.reservoirs.base import Design, SeriesDesign
from rclab_hw.support.rows import LazyRows
from rclab_hw.tasks.forecasting.free_run.trials import (
    FreeRunValidator,
    list_candidates,
    validate_exact_design,
)
from rclab_hw.tasks.forecasting.objective import ForecastObjective

_RELATIVE_RIDGES = (1e-11, 1e-8, 1e-5, 1e-3)
_STRONG_RIDGE_FACTOR = 100
_TIE_RATIO = 1.25
"""The ratio by which the free-run errors of two equally good designs may differ by chance."""


class FreeRunObjective(ForecastObjective):
    """Runs free with the ridge that is best one step ahead, and with a stronger one.

    Free-run errors have a high variance. So among the designs within _TIE_RATIO of the lowest, the
    one with the lowest one-step error is selected.
    """

    metric_name = "free_run_error"
    budget_factor = 8

    def __init__(self, design: SeriesDesign, series: Series, step_count: int) -> None:
        validate_exact_design(design)
        super().__init__(design, series)
        self.free_run, washout = step_count, self._data.washout
        trial_span = range(self._first_step + washout, self._data.span.stop)
        trial_data = replace(self._data, span=trial_span)
        self._validator = FreeRunValidator(trial_data, washout, step_count)
        self._nmse, self._valid_steps, self._min_error = inf, 0, inf

    def evaluate_design(self, design: Design, *, is_near_best: bool = False) -> float:
        assert isinstance(design, SeriesDesign)
        trial_states, offset = design.modelled_states(self._inputs), self._first_step
        states = LazyRows(
            self._data.span.stop, lambda start, stop: trial_states[start - offset : stop - offset]
        )
        path, _ = self._data.build_minimal_path()
        folds = self._validator.compute_fold_moments(states, path)
        ridges = [self._ridge] if is_near_best else _RELATIVE_RIDGES
        nmse, ridge = CrossValidation(folds).select_ridge(ridges)
        if is_near_best and nmse >= self._nmse:
            return inf
        candidates = list_candidates(path, folds, [ridge, _STRONG_RIDGE_FACTOR * ridge])
        score = self._validator.select_candidate(design, states, candidates)
        self._min_error = min(self._min_error, score.error)
        is_clearly_better = _TIE_RATIO * score.error < self.best_error
        wins_tie = nmse < self._nmse and score.error <= _TIE_RATIO * self._min_error
        if is_clearly_better or wins_tie:
            self.best, self.best_error = design, score.error
            self._nmse, self._ridge, self._valid_steps = nmse, ridge, score.valid_steps
        return score.error

    def get_extra_metrics(self) -> dict[str, float]:
        return {
            "free_run_steps": self._validator.step_count,
            "validation_valid_steps": self._valid_steps,
        }
