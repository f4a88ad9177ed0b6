"""The workbench's frames, monitor and display for time series."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from math import inf, isfinite
from pathlib import Path
from typing import Any

import numpy as np

from rclab_hw.arrays import Array, Floats, Ints
from rclab_hw.data.options import SeriesOptions
from rclab_hw.data.schema import Schema, check_schema
from rclab_hw.data.series import SeriesFile
from rclab_hw.errors import DataError
from rclab_hw.live.display import Batch, Display, Frame, Frames, Monitor, resolve_data
from rclab_hw.live.state import Data, Preview, Readout
from rclab_hw.preprocessing.series import Series, SeriesPreprocessor
from rclab_hw.readout.regression.scores import ErrorAccumulator, count_symbol_errors
from rclab_hw.reservoirs.base import FULL_SCALE, SeriesDesign
from rclab_hw.runs import Run
from rclab_hw.runs.acquisition import Stimulus
from rclab_hw.runs.model import Model
from rclab_hw.support.tables import write_csv
from rclab_hw.support.units import split_unit
from rclab_hw.tasks.benchmarks import SYMBOLS
from rclab_hw.tasks.built_in import BUILT_IN
from rclab_hw.tasks.forecasting.forecaster import StreamingPredictor
from rclab_hw.tasks.forecasting.leakage import SearchRecord, compute_span_mask
from rclab_hw.tasks.forecasting.loading import (
    SeriesSource,
    load_prediction_series,
    select_searched_columns,
)
from rclab_hw.tasks.forecasting.model import ForecastModel

WINDOW_STEPS = 200
HISTOGRAM_EDGES = np.linspace(-4.5, 4.5, 73)
_AUTO_TRAINING_STEPS, _PREVIEW_STEPS = 50_000, 300


@dataclass(frozen=True)
class Score:
    """The running score, over the held-out steps after the washout."""

    steps: int = 0
    nmse: float | None = None
    ser: float | None = None
    """The symbol error rate, if every target so far is one of the channel's symbols."""
    histogram: Ints | None = None
    """The counts of predictions in the bins HISTOGRAM_EDGES, if `ser` is set."""
    excluded_count: int = 0
    """The number of steps excluded as training data."""


@dataclass(frozen=True, eq=False)
class SeriesFrame(Frame):
    """The latest steps of the states, the first input and the first target, in the user's units."""

    states: Array
    inputs: Floats
    targets: Floats
    predictions: Floats
    """NaN if there is no readout for this data."""
    saturation: float
    """The fraction of `states` at the minimum or maximum of the number format."""
    clipped_inputs: int
    """The number of clipped inputs in the whole dataset."""
    on_chip: bool
    score: Score
    are_bits: bool
    """Whether the states are bits, stored as 0 or FULL_SCALE / 2."""
    names: tuple[str, str]
    """The names of the input and of the target, such as "temp[t+1]"."""

    def get_columns(self) -> Mapping[str, Array]:
        steps = np.arange(1 - len(self.states), 1) + (self.row or 0)
        columns = {"step": steps, "input": self.inputs, "target": self.targets}
        columns["prediction"] = self.predictions
        return columns | get_node_columns(self.states, self.are_bits)


