"""Seeded fault injection at byte offsets that do not depend on how a stream is chunked."""

from collections.abc import Sequence
from math import inf

import numpy as np


class FaultProcess:
    """A Bernoulli process that selects each byte of a stream with the same probability."""

    def __init__(self, probability: float, seed: Sequence[int]) -> None:
        self._rng = np.random.default_rng(seed)
        self.fault_count = 0
        self._probability = probability
        self._bytes_to_next = self._draw_interval() - 1

    def select_offsets(self, byte_count: int) -> list[int]:
        """Advance by `byte_count` bytes, and return the offsets of those selected."""
        offsets = []
        while self._bytes_to_next < byte_count:
            offsets.append(int(self._bytes_to_next))
            self._bytes_to_next += self._draw_interval()
        self._bytes_to_next -= byte_count
        self.fault_count += len(offsets)
        return offsets

    def _draw_interval(self) -> float:
        return int(self._rng.geometric(self._probability)) if self._probability else inf


class FaultInjector:
    """One direction of a link that drops bytes, inserts bytes and flips bits."""

    def __init__(self, lose: float, extra: float, flip: float, seed: Sequence[int]) -> None:
        self.processes = [FaultProcess(p, [*seed, i]) for i, p in enumerate((lose, extra, flip))]
        self._values = np.random.default_rng([*seed, len(self.processes)])

    def apply_faults(self, data: bytearray) -> bytearray:
        """Return `data` with the faults applied."""
        drop_offsets, insert_offsets, flip_offsets = (
            set(process.select_offsets(len(data))) for process in self.processes
        )
        if not (fault_offsets := sorted(drop_offsets | insert_offsets | flip_offsets)):
            return data
        received_data, copied_bytes = bytearray(), 0
        for offset in fault_offsets:
            received_data += data[copied_bytes:offset]
            copied_bytes = offset + 1
            value = int(self._values.integers(256))
            if offset in insert_offsets:
                received_data.append(value)
            if offset not in drop_offsets:
                received_data.append(data[offset] ^ (offset in flip_offsets) << value % 8)
        return received_data + data[copied_bytes:]
