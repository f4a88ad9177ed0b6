"""All transitions of a job's status. Each is one transaction, so any process may be killed."""

import json
import os
import platform
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from time import time
from typing import Any
from uuid import uuid4

import psutil
import sqlalchemy as sql

from rclab_hw.errors import UsageError
from rclab_hw.sweep.database import IS_PLANNED, Database, coordinators, jobs, sweep
from rclab_hw.sweep.jobs import RETRYABLE, UNFINISHED, Job, Outcome, Stage, Status

LEASE_S = 60
"""A coordinator that sends no heartbeat for this long loses its jobs."""
ANY_DIRECTORY = "*"
_MAX_KEYS_PER_QUERY = 900
_PARENT_FAILED_MESSAGE = "A job that it depends on failed or was cancelled."
_REOPEN_VALUES = {"status": Status.OPEN, "coordinator": None, "worker": None, "started_s": None}
_RESET_VALUES = _REOPEN_VALUES | {"attempts": 0, "finished_s": None, "error": None}


class JobQueue:
    """One coordinator's access to the job database."""

    def __init__(self, database: Database, plan_key: str, directory_key: str) -> None:
        self.coordinator_id = uuid4().hex[:20]
        self._database, self._plan_key, self._directory_key = database, plan_key, directory_key
        is_running = jobs.c.status == Status.RUNNING
        self._is_claimed = is_running & (jobs.c.coordinator == self.coordinator_id)

    def register_plan(self, name: str, source: str, planned_jobs: Collection[Job]) -> None:
        """Make `planned_jobs` the sweep's jobs, in order. Existing jobs keep their status."""
        with self._database.begin_write() as connection:
            stored_sweep = connection.execute(sweep.select()).one()
            if stored_sweep.name not in (None, name):
                raise UsageError(
                    f"The job database {self._database.public_url} contains the sweep "
                    f"'{stored_sweep.name}', not '{name}'. "
                    "Use another output directory or database."
                )
            if stored_sweep.plan != self._plan_key:
                connection.execute(
                    sweep.update().values(name=name, source=source, plan=self._plan_key)
                )
                self._write_plan(connection, planned_jobs)

    def send_heartbeat(self, workers: Mapping[str, Any]) -> list[str]:
        """Renew the lease, reopen the jobs of dead coordinators, and return their IDs."""
        values = {
            "coordinator": self.coordinator_id,
            "folder": self._directory_key,
            "heard_s": time(),
            "host": platform.node(),
            "pid": os.getpid(),
            "workers": json.dumps(workers),
        }
        with self._database.begin_write() as connection:
            connection.execute(coordinators.delete().filter_by(coordinator=self.coordinator_id))
            connection.execute(coordinators.insert(), values)
            rows = connection.execute(coordinators.select()).all()
            dead_ids = [row.coordinator for row in rows if not is_alive(row)]
            for coordinator_id in dead_ids:
                _remove_coordinator(connection, coordinator_id)
        return dead_ids

    def unregister_coordinator(self) -> None:
        with self._database.begin_write() as connection:
            _remove_coordinator(connection, self.coordinator_id)

    def claim_jobs(self, stage: Stage, max_count: int) -> list[str]:
        """Claim the next open jobs of `stage` whose input is in this output directory."""
        directory_key = ANY_DIRECTORY if stage is Stage.RESERVOIR else self._directory_key
        query = (
            sql.select(jobs.c.job)
            .filter_by(status=Status.OPEN, stage=stage, folder=directory_key)
            .where(self._build_plan_filter())
            .order_by(jobs.c.position)
            .limit(max_count)
        )
        with self._database.begin_write() as connection:
            keys = list(connection.scalars(query))
            values = {"status": Status.RUNNING, "coordinator": self.coordinator_id}
            _update_jobs(connection, jobs.c.job, keys, values | {"started_s": time()})
        return keys

    def filter_claimed(self, keys: Iterable[str]) -> set[str]:
        """Return the `keys` that this coordinator still has claimed."""
        with self._database.begin_read() as connection:
            return {row.job for row in _select_jobs(connection, jobs.c.job, keys, self._is_claimed)}

    def filter_unfinished(self, keys: Iterable[str]) -> set[str]:
        """Return the `keys` that are open or running."""
        with self._database.begin_read() as connection:
            rows = _select_jobs(connection, jobs.c.job, keys, jobs.c.status.in_(UNFINISHED))
            return {row.job for row in rows}

    def filter_fully_analyzed(self, keys: Collection[str]) -> set[str]:
        """Return the `keys` whose children have all succeeded."""
        is_pending = (jobs.c.plan == self._plan_key) & (jobs.c.status != Status.SUCCESSFUL)
        with self._database.begin_read() as connection:
            pending_children = _select_jobs(connection, jobs.c.parent, keys, is_pending)
        return set(keys) - {child.parent for child in pending_children}

    def set_worker(self, keys: Iterable[str], worker: str) -> None:
        with self._database.begin_write() as connection:
            _update_jobs(connection, jobs.c.job, keys, {"worker": worker}, self._is_claimed)

    def release_jobs(self, keys: Iterable[str]) -> None:
        """Reopen claimed jobs without counting an attempt."""
        with self._database.begin_write() as connection:
            _update_jobs(connection, jobs.c.job, keys, _REOPEN_VALUES, self._is_claimed)

    def finish_jobs(self, outcomes: Mapping[str, Outcome], max_attempts: int) -> None:
        """Store the outcomes of claimed jobs. A failed job reopens until `max_attempts`."""
        with self._database.begin_write() as connection:
            rows = []
            for job in _select_jobs(connection, jobs.c.job, outcomes, self._is_claimed):
                outcome, attempt_count = outcomes[job.job], job.attempts + 1
                failure_status = Status.OPEN if attempt_count < max_attempts else Status.ERROR
                status = Status.SUCCESSFUL if outcome.error is None else failure_status
                values = {name: value for name, value in vars(outcome).items() if name in jobs.c}
                rows.append(values | {"key": job.job, "status": status, "attempts": attempt_count})
            _update_rows(connection, rows)

            successful_keys = [row["key"] for row in rows if row["status"] is Status.SUCCESSFUL]
            failed_keys = [row["key"] for row in rows if row["status"] is Status.ERROR]
            _update_jobs(
                connection, jobs.c.parent, successful_keys, {"folder": self._directory_key}
            )
            _cancel_descendants(connection, failed_keys)

    def reset_job(self, key: str) -> None:
        """Reopen a successful job whose file is missing. Its children wait for it again."""
        is_successful = jobs.c.status == Status.SUCCESSFUL
        with self._database.begin_write() as connection:
            _update_jobs(connection, jobs.c.job, [key], _RESET_VALUES, is_successful)
            _update_jobs(connection, jobs.c.parent, [key], _REOPEN_VALUES, self._is_claimed)
            _update_jobs(connection, jobs.c.parent, [key], {"folder": None})
            if _select_jobs(connection, jobs.c.job, [key], jobs.c.status.in_(RETRYABLE)):
                _cancel_descendants(connection, [key])

    def adopt_orphaned_jobs(self) -> None:
        """Reassign to this output directory the open jobs whose directory has no coordinator."""
        with self._database.begin_write() as connection:
            active_keys = [ANY_DIRECTORY, *connection.scalars(sql.select(coordinators.c.folder))]
            statement = jobs.update().filter_by(plan=self._plan_key, status=Status.OPEN)
            statement = statement.where(jobs.c.folder.not_in(active_keys))
            connection.execute(statement, {"folder": self._directory_key})

    def count_unfinished(self) -> int:
        """Count the open and running jobs. The count is 0 once a newer plan is registered."""
        is_unfinished = jobs.c.status.in_(UNFINISHED)
        query = sql.select(sql.func.count()).where(self._build_plan_filter(), is_unfinished)
        with self._database.begin_read() as connection:
            return connection.scalar(query) or 0

    def _build_plan_filter(self) -> sql.ColumnElement[bool]:
        is_current = sql.select(sweep.c.plan).scalar_subquery() == self._plan_key
        return (jobs.c.plan == self._plan_key) & is_current

    def _write_plan(self, connection: sql.Connection, planned_jobs: Collection[Job]) -> None:
        stored_jobs = connection.execute(sql.select(jobs.c.job, jobs.c.status))
        statuses = {job.job: job.status for job in stored_jobs}
        updated_rows, new_rows = [], []
        for position, job in enumerate(planned_jobs):
            row = {"plan": self._plan_key, "position": position}
            row |= {"parameters": job.parameters, "priority": job.priority}
            if job.key in statuses:
                updated_rows.append(row | {"key": job.key})
                continue
            directory_key = None if job.parent else ANY_DIRECTORY
            if statuses.get(job.parent) == Status.SUCCESSFUL:
                directory_key = self._directory_key
            row |= {"job": job.key, "stage": job.stage, "parent": job.parent, "name": job.name}
            new_rows.append(row | {"status": Status.OPEN, "folder": directory_key})
        _update_rows(connection, updated_rows)
        if new_rows:
            connection.execute(jobs.insert(), new_rows)
        failed_keys = [key for key, status in statuses.items() if status in RETRYABLE]
        _cancel_descendants(connection, failed_keys)


