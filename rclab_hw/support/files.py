"""File utilities: overwrite protection, atomic writes, locking and format versions."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import gettempdir
from typing import Any
from uuid import uuid4

from rclab_hw.errors import DataError, OutputError
from rclab_hw.support.wording import option

StrPath = str | os.PathLike[str]

MAX_JSON_BYTES = 16 << 20
_LOCK_TIMEOUT_S = 0.5  # Outlasts another command's brief test of the lock.


def validate_output_path(path: StrPath, force: bool, *inputs: StrPath | None) -> None:
    """Raise OutputError if `path` exists without `force`, is locked, or is one of `inputs`.

    Also raise if it is not writable. Call this before slow work.
    """
    if any(
        input_path and os.path.realpath(input_path) == os.path.realpath(path)
        for input_path in inputs
    ):
        raise OutputError(f"{path} is also an input. Choose another name for the output.")
    with translate_write_errors(path):
        if not Path(path).exists():
            directory = next(parent for parent in Path(path).absolute().parents if parent.exists())
            if not (directory.is_dir() and os.access(directory, os.W_OK)):
                raise OutputError(
                    f"Cannot write {path}: {directory} is not a writable directory. Choose another "
                    "path."
                )
        elif Path(path).is_file():
            _validate_replaceable(path, force)
        else:
            raise OutputError(
                f"Cannot write {path}: it is a directory or a device. Specify a file path."
            )


def _validate_replaceable(path: StrPath, force: bool) -> None:
    with lock_for_writing(path):
        if not force:
            raise OutputError(
                f"{path} exists. Choose another name, or replace it with {option('force', True)}."
            )


@contextmanager
def lock_for_writing(path: StrPath, activity: str = "recorded") -> Iterator[None]:
    """Lock `path` against other rclab writers until the block ends or the process exits.

    The lock file is in the temporary directory, because locking `path` would block HDF5 readers.
    """
    from filelock import FileLock, Timeout

    path_digest = hashlib.sha256(os.fsencode(os.path.normcase(os.path.realpath(path)))).hexdigest()
    lock_path = Path(gettempdir(), f"rclab-{path_digest[:32]}.lock")
    lock = FileLock(lock_path, mode=0o666)  # Other users must be able to acquire it later.
    try:
        lock.acquire(_LOCK_TIMEOUT_S)
    except Timeout:
        raise OutputError(
            f"{path} is being {activity}. Wait for that process, stop it, or choose another name."
        ) from None
    except OSError as error:
        raise OutputError(f"Cannot lock {path} through {lock_path}: {error.strerror}.") from error
    try:
        yield
    finally:
        with suppress(OSError):  # On Windows, releasing deletes it.
            lock_path.unlink()
        lock.release()


@contextmanager
def create_atomically(path: StrPath, force: bool) -> Iterator[Path]:
    """Yield a temporary path that is renamed to `path` only if the block succeeds."""
    validate_output_path(path, force)
    with replace_atomically(path) as temporary_path:
        yield temporary_path
        validate_output_path(path, force=True)  # A recording may have started meanwhile.


@contextmanager
def replace_atomically(path: StrPath) -> Iterator[Path]:
    """Like `create_atomically`, for a caller that already holds `lock_for_writing`."""
    path = Path(path)
    temporary_path = path.parent / f".{uuid4().hex[:12]}{path.suffix}"
    with translate_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary_path
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)


@contextmanager
def translate_write_errors(path: StrPath) -> Iterator[None]:
    """Turn an OSError inside the block into an OutputError about `path`."""
    try:
        yield
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise OutputError(f"Cannot write {path}: {reason}.") from error


@contextmanager
def translate_read_errors(path: StrPath, description: str) -> Iterator[Path]:
    """Translate any exception raised inside the block into a DataError about `path`."""
    with translate_parse_errors(path, description):
        if not Path(path).exists():
            raise DataError(f"{path} does not exist. Specify the path of {description}.")
        yield Path(path)


@contextmanager
def translate_parse_errors(origin: object, description: str) -> Iterator[None]:
    try:
        yield
    except DataError:
        raise
    except Exception as error:  # Parsers raise nearly every built-in type on corrupt input.
        reason = f"{error}".partition("\n")[0][:200] or type(error).__name__
        raise DataError(f"Cannot read {origin} as {description}: {reason}") from error


def validate_format_version(path: StrPath, version: object, newest_version: int) -> None:
    """Raise DataError unless `version` is an integer from 1 to `newest_version`."""
    if not str(version).isdecimal():
        raise DataError(
            f"{path} is corrupt: format_version is {str(version)[:40]!r}; expected an integer."
        )
    if not 1 <= int(str(version)) <= newest_version:
        raise DataError(
            f"{path} has format version {version}, but this rclab reads up to {newest_version}. "
            "Upgrade rclab."
        )


def read_json(path: StrPath, description: str, newest_version: int) -> dict[str, Any]:
    """Read a versioned JSON file, and return all fields except `format_version`."""
    with translate_read_errors(path, description) as file:
        if file.stat().st_size > MAX_JSON_BYTES:
            raise ValueError(f"it is larger than {MAX_JSON_BYTES >> 20} MB")
        fields = json.loads(file.read_bytes())
        if not isinstance(fields, dict) or "format_version" not in fields:
            raise ValueError("it has no format_version")
        validate_format_version(path, fields.pop("format_version"), newest_version)
        return fields


def write_texts(directory: Path, texts: Mapping[str, str]) -> None:
    """Write or replace files. The keys of `texts` are paths relative to `directory`."""
    for name, text in texts.items():
        with create_atomically(directory / name, force=True) as temporary_path:
            temporary_path.write_text(text, encoding="utf-8")


def write_json(path: StrPath, fields: dict[str, Any], version: int, force: bool) -> None:
    """Write a JSON object with one field per line, so that large tables stay on one line."""
    lines = [
        f"  {json.dumps(name)}: {json.dumps(value)}"
        for name, value in ({"format_version": version} | fields).items()
    ]
    with create_atomically(path, force) as temporary_path:
        temporary_path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
