"""The train/test split of a series, and its segments between gaps."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import Field

from rclab_hw.arrays import Array, Floats, Ints
from rclab_hw.data.dataset import Break
from rclab_hw.errors import DataError, UsageError
from rclab_hw.preprocessing.series_columns import count_columns
from rclab_hw.support.frozen_model import FrozenModel
from rclab_hw.support.rows import LazyRows, Rows
from rclab_hw.support.wording import option

TRAIN_FRACTION = 0.75
WASHOUT_STEPS = 100
MAX_AUTO_WASHOUT = 256
MIN_UNSCORED_ROWS = 4
"""The minimum after the washout if there is no test split. scikit-learn's checks fit on so few."""

_MIN_TRAINING_ROWS = 10
_WASHOUT_DIVISOR = 5


class Split(FrozenModel):
    """The training split and the test split, where step t predicts the value at t + horizon."""

    train_steps: int = Field(ge=0)
    horizons: tuple[int, ...] = Field(min_length=1)
    searched_steps: int = Field(default=0, ge=0)
    """The number of leading steps that the design's search used, if it exceeds `train_steps`."""

    @classmethod
    def from_fraction(
        cls,
        step_count: int,
        train_fraction: float,
        horizon: int | Sequence[int],
        searched_steps: int = 0,
    ) -> Self:
        if not 0 < train_fraction < 1:
            raise UsageError(
                f"{option('train_fraction')} is {train_fraction}; expected a value between 0 and 1."
            )
        horizons = tuple(dict.fromkeys(np.ravel(horizon).tolist()))
        train_steps = round(step_count * train_fraction)
        if train_steps == step_count:
            raise DataError(
                f"The test split is empty: {option('train_fraction', train_fraction)} "
                f"selects all {step_count} for training. Provide a longer series."
            )
        searched_steps = searched_steps if searched_steps > train_steps else 0
        return cls(train_steps=train_steps, horizons=horizons, searched_steps=searched_steps)

    @property
    def first_test_step(self) -> int:
        """The first step whose targets were used neither by training nor by the search."""
        return max(self.train_steps, self.searched_steps) - min(self.horizons)

    @property
    def is_forecast(self) -> bool:
        """Whether every horizon is positive, so that a target's value at step t may be an input."""
        return min(self.horizons) > 0

    def count_independent_samples(self, step_count: float) -> float:
        """Return the effective sample size of `step_count` forecast errors, at least 1.

        At horizon h the errors of a random walk overlap, which inflates the variance of their sum
        of squares by (2h² + 1) / 3h.
        """
        horizon = max(min(self.horizons), 1)
        return max(step_count * 3 * horizon / (2 * horizon**2 + 1), 1)

    def format_output_names(self, targets: Sequence[str]) -> list[str]:
        """Return a name such as "volts+1" for each of `targets` at each horizon."""
        return [f"{name}{horizon:+d}" for name in targets for horizon in self.horizons]


