"""Long arrays that are computed or read from disk one slice at a time."""

import mmap
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import Protocol

import numpy as np
from numpy.typing import DTypeLike

from rclab_hw.arrays import Array, Floats, Ints

BLOCK_ROWS = 4096

Order = range | Ints
"""For each row of a result, the index of its source row."""


class Rows(Protocol):
    """Any sequence of rows that supports slicing: an array, a memory map or an HDF5 dataset."""

    def __len__(self) -> int: ...
    def __getitem__(self, rows: slice, /) -> Array: ...


@dataclass(frozen=True)
class LazyRows:
    """Rows that `fetch(start, stop)` computes on demand."""

    length: int
    fetch: Callable[[int, int], Array]

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, rows: slice) -> Array:
        start, stop, _ = rows.indices(self.length)
        return self.fetch(start, max(start, stop))


def iterate_slices(span: range, size: int = BLOCK_ROWS) -> Iterator[slice]:
    """Split `span` into consecutive slices of at most `size`."""
    return (slice(start, min(start + size, span.stop)) for start in span[::size])


def select_rows(rows: Rows, order: Order | None) -> Rows:
    """Return row `order[n]` as row n, read on demand. None keeps the order."""
    if order is None:
        return rows

    def fetch_rows(start: int, stop: int) -> Array:
        indices = order[start:stop]
        if isinstance(indices, range):
            indices = np.arange(indices.start, indices.stop, indices.step)
        if not len(indices):
            return rows[:0]
        sorter = np.argsort(indices, kind="stable")
        sorted_indices = indices[sorter]
        groups = np.split(sorted_indices, np.flatnonzero(np.diff(sorted_indices // BLOCK_ROWS)) + 1)
        sorted_rows = np.concatenate(
            [rows[group[0] : group[-1] + 1][group - group[0]] for group in groups]
        )
        return np.asarray(sorted_rows[np.argsort(sorter, kind="stable")])

    return LazyRows(len(order), fetch_rows)


def select_columns(rows: Rows, columns: Sequence[int]) -> Rows:
    return LazyRows(len(rows), lambda start, stop: rows[start:stop][:, columns])


def scale_columns(rows: Rows, factors: Floats) -> Rows:
    if (factors == 1).all():
        return rows
    return LazyRows(len(rows), lambda start, stop: rows[start:stop] * factors)


def join_columns(*tables: Rows) -> Rows:
    return LazyRows(
        len(tables[0]), lambda start, stop: np.hstack([table[start:stop] for table in tables])
    )


def iterate_blocks(rows: Rows) -> Iterator[tuple[int, Array]]:
    """Yield all rows in blocks of about a megabyte, each with the index of its first row."""
    block_rows = max((1 << 17) // max(rows[:1].size, 1), 256)
    return ((block.start, rows[block]) for block in iterate_slices(range(len(rows)), block_rows))


def pad_rows(rows: Rows, multiple: int) -> Rows:
    """Repeat the last row until the length is a multiple of `multiple`."""

    def fetch_rows(start: int, stop: int) -> Array:
        first_row = min(start, len(rows) - 1)
        return np.take(
            rows[first_row:stop], range(start - first_row, stop - first_row), axis=0, mode="clip"
        )

    padding_rows = -len(rows) % multiple
    return LazyRows(len(rows) + padding_rows, fetch_rows) if padding_rows else rows


def copy_rows(array: Array, start: int, stop: int) -> Array:
    """Copy rows out of `array`. If it is a read-only memory map, release its pages."""
    rows = np.array(array[start:stop])
    while isinstance(array.base, np.ndarray):
        array = array.base
    is_read_only_map = isinstance(array, np.memmap) and array.mode == "r"
    if is_read_only_map and isinstance(array.base, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        array.base.madvise(mmap.MADV_DONTNEED)
    return rows


def wrap_mapped(array: Array) -> Rows:
    """Return rows that are copied out of a memory map, so that its pages do not accumulate."""
    return LazyRows(len(array), lambda start, stop: copy_rows(array, start, stop))


def spool_blocks(blocks: Iterable[Array], width: int, dtype: DTypeLike = np.float64) -> Array:
    """Join blocks (rows, width) in a temporary file, and return a read-only map of it."""
    with TemporaryFile() as file:
        for block in blocks:
            file.write(np.ascontiguousarray(block, dtype).data)
        if not file.tell():
            return np.empty((0, width), dtype)
        file.flush()
        return np.memmap(file, dtype, "r").reshape(-1, width)
