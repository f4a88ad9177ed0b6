"""The forecasting pipeline as one scikit-learn regressor."""

import warnings
from contextlib import closing
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, check_X_y, validate_data

from rclab_hw import reservoirs
from rclab_hw.arrays import Array, Floats, has_named_columns
from rclab_hw.data.dataset import Break, SeriesDataset
from rclab_hw.data.options import SignalOptions
from rclab_hw.data.schema import Schema, check_schema
from rclab_hw.data.series import SeriesFile
from rclab_hw.device.connection import connect
from rclab_hw.device.driver import Device
from rclab_hw.errors import DataError, UsageError
from rclab_hw.preprocessing.series import Series
from rclab_hw.preprocessing.series_columns import (
    compute_bounds,
    concatenate_rows,
    count_columns,
    to_float_table,
)
from rclab_hw.preprocessing.series_split import MIN_UNSCORED_ROWS, Split
from rclab_hw.reservoirs.base import SeriesDesign
from rclab_hw.support.rows import (
    LazyRows,
    Rows,
    copy_rows,
    iterate_slices,
    scale_columns,
    spool_blocks,
)
from rclab_hw.tasks.forecasting import build_dataset, fit_scaling
from rclab_hw.tasks.forecasting.shifts import find_shifts
from rclab_hw.tasks.forecasting.training import fit_model
from rclab_hw.workflows.history import TrainingHistory


class ReservoirRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Predicts y[t] from X[0] to X[t]. Rows are consecutive steps, so never shuffle them.

    X is (steps, inputs), and y is (steps,) or (steps, outputs). `design` is a ring or a Boolean
    network for series, by default the tuned ring with an input for each column. `ridge` is by
    default chosen by cross-validation. The fitted `model_` is what `train` returns, with the same
    differencing, direct path and fallbacks, from all of X. A DataFrame is read like a file, so
    times and identifiers are not inputs; `schema_` shows how X was read.

    >>> volts = table[["volts"]].to_numpy()
    >>> regressor = ReservoirRegressor().fit(volts[:700], volts[1:701, 0])
    >>> regressor.score(volts[700:-1], volts[701:, 0]) > 0.9
    True
    """

    def __init__(
        self,
        design: SeriesDesign | None = None,
        device: str = "mock://",
        ridge: float | None = None,
    ) -> None:
        self.design = design
        self.device = device
        self.ridge = ridge

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Record the reservoir's response to X, and train on the targets y."""
        is_dataframe = has_named_columns(X)
        # Only the DataFrame's signal columns need to be numeric.
        checked_X = np.zeros((len(X), 1)) if is_dataframe else X
        _, target_array = check_X_y(
            checked_X, y, multi_output=True, y_numeric=True, estimator=self,
            ensure_min_samples=MIN_UNSCORED_ROWS + 1,
        )  # fmt: skip
        validate_data(self, X, skip_check_array=True)
        dataset = _read_dataframe(X, None) if is_dataframe else _read_array(X)
        minima, maxima = compute_bounds(dataset.values, range(len(dataset)))
        self.schema_, self.is_varying_ = dataset.schema, minima < maxima
        values = self._mask_constant_columns(dataset.values)
        input_count = count_columns(values)
        design = self.design or reservoirs.design("ring", inputs=input_count)
        if not isinstance(design, SeriesDesign) or design.inputs != input_count:
            raise UsageError(
                f"`design` is {design!r}; expected a series design with `inputs={input_count}`."
            )

        self.design_, self.target_shape_ = design, target_array.shape[1:]
        series, self.output_indices_ = _preprocess_regression(
            design, values, to_float_table(target_array), dataset.breaks
        )
        with connect(self.device, design) as device:
            states, source = _record_states(device, series.inputs), device.source
        self.model_ = fit_model(design, series, states, source, ridge=self.ridge)
        memory_steps = self.model_.washout + self.model_.baselines.tap_count
        history_steps = self.model_.create_predictor(series).history_steps
        self.history_ = TrainingHistory(values, memory_steps + history_steps)
        return self

    def predict(self, X: ArrayLike, history: ArrayLike | None = None) -> Floats:
        """Return a prediction for each row of X, shaped as y was.

        `history` is the rows that precede X. By default X follows the training data, unless it
        starts with it. An `UnknownHistoryWarning` is issued if X evidently does neither.
        """
        check_is_fitted(self)
        values = self._read_inputs(X)
        preceding_rows: Rows = (
            self.history_.get_preceding_rows(values)
            if history is None
            else self._read_inputs(history)
        )
        model, rows = self.model_, concatenate_rows(preceding_rows, values)
        # The washout repeats the first row, so that every row has a prediction.
        rows = concatenate_rows(rows[:1].repeat(model.washout, axis=0), rows)
        series, first_step = model.preprocessor.preprocess_arrays(rows), len(rows) - len(values)

        predictions = np.empty((len(values), len(self.output_indices_)))
        predictor = model.create_predictor(series)
        with connect(self.device, self.design_) as device:
            states = _record_states(device, series.inputs)
        predictor.load_history(range(first_step), states)
        for block in iterate_slices(range(first_step, len(rows))):
            block_predictions = predictor.predict(block, states[block])[:, self.output_indices_]
            predictions[block.start - first_step : block.stop - first_step] = block_predictions
        if predictor.out_of_range_count:
            warnings.warn(
                f"X is far outside the training range at {predictor.out_of_range_count:,} of "
                f"{len(values):,} rows, so a linear filter predicted those. Fit on data that "
                "covers that range.",
                stacklevel=2,
            )
        return predictions.reshape(-1, *self.target_shape_)

    def _read_inputs(self, X: Any) -> Rows:
        """Check X against `schema_`, and convert it to the model's input rows."""
        if has_named_columns(X) and self.schema_.inputs:
            values = _read_dataframe(X, self.schema_).values
        elif len(self.is_varying_) != self.n_features_in_:
            names = ", ".join(self.schema_.inputs)
            raise UsageError(f"`X` must be a DataFrame with the columns {names}, as in `fit`.")
        else:
            values = to_float_table(validate_data(self, X, reset=False))
        return self._mask_constant_columns(values)

    def _mask_constant_columns(self, values: Rows) -> Rows:
        """Set to 0 each column that was constant in training, since it has no learned effect."""
        return LazyRows(len(values), lambda start, stop: values[start:stop] * self.is_varying_)


