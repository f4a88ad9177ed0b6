"""The schema of the job database, and connections to it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import sleep
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Column, Double, Integer, String, Text
from sqlalchemy.dialects.mysql import MEDIUMTEXT
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from rclab_hw.errors import DataError, UsageError

DATABASE_FORMAT_VERSION = 1
PASSWORD_VARIABLE = "RCLAB_LEDGER_PASSWORD"
_PASSWORD_OPTIONS = ("password", "passwd", "ssl_key_password")
_CREATE_ATTEMPTS = 5
_CREATION_LOCK = "rclab_creates_a_ledger"
_LOCK_TIMEOUT_S = 60

_Key = String(20)
_LongText = Text().with_variant(MEDIUMTEXT(), "mysql", "mariadb")
_MYSQL_OPTIONS: dict[str, Any] = {"mysql_charset": "utf8mb4", "mysql_engine": "InnoDB"}
metadata = sql.MetaData()

sweep = sql.Table(
    "rclab_sweep",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("format_version", Integer, nullable=False),
    Column("name", Text),
    Column("source", String(16)),
    Column("plan", _Key, doc="The key of the current plan. Jobs of other plans are inactive."),
    **_MYSQL_OPTIONS,
)
jobs = sql.Table(
    "rclab_jobs",
    metadata,
    Column("job", _Key, primary_key=True),
    Column("stage", String(16), nullable=False),
    Column("parent", _Key, index=True),
    Column("name", Text, nullable=False),
    Column("parameters", _LongText, nullable=False),
    Column("plan", _Key, nullable=False),
    Column("priority", Integer, nullable=False),
    Column("position", Integer, nullable=False),
    Column("status", String(16), nullable=False),
    Column("folder", _Key, doc="The key of the directory with the parent's file, once it exists."),
    Column("coordinator", _Key),
    Column("worker", Text),
    Column("attempts", Integer, nullable=False, default=0),
    Column("started_s", Double),
    Column("finished_s", Double),
    Column("error", Text),
    Column("result", _LongText),
    sql.Index("rclab_jobs_in_order", "plan", "status", "stage", "folder", "position"),
    **_MYSQL_OPTIONS,
)
coordinators = sql.Table(
    "rclab_coordinators",
    metadata,
    Column("coordinator", _Key, primary_key=True),
    Column("folder", _Key, nullable=False),
    Column("host", Text, nullable=False),
    Column("pid", Integer, nullable=False),
    Column("heard_s", Double, nullable=False),
    Column("workers", _LongText, nullable=False),
    **_MYSQL_OPTIONS,
)
IS_PLANNED = jobs.c.plan == sql.select(sweep.c.plan).scalar_subquery()
"""Selects the jobs of the current plan."""


def parse_url(text: str) -> sql.URL:
    """Parse a job database URL. Error messages omit it, since it may contain a password."""
    try:
        if text.count("@") > 1:
            raise ValueError
        url = sql.make_url(text)
    except (SQLAlchemyError, ValueError):
        raise UsageError(
            "Cannot parse the job database URL. Use mysql://USER@HOST/DATABASE, and set the "
            f"password in {PASSWORD_VARIABLE}."
        ) from None
    backend = url.get_backend_name()
    if backend not in ("sqlite", "mysql", "mariadb") or not url.database:
        raise UsageError(
            "The job database URL must be sqlite:///FILE or mysql://USER@HOST/DATABASE."
        )
    if backend == "sqlite":
        return url.set(database=os.path.abspath(url.database))  # noqa: PTH100
    # SQLAlchemy's mysql dialect also supports MariaDB.
    return url.set(drivername="mysql+pymysql")


def format_public_url(url: sql.URL) -> str:
    public_url = url._replace(password=None).difference_update_query(_PASSWORD_OPTIONS)
    return public_url.render_as_string()


class Database:
    """Transactions on a job database. A driver error becomes a one-line DataError."""

    def __init__(self, url: sql.URL) -> None:
        self.public_url = format_public_url(url)
        if url.get_backend_name() == "sqlite":
            url = _adapt_to_read_only_directory(url)
            self._engine = sql.create_engine(url, connect_args={"timeout": _LOCK_TIMEOUT_S})
            sql.event.listen(self._engine, "connect", _configure_sqlite)
        else:
            url = url.set(password=url.password or os.environ.get(PASSWORD_VARIABLE))
            self._engine = sql.create_engine(
                url, isolation_level="READ COMMITTED", pool_pre_ping=True
            )

    def close(self) -> None:
        self._engine.dispose()

    def create_tables(self) -> None:
        """Create any missing tables. Another coordinator may be doing so concurrently."""
        for remaining_attempts in reversed(range(_CREATE_ATTEMPTS)):
            try:
                with self.begin_read() as connection:
                    if connection.dialect.name == "mysql":
                        # Inserting jobs while an index is being created would deadlock.
                        connection.execute(
                            sql.select(sql.func.get_lock(_CREATION_LOCK, _LOCK_TIMEOUT_S))
                        )
                    metadata.create_all(connection)
                    if not connection.scalar(sql.select(sweep.c.id)):
                        row = {"id": 1, "format_version": DATABASE_FORMAT_VERSION}
                        connection.execute(sweep.insert(), row)
                return
            except DataError:
                if not remaining_attempts:
                    raise
                sleep(0.1)
            finally:
                self._engine.dispose()  # Closing the connection releases the lock.

    @contextmanager
    def begin_read(self) -> Iterator[sql.Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except DBAPIError as error:
            reason = str(error.orig).partition("\n")[0][:200]
            if "Access denied" in reason:
                reason += f" Put the password in {PASSWORD_VARIABLE}."
            raise DataError(f"Cannot use the job database {self.public_url}: {reason}") from None

    @contextmanager
    def begin_write(self) -> Iterator[sql.Connection]:
        """Begin an exclusive transaction: every writer first locks the same row."""
        with self.begin_read() as connection:
            connection.execute(sweep.update().values(id=sweep.c.id))
            yield connection


def _adapt_to_read_only_directory(url: sql.URL) -> sql.URL:
    """Return an immutable URL if the SQLite file's directory is read-only.

    Otherwise SQLite creates a write-ahead log even to read. If a log exists, another process has
    the database open, and SQLite must read that log.
    """
    file = Path(str(url.database))
    if os.access(file.parent, os.W_OK) or Path(f"{file}-wal").exists():
        return url
    return url.set(database=file.as_uri(), query={"uri": "true", "mode": "ro", "immutable": "1"})


def _configure_sqlite(connection: Any, record: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")  # Readers do not block on a writer.
    connection.execute("PRAGMA synchronous = NORMAL")
