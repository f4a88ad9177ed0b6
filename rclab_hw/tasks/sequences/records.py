"""Sequences with a reservoir's pooled response to each, from a device or from a run."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Self

import numpy as np

from rclab_hw.arrays import Array, Ints
from rclab_hw.data.sequences.dataset import SequenceDataset
from rclab_hw.device.driver import Device
from rclab_hw.errors import DataError, UsageError
from rclab_hw.preprocessing.sequences import SequencePreprocessor, StepStream
from rclab_hw.readout.classification.pooling import STATISTIC_COUNT, pool_states
from rclab_hw.reservoirs.base import SeriesDesign
from rclab_hw.runs import Run
from rclab_hw.support.progress import Progress, silent
from rclab_hw.support.rows import iterate_slices
from rclab_hw.support.wording import option

MAX_POOLED = 40_000_000
"""Sequences times nodes. Their pooled states are held in memory: 36 bytes at each scale."""

_MAX_RAW_FEATURES = 2048


@dataclass(frozen=True)
class SequenceRecords:
    sequences: SequenceDataset
    preprocessor: SequencePreprocessor
    pooled: Array
    """(sequences, scales, statistics, nodes)"""

    @classmethod
    def from_device(
        cls,
        device: Device,
        sequences: SequenceDataset,
        preprocessor: SequencePreprocessor,
        progress: Progress = silent,
    ) -> Self:
        assert isinstance(device.design, SeriesDesign)
        stream, inputs = preprocessor.encode_steps(sequences)
        device.reset()
        with closing(device.blocks(inputs, restarts=stream.restarts)) as blocks:
            states = (block.outputs for block in blocks)
            scale_count = len(preprocessor.scales)
            pooled_states = pool_responses(
                device.design, states, stream.lengths, scale_count, progress
            )
        return cls(sequences, preprocessor, pooled_states)

    @classmethod
    def from_run(cls, run: Run, progress: Progress) -> Self:
        """Pool the states of `run`. If it is unfinished, exclude its last sequence."""
        assert isinstance(run.design, SeriesDesign)
        run.validate_has_records()
        preprocessor, restart_flags = (
            SequencePreprocessor(**run.notes["feeding"]),
            run.columns["restarts"],
        )
        scale_count, blocks = len(preprocessor.scales), iterate_slices(range(len(run)), 1 << 16)
        restarts = [rows.start + np.flatnonzero(restart_flags[rows]) for rows in blocks]
        bounds = np.concatenate([*restarts, np.full(int(run.complete), len(run))])
        if not (sequence_count := (len(bounds) - 1) // scale_count):
            raise DataError(
                f"{run.path} contains no complete sequence. Complete it with "
                f"{option('resume', True)}."
            )
        lengths = np.diff(bounds)[: sequence_count * scale_count]
        starts = bounds[: sequence_count * scale_count : scale_count]
        labels = None
        if (column := run.column("labels")) is not None:
            labels = column[starts]
            if names := run.notes.get("class_names"):
                labels = np.array(names)[labels]
        sequences = SequenceDataset(
            run.columns["values"], starts, lengths[::scale_count], labels=labels, schema=run.schema
        )
        states = (run.states[rows] for rows in iterate_slices(range(lengths.sum())))
        pooled_states = pool_responses(run.design, states, lengths, scale_count, progress)
        return cls(sequences, preprocessor, pooled_states)

    @property
    def raw_length(self) -> int:
        """The steps that the raw baseline reads: the median length, within a limit."""
        max_length = _MAX_RAW_FEATURES // self.sequences.channel_count
        return min(int(np.median(self.sequences.lengths)), max_length)

    def pool_inputs(self, per_sequence: bool) -> Array:
        """Return the first baseline's features: (sequences, statistics, channels)."""
        moments = self.preprocessor.compute_standardization(self.sequences, per_sequence)
        values = StepStream(self.sequences).standardize_values(*moments)
        blocks = (values[rows] for rows in iterate_slices(range(len(values))))
        return pool_states(blocks, self.sequences.lengths, self.sequences.channel_count)

    def resample_inputs(self, length: int, per_sequence: bool) -> Array:
        """Return the raw baseline's features, `length` steps of each: (sequences, 1, values)."""
        sequences = self.sequences
        moments = self.preprocessor.compute_standardization(sequences, per_sequence)
        centres, deviations = moments[:, :, None]
        resampled_values = np.empty((len(sequences), length, sequences.channel_count), np.float32)
        for rows in iterate_slices(range(len(sequences)), 64):
            positions = np.linspace(0, sequences.lengths[rows] - 1, length, axis=1)
            neighbours = np.array([np.floor(positions), np.ceil(positions)], int)
            left_values, right_values = sequences.get_steps(
                sequences.starts[rows, None] + neighbours
            )
            interpolated_values = (
                left_values + (right_values - left_values) * (positions % 1)[..., None]
            )
            resampled_values[rows] = (interpolated_values - centres[rows]) / deviations[rows]
        return resampled_values.reshape(len(resampled_values), 1, -1)


def pool_responses(
    design: SeriesDesign,
    state_blocks: Iterable[Array],
    lengths: Ints,
    scale_count: int = 1,
    progress: Progress = silent,
) -> Array:
    """Return (sequences, scales, statistics, nodes), from the states of a `StepStream`."""
    node_count, step_count = design.identity.nodes, int(lengths.sum())
    validate_pooled_size(design, len(lengths) // scale_count)

    def iterate_features() -> Iterator[Array]:
        completed_steps = 0
        for block in state_blocks:
            yield from (
                design.features(block[rows]) for rows in iterate_slices(range(len(block)), 512)
            )
            completed_steps += len(block)
            progress("Pooling states", completed_steps, step_count)

    pooled_states = pool_states(iterate_features(), lengths, node_count)
    return pooled_states.reshape(-1, scale_count, STATISTIC_COUNT, node_count)


def validate_pooled_size(design: SeriesDesign, sequence_count: int) -> None:
    node_count = design.identity.nodes
    if sequence_count * node_count > MAX_POOLED:
        raise UsageError(
            f"{node_count:,} nodes support at most {MAX_POOLED // node_count:,} sequences at a "
            f"time, not {sequence_count:,}. Select a subset with {option('limit')}, or use fewer "
            "nodes."
        )
