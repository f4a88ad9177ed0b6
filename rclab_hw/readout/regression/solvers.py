"""The built-in regression readouts, their registry, and cross-validation of the ridge."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from rclab_hw.arrays import Array, Floats
from rclab_hw.errors import UsageError
from rclab_hw.readout.blas import limit_blas_threads
from rclab_hw.readout.regression.base import Readout, ReadoutOptions
from rclab_hw.readout.regression.chip import round_weights
from rclab_hw.readout.regression.moments import Linear, Moments, Samples
from rclab_hw.support.registry import Registry

RELATIVE_RIDGES = tuple(10.0**power for power in range(-12, 2))
"""The candidates, as fractions of a feature's mean sum of squares."""
MAX_FOLDS = 50

_TINY, _EPSILON = np.finfo(float).tiny, np.finfo(float).eps
_SMALL_WIDTH = 256
"""SciPy's Cholesky is twice as fast as NumPy's LU, but up to this width its import dominates."""
_VARIANCE_FLOOR = 1e-6  # Relative to the mean. Avoids infinite weight at a zero residual.


class CrossValidation:
    """K-fold cross-validation of ridge regression, from the moments of each fold."""

    def __init__(self, parts: Sequence[Moments], *, quantise: bool = False) -> None:
        """With `quantise`, weights are rounded to the chip's 18 bits before they are scored."""
        if len(parts) < 2:
            raise UsageError("Too few usable steps to select a ridge. Provide a longer series.")
        self._held_out, self._quantise = parts, quantise
        self.moments = Moments.merge_all(parts)
        self._training = [self.moments.subtract_part(part) for part in parts]
        self.ridge_unit = float(self.moments.gram.diagonal().mean()) or 1.0

    @classmethod
    def from_samples(cls, samples: Samples, folds: int, *, quantise: bool = False) -> Self:
        """Split `samples` into `folds` contiguous folds."""
        if not 2 <= folds <= min(MAX_FOLDS, len(samples.span)):
            raise UsageError(
                f"Selecting a ridge requires 2 to {MAX_FOLDS} folds, and no more than the "
                f"{len(samples.span)} training steps, not {folds}."
            )
        return cls(samples.compute_fold_moments(folds), quantise=quantise)

    def compute_squared_errors(self, ridge: float) -> Floats:
        """Return the held-out sum of squared errors for each target."""
        errors = np.zeros_like(self.moments.target_squares)
        for training, held_out in zip(self._training, self._held_out, strict=True):
            weights = solve_ridge_weights(training, ridge)
            if self._quantise:
                weights = np.multiply(*round_weights(weights))
            errors += held_out.compute_squared_errors(training.fit_intercepts(weights))
        return errors

    def compute_nmse(self, ridge: float) -> float:
        """Return the held-out NMSE, averaged over the targets."""
        return float(
            np.mean(self.compute_squared_errors(ridge) / self.moments.target_squares.clip(_TINY))
        )

    def select_ridge(
        self, relative_ridges: Sequence[float] = RELATIVE_RIDGES
    ) -> tuple[float, float]:
        """Return the minimum NMSE, and the relative ridge that attains it."""
        return min(
            (self.compute_nmse(relative_ridge * self.ridge_unit), relative_ridge)
            for relative_ridge in relative_ridges
        )


def solve_ridge_weights(moments: Moments, ridge: float) -> Floats:
    """Minimise the squared errors plus `ridge` times the squared weights."""
    matrix = moments.gram.copy()
    matrix.flat[:: moments.width + 1] += ridge
    if moments.width <= _SMALL_WIDTH and ridge > _EPSILON * matrix.trace():
        return np.asarray(np.linalg.solve(matrix, moments.cross), float)
    from scipy.linalg.lapack import dposv

    with limit_blas_threads():
        _, weights, lapack_status = dposv(matrix.T, moments.cross, lower=1, overwrite_a=1)
    return (
        _compute_pseudo_inverse(moments) @ moments.cross if lapack_status else np.asarray(weights)
    )


def solve_rank_revealing_qr(samples: Samples, moments: Moments) -> Linear:
    """Solve the ring paper's equation 4. A linearly dependent feature gets a weight of zero."""
    from scipy import linalg

    width = moments.width
    r_factor = np.empty((0, len(moments.means)))
    for block in samples.iterate_blocks():
        stacked_rows = np.vstack([r_factor, np.hstack(block) - moments.means])
        r_factor = np.asarray(np.linalg.qr(stacked_rows, mode="r"))
    q, r, order = linalg.qr(r_factor[:, :width], mode="economic", pivoting=True)
    pivot_magnitudes = np.abs(r.diagonal())
    rank = np.count_nonzero(
        pivot_magnitudes > pivot_magnitudes[0] * max(moments.count, width) * _EPSILON
    )
    weights = np.zeros_like(moments.cross)
    projected_targets = q[:, :rank].T @ r_factor[:, width:]
    weights[order[:rank]] = linalg.solve_triangular(r[:rank, :rank], projected_targets)
    return moments.fit_intercepts(weights)


