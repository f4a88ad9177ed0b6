"""The root command, which registers all subcommands."""

import logging
from typing import Annotated

import typer

from rclab_hw import __version__
from rclab_hw.cli import (
    acquire,
    analyze,
    bench,
    bring_up,
    build,
    demo,
    design,
    export,
    gui,
    readout,
    reproduce,
    series,
    sweep,
)

app = typer.Typer(
    help="A lab bench for reservoir computing on an FPGA. Start with: rclab demo",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for module in (
    demo, design, acquire, readout, series, analyze, reproduce, build, export, bring_up,
    gui, bench, sweep,
):  # fmt: skip
    app.add_typer(module.commands)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"rclab {__version__}")
        raise typer.Exit


@app.callback()
def _apply_global_options(
    trace: Annotated[bool, typer.Option("--trace", help="Log the protocol bytes.")] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    if trace:
        logging.basicConfig(format="%(relativeCreated)9.1f ms %(message)s")
        logging.getLogger("rclab_hw").setLevel(logging.DEBUG)
