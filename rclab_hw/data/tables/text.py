"""The parser of CSV, TSV and other text tables, in constant memory."""

import gzip
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from math import isfinite
from pathlib import Path
from typing import IO, Any

import numpy as np

from rclab_hw.arrays import Floats
from rclab_hw.data.tables.base import HEAD_ROWS, Table
from rclab_hw.data.tables.dialect import (
    WHITESPACE,
    Cells,
    Dialect,
    get_cell,
    is_comment,
    is_missing,
    split_lines,
)
from rclab_hw.data.tables.headers import parse_header
from rclab_hw.errors import DataError
from rclab_hw.support.rows import Rows, spool_blocks, wrap_mapped
from rclab_hw.support.wording import option

LineSource = Callable[[], Iterator[str]]
"""Each call iterates over a text's lines from its start."""

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_ENCODING_SAMPLE_BYTES = 1 << 16
_MAX_LINE_CHARACTERS = 1 << 21
_MIN_HEAD_ROWS, _HEAD_CHARACTERS = 50, 1 << 18
_BLOCK_CELLS = 1 << 14
_OPEN_QUOTE = re.compile(r'(^|[,;|\t])"([^"]|"")*$')
_MAX_LINES_IN_CELL = 8


def open_lines(path: Path) -> LineSource:
    """Return the lines of a text file, which may be gzipped."""
    import chardet

    open_file: Callable[..., IO[Any]] = gzip.open if path.suffix.lower() == ".gz" else open
    with open_file(path, "rb") as file:
        sample = file.read(_ENCODING_SAMPLE_BYTES)
    encoding = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]
    if not encoding:
        raise ValueError(
            "it is not text, or has too many NUL or control bytes. The supported binary formats "
            "are Excel, ODS, WAV, .npy, .npz, .mat, TDMS, SigMF or Parquet"
        )

    def iterate_lines() -> Iterator[str]:
        with open_file(path, "rt", encoding=encoding, errors="replace") as file:
            if len(first_line := file.readline(_MAX_LINE_CHARACTERS)) == _MAX_LINE_CHARACTERS:
                raise ValueError("its first line is over 2 MB long. Write one step per line")
            yield first_line
            yield from file

    return iterate_lines