class SeriesMonitor(Monitor):
    context_rows = WINDOW_STEPS - 1

    def _reset_score(self, model: Model | None) -> None:
        stimulus = self._stimulus
        self._names = "input", "target"
        self._series: Series | None = None
        self._model: ForecastModel | None = None
        self._predictor: StreamingPredictor | None = None
        if "framing" in stimulus.notes:
            targets, observed_column = stimulus.columns["targets"], stimulus.columns.get("known")
            self._series = Series.from_recording(
                stimulus.inputs, targets, observed_column, stimulus.notes
            )
            self._names = _get_signal_names(self._series.preprocessor)
            if isinstance(model, ForecastModel) and model.preprocessor == self._series.preprocessor:
                self._model = model.select_variant(self._series)
                self._predictor = self._model.create_predictor(self._series)
        self._training_ranges: list[range] | None = None
        self._errors, self._symbol_error_count = ErrorAccumulator(1), 0
        self._score = Score()
        self._history: list[Array] = []
        self._next_step = 0

    def process_batch(self, batch: Batch, *, is_scored: bool) -> Frames:
        start, step_count = batch.start or 0, len(batch.inputs)
        rows, columns = slice(start, start + step_count), self._stimulus.columns
        targets = predictions = np.full(step_count, np.nan)
        if "targets" in columns:
            targets = columns["targets"][rows].reshape(step_count, -1)[:, 0]
        if self._model and self._series and self._predictor:
            outputs = batch.states if batch.chip_outputs is None else batch.chip_outputs
            predictions = self._predictor.predict(rows, outputs)[:, 0]
            if is_scored:
                self._update_score(self._model, self._series, rows, targets, predictions)
        inputs = (
            self._series.observed[rows][:, 0] if self._series else batch.inputs[:, 0] / FULL_SCALE
        )
        histories = [self._design.features(batch.states), inputs, targets, predictions]
        if self._history and start == self._next_step:
            histories = [
                np.concatenate(pair) for pair in zip(self._history, histories, strict=True)
            ]
        self._history = [history[-WINDOW_STEPS:] for history in histories]
        self._next_step = start + step_count
        score, on_chip = self._score, batch.chip_outputs is not None
        are_bits, clipped_count = (
            batch.states.dtype == np.uint8,
            self._stimulus.notes.get("saturated", 0),
        )

        def create_frame(index: int) -> SeriesFrame:
            stop = len(histories[0]) - step_count + index + 1
            window = slice(max(0, stop - WINDOW_STEPS), stop)
            states, inputs, targets, predictions = (history[window] for history in histories)
            is_saturated = (states == -FULL_SCALE) | (states >= self._design.max_state)
            return SeriesFrame(
                self._source,
                start + index,
                states,
                inputs,
                targets,
                predictions,
                float(is_saturated.mean()),
                clipped_count,
                on_chip,
                score,
                are_bits,
                self._names,
            )

        return step_count, create_frame

    def _update_score(
        self,
        model: ForecastModel,
        series: Series,
        rows: slice,
        targets: Floats,
        predictions: Floats,
    ) -> None:
        if self._training_ranges is None:
            self._training_ranges = model.find_training_spans(series)
        is_training_step, offsets = (
            compute_span_mask(self._training_ranges, rows),
            series.segments.compute_offsets(rows),
        )
        is_scored = np.isfinite(targets) & ~is_training_step & (offsets >= model.washout)
        self._score = score = replace(
            self._score, excluded_count=self._score.excluded_count + int(is_training_step.sum())
        )
        if not is_scored.any():
            return
        targets, predictions = targets[is_scored, None], predictions[is_scored, None]
        self._errors.add_block(targets, predictions)
        step_count, ser, histogram = score.steps + len(targets), None, None
        has_only_symbols = score.ser is not None or not score.steps
        if has_only_symbols and np.isin(targets, SYMBOLS).all():
            self._symbol_error_count += count_symbol_errors(targets, predictions, SYMBOLS)
            ser = self._symbol_error_count / step_count
            histogram = np.histogram(predictions, HISTOGRAM_EDGES)[0]
            histogram += 0 if score.histogram is None else score.histogram
        nmse = float(self._errors.compute_metrics()["nmse"][0])
        self._score = Score(
            step_count, nmse if isfinite(nmse) else None, ser, histogram, score.excluded_count
        )


class SeriesDisplay(Display):
    monitor, unit, is_continuous = SeriesMonitor, "steps", True
    input_rates = (15, 60, 300, 5000, inf)
    options = frozenset({"column"})
    column_roles = frozenset({"time_column", "ignore", "target_data"})

    def load_live_stimulus(
        self,
        design: SeriesDesign,
        data: Data,
        readout: Readout | None,
        cached_stimulus: Stimulus | None,
    ) -> Stimulus:
        stimulus = cached_stimulus or self.load_recording_stimulus(design, data, None, None)
        selected_preprocessor = SeriesPreprocessor(**stimulus.notes["framing"])
        options = _get_series_options(data)
        model = readout.model if readout else None
        if isinstance(model, ForecastModel) and _is_trained_for(
            model.preprocessor, selected_preprocessor, data
        ):
            # A readout is valid only for inputs that are checked and scaled as in training.
            if model.preprocessor == selected_preprocessor and (
                cached_stimulus or isinstance(data.origin, Path)
            ):
                check_schema(model.schema, Schema(**stimulus.notes.get("schema", {})), data.origin)
                return stimulus
            if set(model.preprocessor.targets) <= set(model.preprocessor.inputs):
                options = replace(options, target=())
            return model.load_series(resolve_data(data, held_out=True)[0], options).to_stimulus()
        if cached_stimulus or isinstance(data.origin, Path):
            return stimulus
        held_out_data, _ = resolve_data(data, held_out=True)
        return load_prediction_series(
            selected_preprocessor, Schema(), held_out_data, options
        ).to_stimulus()

    def load_preview(self, design: SeriesDesign, data: Data) -> Preview | None:
        if not isinstance(data.origin, Path):
            return None
        source = SeriesSource.open(data.origin, _get_series_options(data))
        input_file, target_file = source.input_file, source.target_file
        inputs, targets = _select_columns(design, source, data)
        default_horizons = (0,) if source.has_target_file else (1,)
        search_record = SearchRecord.from_design(design)
        completed_data = replace(
            data,
            column=_get_column_names(input_file, inputs),
            target=_get_column_names(target_file, targets) or None,
            horizon=data.horizon
            or (tuple(search_record.horizons) if search_record else default_horizons),
        )
        input_choices = {*input_file.list_signals(), *inputs}
        target_choices = {*target_file.list_signals(), *targets}
        if not source.has_target_file:
            input_choices = target_choices = input_choices | target_choices
        return Preview(
            completed_data,
            _get_column_names(input_file, sorted(input_choices)),
            _get_column_names(target_file, sorted(target_choices)),
            _read_preview_values(source, inputs, targets),
        )

    def get_recorded_data(self, run: Run, file: Path) -> Data:
        if "framing" not in run.notes:
            return Data(file)
        preprocessor = SeriesPreprocessor(**run.notes["framing"])
        inputs = tuple(map(_escape_column_name, preprocessor.inputs))
        targets = tuple(map(_escape_column_name, preprocessor.targets))
        horizons = preprocessor.split.horizons
        return Data(file, inputs, None if targets == inputs else targets, horizons)

    def get_auto_training_options(
        self, design: SeriesDesign
    ) -> tuple[int, int | None, Mapping[str, Any]]:
        return _AUTO_TRAINING_STEPS, None, {}

    def save_data(self, name: str, directory: Path) -> Path:
        write_csv(path := directory / f"{name}.csv", BUILT_IN[name].make(), force=True)
        return path

    def format_summary(self, model: ForecastModel) -> str:
        report = model.report
        reservoir_note = (
            "" if report.get("reservoir_used", True) else " It does not use the reservoir."
        )
        # The NMSE of a constant target is undefined.
        metric_name = "nmse" if isfinite(report["nmse"]) else "rmse"
        return (
            f"Trained on {report['training_steps']:,} steps. Test {metric_name.upper()}: "
            f"{report[metric_name]:.3g} (linear: {report[f'baseline_{metric_name}']:.3g})."
            f"{reservoir_note}"
        )


