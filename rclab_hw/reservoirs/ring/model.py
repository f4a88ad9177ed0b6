"""The bit-exact software model of the ring."""

from functools import lru_cache
from inspect import unwrap

import numpy as np

from rclab_hw.arrays import Array
from rclab_hw.errors import UsageError
from rclab_hw.readout.regression.chip import DROPPED_BITS
from rclab_hw.readout.regression.feedback import FRACTION_BITS, Feedback
from rclab_hw.reservoirs.base import FULL_SCALE
from rclab_hw.reservoirs.ring.design import WORD_BITS, RingDesign
from rclab_hw.reservoirs.ring.weights import SHIFT_BITS, get_term_sign
from rclab_hw.support.kernels import compile_kernel, is_numpy_faster

_HALF_GAIN_BITS = 24
_SATURATION_SUM = 2 * FULL_SCALE
"""Both activations are constant for sums of this magnitude or more."""
_NUMPY_CALL_S, _NUMPY_STEP_S, _NUMPY_NEURON_S = 1e-3, 3e-6, 1e-8

_Ring = tuple[Array, Array, Array, int, bool]
"""The kernels' parameters: terms, signs (inputs, nodes), biases, bits, is_smooth."""


class RingModel:
    """A ring whose state persists between calls of `run`."""

    def __init__(self, design: RingDesign) -> None:
        self._nodes, self._inputs = design.nodes, design.inputs
        self._bits, self._is_smooth = design.bits, design.is_smooth
        self._mask = -1 << (WORD_BITS - design.bits)
        self.state = np.zeros(design.nodes, np.int16)
        self.load(design.pack_weights())

    def load(self, section: bytes | bytearray) -> None:
        """Load the weights from the bytes of a reservoir section, as a loadable build does."""
        terms = np.array([(get_term_sign(t), t & SHIFT_BITS) for t in section[:4]], np.int32)
        biases = (np.frombuffer(section, "<i2", self._nodes, 4) & self._mask).astype(np.int32)
        codes = np.frombuffer(section, np.int8, offset=4 + 2 * self._nodes).astype(np.int32)
        signs = (codes & 1) * (1 - (codes & 2))
        signs = np.ascontiguousarray(signs.reshape(self._nodes, self._inputs).T)
        self._ring: _Ring = terms, signs, biases, self._bits, self._is_smooth

    def shift(self, word: int) -> None:
        """Shift each neuron's state to the next neuron, and load the int16 `word` into neuron 0."""
        self.state[1:] = self.state[:-1]
        self.state[0] = word & self._mask

    def run(self, inputs: Array) -> Array:
        """Return the int16 states (steps, nodes) for int16 inputs (steps, inputs)."""
        if inputs.dtype != np.int16 or inputs.shape[1:] != (self._inputs,):
            raise UsageError(
                f"inputs has dtype {inputs.dtype} and shape {inputs.shape}; "
                f"expected int16, shaped (steps, {self._inputs})."
            )
        states = np.empty((len(inputs) + 1, self._nodes), np.int16)
        states[0] = self.state
        if is_numpy_faster(
            _NUMPY_CALL_S + len(inputs) * _NUMPY_STEP_S + states.size * _NUMPY_NEURON_S
        ):
            _run_with_lookup_tables(self._ring, inputs, states)
        else:
            _run_steps(self._ring, np.array(inputs, order="C"), states[:-1], states[1:])
        self.state = states[-1].copy()
        return states[1:]

    def run_free(self, steps: int, weights: Array, intercepts: Array, feedback: Feedback) -> Array:
        """Like `run`, but compute each input from the readout's output for the previous state."""
        states = np.empty((steps + 1, self._nodes), np.int16)
        states[0] = self.state
        _run_closed_loop(self._ring, weights, intercepts, feedback.table, states)
        self.state = states[-1].copy()
        return states[1:]

    def advance_states(self, states: Array, inputs: Array) -> Array:
        """Return the successors of int16 `states` (runs, nodes) for `inputs` (runs, inputs)."""
        next_state = np.empty(states.shape, np.int16)
        _run_steps(
            self._ring, np.ascontiguousarray(inputs), np.ascontiguousarray(states), next_state
        )
        return next_state


def _run_with_lookup_tables(ring: _Ring, inputs: Array, states: Array) -> None:
    """Compute the same states as `_run_steps` in NumPy, which avoids importing numba."""
    terms, signs, biases, bits, is_smooth = ring
    r_products, v_products, activations = _build_lookup_tables(
        tuple(terms.ravel()), bits, is_smooth
    )
    input_sums = biases + v_products[inputs] @ signs + _SATURATION_SUM
    predecessors = np.arange(len(biases)) - 1
    for state, input_term, next_state in zip(states[:-1], input_sums, states[1:], strict=True):
        activations.take(
            r_products.take(state[predecessors]) + input_term, mode="clip", out=next_state
        )


