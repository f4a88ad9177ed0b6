"""The date that each forecast is for: from the data, or past its end from its inferred calendar."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from rclab_hw.arrays import Array, Ints
from rclab_hw.preprocessing.series_split import Segments
from rclab_hw.support.rows import Rows, iterate_slices, spool_blocks

_DATE_TYPE = "datetime64[us]"
_HOUR, _DAY, _WEEK = (np.timedelta64(hours, "h") for hours in (1, 24, 7 * 24))
_MONTH_DAYS = 365.25 / 12
_LAST_DAY_INDEX = 30
_MAX_INFERENCE_ROWS = 50_000
_PERIOD_TOLERANCE = 0.12
_MIN_MATCH_FRACTION = 0.5


class Calendar(Protocol):
    """A rule for the dates of consecutive samples."""

    def advance_dates(self, dates: Array, step_counts: Ints) -> Array:
        """Return the date `step_counts` samples after each of `dates`. Counts may be negative."""


@dataclass(frozen=True)
class FixedPeriod:
    """Samples at a constant interval."""

    period: np.timedelta64

    def advance_dates(self, dates: Array, step_counts: Ints) -> Array:
        return dates + step_counts * self.period


@dataclass(frozen=True)
class WeeklySchedule:
    """Samples at the same times of each week, such as business days or trading hours."""

    offsets: Array
    """Ascending, from the start of a week."""

    def advance_dates(self, dates: Array, step_counts: Ints) -> Array:
        weeks = dates.astype("datetime64[W]")
        indices = self.offsets.searchsorted(dates - weeks, side="right") - 1
        week_counts, indices = np.divmod(indices + step_counts, len(self.offsets))
        return np.asarray(weeks + week_counts + self.offsets[indices])


@dataclass(frozen=True)
class MonthlySchedule:
    """Samples on one day of every `month_count`-th month: months, quarters or years."""

    month_count: int
    day_index: int
    """From 0. A shorter month has the sample on its last day."""
    roll: Literal["modifiedfollowing", "modifiedpreceding"] | None = None
    """How a sample that falls on a weekend moves to a business day."""

    def advance_dates(self, dates: Array, step_counts: Ints) -> Array:
        months = dates.astype("datetime64[M]") + step_counts * self.month_count
        last_days = (months + 1).astype("datetime64[D]") - 1
        days = np.minimum(months.astype("datetime64[D]") + self.day_index, last_days)
        if self.roll:
            days = np.busday_offset(days, 0, roll=self.roll)
        return np.asarray(days + (dates - dates.astype("datetime64[D]")))


def infer_calendar(dates: Array) -> Calendar | None:
    """Return the calendar that predicts most of `dates` from the one before; None if irregular."""
    intervals = np.sort(np.diff(dates))
    if not len(intervals) or (period := intervals[len(intervals) // 2]) <= np.timedelta64(0):
        return None
    tolerance = min(_PERIOD_TOLERANCE * period, _HOUR)  # Jitter, or a change to summer time.

    def compute_match_fraction(calendar: Calendar) -> float:
        predicted_dates = calendar.advance_dates(dates[:-1], np.ones(len(intervals), np.int64))
        return float(np.mean(np.abs(predicted_dates - dates[1:]) <= tolerance))

    best_calendar = max(_list_calendars(dates, period), key=compute_match_fraction)
    return best_calendar if compute_match_fraction(best_calendar) >= _MIN_MATCH_FRACTION else None


class TargetDates:
    """Looks up the date of a later or earlier step of a dated series."""

    def __init__(self, dates_s: Rows, segments: Segments) -> None:
        self._dates_s, self._segments = dates_s, segments
        first_step = max(segments.step_count - _MAX_INFERENCE_ROWS, 0)
        self._calendar = infer_calendar(_to_dates(dates_s[first_step : segments.step_count]))

    def compute_dates(self, steps: Ints, horizons: Ints | int) -> Array:
        """Return the dates of `steps + horizons`, which must be a compact range of steps.

        Beyond the segment of a step they follow the calendar, and are NaT if there is none.
        """
        segments, targets = self._segments, steps + horizons
        indices = segments.find_indices(steps)
        nearest_steps = targets.clip(segments.starts[indices], segments.stops[indices] - 1)
        first_step = int(nearest_steps.min())
        dates = _to_dates(self._dates_s[first_step : int(nearest_steps.max()) + 1])[
            nearest_steps - first_step
        ]
        is_outside = nearest_steps != targets
        if self._calendar:
            step_counts = (targets - nearest_steps)[is_outside]
            dates[is_outside] = self._calendar.advance_dates(dates[is_outside], step_counts)
        else:
            dates[is_outside] = np.datetime64("NaT")
        return np.asarray(dates)

    def build_columns(self, horizons: Sequence[int]) -> dict[str, Array]:
        """Return the column `made_at`, and a column `forecast_for` for each horizon."""
        columns = {"made_at": self._spool_column(0)}
        for horizon in horizons:
            name = "forecast_for" if len(horizons) == 1 else f"forecast_for {horizon:+d}"
            columns[name] = self._spool_column(horizon)
        return columns

    def _spool_column(self, horizon: int) -> Array:
        span = range(self._segments.step_count)
        steps = (np.arange(rows.start, rows.stop) for rows in iterate_slices(span))
        blocks = (self.compute_dates(block, horizon).view(np.int64) for block in steps)
        return spool_blocks(blocks, 1, np.int64)[:, 0].view(_DATE_TYPE)


def _to_dates(dates_s: Array) -> Array:
    return np.asarray(np.rint(dates_s * 1e6).astype(np.int64).view(_DATE_TYPE))


def _list_calendars(dates: Array, period: np.timedelta64) -> Iterator[Calendar]:
    """Yield the candidates for samples about `period` apart. The first wins a tie."""
    if period >= 28 * _DAY:
        month_count = round(float(period / _DAY) / _MONTH_DAYS)
        day_indices = (dates.astype("datetime64[D]") - dates.astype("datetime64[M]")).astype(int)
        for day_index in (int(np.bincount(day_indices).argmax()), 0, _LAST_DAY_INDEX):
            yield MonthlySchedule(month_count, day_index)
            yield MonthlySchedule(month_count, day_index, "modifiedfollowing")
            yield MonthlySchedule(month_count, day_index, "modifiedpreceding")
    yield FixedPeriod(period)
    weeks = dates.astype("datetime64[W]")
    offsets, counts = np.unique(dates - weeks, return_counts=True)
    # A time that occurs in few weeks is an exception, and one that occurs once proves nothing.
    is_regular = counts >= max(counts.max() / 3, 2)
    if period < _WEEK and is_regular.any():
        yield WeeklySchedule(offsets[is_regular])
