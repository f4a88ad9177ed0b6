"""A model's score and its baselines' scores, for the training report."""

from dataclasses import dataclass
from math import isfinite
from pathlib import Path

import numpy as np

from rclab_hw.arrays import Floats
from rclab_hw.errors import DataError
from rclab_hw.runs.model import Report
from rclab_hw.support.progress import Progress

_SCORE_LABELS = {
    "accuracy": "Reservoir",
    "baseline_accuracy": "Linear, on its input",
    "raw_baseline_accuracy": "Linear, on the raw data",
    "nmse": "Reservoir",
    "baseline_nmse": "Linear filter",
    "nonlinear_baseline_nmse": "Nonlinear filter",
}


@dataclass(frozen=True)
class Scores:
    """The reservoir's score, then the baselines' scores. Empty if the model was not scored."""

    values: dict[str, float]
    is_error: bool

    @classmethod
    def from_report(cls, report: Report) -> "Scores":
        names = dict(_SCORE_LABELS)
        if not report.get("reservoir_used", True):
            names["nmse"] = "Direct path alone"
        elif report.get("direct_path") == "linear filter":
            names["nmse"] = "Reservoir and direct path"
        values = {name: report[key] for key, name in names.items() if report.get(key) is not None}
        if report.get("persistence_rmse") and report["rmse"] and "outputs" not in report:
            values["Last value"] = (
                report["nmse"] * (report["persistence_rmse"] / report["rmse"]) ** 2
            )
        return cls(
            {name: score for name, score in values.items() if isfinite(score)}, "nmse" in report
        )

    @property
    def reservoir_score(self) -> float | None:
        return next(iter(self.values.values()), None)

    @property
    def best_baseline(self) -> float | None:
        baseline_scores = sorted(list(self.values.values())[1:], reverse=not self.is_error)
        return next(iter(baseline_scores), None)

    def format_score(self, value: float) -> str:
        return f"{value:.3g}" if self.is_error else f"{value:.1%}"


def compute_accuracy_by_samples(
    run: Path, mtime_ns: int, ridge: float, progress: Progress
) -> Floats:
    """Return the cross-validated accuracy for each number of leading samples of a record."""
    from rclab_hw.workflows.analyses.catalogue import analyze

    if not run.exists() or run.stat().st_mtime_ns != mtime_ns:
        raise DataError(f"{run.name} was modified after this readout was trained. Retrain on it.")
    table = analyze("record-length", run, ridge=ridge, progress=progress).table
    return np.asarray(table["accuracy"])
