"""A table with a row for each time step, in any format."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from rclab_hw.arrays import Floats
from rclab_hw.data import roles
from rclab_hw.data.columns import ColumnNames
from rclab_hw.data.dataset import SeriesDataset
from rclab_hw.data.missing_values import MissingValues
from rclab_hw.data.options import Missing, SignalOptions, list_columns
from rclab_hw.data.schema import Schema, is_named
from rclab_hw.data.tables import open_tables
from rclab_hw.data.tables.base import Table, TableError
from rclab_hw.data.time_index.columns import TimeColumns
from rclab_hw.data.time_index.ordering import OrderedReader
from rclab_hw.errors import DataError
from rclab_hw.support.files import StrPath, translate_parse_errors, translate_read_errors
from rclab_hw.support.wording import option

SeriesData = StrPath | ArrayLike | Mapping[str, ArrayLike]
"""A path, an array (steps, columns), a DataFrame, or columns by name."""


class SeriesFile(ColumnNames):
    """A file, a directory of scans or a table in memory. A column is read only when selected.

    `decimal` is "." or "," where the file is ambiguous. `missing` is the fill value that marks a
    missing sample, "nan" if only empty cells do, or "none" if every number is real.
    """

    def __init__(self, data: Any, decimal: str | None = None, missing: Missing = None) -> None:
        self.path = Path(data) if isinstance(data, str | os.PathLike) else None
        self.origin = str(self.path or "the table")
        self._missing = MissingValues.from_option(missing)
        with self._report_errors():
            sheets = open_tables(data, decimal)
        # The sheets of a workbook lie side by side, each from its offset.
        self._offsets: dict[Table, int] = {}
        self._locations: list[tuple[Table, int]] = []
        self._numeric: set[int] = set()
        for table in sheets.values():
            self._offsets[table] = offset = len(self._locations)
            self._locations += [(table, column) for column in range(len(table.aliases))]
            self._numeric.update(offset + column for column in table.numeric_columns)
        sheet_names = [name for name, table in sheets.items() for _ in table.aliases]
        super().__init__(self.origin, [t.aliases[c] for t, c in self._locations], sheet_names)
        self._ignored: set[int] = set()
        self._forced_time: list[int] = []

    def set_roles(self, options: SignalOptions, stored_schema: Schema | None = None) -> None:
        """Apply `ignore` and `time_column`, or else a model's roles. Call it before reading."""
        self._ignored = set(self.find_all(options.ignore, is_role_option=True))
        self._forced_time = self.find_all(options.time_column, is_role_option=True)
        if stored_schema and not self._forced_time:
            if not list_columns(options.column):
                self._ignored.update(self.find_stored(stored_schema.ignored, stored_schema))
            self._forced_time = self._find_stored_time(stored_schema)

    def list_signals(self) -> list[int]:
        """Return the numeric columns that are not ignored, and contain no time or identifier."""
        return self._signals

    def list_sweeps(self) -> list[int]:
        """Return the ramps that are not among the signals, but may be swept inputs."""
        columns = sorted(self._numeric - self._time - self._ignored - set(self._signals))
        return [c for c in columns if roles.is_possible_sweep(self.names[c], self._get_head(c))]

    def list_non_numeric(self) -> list[int]:
        """Return the columns that contain neither numbers nor times."""
        columns = set(range(len(self.names))) - self._numeric - self._time
        last_column = len(self.names) - 1
        if (
            last_column in columns
            and not is_named(self.names[last_column])
            and not self.read_first_cell(last_column)
        ):
            columns.remove(last_column)  # Each row ends in a delimiter.
        return sorted(columns)

    def add_sweeps(self, signals: list[int], input_count: int | None) -> list[int]:
        """Add the ramps to `signals` if a time column exists and the total is `input_count`."""
        extended_signals = sorted({*signals, *self.list_sweeps()})
        return extended_signals if self._time and len(extended_signals) == input_count else signals

    def select_default_inputs(self, count: int, targets: Sequence[int] = ()) -> list[int]:
        """Return the signals if there are `count` of them, with or without the `targets`."""
        signals = self.list_signals()
        non_targets = [column for column in signals if column not in targets]
        for columns in (signals, non_targets, self.add_sweeps(non_targets, count)):
            if len(columns) == count:
                return columns
        listing = self.format_positions(signals) or "it contains only times and identifiers"
        if len(signals) > count:
            hint = f"Select {count} of them with {option('column')}."
        else:
            hint = f"Create a design with {option('inputs', len(signals))}." if signals else ""
            if sweeps := self.list_sweeps():
                hint += (
                    f" If {self.format_names(sweeps)} is not a time axis, use {option('column')}."
                )
        raise DataError(
            f"{self.origin} has {len(signals)} signal column(s), and the design has {count} "
            f"input(s): {listing}. {hint}"
        )

    def read_first_cell(self, column: int) -> str:
        table, table_column = self._locations[column]
        return next(table.iterate_cells([table_column]), [""])[0]

    def read(
        self,
        columns: Sequence[int],
        limit: int | None = None,
        targets: Sequence[int] = (),
        *,
        allow_pending_targets: bool = False,
    ) -> SeriesDataset:
        """Read the input `columns` and any `targets` in time order, up to the oldest `limit` rows.

        With `allow_pending_targets`, the newest rows are kept with NaN if they lack only targets.
        """
        selected_columns = [*columns, *targets]
        tables, table_columns = zip(
            *(self._locations[column] for column in selected_columns), strict=True
        )
        if len(set(tables)) > 1:
            raise DataError(
                f"{self.origin}: the selected columns are on multiple sheets. Select columns from "
                "one sheet."
            )
        table, offset = tables[0], self._offsets[tables[0]]
        is_pending_allowed = allow_pending_targets and self._missing.fill_values
        required_count = len(columns if is_pending_allowed else selected_columns)
        with self._report_errors():
            time_columns = self._get_time_columns(table, table_columns[0])
            source = time_columns.select_source(table_columns)
            reader = OrderedReader(table, time_columns, source, self._missing)
            dataset = reader.read(table_columns, limit, required_count)
        time = [offset + column for column in source.columns]
        time += sorted(self._time - {*time, *selected_columns})
        ignored_columns = sorted(
            {*self._numeric, *self.list_non_numeric()} - {*time, *selected_columns}
        )
        units = {
            self.names[column]: self._get_unit(column) for column in (*selected_columns, *time)
        }
        schema = Schema(
            inputs=self.get_names(columns),
            targets=self.get_names(targets),
            time=self.get_names(time),
            ignored=(*self.get_names(ignored_columns), *table.ignored_files),
            units={name: unit for name, unit in units.items() if unit},
            sample_period=dataset.schema.sample_period,
            column_count=len(self.names),
            time_source_count=len(source.columns),
        )
        return replace(dataset, schema=schema)

    def _get_unit(self, column: int) -> str:
        table, table_column = self._locations[column]
        return table.get_unit(table_column)

    def _get_head(self, column: int) -> Floats:
        table, table_column = self._locations[column]
        return table.get_head(table_column)

    @contextmanager
    def _report_errors(self) -> Iterator[None]:
        with (
            translate_read_errors(self.path, "a time series")
            if self.path
            else translate_parse_errors(self.origin, "a series")
        ):
            try:
                yield
            except TableError as error:
                raise DataError(f"{self.origin}: {error}.") from None

    def _find_stored_time(self, stored_schema: Schema) -> list[int]:
        """Return the schema's time columns. An inexact match requires that no other is inferred."""
        names = stored_schema.time[: stored_schema.time_source_count]
        columns = self.find_stored(names, stored_schema)
        is_exact = all(is_named(name) and name in self.names for name in names)
        if len(columns) != len(names):
            return []
        if not is_exact and self._inferred_time - set(
            self.find_stored(stored_schema.time, stored_schema)
        ):
            return []
        return [column for column in columns if column not in self._ignored]

    def _get_time_columns(self, table: Table, table_column: int) -> TimeColumns:
        """Return the time columns of `table_column`'s group: user-specified, or else inferred."""
        for group, inferred_columns in zip(table.column_groups, self._inferred[table], strict=True):
            if table_column in group:
                forced_columns = [column - self._offsets[table] for column in self._forced_time]
                forced_columns = [column for column in forced_columns if column in group]
                return (
                    TimeColumns(table, forced_columns, is_forced=True)
                    if forced_columns
                    else inferred_columns
                )
        return TimeColumns(table, ())

    @cached_property
    def _inferred(self) -> dict[Table, list[TimeColumns]]:
        """The time columns of each table's column groups."""
        return {
            table: [
                TimeColumns(table, [c for c in group if offset + c not in self._ignored])
                for group in table.column_groups
            ]
            for table, offset in self._offsets.items()
        }

    @cached_property
    def _inferred_time(self) -> set[int]:
        columns: set[int] = set()
        with self._report_errors():
            for table, offset in self._offsets.items():
                for time_columns in self._inferred[table]:
                    columns.update(offset + column for column in time_columns.find_all())
        return columns

    @property
    def _time(self) -> set[int]:
        return self._inferred_time | set(self._forced_time)

    @cached_property
    def _signals(self) -> list[int]:
        columns, signals = sorted(self._numeric - self._time - self._ignored), []
        if not any(table.column_groups for table in self._offsets):  # WAV, SigMF or scans.
            return columns
        for column in columns:
            head = self._get_head(column)
            if not (roles.is_ramp(head) or roles.is_key(self.names[column], head)):
                signals.append(column)
        return signals or columns


def open_series_pair(
    data: Any, other_data: Any, options: SignalOptions, stored_schema: Schema | None = None
) -> tuple[SeriesFile, SeriesFile]:
    """Open two files that describe the same steps. A role option applies wherever it matches."""
    files = [SeriesFile(source, options.decimal, options.missing) for source in (data, other_data)]
    for file, other_file in (files, files[::-1]):
        ignore, time_column = (
            [
                c
                for c in list_columns(columns)
                if file.search(str(c)) or not other_file.search(str(c))
            ]
            for columns in (options.ignore, options.time_column)
        )
        file.set_roles(replace(options, ignore=ignore, time_column=time_column), stored_schema)
    return files[0], files[1]
