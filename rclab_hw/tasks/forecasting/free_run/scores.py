"""The error metrics of free runs, and the selection of their start steps."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rclab_hw.arrays import Array, Floats, Ints
from rclab_hw.errors import DataError
from rclab_hw.preprocessing.series import Series

MAX_VALID_ERROR = 0.4
"""A run is valid until its normalized error first exceeds this."""
MAX_SCORED_STEPS = 10_000

_DEVIATION_STEPS = 10_000
_MAX_SEGMENT_FRACTION = 0.75
"""The maximum length of a run. The rest of the segment provides distinct start steps."""


@dataclass(frozen=True)
class GroundTruth:
    """The observed continuation after the start of each of several runs."""

    values: Floats
    """(runs, steps, inputs)"""
    last_values: Floats
    """(runs, 1, inputs): the value before each run."""
    standard_deviations: Floats
    """Of each input, before the first run."""

    @classmethod
    def from_series(cls, series: Series, starts: Ints | list[int], step_count: int) -> Self:
        """Read the continuations for runs whose first predictions are of the rows `starts`."""
        values, first_start = series.input_values, int(starts[0])
        rows = np.array([values[start - 1 : start + step_count] for start in starts])
        preceding_values = values[max(first_start - _DEVIATION_STEPS, 0) : first_start]
        deviations = np.where(np.ptp(preceding_values, axis=0) > 0, preceding_values.std(axis=0), 1)
        return cls(rows[:, 1:], rows[:, :1], deviations)

    @property
    def step_count(self) -> int:
        return int(self.values.shape[1])

    def compute_errors(self, predicted: Floats, steps: int | slice = slice(None)) -> Floats:
        """Return the RMS error over the inputs, in standard deviations, per run and step."""
        normalized_errors = (predicted - self.values[:, steps]) / self.standard_deviations
        return np.asarray(
            np.sqrt(
                (normalized_errors * normalized_errors).sum(axis=-1) / len(self.standard_deviations)
            )
        )

    def build_report(self, errors: Floats) -> dict[str, Any]:
        """Return the metrics for `errors` (runs, steps)."""
        return {
            "free_runs": len(errors),
            "free_run_steps": self.step_count,
            "valid_steps": count_valid_steps(errors),
            "persistence_valid_steps": count_valid_steps(self.compute_errors(self.last_values)),
            "free_run_nrmse": float(np.sqrt(np.mean(errors[:, -1] ** 2))),
        }


def count_valid_steps(errors: Floats) -> int:
    """Return the median number of steps before a run in `errors` (runs, steps) becomes invalid."""
    is_valid = np.logical_and.accumulate(errors <= MAX_VALID_ERROR, axis=1)
    return int(np.median(is_valid.sum(axis=1)))


def select_start_steps(
    series: Series, span: range, washout: int, step_count: int, run_count: int
) -> tuple[Ints, int]:
    """Return up to `run_count` evenly spaced start steps, and the run length that fits them all.

    Each run follows a washout, and stays within `span` and within one segment.
    """
    segments = series.segments
    first_steps: Array = np.maximum(segments.starts + washout + 1, span.start)
    stops = segments.stops.clip(max=span.stop)
    max_length = int((stops - first_steps).max())
    step_count = min(step_count, MAX_SCORED_STEPS, int(_MAX_SEGMENT_FRACTION * max_length))
    if step_count < 1:
        raise DataError(
            f"Too few steps for free runs: the longest segment has {max(max_length, 0)} after the "
            f"washout of {washout}. Provide a longer series."
        )
    start_counts = (stops - step_count + 1 - first_steps).clip(0)
    cumulative_counts = start_counts.cumsum()
    indices = np.unique(np.linspace(0, cumulative_counts[-1] - 1, run_count).astype(np.int64))
    segment_indices = cumulative_counts.searchsorted(indices, side="right")
    offsets = indices - (cumulative_counts - start_counts)[segment_indices]
    return first_steps[segment_indices] + offsets, step_count
