"""Finding a table's time and counter columns from their names and first rows."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import islice

import numpy as np

from rclab_hw.arrays import Floats
from rclab_hw.data.tables.base import HEAD_ROWS, Table
from rclab_hw.data.time_index import dates, numeric_dates
from rclab_hw.data.time_index.dates import DAY_S
from rclab_hw.data.time_index.timeline import compute_regularity, is_mostly_monotonic

_COUNTER = (
    r"(t|n|time|timestamp|date|year|index|sample|step|second)s?\b.*|#|n[or]\.?|record"
    r"|(.*[ _.])?(time|(time)?stamp|elapsed|clock|ticks?|index|idx|row|counter)([ _.\d].*)?"
)
_TIME = (
    r"((elapsed|unix|epoch|utc|local|open|decimal|rel\w*)[ _.]?)?"
    r"(time[ _]?(stamp)?|date[ _]?(time)?|(?-i:t)|ts|epoch|unix|elapsed|year|day|seconds?|millis"
    r"|x[-_](value|axis)|zeit|datum|fecha|tiempo|temps|index|sample|step)"
    r"([ _]([mun]?s|secs?|seconds|min|h|utc|unix|epoch)|\s*[\[(/].*)?"
)
_DATE = r".*(date|datum|time|stamp|_at)|y+m+d*h*|month"
_SERIES_KEY = r"(.*[ _])?(id|station|site|sensor|channel|node|store|item|unit)\b.*"
_EXCEL_DAY_OF_1970 = 25569


@dataclass(frozen=True)
class TimeSource:
    """A row's time is its parsed `text_columns` plus its converted `number_columns`."""

    text_columns: Sequence[int] = ()
    formats: Sequence[str] = ()
    """The date formats that match the first rows."""
    number_columns: Sequence[int] = ()
    convert: Callable[[Floats], Floats] = lambda block: block.sum(axis=1)
    """From (rows, number columns) to times (rows,)."""
    is_dated: bool = True
    """Whether the times are seconds since 1970."""

    @property
    def columns(self) -> list[int]:
        return [*self.text_columns, *self.number_columns]


