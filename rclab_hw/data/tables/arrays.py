"""Tables of NumPy arrays, mappings and pandas objects."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from rclab_hw.arrays import Array, Floats
from rclab_hw.data.tables.base import HEAD_ROWS, Table
from rclab_hw.data.tables.headers import disambiguate_names
from rclab_hw.support.rows import LazyRows, Rows, copy_rows, iterate_slices, wrap_mapped

MAX_COLUMNS = 16384

_MAX_ROW_VECTORS = 16
_MAX_COPIED_CELLS = 1 << 14


class ArrayTable(Table):
    """Named vectors and (rows, columns) matrices. A complex column becomes two: I, then Q."""

    def __init__(self, arrays: Mapping[str, Array], offset: float = 0, full_scale: float = 1):
        self._offset, self._full_scale = offset, full_scale
        self._columns: list[Array] = []
        self.aliases, self.units = [], {}
        for name, array in arrays.items():
            matrix = array.reshape(len(array), -1)
            if len(self._columns) + matrix.shape[1] > MAX_COLUMNS:
                raise ValueError(f"it has more than {MAX_COLUMNS:,} columns")
            is_complex = matrix.dtype.kind == "c"
            self._only_matrix = matrix if len(arrays) == 1 and not is_complex else None
            for number, column in enumerate(matrix.T, 1):
                is_numbered = matrix.shape[1] > 1 and (name or is_complex)
                base_name = f"{name}_{number}" if is_numbered else name
                components = {"_I": column.real, "_Q": column.imag} if is_complex else {"": column}
                for suffix, values in components.items():
                    full_name = base_name + suffix if name else (base_name + suffix).lstrip("_")
                    self._columns.append(values)
                    self.aliases.append([full_name, full_name.rpartition(".")[2]])
        self.numeric_columns = [i for i, column in enumerate(self._columns) if _has_numbers(column)]
        if not self.numeric_columns:
            raise ValueError("it contains no vector or matrix of numbers")
        lengths = [len(column) for column in self._columns]
        self.column_groups = [
            [i for i, column_length in enumerate(lengths) if column_length == length]
            for length in set(lengths)
        ]

    def get_head(self, column: int) -> Floats:
        numbers = self._columns[column][:HEAD_ROWS].astype(float)
        return np.asarray(numbers[np.isfinite(numbers)])

    def iterate_cells(self, columns: Sequence[int]) -> Iterator[list[str]]:
        for cells in zip(*(self._columns[column] for column in columns), strict=False):
            yield [str(cell) for cell in cells]

    def read(self, columns: Sequence[int], limit: int | None, allow_missing: bool = False) -> Rows:
        arrays = [self._columns[column][:limit] for column in columns]
        if len({len(array) for array in arrays}) > 1:
            raise ValueError("the selected columns differ in length. Select others")
        for column, array in zip(columns, arrays, strict=True):
            if array.dtype.kind not in "iufb":
                raise ValueError(f"column '{self.get_name(column)}' contains dates or text")
        matrix = self._only_matrix

        def read_block(start: int, stop: int) -> Floats:
            if matrix is not None and 4 * len(columns) >= matrix.shape[1]:
                block = copy_rows(matrix, start, stop).take(columns, 1).astype(float, copy=False)
            else:
                block = np.stack([copy_rows(a, start, stop) for a in arrays], 1, dtype=float)
            return block if self._full_scale == 1 else (block - self._offset) / self._full_scale

        # A short table is converted once, since its rows are read several times.
        rows = LazyRows(len(arrays[0]), read_block)
        return wrap_mapped(rows[:]) if len(rows) * len(columns) <= _MAX_COPIED_CELLS else rows


def convert_to_table(data: Any) -> ArrayTable:
    """Convert an array, columns by name, or a pandas object, whose index may contain the time."""
    if hasattr(type(data), "to_frame"):
        data = data.to_frame("" if data.name is None else data.name)
    if not hasattr(data, "items"):
        return make_series_table({"": _convert_column(data)})
    arrays: dict[str, Array] = {}
    for name, column in data.items():
        if str(name) in arrays:
            raise ValueError(f"it has two columns named {name}. Rename one")
        arrays[str(name)] = _convert_column(column)
    row_numbers = None
    for level in range(data.index.nlevels if hasattr(data, "index") else 0):
        index = data.index.get_level_values(level)
        name = str(index.name or ("index" if "index" not in arrays else f"index {level + 1}"))
        if index.dtype.kind not in "iuf":
            arrays[name] = _convert_column(index)  # A column of that name was its source.
        elif index.name or index.dtype.kind == "f":
            arrays.setdefault(name, _convert_column(index))
        elif index.is_unique and (index.is_monotonic_increasing or index.is_monotonic_decreasing):
            numbers = index.to_numpy(np.int64)
            row_numbers = np.abs(numbers - numbers[:1])
    if not all(map(len, arrays.values())):
        raise ValueError("it has no rows")
    table = ArrayTable(arrays)
    table.row_numbers = row_numbers
    if getattr(getattr(data, "columns", None), "nlevels", 1) > 1:
        levels = [list(map(str, name)) for name in data.columns]
        aliases = [[*filter(None, cells[::-1]), ""] for cells in levels]
        table.aliases[: len(levels)] = disambiguate_names(aliases, levels, table.numeric_columns)
    return table


def make_series_table(arrays: Mapping[str, Array]) -> ArrayTable:
    """Keep the arrays that can be series. One with a few long rows is transposed."""
    matrices = {}
    for name, array in arrays.items():
        if array.dtype.kind in "iufbcM" and array.ndim in (1, 2) and array.size > 1:
            matrix = array.reshape(len(array), -1)
            is_transposed = len(matrix) <= _MAX_ROW_VECTORS and len(matrix) < matrix.shape[1]
            matrices[name] = matrix.T if is_transposed else matrix
    return ArrayTable(matrices)


def _convert_column(column: Any) -> Array:
    """Masked values become NaN, and periods and durations take forms that parse as times."""
    if isinstance(column, np.ma.MaskedArray):
        return np.ma.filled(column.astype(float), np.nan)
    if hasattr(column, "infer_objects") and column.dtype != np.float64:
        column = column.infer_objects().array
        if column.dtype.kind == "m":
            column = column.astype(object)
        elif hasattr(column, "to_timestamp"):
            column = column.to_timestamp()
    return np.asarray(column)


def _has_numbers(column: Array) -> bool:
    blocks = (column[rows] for rows in iterate_slices(range(len(column)), 256))
    return column.dtype.kind in "iufb" and any(np.isfinite(block).any() for block in blocks)
