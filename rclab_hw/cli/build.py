"""rclab build, rclab flash"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from rclab_hw.cli.options import DesignFile, Force, Json, Output
from rclab_hw.cli.output import open_progress_bar, print_report

commands = typer.Typer()

BoardName = Annotated[str, Option(metavar="de2-115|ulx3s-85f", help="The FPGA board.")]


@commands.command()
def build(
    design_file: DesignFile,
    out: Output,
    board: BoardName = "de2-115",
    link: Annotated[
        str, Option(metavar="async|sync|uart", help="The host interface to the FT232H.")
    ] = "async",
    baud: Annotated[int, Option(help="The UART's baud rate.")] = 12_000_000,
    seed: Annotated[int, Option(help="The placer's seed.")] = 1,
    compile: Annotated[bool, Option(help="Run the board's toolchain on the project.")] = True,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write a project for a board, and compile it."""
    from rclab_hw import boards

    with open_progress_bar() as progress:
        report = boards.build(
            design_file,
            out,
            board=board,
            link=link,
            baud=baud,
            seed=seed,
            compile=compile,
            force=force,
            progress=progress,
        )
    print_report(report, as_json)


@commands.command()
def flash(
    project: Annotated[Path, Argument(metavar="DIR", help="A project directory from rclab build.")],
    cable: Annotated[str | None, Option(help="The programmer's name for the JTAG cable.")] = None,
    as_json: Json = False,
) -> None:
    """Check a compiled project, and load it into the board."""
    from rclab_hw import boards

    print_report(boards.flash(project, cable=cable), as_json)