class TimeColumns:
    """The time columns among a table's `candidates`. If `is_forced`, the user named those."""

    def __init__(self, table: Table, candidates: Sequence[int], is_forced: bool = False) -> None:
        self._table, self._candidates, self._is_forced = table, candidates, is_forced
        numeric_columns = set(table.numeric_columns)
        self._numeric = [column for column in candidates if column in numeric_columns]
        self._non_numeric = [column for column in candidates if column not in numeric_columns]

    def select_source(self, signals: Sequence[int]) -> TimeSource:
        """Return the source by which to order `signals`, none of which is used as a counter."""
        counters = [
            c for c in self._counters if c not in signals and np.ptp(self._table.get_head(c))
        ]
        counters.sort(key=lambda column: not self._has_name(column, _TIME))
        return self._calendar or TimeSource(number_columns=counters[:1], is_dated=False)

    def find_all(self) -> set[int]:
        """Return every column that contains the time or counts samples."""
        return {*self._counters, *(self._calendar.columns if self._calendar else ())}

    def find_unparsed_date(self) -> str | None:
        """Return a cell of a column that should contain dates, but matches no known format."""
        for column, cells in self._texts.items() if self._calendar is None else ():
            has_years = all(re.search(r"(19|20)\d\d", cell) for cell in cells)
            if self._is_forced or (has_years and self._has_name(column, "(date|time).*")):
                return cells[0]
        return None

    def find_series_key(self, source: TimeSource, head_times: Floats) -> int | None:
        """Return a column that names several series whose rows are interleaved."""
        groups = np.cumsum(np.diff(head_times, prepend=head_times[:1]) != 0).tolist()
        if not groups or not 0 < groups[-1] < len(groups) / 1.5:
            return None
        key_columns = [column for column in self._numeric if self._has_name(column, _SERIES_KEY)]
        cells = self._texts | {c: self._table.get_head(c).astype(str).tolist() for c in key_columns}
        for column, keys in cells.items():
            pairs = list(zip(groups, keys, strict=False))
            is_interleaved = len(set(pairs)) > 0.9 * len(pairs) and 2 * len(set(keys)) <= len(keys)
            if is_interleaved and column not in source.columns:
                return column
        return None

    @cached_property
    def _counters(self) -> list[int]:
        has_other_columns = len(self._table.aliases) > 1
        return [c for c in self._numeric if has_other_columns and self._is_counter(c)]

    @cached_property
    def _calendar(self) -> TimeSource | None:
        """Dates or times of day, in one column or several."""
        if len(self._table.aliases) == 1:
            return None
        formats = {column: dates.detect_formats(cells) for column, cells in self._texts.items()}
        time_columns = [column for column in formats if formats[column] == [dates.TIME_ONLY]]
        date_columns = [
            column for column in formats if formats[column] and column not in time_columns
        ]
        date_columns = [c for c in date_columns if self._is_sorted(c, formats[c])] or [
            c for c in date_columns if c == 0 or self._is_forced or self._has_name(c, _TIME)
        ]
        if date_columns:
            # Times such as 18.00.00 look like dates.
            time_columns += [
                c for c in formats if c == date_columns[0] + 1 and self._has_name(c, "time|zeit")
            ]
            return self._combine_date_and_time(
                date_columns[0], formats[date_columns[0]], time_columns[:1]
            )
        source = self._find_date_fields() or self._find_date_number() or self._find_split_date()
        if source and time_columns and not source.text_columns:
            return replace(source, text_columns=time_columns[:1], formats=[dates.TIME_OF_DAY])
        if source:
            return source
        time_columns = [
            c for c in time_columns if self._is_forced or self._is_sorted(c, [dates.TIME_ONLY])
        ]
        return TimeSource(time_columns[:1], [dates.TIME_ONLY]) if time_columns else None

    def _combine_date_and_time(
        self, date_column: int, formats: list[str], time_columns: list[int]
    ) -> TimeSource:
        """Join `date_column` to `time_columns`, unless its cells include the time of day."""
        if any(":" in cell for cell in self._texts[date_column]):
            return TimeSource([date_column], formats)
        if not time_columns:
            return self._add_time_of_day(TimeSource([date_column], formats))
        next_cells = {cell.upper() for cell in self._texts.get(time_columns[0] + 1, [""])}
        meridiem = [time_columns[0] + 1] if next_cells <= {"AM", "PM"} else []
        formats = dates.detect_formats([f"{cell} 0:00" for cell in self._texts[date_column]])
        return TimeSource([date_column, *time_columns, *meridiem], formats)

    @cached_property
    def _texts(self) -> dict[int, list[str]]:
        cells = self._table.iterate_cells(self._non_numeric) if self._non_numeric else ()
        columns = map(list, zip(*islice(cells, HEAD_ROWS), strict=True))
        return dict(zip(self._non_numeric, columns, strict=False))

    def _has_name(self, column: int, pattern: str) -> bool:
        return _matches_alias(pattern, *self._table.aliases[column])

    def _is_counter(self, column: int) -> bool:
        is_time, is_count = self._has_name(column, _TIME), self._has_name(column, _COUNTER)
        if self._is_forced or not (is_time or is_count or column == self._table.numeric_columns[0]):
            return self._is_forced
        head = self._table.get_head(column)
        if not len(steps := np.diff(head)):
            return False
        if steps.min() >= 0 and (is_time or is_count or 0 < steps.max() < 1.5 * steps.min()):
            return True
        if is_time:
            return is_mostly_monotonic(steps) or compute_regularity(np.diff(np.sort(head))) > 0.9
        # Without a name, only a steady count qualifies, and a sawtooth is a signal.
        is_rising, is_falling = steps.min() > 0, steps.max() < 0
        is_unnamed = not self._table.get_name(column)
        if len(steps) < 5 or not (is_count or is_rising or is_falling):
            return False
        if compute_regularity(steps) <= 0.9:
            return False
        if is_falling:
            return column == 0 and is_unnamed
        return bool(np.median(steps) > 0) and (is_count or column == 0 or is_unnamed)

    def _is_sorted(self, column: int, formats: Sequence[str]) -> bool:
        blocks = dates.parse_stamps(filter(None, self._texts[column]), formats)
        return any(is_mostly_monotonic(np.diff(times)) for times in np.concatenate(list(blocks)).T)

    def _find_fields(self, fields: Sequence[str]) -> dict[str, int]:
        """Return the columns that are named as these date fields, and contain integers in range."""
        field_columns: dict[str, int] = {}
        for field in fields:
            pattern, low, high = numeric_dates.FIELDS[field]
            for column in self._numeric:
                if column not in field_columns.values() and self._has_name(column, pattern):
                    head = self._table.get_head(column)
                    if ((head >= low) & (head <= high) & (head % 1 == 0)).all():
                        field_columns[field] = column
                        break
        if "hour" in field_columns:
            return field_columns
        return {
            f: c for f, c in field_columns.items() if f not in ("minute", "second")
        }  # "min": minimum.

    def _find_date_fields(self) -> TimeSource | None:
        if not self._find_fields(["year"]):
            return None
        fields = self._find_fields(list(numeric_dates.FIELDS))
        for column, cells in self._texts.items() if "month" not in fields else ():
            if self._has_name(column, "month|mon?|mm|monat|quarter|qtr|q|period"):
                day = list(self._find_fields(["day"]).values())
                if formats := dates.detect_formats([f"2000 {c}{' 1' * len(day)}" for c in cells]):
                    source = TimeSource([fields["year"], column, *day], formats[:1])
                    return self._add_time_of_day(source)
        convert = partial(numeric_dates.combine_fields, list(fields))
        return TimeSource((), (), list(fields.values()), convert) if len(fields) > 1 else None

    def _find_date_number(self) -> TimeSource | None:
        return next(filter(None, map(self._detect_date_number, self._numeric)), None)

    def _detect_date_number(self, column: int) -> TimeSource | None:
        """Recognize packed digits such as 20220301, Unix times, and Excel's day numbers."""
        is_time = self._is_forced or self._has_name(column, _TIME)
        is_date = self._has_name(column, _DATE)
        if not (is_time or is_date or column == 0):
            return None
        head, make_source = self._table.get_head(column), partial(TimeSource, (), (), [column])
        steps, max_value = np.diff(head), head.max(initial=0)
        if max_value < 100 or not (is_time or (is_mostly_monotonic(steps) and len(steps) > 4)):
            return None
        digit_count = len(f"{max_value:.0f}")
        unpack = partial(numeric_dates.unpack_digits, digit_count)
        is_packed = digit_count in (6, 8, 10, 12, 14) and np.isfinite(unpack(head)).all()
        if is_packed and (is_time or is_date or digit_count > 6):
            source = make_source(unpack)
            return self._add_time_of_day(source) if digit_count == 8 else source
        if is_date and numeric_dates.is_yymmdd(head):
            return self._add_time_of_day(make_source(numeric_dates.unpack_yymmdd))
        if not (is_time or is_date or compute_regularity(steps) > 0.7):
            return None
        # A logger's uptime in seconds can look like a date in the 1970s.
        earliest_s = 1e8 if self._has_name(column, ".*(date|stamp|unix).*") else 6e8
        for ticks_per_s in (1, 1e3, 1e6, 1e9):
            if earliest_s * ticks_per_s < head.min() and max_value < 4e9 * ticks_per_s:
                return make_source(partial(numeric_dates.convert_epoch, 0, 1 / ticks_per_s))
        if self._has_name(column, "date.*") and head.min() > 1e4 and max_value < 8e4:
            return make_source(partial(numeric_dates.convert_epoch, _EXCEL_DAY_OF_1970, DAY_S))
        return None

    def _find_split_date(self) -> TimeSource | None:
        """Find a date that the delimiter has split into the first, unnamed columns."""
        for columns in (range(3), range(2)):
            if self._table.numeric_columns[-1] in columns or set(columns) - set(self._candidates):
                continue
            heads = (self._table.get_head(column) for column in columns if column in self._numeric)
            has_year = (((head >= 1700) & (head <= 2200)).all() for head in heads)
            if self._table.get_name(columns[-1]) or not any(has_year):
                continue
            stamps = list(map(" ".join, islice(self._table.iterate_cells(columns), HEAD_ROWS)))
            if formats := dates.detect_formats(stamps)[:1]:
                steps_s = np.diff(next(dates.parse_stamps(stamps, formats))[:, 0])
                is_regular = compute_regularity(steps_s[steps_s != 0]) > 0.7
                if is_regular and np.median(abs(steps_s)) < 99 * DAY_S:
                    return TimeSource(columns, formats)
        return None

    def _add_time_of_day(self, date_source: TimeSource) -> TimeSource:
        """Add the columns of numbers that give the time of day: fields, or one such as 930."""
        fields = self._find_fields(list(numeric_dates.TIME_FIELDS_S))
        columns, day_column_count = list(fields.values()), len(date_source.number_columns)
        convert_time = partial(numeric_dates.combine_time_fields, list(fields))
        for column in [] if fields else self._numeric:
            if column not in date_source.columns and self._has_name(column, "time|hhmm(ss)?"):
                head = self._table.get_head(column)
                if (head % 1 == 0).all() and (head % 100 < 60).all() and 100 <= head.max() < 240000:
                    columns = [column]
                    convert_time = partial(numeric_dates.unpack_time, head.max() > 2400)
                    break

        def convert_block(block: Floats) -> Floats:
            day_s = date_source.convert(block[:, :day_column_count])
            return np.asarray(day_s + convert_time(block[:, day_column_count:]))

        return replace(
            date_source,
            number_columns=[*date_source.number_columns, *columns],
            convert=convert_block,
        )


@lru_cache(1024)
def _matches_alias(pattern: str, *aliases: str) -> bool:
    """Whether any of `aliases` matches `pattern`. Cached, since recordings share a header."""
    return any(re.fullmatch(pattern, alias.strip("<>"), re.I) for alias in aliases if alias)
