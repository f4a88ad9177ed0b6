"""The status of jobs and points, as every report shows it."""

import json
from collections.abc import Collection, Iterable
from typing import Any

import sqlalchemy as sql

from rclab_hw.sweep.database import IS_PLANNED, coordinators, jobs
from rclab_hw.sweep.job_queue import is_alive
from rclab_hw.sweep.jobs import Status

_PRECEDENCE = (Status.ERROR, Status.CANCELLED, Status.RUNNING, Status.OPEN, Status.SUCCESSFUL)


def read_live_coordinators(connection: sql.Connection) -> dict[str, dict[str, Any]]:
    """Return the workers of each live coordinator, by coordinator ID."""
    rows = filter(is_alive, connection.execute(coordinators.select()))
    return {row.coordinator: json.loads(row.workers) for row in rows}


def build_status_column(live_coordinators: Collection[str]) -> sql.ColumnElement[str]:
    """Return a job's effective status as an SQL expression.

    A killed coordinator leaves `running` in its jobs' rows. Those jobs are reported as open.
    """
    is_orphaned = (jobs.c.status == Status.RUNNING) & jobs.c.coordinator.not_in(live_coordinators)
    return sql.case((is_orphaned, Status.OPEN.value), else_=jobs.c.status).label("effective_status")


def build_count_query(live_coordinators: Collection[str]) -> sql.Executable:
    """Return a query for (stage, effective status, job count) rows, which the caller sums.

    Only running jobs depend on their coordinator. Counting the others from the index alone is
    about four times faster.
    """

    def build_status_count_query(
        status: sql.ColumnElement[str], stored_statuses: Collection[Status]
    ) -> Any:
        query = sql.select(jobs.c.stage, status, sql.func.count())
        query = query.where(IS_PLANNED, jobs.c.status.in_(stored_statuses))
        return query.group_by(status, jobs.c.stage)

    other_statuses = [status for status in Status if status is not Status.RUNNING]
    return sql.union_all(
        build_status_count_query(jobs.c.status, other_statuses),
        build_status_count_query(build_status_column(live_coordinators), [Status.RUNNING]),
    )


def combine_statuses(job_statuses: Iterable[str]) -> str:
    """Return the status of a point whose jobs have `job_statuses`."""
    return min(job_statuses, key=_PRECEDENCE.index)
