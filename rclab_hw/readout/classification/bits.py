"""Matrix products on packed bits."""

from math import ceil
from typing import Any, Literal

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import unpack_tuple
from numba.extending import intrinsic
from numpy import uint64 as u64
from numpy.typing import DTypeLike, NDArray

from rclab_hw.arrays import Array, Bytes, Ints, Words, pack_words
from rclab_hw.support.kernels import compile_kernel, get_thread_count, run_in_parallel
from rclab_hw.support.rows import iterate_slices

Counts = NDArray[np.float32]
"""Exact up to MAX_COUNT, and directly usable by single-precision LAPACK."""
MAX_COUNT = 1 << 24

_LINE_BYTES = 64
_TABLE_LINES = 13 * 32
_PANEL_ROWS = 64
_MIN_JOB_RECORDS, _MAX_JOB_RECORDS = 512, 4096
"""The bounds on the records in one thread's job."""


def transpose_bits(rows: Bytes, order: Literal["C", "F"] = "C") -> Words:
    """Transpose packed (records, bytes) to one row of packed records for each feature bit."""
    columns = np.empty((-(-rows.shape[1] // 8) * 64, -(-len(rows) // 64)), u64, order)

    def transpose_chunk(start: int) -> None:
        _transpose_tiles(pack_words(rows[start : start + _MIN_JOB_RECORDS]), columns, start // 64)

    run_in_parallel(transpose_chunk, range(0, len(rows), _MIN_JOB_RECORDS))
    return columns[: 8 * rows.shape[1]]


def count_coincidences(first: Words, second: Words | None = None) -> Counts:
    """Return [i][j]: the popcount of first[i] & second[j]. `second` defaults to `first`."""
    right_operand = first if second is None else second
    counts = np.empty((len(first), len(right_operand)), np.float32)
    run_in_parallel(
        lambda start: _count_panel(first, right_operand, start, second is None, counts),
        range(0, len(first), _PANEL_ROWS),
    )
    return counts


def count_ones(rows: Words) -> Ints:
    """Return the number of set bits in each row."""
    return np.asarray(np.bitwise_count(rows).sum(axis=1, dtype=np.int64))


def find_distinct_columns(columns: Words, records: int) -> tuple[Ints, Ints, Ints]:
    """Return the non-constant columns, the unique ones among them, and each one's unique index."""
    set_bits = count_ones(columns)
    varying_indices = np.flatnonzero((set_bits > 0) & (set_bits < records))
    unique_indices: dict[bytes, int] = {}
    group_indices = np.array(
        [
            unique_indices.setdefault(columns[i].tobytes(), len(unique_indices))
            for i in varying_indices
        ],
        np.int64,
    )
    return (
        varying_indices,
        varying_indices[np.unique(group_indices, return_index=True)[1]],
        group_indices,
    )


def multiply_bits(rows: Words, weights: Array) -> Array:
    """Multiply the bits of `rows` (records, words) by `weights` (bits, outputs), in their dtype.

    Rows in Fortran order are not copied.
    """
    by_word, weights = np.ascontiguousarray(rows.T), np.ascontiguousarray(weights)
    product = np.empty((len(rows), weights.shape[1]), weights.dtype)

    def multiply_chunk(chunk: slice) -> None:
        lines = _allocate_aligned_lines(_TABLE_LINES + len(product[chunk]), weights.dtype)
        _multiply_by_lookup(by_word, chunk.start, weights, lines, product[chunk])

    # Each job builds its own tables, so use few jobs, and equally many per thread.
    job_count = get_thread_count() * (1 + len(rows) // (get_thread_count() * _MAX_JOB_RECORDS))
    job_size = max(ceil(len(rows) / job_count), _MIN_JOB_RECORDS)
    run_in_parallel(multiply_chunk, iterate_slices(range(len(rows)), job_size))
    return product


def _allocate_aligned_lines(count: int, dtype: DTypeLike) -> Array:
    """Allocate (count, lanes), with each row aligned to one cache line."""
    buffer = np.empty((count + 1) * _LINE_BYTES, np.uint8)
    offset = -buffer.ctypes.data % _LINE_BYTES
    return buffer[offset : offset + count * _LINE_BYTES].view(dtype).reshape(count, -1)


@intrinsic  # type: ignore[untyped-decorator]
def _count_set_bits(typing_context: Any, word: Any) -> Any:
    return types.uint64(types.uint64), lambda context, builder, signature, arguments: builder.ctpop(
        arguments[0]
    )


@intrinsic  # type: ignore[untyped-decorator]
def _sum_lines(typing_context: Any, lines: Any, target: Any, sources: Any) -> Any:
    """Set lines[target] to the sum of lines[sources]. Numba does not vectorize such short loops."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lane_count = 8 * _LINE_BYTES // lines.dtype.bitwidth
        line = ir.VectorType(context.get_value_type(lines.dtype), lane_count)
        start = context.make_array(lines)(context, builder, arguments[0]).data
        base_pointer = builder.bitcast(start, line.as_pointer())
        terms = [
            builder.load(builder.gep(base_pointer, [i]))
            for i in unpack_tuple(builder, arguments[2])
        ]
        while len(terms) > 1:  # Pairwise, to shorten the dependency chain.
            terms = [*terms[2:], builder.fadd(*terms[:2])]
        builder.store(terms[0], builder.gep(base_pointer, [arguments[1]]))

    return types.none(lines, target, sources), generate_code


@compile_kernel
def _get_line(word: u64, table: int) -> int:
    """Return the table line for the five bits of `word` that start at bit 5 × `table`."""
    return 32 * table + int(np.int64(word >> u64(5 * table)) & 31)


@compile_kernel
def _multiply_by_lookup(
    by_word: Words, start: int, weights: Array, lines: Array, product: Array
) -> None:
    """For each word, tabulate the weight sums of all 5-bit groups, then look up every record.

    `lines` contains 13 tables of 32 lines, followed by one accumulator line per record.
    """
    lane_count = lines.shape[1]
    for first_output in range(0, weights.shape[1], lane_count):
        output_count = min(lane_count, weights.shape[1] - first_output)
        lines[:] = 0
        for word in range(len(by_word)):
            for bit in range(min(64, len(weights) - 64 * word)):
                table, bit_mask = bit // 5 * 32, 1 << bit % 5
                for output in range(output_count):
                    lines[table + bit_mask, output] = weights[
                        64 * word + bit, first_output + output
                    ]
                for lower_line in range(table + 1, table + bit_mask):
                    _sum_lines(lines, lower_line + bit_mask, (lower_line, table + bit_mask))
            for record in range(len(product)):
                w, accumulator_line = by_word[word, u64(start + record)], _TABLE_LINES + record
                line_indices = (
                    _get_line(w, 0), _get_line(w, 1), _get_line(w, 2), _get_line(w, 3),
                    _get_line(w, 4), _get_line(w, 5), _get_line(w, 6), _get_line(w, 7),
                    _get_line(w, 8), _get_line(w, 9), _get_line(w, 10), _get_line(w, 11),
                    _get_line(w, 12), accumulator_line,
                )  # fmt: skip
                _sum_lines(lines, accumulator_line, line_indices)
        for record in range(len(product)):
            for output in range(output_count):
                product[record, first_output + output] = lines[_TABLE_LINES + record, output]


@compile_kernel
def _transpose_tiles(rows: Words, columns: Words, first_word: int) -> None:
    tile = np.empty(64, u64)
    for word in range(rows.shape[1]):
        for first_row in range(0, len(rows), 64):
            for row in range(64):
                tile[row] = rows[first_row + row, word] if first_row + row < len(rows) else u64(0)
            # Swap the off-diagonal quadrants of successively smaller blocks.
            block_size, mask = 32, u64(0xFFFFFFFF)
            while block_size:
                for block_start in range(0, 64, 2 * block_size):
                    for row in range(block_start, block_start + block_size):
                        swap_bits = (tile[row] >> u64(block_size) ^ tile[row + block_size]) & mask
                        tile[row] ^= swap_bits << u64(block_size)
                        tile[row + block_size] ^= swap_bits
                block_size //= 2
                mask ^= mask << u64(block_size)
            for row in range(64):
                columns[64 * word + row, first_word + first_row // 64] = tile[row]


@compile_kernel
def _count_panel(
    first: Words, second: Words, start: int, is_symmetric: bool, counts: Counts
) -> None:
    """Fill a panel of rows in 4 × 2 tiles, so that each loaded word is reused."""
    stop = min(start + _PANEL_ROWS, len(first))
    width = stop if is_symmetric else len(second)
    for j0 in range(0, width, 2):
        j1 = min(j0 + 1, width - 1)
        for i0 in range(start, stop, 4):
            i1, i2, i3 = min(i0 + 1, stop - 1), min(i0 + 2, stop - 1), min(i0 + 3, stop - 1)
            c00 = c10 = c20 = c30 = c01 = c11 = c21 = c31 = u64(0)
            for word in range(first.shape[1]):
                a0, a1, a2, a3 = first[i0, word], first[i1, word], first[i2, word], first[i3, word]
                b0, b1 = second[j0, word], second[j1, word]
                c00, c01 = c00 + _count_set_bits(a0 & b0), c01 + _count_set_bits(a0 & b1)
                c10, c11 = c10 + _count_set_bits(a1 & b0), c11 + _count_set_bits(a1 & b1)
                c20, c21 = c20 + _count_set_bits(a2 & b0), c21 + _count_set_bits(a2 & b1)
                c30, c31 = c30 + _count_set_bits(a3 & b0), c31 + _count_set_bits(a3 & b1)
            counts[i0, j0], counts[i1, j0], counts[i2, j0], counts[i3, j0] = c00, c10, c20, c30
            counts[i0, j1], counts[i1, j1], counts[i2, j1], counts[i3, j1] = c01, c11, c21, c31
    if is_symmetric:
        for j in range(start):
            for i in range(start, stop):
                counts[j, i] = counts[i, j]
