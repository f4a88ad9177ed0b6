"""Fits the decay of accuracy against the readout's start sample: a Gaussian, then a power law."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from rclab_hw.arrays import Array, Floats
from rclab_hw.errors import DataError

CHANCE_MARGIN = 0.01
"""The long-term memory ends where accuracy is this far above chance level."""
_MIN_FIT_POINTS = 3
_MAX_ALPHA = 20


@dataclass(frozen=True)
class MemoryFit:
    """A piecewise fit to the accuracy above `chance_level`.

    It is amplitude × exp(-(t / sigma)²) up to `knee`, and coefficient × t^-alpha after it.
    """

    chance_level: float
    knee: int
    amplitude: float
    sigma: float
    """The short-term memory: a 1/e half-width, in samples."""
    coefficient: float
    alpha: float

    @property
    def long_term(self) -> float:
        """The paper's M: the sample at which the power law is within CHANCE_MARGIN of chance."""
        with np.errstate(over="ignore", divide="ignore"):
            return float((self.coefficient / CHANCE_MARGIN) ** (1 / np.float64(self.alpha)))

    def evaluate_gaussian(self, start: Array) -> Floats:
        return np.asarray(self.chance_level + self.amplitude * np.exp(-((start / self.sigma) ** 2)))

    def evaluate_power_law(self, start: Array) -> Floats:
        """Return NaN for a `start` before the knee."""
        return np.asarray(
            self.chance_level
            + self.coefficient * np.where(start < self.knee, np.nan, start) ** -self.alpha
        )


def fit_memory(accuracy: Floats, chance_level: float) -> MemoryFit:
    """Fit `accuracy` against start sample. At the knee, its excess over `chance_level` has halved.

    The knee is at most at the midpoint, because later windows lose accuracy mainly by being short.
    If the first accuracy is at chance level, the fitted parameters are NaN.
    """
    if len(accuracy) < 2 * _MIN_FIT_POINTS:
        raise DataError(
            f"The memory fit requires {2 * _MIN_FIT_POINTS} samples or more, not {len(accuracy)}."
        )
    excess_accuracy, starts = accuracy - chance_level, np.arange(len(accuracy))
    half_decay_index = np.flatnonzero(excess_accuracy < excess_accuracy[0] / 2).min(
        initial=len(excess_accuracy) // 2
    )
    knee = max(int(half_decay_index), _MIN_FIT_POINTS - 1)
    if excess_accuracy[0] <= CHANCE_MARGIN:
        return MemoryFit(chance_level, knee, np.nan, np.nan, np.nan, np.nan)

    head, tail = slice(knee + 1), slice(knee, None)
    amplitude, rate = _fit_decay(
        lambda rate: np.exp(-rate * (starts[head] / knee) ** 2), excess_accuracy[head]
    )
    knee_amplitude, alpha = _fit_decay(
        lambda alpha: (starts[tail] / knee) ** -alpha, excess_accuracy[tail]
    )
    sigma = knee / rate**0.5 if rate else np.inf
    return MemoryFit(chance_level, knee, amplitude, sigma, knee_amplitude * knee**alpha, alpha)


def _fit_decay(decay: Callable[[float], Array], values: Floats) -> tuple[float, float]:
    """Return the non-negative scale and rate for which scale × decay(rate) best fits `values`."""
    solution = least_squares(
        lambda parameters: parameters[0] * decay(parameters[1]) - values,
        [np.clip(values[0], CHANCE_MARGIN, 1), 1],
        bounds=(0, [2, _MAX_ALPHA]),
    )
    scale, rate = solution.x.tolist()
    return scale, rate if rate > 1e-6 else 0.0
