"""Information processing capacity (Dambre, Verstraeten, Schrauwen and Massar, 2012).

A target is a product of polynomials of past inputs. Its capacity is the fraction of its variance
that a linear readout of the states explains. docs/analyses.md has the definitions.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, islice

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import cholesky, solve_triangular
from scipy.special import gammainccinv

from rclab_hw.arrays import Array, Floats, Ints
from rclab_hw.errors import DataError, UsageError
from rclab_hw.readout.blas import limit_blas_threads
from rclab_hw.support.progress import Progress, silent
from rclab_hw.support.rows import Rows, copy_rows, iterate_slices, spool_blocks
from rclab_hw.support.wording import option

MAX_DEGREE = 9
MAX_TARGETS = 5000
"""The maximum number of targets evaluated per degree."""
MIN_STEPS_PER_NODE = 5

_SHUFFLED_TARGETS = 200
_FALSE_POSITIVE_RATE = 1e-3
"""The probability that any target of a degree exceeds the threshold by chance."""
_MAX_EMPTY_DELAYS = 5
_TARGET_BATCH_SIZE = 300
_BLOCK_STEPS = 1024
_EPSILON = 1e-10
_MAX_CORRELATION = 0.1


@dataclass(frozen=True)
class Capacities:
    """The capacities of a reservoir, by degree and delay."""

    by_delay: Floats
    """Indexed by [degree - 1, delay]: the sum over the targets with that maximum delay."""
    thresholds: Floats
    """Indexed by degree - 1: the significance threshold of a target's capacity."""
    truncated_degrees: tuple[int, ...]
    """The degrees with over 1% of their capacity in the last three delays that were evaluated."""
    steps: int
    principal_stds: Floats
    """The states' standard deviation along each principal axis, in descending order."""

    @property
    def by_degree(self) -> Floats:
        return np.asarray(self.by_delay.sum(axis=1).round(6))


@limit_blas_threads()
def compute_capacities(
    states: Rows,
    inputs: Floats,
    *,
    degree: int = 3,
    delays: int | None = None,
    breaks: Sequence[int] = (),
    progress: Progress = silent,
) -> Capacities:
    """Measure `states` (steps, nodes), driven by independent random `inputs` (steps, channels).

    Targets go up to `degree`, and use the last `delays` inputs, including the current one.
    `breaks` are the steps at which a new segment starts, after a gap.

    >>> inputs = np.random.default_rng(0).uniform(-1, 1, (2000, 1))
    >>> states = np.hstack([inputs, np.roll(inputs, 1), inputs * np.roll(inputs, 2)])
    >>> compute_capacities(states, inputs).by_degree.round(1)
    array([2., 1., 0.])
    """
    validate_degree_and_delays(degree, delays)
    node_count = states[:0].shape[1]
    if delays is None:
        delays = _choose_delay_count(node_count, inputs, breaks)
    spans = _find_usable_spans(len(inputs), breaks, delays)
    step_count, min_steps = sum(map(len, spans)), max(MIN_STEPS_PER_NODE * node_count, 100)
    if step_count < min_steps:
        raise DataError(
            f"The capacity of {node_count:,} nodes requires {min_steps:,} steps with an input "
            f"history of {delays:,} steps, but there are {step_count:,}. Record more steps."
        )
    _validate_independence(inputs)

    progress("Measuring capacity", 0, degree + 1)
    space = _StateSpace(states, spans)
    targets, rng = _Targets(_compute_polynomials(inputs, degree), delays), np.random.default_rng(0)
    # Single precision is twice as fast, and sufficient for the comparison with the threshold.
    float32_targets = _Targets(targets.polynomials.astype(np.float32), delays)
    terms_by_degree, thresholds, last_delays, first_delay = [], [], [], 0
    for target_degree in range(1, degree + 1):
        threshold = _estimate_threshold(space, float32_targets, target_degree, rng)
        terms, last_delay = _search_terms(
            space, float32_targets, target_degree, threshold, first_delay
        )
        if target_degree == 1 and len(terms):
            first_delay = int(_get_max_delays(terms).min())
        terms_by_degree.append(np.pad(terms, ((0, 0), (0, degree - target_degree), (0, 0))))
        thresholds.append(threshold)
        last_delays.append(last_delay)
        progress("Measuring capacity", target_degree, degree + 1)

    terms = np.concatenate(terms_by_degree)
    term_degrees = terms[..., _POWER].sum(axis=1)
    term_capacities = _compute_orthogonalized_capacities(space, targets, terms)
    by_delay = np.zeros((degree, delays))
    np.add.at(by_delay, (term_degrees - 1, _get_max_delays(terms)), term_capacities)
    progress("Measuring capacity", degree + 1, degree + 1)
    truncated_degrees = _find_truncated_degrees(by_delay, last_delays)
    return Capacities(
        by_delay, np.array(thresholds), truncated_degrees, step_count, space.principal_stds
    )


