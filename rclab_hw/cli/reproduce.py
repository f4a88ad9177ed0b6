"""rclab reproduce"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from rclab_hw.cli.options import DeviceUrl, Json, Nodes
from rclab_hw.cli.output import open_progress_bar, print_report

commands = typer.Typer()


@commands.command()
def reproduce(
    task: Annotated[
        str,
        Argument(
            help="mnist, santafe, mackey-glass, channel, narma10 or parity; "
            "or the free runs lorenz and mackey-glass-free."
        ),
    ],
    preset: Annotated[
        str | None,
        Option(help="Default: paper, or tuned for free runs. series is a Boolean network."),
    ] = None,
    nodes: Nodes = None,
    seed: Annotated[
        list[int] | None, Option(min=0, help="Run only this seed. May be repeated.")
    ] = None,
    data: Annotated[
        Path | None, Option(help="mnist or santafe: dataset path. MNIST is downloaded by default.")
    ] = None,
    device: DeviceUrl = "mock://",
    controls: Annotated[
        bool | None,
        Option("--controls", help="Also run the control experiments, such as no recurrence."),
    ] = None,
    augment: Annotated[
        int | None, Option(help="mnist: distorted copies to add per training image.")
    ] = None,
    symbols: Annotated[
        int | None, Option(min=1, max=10**7, help="channel: test symbols; a million by default.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Run a paper's experiment, and print the measured and published results."""
    from rclab_hw import reproduce

    with open_progress_bar() as progress:
        report = reproduce(
            task,
            preset=preset,
            seeds=seed,
            device=device,
            progress=progress,
            nodes=nodes,
            data=data,
            controls=controls,
            augment=augment,
            symbols=symbols,
        )
    print_report(report, as_json)
