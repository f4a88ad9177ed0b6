"""rclab export"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from rclab_hw.cli.options import Force, Json, Output
from rclab_hw.cli.output import open_progress_bar, print_report

commands = typer.Typer()


@commands.command()
def export(
    model_file: Annotated[Path, Argument(metavar="MODEL", help="A ring's model of a series.")],
    out: Output,
    weight_bits: Annotated[int, Option(help="The width of the readout's weights.")] = 18,
    max_error_ratio: Annotated[
        float, Option(help="Reject a core whose test RMSE exceeds the model's by this factor.")
    ] = 1.25,
    tlast: Annotated[
        bool, Option("--tlast", help="Add AXI4-Stream tlast ports, which a DMA engine needs.")
    ] = False,
    run: Annotated[
        Path | None, Option(help="The run that trained the model, if it has moved.")
    ] = None,
    board: Annotated[
        str | None, Option(metavar="ulx3s-85f", help="Route the core, to report its Fmax.")
    ] = None,
    speed_grade: Annotated[int | None, Option(help="Override the chip's speed grade.")] = None,
    seed: Annotated[int, Option(help="The placer's seed.")] = 1,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write a trained model as a Verilog core for your own design."""
    from rclab_hw.workflows.export import export

    with open_progress_bar() as progress:
        report = export(
            model_file,
            out,
            weight_bits=weight_bits,
            max_error_ratio=max_error_ratio,
            tlast=tlast,
            run=run,
            board=board,
            speed_grade=speed_grade,
            seed=seed,
            force=force,
            progress=progress,
        )
    print_report(report, as_json)
