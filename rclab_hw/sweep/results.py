"""A sweep's results as a table, a CSV file or a figure."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import sqlalchemy as sql

from rclab_hw.errors import UsageError
from rclab_hw.support.figures import save_figure
from rclab_hw.support.files import StrPath, validate_output_path
from rclab_hw.support.tables import write_csv
from rclab_hw.support.wording import option
from rclab_hw.sweep import plots
from rclab_hw.sweep.database import IS_PLANNED, Database, jobs, sweep
from rclab_hw.sweep.job_errors import get_error_message
from rclab_hw.sweep.job_status import (
    build_status_column,
    combine_statuses,
    read_live_coordinators,
)
from rclab_hw.sweep.jobs import VERSION_KEY, Stage, Status
from rclab_hw.sweep.output_directory import open_database

_DEFAULT_VERSION = "0.1.0"  # The only release whose results have no version.
_JOB_COLUMNS = jobs.c["position", "job", "stage", "parent", "name", "parameters", "result", "error"]


class _JobRow(NamedTuple):
    """`_JOB_COLUMNS` and the effective status. Rows sort by `position`."""

    position: int
    key: str
    stage: str
    parent: str
    name: str
    parameters: str
    result: str | None
    error: str
    status: str


def load_results(folder: StrPath, *, ledger: str | None = None) -> pd.DataFrame:
    """Return a row per point: its parameters, status, and `analysis.value` for each result."""
    with open_database(folder, ledger) as database:
        return read_results(database)


def export(
    folder: StrPath,
    out: StrPath,
    *,
    figure: str | None = None,
    x: str | None = None,
    y: str | None = None,
    by: str | None = None,
    log_x: bool = False,
    log_y: bool = False,
    ledger: str | None = None,
    force: bool = False,
) -> dict[str, Any]:
    """Write the results to a .csv file, or plot a paper's `figure` or `y` against `x`."""
    validate_output_path(out, force)
    is_csv = Path(out).suffix.lower() == ".csv"
    has_plot_options = any((x, y, by, log_x, log_y))
    if sum((is_csv, bool(figure), has_plot_options)) > 1:
        raise UsageError(
            "A .csv output accepts no plot options, and an image accepts either "
            f"{option('figure')} or {option('y')}."
        )
    table = load_results(folder, ledger=ledger)
    if is_csv:
        write_csv(out, table, force=force)
    elif figure:
        save_figure(plots.plot_paper_figure(table, figure), out, force=force)
    else:
        save_figure(plots.plot_result(table, y, x, by, log_x=log_x, log_y=log_y), out, force=force)
    status_counts = table["status"].value_counts().to_dict()
    return {"source": plots.format_sources(table), "written": str(out), "points": status_counts}


def read_results(database: Database) -> pd.DataFrame:
    with database.begin_read() as connection:
        sweep_name = connection.scalar(sql.select(sweep.c.name))
        status_column = build_status_column(read_live_coordinators(connection))
        query = sql.select(*_JOB_COLUMNS, status_column).where(IS_PLANNED)
        rows = sorted(map(_JobRow._make, connection.execute(query)))

    reservoirs = {row.key: row for row in rows if row.stage == Stage.RESERVOIR}
    experiments = [row for row in rows if row.stage == Stage.EXPERIMENT]
    analyses: defaultdict[str, list[_JobRow]] = defaultdict(list)
    for row in rows:
        if row.stage == Stage.ANALYSIS:
            analyses[row.parent].append(row)

    names = pd.DataFrame({"sweep": [sweep_name] * len(experiments)})
    parameters = pd.DataFrame([json.loads(row.parameters) for row in experiments])
    points = [_build_point(reservoirs[row.parent], row, analyses[row.key]) for row in experiments]
    table = pd.concat([names, parameters, pd.DataFrame(points)], axis=1)
    table.attrs = {"parameters": list(parameters)}
    return table


def _build_point(
    reservoir: _JobRow, experiment: _JobRow, analyses: list[_JobRow]
) -> dict[str, Any]:
    """Return the columns of one point, apart from its parameters."""
    point_jobs = [experiment, *analyses]
    if experiment.status != Status.SUCCESSFUL:  # Other points may have reopened a shared reservoir.
        point_jobs.append(reservoir)
    errors = [get_error_message(job.error) for job in point_jobs if job.status == Status.ERROR]
    recording = json.loads(experiment.result or "{}")
    versions = {recording.get(VERSION_KEY, _DEFAULT_VERSION)} if experiment.result else set()
    results: dict[str, Any] = {}
    for analysis in analyses:
        if analysis.result:
            values = json.loads(analysis.result)
            versions.add(values.pop(VERSION_KEY, _DEFAULT_VERSION))
            results.update(_flatten_values(analysis.name, values))
    return {
        "status": combine_statuses(job.status for job in point_jobs),
        "source": recording.get("source"),
        "run": experiment.name,
        VERSION_KEY: " and ".join(sorted(versions)) or None,
        "error": errors[0] if errors else None,
        **results,
    }


def _flatten_values(prefix: str, values: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _flatten_values(f"{prefix}.{name}", value)
        else:
            yield f"{prefix}.{name}", value
