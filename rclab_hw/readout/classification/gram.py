"""Solving (Z Zᵀ + penalties) x = b by conjugate gradients, where Z is a centred matrix of bits."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from math import ceil

import numpy as np
from scipy.linalg import get_lapack_funcs

from rclab_hw.arrays import Array, Floats, Words
from rclab_hw.errors import UsageError
from rclab_hw.readout.blas import limit_blas_threads
from rclab_hw.readout.classification import bits
from rclab_hw.support.kernels import compile_kernel, run_in_parallel

_LARGE_SIZE = 4096
_MIN_FLOAT32_PENALTY = 4.0
_MIN_SPLIT_PENALTY = 1 / 256
"""As a fraction of the mean of the diagonal."""
_ITERATION_COST = 60
"""If factoring costs rows³, iterating costs about this times rows × columns × outputs."""
_EXACT_TOLERANCE, _INITIAL_TOLERANCE, _LOOSE_TOLERANCE = 1e-8, 1e-4, 3e-2
"""Relative residual tolerances. The loosest gives a validation error accurate to about 0.1%."""
_MAX_RELATIVE_ERROR = 2e-3
"""The maximum error relative to the solution, in the matrix's energy norm."""
_MAX_ITERATIONS, _MAX_REFINEMENTS = 1000, 8
_PANEL_ROWS = 256

_Operator = Callable[[Array], Array]


@dataclass(frozen=True)
class CentredBits:
    """Z = bits(rows) - row_factor column_factorᵀ. One factor is all ones, the other the means."""

    rows: Words
    row_factor: Floats
    column_factor: Floats

    def __getitem__(self, selection: Array) -> "CentredBits":
        return CentredBits(self.rows[selection], self.row_factor[selection], self.column_factor)

    def multiply_vectors(self, vectors: Array) -> Array:
        """Return Z @ vectors, in the dtype of `vectors`."""
        return _multiply_centred(self._by_word, self.row_factor, self.column_factor, vectors)

    def multiply_transposed(self, vectors: Array) -> Array:
        """Return Zᵀ @ vectors, in the dtype of `vectors`."""
        return _multiply_centred(self._columns, self.column_factor, self.row_factor, vectors)

    @cached_property
    def correction(self) -> Floats:
        """The vector c in Z Zᵀ = bits bitsᵀ - c row_factorᵀ - row_factor cᵀ."""
        sums = bits.multiply_bits(self.rows, self.column_factor[:, None])[:, 0]
        return np.asarray(sums - np.sum(self.column_factor**2) / 2 * self.row_factor)

    @cached_property
    def diagonal(self) -> Floats:
        """The diagonal of Z Zᵀ."""
        return np.asarray(bits.count_ones(self.rows) - 2 * self.correction * self.row_factor)

    @cached_property
    def _by_word(self) -> Words:
        return np.asfortranarray(self.rows)

    @cached_property
    def _columns(self) -> Words:
        return bits.transpose_bits(self.rows.view(np.uint8), "F")


def create_solver(matrix: CentredBits, outputs: int) -> "DirectSolver | SchurSolver":
    """Return the faster solver for `matrix` with `outputs` target columns."""
    size, lane_count = len(matrix.rows), 16 * ceil(outputs / 16)
    if size < _LARGE_SIZE or size**2 < _ITERATION_COST * len(matrix.column_factor) * lane_count:
        return DirectSolver(matrix)
    return SchurSolver(matrix)


