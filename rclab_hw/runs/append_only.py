"""An append-only HDF5 file that is valid at every instant.

The HDF5 library updates its indexes in several writes, so SIGKILL or a full disk can leave a file
that does not open. Here the library only creates the layout: contiguous datasets in the earliest
format, whose headers can be patched. Rows are written past the ends of the datasets, where readers
ignore them, and are committed by one write of the first page.

Offsets follow the HDF5 File Format Specification: superblock version 0, object header version 1.
"""

import struct
import zlib
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from io import BytesIO
from math import prod
from pathlib import Path
from typing import Self

import h5py
import numpy as np

from rclab_hw.arrays import Array
from rclab_hw.device.protocol import RowFormat
from rclab_hw.runs.locked_file import LockedFile
from rclab_hw.support import hdf5
from rclab_hw.support.hdf5 import PAGE_BYTES

_END_OF_FILE_OFFSET = 40
_PREALLOCATION_BYTES = 1 << 23  # Larger than any block.
_UNDEFINED_ADDRESS = (1 << 64) - 1
_CONTIGUOUS = b"\x03\x01"  # The layout message's version and class.
_U64 = struct.Struct("<Q")

Shapes = Mapping[str, tuple[int, RowFormat]]
"""Each dataset's capacity in rows and its row format, in file order."""


@dataclass(frozen=True)
class _DatasetLocation:
    """A dataset's address, and the header offsets of its row count, address and size."""

    address: int
    row_bytes: int
    row_count_offsets: tuple[int, int]
    storage_offset: int


