"""The workbench's frames, monitor and display for sequence classification."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from rclab_hw.arrays import Array, Floats, Ints
from rclab_hw.data.options import SequenceOptions
from rclab_hw.data.sequences import load_sequences
from rclab_hw.data.sequences.dataset import SequenceDataset
from rclab_hw.data.sequences.split_files import has_test_split
from rclab_hw.errors import DataError
from rclab_hw.live.classification import (
    ClassDisplay,
    ClassFrame,
    ConfusionAccumulator,
    get_true_labels,
)
from rclab_hw.live.display import Batch, Frames, Monitor, resolve_data, validate_channel_count
from rclab_hw.live.series import get_node_columns
from rclab_hw.live.state import Data, Readout
from rclab_hw.preprocessing.sequence_identifiers import SequenceIdentifiers
from rclab_hw.preprocessing.sequences import SequencePreprocessor
from rclab_hw.reservoirs.base import SeriesDesign
from rclab_hw.runs.acquisition import Stimulus
from rclab_hw.runs.model import Model
from rclab_hw.support.files import create_atomically
from rclab_hw.tasks.built_in import BUILT_IN
from rclab_hw.tasks.sequences.model import SequenceModel
from rclab_hw.tasks.sequences.records import pool_responses

_AUTO_TRAINING_SEQUENCES = 600


@dataclass(frozen=True, eq=False)
class SequenceFrame(ClassFrame):
    """One sequence, and the reservoir's response to it."""

    values: Floats
    """(steps, channels), in the user's units."""
    states: Array
    are_bits: bool

    def get_columns(self) -> Mapping[str, Array]:
        columns: dict[str, Array] = {"step": np.arange(len(self.values))}
        columns |= {f"input_{channel}": values for channel, values in enumerate(self.values.T)}
        return columns | get_node_columns(self.states, self.are_bits)


class SequenceMonitor(Monitor):
    """A recording contains each sequence at several scales. Frames show the readout's scale."""

    def _reset_score(self, model: Model | None) -> None:
        self._bounds = _compute_bounds(self._stimulus)
        preprocessor = SequencePreprocessor(**self._stimulus.notes["feeding"])
        self._scale_count = len(preprocessor.scales)
        self._scale_index = len(preprocessor.scales) // 2
        self._model: SequenceModel | None = None
        self._accumulator: ConfusionAccumulator | None = None
        if isinstance(model, SequenceModel):
            scale_indices = [
                index
                for index in range(self._scale_count)
                if preprocessor.select_scale(index) == model.preprocessor
            ]
            if scale_indices:
                self._model, self._scale_index = model, scale_indices[0]
                self._accumulator = ConfusionAccumulator(model.readout.classes)
        self._pending_states: Array | None = None
        self._next_row = 0

    @cached_property
    def _is_training_data(self) -> Array:
        """For each sequence of the stimulus, whether it or a near-duplicate is training data."""
        assert self._model is not None
        starts, lengths = self._bounds[:-1], np.diff(self._bounds) // self._scale_count
        sequences = SequenceDataset(self._stimulus.columns["values"], starts, lengths)
        return SequenceIdentifiers.from_sequences(sequences).is_among(
            self._model.training_identifiers
        )

    def process_batch(self, batch: Batch, *, is_scored: bool) -> Frames:
        """Unless `is_scored`, return a frame only for the last sequence that ends in `batch`."""
        states, stop = batch.states, (batch.start or 0) + len(batch.states)
        if self._pending_states is not None and batch.start == self._next_row:
            states = np.concatenate([self._pending_states, states])
        start, bounds = stop - len(states), self._bounds
        first_index = int(bounds.searchsorted(start))
        stop_index = int(bounds.searchsorted(stop, "right")) - 1
        self._pending_states, self._next_row = states[max(0, bounds[stop_index] - start) :], stop
        input_indices = np.arange(
            first_index if is_scored else max(first_index, stop_index - 1), stop_index
        )
        if not len(input_indices):
            return 0, lambda index: NotImplemented
        lengths = (bounds[input_indices + 1] - bounds[input_indices]) // self._scale_count
        first_rows = bounds[input_indices] + self._scale_index * lengths
        values = self._stimulus.columns["values"][first_rows[0] : first_rows[-1] + lengths[-1]]
        sequences = SequenceDataset(values, first_rows - first_rows[0], lengths)
        responses = [
            states[offset : offset + length]
            for offset, length in zip(first_rows - start, lengths, strict=True)
        ]

        model, accumulator, scores = self._model, self._accumulator, None
        true_labels = get_true_labels(self._stimulus, first_rows, accumulator)
        if model and accumulator:
            pooled_features = pool_responses(self._design, responses, lengths)
            scores = model.readout.compute_scores(pooled_features[:, 0])
            if is_scored and true_labels is not None:
                accumulator.add_batch(
                    self._is_training_data[input_indices], true_labels, scores.argmax(axis=1)
                )
        confusion, excluded_count = (
            (accumulator.confusion, accumulator.excluded_count) if accumulator else (None, None)
        )

        def create_frame(index: int) -> SequenceFrame:
            return SequenceFrame(
                self._source,
                int(input_indices[index]),
                None if true_labels is None else true_labels[index],
                None if scores is None else scores[index],
                False,
                confusion,
                excluded_count,
                values[sequences.starts[index] :][: lengths[index]],
                self._design.features(responses[index]),
                states.dtype == np.uint8,
            )

        return len(input_indices), create_frame