@lru_cache(1)
def _build_lookup_tables(
    terms: tuple[int, ...], bits: int, is_smooth: bool
) -> tuple[Array, Array, Array]:
    """Tabulate r and v times every 16-bit word, and the activation of every sum."""
    multiply_weight, (mask, low_half_mask) = unwrap(_multiply_weight), unwrap(_compute_masks)(bits)
    words, sums = (
        np.arange(1 << WORD_BITS).astype(np.int16),
        np.arange(-_SATURATION_SUM, _SATURATION_SUM),
    )
    activations = (
        unwrap(_apply_smooth)(sums, mask, low_half_mask)
        if is_smooth
        else unwrap(_apply_clip)(sums, mask)
    )
    return (
        multiply_weight(words, terms[:4], mask),
        multiply_weight(words, terms[4:], mask),
        activations,
    )


@compile_kernel
def _compute_masks(bits: int) -> tuple[int, int]:
    """Return the mask of a state's bits within a word, and the mask of their lower half."""
    return -1 << (WORD_BITS - bits), (1 << (WORD_BITS - bits + bits // 2)) - 1


# Numba widens all arithmetic to 64 bits. The casts let it use twice as many 32-bit vector lanes.
@compile_kernel
def _multiply_weight(word: int, terms: tuple[int, int, int, int], mask: int) -> np.int32:
    sign_a, shift_a, sign_b, shift_b = terms
    shifted_word_a, shifted_word_b = (
        np.int32(word) >> (shift_a & 7),
        np.int32(word) >> (shift_b & 7),
    )
    return np.int32(sign_a * (shifted_word_a & mask) + sign_b * (shifted_word_b & mask))


@compile_kernel
def _apply_clip(total: np.int32, mask: int) -> np.int16:
    clipped_total = np.maximum(np.int32(total), np.int32(-FULL_SCALE))
    return np.int16(np.minimum(clipped_total, np.int32(FULL_SCALE - 1)) & mask)


@compile_kernel
def _apply_smooth(total: np.int32, mask: int, low_half_mask: int) -> np.int16:
    """Compute ±(1 - gap²), where gap is the sum's distance from ±2. See ring_smooth.v."""
    sign = np.int32(np.int32(total) >> 31)  # XOR with this mirrors a negative sum.
    gap = np.uint32(np.maximum(np.int32(2 * FULL_SCALE - 1 - (total ^ sign)), np.int32(0)) & mask)
    low_bits, half_bit = np.uint32(gap & low_half_mask), np.uint32(-mask << WORD_BITS)
    square = np.uint32(np.uint32(gap - low_bits) * np.uint32(gap + low_bits) + half_bit)
    return np.int16((np.int32(square >> np.uint32(WORD_BITS + 1)) ^ (FULL_SCALE - 1) ^ sign) & mask)


@compile_kernel
def _compute_next_state(
    ring: _Ring, state: Array, sample: Array, totals: Array, next_state: Array
) -> None:
    """Compute the state `next_state`. `totals` is an int32 buffer for the neurons' sums."""
    terms, signs, biases, bits, is_smooth = ring
    mask, low_half_mask = _compute_masks(bits)
    r = terms[0, 0], terms[0, 1], terms[1, 0], terms[1, 1]
    v = terms[2, 0], terms[2, 1], terms[3, 0], terms[3, 1]
    node_count = len(biases)
    totals[0] = biases[0] + _multiply_weight(state[node_count - 1], r, mask)
    for node in range(node_count - 1):
        totals[node + 1] = biases[node + 1] + _multiply_weight(state[node], r, mask)
    for channel in range(len(signs)):
        input_term = _multiply_weight(sample[channel], v, mask)
        for node in range(node_count):
            totals[node] += signs[channel, node] * input_term
    if is_smooth:
        for node in range(node_count):
            next_state[node] = _apply_smooth(totals[node], mask, low_half_mask)
    else:
        for node in range(node_count):
            next_state[node] = _apply_clip(totals[node], mask)


@compile_kernel
def _run_steps(ring: _Ring, inputs: Array, state: Array, next_state: Array) -> None:
    """Compute each row of `next_state` from that row of `state`. The two may overlap."""
    totals = np.empty(state.shape[1], np.int32)
    for row in range(len(inputs)):
        _compute_next_state(ring, state[row], inputs[row], totals, next_state[row])


@compile_kernel
def _run_closed_loop(
    ring: _Ring, weights: Array, intercepts: Array, feedback: Array, states: Array
) -> None:
    """Compute each row of `states` after the first from the previous row and its outputs."""
    totals, sample = np.empty(states.shape[1], np.int32), np.empty(len(feedback), np.int16)
    for step in range(len(states) - 1):
        for i in range(len(feedback)):
            total = 0
            for node in range(states.shape[1]):
                total += np.int64(states[step, node]) * weights[i, node]
            output = np.int64(np.int32((total >> DROPPED_BITS) + intercepts[i]))
            gain, offset, lower_bound, upper_bound = (
                feedback[i, 0],
                feedback[i, 1],
                feedback[i, 2],
                feedback[i, 3],
            )
            # The product has 80 bits, so the gain is multiplied in two halves.
            low_product = (output * (gain & (1 << _HALF_GAIN_BITS) - 1) + offset) >> _HALF_GAIN_BITS
            word = (
                output * (gain >> _HALF_GAIN_BITS) + low_product
            ) >> FRACTION_BITS - _HALF_GAIN_BITS
            sample[i] = min(max(word, lower_bound), upper_bound)
        _compute_next_state(ring, states[step], sample, totals, states[step + 1])
