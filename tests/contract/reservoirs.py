"""The contract suite's designs, and NumPy reference models of their outputs."""

from pathlib import Path

import numpy as np

from rclab_hw.arrays import pack_bits, unpack_bits
from rclab_hw.device.connection import connect, open_transport
from rclab_hw.device.protocol import Section
from rclab_hw.readout.regression.chip import DROPPED_BITS
from rclab_hw.reservoirs import load_design

CONTRACT_DIRECTORY = Path(__file__).parent


class BooleanReference:
    """Five nodes copy their inputs, and the others are functions of those five.

    A hop takes about 7 ns. Any hop time from 5 to 10 ns gives the same records, so real hardware
    must match them too.
    """

    design = load_design(CONTRACT_DIRECTORY / "boolean.json")
    variant = design.replace(tables=[0] * 5 + [8, 6, 4, 14, 6, 2])
    rows = 8

    def generate_inputs(self, count, seed=0):
        shape = (count, self.design.words, self.design.nodes)
        return pack_bits(np.random.default_rng(seed).random(shape) < 0.5)

    def compute_states(self, inputs, design=design):
        words = np.zeros((len(inputs), design.samples, design.nodes), int)
        words[:, : design.words] = unpack_bits(inputs, design.nodes)
        rows = np.roll(words, 1, axis=1)[..., np.array(design.sources)] @ [1, 2]
        return pack_bits(words | np.array(design.tables) >> rows & 1)

    def make_readout(self, states):
        """Return a readout configuration, and its predictions for `states` as bytes."""
        rng, (samples, classes) = np.random.default_rng(1), (5, 3)
        weights = rng.integers(-128, 128, (samples * 16, classes)).astype("i1")
        intercepts = rng.integers(-100, 100, classes).astype("<i4")
        bits = unpack_bits(states[:, :samples], 16).reshape(len(states), -1)
        scores = bits.astype(int) @ weights + intercepts
        predictions = b"".join(
            bytes([row.argmax()]) + row.astype("<i2").tobytes() for row in scores
        )
        return _make_configuration(intercepts, weights), predictions


class BooleanSeriesReference:
    """Four nodes threshold the input, and the others are functions of those, one step later."""

    design = load_design(CONTRACT_DIRECTORY / "boolean-series.json")
    variant = design.replace(tables=[0] * 4 + [8, 6, 4, 14, 2, 6])
    rows = 70  # More than the board replays.

    def generate_inputs(self, count, seed=0):
        return np.random.default_rng(seed).integers(-30000, 30000, (count, 1)).astype("<i2")

    def compute_states(self, inputs, design=design):
        bits = np.where(inputs >= design.thresholds, 1, -1) == design.senses
        rows = np.pad(bits, ((1, 0), (0, 0)))[:-1, np.array(design.sources)] @ [1, 2]
        return pack_bits(bits | np.array(design.tables) >> rows & 1)

    def make_readout(self, states):
        """Return a readout configuration, and its predictions for `states` as bytes."""
        weights = np.array([2047, -2048, 5, -70, 1, 900, -1, 0, 333, -1500], "<i4")
        predictions = (unpack_bits(states, 10) @ weights - 123456).astype("<i4").tobytes()
        return _make_configuration(np.array([-123456], "<i4"), weights), predictions


class RingReference:
    """With r = 1/2 and v = 1, a step is a shift and two additions."""

    design = load_design(CONTRACT_DIRECTORY / "ring.json")
    variant = design.replace(signs=[[-1], [1], [0], [1], [-1]], biases=[9, -9, 0, 900, -20000])
    rows = 70  # More than one block.

    def generate_inputs(self, count, seed=0):
        return np.random.default_rng(seed).integers(-30000, 30000, (count, 1)).astype("<i2")

    def compute_states(self, inputs, design=design, state=(0, 0, 0, 0, 0)):
        states = []
        for sample in inputs.astype(int):
            total = (np.roll(state, 1) >> 1) + np.array(design.signs) @ sample + design.biases
            states.append(state := total.clip(-32768, 32767))
        return np.array(states, "<i2")

    def make_readout(self, states):
        """Return a readout configuration, and its predictions for `states` as bytes."""
        integer_weights, intercepts = np.array([1, -1, 0, 1, -1]), np.array([1234], "<i4")
        predictions = (states @ integer_weights + intercepts).astype("<i4").tobytes()
        return _make_configuration(
            intercepts, (integer_weights << DROPPED_BITS).astype("<i4")
        ), predictions

    def compute_free_run(self, state, steps):
        """Return a loop section (gain 1/2, clipped to ±20,000) and the states that it produces."""
        states = [state.astype(int)]
        for _ in range(steps):
            sample = np.clip(
                np.frombuffer(self.make_readout(states[-1])[1], "<i4") >> 1, -20000, 20000
            )
            states.append(self.compute_states(sample[None], state=states[-1])[0].astype(int))
        return bytes.fromhex("000000800000 000000000000 e0b1 204e"), np.array(states[1:])


def _make_configuration(intercepts, weights):
    return {Section.INTERCEPTS: intercepts.tobytes(), Section.WEIGHTS: weights.tobytes()}


def open_mock_board(design, options=""):
    """Open a mock transport after JIT compilation, which would time out behind an adapter."""
    with connect("mock://", design) as device:
        device.record(np.zeros((1, *device.layout.input.shape), int))
    return open_transport(f"mock://?{options}", design)


RESERVOIRS = {
    "boolean": BooleanReference(),
    "boolean-series": BooleanSeriesReference(),
    "ring": RingReference(),
}
