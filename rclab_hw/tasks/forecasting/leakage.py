"""Detection of data that training or a search has used, so that it is excluded from scores."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from rclab_hw.arrays import Array, Floats, Ints, Words
from rclab_hw.errors import DesignError
from rclab_hw.preprocessing.series_columns import count_columns
from rclab_hw.reservoirs.base import Design
from rclab_hw.support.frozen_model import FrozenModel
from rclab_hw.support.rows import LazyRows, Rows, iterate_slices

_SCAN_ROWS = 1 << 14

_BLOCK_STEPS = 32
_MAX_BLOCK_COUNT = 4096
_MAX_BLOCKS_PER_UNIQUE_BLOCK = 10
_HASH_BASE = 0x9E3779B97F4A7C15  # Odd, so that it has an inverse modulo 2^64.

_MAX_SUBSEQUENCE_COUNT = 128
_SUBSEQUENCE_STEPS = 128
_SUBSEQUENCE_VALUE_COUNT = 32
_MIN_SUBSEQUENCE_ROWS = 8
_MAX_DIGITS = 6
_MIN_RELATIVE_TOLERANCE = 6e-7
"""Covers float32, and text with more than _MAX_DIGITS significant digits."""
_FLOAT32_EPSILON = float(np.finfo(np.float32).eps)
_MAX_TOLERANCE_SIGMAS = 0.5
"""Of a subsequence's standard deviation. A coarser copy does not identify the subsequence."""


