"""Forecasting: predicting future values of a series, or other columns, from its past."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from rclab_hw.data.dataset import Break, SeriesDataset
from rclab_hw.data.schema import Schema
from rclab_hw.errors import DataError, UsageError
from rclab_hw.preprocessing.series import ColumnStatistics, Series, SeriesPreprocessor
from rclab_hw.preprocessing.series_columns import count_columns, generate_names, to_float_table
from rclab_hw.preprocessing.series_split import TRAIN_FRACTION, Segments, Split
from rclab_hw.reservoirs.base import SeriesDesign
from rclab_hw.support.rows import Rows, join_columns
from rclab_hw.support.wording import option
from rclab_hw.tasks.forecasting.leakage import SearchRecord


def frame_series(
    design: SeriesDesign,
    inputs: Rows | ArrayLike,
    targets: Rows | ArrayLike | None = None,
    *,
    horizon: int | Sequence[int] | None = None,
    train_fraction: float | None = None,
    difference: bool | None = None,
    names: tuple[Sequence[str], Sequence[str]] | None = None,
    breaks: tuple[Break, ...] = (),
) -> Series:
    """Preprocess arrays for predicting `targets`, by default `inputs`, `horizon` steps ahead.

    Both have shape (steps,) or (steps, columns), and `names` contains their column names. The other
    options are those of `fit_preprocessor`.
    """
    input_rows = to_float_table(inputs)
    target_rows = None if targets is None else to_float_table(targets)
    dataset = build_dataset(input_rows, target_rows, names, breaks)
    preprocessor = fit_preprocessor(
        design,
        dataset,
        horizon=horizon,
        train_fraction=train_fraction,
        difference=difference,
        target_names=names[1] if names else (),
    )
    return preprocessor.preprocess_arrays(input_rows, target_rows, breaks)


def build_dataset(
    inputs: Rows,
    targets: Rows | None,
    names: tuple[Sequence[str], Sequence[str]] | None = None,
    breaks: tuple[Break, ...] = (),
) -> SeriesDataset:
    """Join `inputs` and `targets`. Without `names`, their columns are numbered."""
    input_count = count_columns(inputs)
    target_count = 0 if targets is None else count_columns(targets)
    input_names, target_names = names or (
        generate_names("input ", input_count),
        generate_names("target ", target_count),
    )
    if len(input_names) != input_count or target_count not in (0, len(target_names)):
        raise UsageError(
            f"`names` is {names}; expected {input_count} input(s) and {target_count} target(s)."
        )
    if targets is None:
        return SeriesDataset(inputs, breaks, schema=Schema(inputs=input_names))
    if len(targets) != len(inputs):
        raise UsageError(f"`targets` has {len(targets)} rows; expected {len(inputs)}, as `inputs`.")
    schema = Schema(inputs=input_names, targets=target_names)
    return SeriesDataset(join_columns(inputs, targets), breaks, schema=schema)


def fit_preprocessor(
    design: SeriesDesign,
    dataset: SeriesDataset,
    *,
    horizon: int | Sequence[int] | None = None,
    train_fraction: float | None = None,
    difference: bool | None = None,
    target_names: Sequence[str] = (),
) -> SeriesPreprocessor:
    """Split `dataset`, and fit the scaling and differencing on its training split.

    `horizon` defaults to 1 and `train_fraction` to 0.75, or both to those of the design's search.
    """
    input_names = dataset.schema.inputs
    if len(input_names) != design.inputs:
        raise UsageError(
            f"The design has {design.inputs} input(s) and the data has {len(input_names)}. Select "
            f"columns with {option('column')}, or create the design with "
            f"{option('inputs', len(input_names))}."
        )
    search = SearchRecord.from_design(design)
    searched_spans = search.find_copies(dataset.inputs) if search else []
    searched_steps = max((span.stop for span in searched_spans), default=0)
    if horizon is None:
        horizon = search.horizons if search else 1
    if train_fraction is None:
        train_fraction = search.train_fraction if search else TRAIN_FRACTION
    if difference is None and search and searched_steps:
        difference = search.differenced

    split = Split.from_fraction(len(dataset), train_fraction, horizon, searched_steps)
    target_names = target_names or dataset.schema.targets or input_names
    _validate_training_data(dataset, split, target_names)
    return fit_scaling(design, dataset, split, difference=difference, target_names=target_names)


def fit_scaling(
    design: SeriesDesign,
    dataset: SeriesDataset,
    split: Split,
    *,
    difference: bool | None = None,
    target_names: Sequence[str] = (),
) -> SeriesPreprocessor:
    """Fit a preprocessor for `split`, which need not have a test split.

    If `difference` is None and the series drifts, cross-validation on the design's software model
    selects between values and first differences.
    """

    def fit_candidate(differenced: bool) -> SeriesPreprocessor:
        return SeriesPreprocessor.fit(
            design, dataset, split, differenced=differenced, target_names=target_names
        )

    if difference is not None:
        return fit_candidate(difference)
    if not ColumnStatistics.from_rows(dataset.inputs, split.train_steps).has_drift:
        return fit_candidate(False)
    from rclab_hw.tasks.forecasting.fitting import select_differencing

    return select_differencing(design, dataset, fit_candidate(False), fit_candidate(True))


def _validate_training_data(
    dataset: SeriesDataset, split: Split, target_names: Sequence[str]
) -> None:
    Segments(len(dataset), dataset.breaks).find_training_span(split)
    input_names = dataset.schema.inputs
    targets_among_inputs = [name for name in target_names if name in input_names]
    if 0 in split.horizons and targets_among_inputs:
        raise UsageError(
            f"At horizon 0 the target '{targets_among_inputs[0]}' is an input. "
            f"Select another with {option('target')}."
        )
    statistics = ColumnStatistics.from_rows(dataset.inputs, split.train_steps)
    is_constant = statistics.low == statistics.high
    if is_constant.any():
        raise DataError(
            f"{input_names[is_constant.argmax()]} is constant in the training split. "
            f"Select another input with {option('column')}."
        )
