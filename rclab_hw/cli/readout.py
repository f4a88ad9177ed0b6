"""rclab train and rclab predict"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from rclab_hw.cli.options import (
    DEVICE_HELP,
    Basic,
    Column,
    Decimal,
    Force,
    Ignore,
    Json,
    Label,
    LabelPattern,
    Limit,
    Missing,
    OptionalOutput,
    Ridge,
    Solver,
    Split,
    TargetData,
    TimeColumn,
    Washout,
)
from rclab_hw.cli.output import open_progress_bar, print_report
from rclab_hw.errors import UsageError
from rclab_hw.support.files import validate_output_path

commands = typer.Typer()


@commands.command()
def train(
    run: Annotated[Path, Argument(help="A run file.")],
    folds: Annotated[
        int | None, Option(help="Folds of cross-validation: 5 by default; images: 0 for none.")
    ] = None,
    ridge: Ridge = None,
    samples: Annotated[
        int | None, Option(help="Images: samples of each record to use; by default, validated.")
    ] = None,
    solver: Solver = None,
    washout: Washout = None,
    direct: Annotated[
        bool | None,
        Option(help="Series: allow a linear path from the input where it helps, as by default."),
    ] = None,
    free_run: Annotated[
        int | None, Option(min=0, help="Series: choose and score by free runs of this many steps.")
    ] = None,
    out: OptionalOutput = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Train a readout on a run, and score it beside a baseline."""
    import rclab_hw

    if out:
        validate_output_path(out, force, run)
    with open_progress_bar() as progress:
        model = rclab_hw.train(
            run,
            folds=folds, ridge=ridge, samples=samples, solver=solver, washout=washout,
            direct=direct, free_run=free_run, progress=progress,
        )  # fmt: skip
    if out:
        model.save(out, force=force)
    print_report(model.report | ({"model": str(out)} if out else {}), as_json)


@commands.command()
def predict(
    model: Annotated[Path, Argument(help="A model file from rclab train.")],
    run: Annotated[Path | None, Argument(help="A run file, instead of --data.")] = None,
    data: Annotated[Path | None, Option(help="New data to send through --device.")] = None,
    device: Annotated[str | None, Option(metavar="URL", help=DEVICE_HELP)] = None,
    split: Split = None,
    column: Column = None,
    target: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="Series: the column to score against; by default, the model's."
        ),
    ] = None,
    decimal: Decimal = None,
    missing: Missing = None,
    time_column: TimeColumn = None,
    ignore: Ignore = None,
    label: Label = None,
    label_pattern: LabelPattern = None,
    target_data: TargetData = None,
    limit: Limit = None,
    free_run: Annotated[
        int | None,
        Option(min=1, help="Series: closed-loop steps to generate past the end."),
    ] = None,
    on_chip: Annotated[
        bool | None, Option("--on-chip", help="Use the board's own readout.")
    ] = None,
    other_build: Annotated[
        bool, Option("--other-build", help="Allow another build than the model was trained on.")
    ] = False,
    basic: Basic = False,
    out: Annotated[
        Path | None, Option("--out", "-o", help="Write every prediction as CSV.")
    ] = None,
    figure: Annotated[
        Path | None, Option(help="Draw the free run beside the truth, with its attractor.")
    ] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Apply a model to a recorded run, or to new data on a board."""
    import rclab_hw

    if not (source := run or data) or (run and data) or bool(data) != bool(device):
        raise UsageError("Specify either a run file, or both --data and --device.")
    if out:
        validate_output_path(out, force, model, source, target_data)
    if figure:
        from rclab_hw.support.figures import validate_plot_suffix

        if not free_run:
            raise UsageError("--figure requires --free-run STEPS, because it plots a free run.")
        validate_plot_suffix(figure)
        validate_output_path(figure, force, model, source, target_data, *([out] if out else []))
    with open_progress_bar() as progress:
        prediction = rclab_hw.predict(
            model, source, device,
            limit=limit, column=column, target=target, decimal=decimal, missing=missing,
            time_column=time_column, ignore=ignore, label=label, label_pattern=label_pattern,
            target_data=target_data, split=split, free_run=free_run, on_chip=on_chip, basic=basic,
            other_build=other_build, progress=progress,
        )  # fmt: skip
    if out:
        from rclab_hw.support.tables import write_csv

        write_csv(out, prediction.columns, force=force)
    if figure:
        from rclab_hw.tasks.forecasting.free_run.prediction import FreeRunPrediction

        assert isinstance(prediction, FreeRunPrediction)
        prediction.save_figure(figure, force=force)
    print_report(prediction.report, as_json)
