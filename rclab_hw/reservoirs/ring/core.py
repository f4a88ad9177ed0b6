"""The emulator of ring_core.v."""

import numpy as np

from rclab_hw.arrays import Array, Bytes
from rclab_hw.device.protocol import Section
from rclab_hw.readout.regression.chip import WEIGHT_BITS, compute_chip_outputs
from rclab_hw.readout.regression.feedback import BYTES_PER_INPUT, Feedback
from rclab_hw.reservoirs.ring.design import RingDesign
from rclab_hw.reservoirs.ring.model import RingModel

_UNUSED_WEIGHT_BITS = 32 - WEIGHT_BITS


class RingCore:
    """Emulates the ring, its loadable weights, the on-chip readout and the closed loop."""

    def __init__(self, design: RingDesign) -> None:
        self._design = design
        self._model = RingModel(design)
        self.memory = {
            section: bytearray(data) for section, data in design.get_configuration().items()
        }
        if design.outputs:
            self.memory[Section.INTERCEPTS] = bytearray(4 * design.outputs)
            self.memory[Section.WEIGHTS] = bytearray(4 * design.outputs * design.nodes)
        if design.create_layout(design.identity, 1).closes_loop:
            self.memory[Section.LOOP] = bytearray(BYTES_PER_INPUT * design.inputs)

    def acquire(self, payloads: Bytes, length: int) -> Bytes:
        states = self._load_model().run(payloads.view("<i2").reshape(-1, self._design.inputs))
        return states.view(np.uint8).reshape(len(payloads), -1)

    def run_free(self, acquire_count: int, length: int) -> Bytes:
        feedback = Feedback.from_bytes(self.memory[Section.LOOP])
        states = self._load_model().run_free(
            acquire_count * length, *self._unpack_readout(), feedback
        )
        return states.view(np.uint8).reshape(acquire_count, -1)

    def predict(self, records: Bytes, length: int) -> Bytes:
        states = records.view("<i2").reshape(-1, self._design.nodes)
        outputs = compute_chip_outputs(states, *self._unpack_readout())
        return outputs.view(np.uint8).reshape(len(records), -1)

    def reset(self) -> None:
        self._model.state[:] = 0

    def shift(self, word: int) -> None:
        self._model.shift(word)

    def get_parameters(self) -> dict[str, object]:
        """Return an empty dict: the emulator is bit-exact and has no parameters."""
        return {}

    def _load_model(self) -> RingModel:
        if self._design.loadable:
            self._model.load(self.memory[Section.RESERVOIR])
        return self._model

    def _unpack_readout(self) -> tuple[Array, Array]:
        """Return the sign-extended weights (outputs, nodes) and the intercepts."""
        intercepts = np.frombuffer(self.memory[Section.INTERCEPTS], "<i4")
        weights = (
            np.frombuffer(self.memory[Section.WEIGHTS], "<i4")
            << _UNUSED_WEIGHT_BITS
            >> _UNUSED_WEIGHT_BITS
        )
        return weights.reshape(len(intercepts), -1), intercepts
