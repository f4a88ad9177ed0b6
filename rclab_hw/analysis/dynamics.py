"""Fixed points, activity and consistency of a Boolean network's records."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rclab_hw.arrays import Array, Bytes, Floats, Ints, pack_words, unpack_bits
from rclab_hw.errors import DataError
from rclab_hw.support.wording import option

FIXED_POINT_SAMPLES = 20
"""A state is a fixed point if it persists to the end of the record, for at least this long."""
MIN_SAMPLES = FIXED_POINT_SAMPLES + 1
SEPARATION_THRESHOLD = 0.02
"""Inputs are separable while the two distances differ by at least this fraction of the nodes."""
_EDGE_DELAY_SAMPLES = 3


@dataclass(frozen=True)
class ConsistencyWindow:
    """Linear fits (slope, intercept) to both Hamming distances, and their intersection."""

    samples: float
    """The sample at which the lines intersect; infinite if they do not converge."""
    same_line: tuple[float, float]
    different_line: tuple[float, float]
    beyond_record: bool
    fit_sample_count: int
    """The lines are fitted to this many samples from the start."""

    @property
    def extrapolated(self) -> bool:
        """Whether the lines intersect beyond the fitted samples."""
        return self.samples > self.fit_sample_count - 0.5


def compute_critical_k(p: ArrayLike) -> Floats:
    """Return the in-degree above which a large clocked network of bias `p` is chaotic."""
    bias = np.asarray(p, float)
    with np.errstate(divide="ignore"):
        return np.asarray(1 / (2 * bias * (1 - bias)))


def compute_critical_biases(k: int) -> tuple[float, ...]:
    """Return the biases between which a large clocked network is chaotic, or () for `k` < 2."""
    if k < 2:
        return ()
    half_width = (1 - 2 / k) ** 0.5 / 2
    return 0.5 - half_width, 0.5 + half_width


def compute_hamming_distance(first: Bytes, second: Bytes) -> Ints:
    """Return the number of nodes that differ between packed states."""
    return _count_ones(first ^ second)


def compute_settling_times(states: Bytes) -> Floats:
    """Return the sample at which each record reaches a fixed point, or NaN if it does not."""
    sample_count = _validate_sample_count(states, MIN_SAMPLES, "Finding a fixed point")
    differs_from_final = compute_hamming_distance(states, states[:, -1:]) > 0
    times = (differs_from_final * np.arange(1, sample_count + 1)).max(axis=1)
    return np.where(times <= sample_count - FIXED_POINT_SAMPLES, times, np.nan)


def compute_mean_activity(states: Bytes, node_count: int) -> float:
    """Return the fraction of ones in the last quarter of the records, after the transients."""
    return float(_count_ones(_select_last_quarter(states)).mean() / node_count)


def compute_node_activity(states: Bytes, node_count: int) -> Floats:
    """Return `compute_mean_activity` for each node."""
    late_states = _select_last_quarter(states)
    activity_by_bit = [(late_states >> bit & 1).mean(axis=(0, 1)) for bit in range(8)]
    return np.stack(activity_by_bit, axis=1).ravel()[:node_count]


def find_stuck_nodes(states: Bytes, inputs: Bytes, node_count: int) -> Array:
    """Return a mask of the nodes that have one value in all records after the last input word."""
    input_word_count = int(np.flatnonzero(inputs.any(axis=(0, 2))).max(initial=-1)) + 1
    _validate_sample_count(states, input_word_count + 1, "Finding stuck nodes")
    undriven_states = pack_words(states[:, input_word_count:])
    changed_bits = np.bitwise_or.reduce(undriven_states ^ undriven_states[0, 0], axis=(0, 1))
    return np.asarray(unpack_bits(changed_bits.view(np.uint8), node_count) == 0)


def distances(states: Bytes, repeats: int, nodes: int) -> tuple[Floats, Floats]:
    """Return the normalized Hamming distance per sample, for equal and for different inputs.

    Each input has `repeats` consecutive records.
    """
    input_count = len(states) // repeats
    if min(input_count, repeats) < 2:
        raise DataError(
            f"Hamming distances need at least 2 inputs and 2 {option('repeats')}, "
            f"not {input_count} and {repeats}."
        )
    grouped_states = states[: input_count * repeats].reshape(
        input_count, repeats, *states.shape[1:]
    )
    same = compute_hamming_distance(grouped_states[:, 1:], grouped_states[:, :-1])
    different = compute_hamming_distance(grouped_states[1:], grouped_states[:-1])
    return same.mean(axis=(0, 1)) / nodes, different.mean(axis=(0, 1)) / nodes


def compute_envelope(distance: Floats) -> Floats:
    """Return the running maximum of `distance` over one edge delay.

    An input is a 5 ns pulse that recurs every 13 ns, and both distances are 0 between pulses.
    """
    padded_distance = np.pad(distance, _EDGE_DELAY_SAMPLES // 2, "edge")
    return np.asarray(
        np.lib.stride_tricks.sliding_window_view(padded_distance, _EDGE_DELAY_SAMPLES).max(axis=1)
    )


def consistency_window(same: Floats, different: Floats) -> ConsistencyWindow:
    """Return how long the distance between repeats stays below that between different inputs.

    The fit ends at the sample where the distances converge, because later samples would bias it:
    fitted to n samples, a distance that drops to 0 immediately would give a window of 2n/3.
    """
    sample_count = _validate_sample_count(same[None], MIN_SAMPLES, "The consistency window")
    fit_sample_count = int(np.clip(count_separable_samples(same, different) + 1, 2, sample_count))
    envelopes = np.column_stack([compute_envelope(same), compute_envelope(different)])[
        :fit_sample_count
    ]
    same_line, different_line = np.polyfit(np.arange(fit_sample_count), envelopes, 1).T.tolist()
    closing_rate = same_line[0] - different_line[0]
    initial_gap = different_line[1] - same_line[1]
    if initial_gap <= 0:
        window = 0.0
    elif closing_rate > 1e-12:
        window = initial_gap / closing_rate
    else:
        window = np.inf
    return ConsistencyWindow(
        window, tuple(same_line), tuple(different_line), window > sample_count, fit_sample_count
    )


def count_separable_samples(same: Floats, different: Floats) -> int:
    """Return the first sample at which the envelopes converge, or the length if they never do."""
    has_converged = compute_envelope(different) - compute_envelope(same) < SEPARATION_THRESHOLD
    return int(has_converged.argmax()) if has_converged.any() else len(has_converged)


def _count_ones(packed: Bytes) -> Ints:
    return np.asarray(np.bitwise_count(pack_words(packed)).sum(axis=-1, dtype=np.int64))


def _select_last_quarter(states: Bytes) -> Bytes:
    return states[:, 3 * states.shape[1] // 4 :]


def _validate_sample_count(states: Array, min_count: int, purpose: str) -> int:
    if (sample_count := int(states.shape[1])) < min_count:
        raise DataError(f"{purpose} requires {min_count} samples or more, not {sample_count}.")
    return sample_count