class SequenceDisplay(ClassDisplay):
    monitor, unit = SequenceMonitor, "sequences"
    options = frozenset({"split"})
    column_roles = frozenset({"time_column", "ignore", "label", "label_pattern"})

    def load_live_stimulus(
        self,
        design: SeriesDesign,
        data: Data,
        readout: Readout | None,
        cached_stimulus: Stimulus | None,
    ) -> Stimulus:
        model = readout.model if readout and isinstance(readout.model, SequenceModel) else None
        if cached_stimulus and (
            not model
            or model.preprocessor == SequencePreprocessor(**cached_stimulus.notes["feeding"])
        ):
            return cached_stimulus
        validate_channel_count(design, data)
        source, _ = resolve_data(data, held_out=True)
        options = SequenceOptions(
            column=data.column or (),
            time_column=data.roles.time_column,
            ignore=data.roles.ignore,
            label=data.roles.label,
            label_pattern=data.roles.label_pattern,
        )
        stored_schema = model.schema if model else None
        if isinstance(data.origin, Path) and has_test_split(data.origin):
            options = replace(options, split="test")
        sequences = load_sequences(source, design.inputs, options, stored_schema)
        preprocessor = (
            model.preprocessor
            if model
            else SequencePreprocessor.fit(design, sequences).select_scale(1)
        )
        return preprocessor.transform(sequences)

    def get_input_bounds(self, stimulus: Stimulus) -> Ints:
        return _compute_bounds(stimulus)

    def get_auto_training_options(
        self, design: SeriesDesign
    ) -> tuple[int, int | None, Mapping[str, Any]]:
        return _AUTO_TRAINING_SEQUENCES, None, {"folds": 0}

    def save_data(self, name: str, directory: Path) -> Path:
        dataset = BUILT_IN[name]
        x, y = dataset.make()
        x_test, y_test = dataset.make(**dataset.held_out_arguments or {})
        with create_atomically(path := directory / f"{name}.npz", force=True) as temporary_path:
            np.savez(temporary_path, x_train=x, y_train=y, x_test=x_test, y_test=y_test)
        return path


def _compute_bounds(stimulus: Stimulus) -> Ints:
    """Return the row bounds of the complete sequences, each including all its scales."""
    scale_count, restarts = len(stimulus.notes["feeding"]["scales"]), np.asarray(stimulus.restarts)
    is_complete = len(restarts) == scale_count * stimulus.notes["sequences"]
    bounds = (np.append(restarts, len(stimulus.inputs)) if is_complete else restarts)[::scale_count]
    if len(bounds) < 2:
        raise DataError("The run contains no complete sequence. Resume it first.")
    return bounds


DISPLAY = SequenceDisplay()
