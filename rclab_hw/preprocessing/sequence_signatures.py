"""Signatures of sequences, by which their rounded copies are recognized."""

from collections.abc import Iterator

import numpy as np

from rclab_hw.arrays import Array, Floats, Ints
from rclab_hw.data.sequences.dataset import SequenceDataset
from rclab_hw.readout.classification.duplicates import (
    PROJECTION_COUNT,
    Signatures,
    choose_sample_indices,
    get_signature_width,
    project_values,
)
from rclab_hw.support.rows import BLOCK_ROWS, iterate_slices

_SAMPLE_COUNT = 24
SIGNATURE_DTYPE = np.dtype(("<f8", get_signature_width(_SAMPLE_COUNT)))

_BLOCK_VALUE_COUNT = 1 << 16
_FLOAT32_DIGITS, _MAX_DIGITS = 6, 12
_MIN_MAGNITUDE, _MAX_MAGNITUDE = 1e-100, 1e100  # Squares must stay finite.
_TOLERANCE_PER_STEP = 0.75  # Rounding errs by 0.5 steps at most; projection adds its own error.
_MAX_STEP_PER_DEVIATION = 1.9
"""A coarser sequence, such as one of 0s and 1s, is taken as exact."""
_RELATIVE_TOLERANCE = 1e-5
"""Covers float32, and six significant digits or more."""
_MAX_MIN_TOLERANCE_PER_DEVIATION = 1e-3


def compute_signatures(sequences: SequenceDataset) -> Floats:
    """Return a signature for each sequence. Memory does not grow with their length."""
    signatures = np.empty((len(sequences), *SIGNATURE_DTYPE.shape))
    channel_count = sequences.values[:1].shape[1]
    for length in np.unique(sequences.lengths).tolist():
        rows, value_count = np.flatnonzero(sequences.lengths == length), length * channel_count
        for chunk in iterate_slices(range(len(rows)), _BLOCK_VALUE_COUNT // value_count + 1):
            accumulator = _SignatureAccumulator(len(rows[chunk]), value_count)
            for block in _read_blocks(sequences, sequences.starts[rows[chunk]], length):
                accumulator.add_block(block)
            signatures[rows[chunk]] = accumulator.get_signatures().to_array()
    return signatures


def _read_blocks(sequences: SequenceDataset, starts: Ints, length: int) -> Iterator[Floats]:
    """Yield consecutive parts (sequences, values) of the sequences that begin at `starts`."""
    for steps in iterate_slices(range(length), BLOCK_ROWS):
        slices = [sequences.values[start + steps.start : start + steps.stop] for start in starts]
        yield np.reshape(slices, (len(starts), -1)).clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE)


