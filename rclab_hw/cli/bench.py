"""rclab bench"""

from dataclasses import asdict
from typing import Annotated

import typer

from rclab_hw.cli.options import Json
from rclab_hw.cli.output import open_progress_bar, print_report

commands = typer.Typer()


@commands.command()
def bench(
    suites: Annotated[
        list[str] | None,
        typer.Argument(
            help="boolean, readout, cli, gateware, ring, export, sequences, analysis, sweep, "
            "faults, gui; or all."
        ),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Use small problem sizes.")] = False,
    as_json: Json = False,
) -> None:
    """Benchmark rclab against other libraries on this machine."""
    from rclab_hw.benchmarks import describe_machine, format_markdown_table
    from rclab_hw.benchmarks.suites import run_suites

    with open_progress_bar() as progress:
        measurements = list(run_suites(suites, quick=quick, progress=progress))
    if as_json:
        rows = [asdict(row) | {"ratio": row.ratio} for row in measurements]
        print_report(
            {"source": "mock", "machine": describe_machine(), "measurements": rows}, as_json
        )
    else:
        print(f"{describe_machine()}\n\n{format_markdown_table(measurements)}")
