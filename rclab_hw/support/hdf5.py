"""Writing rclab's HDF5 files, and opening files that may be corrupt or of another type.

Corrupt metadata can crash or hang the HDF5 library. Each file therefore has a header checksum (the
attribute `seal` in a run), which is verified before the library reads it. If that checksum is
missing or wrong, the file is first opened in a subprocess. rclab's attributes also have their own
checksums, which distinguish corruption from a user's additions.
"""

import atexit
import json
import struct
import subprocess
import sys
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO, FileIO
from typing import Any
from weakref import WeakValueDictionary

import h5py
import numpy as np

from rclab_hw.arrays import Array
from rclab_hw.support.files import (
    StrPath,
    create_atomically,
    translate_read_errors,
    validate_format_version,
)

PAGE_BYTES = 4096
_CHECKSUM_MARKER = b"rclab seal, CRC32:"
_CHECKSUM_FIELDS = struct.Struct("<QI")  # The number of leading bytes covered, and their CRC-32.
CHECKSUM_PLACEHOLDER = _CHECKSUM_MARKER + bytes(_CHECKSUM_FIELDS.size)
"""The placeholder for `set_header_checksum` to fill in. It may be anywhere in the first page."""

_MAX_COMPRESSION_RATIO = 1100
_PROBE_SCRIPT = "import sys, h5py; dict(h5py.File(sys.argv[1], locking=False).attrs)"
_PROBE_TIMEOUT_S = 15
_OPEN_FILES: WeakValueDictionary[int, h5py.File] = WeakValueDictionary()


def write_file(
    path: StrPath, arrays: Mapping[str, Array], attributes: Mapping[str, object], *, force: bool
) -> None:
    """Write a whole file with checksums. `attributes` must be strings or scalars."""
    stream = BytesIO()  # The HDF5 library can crash on a full disk.
    # Format v108 checksums its indexes. The header checksum goes in the user block.
    with h5py.File(stream, "w", libver="v108", userblock_size=512) as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, fletcher32=np.ndim(array) > 0)
        set_attributes(file, attributes)
    image = stream.getbuffer()
    image[: len(CHECKSUM_PLACEHOLDER)] = CHECKSUM_PLACEHOLDER
    image[:PAGE_BYTES] = set_header_checksum(
        bytes(image[:PAGE_BYTES]), len(image), zlib.crc32(image[PAGE_BYTES:])
    )
    with create_atomically(path, force) as temporary_path:
        temporary_path.write_bytes(image)


def set_attributes(file: h5py.File, attributes: Mapping[str, object]) -> None:
    """Set immutable attributes, with checksums of their values and of the datasets' types."""
    file.attrs.update(attributes)
    names = [*attributes, *(f"/{name}" for name in file)]
    file.attrs["metadata_crc32"] = json.dumps(
        {name: _compute_metadata_crc(file, name) for name in names}
    )


def set_header_checksum(page: bytes, covered_bytes: int, rest_crc32: int) -> bytes:
    """Return `page` with its header checksum set. `rest_crc32` covers the bytes after it."""
    prefix, marker, suffix = page.partition(_CHECKSUM_MARKER)
    suffix = suffix[_CHECKSUM_FIELDS.size :]
    crc32 = zlib.crc32(prefix + suffix, rest_crc32)
    return prefix + marker + _CHECKSUM_FIELDS.pack(covered_bytes, crc32) + suffix


