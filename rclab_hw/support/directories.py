"""Replacing the output in a directory atomically, without changing its other files.

The new output is written to a staging directory inside the output directory, so it is on the same
file system. It is then committed by renames, under a journal that allows a rollback.
"""

import errno
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from uuid import uuid4

from rclab_hw.errors import DataError, OutputError, ToolError
from rclab_hw.support import snapshots
from rclab_hw.support.files import (
    lock_for_writing,
    replace_atomically,
    translate_write_errors,
    validate_output_path,
)
from rclab_hw.support.wording import option

WORK_DIRECTORY = ".rclab-staging"

_JOURNAL_FILE = "journal.json"
_BACKUP_DIRECTORY = "backup"
_MIN_FREE_BYTES = 1 << 20
_WRITING = "written by another rclab command"


@dataclass(frozen=True)
class _Journal:
    """One commit. All paths are relative, so a directory can be moved before its rollback."""

    staging_name: str
    new_files: list[str]
    old_files: list[str]


def validate_output_directory(directory: Path, force: bool) -> None:
    """Raise OutputError unless `directory` is new or empty, or `force` is set."""
    with translate_write_errors(directory), lock_for_writing(directory, _WRITING):
        if directory.is_file():
            raise OutputError(f"{directory} is a file. Specify an output directory.")
        _roll_back_commit(directory)
        has_files = any(path.name != WORK_DIRECTORY for path in directory.glob("*"))
        if has_files and not force:
            raise OutputError(
                f"{directory} exists. Choose another name, or replace it with "
                f"{option('force', True)}."
            )


@contextmanager
def replace_directory(directory: Path, result_patterns: Sequence[str]) -> Iterator[Path]:
    """Yield an empty staging directory, whose files move into `directory` if the block succeeds.

    `result_patterns` are glob patterns for files that are valid only with the output that they
    belong to, such as a bitstream. The commit deletes those of the previous output.

    After a ToolError or DataError the user needs the tools' logs. The staged files are then
    committed if there is no previous result, and otherwise kept until the next replacement.
    """
    root, is_new = Path(os.path.realpath(directory)), not directory.exists()
    staging_directory = (
        directory / WORK_DIRECTORY / uuid4().hex[:8]
    )  # A killed run's tool may still write.
    keeps_staging = False
    with lock_for_writing(directory, _WRITING):
        try:
            with _translate_full_disk(directory), translate_write_errors(directory):
                _remove_temporary_files(root)
                (root / WORK_DIRECTORY / staging_directory.name).mkdir(parents=True)
                # FuseSoC searches every subdirectory for cores, and must not find a staged one.
                (root / WORK_DIRECTORY / "FUSESOC_IGNORE").touch()
            try:
                with _translate_full_disk(directory):
                    yield staging_directory
            except (ToolError, DataError) as error:
                if keeps_staging := bool(_find_results(root, result_patterns)):
                    message = f"{error} The previous output in {directory} is unchanged."
                else:
                    _commit_files(directory, staging_directory.name, result_patterns)
                    message = str(error).replace(str(staging_directory), str(directory))
                raise type(error)(message) from error
            _commit_files(directory, staging_directory.name, result_patterns)
        finally:
            with suppress(OSError):  # The next replacement tries again.
                if not keeps_staging:
                    _remove_temporary_files(root)
                if is_new:
                    root.rmdir()  # Only if nothing was committed.


@contextmanager
def _translate_full_disk(directory: Path) -> Iterator[None]:
    """Raise OutputError for any exception on a full disk, as tools may truncate output silently."""
    try:
        yield
    except Exception as error:
        error_numbers = {
            getattr(exception, "errno", None) for exception in (error, error.__cause__)
        }
        if error_numbers & {errno.ENOSPC, errno.EDQUOT} or (
            directory.is_dir() and shutil.disk_usage(directory).free < _MIN_FREE_BYTES
        ):
            raise OutputError(
                f"Cannot write {directory}: the disk is full. Any previous output is unchanged.\n"
                "Free some space, or choose a directory on another disk."
            ) from error
        raise