class Fingerprint(FrozenModel):
    """Hashes of the consecutive blocks of `steps` rows, which find exact copies at any offset.

    Constant and repeated blocks do not identify a position, and are excluded.
    """

    steps: int = Field(ge=0)
    block_steps: int = Field(ge=1)
    starts: tuple[int, ...]
    hashes: tuple[Annotated[int, Field(ge=0, lt=1 << 64)], ...]

    @classmethod
    def from_rows(cls, rows: Rows, span: range) -> Self:
        """Hash `rows[span]`, which has shape (steps, columns)."""
        block_steps = max(min(_BLOCK_STEPS, len(span) // 4), len(span) // _MAX_BLOCK_COUNT, 1)
        source = _slice_rows(rows, span)
        hashes = _hash_varying_blocks(source, block_steps)
        counts = Counter(hashes.values())
        unique_hashes = {start: digest for start, digest in hashes.items() if counts[digest] == 1}
        fingerprint = cls(
            steps=len(span),
            block_steps=block_steps,
            starts=[*unique_hashes],
            hashes=[*unique_hashes.values()],
        )
        # A block may also recur at an offset that is not a multiple of block_steps.
        for indices, offsets in fingerprint._find_matches(source):
            for index in np.unique(indices[offsets != 0]):
                unique_hashes.pop(fingerprint.starts[index], None)
        if len(unique_hashes) < len(hashes) / _MAX_BLOCKS_PER_UNIQUE_BLOCK:
            unique_hashes = {}  # The series is periodic, and these blocks differ only by rounding.
        return fingerprint.replace(starts=[*unique_hashes], hashes=[*unique_hashes.values()])

    def find_copies(self, rows: Rows) -> list[range]:
        """Return the spans of `rows` that are exact copies of the hashed data, in order.

        A match extends into the neighbouring blocks, so that it covers all of the copy.
        """
        starts = [0, *(start + 1 for start in self.starts[:-1])]
        stops = [*(start + self.block_steps - 1 for start in self.starts[1:]), self.steps]
        return merge_spans(
            range(max(starts[index] + offset, 0), min(stops[index] + offset, len(rows)))
            for indices, offsets in self._find_matches(rows)
            for index, offset in zip(indices.tolist(), offsets.tolist(), strict=True)
        )

    def _find_matches(self, rows: Rows) -> Iterator[tuple[Ints, Ints]]:
        """Yield batches of matches: each block's index, and its offset in steps."""
        if not self.hashes:
            return
        stored_hashes, starts = np.array(self.hashes, np.uint64), np.array(self.starts)
        order, block_steps = stored_hashes.argsort(), self.block_steps
        for scan in iterate_slices(range(len(rows) - block_steps + 1), _SCAN_ROWS + block_steps):
            words = _hash_rows(rows[scan.start : scan.stop + block_steps - 1])
            hashes = _compute_rolling_hashes(words, block_steps)
            nearest_indices = order[
                stored_hashes.searchsorted(hashes, sorter=order).clip(max=len(stored_hashes) - 1)
            ]
            positions = np.flatnonzero(stored_hashes[nearest_indices] == hashes)
            indices = nearest_indices[positions]
            yield indices, scan.start + positions - starts[indices]


class PrefixHash(FrozenModel):
    """A hash of the first `step_count` encoded inputs, for a model without a `Fingerprint`."""

    step_count: int = Field(ge=1)
    sha256: str

    def is_prefix(self, inputs: Rows) -> bool:
        """Return whether `inputs` start with the hashed rows. Constant rows never match."""
        prefix = inputs[: self.step_count]
        return bool(np.ptp(prefix)) and hashlib.sha256(prefix.tobytes()).hexdigest() == self.sha256


class Excerpts(FrozenModel):
    """Short, evenly spaced samples of `step_count` rows, which find rounded copies.

    Other data matches a subsequence if each value differs by no more than rounding explains: half a
    unit of the last digit of whichever has fewer digits.
    """

    step_count: int = Field(ge=0)
    stride: int = Field(ge=1)
    """The number of steps between consecutive rows of a subsequence."""
    starts: tuple[int, ...]
    values: tuple[tuple[tuple[float, ...], ...], ...]
    """(excerpts, columns, rows)"""

    @model_validator(mode="after")
    def _validate_shape(self) -> Self:
        shape = np.shape(self.values)
        if shape[0] != len(self.starts) or (self.starts and 0 in shape):
            raise ValueError(f"values has shape {shape}; expected {len(self.starts)} excerpts")
        return self

    @classmethod
    def from_rows(cls, rows: Rows, span: range) -> Self:
        """Sample `rows[span]`. Constant and repeated subsequences are excluded."""
        length = min(_SUBSEQUENCE_STEPS, max(len(span) // 4, _MIN_SUBSEQUENCE_ROWS))
        row_count = max(_SUBSEQUENCE_VALUE_COUNT // count_columns(rows), _MIN_SUBSEQUENCE_ROWS)
        stride = max(length // row_count, 1)
        length = min(length, stride * row_count)
        subsequence_count = min(len(span) // length, _MAX_SUBSEQUENCE_COUNT)
        source = _slice_rows(rows, span)
        starts = np.linspace(0, len(span) - length, subsequence_count).astype(int).tolist()
        blocks_by_start = {start: source[start : start + length][::stride].T for start in starts}
        subsequences = {
            start: block.tolist()
            for start, block in blocks_by_start.items()
            if np.ptp(block, 1).any()
        }

        candidates = cls(
            step_count=len(span),
            stride=stride,
            starts=[*subsequences],
            values=[*subsequences.values()],
        )
        for index, offset, _ in candidates._find_matches(source[:_SCAN_ROWS]):
            if abs(offset) >= length:
                subsequences.pop(candidates.starts[index], None)
        return candidates.replace(starts=[*subsequences], values=[*subsequences.values()])

    def find_rounded_copies(self, rows: Rows) -> list[range]:
        """Return the spans of `rows` that are inexact copies of what was sampled, in order.

        A match extends over the adjacent subsequences, so that it covers the whole copy. Exact
        copies are left to a `Fingerprint`, which finds their ends more precisely.
        """
        if not self.starts or count_columns(rows) != len(self.values[0]):
            return []
        length = self.stride * len(self.values[0][0])
        starts = [0, *self.starts[:-1]]
        stops = [*(start + length for start in self.starts[1:]), self.step_count]
        return merge_spans(
            range(max(starts[index] + offset, 0), min(stops[index] + offset, len(rows)))
            for index, offset, is_exact in self._find_matches(rows)
            if not is_exact
        )

    def _find_matches(self, rows: Rows) -> Iterator[tuple[int, int, bool]]:
        """Yield each match: the subsequence index, its offset in steps, and whether it is exact."""
        if not self.starts:
            return
        subsequences = np.array(self.values)
        lags = self.stride * np.arange(subsequences.shape[2])
        deviations = subsequences.std(axis=2)
        limits = np.where(
            np.ptp(subsequences, axis=2) > 0, _MAX_TOLERANCE_SIGMAS * deviations, np.inf
        )
        stored_tolerances = _compute_tolerances(subsequences)
        for scan in iterate_slices(range(len(rows) - lags[-1]), _SCAN_ROWS):
            block = np.ascontiguousarray(rows[scan.start : scan.stop + lags[-1]].T)
            tolerances, position_count = _compute_tolerances(block), scan.stop - scan.start
            for index, subsequence in enumerate(subsequences):
                # The first value selects a few candidate positions; the others filter them.
                bounds = np.maximum(tolerances[0, :position_count], stored_tolerances[index, 0, 0])
                positions = np.flatnonzero(
                    abs(block[0, :position_count] - subsequence[0, 0]) <= bounds
                )
                for (column, row), value in np.ndenumerate(subsequence):
                    if not len(positions):
                        break
                    steps = positions + lags[row]
                    bounds = tolerances[column, steps].clip(stored_tolerances[index, column, row])
                    errors = abs(block[column, steps] - value)
                    positions = positions[errors <= bounds.clip(max=limits[index, column])]
                for position in positions.tolist():
                    is_exact = np.array_equal(block[:, position + lags], subsequence)
                    yield index, scan.start + position - self.starts[index], is_exact


class SearchRecord(FrozenModel):
    """A design's field `searched`: the task of its search, and the data that the search used."""

    error_type = DesignError

    inputs: tuple[str, ...]
    targets: tuple[str, ...]
    horizons: tuple[int, ...] = Field(min_length=1)
    train_fraction: float = Field(gt=0, lt=1)
    differenced: bool
    free_run: int = Field(default=0, ge=0)
    """The length of the free runs that selected the design, or 0."""
    seen: tuple[Fingerprint, ...]
    """One for each search that contributed to the design."""
    excerpts: tuple[Excerpts, ...] = ()
    """Of the same data. Without them, only exact copies are detected."""

    @classmethod
    def from_design(cls, design: Design) -> Self | None:
        """Return the record of the design's search, or None if it was not searched on a series."""
        if not design.searched or design.searched.get("task", "series") != "series":
            return None
        return cls.parse_fields(design.searched, "The design's search")

    def find_copies(self, input_values: Rows) -> list[range]:
        """Return the spans of `input_values`, in the user's units, that the searches used."""
        spans: list[range] = []
        for fingerprint in self.seen:
            spans += fingerprint.find_copies(input_values)
        for excerpts in self.excerpts:
            spans += excerpts.find_rounded_copies(input_values)
        return spans


def merge_spans(spans: Iterable[range]) -> list[range]:
    """Return the union of `spans` as ascending, disjoint, non-adjacent ranges."""
    merged_spans: list[range] = []
    for span in sorted(spans, key=lambda span: span.start):
        if merged_spans and span.start <= merged_spans[-1].stop:
            merged_spans[-1] = range(merged_spans[-1].start, max(merged_spans[-1].stop, span.stop))
        else:
            merged_spans.append(span)
    return merged_spans


def compute_span_mask(spans: Sequence[range], rows: slice) -> Array:
    """Return a mask of the steps in `rows` that lie in `spans`, which come from `merge_spans`."""
    edges = [edge for span in spans for edge in (span.start, span.stop)]
    edge_counts = np.searchsorted(edges, np.arange(rows.start, rows.stop), side="right")
    return np.asarray(edge_counts % 2 == 1)


def _slice_rows(rows: Rows, span: range) -> Rows:
    return LazyRows(len(span), lambda start, stop: rows[span.start + start : span.start + stop])


def _hash_varying_blocks(rows: Rows, block_steps: int) -> dict[int, int]:
    """Return the hash of each whole block that is not constant, by its first step."""
    hashes: dict[int, int] = {}
    step_count = len(rows) - len(rows) % block_steps
    for scan in iterate_slices(range(step_count), block_steps * (_SCAN_ROWS // block_steps + 1)):
        words = _hash_rows(rows[scan])
        is_varying = np.ptp(words.reshape(-1, block_steps), axis=1) > 0
        starts = np.arange(scan.start, scan.stop, block_steps)[is_varying]
        block_hashes = _compute_rolling_hashes(words, block_steps)[::block_steps][is_varying]
        hashes.update(zip(starts.tolist(), block_hashes.tolist(), strict=True))
    return hashes


def _hash_rows(block: Array) -> Words:
    """Return a 64-bit hash of each row."""
    words = np.zeros(len(block), np.uint64)
    for column in np.asarray(block, np.float64).T:
        bits = (column + 0.0).view(np.uint64)  # The addition converts -0.0 to 0.0.
        words = (words ^ bits) * np.uint64(_HASH_BASE)
        words ^= words >> np.uint64(32)
    return words


def _compute_rolling_hashes(words: Words, window_size: int) -> Words:
    """Return, for each window, the sum of word i times _HASH_BASE^i, modulo 2^64."""
    powers = np.full(len(words), _HASH_BASE, np.uint64).cumprod()
    inverse = pow(_HASH_BASE, -1, 1 << 64)
    inverse_powers = np.full(len(words) - window_size + 1, inverse, np.uint64).cumprod()
    sums = np.append(np.uint64(0), (words * powers).cumsum())
    return np.asarray((sums[window_size:] - sums[:-window_size]) * inverse_powers)


def _compute_tolerances(values: Floats) -> Floats:
    """Return the largest rounding error of each value: half a unit of its last nonzero digit."""
    magnitudes = np.abs(values)
    is_zero = magnitudes < np.finfo(np.float32).tiny
    leading_units = 10 ** np.floor(np.log10(np.where(is_zero, 1, magnitudes)) + _FLOAT32_EPSILON)
    units = np.zeros_like(magnitudes)
    for digit_count in range(_MAX_DIGITS, 0, -1):
        unit = leading_units / 10 ** (digit_count - 1)
        is_multiple = abs(np.rint(magnitudes / unit) * unit - magnitudes) <= (
            _FLOAT32_EPSILON * magnitudes
        )
        units = np.where(is_multiple, unit, units)
    return np.where(is_zero, np.inf, units / 2 + _MIN_RELATIVE_TOLERANCE * magnitudes)
