"""Sequences that need no file: Saito's cylinder, bell and funnel."""

import numpy as np

from rclab_hw.arrays import Array, Floats
from rclab_hw.errors import UsageError

_STEPS, _MAX_COUNT = 128, 100_000


def cylinder_bell_funnel(*, count: int = 150, seed: int = 0) -> tuple[Floats, Array]:
    """Return sequences (count, 128) and labels: a flat, rising or falling pulse in unit noise.

    A pulse starts at a step from 16 to 32, lasts 32 to 96 steps, and is about 6 high.
    """
    if not 1 <= count <= _MAX_COUNT:
        raise UsageError(f"count must be from 1 to {_MAX_COUNT:,}, not {count}.")
    rng, classes = np.random.default_rng(seed), np.arange(count) % 3
    starts, lengths = rng.integers(16, 33, (count, 1)), rng.integers(32, 97, (count, 1))
    phase = (np.arange(_STEPS) - starts) / lengths
    shapes = np.choose(classes[:, None], [np.ones_like(phase), phase, 1 - phase])
    pulses = rng.normal(6, 1, (count, 1)) * shapes * ((phase >= 0) & (phase <= 1))
    return pulses + rng.normal(size=pulses.shape), np.array(["cylinder", "bell", "funnel"])[classes]