def is_alive(coordinator: sql.Row[Any]) -> bool:
    if time() - coordinator.heard_s > LEASE_S:
        return False
    if coordinator.host != platform.node():
        return True
    try:
        return bool(psutil.Process(coordinator.pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def cancel_jobs(database: Database, prefixes: Sequence[str] = ()) -> int:
    """Cancel the unfinished jobs that match `prefixes` (default: all), and their descendants."""
    with database.begin_write() as connection:
        keys = _find_keys(connection, prefixes, UNFINISHED)
        values = {"status": Status.CANCELLED, "finished_s": time()}
        _update_jobs(connection, jobs.c.job, keys, values)
        return len(keys) + _cancel_descendants(connection, keys)


def retry_jobs(database: Database, prefixes: Sequence[str] = ()) -> int:
    """Reopen the matching failed or cancelled jobs, with their ancestors and descendants."""
    is_retryable = jobs.c.status.in_(RETRYABLE)
    with database.begin_write() as connection:

        def select_retryable(column: sql.Column[Any], keys: list[str]) -> list[sql.Row[Any]]:
            return _select_jobs(connection, column, keys, is_retryable)

        ancestors = descendants = _find_keys(connection, prefixes, RETRYABLE)
        keys = set(ancestors)
        while ancestors or descendants:
            parents = [row.parent for row in select_retryable(jobs.c.job, ancestors)]
            ancestors = [row.job for row in select_retryable(jobs.c.job, parents)]
            descendants = [row.job for row in select_retryable(jobs.c.parent, descendants)]
            keys.update(ancestors, descendants)
        _update_jobs(connection, jobs.c.job, keys, _RESET_VALUES)
        return len(keys)


def _find_keys(
    connection: sql.Connection, prefixes: Sequence[str], statuses: Sequence[Status]
) -> list[str]:
    query = sql.select(jobs.c.job).where(IS_PLANNED, jobs.c.status.in_(statuses))
    keys = connection.scalars(query).all()
    for prefix in prefixes:
        match_count = sum(key.startswith(prefix) for key in keys)
        if match_count != 1:
            raise UsageError(
                f"The prefix '{prefix}' matches {match_count} {' or '.join(statuses)} jobs; "
                "expected exactly one. rclab sweep status lists job keys."
            )
    return [key for key in keys if not prefixes or key.startswith(tuple(prefixes))]


def _cancel_descendants(connection: sql.Connection, keys: Sequence[str]) -> int:
    if not keys:
        return 0
    children = _select_jobs(connection, jobs.c.parent, keys, jobs.c.status == Status.OPEN)
    child_keys = [child.job for child in children]
    values = {"status": Status.CANCELLED, "error": _PARENT_FAILED_MESSAGE}
    _update_jobs(connection, jobs.c.job, child_keys, values)
    return len(child_keys) + _cancel_descendants(connection, child_keys)


def _remove_coordinator(connection: sql.Connection, coordinator_id: str) -> None:
    connection.execute(coordinators.delete().filter_by(coordinator=coordinator_id))
    statement = jobs.update().filter_by(status=Status.RUNNING, coordinator=coordinator_id)
    connection.execute(statement, _REOPEN_VALUES)


def _split_keys(keys: Iterable[str]) -> Iterator[list[str]]:
    key_list = list(keys)
    for start in range(0, len(key_list), _MAX_KEYS_PER_QUERY):
        yield key_list[start : start + _MAX_KEYS_PER_QUERY]


def _select_jobs(
    connection: sql.Connection, column: sql.Column[Any], keys: Iterable[str], *conditions: Any
) -> list[sql.Row[Any]]:
    query = sql.select(jobs.c.job, jobs.c.parent, jobs.c.attempts).where(*conditions)
    rows: list[sql.Row[Any]] = []
    for chunk in _split_keys(keys):
        rows.extend(connection.execute(query.where(column.in_(chunk))))
    return rows


def _update_jobs(
    connection: sql.Connection,
    column: sql.Column[Any],
    keys: Iterable[str],
    values: Mapping[str, Any],
    *conditions: Any,
) -> None:
    for chunk in _split_keys(keys):
        connection.execute(jobs.update().where(column.in_(chunk), *conditions), values)


def _update_rows(connection: sql.Connection, rows: list[dict[str, Any]]) -> None:
    """Update each job named by a row's `key` with that row's other values."""
    if rows:
        connection.execute(jobs.update().where(jobs.c.job == sql.bindparam("key")), rows)
