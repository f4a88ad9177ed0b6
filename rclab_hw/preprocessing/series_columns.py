"""Tables of floats (steps, columns) that are read one block of rows at a time."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from rclab_hw.arrays import Array, Floats
from rclab_hw.errors import DataError, UsageError
from rclab_hw.support.rows import LazyRows, Rows, copy_rows, iterate_slices

SCAN_ROWS = 1 << 16

_MAX_MAGNITUDE = 1e100  # A sum of its squares still fits a float64.


def to_float_table(values: Rows | ArrayLike) -> Rows:
    """Convert a vector or a table to lazy float rows (steps, columns)."""
    if isinstance(values, LazyRows):
        return values
    array = np.asarray(values)
    if array.ndim not in (1, 2) or array.dtype.kind not in "iufb":
        raise UsageError(
            f"The series has shape {array.shape} and dtype {array.dtype}; expected numbers with "
            "shape (steps,) or (steps, columns)."
        )

    def read_rows(start: int, stop: int) -> Floats:
        block = copy_rows(array, start, stop).astype(float, copy=False)
        return block if block.ndim == 2 else block[:, None]

    return LazyRows(len(array), read_rows)


def count_columns(values: Rows) -> int:
    return int(values[:0].shape[1])


def concatenate_rows(first_rows: Rows, second_rows: Rows) -> Rows:
    """Return the rows of `first_rows`, followed by those of `second_rows`."""

    def read_rows(start: int, stop: int) -> Floats:
        offset = len(first_rows)
        return np.vstack(
            [first_rows[start:stop], second_rows[max(start - offset, 0) : max(stop - offset, 0)]]
        )

    return LazyRows(len(first_rows) + len(second_rows), read_rows)


def read_finite_rows(values: Rows, rows: slice) -> Floats:
    """Return `values[rows]`. Raise DataError for a NaN, or a value too large to square."""
    block = values[rows]
    is_valid = np.abs(block) < _MAX_MAGNITUDE
    if not is_valid.all():
        row, column = np.argwhere(~is_valid)[0]
        raise DataError(
            f"Sample {rows.start + row + 1} of column {column + 1} is {block[row, column]}; "
            f"expected a magnitude below {_MAX_MAGNITUDE:g}. Replace it, or truncate the series."
        )
    return block


def compute_bounds(values: Rows, span: range) -> Floats:
    """Return (2, columns): the minimum and the maximum of each column over `span`."""
    blocks = (values[rows] for rows in iterate_slices(span, SCAN_ROWS))
    block_bounds = np.array([(block.min(axis=0), block.max(axis=0)) for block in blocks])
    return np.array([block_bounds[:, 0].min(axis=0), block_bounds[:, 1].max(axis=0)])


def label_columns(prefix: str, names: Sequence[str], table: Floats) -> dict[str, Array]:
    """Return the columns of `table` as "`prefix` name", or a single column as `prefix`."""
    if len(names) == 1:
        return {prefix: table[:, 0]}
    return {f"{prefix} {name}": table[:, index] for index, name in enumerate(names)}


def generate_names(prefix: str, count: int) -> list[str]:
    """Return names for `count` unnamed columns: `prefix` followed by a number from 1."""
    return [f"{prefix}{number}" for number in range(1, count + 1)]
