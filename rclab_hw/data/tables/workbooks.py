"""Excel and OpenDocument workbooks. Each sheet is read as the text that it would be saved as."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import partial
from pathlib import Path

from rclab_hw.data.tables.dialect import NoNumbersError
from rclab_hw.data.tables.text import TextTable

_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_MIN_ROWS = 10


def is_workbook(path: Path) -> bool:
    """Whether `path` has a workbook signature. Instruments also name text files .xls."""
    with path.open("rb") as file:
        return file.read(4) in _SIGNATURES and path.suffix.lower() != ".npz"


def read_workbook(path: Path, decimal: str | None) -> dict[str, TextTable]:
    """Return the visible sheets that contain series, by name. Short settings sheets are skipped."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    tables = {}
    with path.open("rb") as file:
        workbook = CalamineWorkbook.from_filelike(file)
    for metadata in workbook.sheets_metadata:
        if metadata.typ == SheetTypeEnum.WorkSheet and metadata.visible == SheetVisibleEnum.Visible:
            sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=False)
            rows = sheet.to_python(skip_empty_area=False)
            has_fractions = any(isinstance(v, float) and v % 1 for row in rows for v in row)
            decimal_mark = "." if has_fractions else decimal  # Numbers may also be stored as text.
            with suppress(NoNumbersError):
                tables[metadata.name] = TextTable(path, decimal_mark, partial(_format_rows, rows))
    if not tables:
        raise NoNumbersError
    lengths = {
        name: len(table.get_head(table.numeric_columns[0])) for name, table in tables.items()
    }
    min_rows = min(_MIN_ROWS, max(lengths.values()))
    return {name: table for name, table in tables.items() if lengths[name] >= min_rows}


def _format_rows(rows: Sequence[Sequence[object]]) -> Iterator[str]:
    # An elapsed time is returned as a time of day up to 24 h, and as a date in 1900 after that.
    cells = [(column, value) for row in rows for column, value in enumerate(row)]
    duration_columns = {column for column, value in cells if isinstance(value, time)}
    duration_columns &= {
        column for column, value in cells if isinstance(value, date) and value.year == 1900
    }
    durations = dict.fromkeys(duration_columns, timedelta.min)
    for row in map(list, rows):
        for column in duration_columns:
            if isinstance(value := row[column], date | time):
                row[column] = durations[column] = _convert_to_duration(value, durations[column])
        yield ";".join(map(_format_cell, row)) + "\n"


def _convert_to_duration(value: date | time, previous_duration: timedelta) -> timedelta:
    if isinstance(value, time):
        return datetime.combine(date.min, value) - datetime.min
    duration = datetime.fromisoformat(value.isoformat()) - datetime(1899, 12, 31)
    # Excel counts a 29 February 1900, which is returned as a second 28 February.
    is_past_leap_day = duration.days > 59 or (duration.days == 59 and duration <= previous_duration)
    return duration + timedelta(days=is_past_leap_day)


def _format_cell(value: object) -> str:
    if isinstance(value, int | float):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, timedelta):
        return f"{value.days} days {value - timedelta(value.days)}"
    text = " ".join(str(value).split()).replace('"', '""')
    return f'"{text}"' if text else ""
