"""Temporal pooling: a fixed number of features from a sequence of any length."""

from collections.abc import Iterable

import numpy as np

from rclab_hw.arrays import Array, Ints
from rclab_hw.support.kernels import compile_kernel

MEAN, FIRST_THIRD, SECOND_THIRD, LAST_THIRD, LAST, HIGHEST, LOWEST, SPREAD, CHANGE = range(9)
"""The statistics of each node. SPREAD is its standard deviation, CHANGE its mean absolute step."""
STATISTIC_COUNT = 9

POOLINGS = {
    "activity": (MEAN, SPREAD, CHANGE),
    "all": (FIRST_THIRD, SECOND_THIRD, LAST_THIRD, LAST, HIGHEST, LOWEST, SPREAD, CHANGE),
}


def pool_states(blocks: Iterable[Array], lengths: Ints, width: int) -> Array:
    """Return float32 (sequences, STATISTIC_COUNT, width) from blocks (steps, width) of any size."""
    bounds = np.concatenate([[0], np.cumsum(lengths)])
    pooled_features = np.empty((len(lengths), STATISTIC_COUNT, width), np.float32)
    accumulators, row = np.zeros((STATISTIC_COUNT, width)), 0
    for block in blocks:
        if row + len(block) > bounds[-1] or block.shape[1] != width:
            raise ValueError("The blocks' shapes do not match `lengths` and `width`.")
        _accumulate_block(
            np.array(block, np.float32, order="C"), row, bounds, accumulators, pooled_features
        )
        row += len(block)
    return pooled_features


@compile_kernel
def _accumulate_block(
    block: Array, first_row: int, bounds: Ints, accumulators: Array, pooled_features: Array
) -> None:
    """`accumulators` contains the sums and bounds of the current sequence. SPREAD sums squares."""
    sequence = np.searchsorted(bounds, first_row, side="right") - 1
    last_values, maxima, minima = accumulators[LAST], accumulators[HIGHEST], accumulators[LOWEST]
    squares, changes = accumulators[SPREAD], accumulators[CHANGE]
    for row in range(len(block)):
        step, length = first_row + row - bounds[sequence], bounds[sequence + 1] - bounds[sequence]
        values, sums = block[row], accumulators[FIRST_THIRD + 3 * step // length]
        if step == 0:
            accumulators[:] = 0
            for i in range(len(values)):
                last_values[i] = maxima[i] = minima[i] = values[i]
        # Separate short loops, so that numba vectorizes each.
        for i in range(len(values)):
            sums[i] += values[i]
            squares[i] += np.float64(values[i]) ** 2
        for i in range(len(values)):
            maxima[i] = max(maxima[i], values[i])
            minima[i] = min(minima[i], values[i])
        for i in range(len(values)):
            changes[i] += abs(values[i] - last_values[i])
            last_values[i] = values[i]
        if step == length - 1:
            _finish_sequence(accumulators, length, pooled_features[sequence])
            sequence += 1


@compile_kernel
def _finish_sequence(accumulators: Array, length: int, pooled_features: Array) -> None:
    for i in range(accumulators.shape[1]):
        total = (
            accumulators[FIRST_THIRD, i]
            + accumulators[SECOND_THIRD, i]
            + accumulators[LAST_THIRD, i]
        )
        pooled_features[MEAN, i] = mean = total / length
        pooled_features[SPREAD, i] = max(accumulators[SPREAD, i] / length - mean * mean, 0) ** 0.5
        pooled_features[CHANGE, i] = accumulators[CHANGE, i] / max(length - 1, 1)
    for statistic in (LAST, HIGHEST, LOWEST):
        for i in range(accumulators.shape[1]):
            pooled_features[statistic, i] = accumulators[statistic, i]
    for third_index in range(3):
        step_count = (length + 2 - third_index) // 3
        for i in range(accumulators.shape[1]):
            total = accumulators[FIRST_THIRD + third_index, i]
            pooled_features[FIRST_THIRD + third_index, i] = (
                total / step_count if step_count else accumulators[LAST, i]
            )
