"""rclab analyze"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from rclab_hw.cli.options import (
    DEVICE_HELP,
    Column,
    Decimal,
    Force,
    Ignore,
    Json,
    Label,
    LabelPattern,
    Limit,
    Missing,
    Nodes,
    Seed,
    TimeColumn,
)
from rclab_hw.cli.output import open_progress_bar, print_report

commands = typer.Typer()


@commands.command()
def analyze(
    name: Annotated[str, Argument(help="One of the analyses above.")],
    runs: Annotated[
        list[Path] | None,
        Argument(help="Run files. For capacity, also files of external states."),
    ] = None,
    out: Annotated[
        Path | None,
        Option("--out", "-o", help="Figure path; NAME.png by default. Also writes a .csv."),
    ] = None,
    device: Annotated[str | None, Option(metavar="URL", help=DEVICE_HELP)] = None,
    design: Annotated[Path | None, Option(help="A design to use instead of random ones.")] = None,
    data: Annotated[
        Path | None,
        Option(help="Images (default: the sample digits), or the inputs of external states."),
    ] = None,
    limit: Limit = None,
    nodes: Nodes = None,
    k: Annotated[list[int] | None, Option(help="In-degree of each node. May be repeated.")] = None,
    p: Annotated[list[float] | None, Option(help="Truth table bias. May be repeated.")] = None,
    networks: Annotated[int | None, Option(help="Number of networks per K (and per --p).")] = None,
    seed: Seed = None,
    inputs: Annotated[int | None, Option(help="Random initial states per network.")] = None,
    repeats: Annotated[int | None, Option(help="Records per input.")] = None,
    samples: Annotated[int | None, Option(help="Samples to use per record.")] = None,
    size: Annotated[list[int] | None, Option(help="Image side in pixels. May be repeated.")] = None,
    ridge: Annotated[
        float | None, Option(help="Ridge penalty; 100 by default, 0.001 in the paper.")
    ] = None,
    folds: Annotated[int | None, Option(help="Cross-validation folds; 5 by default.")] = None,
    steps: Annotated[
        int | None, Option(help="capacity: input steps; at least 20,000 by default.")
    ] = None,
    degree: Annotated[int | None, Option(help="capacity: maximum degree; 3 by default.")] = None,
    delays: Annotated[int | None, Option(help="capacity: number of input delays.")] = None,
    column: Column = None,
    decimal: Decimal = None,
    missing: Missing = None,
    time_column: TimeColumn = None,
    ignore: Ignore = None,
    label: Label = None,
    label_pattern: LabelPattern = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Characterise a reservoir, and write a figure and a CSV table.

    The second column names the figure that each reproduces, in Apostel et al., "Reservoir
    Computing Using Autonomous Boolean Networks Realized on Field-Programmable Gate Arrays" (2021).

    \b
    capacity       no figure     memory, capacity and ranks of a series reservoir
    critical-line  Fig. 2        the order-chaos boundary of clocked networks
    fixed-points   Fig. 4        settling time and probability of a fixed point
    clocked        Fig. 5        clocked versus autonomous dynamics
    activity       Fig. 6        mean activity against K and p
    stuck-nodes    no figure     nodes that never change
    hamming        Fig. 9        distances for the same and for different inputs
    consistency    Fig. 10       the consistency window against K and p
    memory         Fig. 11       accuracy against start sample, with its fits
    memory-scales  Figs. 12-14   the fitted memory scales against K and p
    performance    Figs. 15, 16  accuracy against K and p
    record-length  Fig. 17       accuracy against samples used
    digits         Figs. 18, 19  per-class accuracy and confusion matrix
    image-size     Fig. 20       accuracy against image size
    ensembles      Fig. 21       majority vote, and the best network per class
    """
    from rclab_hw.workflows.analyses.catalogue import analyze, validate_figure_outputs

    figure_path = out or Path(f"{name}.png")
    validate_figure_outputs(figure_path, force, *(runs or ()), data, design)
    with open_progress_bar() as progress:
        result = analyze(
            name,
            runs or (),
            device=device,
            design=design,
            data=data,
            limit=limit,
            nodes=nodes,
            k=k,
            p=p,
            networks=networks,
            seed=seed,
            inputs=inputs,
            repeats=repeats,
            samples=samples,
            size=size,
            ridge=ridge,
            folds=folds,
            steps=steps,
            degree=degree,
            delays=delays,
            column=column,
            decimal=decimal,
            missing=missing,
            time_column=time_column,
            ignore=ignore,
            label=label,
            label_pattern=label_pattern,
            progress=progress,
        )
    print_report(result.save(figure_path, force=force), as_json)
