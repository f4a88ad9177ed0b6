"""Updating a directory atomically, through a hard-linked snapshot of its final state.

Exchanging the two paths makes the update atomic. Exchanging them back afterwards preserves the
directory's inode, and so its owner, its ACL, its bind mounts and any working directory inside it.
"""

import ctypes
import glob
import os
import shutil
import stat
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2  # macOS's RENAME_SWAP has the same value.
_SUFFIX = ".rclab-snapshot"


def exchange_paths(first_path: Path, second_path: Path) -> None:
    """Swap two paths atomically. Raise OSError if the system or the file system cannot."""
    paths = os.fsencode(first_path), os.fsencode(second_path)
    libc = ctypes.CDLL(None, use_errno=True) if sys.platform != "win32" else None
    if renameat2 := getattr(libc, "renameat2", None):
        status = renameat2(_AT_FDCWD, paths[0], _AT_FDCWD, paths[1], _RENAME_EXCHANGE)
    elif renamex_np := getattr(libc, "renamex_np", None):
        status = renamex_np(*paths, _RENAME_EXCHANGE)
    else:
        raise OSError("This system cannot exchange two paths.")
    if status:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def make_snapshot_path(directory: Path) -> Path:
    """Return a new hidden path next to `directory`."""
    return directory.parent / f".{directory.name}.{uuid4().hex[:8]}{_SUFFIX}"


def find_snapshots(directory: Path) -> list[Path]:
    return list(directory.parent.glob(f".{glob.escape(directory.name)}.{'?' * 8}{_SUFFIX}"))


def link_tree(source: Path, destination: Path, excluded_paths: Collection[Path] = ()) -> None:
    """Recursively hard-link the files of `source` into `destination`, except `excluded_paths`."""
    destination.mkdir(mode=0o700, exist_ok=True)
    for path in source.iterdir():
        if path in excluded_paths:
            continue
        if stat.S_ISDIR(path.lstat().st_mode):
            link_tree(path, destination / path.name, excluded_paths)
        else:
            os.link(path, destination / path.name, follow_symlinks=False)
    shutil.copymode(source, destination)


def remove_linked_files(directory: Path) -> None:
    """Remove a snapshot, except any file that has no other link: that one is the only copy."""
    with suppress(OSError):
        directory.chmod(directory.stat().st_mode | stat.S_IRWXU)
        for path in directory.iterdir():
            status = path.lstat()
            if stat.S_ISDIR(status.st_mode):
                remove_linked_files(path)
            elif status.st_nlink > 1:
                path.unlink()
        directory.rmdir()
