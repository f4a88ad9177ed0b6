"""What models and searched designs store to recognize sequences and their near-duplicates."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, Self

import numpy as np

from rclab_hw.arrays import Array, Floats, Ints
from rclab_hw.data.sequences.dataset import SequenceDataset
from rclab_hw.errors import DesignError
from rclab_hw.preprocessing.sequence_signatures import SIGNATURE_DTYPE, compute_signatures
from rclab_hw.readout.classification.duplicates import group_duplicates, match_signatures
from rclab_hw.reservoirs.base import Design
from rclab_hw.support.array_text import decode_array, encode_array
from rclab_hw.support.rows import iterate_slices

_DIGESTS_KEY, _SIGNATURES_KEY = "sequence_digests", "sequence_signatures"


@dataclass(frozen=True)
class SequenceIdentifiers:
    """Digests identify exact copies, and signatures rounded ones.

    Only `from_sequences` gives both a row for each sequence: files of 0.2.0 have no signatures.
    """

    digests: Ints
    signatures: Floats

    @classmethod
    def from_sequences(cls, sequences: SequenceDataset) -> Self:
        return cls(_compute_digests(sequences), compute_signatures(sequences))

    @classmethod
    def from_design(cls, design: Design) -> Self:
        """Return the sequences that searches for `design` used."""
        notes = design.searched or {}
        try:
            return cls(
                np.array(notes.get(_DIGESTS_KEY, []), np.int64).ravel(),
                decode_array(str(notes.get(_SIGNATURES_KEY, "")), SIGNATURE_DTYPE),
            )
        except (TypeError, ValueError, OverflowError):
            raise DesignError("The design's list of searched sequences is corrupt.") from None

    def to_search_notes(self) -> dict[str, Any]:
        """Return the entries of `Design.searched` that `from_design` reads."""
        return {
            _DIGESTS_KEY: self.digests.tolist(),
            _SIGNATURES_KEY: encode_array(self.signatures, SIGNATURE_DTYPE),
        }

    def select_rows(self, rows: Array) -> Self:
        return type(self)(self.digests[rows], self.signatures[rows])

    def merge_with(self, other: Self) -> Self:
        signatures = np.unique(np.concatenate([self.signatures, other.signatures]), axis=0)
        return type(self)(np.union1d(self.digests, other.digests), signatures)

    def compute_groups(self) -> Ints:
        """Return an id for each sequence, which its copies and near-duplicates share."""
        return group_duplicates(self.digests, self.signatures)

    def is_among(self, identifiers: Self) -> Array:
        """Return, for each sequence, whether `identifiers` has it or a near-duplicate of it."""
        is_copy = np.isin(self.digests, identifiers.digests)
        return np.asarray(is_copy | match_signatures(self.signatures, identifiers.signatures))


def _compute_digests(sequences: SequenceDataset) -> Ints:
    """Return a 64-bit hash of each sequence's values."""
    hashes = []
    for start, length in zip(sequences.starts.tolist(), sequences.lengths.tolist(), strict=True):
        digest = blake2b(digest_size=8)
        for chunk in iterate_slices(range(start, start + length)):
            digest.update(sequences.values[chunk].tobytes())
        hashes.append(digest.digest())
    return np.frombuffer(b"".join(hashes), "<i8").astype(np.int64)