class TextTable(Table):
    """The first lines determine the dialect and the column names."""

    def __init__(self, path: Path, decimal: str | None, lines: LineSource | None = None) -> None:
        self._path, self._lines = path, lines or open_lines(path)
        head, character_count = [], 0
        for record in islice(self._iterate_records(), HEAD_ROWS):
            head.append(record)
            character_count += len(record)
            if character_count > _HEAD_CHARACTERS and len(head) >= _MIN_HEAD_ROWS:
                break
        self._dialect = dialect = Dialect.from_lines(head, decimal)
        self.aliases, self.units = parse_header(head[: dialect.first_data_row], dialect)
        self.numeric_columns = [c for c in dialect.numeric_columns if c < dialect.column_count]
        self.column_groups = [range(dialect.column_count)]
        self._head = list(
            filter(self._is_data, self._split_records(head[dialect.first_data_row :]))
        )
        self._heads: dict[int, Floats] = {}

    def allow_ragged_rows(self) -> None:
        """Add unnamed columns up to the longest row. A lone integer is then a row, not a title."""
        previous_row = self._dialect.first_data_row - 1
        if (
            previous_row >= 0
            and next(self._iterate_records(previous_row)).strip(" ,;\t").isdecimal()
        ):
            self._dialect = replace(self._dialect, first_data_row=previous_row)
        column_count = max(map(len, filter(self._is_data, self._split_records())), default=0)
        self.aliases += [[] for _ in range(len(self.aliases), column_count)]
        self._dialect = replace(self._dialect, column_count=len(self.aliases))

    def get_head(self, column: int) -> Floats:
        if column not in self._heads:
            numbers = np.array([self._parse_number(get_cell(row, column)) for row in self._head])
            self._heads[column] = numbers[np.isfinite(numbers)]
        return self._heads[column]

    def iterate_cells(self, columns: Sequence[int]) -> Iterator[list[str]]:
        rows = filter(self._is_data, self._split_records())
        return ([get_cell(row, column) for column in columns] for row in rows)

    def read(self, columns: Sequence[int], limit: int | None, allow_missing: bool = False) -> Rows:
        return wrap_mapped(
            spool_blocks(self._parse_blocks(columns, limit, allow_missing), len(columns))
        )

    def get_row_number(self, row: int) -> int:
        numbered_rows = enumerate(self._split_records(), self._dialect.first_data_row + 1)
        numbers = (
            n for n, cells in numbered_rows if self._is_data(cells) or self._is_empty_sample(cells)
        )
        return next(islice(numbers, row, None))

    def _iterate_records(self, start: int = 0) -> Iterator[str]:
        """Yield the table's rows as text. A quoted cell may continue on the next lines."""

        def join_lines(lines: Iterator[str]) -> Iterator[str]:
            for record in lines:
                if '"' in record and record.count('"') % 2 and _OPEN_QUOTE.search(record):
                    for line in islice(lines, _MAX_LINES_IN_CELL):
                        record = f"{record.rstrip()} {line}"
                        if record.count('"') % 2 == 0:
                            break
                yield record.rstrip("\n").replace("\0", "")  # Serial loggers emit stray NULs.

        return islice(join_lines(self._lines()), start, None)

    def _split_records(self, records: Sequence[str] | None = None) -> Iterator[Cells]:
        body = self._iterate_records(self._dialect.first_data_row) if records is None else records
        return split_lines(body, self._dialect.delimiter)

    def _is_data(self, row: Cells) -> bool:
        is_symbol = self._dialect.key_column > 0 and len(row) > 1 and row[0] in ("#", "%")
        return any(map(str.strip, row)) and (is_symbol or not is_comment(row[0]))

    def _is_empty_sample(self, row: Cells) -> bool:
        """Whether `row` is empty in a one-column table, where it may be a missing value."""
        return self._dialect.column_count == 1 and not any(map(str.strip, row))

    def _parse_blocks(
        self, columns: Sequence[int], limit: int | None, allow_missing: bool
    ) -> Iterator[Floats]:
        records = self._iterate_records(self._dialect.first_data_row)
        row_number, self._empty_row_number = self._dialect.first_data_row + 1, 0
        remaining_count = np.inf if limit is None else limit
        block_rows = _BLOCK_CELLS // self._dialect.column_count + 1
        while block := list(islice(records, int(min(remaining_count, block_rows)))):
            values = None if self._empty_row_number else self._parse_regular_block(block, columns)
            if values is None:
                values = np.array(list(self._parse_rows(block, columns, row_number, allow_missing)))
            row_number, remaining_count = row_number + len(block), remaining_count - len(values)
            yield values

    def _parse_regular_block(self, block: list[str], columns: Sequence[int]) -> Floats | None:
        """Return None unless every row is complete and contains unformatted finite numbers."""
        dialect, text = self._dialect, "\n".join(block)
        delimiter = None if dialect.delimiter == WHITESPACE else dialect.delimiter
        widths = {row.count(delimiter) + 1 if delimiter else len(row.split()) for row in block}
        if widths != {dialect.column_count} or "#" in text or "%" in text or not all(block):
            return None
        if dialect.key_column not in columns:
            keys = (
                row.split(delimiter, dialect.key_column + 1)[dialect.key_column] for row in block
            )
            if re.search(r"^[^\d\n]*$", "\n".join(keys), re.MULTILINE):
                return None
        if dialect.decimal == "," and delimiter != ",":
            block = text.replace(".", "_").replace(",", ".").split("\n")  # "_" is never a number.
        elif dialect.decimal == ",":
            return None
        # Integers parse several times faster. One that overflows is left to `_parse_rows`.
        is_float = any(character in text for character in f"{dialect.decimal}eEnN")
        dtype, bound = (np.float64, np.inf) if is_float else (np.int64, 2.0**62)
        with suppress(ValueError):
            parsed_values = np.loadtxt(
                block, dtype, None, delimiter, usecols=columns, quotechar='"'
            )
            values = np.asarray(parsed_values, np.float64).reshape(len(block), len(columns))
            if (np.abs(values) < bound).all():
                return values
        return None

    def _parse_rows(
        self, block: list[str], columns: Sequence[int], first_row_number: int, allow_missing: bool
    ) -> Iterator[list[float]]:
        key_column = self._dialect.key_column
        for number, row in enumerate(self._split_records(block), first_row_number):
            if self._is_empty_sample(row):
                if not allow_missing:  # Harmless at the end of the file.
                    self._empty_row_number = self._empty_row_number or number
                    continue
            elif not self._is_data(row):
                continue
            if self._empty_row_number:
                raise self._make_error(
                    self._empty_row_number, 0, f"is empty. {_format_missing_hint()}"
                )
            if any(map(str.strip, row[self._dialect.column_count :])):
                raise self._make_error(
                    number, len(row) - 1, "exceeds the column count. Fix the row"
                )
            key = get_cell(row, key_column)
            if not (re.search(r"\d", key) or is_missing(key) or key_column in columns):
                raise self._make_error(
                    number, key_column, f"contains '{key[:40]}'. Fix or delete the row"
                )
            yield [self._parse_cell(get_cell(row, c), number, c, allow_missing) for c in columns]

    def _parse_number(self, text: str) -> float:
        try:
            return self._dialect.parse_number(text) if text else np.nan
        except ValueError:
            return np.nan

    def _parse_cell(self, text: str, row_number: int, column: int, allow_missing: bool) -> float:
        if isfinite(value := self._parse_number(text)):
            return value
        if allow_missing and is_missing(text):
            return np.nan
        problem = f"contains '{text[:40]}', not a number" if text else "is empty"
        hint = _format_missing_hint() if is_missing(text) else "Fix or delete the row"
        raise self._make_error(row_number, column, f"{problem}. {hint}")

    def _make_error(self, row_number: int, column: int, problem: str) -> DataError:
        return DataError(f"{self._path}: {self.describe_cell(row_number, column)} {problem}.")


def _format_missing_hint() -> str:
    return f"Provide a value, or drop such rows with {option('missing', 'nan')}"