class _SignatureAccumulator:
    """Running statistics of `count` sequences that have `value_count` values each."""

    def __init__(self, sequence_count: int, value_count: int) -> None:
        self._value_count, self._next_index = value_count, 0
        self._sample_indices = choose_sample_indices(value_count, _SAMPLE_COUNT)
        self._samples = np.empty((sequence_count, _SAMPLE_COUNT))
        self._projections = np.zeros((sequence_count, PROJECTION_COUNT))
        self._first_values = np.zeros((sequence_count, 1))
        self._shifted_sums, self._shifted_squares = np.zeros((2, sequence_count))
        self._squares, self._decade_squares, self._max_decades = np.zeros((3, sequence_count))
        # The quantization step if rounded to decimals, to significant digits, or to a float type.
        self._decimal_steps, self._digit_steps, self._float_steps = np.full(
            (3, sequence_count), np.inf
        )

    def add_block(self, values: Floats) -> None:
        if self._next_index == 0:
            self._first_values = values[:, :1]
        columns = self._sample_indices - self._next_index
        is_in_block = (columns >= 0) & (columns < values.shape[1])
        self._samples[:, is_in_block] = values[:, columns[is_in_block]]
        self._projections += project_values(values, self._value_count, self._next_index)
        self._next_index += values.shape[1]

        shifted_values, decades = values - self._first_values, _compute_decades(values)
        self._shifted_sums += shifted_values.sum(axis=1)
        self._shifted_squares += (shifted_values**2).sum(axis=1)
        self._squares += (values**2).sum(axis=1)
        self._decade_squares += (decades**2).sum(axis=1)
        self._max_decades = np.maximum(self._max_decades, decades.max(axis=1))

        is_float32 = _is_representable(values, np.float32)
        is_nonzero = decades > 0
        decades[~is_nonzero] = 1
        digit_steps = np.where(is_nonzero, _find_last_digit(values, decades, is_float32), np.inf)
        float_steps = np.select(
            [_is_representable(values, np.float16), is_float32],
            [np.finfo(np.float16).eps.item(), np.finfo(np.float32).eps.item()],
        )
        self._decimal_steps = np.minimum(self._decimal_steps, (digit_steps * decades).min(axis=1))
        self._digit_steps = np.minimum(self._digit_steps, digit_steps.min(axis=1))
        self._float_steps = np.minimum(self._float_steps, float_steps)

    def get_signatures(self) -> Signatures:
        root_count, norms = np.sqrt(self._value_count), np.sqrt(self._squares)
        centered_squares = self._shifted_squares - self._shifted_sums**2 / self._value_count
        centered_norms = np.sqrt(centered_squares.clip(0))
        decimal_steps, digit_steps = np.nan_to_num(
            [self._decimal_steps, self._digit_steps], posinf=0
        )
        max_steps = digit_steps * self._max_decades
        has_fixed_digits = max_steps > 2 * decimal_steps  # The ratio is a power of 10.
        digit_step_norms = has_fixed_digits * digit_steps * np.sqrt(self._decade_squares)
        step_norms = np.maximum(
            np.hypot(decimal_steps * root_count, digit_step_norms), self._float_steps * norms
        )
        sample_steps = np.maximum(
            np.maximum(decimal_steps[:, None], self._float_steps[:, None] * np.abs(self._samples)),
            digit_steps[:, None] * _compute_decades(self._samples),
        )
        is_rounded = step_norms < _MAX_STEP_PER_DEVIATION * centered_norms
        # A large offset must not hide the differences between sequences.
        limits = np.where(
            centered_norms > 0, _MAX_MIN_TOLERANCE_PER_DEVIATION * centered_norms, np.inf
        )
        min_tolerances = np.minimum(_RELATIVE_TOLERANCE * norms, limits)
        return Signatures(
            min_tolerance=min_tolerances,
            tolerance=min_tolerances + _TOLERANCE_PER_STEP * step_norms * is_rounded,
            resolution=(decimal_steps + max_steps) / 2,
            projections=self._projections,
            samples=self._samples,
            sample_tolerances=sample_steps / 2 + _RELATIVE_TOLERANCE * np.abs(self._samples),
        )


def _compute_decades(values: Floats) -> Floats:
    """Return the place value of each value's first significant digit, or 0 for a value of 0."""
    magnitudes = np.abs(values)
    exponents = np.floor(np.log10(magnitudes.clip(_MIN_MAGNITUDE)) + 1e-7)  # float32(0.01) < 0.01
    return np.where(magnitudes > _MIN_MAGNITUDE, 10.0**exponents, 0)


def _is_representable(values: Floats, dtype: type[np.floating]) -> Array:
    """Return, for each row, whether `dtype` contains all its values exactly."""
    with np.errstate(over="ignore"):
        return np.asarray((values.astype(dtype) == values).all(axis=1))


def _find_last_digit(values: Floats, decades: Floats, is_float32: Array) -> Floats:
    """Return the place value of each value's last nonzero digit, relative to its `decades`."""
    mantissas = np.abs(values) / decades
    rounded_mantissas = mantissas.round(_FLOAT32_DIGITS - 1)
    # In float32, 0.1 is 0.100000001.
    is_short = np.abs(rounded_mantissas - mantissas) <= np.finfo(np.float32).eps * mantissas
    mantissas = np.where(is_float32[:, None] & is_short, rounded_mantissas, mantissas)
    digits = np.rint(mantissas * 10.0 ** (_MAX_DIGITS - 1)).astype(np.int64)
    trailing_zeros = np.zeros(values.shape, np.int64)
    for zero_count in (8, 4, 2, 1):
        quotients = digits // 10**zero_count
        is_divisible = quotients * 10**zero_count == digits
        digits = np.where(is_divisible, quotients, digits)
        trailing_zeros += zero_count * is_divisible
    return np.asarray(10.0 ** (trailing_zeros + 1 - _MAX_DIGITS))