@dataclass(frozen=True)
class Segments:
    """The contiguous segments into which `breaks` divide a series of `step_count` rows."""

    step_count: int
    breaks: tuple[Break, ...] = ()

    @cached_property
    def starts(self) -> Ints:
        return np.array([0, *(gap.step for gap in self.breaks)], np.int64)

    @cached_property
    def stops(self) -> Ints:
        return np.append(self.starts[1:], self.step_count)

    def find_indices(self, steps: Ints) -> Array:
        """Return the index of the segment that contains each of `steps`."""
        return self.starts.searchsorted(steps, side="right") - 1

    def compute_offsets(self, rows: slice) -> Ints:
        """Return the offset of each step in `rows` from the start of its segment."""
        steps = np.arange(rows.start, rows.stop)
        return steps - self.starts[self.find_indices(steps)]

    def shift_columns(self, values: Rows, horizons: Sequence[int]) -> Rows:
        """Return each column of `values` at each horizon, with NaN outside the step's segment."""

        def read_rows(start: int, stop: int) -> Floats:
            steps, column_count = np.arange(start, stop), count_columns(values)
            block = np.full((len(steps), column_count, len(horizons)), np.nan)
            for index, horizon in enumerate(horizons):
                first_row = max(start + horizon, 0)
                shifted_values = values[first_row : max(stop + horizon, 0)]
                block[first_row - horizon - start :][: len(shifted_values), :, index] = (
                    shifted_values
                )
                if self.breaks:
                    crosses_gap = self.find_indices(steps) != self.find_indices(steps + horizon)
                    block[crosses_gap, :, index] = np.nan
            return block.reshape(len(steps), column_count * len(horizons))

        return LazyRows(len(values), read_rows)

    def difference_rows(self, values: Rows) -> Rows:
        """Return the first differences of `values`, with 0 at the start of each segment."""

        def read_rows(start: int, stop: int) -> Floats:
            block = values[max(start - 1, 0) : stop]
            differences = np.diff(block, axis=0, prepend=block[: int(start == 0)])
            return np.where(self.compute_offsets(slice(start, stop))[:, None] > 0, differences, 0)

        return LazyRows(len(values), read_rows)

    def mask_washout(self, values: Rows, washout: int) -> Rows:
        """Return `values` with NaN for the first `washout` steps of each segment."""

        def read_rows(start: int, stop: int) -> Floats:
            is_washout = self.compute_offsets(slice(start, stop)) < washout
            return np.where(is_washout[:, None], np.nan, values[start:stop])

        return LazyRows(len(values), read_rows)

    def find_training_span(self, split: Split, washout: int | None = None) -> range:
        """Return the steps to fit on, which start at the washout.

        Raise DataError if too few steps remain for training or for testing.
        """
        if washout is None:
            median_length = self._compute_median_length(split.train_steps)
            washout = min(WASHOUT_STEPS, median_length // _WASHOUT_DIVISOR)
        if washout < 0:
            raise UsageError(f"{option('washout')} is {washout}; expected 0 or more.")
        span = range(washout, split.train_steps - max(*split.horizons, 0))
        hint = "Provide a longer series" + (", or one with fewer gaps." if self.breaks else ".")
        has_test_split = split.train_steps < self.step_count
        min_rows = _MIN_TRAINING_ROWS if has_test_split else MIN_UNSCORED_ROWS
        if self._count_usable_steps(span, washout, split) < min_rows:
            raise DataError(
                f"{split.train_steps} training samples are too few for a washout of {washout} and "
                f"a horizon of {max(split.horizons, key=abs)}. {hint}"
            )
        test_span = range(split.first_test_step, self.step_count)
        if has_test_split and not self._count_usable_steps(test_span, washout, split):
            cause = ""
            if split.searched_steps:
                cause = f" The design's search used the first {split.searched_steps:,}."
            raise DataError(
                f"The test split is empty for {self.step_count:,} samples.{cause} {hint}"
            )
        return span

    def find_max_washout(self, split: Split) -> int:
        """Return the longest washout that a filter may need: a fifth of the median segment.

        It is the default washout if a longer one would exclude over half of the test steps.
        """
        default_washout = self.find_training_span(split).start
        median_length = self._compute_median_length(split.train_steps)
        max_washout = min(median_length // _WASHOUT_DIVISOR, MAX_AUTO_WASHOUT)
        test_span = range(split.first_test_step, self.step_count)
        remaining_count = self._count_usable_steps(test_span, max_washout, split)
        available_count = self._count_usable_steps(test_span, default_washout, split)
        return max_washout if 2 * remaining_count >= available_count else default_washout

    def build_report(self) -> dict[str, list[str]]:
        return {"breaks": [gap.cause for gap in self.breaks]} if self.breaks else {}

    def _compute_median_length(self, step_count: int) -> int:
        """Return the median segment length, weighted by steps, over the first `step_count`."""
        lengths = np.sort(np.diff(self.starts.clip(max=step_count), append=step_count))
        return int(lengths[lengths.cumsum().searchsorted(step_count / 2)])

    def _count_usable_steps(self, span: range, washout: int, split: Split) -> int:
        starts = self.starts + max(washout, -min(split.horizons))
        stops = self.stops - max(*split.horizons, 0)
        lengths = stops.clip(max=span.stop) - starts.clip(min=span.start)
        return int(lengths.clip(min=0).sum())
