"""The interface of every table format: named columns, a preview of each, and their rows."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from rclab_hw.arrays import Floats, Ints
from rclab_hw.support.rows import Rows
from rclab_hw.support.units import split_unit

HEAD_ROWS = 2000


class TableError(ValueError):
    """The message gives the cause and the fix. The caller adds the name of the file."""


class Table(ABC):
    """Columns and data rows are indexed from 0, in the file's order."""

    aliases: list[list[str]]
    """For each column, the header cells above it. The first is its name, and may be empty."""
    units: dict[int, str]
    """The units that are given apart from the columns' names."""
    numeric_columns: list[int]
    column_groups: list[Sequence[int]]
    """Sets of columns that share their rows, so that one may be the time of the others."""
    sample_period_s: float | None = None
    """As the file's metadata states it."""
    row_numbers: Ints | None = None
    """Increasing numbers that show where rows were dropped before the table got here."""
    ignored_files: Sequence[str] = ()

    @abstractmethod
    def get_head(self, column: int) -> Floats:
        """Return the finite numbers among a column's first HEAD_ROWS cells."""

    @abstractmethod
    def iterate_cells(self, columns: Sequence[int]) -> Iterator[list[str]]:
        """Yield those cells of each data row, as text."""

    @abstractmethod
    def read(self, columns: Sequence[int], limit: int | None, allow_missing: bool = False) -> Rows:
        """Return float64 (rows, columns). With `allow_missing`, an empty cell is NaN."""

    def get_row_number(self, row: int) -> int:
        """Return the number under which the user finds a data row in the file."""
        return row + 1

    def get_name(self, column: int) -> str:
        return next(iter(self.aliases[column]), "") if column < len(self.aliases) else ""

    def get_unit(self, column: int) -> str:
        return self.units.get(column) or split_unit(self.get_name(column))[1]

    def describe_cell(self, row_number: int, column: int) -> str:
        """Return text such as "row 3, column 2 (volts)"."""
        name = self.get_name(column)
        return f"row {row_number}, column {column + 1}" + (f" ({name})" if name else "")
