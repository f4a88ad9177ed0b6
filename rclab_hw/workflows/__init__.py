"""Whole jobs, as scripts, the command line, the GUI and sweeps request them.

An option that is None takes the task's default, and one that does not apply is a `UsageError`.
"""

import os
from collections.abc import Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path

from rclab_hw.data.images import ImageData
from rclab_hw.data.options import Column, Columns, Missing
from rclab_hw.data.schema import Schema, check_schema
from rclab_hw.data.sequences import SequenceData
from rclab_hw.data.series import SeriesData
from rclab_hw.device.connection import connect
from rclab_hw.device.driver import Device
from rclab_hw.errors import DataError, DesignError, UsageError
from rclab_hw.reservoirs import load_design
from rclab_hw.reservoirs.base import Design
from rclab_hw.reservoirs.capabilities import get_search_backend
from rclab_hw.reservoirs.search import Search
from rclab_hw.runs import Run, open_run
from rclab_hw.runs.acquisition import Stimulus
from rclab_hw.runs.model import (
    Model,
    Prediction,
    Provenance,
    Report,
    add_caution,
    open_stored_model,
)
from rclab_hw.runs.options import LoadOptions, PredictOptions, SearchOptions, TrainOptions
from rclab_hw.runs.stimulus import DataSource
from rclab_hw.support.files import StrPath
from rclab_hw.support.options import reject_options
from rclab_hw.support.progress import Progress, silent
from rclab_hw.support.wording import option
from rclab_hw.tasks import TASKS, detect_task_name, resolve_task_name


def load_stimulus(
    design: Design | StrPath,
    data: SeriesData | ImageData | SequenceData,
    *,
    task: str | None = None,
    limit: int | None = None,
    split: str | None = None,
    augment: int | None = None,
    column: Columns | None = None,
    target: Columns | None = None,
    horizon: int | Sequence[int] | None = None,
    train_fraction: float | None = None,
    difference: bool | None = None,
    decimal: str | None = None,
    missing: Missing = None,
    time_column: Columns | None = None,
    ignore: Columns | None = None,
    label: Column | None = None,
    label_pattern: str | None = None,
    target_data: SeriesData | None = None,
    scale: float | None = None,
) -> Stimulus:
    """Encode `data` for `acquire`, as `design` specifies. `limit` keeps only its first inputs.

    The design and the data decide the `task`, unless it is given. Each has its own options:

    - "images" are a path with a `split`, an array (count, height, width), a pair (images, labels)
      or a DataFrame of pixels. `augment` adds that many distorted copies of each image, which train
      and are never scored.
    - A "series" is a path, an array (steps, columns) or a DataFrame. Its inputs, `column`, are to
      give `target` (by default themselves) `horizon` steps ahead. The first `train_fraction` of it
      trains. With `difference`, the reservoir gets changes and not values.
    - "sequences" are a path with a `split`, or a pair (sequences, labels). Each is sent at three
      scales for `train` to choose from, or at one `scale`: see docs/sequences.md.

    Where a column's role is ambiguous, name the `time_column`, the `label` column, or columns to
    `ignore`. `label_pattern` is a regular expression that finds a label in each file's name.
    `target_data` is a second series that contains the targets, and makes the default `horizon` 0.
    docs/series-files.md explains `decimal` and `missing`.

    >>> stimulus = load_stimulus(rclab_hw.design("ring"), table, column="volts", horizon=[1, 5])
    >>> stimulus.inputs[:].shape, stimulus.columns["targets"][:].shape
    ((1000, 1), (1000, 2))
    """
    options = LoadOptions(
        limit=limit, column=column, target=target, decimal=decimal, missing=missing,
        time_column=time_column, ignore=ignore, label=label, label_pattern=label_pattern,
        target_data=target_data, split=split, augment=augment, horizon=horizon,
        train_fraction=train_fraction, difference=difference, scale=scale,
    )  # fmt: skip
    design = load_design(design)
    task_name = resolve_task_name(design, task) if task else detect_task_name(design, data, options)
    TASKS[task_name].validate_options(options)
    stimulus = TASKS[task_name].load_stimulus(design, data, options)
    notes, source = {"task": task_name}, None
    if isinstance(data, str | os.PathLike):
        notes["data"] = Path(data).name
        source = DataSource(Path(data).absolute(), options.get_provided())
    return replace(stimulus, notes={**notes, **stimulus.notes}, source=source)


