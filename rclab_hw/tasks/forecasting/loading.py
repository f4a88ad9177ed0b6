"""Selecting and reading the inputs and targets of a series, for training or for a trained model."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from rclab_hw.data.dataset import SeriesDataset
from rclab_hw.data.labels import LABEL_NAME
from rclab_hw.data.options import SeriesOptions
from rclab_hw.data.schema import Schema, check_schema, is_named
from rclab_hw.data.series import SeriesData, SeriesFile, open_series_pair
from rclab_hw.errors import DataError
from rclab_hw.preprocessing.series import Series, SeriesPreprocessor
from rclab_hw.reservoirs.base import SeriesDesign
from rclab_hw.support.rows import LazyRows, join_columns, scale_columns, select_rows
from rclab_hw.support.wording import option
from rclab_hw.tasks.forecasting.leakage import SearchRecord

_MIN_STEP_COLUMNS = 6


@dataclass(frozen=True)
class SeriesSource:
    """The file of inputs and the file of targets, which are one unless there is `target_data`."""

    input_file: SeriesFile
    target_file: SeriesFile

    @classmethod
    def open(cls, data: SeriesData, options: SeriesOptions, stored: Schema | None = None) -> Self:
        if options.target_data is None:
            file = SeriesFile(data, options.decimal, options.missing)
            file.set_roles(options, stored)
            return cls(file, file)
        input_file, target_file = open_series_pair(data, options.target_data, options, stored)
        # A target with an input's name would be treated as that input.
        for column, name in enumerate(target_file.names):
            if not is_named(name):
                target_file.names[column] = f"target {column + 1}"
            elif name in input_file.names:
                target_file.names[column] = f"target_{name}"
        return cls(input_file, target_file)

    @property
    def has_target_file(self) -> bool:
        return self.target_file is not self.input_file

    def read(
        self,
        inputs: Sequence[int],
        targets: Sequence[int],
        limit: int | None,
        *,
        allow_pending_targets: bool = False,
    ) -> SeriesDataset:
        if not self.has_target_file:
            return self.input_file.read(
                inputs, limit, targets, allow_pending_targets=allow_pending_targets
            )
        from rclab_hw.tasks.forecasting.pairing import RowPairer

        data, response = self.input_file.read(inputs), self.target_file.read(targets)
        check_schema(
            Schema(sample_period=data.schema.sample_period),
            response.schema,
            self.target_file.origin,
            self.input_file.origin,
        )
        pairs = RowPairer(response, data, "targets").pair_rows()
        values = join_columns(
            select_rows(data, pairs.data_steps), select_rows(response, pairs.response_steps)
        )
        step_count = min(limit or len(values), len(values))
        schema = data.schema.replace(
            targets=response.schema.inputs,
            ignored=data.schema.ignored + response.schema.ignored,
            units=data.schema.units | response.schema.units,
            sample_period=data.schema.sample_period or response.schema.sample_period,
        )
        return SeriesDataset(
            LazyRows(step_count, lambda start, stop: values[start:stop]),
            tuple(gap for gap in pairs.breaks if gap.step < step_count),
            dates_s=None if data.dates_s is None else select_rows(data.dates_s, pairs.data_steps),
            schema=schema,
        )


def load_training_data(
    design: SeriesDesign, data: SeriesData, options: SeriesOptions
) -> SeriesDataset:
    """Read `data`. The inputs default to those of the design's search, or else the signals."""
    with _suggest_sequences(isinstance(data, str | os.PathLike) and Path(data).is_dir()):
        source = SeriesSource.open(data, options)
    file = source.input_file
    inputs, targets = select_searched_columns(design, source, options)
    search_record, is_from_search = (
        SearchRecord.from_design(design),
        inputs and not file.find_all(options.column),
    )
    if source.has_target_file and not targets:
        targets = source.target_file.list_signals()
    if (
        search_record
        and is_from_search
        and not targets
        and search_record.targets != search_record.inputs
    ):
        raise DataError(
            f"The design was searched to predict {', '.join(search_record.targets)}, which "
            f"{file.origin} lacks. Select the targets with {option('target')}."
        )
    if not inputs:
        with _suggest_sequences(_may_contain_sequences(file)):
            other_targets = () if source.has_target_file else targets
            inputs = file.select_default_inputs(design.inputs, other_targets)
    return source.read(inputs, targets, options.limit)