class DirectSolver:
    """Factors all of Z Zᵀ, and iterates on the exact system to reach double precision."""

    def __init__(self, matrix: CentredBits) -> None:
        self._correction, self._row_factor, self._diagonal = (
            matrix.correction,
            matrix.row_factor,
            matrix.diagonal,
        )
        self._counts = bits.count_coincidences(matrix.rows)

    def solve_weights(
        self, penalties: Floats, targets: Floats, *, approximate: bool = False
    ) -> Floats:
        apply_inverse = self.factorize_matrix(penalties)
        with limit_blas_threads():
            return _solve_conjugate_gradients(
                partial(self._multiply_system, penalties), targets, _EXACT_TOLERANCE, apply_inverse
            )

    def factorize_matrix(self, penalties: Floats) -> _Operator:
        """Return an approximation of (Z Zᵀ + penalties)⁻¹, usually in single precision.

        Single precision halves the time and memory. Bit features are often linearly dependent, and
        rounding would lose a small ridge, so the factor's ridge has a floor. Double precision is
        cheaper only for a small matrix.
        """
        size = len(penalties)
        is_single_precision = size >= _LARGE_SIZE or penalties.min() >= _MIN_FLOAT32_PENALTY
        factor = np.empty((size, size), np.float32 if is_single_precision else np.float64)
        cholesky, substitute = get_lapack_funcs(("potrf", "potrs"), dtype=factor.dtype)
        min_penalty = np.finfo(factor.dtype).eps * size**0.5 * max(self._diagonal.mean(), 1) / 2

        def apply_inverse(vectors: Array) -> Array:
            solution, _ = substitute(factor.T, vectors.astype(factor.dtype), lower=False)
            return np.asarray(solution, vectors.dtype)

        while True:
            run_in_parallel(
                partial(
                    _centre_lower_triangle, self._counts, self._correction, self._row_factor, factor
                ),
                range(0, size, _PANEL_ROWS),
            )
            factor.flat[:: size + 1] = self._diagonal + np.maximum(penalties, min_penalty)
            with limit_blas_threads() if size < _LARGE_SIZE else nullcontext():
                if not cholesky(factor.T, lower=False, clean=False, overwrite_a=True)[1]:
                    return apply_inverse
            min_penalty *= 8

    def _multiply_system(self, penalties: Floats, vectors: Floats) -> Floats:
        product = penalties[:, None] * vectors - np.outer(
            self._correction, self._row_factor @ vectors
        )
        product -= np.outer(self._row_factor, self._correction @ vectors)
        run_in_parallel(
            partial(_add_product, self._counts, np.ascontiguousarray(vectors.T), product),
            range(0, len(product), _PANEL_ROWS),
        )
        return product


class SchurSolver:
    """Factors only the head block, a random quarter of the unknowns, for 1/64 of the cost.

    Eliminating the head removes the large eigenvalues. Unless the ridge is small, the tail then
    converges in 12 to 24 single-precision products with the packed bits.
    """

    def __init__(self, matrix: CentredBits) -> None:
        self._matrix = matrix
        self._in_head = np.random.default_rng(0).permutation(len(matrix.rows)) % 4 == 0

    def solve_weights(
        self, penalties: Floats, targets: Floats, *, approximate: bool = False
    ) -> Array:
        """With `approximate`, the solution is accurate enough only to rank ridges."""
        if np.median(penalties) < _MIN_SPLIT_PENALTY * self._matrix.diagonal.mean():
            return self._direct_solver.solve_weights(penalties, targets)
        solution = self._solve_with_refinement(penalties, targets, approximate)
        return (
            self._direct_solver.solve_weights(penalties, targets) if solution is None else solution
        )

    def _solve_with_refinement(
        self, penalties: Floats, targets: Floats, approximate: bool
    ) -> Array | None:
        """Solve with iterative refinement, or return None if single precision is insufficient.

        If nearly all bits are correlated, rounding corrupts the iteration's own residual. So the
        residual is recomputed in double precision, and solved for as a correction.
        """
        in_head, (head, tail, head_solver) = self._in_head, self._parts
        solve_system = partial(
            self._eliminate_head, head_solver.factorize_matrix(penalties[in_head]), penalties
        )
        if approximate:
            return solve_system(targets, _LOOSE_TOLERANCE)
        solution = solve_system(targets, _INITIAL_TOLERANCE).astype(np.float64)
        for _ in range(_MAX_REFINEMENTS):
            residual = targets - penalties[:, None] * solution
            with limit_blas_threads():
                image = head.multiply_transposed(solution[in_head])
                image += tail.multiply_transposed(solution[~in_head])
                residual[in_head] -= head.multiply_vectors(image)
                residual[~in_head] -= tail.multiply_vectors(image)
            error_bound = np.sum(residual**2 / penalties[:, None])
            if error_bound <= _MAX_RELATIVE_ERROR**2 * np.sum(targets * solution):
                return solution
            solution += solve_system(residual, _LOOSE_TOLERANCE)
        return None

    def _eliminate_head(
        self, apply_inverse: _Operator, penalties: Floats, targets: Floats, tolerance: float
    ) -> Array:
        in_head, (head, tail, _) = self._in_head, self._parts
        head_targets, tail_targets = (
            targets[in_head].astype(np.float32),
            targets[~in_head].astype(np.float32),
        )
        tail_penalties = penalties[~in_head, None].astype(np.float32)

        def apply_schur_complement(vectors: Array) -> Array:
            image = tail.multiply_transposed(vectors)
            image -= head.multiply_transposed(apply_inverse(head.multiply_vectors(image)))
            return np.asarray(tail.multiply_vectors(image) + tail_penalties * vectors)

        solution = np.empty(targets.shape, np.float32)
        with limit_blas_threads():
            tail_targets -= tail.multiply_vectors(
                head.multiply_transposed(apply_inverse(head_targets))
            )
            solution[~in_head] = tail_solution = _solve_conjugate_gradients(
                apply_schur_complement, tail_targets, tolerance
            )
            solution[in_head] = apply_inverse(
                head_targets - head.multiply_vectors(tail.multiply_transposed(tail_solution))
            )
        return solution

    @cached_property
    def _parts(self) -> tuple[CentredBits, CentredBits, DirectSolver]:
        head = self._matrix[self._in_head]
        return head, self._matrix[~self._in_head], DirectSolver(head)

    @cached_property
    def _direct_solver(self) -> DirectSolver:
        vars(self).pop("_parts", None)  # Frees their memory.
        return DirectSolver(self._matrix)


