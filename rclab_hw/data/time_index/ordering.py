"""Reading columns of a table in time order, without the rows that have missing values."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from rclab_hw.arrays import Floats
from rclab_hw.data.dataset import SeriesDataset
from rclab_hw.data.missing_values import MissingValues
from rclab_hw.data.schema import DECLARED_PERIOD_TOLERANCE, SamplePeriod, Schema
from rclab_hw.data.tables.base import HEAD_ROWS, Table, TableError
from rclab_hw.data.time_index import dates
from rclab_hw.data.time_index.columns import TimeColumns, TimeSource
from rclab_hw.data.time_index.timeline import Timeline, compute_regularity
from rclab_hw.support.rows import (
    LazyRows,
    Order,
    Rows,
    iterate_blocks,
    select_rows,
    spool_blocks,
    wrap_mapped,
)
from rclab_hw.support.units import compute_duration_s, normalize_unit

_SAMPLE_NUMBER = re.compile(r"(|.*index|idx|samples?|steps?|rows?|n[or]?\.?|#|record)\d*", re.I)


@dataclass(frozen=True)
class OrderedReader:
    table: Table
    time_columns: TimeColumns
    source: TimeSource
    missing: MissingValues

    def read(self, columns: Sequence[int], limit: int | None, required_count: int) -> SeriesDataset:
        """Read `columns` in time order. The newest rows need only the first `required_count`.

        The result's schema has only the sample period.
        """
        if example := self.time_columns.find_unparsed_date():
            raise TableError(f"'{example}' is not a date in a known format. Write it as 2024-12-31")
        values, timeline = self._read_in_file_order(columns, limit)
        file_row_count = len(values)
        order: Order | None = self.missing.find_kept_rows(values, timeline.times, required_count)
        is_regular = order is None and timeline.is_regular()
        if self.source.columns and not is_regular:
            self._reject_interleaved_series(timeline)
            order = _compose_orders(order, timeline.apply_order(order).compute_order())
        values, timeline = select_rows(values, order), timeline.apply_order(order)
        step_count = len(values) if limit is None else min(limit, len(values))
        values = self.missing.mask_optional_columns(values, step_count, required_count)
        self.missing.reject_invalid(values, required_count, self.table, columns, order)
        return SeriesDataset(
            values,
            () if is_regular else tuple(b for b in timeline.find_breaks() if b.step < step_count),
            None if order is None else order[:step_count],
            timeline.times if timeline.has_exact_dates else None,
            file_row_count,
            schema=Schema(sample_period=self._estimate_period(timeline, step_count)),
        )

    def _estimate_period(self, timeline: Timeline, step_count: int) -> SamplePeriod | None:
        if period_s := self.table.sample_period_s:
            return SamplePeriod(value=period_s, unit="s", tolerance=DECLARED_PERIOD_TOLERANCE)
        if self.source.is_dated:
            return timeline.estimate_period(step_count, 1)
        if not self.source.columns:
            return None
        column = self.source.columns[0]
        name, unit = self.table.get_name(column), self.table.get_unit(column)
        unit_in_name = normalize_unit(re.split("[ _]", name)[-1])  # As in time_ms, or seconds.
        period = timeline.estimate_period(step_count, compute_duration_s(unit or unit_in_name))
        counts_rows = period and round(period.value, 1) == 1 and _SAMPLE_NUMBER.fullmatch(name)
        return None if counts_rows else period

    def _read_in_file_order(
        self, columns: Sequence[int], limit: int | None
    ) -> tuple[Rows, Timeline]:
        """Read as many rows as it takes to find the oldest `limit` steps."""
        stamp_candidates = self._parse_stamps(limit)
        # Rows past the limit matter only if some may be older, or some are dropped.
        drops_rows = bool(self.missing.fill_values)
        row_limit = None if drops_rows or self._has_backward_step(stamp_candidates) else limit
        if stamp_candidates:
            row_limit = min(row_limit or len(stamp_candidates[0]), len(stamp_candidates[0]))
        table_rows = self.table.read([*columns, *self.source.number_columns], row_limit, drops_rows)
        row_count, column_count = len(table_rows), len(columns)
        values = LazyRows(row_count, lambda start, stop: table_rows[start:stop][:, :column_count])
        if not self.source.columns:
            numbers: Rows = LazyRows(row_count, lambda start, stop: np.arange(start, stop) + 1.0)
            if self.table.row_numbers is not None:
                numbers = self.table.row_numbers[:row_count] + 1.0
            return values, Timeline(numbers, "data row")
        name = self.table.get_name(self.source.columns[0]) or "the time column"
        has_years = self.source.is_dated and all(map(dates.has_year, self.source.formats))
        timelines = []
        for stamps_s in (*stamp_candidates,) or (None,):
            times = spool_blocks(self._compute_times(table_rows, column_count, stamps_s), 1)[:, 0]
            timelines.append(Timeline(wrap_mapped(times), name, self.source.is_dated, has_years))
        return values, _select_date_format(timelines)

    def _compute_times(
        self, table_rows: Rows, first_column: int, stamps_s: Rows | None
    ) -> Iterator[Floats]:
        """Add the time in `table_rows`, from `first_column` on, to any parsed `stamps_s`."""
        for start, block in iterate_blocks(table_rows):
            times = self.source.convert(block[:, first_column:])
            if stamps_s is not None:
                times = times + stamps_s[start : start + len(block)]
            if not (self.missing.fill_values or np.isfinite(times).all()):
                raise self._make_time_error(start + int(np.isfinite(times).argmin()))
            yield times

    def _has_backward_step(self, stamp_candidates: Sequence[Rows]) -> bool:
        if stamp_candidates or not self.source.number_columns:
            return any(Timeline(times, "").count_directions()[1] for times in stamp_candidates)
        heads = [self.table.get_head(column) for column in self.source.number_columns]
        row_count = min(map(len, heads))
        times = self.source.convert(np.column_stack([head[:row_count] for head in heads]))
        return bool((np.diff(times) < 0).any())

    def _parse_stamps(self, limit: int | None) -> list[Rows]:
        """Return the text columns' seconds, by each format that matches the whole column."""
        if not self.source.text_columns:
            return []
        formats = self.source.formats
        parsed_stamps_s = spool_blocks(
            dates.parse_stamps(self._join_cells(), formats), len(formats)
        )
        valid_counts = [_find_first_nan(column) for column in parsed_stamps_s.T]
        valid_count = max(valid_counts)
        if valid_count < min(limit or len(parsed_stamps_s), len(parsed_stamps_s)):
            raise self._make_time_error(valid_count)
        return [
            wrap_mapped(column[:valid_count])
            for column, count in zip(parsed_stamps_s.T, valid_counts, strict=True)
            if count == valid_count
        ]

    def _join_cells(self) -> Iterator[str]:
        """Yield each row's joined time cells, with empty cells forward-filled."""
        previous_cells = [""] * len(self.source.text_columns)
        for cells in self.table.iterate_cells(self.source.text_columns):
            if not all(cells):
                cells = [
                    cell or previous_cell
                    for cell, previous_cell in zip(cells, previous_cells, strict=True)
                ]
            previous_cells = cells
            yield " ".join(cells)

    def _reject_interleaved_series(self, timeline: Timeline) -> None:
        key = self.time_columns.find_series_key(self.source, timeline.times[:HEAD_ROWS])
        if key is not None:
            (first_key,), (second_key,) = islice(self.table.iterate_cells([key]), 2)
            raise TableError(
                f"multiple series have the same times: column {key + 1} has '{first_key}', "
                f"'{second_key}'. Keep one series, or use one column per series"
            )

    def _make_time_error(self, row: int) -> TableError:
        (text,) = next(islice(self.table.iterate_cells(self.source.columns[:1]), row, None))
        cell = self.table.describe_cell(self.table.get_row_number(row), self.source.columns[0])
        return TableError(f"{cell} contains '{text[:40]}', not a time. Fix or delete the row")


