"""rclab acquire"""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from rclab_hw.cli.options import (
    Basic,
    Column,
    Decimal,
    DesignFile,
    DeviceUrl,
    Difference,
    Force,
    Horizon,
    Ignore,
    Json,
    Label,
    LabelPattern,
    Limit,
    Missing,
    Output,
    Split,
    Target,
    TargetData,
    Task,
    TimeColumn,
    TrainFraction,
)
from rclab_hw.cli.output import open_progress_bar, print_report
from rclab_hw.support import termination
from rclab_hw.support.files import validate_output_path
from rclab_hw.support.options import drop_none_values
from rclab_hw.support.printable import escape_unprintable

commands = typer.Typer()


@commands.command()
@termination.interrupt_on_termination()
def acquire(
    design_file: DesignFile,
    device: DeviceUrl,
    data: Annotated[Path, Option(help="Images, labelled sequences or a time series.")],
    out: Output,
    task: Task = None,
    split: Split = None,
    augment: Annotated[
        int | None, Option(help="Images: add this many distorted copies of each, to train on.")
    ] = None,
    column: Column = None,
    target: Target = None,
    horizon: Horizon = None,
    train_fraction: TrainFraction = None,
    difference: Difference = None,
    decimal: Decimal = None,
    missing: Missing = None,
    time_column: TimeColumn = None,
    ignore: Ignore = None,
    label: Label = None,
    label_pattern: LabelPattern = None,
    target_data: TargetData = None,
    limit: Limit = None,
    scale: Annotated[
        float | None,
        Option(help="Sequences: record only this input scale, and not three to choose from."),
    ] = None,
    samples: Annotated[
        int | None, Option(help="Samples in a record, or a ring's steps in a block.")
    ] = None,
    repeats: Annotated[int, Option(min=1, help="Records of each input.")] = 1,
    resume: Annotated[bool, Option("--resume", help="Complete an unfinished run.")] = False,
    basic: Basic = False,
    bitstream: Annotated[Path | None, Option(help="Keep this file's hash in the run.")] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Send data through a board, and record its response."""
    import rclab_hw
    from rclab_hw.runs.resuming import load_original_stimulus
    from rclab_hw.runs.stimulus import DataSource

    validate_output_path(out, True, design_file, data, target_data, bitstream)
    design = rclab_hw.load_design(design_file)
    options = drop_none_values({
        "split": split, "limit": limit, "column": column, "target": target, "horizon": horizon,
        "train_fraction": train_fraction, "difference": difference, "decimal": decimal,
        "missing": missing, "augment": augment, "scale": scale, "time_column": time_column,
        "ignore": ignore, "label": label, "label_pattern": label_pattern,
        "target_data": target_data,
    })  # fmt: skip
    stimulus = load_original_stimulus(out, DataSource(data, options)) if resume else None
    stimulus = stimulus or rclab_hw.load_stimulus(design, data, task=task, **options)
    if caution := stimulus.notes.get("caution"):
        print(caution, file=sys.stderr)
    try:
        with (
            rclab_hw.connect(device, design, basic=basic) as board,
            open_progress_bar() as progress,
        ):
            board.load(length=samples)
            report = rclab_hw.acquire(
                board, stimulus, out, repeats=repeats, resume=resume, force=force,
                bitstream=bitstream, progress=progress,
            )  # fmt: skip
    except KeyboardInterrupt:
        hint = f"Add --resume to the same command to complete {escape_unprintable(out)}."
        print(f"Stopped. {hint}", file=sys.stderr)
        raise
    break_causes = [cause for _, cause in stimulus.notes.get("breaks", ())] or None
    print_report(
        report
        | drop_none_values({"saturated": stimulus.notes.get("saturated"), "breaks": break_causes}),
        as_json,
    )