def _multiply_centred(
    rows: Words, row_factor: Floats, column_factor: Floats, vectors: Array
) -> Array:
    row_factor, column_factor = (
        row_factor.astype(vectors.dtype),
        column_factor.astype(vectors.dtype),
    )
    product = bits.multiply_bits(rows, vectors)[
        : len(row_factor)
    ]  # The remaining rows are padding.
    return np.asarray(product - np.outer(row_factor, column_factor @ vectors))


def _solve_conjugate_gradients(
    operator: _Operator, targets: Array, tolerance: float, precondition: _Operator = np.asarray
) -> Array:
    """Solve operator(x) = targets by conjugate gradients, independently for each column."""
    solution, residual = np.zeros_like(targets), targets.copy()
    direction, inner_product = np.zeros_like(targets), np.ones_like(targets[0])
    for _ in range(_MAX_ITERATIONS):
        if np.sum(residual**2) <= tolerance**2 * np.sum(targets**2):
            return solution
        preconditioned_residual = precondition(residual)
        previous_inner_product, inner_product = (
            inner_product,
            np.sum(residual * preconditioned_residual, axis=0),
        )
        direction = (
            preconditioned_residual
            + _divide_or_zero(inner_product, previous_inner_product) * direction
        )
        image = operator(direction)
        step = _divide_or_zero(inner_product, np.sum(direction * image, axis=0))
        solution += step * direction
        residual -= step * image
    raise UsageError("The ridge is too small for a numerically stable readout. Increase it.")


def _divide_or_zero(numerator: Array, denominator: Array) -> Array:
    """Divide elementwise, with 0 for a column that has already converged exactly."""
    return np.divide(numerator, denominator, out=np.zeros_like(numerator), where=denominator != 0)


@compile_kernel
def _centre_lower_triangle(
    counts: bits.Counts, left: Floats, right: Floats, out: Array, start: int
) -> None:
    for i in range(start, min(start + _PANEL_ROWS, len(counts))):
        for j in range(i):
            out[i, j] = counts[i, j] - left[i] * right[j] - right[i] * left[j]


@compile_kernel
def _add_product(counts: bits.Counts, by_output: Floats, product: Floats, start: int) -> None:
    last_row = min(start + _PANEL_ROWS, len(counts)) - 1
    for i0 in range(start, last_row + 1, 4):
        i1, i2, i3 = min(i0 + 1, last_row), min(i0 + 2, last_row), min(i0 + 3, last_row)
        for output in range(len(by_output)):
            sum0 = sum1 = sum2 = sum3 = 0.0
            for j in range(len(counts)):
                value = by_output[output, j]
                sum0, sum1 = sum0 + counts[i0, j] * value, sum1 + counts[i1, j] * value
                sum2, sum3 = sum2 + counts[i2, j] * value, sum3 + counts[i3, j] * value
            for offset, total in enumerate((sum0, sum1, sum2, sum3)):
                if i0 + offset <= last_row:
                    product[i0 + offset, output] += total