def search(
    design: Design | StrPath,
    data: SeriesData | ImageData | SequenceData,
    *,
    task: str | None = None,
    device: str | None = None,
    limit: int | None = None,
    column: Columns | None = None,
    target: Columns | None = None,
    horizon: int | Sequence[int] | None = None,
    train_fraction: float | None = None,
    difference: bool | None = None,
    decimal: str | None = None,
    missing: Missing = None,
    time_column: Columns | None = None,
    ignore: Columns | None = None,
    label: Column | None = None,
    label_pattern: str | None = None,
    target_data: SeriesData | None = None,
    free_run: int | None = None,
    rounds: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Search:
    """Find a better design of the same size, by cross-validation on the training split of `data`.

    The options are those of `load_stimulus`, and the resulting design stores them. `rounds`
    is the number of single-node mutations. A loadable Boolean network evaluates them on `device`.
    With `free_run`, the objective is free runs of that many steps instead of one-step forecasts.

    >>> found = search(rclab_hw.design("ring", nodes=30), table, column="volts", rounds=10)
    >>> found.report["validation_nmse"] < found.report["validation_nmse_before"]
    True
    """
    options = SearchOptions(
        limit=limit, column=column, target=target, decimal=decimal, missing=missing,
        time_column=time_column, ignore=ignore, label=label, label_pattern=label_pattern,
        target_data=target_data, device=device, horizon=horizon, train_fraction=train_fraction,
        difference=difference, free_run=free_run,
    )  # fmt: skip
    design = load_design(design)
    task_name = resolve_task_name(design, task) if task else detect_task_name(design, data, options)
    TASKS[task_name].validate_options(options)
    backend = get_search_backend(design)
    with closing(TASKS[task_name].create_objective(design, data, options)) as objective:
        return backend.search(design, objective, rounds, seed, progress)


def train(
    run: Run | StrPath,
    *,
    folds: int | None = None,
    ridge: float | None = None,
    samples: int | None = None,
    solver: str | None = None,
    washout: int | None = None,
    direct: bool | None = None,
    free_run: int | None = None,
    progress: Progress = silent,
) -> Model:
    """Train a readout on a run. The model's `report` contains its metrics on held-out data.

    The weights W minimise |X W + b - Y|² + `ridge` |W|², for states X and targets Y. A ridge that
    is not given is chosen on validation data.

    - Classes are scored by cross-validation over `folds`, or not at all if that is 0. For images,
      `samples` is how much of each record is read; by default that too is chosen.
    - A series is scored on its test split. The fit skips the first `washout` steps, and may use
      another `solver`. With `direct=False` it omits the direct linear path. With `free_run`,
      free runs of that many steps choose the ridge, and the report gives their `valid_steps`.

    >>> model = train(ring_run)
    >>> model.report["rmse"] < model.report["persistence_rmse"]
    True
    """
    options = TrainOptions(
        folds=folds, ridge=ridge, samples=samples, solver=solver, washout=washout, direct=direct,
        free_run=free_run,
    )  # fmt: skip
    with nullcontext(run) if isinstance(run, Run) else open_run(run) as training_run:
        task = TASKS[resolve_task_name(training_run.design, training_run.notes.get("task"))]
        task.validate_options(options)
        model = task.train_model(training_run, options, progress)
        model.report["schema"] = training_run.schema.to_dict()
        bitstream_sha256 = training_run.attributes["bitstream_sha256"]
        if not model.design.is_exact:
            model.report["build"] = training_run.build or None
            if bitstream_sha256:
                model.report["bitstream_sha256"] = bitstream_sha256
        _report_unverified(model.report, training_run.verified)
        provenance = Provenance(training_run.source, training_run.build, bitstream_sha256)
        return replace(model, schema=training_run.schema, provenance=provenance)


def load_model(path: StrPath) -> Model:
    """Read a model file.

    >>> train(ring_run).save("model.h5")
    >>> load_model("model.h5").report["predicts"]
    ['volts+1']
    """
    with open_stored_model(path) as stored_model:
        model = TASKS[resolve_task_name(stored_model.design, stored_model.task)].restore_model(
            stored_model
        )
        schema = Schema(**stored_model.settings.get("schema", {}))
        return replace(model, schema=schema, provenance=stored_model.provenance)


def predict(
    model: Model | StrPath,
    data: SeriesData | ImageData | SequenceData,
    device: str | None = None,
    *,
    limit: int | None = None,
    split: str | None = None,
    column: Columns | None = None,
    target: Columns | None = None,
    decimal: str | None = None,
    missing: Missing = None,
    time_column: Columns | None = None,
    ignore: Columns | None = None,
    label: Column | None = None,
    label_pattern: str | None = None,
    target_data: SeriesData | None = None,
    free_run: int | None = None,
    on_chip: bool | None = None,
    basic: bool = False,
    other_build: bool = False,
    progress: Progress = silent,
) -> Prediction:
    """Apply a model to a run file or, given a `device` URL, to data as `load_stimulus` takes it.

    The data is read with the roles in the model's `schema`, and converted to its units. If
    `column` selects other inputs, `target` selects what to score them against.

    `free_run` continues for that many steps past the end of a series, or past `limit`. It is scored
    where ground truth exists, and the result can `save_figure`. `on_chip` has the board's own
    readout predict. `basic` is for a board with only the paper's four commands. A Boolean model
    fits only the build that it was trained on, and rejects any other without `other_build`.

    >>> prediction = predict(train(ring_run), table, "mock://", free_run=20)
    >>> prediction.columns["predicted"].shape
    (20,)
    """
    options = PredictOptions(
        limit=limit, column=column, target=target, decimal=decimal, missing=missing,
        time_column=time_column, ignore=ignore, label=label, label_pattern=label_pattern,
        target_data=target_data, split=split, free_run=free_run, on_chip=on_chip,
    )  # fmt: skip
    model = model if isinstance(model, Model) else load_model(model)
    if device:
        _validate_task(model, detect_task_name(model.design, data, options, model.task), data)
        TASKS[model.task].validate_options(options)
        with connect(device, model.design, basic=basic) as board:
            build_caution = _check_build(model, board, other_build)
            prediction = model.predict_data(board, data, options, progress)
        _report_unverified(prediction.report, not basic)
    elif isinstance(data, str | os.PathLike):
        with open_run(data) as run:
            if run.design != model.design:
                raise DesignError(
                    f"{data} was recorded with a design that differs from the model's."
                )
            _validate_task(model, resolve_task_name(run.design, run.notes.get("task")), data)
            reject_options(options.get_provided(), "here")
            build_caution = _check_build(model, run, other_build)
            _check_run_schema(model, run)
            prediction = model.predict_run(run, progress)
            prediction.report["schema"] = run.schema.to_dict()
        _report_unverified(prediction.report, run.verified)
    else:
        raise UsageError(
            f"Predicting on new data requires a device. Add {option('device', 'mock://')}."
        )
    if build_caution:
        add_caution(prediction.report, build_caution)
    return prediction


def _validate_task(model: Model, task: str, data: object) -> None:
    if task != model.task:
        raise UsageError(
            f"{data} has task '{task}'; expected the model's task '{model.task}'. Train a new "
            "model."
        )


def _check_run_schema(model: Model, run: Run) -> None:
    """Raise DataError if the units of `run` differ: recorded states cannot be converted."""
    schema, _ = check_schema(model.schema, run.schema, run.path)
    for name, unit in schema.converted_from.items():
        raise DataError(
            f"{run.path} was recorded with '{name}' in {unit}; expected {schema.units[name]}. "
            f"Pass the original data with {option('data')} and {option('device')}."
        )


def _check_build(model: Model, recorder: Run | Device, other_build: bool) -> str:
    """Reject a different build unless `other_build` is set. Return any caution for the report."""
    bitstream = recorder.attributes["bitstream_sha256"] if isinstance(recorder, Run) else ""
    is_same_build = model.is_for(recorder.source, recorder.build, bitstream)
    if is_same_build is None:
        return "The build ID is missing, so a match with the training build is unverified."
    if is_same_build:
        return ""
    training_build = f"{model.provenance.source} {model.provenance.build}".strip()
    current_build = f"{recorder.source} {recorder.build}".strip()
    mismatch_message = (
        f"The model was trained on a different build ({training_build}, not {current_build})."
    )
    if not other_build:
        raise DesignError(
            f"{mismatch_message} Its delays differ, so the predictions may be wrong.\n"
            "Record and train on this build, "
            f"or continue with {option('other_build', True)}."
        )
    return mismatch_message


def _report_unverified(report: Report, is_verified: bool) -> None:
    if not is_verified:
        report["verified"] = False
        add_caution(report, "A basic board sends no checksums, so the records are unverified.")