class Snapshot(FileIO):
    """A file whose leading bytes, `head`, are cached when it is opened.

    The HDF5 library thus sees a consistent state of a run that is being recorded. It also takes no
    lock, which on Windows would block the writer.
    """

    head = b""
    has_valid_checksum = False

    def __init__(self, path: StrPath) -> None:
        super().__init__(str(path))  # So that an error shows the path, and not its repr.
        for _ in range(3):  # A read can race with the recorder's write of the first page.
            self._read_head()
            if self.has_valid_checksum:
                break

    def __del__(self) -> None:
        self.close()  # h5py does not close a file object.

    def readinto(self, buffer: Any) -> int:
        view, start = memoryview(buffer).cast("B"), self.tell()
        cached_bytes = self.head[start : start + len(view)]
        view[: len(cached_bytes)] = cached_bytes
        self.seek(start + (filled_bytes := len(cached_bytes)))
        while filled_bytes < len(view) and (byte_count := super().readinto(view[filled_bytes:])):
            filled_bytes += byte_count
        return filled_bytes

    def _read_head(self) -> None:
        self.seek(0)
        self.head = page = self.read(PAGE_BYTES)
        fields = page.partition(_CHECKSUM_MARKER)[2]
        if len(fields) < _CHECKSUM_FIELDS.size:
            return
        covered_bytes, _ = _CHECKSUM_FIELDS.unpack_from(fields)
        if not len(page) <= covered_bytes <= self.seek(0, 2):
            return
        self.seek(len(page))
        remaining_bytes = self.read(covered_bytes - len(page))
        if page == set_header_checksum(page, covered_bytes, zlib.crc32(remaining_bytes)):
            self.head, self.has_valid_checksum = page + remaining_bytes, True


@contextmanager
def open_file(
    path: StrPath, content: str, newest_version: int, trusted: bool = False
) -> Iterator[Any]:
    """Open a run or a model. The file stays open after the block unless the block raises."""
    with translate_read_errors(path, f"a {content}"):
        snapshot = Snapshot(path)
        if not snapshot.has_valid_checksum:
            if not h5py.is_hdf5(path):
                raise ValueError("it is not an HDF5 file")
            if not trusted:
                _probe_attributes(path)
        file = h5py.File(snapshot, "r")
        _OPEN_FILES[id(file)] = file
        try:
            if (actual_content := file.attrs.get("content")) != f"rclab {content}":
                raise ValueError(
                    f"it is an {actual_content}" if actual_content else "rclab did not write it"
                )
            validate_format_version(path, file.attrs["format_version"], newest_version)
            if not snapshot.has_valid_checksum:
                _verify_metadata(file)
            yield file
        except BaseException:
            file.close()
            raise


def get_datasets(file: h5py.File) -> dict[str, h5py.Dataset]:
    """Return the top-level datasets of `file`, skipping any groups."""
    return {name: item for name, item in file.items() if isinstance(item, h5py.Dataset)}


def _verify_metadata(file: h5py.File) -> None:
    for name, dataset in get_datasets(file).items():
        if dataset.nbytes > _MAX_COMPRESSION_RATIO * file.id.get_filesize():
            raise ValueError(f"/{name} declares more data than the file size allows")
    for name, crc32 in json.loads(file.attrs.get("metadata_crc32", "{}")).items():
        if _compute_metadata_crc(file, name) != crc32:
            raise ValueError(f"its {name} is corrupt or was modified. Restore it from a backup.")


def _compute_metadata_crc(file: h5py.File, name: str) -> int:
    """Return the CRC-32 of an attribute's value, or of the dtype and row shape of /name."""
    if not name.startswith("/"):
        return zlib.crc32(str(file.attrs[name]).encode())
    dataset = file[name]
    scalar_bytes = b"" if dataset.ndim else dataset[()].tobytes()  # Scalars have no Fletcher-32.
    return zlib.crc32(f"{dataset.dtype.str}{dataset.shape[1:]}".encode() + scalar_bytes)


def _probe_attributes(path: StrPath) -> None:
    """Read the attributes in a subprocess. Raise ValueError if it crashes or times out."""
    try:
        command = [sys.executable, "-P", "-c", _PROBE_SCRIPT, path]
        probe = subprocess.run(command, capture_output=True, timeout=_PROBE_TIMEOUT_S, check=False)
        # 1 is a Python exception, which the caller reports in detail.
        has_exited_normally = probe.returncode in (0, 1)
    except subprocess.TimeoutExpired:
        has_exited_normally = False
    if not has_exited_normally:
        raise ValueError("its attributes are corrupt: reading them crashes or hangs HDF5")


@atexit.register
def _close_open_files() -> None:
    """Close the files at exit, or the HDF5 library would call into a finalized interpreter."""
    for file in list(_OPEN_FILES.values()):
        file.close()
