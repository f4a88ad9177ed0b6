"""Standardizing sequences, and scaling them into one stream of int16 samples."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Self

import numpy as np

from rclab_hw.arrays import Array, Floats, Ints
from rclab_hw.data.sequences.dataset import SequenceDataset
from rclab_hw.errors import DataError, UsageError
from rclab_hw.preprocessing.labels import describe_examples, encode_labels
from rclab_hw.reservoirs.base import FULL_SCALE, SeriesDesign
from rclab_hw.runs.stimulus import Stimulus
from rclab_hw.support.rows import LazyRows, Rows, iterate_slices
from rclab_hw.support.wording import option

SCALING_SEQUENCE_COUNT = 1000
"""This many training sequences determine the scaling, however many are recorded."""

_PEAK_FRACTIONS = (0.25, 0.5, 1.0)
_LOW_AMPLITUDE = 0.5
"""A sequence's standard deviation, relative to that of all sequences together."""
_RELATIVE_ROUNDING_ERROR = 1e-12


class StepStream:
    """The steps of sequences end to end, with each sequence repeated `copy_count` times."""

    def __init__(self, sequences: SequenceDataset, copy_count: int = 1) -> None:
        self._sequences, self._copy_count = sequences, copy_count
        self.lengths = np.repeat(sequences.lengths, copy_count)
        self.restarts = np.cumsum(self.lengths) - self.lengths
        self.values = LazyRows(int(self.lengths.sum()), self._read_values)

    def expand_to_steps(self, copy_values: Array) -> Rows:
        """Return a row for each step, from a value for each copy of each sequence."""
        return LazyRows(len(self.values), lambda a, b: copy_values[self._find_copy_indices(a, b)])

    def standardize_values(self, centres: Floats, deviations: Floats) -> Rows:
        """Return the values standardized by `centres` and `deviations` (copies, channels)."""

        def fetch_rows(start: int, stop: int) -> Floats:
            copy_indices = self._find_copy_indices(start, stop)
            return np.asarray(
                (self.values[start:stop] - centres[copy_indices]) / deviations[copy_indices]
            )

        return LazyRows(len(self.values), fetch_rows)

    def compute_moments(self) -> tuple[Floats, Floats]:
        """Return the means and the variances, each (copies, channels)."""
        means = self._average_steps(lambda values, copy_indices: values)
        return means, self._average_steps(
            lambda values, copy_indices: (values - means[copy_indices]) ** 2
        )

    def _average_steps(self, compute_term: Callable[[Floats, Ints], Floats]) -> Floats:
        sums = np.zeros((len(self.lengths), self._sequences.channel_count))
        for rows in iterate_slices(range(len(self.values))):
            copy_indices = self._find_copy_indices(rows.start, rows.stop)
            start_indices = np.flatnonzero(np.diff(copy_indices, prepend=-1))
            sums[copy_indices[start_indices]] += np.add.reduceat(
                compute_term(self.values[rows], copy_indices), start_indices
            )
        return np.asarray(sums / self.lengths[:, None])

    def _find_copy_indices(self, start: int, stop: int) -> Ints:
        return self.restarts.searchsorted(np.arange(start, stop), "right") - 1

    def _read_values(self, start: int, stop: int) -> Floats:
        copy_indices = self._find_copy_indices(start, stop)
        steps = np.arange(start, stop) - self.restarts[copy_indices]
        return self._sequences.get_steps(
            self._sequences.starts[copy_indices // self._copy_count] + steps
        )


@dataclass(frozen=True)
class SequencePreprocessor:
    """Standardizes each channel, and sends each sequence once at each scale."""

    centres: list[float]
    deviations: list[float]
    scales: list[float]
    """The fraction of full scale that one standard deviation becomes. Samples are clipped."""
    alone: list[bool]
    """For each scale, whether a sequence is standardized by its own mean and deviation."""

    @classmethod
    def fit(
        cls, design: SeriesDesign, training: SequenceDataset, scale: float | None = None
    ) -> Self:
        """Fit the standardization to `training`, with `scale` or else three candidate scales.

        Low-amplitude sequences excite a reservoir weakly. If a quarter of them are such, the
        middle scale is added again, with each sequence standardized by itself.
        """
        if scale is not None and not 0 < scale < np.inf:
            raise UsageError(f"{option('scale')} must be a number above 0, not {scale}.")
        stream = StepStream(training.take_first(SCALING_SEQUENCE_COUNT))
        means, variances = stream.compute_moments()
        centres = np.average(means, 0, stream.lengths)
        deviations = np.sqrt(np.average(variances + (means - centres) ** 2, 0, stream.lengths))
        is_constant = deviations <= _RELATIVE_ROUNDING_ERROR * np.abs(centres)
        if is_constant.all():
            raise DataError("All steps of all sequences have the same value. Check the data.")
        scales = [scale] if scale else [fraction * design.peak for fraction in _PEAK_FRACTIONS]
        per_sequence_flags = [False] * len(scales)
        relative_variances = variances[:, ~is_constant] / deviations[~is_constant] ** 2
        if np.quantile(np.sqrt(relative_variances.mean(axis=1)), 0.25) < _LOW_AMPLITUDE:
            scales, per_sequence_flags = (
                [*scales, scales[len(scales) // 2]],
                [*per_sequence_flags, True],
            )
        deviations[is_constant] = 1
        return cls(centres.tolist(), deviations.tolist(), scales, per_sequence_flags)

    def select_scale(self, index: int) -> Self:
        """Return this preprocessor with only that one of its scales."""
        return replace(self, scales=[self.scales[index]], alone=[self.alone[index]])

    def transform(self, dataset: SequenceDataset) -> Stimulus:
        stream, inputs = self.encode_steps(dataset)
        columns: dict[str, Rows] = {"values": stream.values}
        notes = {"sequences": len(dataset), "feeding": asdict(self)} | describe_examples(dataset)
        if dataset.labels is not None:
            labels, label_notes = encode_labels(dataset.labels)
            columns["labels"] = stream.expand_to_steps(np.repeat(labels, len(self.scales)))
            notes |= label_notes
        record_ends = dataset.lengths.cumsum() * len(self.scales)
        return Stimulus(inputs, columns, notes, stream.restarts, record_ends)

    def compute_standardization(self, sequences: SequenceDataset, per_sequence: bool) -> Floats:
        """Return (2, sequences, channels): the centres, and the standard deviations."""
        if not per_sequence:
            return np.array([[self.centres], [self.deviations]]).repeat(len(sequences), axis=1)
        means, variances = StepStream(sequences).compute_moments()
        is_constant = np.sqrt(variances) <= _RELATIVE_ROUNDING_ERROR * np.abs(means)
        return np.array([means, np.where(is_constant, self.deviations, np.sqrt(variances))])

    def encode_steps(self, sequences: SequenceDataset) -> tuple[StepStream, Rows]:
        """Return the stream of steps, and its int16 samples."""
        stream = StepStream(sequences, len(self.scales))
        moments = np.stack([self.compute_standardization(sequences, a) for a in self.alone], axis=2)
        moments[1] /= FULL_SCALE * np.array(self.scales)[:, None]  # Now the size of one count.
        counts = stream.standardize_values(*moments.reshape(2, len(stream.lengths), -1))

        def fetch_samples(start: int, stop: int) -> Array:
            return counts[start:stop].round().clip(-FULL_SCALE, FULL_SCALE - 1).astype(np.int16)

        return stream, LazyRows(len(stream.values), fetch_samples)
