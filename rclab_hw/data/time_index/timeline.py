"""From a time for each row: the row order, the gaps and restarts, and the sample period."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rclab_hw.arrays import Array, Floats, Ints
from rclab_hw.data.dataset import Break
from rclab_hw.data.schema import SamplePeriod
from rclab_hw.data.tables.base import TableError
from rclab_hw.data.time_index.dates import DAY_S, HOUR_S
from rclab_hw.support.rows import Order, Rows, iterate_slices, select_rows

GAP_PERIODS = 3.5
"""A longer step is a gap, so one or two missing samples are not."""

_MAX_HOLIDAYS = 5
_MAX_CLOSURE_S = 5 * DAY_S
_BLOCK_ROWS = 1 << 16
_PERIOD_WINDOWS, _PERIOD_WINDOW_STEPS = 20, 100
_MIN_PERIOD_TOLERANCE = 0.05
_DURATIONS_S = {
    "year": 365.25 * DAY_S, "month": 30.44 * DAY_S, "day": DAY_S, "hour": HOUR_S, "minute": 60,
    "second": 1,
}  # fmt: skip


@dataclass(frozen=True)
class Timeline:
    """A time for each row: seconds since 1970 if it `is_dated`, or else in any unit."""

    times: Rows
    name: str
    is_dated: bool = False
    has_exact_dates: bool = False
    """Whether the dates themselves are known, and not only their order and spacing."""

    def apply_order(self, order: Order | None) -> "Timeline":
        return replace(self, times=select_rows(self.times, order))

    def is_regular(self) -> bool:
        """Whether the times increase, with no step of GAP_PERIODS times the shortest or more."""
        min_step, max_step = np.inf, 0.0
        for _, block in self._iterate_blocks():
            steps = np.diff(block)
            min_step, max_step = min(min_step, steps.min()), max(max_step, steps.max())
        return bool(max_step < GAP_PERIODS * min_step)

    def count_directions(self) -> tuple[int, int]:
        """Return how many steps go forward in time, and how many go back."""
        forward_count = backward_count = 0
        for _, block in self._iterate_blocks():
            forward_count += int((np.diff(block) > 0).sum())
            backward_count += int((np.diff(block) < 0).sum())
        return forward_count, backward_count

    def compute_order(self) -> Order | None:
        """Order the rows oldest first. Segments that cover the same times are not interleaved."""
        forward_count, backward_count = self.count_directions()
        order = range(len(self.times) - 1, -1, -1) if backward_count > forward_count else None
        if not min(forward_count, backward_count):
            return order
        timeline = self.apply_order(order)
        period, _ = timeline._estimate_steps()
        restart_times = np.concatenate(
            [c.after[timeline._is_restart(c, period)] for c in timeline._iterate_changes()]
        )
        if (np.abs(restart_times - timeline.times[:1]) < period / 2).all():
            return order
        times = timeline.times[:]
        sort_indices = np.argsort(times, kind="stable")
        sorted_steps = np.diff(times[sort_indices])
        collision_count = (sorted_steps == 0).sum() - (np.diff(times) == 0).sum()
        is_shuffled = 4 * len(restart_times) > forward_count + backward_count
        if 4 * collision_count >= len(restart_times):
            if is_shuffled and len(restart_times) > 10:
                raise TableError(
                    f"the times in {self.name} are duplicated and unsorted. "
                    "Keep one series in the file"
                )
            return order
        if not is_shuffled and _has_restarted(times, sorted_steps, self.is_dated):
            return order
        return sort_indices if order is None else len(times) - 1 - sort_indices

    def find_breaks(self) -> tuple[Break, ...]:
        """Return the gaps and restarts of rows that are in order."""
        period, longest_step = self._estimate_steps()
        if np.isnan(period):
            return ()
        block_jumps = []
        for changes in self._iterate_changes():
            is_gap = (changes.strides > longest_step) & ~_is_rate_change(changes.strides)
            is_gap &= ~self._is_dst_change(changes, period, HOUR_S)
            block_jumps.append(changes.select_rows(is_gap | self._is_restart(changes, period)))
        jumps = _Changes(*map(np.concatenate, zip(*block_jumps, strict=True)))
        if self.is_dated and len(jumps.steps):
            jumps = jumps.select_rows((jumps.strides < 0) | ~self._is_scheduled(jumps, period))
        return tuple(
            Break(int(step), self._describe_jump(time_before, time_after, period))
            for step, time_before, time_after in zip(
                jumps.steps, jumps.before, jumps.after, strict=True
            )
        )

    def estimate_period(self, row_count: int, unit_s: float | None) -> SamplePeriod | None:
        """Estimate from windows all along the first `row_count` rows, which are in order."""
        starts = range(0, row_count, max(row_count // _PERIOD_WINDOWS, _PERIOD_WINDOW_STEPS))
        windows = (self.times[i : min(i + _PERIOD_WINDOW_STEPS + 1, row_count)] for i in starts)
        steps = np.concatenate([[], *map(np.diff, windows)])
        if not (steps > 0).any():
            return None
        # The mean averages out rounded stamps, once gaps and restarts are excluded.
        median = np.quantile(steps[steps > 0], 0.5, method="lower")
        max_relative_deviation = 0.6 if compute_regularity(steps) >= 0.7 else GAP_PERIODS
        steps = steps[
            (steps == 0)
            | ((steps > 0) & (np.abs(steps - median) < max_relative_deviation * median))
        ]
        standard_error = steps.std() / steps.mean() / np.sqrt(len(steps))
        return SamplePeriod(
            value=steps.mean() * (unit_s or 1),
            unit="s" if unit_s else "",
            tolerance=max(_MIN_PERIOD_TOLERANCE, 5 * standard_error),
        )

    def list_days(self) -> Ints:
        """Return the days since 1970 that have a row, in order."""
        days = [np.unique(block // DAY_S) for _, block in self._iterate_blocks()]
        return np.unique(np.concatenate([[], *days])).astype(np.int64)

    def _iterate_blocks(self) -> Iterator[tuple[int, Floats]]:
        """Yield (start row, times) for blocks that overlap by one row."""
        for rows in iterate_slices(range(len(self.times) - 1), _BLOCK_ROWS):
            yield rows.start, self.times[rows.start : rows.stop + 1]

    def _iterate_changes(self) -> Iterator["_Changes"]:
        for start, block in self._iterate_blocks():
            rows = np.flatnonzero(np.diff(block)) + 1
            repeats = np.diff(rows, prepend=0, append=len(block))
            time_before, time_after = block[rows - 1], block[rows]
            strides = (time_after - time_before) / np.maximum(repeats[:-1], repeats[1:])
            yield _Changes(start + rows, time_before, time_after, strides)

    def _estimate_steps(self) -> tuple[float, float]:
        """Return the median time between rows, and the longest that is not a gap."""
        forward_strides = (
            changes.strides[changes.strides > 0] for changes in self._iterate_changes()
        )
        quantiles = [np.quantile(s, [0.5, 0.75], method="lower") for s in forward_strides if len(s)]
        if not quantiles:
            return np.nan, np.nan
        median, upper_quartile = np.median(quantiles, axis=0)
        # Events at random times leave longer pauses than regular sampling does.
        return median, max(GAP_PERIODS * median, upper_quartile + 25 * (upper_quartile - median))

    def _is_restart(self, changes: "_Changes", period: float) -> Array:
        return (changes.strides < 0) & ~self._is_dst_change(changes, period, -HOUR_S)

    def _is_dst_change(self, changes: "_Changes", period: float, shift_s: int) -> Array:
        """Which steps shift local time by `shift_s`, on the hour in a spring or autumn night."""
        is_shift = np.abs(changes.after - changes.before - shift_s - period) <= max(period / 2, 1)
        if not self.is_dated or period > HOUR_S:
            return np.zeros_like(is_shift)
        before_s = changes.before[is_shift]
        month = before_s.astype("datetime64[s]").astype("datetime64[M]").astype(int) % 12 + 1
        next_s = before_s + max(1.5 * period, 1)
        is_on_hour = (next_s // HOUR_S > before_s // HOUR_S) & (next_s % DAY_S < 5 * HOUR_S)
        is_shift[is_shift] = is_on_hour & np.isin(month, (3, 4, 9, 10, 11))
        return np.asarray(is_shift)

    def _is_scheduled(self, gaps: "_Changes", period_s: float) -> Array:
        """Which gaps belong to the series' schedule: weekends, holidays, nights, or packets."""
        lengths_s, days = gaps.after - gaps.before, self.list_days()
        if period_s > 1.1 * DAY_S:
            return np.zeros(len(lengths_s), bool)
        if np.median(lengths_s) < 1 and 50 * len(lengths_s) > len(self.times):
            return np.asarray(lengths_s < GAP_PERIODS * np.median(lengths_s))  # Stamped on arrival.
        if period_s > 0.9 * DAY_S:
            return _is_weekend_or_holiday(gaps, days)
        return _is_recurring_closure(gaps, period_s, len(days))

    def _describe_jump(self, time_before: float, time_after: float, period: float) -> str:
        before_text, after_text = (
            self._format_time(time_before, period),
            self._format_time(time_after, period),
        )
        if time_after < time_before:
            return f"{self.name} goes back from {before_text} to {after_text}"
        gap_duration = time_after - time_before - period
        if not self.is_dated:
            sample_count = round(gap_duration / period)
            return f"{sample_count:,} samples are missing after {self.name} {before_text}"
        for unit, unit_s in _DURATIONS_S.items():  # noqa: B007
            if gap_duration > 2 * unit_s and (unit_s <= DAY_S or period > 0.9 * unit_s):
                break
        count = (
            f"{gap_duration / unit_s:,.0f}" if gap_duration > 2 * unit_s else f"{gap_duration:.2g}"
        )
        return f"{count} {unit}s are missing after {before_text}"

    def _format_time(self, time: float, period: float) -> str:
        if not self.is_dated:
            return f"{time:.10g}"
        day, _, hour = str(np.datetime64(int(time), "s")).partition("T")
        if period > 0.9 * DAY_S:
            return day
        return hour if abs(time) < 30 * DAY_S else f"{day} {hour}"  # Times that had no date.


