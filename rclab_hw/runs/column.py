"""A dataset of a run, verified as it is read."""

from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import DTypeLike

from rclab_hw.arrays import Array
from rclab_hw.errors import DataError, UsageError
from rclab_hw.runs.checksums import RowVerifier
from rclab_hw.support.rows import iterate_slices

_CHUNK_BYTES = 1 << 20


class RunColumn:
    """Rows on disk. Indexing reads only the selected rows, and raises DataError on corruption.

    The first index is an integer, a slice, a list or a mask, and the others index within a row:
    `states[7]`, `states[:, :20]`, `states[labels == 3, -1]`. `np.asarray` reads all rows.
    """

    def __init__(self, path: Path, file: h5py.File, name: str, verifier: RowVerifier) -> None:
        self._path, self._file, self._name, self._verifier = path, file, name, verifier
        self._dataset = file[name]
        self.shape: tuple[int, ...] = self._dataset.shape
        self.dtype: np.dtype[Any] = self._dataset.dtype
        self.ndim, self.size = len(self.shape), prod(self.shape)
        self.nbytes = self.size * self.dtype.itemsize
        group_bytes = verifier.group_rows * prod(self.shape[1:]) * self.dtype.itemsize
        self._chunk_rows = verifier.group_rows * max(1, _CHUNK_BYTES // max(1, group_bytes))

    def __repr__(self) -> str:
        return f"<{self._name} of {self._path}: {self.dtype} {self.shape}>"

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        for block in iterate_slices(range(len(self)), self._chunk_rows):
            yield from self._read_rows(block.start, block.stop)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)

    def __getitem__(self, index: Any) -> Array:
        rows, *inner_indices = (index if isinstance(index, tuple) else (index,)) or (...,)
        if rows is ...:
            covers_rows = sum(part is not None for part in inner_indices) == self.ndim
            rows, *inner_indices = (
                inner_indices if covers_rows else (slice(None), ..., *inner_indices)
            )
        inner_index = (slice(None), *inner_indices)
        if isinstance(rows, slice):
            return self._take_range(range(len(self))[rows], inner_index)
        if isinstance(rows, int | np.integer):
            row = range(len(self))[rows]
            value: Array = self._read_rows(row, row + 1)[inner_index][0]
            return value
        if not all(np.ndim(part) == 0 for part in inner_indices):
            raise IndexError(
                f"Only one axis can be indexed by a list, but {inner_indices} contains a second "
                "list. Index in two steps."
            )
        return self._take_indices(np.asarray(rows), inner_index)

    def verify(self) -> None:
        """Verify every row, in constant memory."""
        for block in iterate_slices(range(len(self)), self._chunk_rows):
            self._read_rows(block.start, block.stop)

    def _take_range(self, rows: range, inner_index: tuple[Any, ...]) -> Array:
        if rows.step < 0:
            return self._take_range(rows[::-1], inner_index)[::-1]
        result = self._allocate_rows(len(rows), inner_index)
        for block in iterate_slices(range(len(rows)), max(1, self._chunk_rows // rows.step)):
            chunk = self._read_rows(rows[block][0], rows[block][-1] + 1)
            result[block] = chunk[:: rows.step][inner_index]
        return result

    def _take_indices(self, indices: Array, inner_index: tuple[Any, ...]) -> Array:
        """Read the rows selected by a boolean mask, or by integer indices in any order."""
        if indices.dtype == bool and indices.shape == self.shape[:1]:
            indices = np.flatnonzero(indices)
        if indices.size and indices.dtype.kind not in "iu":
            raise IndexError(
                f"Row indices must be integers or a boolean mask of length {len(self)}, not "
                f"{indices.dtype} with shape {indices.shape}."
            )
        rows = indices.astype(np.int64).ravel()
        if ((rows < -len(self)) | (rows >= len(self))).any():
            raise IndexError(
                f"Row indices {rows.min()} to {rows.max()} are out of range for a run of "
                f"{len(self)} rows."
            )
        rows[rows < 0] += len(self)
        result, order = self._allocate_rows(len(rows), inner_index), np.argsort(rows)
        chunk_starts = np.flatnonzero(np.diff(rows[order] // self._chunk_rows, prepend=-1))
        for positions in np.split(order, chunk_starts)[1:]:
            chunk_indices = rows[positions]
            chunk = self._read_rows(int(chunk_indices[0]), int(chunk_indices[-1]) + 1)
            result[positions] = chunk[chunk_indices - chunk_indices[0]][inner_index]
        return result.reshape(indices.shape + result.shape[1:])

    def _allocate_rows(self, row_count: int, inner_index: tuple[Any, ...]) -> Array:
        empty_result = np.empty((0, *self.shape[1:]), self.dtype)[inner_index]
        if len(empty_result):  # Advanced indexing has moved the row axis.
            raise IndexError(
                f"Index {inner_index[1:]} mixes a list with integers. Index in two steps."
            )
        return np.empty((row_count, *empty_result.shape[1:]), self.dtype)

    def _read_rows(self, start: int, stop: int) -> Array:
        """Return rows [`start`, `stop`), after verifying the checksum groups that contain them."""
        if not self._file:
            raise UsageError(f"{self._path} is closed. Read its rows before closing it.")
        group_rows = self._verifier.group_rows
        aligned_start = start - start % group_rows
        try:
            rows: Array = self._dataset[aligned_start : stop + -stop % group_rows]
            location = self._verifier.find_corruption(self._name, aligned_start, rows)
        except OSError as error:
            raise DataError(f"Cannot read /{self._name} of {self._path}: {error}") from error
        if location:
            raise DataError(
                f"{self._path} is corrupt in {location}: the checksum does not match. Restore it "
                "from a backup, or record it again."
            )
        return rows[start - aligned_start : stop - aligned_start]
