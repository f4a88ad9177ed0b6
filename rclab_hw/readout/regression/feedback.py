"""The fixed-point conversion from readout outputs to inputs in the on-chip closed loop."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rclab_hw.arrays import Floats, Ints

FRACTION_BITS = 32
_FIELD_BYTES = (6, 6, 2, 2)
BYTES_PER_INPUT = sum(_FIELD_BYTES)


@dataclass(frozen=True)
class Feedback:
    """word = min(max((output × gain + offset) >> 32, low), high)"""

    table: Ints
    """(inputs, 4): each input's gain, offset, low and high."""

    @classmethod
    def from_floats(cls, gains: Floats, offsets: Floats, lows: Ints, highs: Ints) -> Self | None:
        """Quantize word = round(output × gain + offset). Return None if it is out of range."""
        fixed_point_values = np.rint(np.array([gains, offsets + 0.5]) * 2.0**FRACTION_BITS)
        if not ((gains >= 0).all() and (np.abs(fixed_point_values) < 2.0**47).all()):
            return None
        return cls(np.column_stack([*fixed_point_values, lows, highs]).astype(np.int64))

    @classmethod
    def from_bytes(cls, section: bytes | bytearray) -> Self:
        values, offset = [], 0
        while offset < len(section):
            for field, size in enumerate(_FIELD_BYTES):
                values.append(
                    int.from_bytes(section[offset : offset + size], "little", signed=field > 0)
                )
                offset += size
        return cls(np.array(values, np.int64).reshape(-1, len(_FIELD_BYTES)))

    def to_bytes(self) -> bytes:
        """Return the loop section. All fields but the gain are signed."""
        return b"".join(
            value.to_bytes(size, "little", signed=field > 0)
            for row in self.table.tolist()
            for field, (value, size) in enumerate(zip(row, _FIELD_BYTES, strict=True))
        )
