"""Naming a table's columns, and finding them by the user's options or by a model's schema."""

import re
from collections import Counter
from collections.abc import Sequence

from rclab_hw.data.options import Column, Columns, list_columns
from rclab_hw.data.schema import Schema, is_named
from rclab_hw.errors import DataError
from rclab_hw.support.units import split_unit
from rclab_hw.support.wording import option

_MAX_LISTED_COLUMNS = 12


class ColumnNames:
    """Columns are indexed from 0. `aliases` are as in `Table`, and `sheets` locate each column."""

    def __init__(self, origin: str, aliases: Sequence[Sequence[str]], sheets: Sequence[str] = ()):
        self.origin = origin
        self.set_aliases(aliases, sheets)

    def set_aliases(self, aliases: Sequence[Sequence[str]], sheets: Sequence[str] = ()) -> None:
        self._aliases = aliases
        self._titles = [
            next(iter(cells), "") or f"column {number}" for number, cells in enumerate(aliases, 1)
        ]
        self.names = _make_unique(self._titles, sheets or [""] * len(aliases))
        """Two columns headed V are named "V (1)" and "V (2)"."""

    def list_signals(self) -> list[int]:
        """Return the columns that may be inputs or targets by default."""
        return list(range(len(self.names)))

    def find_column(self, column: Column, *, is_role_option: bool = False) -> int:
        """Return the column with this name or number.

        A role option is resolved before the signals are known, and there a name comes first.
        """
        text = str(column).strip()
        number = text.removeprefix("#")
        is_position = number.isdecimal() and 1 <= int(number) <= len(self.names)
        position = int(number) - 1 if is_position else None
        name_matches = self.search(text.removeprefix("name:")) if isinstance(column, str) else []
        if len(name_matches) > 1:
            choices = self.format_names(name_matches, " or ")
            raise DataError(f"{self.origin} has multiple columns named {text}. Use {choices}.")
        is_ambiguous = (
            name_matches and text.isdecimal() and position != name_matches[0] and not is_role_option
        )
        if is_ambiguous and position in self.list_signals():
            raise DataError(
                f"{self.origin}: {text} may be column number {text} or the column named {text}. "
                f"Use '#{text}' for the number, or name:{text} for the name."
            )
        if name_matches:
            return name_matches[0]
        if position is None:
            listing = self.format_positions(range(len(self.names)))
            raise DataError(f"{self.origin} has no column {text}. Its columns are {listing}.")
        return position

    def find_all(self, columns: Columns, *, is_role_option: bool = False) -> list[int]:
        """Return the indices of `columns`. A complex vector's name selects its I and Q columns."""
        column_indices = []
        for column in list_columns(columns):
            iq_columns = [c for suffix in ("_I", "_Q") for c in self.search(f"{column}{suffix}")]
            is_complex = len(iq_columns) == 2 and not self.search(str(column))
            column_indices += (
                iq_columns
                if is_complex
                else [self.find_column(column, is_role_option=is_role_option)]
            )
        return column_indices

    def search(self, text: str) -> list[int]:
        """Return the best matches: the exact name, or ignoring case and unit, or any alias."""
        if text in self.names:
            return [self.names.index(text)]
        short_titles = (re.sub(r"\s*[\[(].*", "", title) for title in self._titles)
        titles = zip(self.names, self._titles, short_titles, strict=True)
        first_words = ([split_unit(title)[0].partition(" ")[0]] for title in self._titles)
        key = text.casefold()
        for tier in (titles, self._aliases, first_words):
            if matches := [c for c, names in enumerate(tier) if key in map(str.casefold, names)]:
                return matches
        return []

    def match_names(self, names: Sequence[str]) -> list[int] | None:
        """Return the column index for each of another file's `names`, or None if any is absent."""
        columns = {name: column for column, name in enumerate(self.names)}
        signals = set() if all(map(is_named, names)) else set(self.list_signals())
        column_indices = []
        for index, name in enumerate(names):
            if name in columns and (is_named(name) or columns[name] in signals):
                column_indices.append(columns[name])
                continue
            if not (is_named(name) and (similar_columns := self._find_similar(name))):
                return None
            # Format 1 stored a repeated name once for each column that had it.
            if len(similar_columns) not in (1, names.count(name)):
                choices = self.format_names(similar_columns, " or ")
                raise DataError(
                    f"The model's {name} may be {self.origin}'s column {choices}. "
                    f"Select an input with {option('column')}, or rename the other column."
                )
            column_indices.append(similar_columns[names[:index].count(name) % len(similar_columns)])
        return column_indices if len(set(column_indices)) >= len(set(names)) else None

    def _find_similar(self, name: str) -> list[int]:
        """Return the columns that differ from `name` in unit or case, or have it as an alias."""
        # Format 1 replaced the letters that were not UTF-8.
        quantity = re.escape(split_unit(name)[0]).replace("\N{REPLACEMENT CHARACTER}", "[^ -~]")
        quantities = enumerate(split_unit(title)[0] for title in self._titles)
        similar_columns = [
            c for c, text in quantities if re.fullmatch(quantity, text, re.IGNORECASE)
        ]
        return similar_columns or [c for c, aliases in enumerate(self._aliases) if name in aliases]

    def find_stored(self, names: Sequence[str], schema: Schema) -> list[int]:
        """Return the indices of `names`. Positional names require the column count of `schema`."""
        has_same_layout = schema.column_count == len(self.names)
        valid_names = {name.casefold() for name in names if has_same_layout or is_named(name)}
        return [c for c, name in enumerate(self.names) if name.casefold() in valid_names]

    def get_names(self, columns: Sequence[int]) -> tuple[str, ...]:
        return tuple(self.names[column] for column in columns)

    def format_names(self, columns: Sequence[int], separator: str = ", ") -> str:
        return separator.join(f"'{name}'" for name in self.get_names(columns[:_MAX_LISTED_COLUMNS]))

    def format_positions(self, columns: Sequence[int]) -> str:
        """Return text such as "1 (time), 2 (volts)"."""
        entries = [
            f"{column + 1} ({self.names[column]})" for column in columns[:_MAX_LISTED_COLUMNS]
        ]
        text = ", ".join(entries) + (", ..." if len(columns) > len(entries) else "")
        return re.sub(r" \(column \d+\)", "", text)


def _make_unique(titles: Sequence[str], sheets: Sequence[str]) -> list[str]:
    """Distinguish repeated titles by their sheet, or else by a number."""
    if len(set(titles)) == len(titles):
        return list(titles)
    counts, counts_in_sheet = Counter(titles), Counter(zip(titles, sheets, strict=True))
    used_names, names = set(titles), []
    occurrences: Counter[str] = Counter()
    for title, sheet in zip(titles, sheets, strict=True):
        name = title
        if counts[title] > 1:
            if counts_in_sheet[title, sheet] == 1:
                name = f"{title} ({sheet})"
            while name in used_names:
                occurrences[title] += 1
                name = f"{title} ({occurrences[title]})"
            used_names.add(name)
        names.append(name)
    return names