def _find_results(root: Path, patterns: Sequence[str]) -> set[str]:
    paths = (path for pattern in patterns for path in root.glob(pattern) if path.is_file())
    return {path.relative_to(root).as_posix() for path in paths}


def _commit_files(directory: Path, staging_name: str, result_patterns: Sequence[str]) -> None:
    root = Path(os.path.realpath(directory))
    staging_directory = root / WORK_DIRECTORY / staging_name
    with translate_write_errors(directory):
        new_files = _find_results(staging_directory, ["**/*"])
        for name in new_files:
            validate_output_path(directory / name, force=True)
        old_files = {name for name in new_files if os.path.lexists(root / name)}
        old_files |= _find_results(root, result_patterns)
        journal = _Journal(staging_name, sorted(new_files), sorted(old_files))
        with replace_atomically(root / WORK_DIRECTORY / _JOURNAL_FILE) as path:
            path.write_text(json.dumps(asdict(journal)), encoding="utf-8")

        snapshot = snapshots.make_snapshot_path(root)
        excluded_paths = {root / name for name in (WORK_DIRECTORY, *old_files)}
        try:
            snapshots.link_tree(staging_directory, snapshot)
            snapshots.link_tree(root, snapshot, excluded_paths)
            snapshots.exchange_paths(root, snapshot)
        except OSError:  # Windows, NFS, a mount point or a read-only parent: only the journal.
            _rename_files(root, journal)
            return
        try:
            _rename_files(snapshot, journal)  # The real directory is temporarily at this path.
        finally:
            snapshots.exchange_paths(root, snapshot)


def _rename_files(root: Path, journal: _Journal) -> None:
    """Move all old files out before any new file in, so that the two are never mixed."""
    work_directory = root / WORK_DIRECTORY
    try:
        for name in journal.old_files:
            _move_file(root / name, work_directory / _BACKUP_DIRECTORY / name)
        for name in journal.new_files:
            _move_file(work_directory / journal.staging_name / name, root / name)
        (work_directory / _JOURNAL_FILE).unlink()
    finally:
        _roll_back_commit(root)


def _roll_back_commit(root: Path) -> None:
    """Undo an unfinished commit, if there is one. This can itself be interrupted and repeated."""
    if not (journal := _read_journal(root)):
        return
    work_directory = root / WORK_DIRECTORY
    for name in journal.new_files:
        staged_path = work_directory / journal.staging_name / name
        if not staged_path.exists() and (root / name).exists():
            _move_file(root / name, staged_path)
    for name in journal.old_files:
        if os.path.lexists(backup_path := work_directory / _BACKUP_DIRECTORY / name):
            _move_file(backup_path, root / name)
    (work_directory / _JOURNAL_FILE).unlink()


def _read_journal(root: Path) -> _Journal | None:
    path = root / WORK_DIRECTORY / _JOURNAL_FILE
    if not path.is_file():
        return None
    try:
        journal = _Journal(**json.loads(path.read_bytes()))
        names = map(Path, [journal.staging_name, *journal.new_files, *journal.old_files])
        if any(name.anchor or ".." in name.parts for name in names):
            raise ValueError("a path is outside the output directory")
    except (TypeError, ValueError) as error:
        raise OutputError(f"{path} is corrupt: {error}. Delete {path.parent}.") from error
    return journal


def _move_file(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    source.replace(destination)


def _remove_temporary_files(root: Path) -> None:
    """Remove the temporary files of this run, or of one that was killed."""
    _roll_back_commit(root)
    for snapshot in snapshots.find_snapshots(root):
        # After a kill between the two exchanges, this is the directory with the previous output.
        if journal := _read_journal(snapshot):
            for name in journal.old_files:
                (snapshot / name).unlink(missing_ok=True)
        shutil.rmtree(snapshot / WORK_DIRECTORY, ignore_errors=True)
        snapshots.remove_linked_files(snapshot)
    shutil.rmtree(root / WORK_DIRECTORY, ignore_errors=True)
