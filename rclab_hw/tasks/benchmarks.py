"""Benchmark series: Santa Fe, Mackey-Glass, Lorenz-63, a nonlinear channel, NARMA10, parity."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from rclab_hw.arrays import Floats
from rclab_hw.data.series import SeriesFile
from rclab_hw.errors import DataError
from rclab_hw.support.files import StrPath
from rclab_hw.support.kernels import compile_kernel
from rclab_hw.support.wording import option

SYMBOLS = (-3.0, -1.0, 1.0, 3.0)
CHANNEL_TAPS = (0.08, -0.12, 1, 0.18, -0.1, 0.09, -0.05, 0.04, 0.03, 0.01)
"""Of d(t + 2) to d(t - 7). Jaeger and Haas have 0.091 for the sixth."""

_LORENZ_SAMPLE_UNITS, _LORENZ_STEPS_PER_SAMPLE = 0.02, 4
LORENZ_STEPS_PER_LYAPUNOV_TIME = 1 / (0.9056 * _LORENZ_SAMPLE_UNITS)

_STEPS_PER_UNIT = 10
_DELAY_UNITS, _SAMPLE_UNITS, _TRANSIENT_SAMPLES = 17, 3, 500
_NARMA_ORDER = 10
_PARITY_BITS = 4


def load_santa_fe(path: StrPath | None = None) -> Floats:
    """Load the Santa Fe laser series from `path`, by default from ReservoirPy's copy."""
    if path is None:
        if not ((package := find_spec("reservoirpy")) and package.origin):
            raise DataError(
                "rclab does not include the Santa Fe laser series (set A with its continuation). "
                f"Provide it with {option('data')}, or pip install reservoirpy, which has a copy."
            )
        path = Path(package.origin).parent / "datasets" / "santafe_laser.npy"
    file = SeriesFile(path)
    return file.read(file.select_default_inputs(1))[:][:, 0]


def mackey_glass(samples: int) -> Floats:
    """Integrate the paper's equation 12 with a delay of 17, and sample every 3 time units.

    The initial transient is discarded.
    """
    stride = _SAMPLE_UNITS * _STEPS_PER_UNIT
    delay = _DELAY_UNITS * _STEPS_PER_UNIT
    values = [1.2] * (delay + 1)  # Plain floats: a compiler's reordering would change the values.
    step = 1 / _STEPS_PER_UNIT

    def compute_derivative(value: float, delayed_value: float) -> float:
        square = delayed_value * delayed_value
        return 0.2 * delayed_value / (1 + square * square * square * square * square) - 0.1 * value

    for _ in range((samples + _TRANSIENT_SAMPLES) * stride):  # Heun's method.
        k1 = compute_derivative(values[-1], values[-1 - delay])
        k2 = compute_derivative(values[-1] + step * k1, values[-delay])
        values.append(values[-1] + step * (k1 + k2) / 2)
    return np.array(values[::stride][-samples:])


def lorenz(samples: int) -> Floats:
    """Return Lorenz-63 (10, 28, 8/3) as (samples, 3), every 0.02 time units after a transient."""
    step = _LORENZ_SAMPLE_UNITS / _LORENZ_STEPS_PER_SAMPLE

    def compute_derivative(start: Sequence[float], rate: Sequence[float], dt: float) -> list[float]:
        x, y, z = start[0] + dt * rate[0], start[1] + dt * rate[1], start[2] + dt * rate[2]
        return [10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z]

    point, points = [1.0, 1.0, 1.0], np.empty((samples + _TRANSIENT_SAMPLES, 3))
    for sample in range(len(points)):
        for _ in range(_LORENZ_STEPS_PER_SAMPLE):  # Runge-Kutta, in plain floats as above.
            k1 = compute_derivative(point, point, 0)
            k2 = compute_derivative(point, k1, step / 2)
            k3 = compute_derivative(point, k2, step / 2)
            k4 = compute_derivative(point, k3, step)
            point = [
                point[i] + step * (k1[i] + 2 * k2[i] + 2 * k3[i] + k4[i]) / 6 for i in range(3)
            ]
        points[sample] = point
    return points[_TRANSIENT_SAMPLES:]


def generate_channel(
    symbols: int, snr_db: float, seed: int, taps: tuple[float, ...] = CHANNEL_TAPS
) -> tuple[Floats, Floats]:
    """Return the received s(t) of the paper's equations 13 and 14, and the target d(t - 2).

    The noise is measured against the variance of the channel's clean output.
    """
    rng = np.random.default_rng([seed, 1])
    sent_symbols = rng.choice(SYMBOLS, symbols + len(taps) - 1)
    linear_output = np.convolve(sent_symbols, taps, "valid")
    noiseless_output = linear_output * (1 + linear_output * (0.036 - 0.011 * linear_output))
    noise = rng.normal(0, noiseless_output.std() * 10 ** (-snr_db / 20), symbols)
    return noiseless_output + noise, sent_symbols[len(taps) - 5 : -4]


def generate_narma10(samples: int, seed: int) -> tuple[Floats, Floats]:
    """Return inputs u(t), uniform from 0 to 0.5, and targets y(t + 1). Redraw if y diverges."""
    rng = np.random.default_rng([seed, 2])
    while True:
        inputs = rng.uniform(0, 0.5, samples)
        if (targets := _simulate_narma(inputs)).max() < 2:
            return inputs, targets


def generate_parity(samples: int, seed: int) -> tuple[Floats, Floats]:
    """Return random bits, and the parity of each bit with the three before it."""
    bits = np.random.default_rng([seed, 3]).integers(2, size=samples).astype(float)
    return bits, np.convolve(bits, np.ones(_PARITY_BITS))[:samples] % 2


@compile_kernel
def _simulate_narma(u: Floats) -> Floats:
    y = np.zeros(len(u) + 1)
    for t in range(_NARMA_ORDER - 1, len(u)):
        memory = y[t] * y[t - _NARMA_ORDER + 1 : t + 1].sum()
        y[t + 1] = min(0.3 * y[t] + 0.05 * memory + 1.5 * u[t - _NARMA_ORDER + 1] * u[t] + 0.1, 2)
    return y[1:]
