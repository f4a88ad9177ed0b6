"""What models and searched designs store to recognize images that no later score may count."""

from collections.abc import Mapping
from hashlib import blake2b

import numpy as np

from rclab_hw.arrays import Array, Ints
from rclab_hw.errors import DesignError
from rclab_hw.preprocessing.image_signatures import SIGNATURE_DTYPE
from rclab_hw.reservoirs.base import Design
from rclab_hw.support.array_text import decode_array, encode_array

ImageIdentifiers = Mapping[str, Array]
"""Arrays under the keys of ROW_DTYPES."""

SIGNATURES = "image_signatures"
ROW_DTYPES = {
    "input_digests": np.dtype("<i8"),
    "image_digests": np.dtype("<i8"),
    SIGNATURES: SIGNATURE_DTYPE,
}


def compute_digests(rows: Array) -> Ints:
    """Return a 64-bit hash of each row."""
    hashes = b"".join(blake2b(row.tobytes(), digest_size=8).digest() for row in rows)
    return np.frombuffer(hashes, "<i8").astype(np.int64)


def get_searched_images(design: Design) -> ImageIdentifiers:
    """Return the images that searches for `design` used."""
    notes = design.searched or {}
    try:
        return {
            name: decode_array(str(notes[name]), dtype)
            for name, dtype in ROW_DTYPES.items()
            if name in notes
        }
    except ValueError:
        raise DesignError(
            "The design's list of searched images is corrupt. Repeat the search."
        ) from None


def add_searched_images(design: Design, identifiers: ImageIdentifiers) -> Design:
    merged_identifiers = merge_identifiers(identifiers, get_searched_images(design))
    notes = {
        name: encode_array(rows, ROW_DTYPES[name]) for name, rows in merged_identifiers.items()
    }
    return design.replace(searched=(design.searched or {}) | notes)


def merge_identifiers(
    identifiers: ImageIdentifiers, earlier_identifiers: ImageIdentifiers
) -> ImageIdentifiers:
    """Return the union of both, under the keys that `identifiers` has."""
    return {
        name: np.unique(np.concatenate([rows, earlier_identifiers.get(name, rows[:0])]), axis=0)
        for name, rows in identifiers.items()
    }
