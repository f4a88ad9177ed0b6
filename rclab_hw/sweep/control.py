"""Query, cancel and retry a sweep's jobs from any process."""

import json
from collections.abc import Mapping, Sequence
from time import time
from typing import Any

import sqlalchemy as sql

from rclab_hw.support.files import StrPath
from rclab_hw.sweep.database import IS_PLANNED, Database, jobs, sweep
from rclab_hw.sweep.job_errors import get_error_message, get_error_origin
from rclab_hw.sweep.job_queue import cancel_jobs, retry_jobs
from rclab_hw.sweep.job_status import build_count_query, build_status_column, read_live_coordinators
from rclab_hw.sweep.jobs import Stage, Status
from rclab_hw.sweep.output_directory import open_database

MAX_LISTED_JOBS = 20


def status(folder: StrPath, *, ledger: str | None = None) -> dict[str, Any]:
    """Return the job counts, the workers, a sample of running jobs, and the errors."""
    with open_database(folder, ledger) as database:
        return read_overview(database)


def cancel(
    folder: StrPath, keys: Sequence[str] = (), *, ledger: str | None = None
) -> dict[str, Any]:
    """Cancel the unfinished jobs with these `keys` or key prefixes (default: all)."""
    with open_database(folder, ledger) as database:
        cancelled_count = cancel_jobs(database, keys)
        return read_summary(database) | {"cancelled_now": cancelled_count}


def retry(
    folder: StrPath, keys: Sequence[str] = (), *, ledger: str | None = None
) -> dict[str, Any]:
    """Reopen the failed or cancelled jobs with these `keys` or key prefixes (default: all)."""
    with open_database(folder, ledger) as database:
        reopened_count = retry_jobs(database, keys)
        return read_summary(database) | {"reopened": reopened_count}


def read_summary(database: Database) -> dict[str, Any]:
    """Count the jobs by stage and effective status."""
    with database.begin_read() as connection:
        sweep_row = connection.execute(sweep.select()).one()
        live_coordinators = read_live_coordinators(connection)
        rows = connection.execute(build_count_query(live_coordinators)).all()
    stages = {stage.value: {status.value: 0 for status in Status} for stage in Stage}
    for stage, job_status, job_count in rows:
        stages[stage][job_status] += job_count
    totals = {status.value: sum(row[status] for row in stages.values()) for status in Status}
    return {
        "source": sweep_row.source,
        "name": sweep_row.name,
        "state": _derive_state(totals, bool(live_coordinators)),
        "jobs": totals,
        "stages": stages,
    }


def read_overview(database: Database) -> dict[str, Any]:
    """Add the workers, the running jobs and the errors to the summary."""
    report = read_summary(database)
    with database.begin_read() as connection:
        live_coordinators = read_live_coordinators(connection)
        workers: dict[str, Any] = {}
        for coordinator_workers in live_coordinators.values():
            workers |= coordinator_workers
        is_running = build_status_column(live_coordinators) == Status.RUNNING
        return report | {
            "plan": connection.scalar(sql.select(sweep.c.plan)),
            "coordinators": len(live_coordinators),
            "workers": workers,
            "running": _list_jobs(connection, Status.RUNNING, is_running),
            "errors": _list_jobs(connection, Status.ERROR),
            "error_groups": _group_errors(connection),
        }


def _derive_state(totals: Mapping[str, int], has_coordinator: bool) -> str:
    if totals[Status.OPEN] or totals[Status.RUNNING]:
        return "running" if has_coordinator else "stopped"
    if totals[Status.ERROR]:
        return "failed"
    return "cancelled" if totals[Status.CANCELLED] else "finished"


def _group_errors(connection: sql.Connection) -> list[dict[str, Any]]:
    """Group the failed jobs by exception type and source line, largest group first.

    A group has the fields of its first job, and `origin`, `count` and `jobs`.
    """
    query = sql.select(jobs).where(IS_PLANNED).filter_by(status=Status.ERROR)
    groups: dict[str, dict[str, Any]] = {}
    for row in connection.execute(query.order_by(jobs.c.position)):
        job, origin = _describe_job(row), get_error_origin(row.error)
        group = groups.setdefault(origin, job | {"origin": origin, "count": 0, "jobs": []})
        group["count"] += 1
        group["jobs"].append(job | {"error": get_error_message(row.error)})
    return sorted(groups.values(), key=lambda group: -group["count"])


def _list_jobs(
    connection: sql.Connection, status: Status, *conditions: Any
) -> list[dict[str, Any]]:
    query = jobs.select().where(IS_PLANNED, *conditions).filter_by(status=status)
    return [_describe_job(row) for row in connection.execute(query.limit(MAX_LISTED_JOBS))]


def _describe_job(row: sql.Row[Any]) -> dict[str, Any]:
    return {
        "job": row.job,
        "stage": row.name if row.stage == Stage.ANALYSIS else row.stage,
        "parameters": json.loads(row.parameters),
        "worker": row.worker,
        "attempts": row.attempts,
        "seconds": (time() if row.status == Status.RUNNING else row.finished_s) - row.started_s,
        "error": row.error,
    }