def solve_feasible_gls(samples: Samples, moments: Moments, *, discount_leverage: bool) -> Linear:
    """Solve the ring paper's equation 6, estimating each row's variance by least squares.

    White's estimate is the squared residual. Cribari-Neto's (HC4) also discounts leverage.
    """
    inverse = _compute_pseudo_inverse(moments)
    initial_fit = moments.fit_intercepts(inverse @ moments.cross)
    min_variances = (
        _VARIANCE_FLOOR * moments.compute_squared_errors(initial_fit) / moments.count
    ).clip(_TINY**0.5)
    mean_leverage = (1 + np.sum(inverse * moments.gram)) / moments.count

    def compute_weighted_moments(features: Array, targets: Array, output: int) -> Moments:
        variances = (targets - initial_fit.predict(features))[:, output] ** 2
        if discount_leverage:
            centred_features = features - moments.feature_means
            leverages = 1 / moments.count + np.sum(
                centred_features @ inverse * centred_features, axis=1
            )
            variances /= (1 - leverages).clip(1e-6) ** (leverages / mean_leverage).clip(0, 4)
        return Moments.from_arrays(
            features, targets[:, [output]], 1 / variances.clip(min_variances[output])
        )

    fits = []
    for output in range(len(min_variances)):
        weighted_moments = Moments.merge_all(
            compute_weighted_moments(*block, output) for block in samples.iterate_blocks()
        )
        fits.append(
            weighted_moments.fit_intercepts(
                _compute_pseudo_inverse(weighted_moments) @ weighted_moments.cross
            )
        )
    return Linear(np.hstack([f.weights for f in fits]), np.hstack([f.intercepts for f in fits]))


def _compute_pseudo_inverse(moments: Moments) -> Floats:
    cutoff = moments.width * _EPSILON
    return np.asarray(np.linalg.pinv(moments.gram, hermitian=True, rtol=cutoff), float)


class RidgeReadout(Readout):
    """Ridge regression. If no ridge is provided, cross-validation selects it."""

    accepts_ridge = True

    def solve_weights(self, samples: Samples, moments: Moments) -> Linear:
        assert self.ridge is not None
        return moments.fit_intercepts(solve_ridge_weights(moments, self.ridge))

    def _compute_moments(self, samples: Samples) -> Moments:
        """Also select the ridge, because the folds' moments add up to those of all samples."""
        options = self.options
        if options.ridge is not None:
            return samples.compute_moments()
        validation = CrossValidation.from_samples(
            samples, options.folds, quantise=options.is_quantized
        )
        self.validation_nmse, relative_ridge = validation.select_ridge()
        self.ridge = relative_ridge * validation.ridge_unit
        self.held_out_errors = validation.compute_squared_errors(self.ridge)
        return validation.moments


class RecursiveReadout(RidgeReadout):
    """Ridge regression, computed by recursive least squares."""

    def solve_weights(self, samples: Samples, moments: Moments) -> Linear:
        from rclab_hw.readout.recursive import RecursiveLeastSquares  # Imports SciPy.

        assert self.ridge is not None
        estimator = RecursiveLeastSquares(moments.width, moments.cross.shape[1], self.ridge)
        for features, targets in samples.iterate_blocks():
            estimator.update(features, targets)
        return estimator.solve_weights()


class LeastSquaresReadout(Readout):
    """Ordinary least squares by the pseudo-inverse: the ring paper's equation 3."""

    def solve_weights(self, samples: Samples, moments: Moments) -> Linear:
        return moments.fit_intercepts(_compute_pseudo_inverse(moments) @ moments.cross)


class QrReadout(Readout):
    """Least squares by rank-revealing QR decomposition."""

    def solve_weights(self, samples: Samples, moments: Moments) -> Linear:
        return solve_rank_revealing_qr(samples, moments)


class WhiteGlsReadout(Readout):
    """Feasible generalized least squares with White's variance estimate."""

    def solve_weights(self, samples: Samples, moments: Moments) -> Linear:
        return solve_feasible_gls(samples, moments, discount_leverage=False)


class Hc4GlsReadout(Readout):
    """Feasible generalized least squares with the HC4 variance estimate."""

    def solve_weights(self, samples: Samples, moments: Moments) -> Linear:
        return solve_feasible_gls(samples, moments, discount_leverage=True)


READOUTS: Registry[type[Readout]] = Registry(
    "readouts",
    {
        "ridge": RidgeReadout,
        "rls": RecursiveReadout,
        "ols": LeastSquaresReadout,
        "qr": QrReadout,
        "fgls-white": WhiteGlsReadout,
        "fgls-hc4": Hc4GlsReadout,
    },
)


@limit_blas_threads()
def fit(
    samples: Samples,
    solver: str = "ridge",
    *,
    ridge: float | None = None,
    folds: int = 5,
    quantise: bool = False,
) -> Readout:
    """Fit the readout that READOUTS has under the name `solver`."""
    return READOUTS[solver](ReadoutOptions(solver, ridge, folds, quantise)).fit(samples)
