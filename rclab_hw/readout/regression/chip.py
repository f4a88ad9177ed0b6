"""A linear readout quantized for the chip's multipliers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rclab_hw.arrays import Array, Floats, convert_states_to_int16
from rclab_hw.device.protocol import Configuration, Section
from rclab_hw.errors import DesignError
from rclab_hw.readout.regression.moments import Linear
from rclab_hw.support.kernels import compile_kernel, is_numpy_faster
from rclab_hw.support.rows import iterate_slices
from rclab_hw.support.wording import option

WEIGHT_BITS = 18
MAX_WEIGHT = (1 << (WEIGHT_BITS - 1)) - 1
DROPPED_BITS = 14
"""After this shift, a sum of 4,096 products fits 31 bits, so adding an intercept cannot wrap."""
_NUMPY_PRODUCT_S = 2e-9


@dataclass(frozen=True)
class ChipReadout:
    """output = (weights · states >> 14) + intercept, and prediction = output × scale + offset."""

    weights: Array
    """int32 (outputs, nodes)"""
    intercepts: Array
    scales: Floats
    offsets: Floats

    @classmethod
    def from_linear(cls, linear: Linear, state_means: Floats, bits: int = WEIGHT_BITS) -> Self:
        """Quantize a readout of int16 states to `bits`, keeping it exact at `state_means`."""
        integer_weights, steps = round_weights(linear.weights, bits)
        intercepts = np.rint(0.5 - state_means @ integer_weights / (1 << DROPPED_BITS))
        return cls(
            np.ascontiguousarray(integer_weights.T, np.int32),
            intercepts.astype(np.int32),
            steps * (1 << DROPPED_BITS),
            linear.predict(state_means),
        )

    def compute_outputs(self, states: Array) -> Array:
        """Return the chip's int32 outputs for `states`: int16 or packed bits, one row per step."""
        return compute_chip_outputs(states, self.weights, self.intercepts)

    def decode_outputs(self, outputs: Array) -> Floats:
        """Convert the chip's outputs to the targets' units, dropping its unused outputs."""
        return np.asarray(outputs[:, : len(self.scales)] * self.scales + self.offsets)

    def predict(self, states: Array) -> Floats:
        return self.decode_outputs(self.compute_outputs(states))

    def get_configuration(self, capacity: int) -> Configuration:
        """Return the sections for a build whose readout has `capacity` outputs."""
        if (unused_count := capacity - len(self.weights)) < 0:
            raise DesignError(
                f"The model has {len(self.weights)} outputs, and its design's on-chip readout "
                f"has {capacity}. Create the design with {option('outputs', len(self.weights))}."
            )
        return {
            Section.INTERCEPTS: np.pad(self.intercepts, (0, unused_count)).astype("<i4").tobytes(),
            Section.WEIGHTS: np.pad(self.weights, ((0, unused_count), (0, 0)))
            .astype("<i4")
            .tobytes(),
        }


def round_weights(weights: Floats, bits: int = WEIGHT_BITS) -> tuple[Floats, Floats]:
    """Return integer weights that span `bits`, and the quantization step of each column."""
    max_weight = (1 << (bits - 1)) - 1
    steps = np.abs(weights).max(axis=0).clip(np.finfo(float).tiny * max_weight) / max_weight
    return np.rint(weights / steps), steps


def compute_chip_outputs(states: Array, weights: Array, intercepts: Array) -> Array:
    """Return the on-chip readout's int32 outputs (steps, outputs), bit for bit."""
    sums = np.empty((len(states), len(weights)), np.int64)
    for rows in iterate_slices(range(len(states))):
        words = convert_states_to_int16(states[rows], weights.shape[1])
        if is_numpy_faster(words.size * len(weights) * _NUMPY_PRODUCT_S):
            sums[rows] = np.matmul(words, weights.T, dtype=np.int64)
        else:
            _multiply_states(np.ascontiguousarray(words, np.int16), weights, sums[rows])
    return np.asarray((sums >> DROPPED_BITS) + intercepts).astype(np.int32)


@compile_kernel
def _multiply_states(states: Array, weights: Array, sums: Array) -> None:
    for step in range(len(states)):
        for output in range(len(weights)):
            total = 0
            for node in range(states.shape[1]):
                total += np.int64(states[step, node]) * weights[output, node]
            sums[step, output] = total