def _find_first_nan(times: Floats) -> int:
    for start, block in iterate_blocks(wrap_mapped(times)):
        if np.isnan(block).any():
            return start + int(np.isnan(block).argmax())
    return len(times)


def _compose_orders(first_order: Order | None, second_order: Order | None) -> Order | None:
    if first_order is None or second_order is None:
        return second_order if first_order is None else first_order
    return (
        np.asarray(first_order)[::-1]
        if isinstance(second_order, range)
        else np.asarray(first_order)[second_order]
    )


def _select_date_format(timelines: list[Timeline]) -> Timeline:
    """Choose between day first and month first, where every date can be read either way."""
    if len(timelines) == 1:
        return timelines[0]
    reversal_counts = np.array([min(timeline.count_directions()) for timeline in timelines])
    if 10 * reversal_counts.min() < len(timelines[0].times):
        timelines = [timelines[i] for i in np.flatnonzero(reversal_counts == reversal_counts.min())]
    regularity = np.array([compute_regularity(np.diff(t.list_days()) * 1.0) for t in timelines])
    if regularity.max() > 0.7:
        timelines = [timelines[i] for i in np.flatnonzero(regularity == regularity.max())]
    orders = [timeline.compute_order() for timeline in timelines]
    break_steps = [
        {gap.step for gap in timeline.apply_order(order).find_breaks()}
        for timeline, order in zip(timelines, orders, strict=True)
    ]
    # The wrong format, for times that run through midnight, only adds gaps.
    min_break_steps = min(break_steps, key=len)
    have_one_order = all(np.array_equal(order, orders[0]) for order in orders)  # type: ignore[arg-type]
    if have_one_order and all(min_break_steps <= steps for steps in break_steps):
        best_timeline = timelines[break_steps.index(min_break_steps)]
        return (
            best_timeline if len(timelines) == 1 else replace(best_timeline, has_exact_dates=False)
        )
    raise TableError(
        f"the dates in {timelines[0].name} may have the day or the month first, which changes "
        "the series. Write them as 2024-12-31"
    )
