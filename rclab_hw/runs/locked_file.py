"""Writing to a file that other programs may read or modify.

The HDF5 library locks a whole file: shared for reading, exclusive for writing. On Linux and macOS
it uses `flock`, so the shared lock taken here admits its readers and blocks its writers. On Windows
it uses `LockFileEx`, whose shared lock blocks all writes, even the holder's. No lock is taken
there, and writes bypass a reader's lock through a memory map.
"""

import errno
import mmap
import os
import sys
from pathlib import Path


class ExternalModificationError(Exception):
    """Another program has modified the file. The message says how."""


class LockedFile:
    """An open file with positional writes, which detects external modification."""

    def __init__(self, path: Path) -> None:
        self._path, self._stream = path.absolute(), path.open("r+b", buffering=0)
        self._size = self._stream.seek(0, os.SEEK_END)
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(self._stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except OSError as error:
                # Any other errno means that locks are unsupported.
                if error.errno == errno.EWOULDBLOCK:
                    self.close()
                    raise ExternalModificationError("opened for writing") from None

    def verify_unmodified(self, first_page: bytes) -> None:
        """Raise unless the path still refers to this file, untruncated and with `first_page`.

        The HDF5 library modifies the first page as soon as it opens a file for writing.
        """
        status = os.fstat(self._stream.fileno())
        if not (self._path.exists() and os.path.samestat(status, self._path.stat())):
            raise ExternalModificationError("moved, deleted or replaced")
        self._stream.seek(0)
        if status.st_size < self._size or self._stream.read(len(first_page)) != first_page:
            raise ExternalModificationError("changed")

    def write(self, address: int, data: memoryview) -> None:
        if not data:
            return
        end = self._stream.seek(address) + len(data)
        try:
            while data:
                data = data[self._stream.write(data) :]
        except PermissionError:
            if sys.platform != "win32":
                raise
            self._write_mapped(end - len(data), data)
        self._size = max(self._size, end)

    def sync(self) -> None:
        os.fsync(self._stream.fileno())

    def close(self) -> None:
        self._stream.close()

    def _write_mapped(self, address: int, data: memoryview) -> None:
        """Write through a memory map. Windows extends the file to fit the map."""
        view_offset = address % mmap.ALLOCATIONGRANULARITY
        offset, length = address - view_offset, view_offset + len(data)
        with mmap.mmap(self._stream.fileno(), length, offset=offset) as view:
            view[view_offset:] = data
            view.flush()
