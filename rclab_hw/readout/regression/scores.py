"""Regression metrics."""

from collections.abc import Sequence

import numpy as np

from rclab_hw.arrays import Array, Floats
from rclab_hw.readout.regression.moments import Moments

METRICS = ("nmse", "rmse", "mae")


class ErrorAccumulator:
    """Accumulates errors block by block. Rows with a NaN target are excluded."""

    def __init__(self, targets: int) -> None:
        self.count = 0
        self._squared, self._absolute = np.zeros(targets), np.zeros(targets)
        self._target_moments: Moments | None = None
        self._low, self._high = np.full(targets, np.inf), np.full(targets, -np.inf)

    def add_block(self, true: Floats, predicted: Floats) -> None:
        if not (is_observed := np.isfinite(true).all(axis=1)).any():
            return
        errors, true = (predicted - true)[is_observed], true[is_observed]
        self.count += len(errors)
        self._squared += np.sum(errors**2, axis=0)
        self._absolute += np.sum(np.abs(errors), axis=0)
        self._low = np.minimum(self._low, true.min(axis=0))
        self._high = np.maximum(self._high, true.max(axis=0))
        moments = Moments.from_arrays(errors[:, :0], true)
        self._target_moments = (
            self._target_moments.merge_with(moments) if self._target_moments else moments
        )

    def compute_metrics(self) -> dict[str, Floats]:
        """Return the ring paper's equations 8 to 10 per target. A constant target's NMSE is NaN."""
        assert self._target_moments
        squares = self._target_moments.target_squares
        is_varying = (self._low < self._high) & (squares > 0)  # Rounding gives 0.1 a tiny variance.
        nmse = self._squared / np.where(is_varying, squares, np.nan)
        values = nmse, np.sqrt(self._squared / self.count), self._absolute / self.count
        return dict(zip(METRICS, values, strict=True))

    def compute_nmse_db(self) -> float:
        """Return the error energy over the signal energy of all targets together, in dB."""
        assert self._target_moments
        signal_energy = np.sum(
            self._target_moments.target_squares + self.count * self._target_moments.means**2
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(10 * np.log10(self._squared.sum() / signal_energy))


def count_symbol_errors(true: Array, predicted: Floats, symbols: Sequence[float]) -> int:
    """Count the predictions whose nearest entry of the ascending `symbols` is not the true one."""
    thresholds = np.convolve(symbols, [0.5, 0.5], "valid")
    return int(
        np.count_nonzero(thresholds.searchsorted(predicted) != thresholds.searchsorted(true))
    )
