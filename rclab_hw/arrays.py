"""Array type aliases, and bit packing in the project's bit order."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Bytes = NDArray[np.uint8]
Words = NDArray[np.uint64]
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

BIT_AS_WORD = 1 << 14
"""The int16 value of a set bit: half of full scale."""


def is_dataframe(data: object) -> bool:
    """Return whether `data` is a DataFrame, without importing pandas."""
    return hasattr(data, "columns") and hasattr(data, "iloc")


def has_named_columns(data: Any) -> bool:
    """Return whether `data` is a DataFrame with at least one string column name."""
    return is_dataframe(data) and any(isinstance(name, str) for name in data.columns)


def pack_bits(bits: ArrayLike) -> Bytes:
    """Pack the last axis: node i becomes bit i % 8 of byte i // 8."""
    return np.packbits(np.asarray(bits, dtype=bool), axis=-1, bitorder="little")


def unpack_bits(packed: Bytes, nodes: int) -> Bytes:
    """Invert `pack_bits`: return a 0 or 1 for each of `nodes` along the last axis."""
    return np.unpackbits(packed, axis=-1, count=nodes, bitorder="little")


def convert_states_to_int16(states: Array, nodes: int) -> Array:
    """Return an int16 per node along the last axis, from packed bits or int16 states."""
    if states.dtype != np.uint8:
        return states
    return unpack_bits(states, nodes) * np.int16(BIT_AS_WORD)


def pack_words(packed: Bytes) -> Words:
    """Copy packed bits into 64-bit words, padding the last axis with zeros."""
    *leading_shape, byte_count = packed.shape
    padded_bytes = np.zeros((*leading_shape, -(-byte_count // 8) * 8), np.uint8)
    padded_bytes[..., :byte_count] = packed
    return padded_bytes.view(np.uint64)
