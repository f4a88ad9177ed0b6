"""rclab gui"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from rclab_hw.cli.options import DEVICE_HELP
from rclab_hw.errors import ToolError

commands = typer.Typer()


@commands.command()
def gui(
    run: Annotated[Path | None, Argument(help="A run file to open.")] = None,
    device: Annotated[str | None, Option(metavar="URL", help=DEVICE_HELP)] = None,
    design: Annotated[
        Path | None, Option(help="The design on the board; by default, the last one used.")
    ] = None,
) -> None:
    """Open the GUI."""
    try:
        from rclab_gui.app import main
    except ImportError as error:
        raise ToolError(
            f"Qt cannot load: {error}\n"
            "Install the libraries that docs/gui.md lists. Every other command works without Qt."
        ) from error
    main(run, device, design)
