"""The error metrics of a forecast and of its baselines."""

import re
from collections.abc import Callable, Sequence
from copy import copy
from itertools import compress
from operator import itemgetter
from typing import Any, Self

import numpy as np

from rclab_hw.arrays import Floats
from rclab_hw.readout.regression.scores import ErrorAccumulator
from rclab_hw.support.progress import Progress, silent
from rclab_hw.support.rows import Rows, iterate_slices
from rclab_hw.tasks.forecasting.baselines import BaselinePredictions

_TIE_RATIO = 0.98
_NVAR_RATIO = 0.8
"""Both are ratios of RMS errors."""
_ERROR_FLOOR = 1e-150


class Scorer:
    """Accumulates errors block by block. Rows with a NaN target are excluded."""

    def __init__(self, outputs: Sequence[str]) -> None:
        self._outputs = outputs
        self._model, self._linear, self._last_value, self._nvar = (
            ErrorAccumulator(len(outputs)) for _ in range(4)
        )

    def add(
        self,
        targets: Floats,
        predicted: Floats,
        linear: Floats | None = None,
        last_value: Floats | None = None,
        nvar: Floats | None = None,
    ) -> None:
        """Add the predictions (steps, outputs) of the model, and of each baseline provided."""
        for accumulator, predictions in (
            (self._model, predicted),
            (self._linear, linear),
            (self._last_value, last_value),
            (self._nvar, nvar),
        ):
            if predictions is not None:
                accumulator.add_block(targets, predictions)

    def copy_baseline_errors(self) -> Self:
        """Return a scorer for another model on the same steps, with these baseline errors."""
        scorer = copy(self)
        scorer._model = ErrorAccumulator(len(self._outputs))
        return scorer

    def build_report(self) -> dict[str, Any]:
        """Return the mean metrics over the outputs, and each output's if there are several."""
        if not self._model.count:
            return {"scored_steps": 0}
        metrics = self._model.compute_metrics()
        metrics |= {
            f"baseline_{name}": values for name, values in self._linear.compute_metrics().items()
        }
        if self._nvar.count:
            metrics["nonlinear_baseline_nmse"] = self._nvar.compute_metrics()["nmse"]
        if self._last_value.count:
            metrics["persistence_rmse"] = self._last_value.compute_metrics()["rmse"]

        report: dict[str, Any] = {"scored_steps": self._model.count}
        report |= {metric: _compute_mean(values) for metric, values in metrics.items()}
        if _is_iq_pair(self._outputs):
            report["nmse_db"] = self._model.compute_nmse_db()
            report["baseline_nmse_db"] = self._linear.compute_nmse_db()
        if len(self._outputs) > 1:
            report["outputs"] = {
                name: {metric: float(values[index]) for metric, values in metrics.items()}
                for index, name in enumerate(self._outputs)
            }
        if verdict := self._format_verdict():
            report["verdict"] = verdict
        if constant_outputs := ", ".join(compress(self._outputs, np.isnan(metrics["nmse"]))):
            report["caution"] = (
                f"There is no NMSE for {constant_outputs}, whose target is constant over the "
                "scored steps. Use the RMSE, or score on data that varies."
            )
        return report

    def _format_verdict(self) -> str | None:
        baselines = {"A linear filter": self._linear, "Repeating the last value": self._last_value}
        ratios = {
            name: self._compute_error_ratio(baseline)
            for name, baseline in baselines.items()
            if baseline.count
        }
        name, ratio = min(ratios.items(), key=itemgetter(1))
        if _TIE_RATIO * ratio <= 1:
            comparison = "better" if ratio < _TIE_RATIO else "as well"
            return f"The reservoir adds nothing here. {name} does {comparison}."
        if self._nvar.count and self._compute_error_ratio(self._nvar) < _NVAR_RATIO:
            return (
                "The model beats a linear filter, but a nonlinear filter of similar size (an NVAR) "
                "does clearly better, with no reservoir."
            )
        return None

    def _compute_error_ratio(self, baseline: ErrorAccumulator) -> float:
        """Return the RMSE of `baseline` over the model's, with all outputs weighted equally."""
        errors = np.array(
            [baseline.compute_metrics()["rmse"], self._model.compute_metrics()["rmse"]]
        )
        errors += _ERROR_FLOOR
        baseline_error, model_error = (errors / errors.max(axis=0)).sum(axis=1)
        return float(baseline_error / model_error)


class HoldoutScorer:
    """Scores any number of predictors on the steps in `span`. The baselines are evaluated once."""

    def __init__(
        self,
        outputs: Sequence[str],
        targets: Rows,
        span: range,
        predict_baselines: Callable[[slice], BaselinePredictions],
    ) -> None:
        self._outputs, self._targets, self.span = outputs, targets, span
        self._predict_baselines = predict_baselines
        self._first_scorer: Scorer | None = None

    def score(
        self, predict: Callable[[slice], Floats], progress: Progress = silent
    ) -> dict[str, Any]:
        """Return the report for `predict`, which is called with consecutive blocks of steps."""
        first_scorer = self._first_scorer
        scorer = first_scorer.copy_baseline_errors() if first_scorer else Scorer(self._outputs)
        for rows in iterate_slices(self.span):
            baselines = () if first_scorer else self._predict_baselines(rows)
            scorer.add(self._targets[rows], predict(rows), *baselines)
            progress("Testing", rows.stop - self.span.start, len(self.span))
        self._first_scorer = first_scorer or scorer
        return scorer.build_report()


def _is_iq_pair(outputs: Sequence[str]) -> bool:
    """Whether the outputs are of two targets, named I and Q or ending in _I and _Q, in any case."""
    targets = {re.sub(r"[+-]\d+$", "", output) for output in outputs}
    return sorted(target.rpartition("_")[2].upper() for target in targets) == ["I", "Q"]


def _compute_mean(values: Floats) -> float:
    """Return the mean of the `values` that are not NaN, or NaN if there are none."""
    return np.nan if np.isnan(values).all() else float(np.nanmean(values))
