"""Compares SIMD vector operators in kernels with the same expressions in NumPy."""

import numba
import numpy as np

from rclab_hw.reservoirs.boolean.vectors import (
    LANES,
    allocate_vectors,
    broadcast_word,
    load,
    store_vector,
)


def evaluate_operators(a, b, shifts):
    return a & b, a | b, a ^ b, a + b, a - b, a << shifts, a >> shifts, a >> 63, a & 5


def test_vector_operators_match_numpy_per_lane():
    compiled = numba.njit(evaluate_operators)

    @numba.njit
    def run_kernel(a, b, shifts, results):
        for row, result in enumerate(
            (*compiled(load(a), load(b), load(shifts)), broadcast_word(-1))
        ):
            store_vector(results[row], result)

    rng = np.random.default_rng(0)
    a, b = rng.integers(1 << 64, size=(2, LANES), dtype=np.uint64)
    shifts, results = rng.integers(64, size=LANES, dtype=np.uint8), allocate_vectors(10)
    assert not results.any()
    run_kernel(a, b, shifts, results)
    expected = [row.tolist() for row in evaluate_operators(a, b, shifts)]
    assert results.tolist() == [*expected, [2**64 - 1] * LANES]
