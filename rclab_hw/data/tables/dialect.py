"""Detecting a text table's delimiter, decimal mark and first data row from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, zip_longest
from statistics import mode
from typing import Self

from rclab_hw.data.labels import LABEL_NAME
from rclab_hw.support.wording import option

Cells = list[str]

WHITESPACE = " "
_MISSING = re.compile(r"|-+|\.|[-+]?(nan|inf(inity)?|∞)|#?n/?a|null|none|#\w.*[!?]|\?", re.I)
_NUMBER = re.compile(
    r"[-+−(]?[$€£¥]?\s?[-(]?(\d[\d.,'’\s]*|[.,]\d+)(e[-+−]?\d+)?\s?[$€£%]?[-)]?",  # noqa: RUF001
    re.IGNORECASE,
)
_CURRENCY_OR_PERCENT = re.compile(r"\s?[$€£¥%]\s?")
_ACCOUNTING_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
_DATE_OR_TIME = re.compile(r"\d+[-/.:]\w+.*|\w{3,9}\.? \d.*\d|\d+ \w{3,9} \d.*")
_NUMERIC_DATE = r"\d\d?\. ?\d\d?\. ?\d{2,4}|\d{4}\. ?\d\d?\. ?\d|\d{8} \d{4,}$"
_NON_DATE_NUMBER = re.compile(f"(?!{_NUMERIC_DATE}){_NUMBER.pattern}", re.IGNORECASE)
_COMMA_DECIMALS = re.compile(r"(\s*[-+]?\d+(,\d+)?(e[-+]?\d+)?(\s|$))+", re.IGNORECASE)
_GROUPED_NUMBER = {
    decimal: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{marks}'’\s]\d{{3}})+(\{decimal}\d*)?")  # noqa: RUF001
    for decimal, marks in ((".", ","), (",", "."))
}


class NoNumbersError(ValueError):
    def __init__(self) -> None:
        super().__init__("it has no rows, or no column of plain numbers")


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    decimal: str
    first_data_row: int
    column_count: int
    numeric_columns: tuple[int, ...]
    key_column: int
    """The first column of numbers, dates or times. Every data row has a digit there."""

    @classmethod
    def from_lines(cls, lines: Sequence[str], decimal: str | None) -> Self:
        """Raise a ValueError that names the cause if the lines can be read in two ways."""
        body = [line for line in lines if re.search(r"\d", line) and not is_comment(line)]
        body = body[len(body) // 2 :]  # Titles and settings come first.
        delimiter = _detect_delimiter(lines, body, decimal)
        body_rows = list(split_lines(body, delimiter))
        if not (numeric_columns := _find_matching_columns(_NON_DATE_NUMBER, body_rows)):
            raise NoNumbersError
        date_columns = _find_matching_columns(
            _DATE_OR_TIME, [row[: numeric_columns[0]] for row in body_rows]
        )
        key_column = min(numeric_columns + date_columns)
        rows = list(split_lines(lines, delimiter))
        first_data_row = next(
            i for i, row in enumerate(rows) if _is_sample(row, key_column, numeric_columns)
        )
        if _is_numbered_header(rows[first_data_row:]):
            first_data_row += 1
        elif first_data_row and _is_malformed_sample(
            rows[first_data_row - 1], key_column, numeric_columns
        ):
            first_data_row -= 1
        # In a tie between widths, as in a very short file, the first data row decides.
        column_count = mode(map(len, [*rows[first_data_row : first_data_row + 1], *body_rows]))
        numeric_columns = (
            tuple(column for column in numeric_columns if column < column_count) or numeric_columns
        )
        columns = dict(enumerate(zip_longest(*rows[first_data_row:], fillvalue="")))
        decimal = decimal or _detect_decimal(
            [columns.get(i, ()) for i in numeric_columns], delimiter
        )
        return cls(delimiter, decimal, first_data_row, column_count, numeric_columns, key_column)

    @property
    def thousands_separator(self) -> str:
        return "," if self.decimal == "." else "."

    def parse_number(self, text: str) -> float:
        """Raise a ValueError unless `text` is a number in this dialect."""
        if self.decimal == "." and "_" not in text:
            try:
                return float(text)
            except ValueError:  # It may have a currency, or thousands separators.
                pass
        text = _CURRENCY_OR_PERCENT.sub("", text.replace("\N{MINUS SIGN}", "-"))
        if negative_match := _ACCOUNTING_NEGATIVE.fullmatch(text):
            text = f"-{negative_match[1] or negative_match[2]}"
        if _GROUPED_NUMBER[self.decimal].fullmatch(text):
            text = re.sub(rf"[^-\d{self.decimal}]", "", text)
        elif self.thousands_separator in text or "_" in text:
            raise ValueError(text)
        return float(text.replace(",", "."))


def split_lines(lines: Iterable[str], delimiter: str) -> Iterator[Cells]:
    if delimiter == WHITESPACE:
        return (line.replace('"', "").split() or [""] for line in lines)
    split_quoted = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    return (next(split_quoted([line])) if '"' in line else line.split(delimiter) for line in lines)


def get_cell(row: Cells, column: int) -> str:
    return row[column].strip() if column < len(row) else ""


def is_missing(text: str) -> bool:
    return bool(_MISSING.fullmatch(text))


def is_comment(text: str) -> bool:
    return text.lstrip().startswith(("#", "%")) and not is_missing(text.strip())


def _detect_delimiter(lines: Sequence[str], body: Sequence[str], decimal: str | None) -> str:
    unquoted_lines = [re.sub(r'"[^"]*"', "0", line).strip(" \r\n") for line in body]
    for mark in ";|\t":
        if 2 * sum(mark in line for line in unquoted_lines) > len(body):
            is_aligned = mark == "\t" and any(
                re.search(r"\d  +[-\d]", line) for line in unquoted_lines
            )
            return WHITESPACE if is_aligned else mark
    comma_lines = [line for line in unquoted_lines if "," in line]
    if comma_lines and not all(map(_COMMA_DECIMALS.fullmatch, comma_lines)):
        return ","
    has_spaces = 2 * sum(" " in line for line in unquoted_lines) > len(body)
    if has_spaces or not comma_lines:
        return WHITESPACE if has_spaces else ";"
    # Every line is like 12,5, which is one number or two. A header disambiguates it.
    if decimal:
        return "," if decimal == "." else ";"
    if len(comma_lines) < len(body) or any(re.search(r",0\d", line) for line in comma_lines):
        return ";"
    titles = [line for line in lines if re.search(r"[^-+\d,\seE]", line) and not is_comment(line)]
    if titles and len(next(split_lines(titles[-1:], ","))) == 2:
        return ","
    raise ValueError(
        f"'{comma_lines[0]}' may be one number or two. "
        f"Specify {option('decimal', ',')} or {option('decimal', '.')}"
    )


def _find_matching_columns(pattern: re.Pattern[str], rows: Sequence[Cells]) -> tuple[int, ...]:
    """Return the columns in which most cells that are not missing match `pattern`."""
    columns = []
    for column, cells in enumerate(zip_longest(*rows, fillvalue="")):
        match_margin = 0
        for text, count in Counter(map(str.strip, cells)).items():
            if pattern.fullmatch(text):
                match_margin += count
            elif not is_missing(text):
                match_margin -= count
        if match_margin > 0:
            columns.append(column)
    return tuple(columns)


def _is_sample(row: Cells, key_column: int, numeric_columns: Sequence[int]) -> bool:
    key_cell, other_cells = (
        get_cell(row, key_column),
        [get_cell(row, i) for i in numeric_columns if i != key_column],
    )
    if is_comment(get_cell(row, 0)):
        return False
    if is_missing(key_cell):  # A header of ",0" is how pandas writes an unnamed series.
        return (
            any(map(_NUMBER.fullmatch, other_cells)) and other_cells[0] != "0"
            if other_cells
            else bool(key_cell)
        )
    if key_column in numeric_columns:
        return bool(_NUMBER.fullmatch(key_cell)) and (not other_cells or len(row) > key_column + 1)
    return bool(_DATE_OR_TIME.fullmatch(key_cell)) and any(
        _NUMBER.fullmatch(text) or (text and is_missing(text)) for text in other_cells
    )


def _is_numbered_header(rows: Sequence[Cells]) -> bool:
    """Whether the first row numbers the columns, or names a label column beside other numbers."""
    for column, text in enumerate(map(str.strip, rows[0])):
        if LABEL_NAME.fullmatch(text) and all(get_cell(row, column) != text for row in rows[1:]):
            return len(rows) > 1
    inner_cells = [text.strip() for text in rows[0][2:-1]]
    counts = ([str(start + i) for i in range(len(inner_cells))] for start in range(4))
    return len(inner_cells) >= 5 and len(rows) > 1 and inner_cells in counts


def _is_malformed_sample(row: Cells, key_column: int, numeric_columns: Sequence[int]) -> bool:
    """Whether the row above the first valid sample would be lost if it were read as a header."""
    key_cell, other_cells = (
        get_cell(row, key_column),
        [get_cell(row, i) for i in numeric_columns if i != key_column],
    )
    if is_comment(get_cell(row, 0)) or len(row) <= numeric_columns[-1]:
        return False
    if key_column not in numeric_columns and _DATE_OR_TIME.fullmatch(key_cell):
        return True
    return bool(re.search(r"\d", key_cell)) and any(map(_NUMBER.fullmatch, other_cells))


def _detect_decimal(columns: Sequence[Iterable[str]], delimiter: str) -> str:
    """Return the decimal mark. Raise ValueError if it may be a thousands separator (1,234)."""

    def iterate_numbers(cells: Iterable[str], mark: str) -> Iterator[str]:
        texts = (text.strip() for text in cells if mark in text)
        return (text.strip("$€£¥%() -") for text in texts if _NUMBER.fullmatch(text))

    numbers_by_mark: dict[str, list[str]] = {",": [], ".": []}
    for mark, other_mark in (",.", ".,"):
        for text in iterate_numbers(chain.from_iterable(columns), mark):
            if not _GROUPED_NUMBER[other_mark].fullmatch(text):
                return mark
            numbers_by_mark[mark].append(text)
    default_mark, alternate_mark = ",." if delimiter == ";" and numbers_by_mark[","] else ".,"
    ambiguous_numbers = numbers_by_mark[alternate_mark]
    for cells in columns if delimiter == "\t" else ():
        if any(map(str.isdecimal, iterate_numbers(cells, ""))):  # As in 987, then 1.234.
            ambiguous_numbers += iterate_numbers(cells, default_mark)
    if ambiguous_numbers:
        raise ValueError(
            f"the mark in {ambiguous_numbers[0]} may be a decimal mark or a thousands separator. "
            f"Set the decimal mark with {option('decimal', ',')} or {option('decimal', '.')}"
        )
    return default_mark
