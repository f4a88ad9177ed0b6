"""The IDX format of MNIST and similar datasets."""

import gzip
import re
from math import prod
from pathlib import Path

import numpy as np

from rclab_hw.arrays import Array
from rclab_hw.errors import DataError
from rclab_hw.support.files import translate_read_errors
from rclab_hw.support.rows import iterate_slices

MAX_DATA_BYTES = 4 << 30
_CHUNK_BYTES = 1 << 18
_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_NAME = re.compile(r"(train|t10k|test)[-_.](images|labels)[-_.]idx\d[-_.]ubyte(\.gz)?$", re.I)


def read_idx(path: Path) -> Array:
    """Read an IDX file, gzipped or not."""
    with translate_read_errors(path, "an IDX file"), path.open("rb") as raw_file:
        # Browsers unpack a download and keep its .gz name, so the signature decides.
        stream = (
            gzip.GzipFile(fileobj=raw_file) if raw_file.peek().startswith(b"\x1f\x8b") else raw_file
        )
        magic = stream.read(4)
        if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _TYPES:
            raise ValueError("it has no IDX signature")
        dtype = np.dtype(_TYPES[magic[2]])
        shape = np.frombuffer(stream.read(4 * magic[3]), ">u4", magic[3]).tolist()
        if (size := prod(shape) * dtype.itemsize) > MAX_DATA_BYTES:
            raise ValueError(f"its header declares {size:,} bytes, which exceeds the limit of 4 GB")
        data = np.empty(size + 1, np.uint8)  # The extra byte detects trailing data.
        chunks = iterate_slices(range(len(data)), _CHUNK_BYTES)
        read_byte_count = sum(stream.readinto(data[chunk].data) for chunk in chunks)
        if read_byte_count < size:
            raise ValueError(
                f"it is truncated ({read_byte_count:,} of {size:,} bytes). Download it again."
            )
        if read_byte_count > size:
            raise ValueError(f"it exceeds its declared size of {size:,} bytes. Download it again.")
        return data[:size].view(dtype).reshape(shape)


def has_idx_signature(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(3) in [bytes([0, 0, code]) for code in _TYPES]


def is_idx_name(path: Path) -> bool:
    return bool(_NAME.search(path.name))


def find_idx(directory: Path, split: str, content: str) -> Path | None:
    """Return the file in `directory` with a split's `images` or `labels`."""
    paths_by_prefix: dict[str, Path] = {}
    # Some archives unpack each file into a directory of its own name.
    for path in sorted([*directory.glob("*"), *directory.glob("*ubyte/*")], reverse=True):
        match = _NAME.search(path.name)
        if match and path.is_file() and not path.name.startswith("."):
            file_split = "train" if match[1].lower() == "train" else "test"
            if (file_split, match[2].lower()) == (split, content):
                paths_by_prefix[path.name[: match.start()]] = path
    if len(paths_by_prefix) > 1:
        names = ", ".join(sorted(path.name for path in paths_by_prefix.values()))
        raise DataError(
            f"{directory} contains multiple datasets ({names}). Specify one images file."
        )
    return next(iter(paths_by_prefix.values()), None)


def find_labels_file(images: Path) -> Path | None:
    """Return the labels file that belongs to an images file."""
    stem = images.name[: images.name.lower().rfind("images")].lower()
    siblings = (p for p in sorted(images.parent.iterdir()) if is_idx_name(p) and p.is_file())
    return next((path for path in siblings if path.name.lower().startswith(f"{stem}labels")), None)
