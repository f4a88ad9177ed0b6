"""A sweep's output directory, whose manifest names the job database."""

import hashlib
import platform
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import sqlalchemy as sql

from rclab_hw.errors import DataError, OutputError, UsageError
from rclab_hw.support.files import StrPath, read_json, validate_format_version, write_json
from rclab_hw.support.wording import option
from rclab_hw.sweep.database import (
    DATABASE_FORMAT_VERSION,
    Database,
    format_public_url,
    parse_url,
    sweep,
)

MANIFEST_FORMAT_VERSION = 1
_MANIFEST_FILE, _SQLITE_FILE = "sweep.json", "ledger.sqlite"


def compute_directory_key(directory: Path) -> str:
    """Return a key that distinguishes `directory` from other output directories, on any host."""
    return hashlib.sha256(f"{platform.node()}:{directory.resolve()}".encode()).hexdigest()[:20]


def get_creation_time_ns(directory: StrPath) -> int:
    """Return a time that distinguishes `directory` from a deleted one with the same path."""
    return Path(directory, _MANIFEST_FILE).stat().st_mtime_ns


@contextmanager
def open_database(
    directory: StrPath, database_url: str | None = None, *, create: bool = False
) -> Iterator[Database]:
    """Open the job database of `directory`.

    `database_url` selects the database of a new directory, or supplies an existing one's password.
    """
    directory = Path(directory)
    url = parse_url(database_url) if database_url else None
    public_url = format_public_url(url) if url else None
    is_new = not (directory / _MANIFEST_FILE).exists()
    if not is_new:
        stored_url = _read_stored_url(directory, public_url)
        url = url or stored_url
    elif create:
        _create_directory(directory)
    else:
        raise DataError(
            f"{directory} contains no sweep. Start one with: rclab sweep run FILE -o {directory}"
        )

    url = url or sql.URL.create("sqlite", database=str(directory.absolute() / _SQLITE_FILE))
    with closing(Database(url)) as database:
        if create:
            database.create_tables()
        with database.begin_read() as connection:
            version = connection.scalar(sql.select(sweep.c.format_version))
        validate_format_version(database.public_url, version, DATABASE_FORMAT_VERSION)
        if is_new:
            manifest = {"ledger": public_url}
            write_json(directory / _MANIFEST_FILE, manifest, MANIFEST_FORMAT_VERSION, force=True)
        yield database


def _read_stored_url(directory: Path, requested_url: str | None) -> sql.URL | None:
    """Return the manifest's URL, or None for the default SQLite file. Reject a different URL."""
    manifest = read_json(directory / _MANIFEST_FILE, "a sweep manifest", MANIFEST_FORMAT_VERSION)
    stored_url = manifest.get("ledger")
    if requested_url and requested_url != stored_url:
        raise UsageError(
            f"{directory} uses the job database {stored_url or _SQLITE_FILE}, not {requested_url}. "
            f"Omit {option('ledger')}."
        )
    return parse_url(str(stored_url)) if stored_url else None


def _create_directory(directory: Path) -> None:
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"Cannot create the directory {directory}: {error.strerror}.") from error
