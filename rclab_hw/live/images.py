"""The workbench's frames, monitor and display for image classification."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rclab_hw.arrays import Array, Bytes, Floats, unpack_bits
from rclab_hw.errors import DataError
from rclab_hw.live.classification import (
    ClassDisplay,
    ClassFrame,
    ConfusionAccumulator,
    get_true_labels,
)
from rclab_hw.live.display import Batch, Frames, Monitor
from rclab_hw.live.state import Data, Readout
from rclab_hw.preprocessing.images import IDENTIFIER_COLUMNS, ImageRecords
from rclab_hw.reservoirs.base import ImageDesign
from rclab_hw.reservoirs.boolean.design import SAMPLE_PERIOD_NS
from rclab_hw.runs.acquisition import Stimulus
from rclab_hw.runs.model import Model
from rclab_hw.support.files import create_atomically
from rclab_hw.tasks.built_in import BUILT_IN
from rclab_hw.tasks.images import pen
from rclab_hw.tasks.images.model import ImageModel

_AUTO_TRAINING_SAMPLES, _MAX_FEATURES_FOR_ALL_IMAGES = 24, 4096


@dataclass(frozen=True, eq=False)
class ImageFrame(ClassFrame):
    """One input, and the network's response to it."""

    image: Floats
    """The encoded input image, with levels from 0 to 1."""
    bits: Bytes
    """The first record: (samples, nodes)."""
    repeats: int
    one_counts: Array
    """For each bit of a record, the number of repeats in which it was 1."""
    used_samples: int
    """The number of leading samples of a record that the readout uses, or 0 if there is none."""

    @property
    def distance(self) -> Floats | None:
        """The normalized Hamming distance at each sample, averaged over all pairs of repeats."""
        if self.repeats < 2:
            return None
        differing_pairs = (self.one_counts * (self.repeats - self.one_counts)).mean(axis=1)
        return np.asarray(differing_pairs / (self.repeats * (self.repeats - 1) / 2))

    def get_columns(self) -> Mapping[str, Array]:
        columns = {"time_ns": SAMPLE_PERIOD_NS * np.arange(1, len(self.bits) + 1)}
        columns |= {f"node_{i}": bits for i, bits in enumerate(self.bits.T)}
        if (distance := self.distance) is not None:
            columns |= {
                f"mean_{i}": one_counts / self.repeats
                for i, one_counts in enumerate(self.one_counts.T)
            }
            columns["distance"] = distance
        return columns


class ImageMonitor(Monitor):
    _design: ImageDesign

    def _reset_score(self, model: Model | None) -> None:
        self._model: ImageModel | None = None
        self._accumulator: ConfusionAccumulator | None = None
        if isinstance(model, ImageModel):
            self._model = model
            self._accumulator = ConfusionAccumulator(
                model.readout.classes, is_training_data_known=bool(model.training_identifiers)
            )
            # Load the compiled kernel here, so that the GUI thread does not stall on it.
            layout = self._design.create_layout(self._design.identity, model.readout.samples)
            model.compute_scores(np.zeros((1, *layout.state.shape), np.uint8))

    @cached_property
    def _is_training_data(self) -> Array:
        """For each image of the stimulus, whether it or a near-duplicate is training data."""
        assert self._model is not None
        columns = map(self._stimulus.columns.get, IDENTIFIER_COLUMNS)
        digests, signatures = (None if column is None else column[:] for column in columns)
        records = ImageRecords(self._stimulus.inputs[:], None, None, digests, signatures=signatures)
        return records.is_among(self._model.training_identifiers)

    def process_batch(self, batch: Batch, *, is_scored: bool) -> Frames:
        outputs = batch.states if batch.chip_outputs is None else batch.chip_outputs
        has_enough_samples = self._model and batch.states.shape[1] >= self._model.readout.samples
        model = self._model if has_enough_samples else None
        first_rows = np.arange(-(batch.start or 0) % batch.repeats, len(outputs), batch.repeats)
        input_indices = true_labels = None
        accumulator, design = self._accumulator, self._design
        if batch.start is not None and len(first_rows):
            input_indices = (batch.start + first_rows) // batch.repeats
            true_labels = get_true_labels(self._stimulus, input_indices, accumulator)
        if is_scored and model and accumulator and true_labels is not None:
            scores = model.compute_scores(outputs[first_rows])
            accumulator.add_batch(
                self._is_training_data[input_indices], true_labels, scores.argmax(axis=1)
            )
        confusion, excluded_count = (
            (accumulator.confusion, accumulator.excluded_count) if accumulator else (None, None)
        )
        on_chip = batch.chip_outputs is not None
        skipped_count = len(first_rows) - 1 if on_chip else 0  # Only the last input has states.

        def create_frame(index: int) -> ImageFrame:
            index += skipped_count
            row = int(first_rows[index])
            states = batch.states if on_chip else batch.states[row : row + batch.repeats]
            bits = unpack_bits(states, design.identity.nodes)
            return ImageFrame(
                self._source,
                None if input_indices is None else int(input_indices[index]),
                None if true_labels is None else true_labels[index],
                model.compute_scores(outputs[row : row + 1])[0] if model else None,
                on_chip,
                confusion,
                excluded_count,
                design.decode_words(batch.inputs[row]),
                bits[0],
                len(bits),
                bits.sum(axis=0, dtype=np.min_scalar_type(len(bits) ** 2)),
                model.readout.samples if model else 0,
            )

        return len(first_rows) - skipped_count, create_frame


class ImageDisplay(ClassDisplay):
    monitor, unit = ImageMonitor, "images"
    options = frozenset({"repeats", "split", "samples"})
    column_roles = frozenset({"ignore", "label", "label_pattern"})

    def get_encoding_key(self, design: ImageDesign) -> object:
        return design.get_encoding_key()

    def load_live_stimulus(
        self,
        design: ImageDesign,
        data: Data,
        readout: Readout | None,
        cached_stimulus: Stimulus | None,
    ) -> Stimulus:
        try:
            return cached_stimulus or self.load_recording_stimulus(design, data, "test", None)
        except DataError:  # Not all data has a test split.
            return self.load_recording_stimulus(design, data, None, None)

    def get_auto_training_options(
        self, design: ImageDesign
    ) -> tuple[int, int | None, Mapping[str, Any]]:
        sample_count = min(_AUTO_TRAINING_SAMPLES, design.identity.max_length)
        if design.readout:
            sample_count = design.readout.samples
        feature_count = sample_count * design.identity.nodes
        image_count = 12_000 if feature_count <= _MAX_FEATURES_FOR_ALL_IMAGES else 3000
        return image_count, sample_count, {"folds": 0}

    def save_data(self, name: str, directory: Path) -> Path:
        train_set, test_set = (BUILT_IN[name].make(split=split) for split in ("train", "test"))
        splits: dict[str, Any] = {"x_train": train_set.images, "y_train": train_set.labels}
        splits |= {"x_test": test_set.images, "y_test": test_set.labels}
        with create_atomically(path := directory / f"{name}.npz", force=True) as temporary_path:
            np.savez(temporary_path, **splits)
        return path


def create_stroke_encoder(strokes: Sequence[ArrayLike]) -> Callable[[ImageDesign], Bytes]:
    """Return an encoder of the pen `strokes`, for `Streamer.probe_device`."""
    return lambda design: design.encode(pen.render_strokes(strokes)[None])


DISPLAY = ImageDisplay()