class _Changes(NamedTuple):
    """The steps at which the time changes, with the times on either side."""

    steps: Ints
    before: Floats
    after: Floats
    strides: Floats
    """The change per row, which is less than the whole change if rows share a time."""

    def select_rows(self, mask: Array) -> "_Changes":
        return _Changes(self.steps[mask], self.before[mask], self.after[mask], self.strides[mask])


def compute_regularity(steps: Floats) -> float:
    """Return the fraction of steps within 12% of the median, which allows for months."""
    if not len(steps):
        return 0.0
    median = np.quantile(steps, 0.5, method="lower")
    return float(np.mean(np.abs(steps - median) < 0.12 * abs(median)))


def is_mostly_monotonic(steps: Floats) -> bool:
    rise_count, fall_count = (steps > 0).sum(), (steps < 0).sum()
    return bool(max(rise_count, fall_count) > 4 * min(rise_count, fall_count))


def _is_weekend_or_holiday(gaps: _Changes, days: Ints) -> Array:
    """Which gaps of daily data skip only the weekdays that it lacks, and a few holidays."""
    weekday_counts = np.bincount((days + 3) % 7, minlength=7)
    is_open = weekday_counts > weekday_counts.max() / 10
    if not 5 <= is_open.sum() < 7:
        return np.zeros(len(gaps.steps), bool)
    start_day, stop_day = (np.array([gaps.before + DAY_S, gaps.after]) // DAY_S).astype("M8[D]")
    return np.asarray(np.busday_count(start_day, stop_day, is_open.tolist()) <= _MAX_HOLIDAYS)


def _is_recurring_closure(gaps: _Changes, period_s: float, day_count: int) -> Array:
    """Which gaps start and end at the same times of day, every night or every weekend."""
    lengths_s = gaps.after - gaps.before
    slots = np.rint(np.array([gaps.before, gaps.after]) % DAY_S / max(period_s, 300))
    schedules = list(zip(*slots.tolist(), strict=True))
    until_saturday_noon_s = (2.5 * DAY_S - gaps.before) % (7 * DAY_S)
    is_closure = (lengths_s > 0) & ((lengths_s < DAY_S) | (until_saturday_noon_s < lengths_s))
    counts = Counter(schedules[i] for i in np.flatnonzero(is_closure))
    is_recurring = np.array([counts[schedule] >= max(2, day_count / 20) for schedule in schedules])
    return np.asarray(is_recurring & (lengths_s < _MAX_CLOSURE_S) & (lengths_s > HOUR_S / 4))


def _has_restarted(times: Floats, sorted_steps: Floats, is_dated: bool) -> bool:
    """Whether times that go back were restarted, and not only written out of order."""
    steps = np.diff(times)
    if not is_dated and (times[1:][steps < 0] <= times[0]).all():
        return True
    is_denser = np.median(sorted_steps[sorted_steps > 0]) < 0.9 * np.median(steps[steps > 0])
    is_regular = compute_regularity(sorted_steps) > max(compute_regularity(steps) - 0.05, 0.7)
    return bool(is_denser and not is_regular)


def _is_rate_change(strides: Floats) -> Array:
    """Which strides are no longer than the four before, as after a logger is slowed down."""
    padded_strides = np.concatenate([np.zeros(4), strides])
    min_step = np.minimum.reduce([padded_strides[i : i + len(strides)] for i in range(4)])
    return np.asarray(strides < 1.5 * min_step)
