"""Finding column names and units among the titles, settings and comments above a text table."""

import re
from collections import Counter
from collections.abc import Sequence

from rclab_hw.data.tables.dialect import (
    WHITESPACE,
    Cells,
    Dialect,
    get_cell,
    is_comment,
    split_lines,
)
from rclab_hw.support.units import normalize_unit

_UNIT = re.compile(
    r"[\[(].*|\S{0,3}|\S* ?/.*|deg(rees?)?[ _]?[cfkt]?|celsius|kelvin|percent|mbar|mmhg|inhg"
    r"|(milli|micro|kilo)?(volt|second|amp|ampere|watt|ohm|meter|metre|unit|sequence)s?",
    re.IGNORECASE,
)
_SENTENCE = re.compile(r"[A-Z][a-z]+(,? [a-z]{2,}){2,}\.?|.*\b(the|of|from|by|with|was|are) .*")
_SETTINGS_ROW = re.compile(r"\w+=[-+\d\s.,;|]+")


def parse_header(
    header_lines: Sequence[str], dialect: Dialect
) -> tuple[list[list[str]], dict[int, str]]:
    """Return the `aliases` and `units` of a `Table` from its `header_lines`."""
    lines = [
        line
        for line in header_lines
        if re.search(r"\w", line) and not _SETTINGS_ROW.fullmatch(line)
    ]
    rows = list(split_lines([line.lstrip("#% ") for line in lines], dialect.delimiter))
    columns = range(dialect.column_count)
    if rows and len(rows[-1]) == columns[-1] == dialect.numeric_columns[-1] and '"' in lines[-1]:
        rows[-1].insert(0, "")  # R quotes its header, and has no name for the row numbers.
    levels = [i for i, row in enumerate(rows) if _spans_columns(row, dialect)][-3:]
    if (
        len(levels) == 3
        and not get_cell(rows[levels[-1]], 0)
        and all(_is_units_row(rows[i], dialect) for i in levels[1:])
    ):
        levels.pop()  # Loggers state under the units how each column was averaged.
    has_units_row = len(levels) > 1 and _is_units_row(rows[levels[-1]], dialect)
    ranked_levels = [levels[-2], levels[-1], *levels[:-2]] if has_units_row else levels[::-1]
    aliases = [[get_cell(rows[i], column) for i in ranked_levels] for column in columns]
    if levels and _is_prose(lines[ranked_levels[0] :], dialect):
        return [["", *cells] for cells in aliases], {}
    if len(levels) < 2:
        return aliases, {}
    level_cells = [[get_cell(rows[i], column) for i in levels] for column in columns]
    aliases = disambiguate_names(aliases, level_cells, dialect.numeric_columns)
    if len(rows[-1]) == len(columns) > 1 and not any(rows[-1][1:]):
        # pandas gives the index's name a row of its own, but a remark looks the same.
        keeps_name = 0 in dialect.numeric_columns and bool(aliases[0][0])
        aliases[0].insert(int(keeps_name), get_cell(rows[-1], 0))
        has_units_row &= keeps_name
    unit_cells = rows[levels[-1]] if has_units_row else []
    return aliases, dict(enumerate(map(normalize_unit, unit_cells)))


def disambiguate_names(
    aliases: list[list[str]], level_cells: Sequence[Sequence[str]], numeric_columns: Sequence[int]
) -> list[list[str]]:
    """Return `aliases` with repeated names replaced, where a multi-level header can do so.

    An upper level is preferred, such as "Close" above one ticker. The lowest may be units, so it
    is used only with all the others: "Close (AAPL)".
    """
    names = {c: aliases[c][0] for c in numeric_columns if c < len(aliases)}
    name_counts = Counter(names.values())
    repeated_columns = [column for column, name in names.items() if name and name_counts[name] > 1]
    joined_names = []
    for cells in level_cells:
        top_cell, *lower_cells = [text for text in cells if text] or [""]
        joined_names.append(f"{top_cell} ({', '.join(lower_cells)})" if lower_cells else top_cell)
    unique_aliases = [
        [*cells, joined_name] for cells, joined_name in zip(aliases, joined_names, strict=True)
    ]
    for candidates in (*list(zip(*level_cells, strict=True))[:-1], joined_names):
        # A row of bare numbers, such as ranges or serial numbers, names nothing.
        distinct_names = {
            candidates[c] for c in repeated_columns if re.search(r"[^\W\d]", candidates[c])
        }
        if len(distinct_names) == len(repeated_columns):
            occurrences: Counter[str] = Counter()
            for column in repeated_columns:
                occurrences[name := names[column]] += 1
                unique_aliases[column] = [
                    candidates[column],
                    *unique_aliases[column],
                    f"{name} ({occurrences[name]})",
                ]
            break
    return unique_aliases


def _spans_columns(row: Cells, dialect: Dialect) -> bool:
    if dialect.delimiter == WHITESPACE and len(row) != dialect.column_count:
        return False
    return bool(get_cell(row, dialect.numeric_columns[-1]))


def _is_units_row(row: Cells, dialect: Dialect) -> bool:
    return all(_UNIT.fullmatch(get_cell(row, column)) for column in dialect.numeric_columns)


def _is_prose(lines: Sequence[str], dialect: Dialect) -> bool:
    """Whether the first line has as many words as there are columns only by coincidence."""
    is_delimited = dialect.delimiter != WHITESPACE and dialect.column_count > 1
    if is_delimited or (dialect.column_count == 1 and not is_comment(lines[0])):
        return False
    words_below = [word for line in lines[1:] for word in line.lstrip("#% ").split()]
    has_prose_below = not all(map(_UNIT.fullmatch, words_below))
    return has_prose_below or bool(_SENTENCE.fullmatch(lines[0].lstrip("#% ").rstrip()))