def _read_array(X: ArrayLike) -> SeriesDataset:
    return SeriesDataset(to_float_table(check_array(X)))


def _read_dataframe(X: Any, stored_schema: Schema | None) -> SeriesDataset:
    """Read the signals as `train` does, or the columns of `stored_schema` in its units."""
    file = SeriesFile(X, missing="none")
    file.set_roles(SignalOptions(), stored_schema)
    columns = file.match_names(stored_schema.inputs) if stored_schema else file.list_signals()
    if not columns:
        expected_columns = (
            f"the columns {', '.join(stored_schema.inputs)}" if stored_schema else "a signal column"
        )
        raise DataError(
            f"`X` has the columns {file.format_names(range(len(file.names)))}; "
            f"expected {expected_columns}."
        )
    dataset = file.read(columns)
    if dataset.order is not None:
        raise DataError(
            f"`X` is not in the order of '{dataset.schema.time[0]}'. Sort X and y by it."
        )
    _, factors = check_schema(stored_schema or dataset.schema, dataset.schema, "`X`")
    return replace(dataset, values=scale_columns(dataset.values, factors))


def _preprocess_regression(
    design: SeriesDesign, values: Rows, targets: Rows, breaks: tuple[Break, ...]
) -> tuple[Series, list[int]]:
    """Return a series that trains on every row, and the index of each target among its outputs.

    Targets that are later values of the inputs are treated as a forecast, whose outputs can then
    build on their last value.
    """
    shifts = find_shifts(values, targets)
    separate_targets = targets if shifts is None else None
    dataset = build_dataset(values, separate_targets, breaks=breaks)
    if shifts is None:
        output_keys = [(name, 0) for name in dataset.schema.targets]
        target_names = list(dataset.schema.targets)
    else:
        input_names = dataset.schema.inputs
        output_keys = [(input_names[shift.input_index], shift.horizon) for shift in shifts]
        target_names = sorted({name for name, _ in output_keys}, key=input_names.index)
    split = Split(train_steps=len(values), horizons=sorted({horizon for _, horizon in output_keys}))
    preprocessor = fit_scaling(design, dataset, split, target_names=target_names)
    outputs = preprocessor.outputs
    output_indices = [outputs.index(f"{name}{horizon:+d}") for name, horizon in output_keys]
    return preprocessor.preprocess_arrays(values, separate_targets, breaks), output_indices


def _record_states(device: Device, inputs: Rows) -> Rows:
    """Record the states from a reset into a temporary file, so that memory stays constant."""
    device.reset()
    empty_states: Array = device.record(inputs[:0])
    with closing(device.blocks(inputs)) as blocks:
        states = spool_blocks(
            (block.outputs for block in blocks), empty_states.shape[1], empty_states.dtype
        )
    return LazyRows(len(states), lambda start, stop: copy_rows(states, start, stop))
