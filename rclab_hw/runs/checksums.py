"""The checksums of a run's rows.

Rows are grouped by `rows_per_checksum`. `/checksums` has one row per full group, with the group's
CRC-32 in each dataset that the attribute `checked` lists. The attribute `tail_crc32` has the CRCs
of the last, partial group, so it is updated in the same write as the row count.
"""

import json
import zlib
from typing import Protocol

import h5py
import numpy as np

from rclab_hw.arrays import Array

CRC = np.dtype("<u4")
GROUP_BYTES = 1 << 15


def compute_group_crcs(rows: Array, group_rows: int) -> Array:
    """Return the CRC-32 of every `group_rows` rows, including a final partial group."""
    data = np.ascontiguousarray(rows).reshape(-1).view(np.uint8).data
    row_bytes = rows[:1].nbytes
    starts = range(0, len(rows), group_rows)
    crcs = [zlib.crc32(data[i * row_bytes : (i + group_rows) * row_bytes]) for i in starts]
    return np.array(crcs, CRC)


def extend_checksums(
    tail_crcs: Array, existing_rows: int, columns: list[Array], group_rows: int
) -> tuple[Array, Array]:
    """Return the rows that `columns` add to `/checksums`, and the new `tail_crc32`."""
    free_rows, row_count = group_rows - existing_rows % group_rows, len(columns[0])
    table = np.zeros((2 + row_count // group_rows, len(columns)), CRC)
    for index, rows in enumerate(columns):
        later_crcs = compute_group_crcs(rows[free_rows:], group_rows)
        table[0, index] = zlib.crc32(rows[:free_rows].tobytes(), int(tail_crcs[index]))
        table[1 : 1 + len(later_crcs), index] = later_crcs
    full_group_count = (existing_rows % group_rows + row_count) // group_rows
    return table[:full_group_count], table[full_group_count]


class RowVerifier(Protocol):
    """Checks rows of a run file against its stored checksums."""

    group_rows: int
    names: list[str]
    """The datasets that the checksums cover."""

    def find_corruption(self, name: str, start: int, rows: Array) -> str | None:
        """Return the location of corruption in `rows` of /`name`, or None if they are valid.

        `rows` must start at a group boundary, and end at one or at the end of the run.
        """


class RowChecksums:
    def __init__(self, file: h5py.File) -> None:
        self.group_rows = int(file.attrs["rows_per_checksum"])
        self.names: list[str] = json.loads(file.attrs["checked"])
        self.tail: Array = file.attrs["tail_crc32"]
        self._table = file["checksums"]
        group_count = len(file["states"]) // self.group_rows
        if (*self._table.shape, *self.tail.shape) != (
            group_count,
            len(self.names),
            len(self.names),
        ):
            raise ValueError(
                f"its checksums have shape {self._table.shape} and {self.tail.shape}; expected "
                f"{group_count} groups of {len(self.names)} datasets"
            )

    def find_corruption(self, name: str, start: int, rows: Array) -> str | None:
        if name not in self.names:  # Another program added it.
            return None
        actual_crcs, first_group = (
            compute_group_crcs(rows, self.group_rows),
            start // self.group_rows,
        )
        index = self.names.index(name)
        stored_crcs = np.append(
            self._table[first_group : first_group + len(actual_crcs)][:, index], self.tail[index]
        )
        mismatches = np.flatnonzero(actual_crcs != stored_crcs[: len(actual_crcs)])
        if not len(mismatches):
            return None
        offset = int(mismatches[0]) * self.group_rows
        last_row = min(offset + self.group_rows, len(rows)) - 1
        return f"/{name}, within rows {start + offset} to {start + last_row}"