def validate_degree_and_delays(degree: int, delays: int | None) -> None:
    if not 1 <= degree <= MAX_DEGREE:
        raise UsageError(f"{option('degree')} must be from 1 to {MAX_DEGREE}, not {degree}.")
    if delays is not None and not 1 <= delays <= MAX_TARGETS:
        raise UsageError(f"{option('delays')} must be from 1 to {MAX_TARGETS:,}, not {delays}.")


def _choose_delay_count(node_count: int, inputs: Floats, breaks: Sequence[int]) -> int:
    max_segment_length = int(np.diff([0, *breaks, len(inputs)]).max())
    max_delay_count = min(max_segment_length // 5, MAX_TARGETS // inputs.shape[1])
    return max(min(2 * node_count + 100, max_delay_count), 1)


def _find_usable_spans(step_count: int, breaks: Sequence[int], delays: int) -> list[range]:
    """Return the steps of each segment that have an input history of `delays` steps."""
    starts, stops = [0, *breaks], [*breaks, step_count]
    return [range(start + delays - 1, stop) for start, stop in zip(starts, stops, strict=True)]


def _find_truncated_degrees(by_delay: Floats, last_delays: Sequence[int]) -> tuple[int, ...]:
    degrees = []
    for degree, (curve, last_delay) in enumerate(zip(by_delay, last_delays, strict=True), 1):
        if curve[max(last_delay - 2, 0) :].sum() > 0.01 * curve.sum():
            degrees.append(degree)
    return tuple(degrees)


def _validate_independence(inputs: Floats) -> None:
    ranges = np.ptp(inputs, axis=0)
    if not ranges.all():
        raise DataError(
            f"Input {ranges.argmin() + 1} is constant. Drive the reservoir with random values."
        )
    standardized_inputs = (inputs - inputs.mean(axis=0)) / inputs.std(axis=0)
    for lag in range(1, 11):
        correlation = np.abs(standardized_inputs[lag:].T @ standardized_inputs[:-lag]).max() / len(
            inputs
        )
        if correlation > max(_MAX_CORRELATION, 5 / len(inputs) ** 0.5):
            raise DataError(
                f"The inputs have an autocorrelation of {correlation:.2f} at lag {lag}, which "
                "would be measured as memory. Drive the reservoir with independent random values."
            )


def _compute_polynomials(inputs: Floats, degree: int) -> Floats:
    """Return polynomials orthonormal over `inputs`, shaped (powers, channels, steps).

    For uniform inputs these are the Legendre polynomials. For an input with n levels, the powers
    above n - 1 are zero.
    """
    polynomials = np.zeros((degree + 1, *inputs.T.shape))
    for channel, values in enumerate(inputs.T):
        power_count = min(degree + 1, len(np.unique(values)))
        standardized_inputs = (values - values.mean()) / values.std()
        basis = np.linalg.qr(np.vander(standardized_inputs, power_count, increasing=True)).Q
        polynomials[:power_count, channel] = basis.T * len(values) ** 0.5
    polynomials[0] = 1
    return polynomials


# Term arrays are shaped (terms, factors, fields), with these fields. A factor of power 0 is 1.
_POWER, _CHANNEL, _DELAY = range(3)


def _get_max_delays(terms: Ints) -> Ints:
    return np.asarray(terms[..., _DELAY].max(axis=1))


@dataclass(frozen=True)
class _Targets:
    polynomials: Array
    delays: int

    def iterate_terms(self, degree: int) -> Iterator[list[tuple[int, int, int]]]:
        """Yield every product of total `degree`, in ascending order of maximum delay."""
        channel_count = self.polynomials.shape[1]
        for oldest_index in range(self.delays * channel_count):
            for other_indices in combinations_with_replacement(range(oldest_index + 1), degree - 1):
                powers = Counter((*other_indices, oldest_index)).items()
                factors = [
                    (power, input_index % channel_count, input_index // channel_count)
                    for input_index, power in powers
                ]
                yield factors + [(0, 0, 0)] * (degree - len(factors))

    def compute_values(self, terms: Ints, rows: slice) -> Array:
        """Return the target values, shaped (terms, steps)."""
        history = self.polynomials[..., rows.start - self.delays + 1 : rows.stop]
        delayed_values = sliding_window_view(history, rows.stop - rows.start, axis=2)[:, :, ::-1]
        product: Array = delayed_values[tuple(terms[:, 0].T)]
        for factor in range(1, terms.shape[1]):
            product *= delayed_values[tuple(terms[:, factor].T)]
        return product


class _StateSpace:
    """An orthonormal basis of the centred states over the steps of `spans`, stored on disk."""

    def __init__(self, states: Rows, spans: Sequence[range]) -> None:
        self._blocks = [rows for span in spans for rows in iterate_slices(span, _BLOCK_STEPS)]
        self.steps, node_count = sum(map(len, spans)), states[:0].shape[1]
        origin = np.asarray(states[self._blocks[0]][0], float)  # Makes a constant node exactly 0.
        mean = sum((states[rows] - origin).sum(axis=0) for rows in self._blocks) / self.steps
        # QR preserves the low-variance directions that encode old inputs; a covariance would not.
        r_factor = np.zeros((0, node_count))
        for rows in (
            rows for span in spans for rows in iterate_slices(span, max(4 * node_count, 4096))
        ):
            stacked_rows = np.vstack([r_factor, states[rows] - origin - mean])
            r_factor = np.asarray(np.linalg.qr(stacked_rows, "r"))
        self.principal_stds: Floats = np.linalg.svd(r_factor, compute_uv=False) / self.steps**0.5

        norms = np.linalg.norm(r_factor, axis=0)
        scales = np.divide(1, norms, out=np.zeros(node_count), where=norms > 0)
        _, singular_values, axes = np.linalg.svd(r_factor * scales)
        self.rank = int((singular_values > _EPSILON * singular_values[0]).sum())
        if not self.rank:
            raise DataError("All states are constant, so the capacity is 0. Check the recording.")
        whitening = scales[:, None] * axes[: self.rank].T / singular_values[: self.rank]
        whitened_blocks = ((states[rows] - origin - mean) @ whitening for rows in self._blocks)
        self._basis = spool_blocks(whitened_blocks, self.rank)

    def __iter__(self) -> Iterator[tuple[slice, Floats]]:
        offset = 0
        for rows in self._blocks:
            row_count = rows.stop - rows.start
            yield rows, copy_rows(self._basis, offset, offset + row_count)
            offset += row_count

    def compute_explained_variance(self, targets: _Targets, terms: Ints) -> Floats:
        """Return the fraction of each target's variance that lies in this space."""
        projections = np.zeros((len(terms), self.rank))
        sums, square_sums = np.zeros((2, len(terms)))
        for rows, basis in self:
            values = targets.compute_values(terms, rows)
            projections += values @ basis.astype(values.dtype)
            sums += values.sum(axis=1)
            square_sums += np.einsum("ij,ij->i", values, values)
        variances = square_sums - sums**2 / self.steps
        return np.asarray(
            (projections**2).sum(axis=1) / np.maximum(variances, _EPSILON * self.steps)
        )


def _estimate_threshold(
    space: _StateSpace, targets: _Targets, degree: int, rng: np.random.Generator
) -> float:
    """Return an upper quantile of a gamma distribution fitted to shuffled targets' capacities."""
    terms = np.array(list(islice(targets.iterate_terms(degree), _SHUFFLED_TARGETS)))
    scores: list[float] = []
    for _ in range(math.ceil(_SHUFFLED_TARGETS / len(terms))):
        order = rng.permutation(targets.polynomials.shape[2])
        shuffled_targets = _Targets(targets.polynomials[..., order], targets.delays)
        scores += filter(None, space.compute_explained_variance(shuffled_targets, terms))
    if len(scores) < 2:  # The inputs have too few levels for this degree.
        return 1.0
    mean, variance = np.mean(scores), np.var(scores)
    return float(
        gammainccinv(mean**2 / variance, _FALSE_POSITIVE_RATE / MAX_TARGETS) * variance / mean
    )


def _search_terms(
    space: _StateSpace, targets: _Targets, degree: int, threshold: float, first_delay: int
) -> tuple[Ints, int]:
    """Return the terms whose capacity exceeds `threshold`, and the last delay evaluated.

    Degree 1 evaluates every delay. A higher degree stops after _MAX_EMPTY_DELAYS without a term.
    """
    significant_terms, last_significant_delay = [], first_delay
    for terms in _iterate_batches(islice(targets.iterate_terms(degree), MAX_TARGETS)):
        significant_terms.append(
            terms[space.compute_explained_variance(targets, terms) > threshold]
        )
        significant_delays = _get_max_delays(significant_terms[-1])
        last_significant_delay = significant_delays.max(initial=last_significant_delay)
        last_delay = _get_max_delays(terms).max()
        if degree > 1 and last_delay - last_significant_delay > _MAX_EMPTY_DELAYS:
            break
    return np.concatenate(significant_terms), int(last_delay)


def _iterate_batches(terms: Iterable[list[tuple[int, int, int]]]) -> Iterator[Ints]:
    while batch := list(islice(terms, _TARGET_BATCH_SIZE)):
        yield np.array(batch)


def _compute_orthogonalized_capacities(
    space: _StateSpace, targets: _Targets, terms: Ints
) -> Floats:
    """Return each target's capacity, orthogonalized against earlier targets and bias-corrected.

    Targets are orthogonal only on infinite data. Orthogonalizing them on the measured steps bounds
    the total by the rank of the states.
    """
    term_count = len(terms)
    if not term_count:
        return np.zeros(0)
    projections, gram, sums = (
        np.zeros((term_count, space.rank)),
        np.zeros((term_count, term_count)),
        np.zeros(term_count),
    )
    for rows, basis in space:
        values = targets.compute_values(terms, rows)
        projections += values @ basis
        gram += values @ values.T
        sums += values.sum(axis=1)
    gram -= np.outer(sums, sums / space.steps)
    gram.flat[:: term_count + 1] *= 1 + _EPSILON
    orthogonal_projections = solve_triangular(cholesky(gram, lower=True), projections, lower=True)
    explained_variances = (orthogonal_projections**2).sum(axis=1)
    # The chance level is the unexplained rank divided by the remaining degrees of freedom.
    unexplained_ranks = (space.rank - (np.cumsum(explained_variances) - explained_variances)).clip(
        0
    )
    chance_level = unexplained_ranks / np.maximum(
        space.steps - 1 - np.arange(term_count), space.rank + 1
    )
    return np.asarray(((explained_variances - chance_level) / (1 - chance_level)).clip(0))