def select_searched_columns(
    design: SeriesDesign, source: SeriesSource, options: SeriesOptions
) -> tuple[list[int], list[int]]:
    """Return the inputs and targets in `options`, or else those of the design's search, if any."""
    inputs = source.input_file.find_all(options.column)
    targets = source.target_file.find_all(options.target)
    search_record = SearchRecord.from_design(design)
    searched_inputs = source.input_file.match_names(search_record.inputs) if search_record else None
    if not (search_record and searched_inputs) or inputs not in ([], searched_inputs):
        return inputs, targets
    if not targets and search_record.targets != search_record.inputs:
        targets = source.target_file.match_names(search_record.targets) or []
    return searched_inputs, targets


def load_prediction_series(
    preprocessor: SeriesPreprocessor, stored: Schema, data: SeriesData, options: SeriesOptions
) -> Series:
    """Read `data` with the roles and units of a model's training data, and scale it likewise."""
    stored = stored.replace(inputs=preprocessor.inputs, targets=preprocessor.targets)
    source = SeriesSource.open(data, options, stored)
    inputs, targets = _select_model_columns(stored, source, options)
    # A target whose past is not an input only scores, so the newest rows need not have it yet.
    dataset = source.read(
        inputs, targets, options.limit, allow_pending_targets=not preprocessor.past_targets
    )
    schema, factors = check_schema(stored, dataset.schema, source.input_file.origin)
    dataset = replace(dataset, values=scale_columns(dataset.values, factors))
    past_targets = dataset.targets if preprocessor.past_targets else None
    series = preprocessor.preprocess_arrays(dataset.inputs, past_targets, dataset.breaks)
    if dataset.targets is not None:
        shifted_targets = series.segments.shift_columns(
            dataset.targets, preprocessor.split.horizons
        )
        series = replace(series, targets=shifted_targets)
    return replace(series, dates_s=dataset.dates_s, schema=schema)


def _select_model_columns(
    stored_schema: Schema, source: SeriesSource, options: SeriesOptions
) -> tuple[list[int], list[int]]:
    """Return input and target column indices. Missing or ambiguous targets are omitted."""
    file, target_file = source.input_file, source.target_file
    inputs, targets = file.find_all(options.column), target_file.find_all(options.target)
    if targets and len(targets) != len(stored_schema.targets):
        raise DataError(
            f"{option('target')} names {len(targets)} column(s); expected "
            f"{len(stored_schema.targets)}, for the model's {', '.join(stored_schema.targets)}."
        )
    if not targets and not set(stored_schema.targets) <= set(stored_schema.inputs):
        targets = target_file.match_names(stored_schema.targets) or []
        unselected_inputs = set(file.find_stored(stored_schema.inputs, stored_schema)) - set(inputs)
        is_other_record = inputs and unselected_inputs and not source.has_target_file
        if is_other_record or set(targets) & set(target_file.list_non_numeric()):
            targets = []
    if source.has_target_file and not targets:
        raise DataError(
            f"{target_file.origin} lacks the model's {', '.join(stored_schema.targets)}. "
            f"Select its columns with {option('target')}."
        )
    if not (inputs := inputs or file.match_names(stored_schema.inputs) or []):
        other_targets = () if source.has_target_file else targets
        inputs = file.select_default_inputs(len(stored_schema.inputs), other_targets)
        if all(map(is_named, [*stored_schema.inputs, *file.get_names(inputs)])):
            raise DataError(
                f"The model requires {', '.join(stored_schema.inputs)}, which {file.origin} lacks. "
                f"Select other inputs with {option('column')}."
            )
    return inputs, targets


def _may_contain_sequences(file: SeriesFile) -> bool:
    numbered_names = [name for name in file.get_names(file.list_signals()) if name[-1].isdigit()]
    has_label = any(LABEL_NAME.fullmatch(name) and name.lower() != "y" for name in file.names)
    return has_label or len(numbered_names) >= _MIN_STEP_COLUMNS


@contextmanager
def _suggest_sequences(is_plausible: bool) -> Iterator[None]:
    """If `is_plausible`, add a hint about the sequences task to any DataError."""
    try:
        yield
    except DataError as error:
        if not is_plausible:
            raise
        raise DataError(
            f"{error}\nIf it contains labelled sequences, add {option('task', 'sequences')}. "
            f"Labels in file names need {option('label_pattern')}."
        ) from error