class AppendOnlyFile:
    """Appends to the datasets of a file written by `create_file`."""

    def __init__(self, head: bytes, file: h5py.File, shapes: Shapes) -> None:
        self.page = head[:PAGE_BYTES]
        self.rows = {name: len(file[name]) for name in shapes}
        self._checksum_extent = (
            (len(head), zlib.crc32(head[PAGE_BYTES:])) if "seal" in file.attrs else None
        )
        self._datasets: dict[str, _DatasetLocation] = {}
        address = len(head)
        for name, (capacity, row_format) in shapes.items():
            address += -address % 8
            self._datasets[name] = _locate_dataset(self.page, file[name], address)
            address += capacity * row_format.nbytes
        self._planned_end = address

    @classmethod
    def create_file(
        cls,
        path: Path,
        shapes: Shapes,
        mutable_attributes: Mapping[str, Array],
        attributes: Mapping[str, object],
    ) -> Self:
        """Write a file of empty datasets. `append` can update `mutable_attributes`."""
        image, anonymous_datasets = BytesIO(), {}
        with (
            h5py.File(image, "w", libver="earliest", meta_block_size=PAGE_BYTES) as file,
            h5py.File(BytesIO(), "w", libver="earliest") as templates,
        ):
            # Written first, so that they lie in the first page.
            file.attrs.update(
                {**mutable_attributes, "seal": np.frombuffer(hdf5.CHECKSUM_PLACEHOLDER, np.uint8)}
            )
            # To fit more headers in the first page, copy them (which drops their padding) and link
            # their names last.
            for name, (_, row_format) in shapes.items():
                file.copy(
                    templates.create_dataset(name, (0, *row_format.shape), row_format.dtype),
                    "draft",
                )
                anonymous_datasets[name] = file["draft"]
                del file["draft"]
            file.update(anonymous_datasets)
            hdf5.set_attributes(file, attributes)

        head = image.getvalue()
        with h5py.File(image) as file:
            append_only_file = cls(head, file, shapes)
        path.write_bytes(head)
        with closing(LockedFile(path)) as locked_file:
            append_only_file.append(locked_file, {}, {}, durable=False)
        return append_only_file

    @classmethod
    def reopen(cls, path: Path, shapes: Shapes) -> Self:
        """Read the layout of an existing file, to append to it."""
        with hdf5.Snapshot(path) as snapshot, h5py.File(snapshot) as file:
            append_only_file = cls(snapshot.head, file, shapes)
        has_no_trailing_data = (
            append_only_file._get_superblock_end()
            == append_only_file._compute_data_end(append_only_file.rows)
        )
        if not (
            snapshot.has_valid_checksum
            if append_only_file._checksum_extent
            else has_no_trailing_data
        ):
            raise ValueError("another program has added data to it")
        return append_only_file

    def append(
        self,
        file: LockedFile,
        rows: Mapping[str, Array],
        mutable_attributes: Mapping[str, Array],
        durable: bool,
    ) -> None:
        """Append `rows` to their datasets and update `mutable_attributes`, atomically."""
        row_counts, page = dict(self.rows), bytearray(self.page)
        file.verify_unmodified(self.page)
        for name, values in rows.items():
            dataset = self._datasets[name]
            data = np.ascontiguousarray(values).reshape(-1).view(np.uint8).data
            file.write(dataset.address + row_counts[name] * dataset.row_bytes, data)
            row_counts[name] += len(values)
        _U64.pack_into(
            page,
            _END_OF_FILE_OFFSET,
            self._preallocate_space(file, self._compute_data_end(row_counts)),
        )
        if durable:
            file.sync()  # Otherwise a power failure could persist the page without the rows.

        for name, dataset in self._datasets.items():
            for offset in dataset.row_count_offsets:
                _U64.pack_into(page, offset, row_counts[name])
            size = row_counts[name] * dataset.row_bytes
            # HDF5 requires this if size is 0.
            storage = (dataset.address if size else _UNDEFINED_ADDRESS, size)
            struct.pack_into("<QQ", page, dataset.storage_offset, *storage)
        for name, value in mutable_attributes.items():
            offset = _locate_attribute(self.page, name.encode())
            page[offset : offset + value.nbytes] = value.tobytes()
        new_page = (
            hdf5.set_header_checksum(bytes(page), *self._checksum_extent)
            if self._checksum_extent
            else bytes(page)
        )
        # Write from the first changed byte, to preserve a superblock that another writer just
        # changed.
        first_changed_offset = int(
            np.argmax(np.frombuffer(new_page, np.uint8) != np.frombuffer(self.page, np.uint8))
        )
        file.verify_unmodified(self.page)
        file.write(first_changed_offset, memoryview(new_page)[first_changed_offset:])
        self.page, self.rows = new_page, row_counts

    def _preallocate_space(self, file: LockedFile, rows_end: int) -> int:
        """Extend the file well past `rows_end`, and return its new size.

        An HDF5 writer that bypasses the lock appends at the end-of-file address that it read, and
        truncates the file there.
        """
        end = max(rows_end, self._get_superblock_end())
        last_address = max(dataset.address for dataset in self._datasets.values())
        target_end = min(
            self._planned_end,
            (max(rows_end, last_address) // _PREALLOCATION_BYTES + 2) * _PREALLOCATION_BYTES,
        )
        if self._checksum_extent and target_end > end:
            with suppress(OSError):  # A nearly full disk may still fit some rows.
                file.write(target_end - 1, memoryview(b"\0"))
                end = target_end
        return end

    def _get_superblock_end(self) -> int:
        return int(_U64.unpack_from(self.page, _END_OF_FILE_OFFSET)[0])

    def _compute_data_end(self, rows: Mapping[str, int]) -> int:
        ends = (d.address + rows[n] * d.row_bytes for n, d in self._datasets.items() if rows[n])
        return max(ends, default=0)


def _locate_dataset(page: bytes, dataset: h5py.Dataset, planned_address: int) -> _DatasetLocation:
    shape_offset = h5py.h5o.get_info(dataset.id).addr + 32
    shape = struct.pack(f"<{dataset.ndim}Q", *dataset.shape)
    # The dataspace message stores the current shape, then the maximum shape.
    if dataset.chunks or not page.startswith(2 * shape, shape_offset):
        raise ValueError(f"another program has rewritten the layout of {dataset.name}")
    address = dataset.id.get_offset()
    message = _CONTIGUOUS + _U64.pack(address or _UNDEFINED_ADDRESS)
    storage_offset = page.index(message, shape_offset) + len(_CONTIGUOUS)
    row_bytes = prod(dataset.shape[1:]) * dataset.dtype.itemsize
    return _DatasetLocation(
        address or planned_address,
        row_bytes,
        (shape_offset, shape_offset + len(shape)),
        storage_offset,
    )


def _locate_attribute(page: bytes, name: bytes) -> int:
    """Return the offset of an attribute's value, which follows its name, type and shape."""
    name_offset = page.index(name + b"\0")
    sizes: tuple[int, ...] = struct.unpack_from("<3H", page, name_offset - 6)
    return name_offset + sum(-(-size // 8) * 8 for size in sizes)
