"""rclab demo"""

from pathlib import Path
from typing import Annotated

import typer

from rclab_hw.cli.options import Force, Json
from rclab_hw.cli.output import open_progress_bar, print_report

commands = typer.Typer()


@commands.command()
def demo(
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", help="Output directory. Default: a new rclab-demo."),
    ] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Classify handwritten digits on the simulated board, in seconds."""
    from rclab_hw.workflows.demo import run_demo

    with open_progress_bar() as progress:
        report = run_demo(out, force=force, progress=progress)
    print_report(report, as_json)
