"""rclab search and rclab fit"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from rclab_hw.cli import options
from rclab_hw.cli.output import open_progress_bar, print_report
from rclab_hw.support.files import validate_output_path

commands = typer.Typer()


@commands.command()
def search(
    design_file: options.DesignFile,
    data: Annotated[Path, Option(help="A time series, or labelled images or sequences.")],
    out: options.Output,
    task: options.Task = None,
    device: Annotated[
        str | None, Option(metavar="URL", help="A loadable Boolean network: try the tables here.")
    ] = None,
    column: options.Column = None,
    target: options.Target = None,
    horizon: options.Horizon = None,
    train_fraction: options.TrainFraction = None,
    difference: options.Difference = None,
    limit: options.Limit = None,
    decimal: options.Decimal = None,
    missing: options.Missing = None,
    time_column: options.TimeColumn = None,
    ignore: options.Ignore = None,
    label: options.Label = None,
    label_pattern: options.LabelPattern = None,
    target_data: options.TargetData = None,
    free_run: Annotated[
        int | None, Option(min=1, help="Series: choose by free runs of this many steps.")
    ] = None,
    rounds: Annotated[
        int | None, Option(min=0, help="Changes of single nodes to try; 0 keeps the wiring.")
    ] = None,
    figure: Annotated[Path | None, Option(help="Draw the error over r and v, or K and p.")] = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Find a better design for your data, using only its training split."""
    import rclab_hw

    validate_output_path(out, force, data, target_data)
    if figure:
        from rclab_hw.support.figures import validate_plot_suffix

        validate_plot_suffix(figure)
        validate_output_path(figure, force, out)
    with open_progress_bar() as progress:
        result = rclab_hw.search(
            design_file, data,
            limit=limit, column=column, target=target, decimal=decimal, missing=missing,
            time_column=time_column, ignore=ignore, label=label, label_pattern=label_pattern,
            target_data=target_data, task=task, device=device, horizon=horizon,
            train_fraction=train_fraction, difference=difference, free_run=free_run, rounds=rounds,
            progress=progress,
        )  # fmt: skip
    result.design.save(out, force=force)
    if figure:
        from rclab_hw.workflows.ring_search import save_surface

        save_surface(result, figure, force=force)
    print_report(result.report | {"design": str(out)}, as_json)


@commands.command()
def fit(
    states: Annotated[
        Path, Argument(help="A table with a row for each step, or a directory of scans.")
    ],
    data: Annotated[Path, Option(help="The series that drove the reservoir, and any targets.")],
    column: options.Column = None,
    target: options.Target = None,
    horizon: options.Horizon = None,
    train_fraction: options.TrainFraction = None,
    decimal: options.Decimal = None,
    missing: options.Missing = None,
    time_column: options.TimeColumn = None,
    ignore: options.Ignore = None,
    solver: options.Solver = None,
    ridge: options.Ridge = None,
    folds: Annotated[int | None, Option(help="Folds that choose the ridge; 5 by default.")] = None,
    washout: options.Washout = None,
    out: Annotated[Path | None, Option("--out", "-o", help="Write the weights as CSV.")] = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Train and score a readout on states from any other reservoir."""
    import rclab_hw

    if out:
        validate_output_path(out, force, states, data)
    fit_result = rclab_hw.fit(
        states, data, column=column or (), target=target or (), decimal=decimal, missing=missing,
        time_column=time_column or (), ignore=ignore or (), horizon=horizon,
        train_fraction=train_fraction, washout=washout, solver=solver, ridge=ridge, folds=folds,
    )  # fmt: skip
    if out:
        from rclab_hw.support.tables import write_csv

        write_csv(out, fit_result.table(), force=force)
    print_report(fit_result.report, as_json)
