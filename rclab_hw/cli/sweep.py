"""rclab sweep"""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from rclab_hw.cli.options import Force, Json, OptionalOutput
from rclab_hw.cli.output import open_progress_bar, print_report
from rclab_hw.errors import UsageError
from rclab_hw.support import termination

commands = typer.Typer(
    name="sweep", help="Create, record and analyse many reservoirs.", no_args_is_help=True
)

OutputDirectory = Annotated[Path, Argument(metavar="DIR", help="A sweep's output directory.")]
JobKeys = Annotated[list[str] | None, Argument(help="Job keys or key prefixes. Default: all jobs.")]
DatabaseUrl = Annotated[
    str | None,
    Option(
        "--ledger",
        metavar="URL",
        help="The job database, as mysql://USER@HOST/DATABASE. Default: SQLite in DIR.",
    ),
]


@commands.command()
@termination.interrupt_on_termination()  # SIGTERM must also delete the workers' data.
def run(
    file: Annotated[Path, Argument(help="A sweep file (TOML).")],
    out: OptionalOutput = None,
    dry_run: Annotated[
        bool,
        Option("--dry-run", help="Only validate the file, and report job counts and disk usage."),
    ] = False,
    workers: Annotated[
        int | None, Option(help="Local worker processes. Default: one per core.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler, instead of local workers.")
    ] = None,
    ledger: DatabaseUrl = None,
    as_json: Json = False,
) -> None:
    """Run the unfinished jobs of a sweep."""
    from rclab_hw import sweep

    with open_progress_bar() as progress, redirect_stdout(sys.stderr):  # The user's code may print.
        if dry_run:
            report = sweep.dry_run(file, progress=progress)
        elif not out:
            raise UsageError("Specify the output directory with -o, or use --dry-run.")
        else:
            report = sweep.run_sweep(
                file, out, scheduler=scheduler, workers=workers, ledger=ledger, progress=progress
            )
    _show_report(report, as_json)
    if error_count := report["jobs"].get("error"):
        sys.exit(f"Error: {error_count} of the jobs failed. For details: rclab sweep status {out}")


@commands.command()
def status(directory: OutputDirectory, ledger: DatabaseUrl = None, as_json: Json = False) -> None:
    """Count the jobs by status, and list workers, running jobs and errors."""
    from rclab_hw import sweep

    _show_report(sweep.status(directory, ledger=ledger), as_json)


@commands.command()
def serve(
    directory: OutputDirectory,
    port: Annotated[int, Option(min=0, max=65535, help="0 selects a free port.")] = 8750,
    ledger: DatabaseUrl = None,
) -> None:
    """Serve a live, read-only status page on 127.0.0.1."""
    from rclab_hw.sweep.page import open_page_server

    with open_page_server(directory, port, database_url=ledger) as server:
        print(f"Serving http://{server.host}:{server.port}/ until Ctrl-C.", flush=True)
        server.serve_forever()


@commands.command()
def cancel(
    directory: OutputDirectory,
    jobs: JobKeys = None,
    ledger: DatabaseUrl = None,
    as_json: Json = False,
) -> None:
    """Cancel open and running jobs."""
    from rclab_hw import sweep

    _show_report(sweep.cancel(directory, jobs or (), ledger=ledger), as_json)


@commands.command()
def retry(
    directory: OutputDirectory,
    jobs: JobKeys = None,
    ledger: DatabaseUrl = None,
    as_json: Json = False,
) -> None:
    """Reopen failed and cancelled jobs, for a running sweep or the next rclab sweep run."""
    from rclab_hw import sweep

    _show_report(sweep.retry(directory, jobs or (), ledger=ledger), as_json)


@commands.command()
def export(
    directory: OutputDirectory,
    out: Annotated[Path, Option("--out", "-o", help="A .csv, or a .png, .svg or .pdf.")],
    figure: Annotated[
        str | None, Option(help="A figure of rclab analyze, such as consistency.")
    ] = None,
    y: Annotated[str | None, Option(help="A result to plot, such as train.accuracy.")] = None,
    x: Annotated[str | None, Option(help="Default: the parameter with the most values.")] = None,
    by: Annotated[str | None, Option(help="The parameter that sets the colour.")] = None,
    log_x: Annotated[bool, Option("--log-x", help="A logarithmic x axis.")] = False,
    log_y: Annotated[bool, Option("--log-y", help="A logarithmic y axis.")] = False,
    ledger: DatabaseUrl = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write the results as CSV, or plot them."""
    from rclab_hw import sweep

    report = sweep.export(
        directory,
        out,
        figure=figure,
        x=x,
        y=y,
        by=by,
        log_x=log_x,
        log_y=log_y,
        ledger=ledger,
        force=force,
    )
    print_report(report, as_json)


def _show_report(report: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        return print_report(report, as_json)
    lines = dict(report, jobs=_format_counts(report["jobs"]))
    lines["stages"] = {stage: _format_counts(counts) for stage, counts in report["stages"].items()}
    if "workers" in report:
        lines["workers"] = list(report["workers"]) or None
        del lines["plan"], lines["error_groups"]
        lines["running"] = {job["job"]: _format_job(job) for job in report["running"]} or None
        lines["errors"] = dict(_format_error_groups(report["error_groups"])) or None
    return print_report(lines, as_json)


def _format_counts(status_counts: Mapping[str, int]) -> str:
    texts = [f"{count:,} {status}" for status, count in status_counts.items() if count]
    return ", ".join(texts) or "none"


def _format_error_groups(groups: Sequence[Mapping[str, Any]]) -> Iterator[tuple[str, str]]:
    """Yield a heading for each group, followed by its jobs, as (label, text) pairs."""
    from rclab_hw.sweep.control import MAX_LISTED_JOBS

    for number, group in enumerate(groups, start=1):
        heading = f"{group['count']:,} × {group['origin']}"
        if group["count"] > MAX_LISTED_JOBS:
            heading += f" (the first {MAX_LISTED_JOBS} follow; --json lists all)"
        yield f"group {number}", heading
        for job in group["jobs"][:MAX_LISTED_JOBS]:
            yield job["job"], _format_job(job)


def _format_job(job: Mapping[str, Any]) -> str:
    point = " ".join(f"{name}={value}" for name, value in job["parameters"].items())
    reason = ": " + job["error"].partition("\n")[0] if job["error"] else ""
    return f"{job['stage']} at {point} on {job['worker'] or 'a worker'}{reason}"
