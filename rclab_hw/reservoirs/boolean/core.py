"""The emulator of boolean_core.v."""

from collections.abc import Mapping

import numpy as np

from rclab_hw.arrays import Bytes
from rclab_hw.device.protocol import Section
from rclab_hw.reservoirs.boolean.design import BooleanDesign
from rclab_hw.reservoirs.boolean.emulator import NetworkEmulator


class BooleanCore(NetworkEmulator):
    """Emulates the network, its loadable tables and the on-chip classifier."""

    def __init__(self, design: BooleanDesign, seed: int, options: Mapping[str, str]) -> None:
        super().__init__(design, seed, options)
        self._design = design
        if readout := design.readout:
            feature_count = readout.samples * design.word_bytes * 8
            self.memory[Section.INTERCEPTS] = bytearray(4 * readout.classes)
            self.memory[Section.WEIGHTS] = bytearray(feature_count * readout.classes)

    def acquire(self, payloads: Bytes, length: int) -> Bytes:
        inputs = payloads.reshape(len(payloads), self._design.words, -1)
        return self._simulate_records(inputs, length).reshape(len(payloads), -1)

    def predict(self, records: Bytes, length: int) -> Bytes:
        intercepts = np.frombuffer(self.memory[Section.INTERCEPTS], "<i4")
        weights = np.frombuffer(self.memory[Section.WEIGHTS], np.int8).reshape(-1, len(intercepts))
        bits = np.unpackbits(records[:, : len(weights) // 8], axis=1, bitorder="little")
        sums = bits @ weights[: bits.shape[1]].astype(np.float64)  # Exact, and uses BLAS.
        scores = sums.astype(np.int32) + intercepts
        replies = np.empty(
            len(records), self._design.create_layout(self._design.identity, length).prediction.dtype
        )
        replies["index"] = scores.argmax(axis=1)
        replies["scores"] = scores.clip(-(1 << 15), (1 << 15) - 1)
        return replies.view(np.uint8).reshape(len(records), -1)

    def reset(self) -> None:
        """Do nothing: every acquire starts from a cleared network."""