def _get_signal_names(preprocessor: SeriesPreprocessor) -> tuple[str, str]:
    """Return the names of the first input and of the first target with its time index."""
    horizon = preprocessor.split.horizons[0]
    time_index = f"t+{horizon}" if horizon else "t"
    return preprocessor.inputs[0], f"{preprocessor.targets[0]}[{time_index}]"


def _get_series_options(data: Data) -> SeriesOptions:
    return SeriesOptions(
        column=data.column or (),
        target=data.target or (),
        time_column=data.roles.time_column,
        ignore=data.roles.ignore,
        target_data=data.roles.target_data,
    )


def _select_columns(
    design: SeriesDesign, source: SeriesSource, data: Data
) -> tuple[list[int], list[int]]:
    """Return the input and target columns of `data`, completed with the first unused signals."""
    inputs, targets = select_searched_columns(design, source, _get_series_options(data))
    signals, target_signals = source.input_file.list_signals(), source.target_file.list_signals()
    if data.roles.ignore or data.roles.time_column:  # A role overrides an earlier selection.
        inputs = [column for column in inputs if column in signals]
        targets = [column for column in targets if column in target_signals]
    unused_signals = [column for column in signals if column not in inputs]
    inputs = [*inputs, *unused_signals][: design.inputs]
    if len(inputs) < design.inputs:
        raise DataError(
            f"{Path(data.origin).name} has {len(inputs)} signal column(s); expected "
            f"{design.inputs}, one for each input of the design. Select another design or file."
        )
    if source.has_target_file and not targets:
        targets = target_signals
    return inputs, targets


def _read_preview_values(source: SeriesSource, inputs: list[int], targets: list[int]) -> Floats:
    """Return the first steps of the first input and the first target, or no rows on an error."""
    try:
        return source.read(inputs[:1], (targets or inputs)[:1], _PREVIEW_STEPS).values[:]
    except DataError:  # `use_data` reports the error, and other columns must stay selectable.
        return np.empty((0, 2))


def _get_column_names(file: SeriesFile, columns: Iterable[int]) -> tuple[str, ...]:
    return tuple(_escape_column_name(file.names[column]) for column in columns)


def get_node_columns(states: Array, are_bits: bool) -> dict[str, Array]:
    values = (states > 0).astype(np.uint8) if are_bits else states / FULL_SCALE
    return {f"node_{node}": column for node, column in enumerate(values.T)}


def _is_trained_for(
    model_preprocessor: SeriesPreprocessor, data_preprocessor: SeriesPreprocessor, data: Data
) -> bool:
    """Whether the inputs, and any selected targets and horizons, match. Units are ignored."""
    if _strip_units(model_preprocessor.inputs) != _strip_units(data_preprocessor.inputs):
        return False
    if not (data.target or data.horizon):
        return True
    has_same_targets = _strip_units(model_preprocessor.targets) == _strip_units(
        data_preprocessor.targets
    )
    return (
        has_same_targets and model_preprocessor.split.horizons == data_preprocessor.split.horizons
    )


def _strip_units(names: Iterable[str]) -> list[str]:
    return [split_unit(name)[0] for name in names]


def _escape_column_name(name: str) -> str:
    """Prefix a numeric column `name`, so that it is not parsed as a column index."""
    return f"name:{name}" if name.removeprefix("#").isdecimal() else name


DISPLAY = SeriesDisplay()
