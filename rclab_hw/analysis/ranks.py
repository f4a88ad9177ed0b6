"""Kernel and generalisation rank, and an input signal that measures both and the capacities.

The kernel rank counts the directions in which different inputs move the states. The generalisation
rank counts those that remain among input streams with a common suffix.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rclab_hw.arrays import Floats, Ints
from rclab_hw.support.rows import Rows

SUFFIX_STEPS = 3
RANK_TOLERANCE = 1e-3
"""A principal axis counts if its standard deviation exceeds this fraction of the largest."""

_MIN_STREAMS = 50
_STREAM_LENGTH_RANGE = (13, 24)


def random_drive(nodes: int, steps: int | None = None, channels: int = 1, seed: int = 0) -> Floats:
    """Return inputs in [-1, 1]: `steps` independent rows, then streams with a common suffix.

    >>> random_drive(100, channels=2).shape
    (23670, 2)
    """
    rng = np.random.default_rng(seed)
    steps = max(20_000, 50 * nodes) if steps is None else steps
    # The lengths vary, or the streams would also match at multiples of their length.
    stream_lengths = rng.integers(*_STREAM_LENGTH_RANGE, max(2 * nodes, _MIN_STREAMS))
    end_steps = steps + stream_lengths.cumsum()
    inputs = rng.uniform(-1, 1, (end_steps[-1], channels))
    suffix_steps = end_steps[:, None] - SUFFIX_STEPS + np.arange(SUFFIX_STEPS)
    inputs[suffix_steps] = inputs[-SUFFIX_STEPS:].copy()
    return inputs


def get_max_appended_steps(node_count: int) -> int:
    """Return the maximum total length of the streams that `random_drive` appends."""
    return max(2 * node_count, _MIN_STREAMS) * _STREAM_LENGTH_RANGE[1]


def find_common_suffixes(inputs: Floats, node_count: int) -> tuple[Ints, int]:
    """Return the steps at which the suffix of `inputs` recurs, and the random prefix's length.

    No steps are returned if there are too few for a rank. Inputs with few levels have such steps
    throughout; `random_drive` has them only in its appended streams.
    """
    if len(inputs) < _MIN_STREAMS:
        return np.zeros(0, np.int64), len(inputs)
    windows = sliding_window_view(inputs, SUFFIX_STEPS, axis=0)
    starts = np.flatnonzero((windows == windows[-1]).all(axis=(1, 2)))
    if len(starts) < max(node_count + 1, _MIN_STREAMS):
        return starts[:0], len(inputs)
    is_appended = starts[0] > np.diff(starts).max() * 3
    end_steps = starts[-max(2 * node_count, _MIN_STREAMS) :] + SUFFIX_STEPS - 1
    return end_steps, int(starts[0]) if is_appended else len(inputs)


def compute_kernel_rank(principal_stds: Floats) -> int:
    """`principal_stds` are the standard deviations of the states along their principal axes."""
    return int((principal_stds > RANK_TOLERANCE * principal_stds.max()).sum())


def compute_generalisation_rank(states: Rows, end_steps: Ints, principal_stds: Floats) -> int:
    """Return the rank of the states at `end_steps`, relative to `principal_stds` of all states."""
    end_states = np.vstack([states[end : end + 1] for end in end_steps]).astype(float)
    residual_stds = (
        np.linalg.svd(end_states - end_states.mean(axis=0), compute_uv=False)
        / len(end_steps) ** 0.5
    )
    return int((residual_stds > RANK_TOLERANCE * principal_stds.max()).sum())
