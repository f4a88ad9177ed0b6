"""Arrays as Base64 text, for JSON files."""

from base64 import b64decode, b64encode
from typing import Any

import numpy as np

from rclab_hw.arrays import Array


def encode_array(rows: Array, row_dtype: np.dtype[Any]) -> str:
    """Return `rows` as text. For 2-D `rows`, `row_dtype` is a subarray type such as `(4,)<f8`."""
    return b64encode(rows.astype(row_dtype.base).tobytes()).decode()


def decode_array(text: str, row_dtype: np.dtype[Any]) -> Array:
    """Invert `encode_array`. Raise ValueError unless `text` contains whole rows of `row_dtype`."""
    return np.frombuffer(b64decode(text, validate=True), row_dtype)
