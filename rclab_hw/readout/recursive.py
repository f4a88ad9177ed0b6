"""Recursive least squares, for a readout that is updated online."""

import numpy as np
from scipy.linalg import solve_triangular

from rclab_hw.arrays import Array, Floats
from rclab_hw.errors import UsageError
from rclab_hw.readout.regression.moments import Linear
from rclab_hw.support.kernels import compile_kernel

_MIN_PENALTY = 1e-30  # Keeps the triangular factor invertible.


class RecursiveLeastSquares:
    """QR-based RLS. With `forgetting` 1, it equals ridge regression on all samples so far.

    Givens rotations merge each sample into a triangular factor. Unlike updating the inverse
    covariance, this stays accurate on a reservoir's nearly collinear states.
    """

    def __init__(self, features: int, targets: int, ridge: float, forgetting: float = 1) -> None:
        if not (0 < forgetting <= 1 and 0 <= ridge < np.inf):
            raise UsageError(
                "Expected 0 < forgetting <= 1 and a finite ridge >= 0, "
                f"not forgetting={forgetting} and ridge={ridge}."
            )
        penalties = np.r_[0, np.full(features, ridge)].clip(_MIN_PENALTY)
        self._triangle = np.hstack([np.diag(penalties**0.5), np.zeros((features + 1, targets))])
        self._shape, self._decay = (features, targets), forgetting**0.5

    def update(self, features: Array, targets: Array) -> Floats:
        """Update on the rows in order, and return the a priori prediction for each."""
        if (*features.shape[1:], *targets.shape[1:]) != self._shape:
            raise UsageError(
                f"features has shape {features.shape} and targets {targets.shape}; "
                f"expected {self._shape[0]} and {self._shape[1]} columns."
            )
        rows = np.hstack([np.ones((len(features), 1)), features, targets], dtype=np.float64)
        if not np.isfinite(rows).all():
            raise UsageError(
                "features and targets must be finite. Remove rows with NaN or infinity."
            )
        errors = np.empty(targets.shape)
        _apply_givens_rotations(self._triangle, np.ascontiguousarray(rows), errors, self._decay)
        return np.asarray(targets - errors)

    def solve_weights(self) -> Linear:
        """Return the current weights and intercepts."""
        size = len(self._triangle)
        solution = solve_triangular(self._triangle[:, :size], self._triangle[:, size:])
        return Linear(solution[1:], solution[0])


@compile_kernel
def _apply_givens_rotations(triangle: Floats, rows: Floats, errors: Floats, decay: float) -> None:
    size = len(triangle)
    for step in range(len(rows)):
        cosine_product = 1.0
        for pivot in range(size):
            factor_row, sample_row = triangle[pivot, pivot:], rows[step, pivot:]
            # Without the floor, a constant feature's pivot would decay to 0 / 0.
            diagonal = max(decay * factor_row[0], _MIN_PENALTY)
            radius = np.hypot(diagonal, sample_row[0])
            cosine, sine = diagonal / radius, sample_row[0] / radius
            for j in range(len(factor_row)):
                decayed_value = decay * factor_row[j]
                factor_row[j], sample_row[j] = (
                    cosine * decayed_value + sine * sample_row[j],
                    cosine * sample_row[j] - sine * decayed_value,
                )
            factor_row[0] = radius
            cosine_product *= cosine
        errors[step] = rows[step, size:] / cosine_product
