"""Data that requires no file, by name: one table for the GUI, sweeps and `reproduce`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from rclab_hw.arrays import Floats
from rclab_hw.data.images import ImageDataset
from rclab_hw.errors import UsageError
from rclab_hw.tasks import benchmarks, images
from rclab_hw.tasks.sequences.shapes import cylinder_bell_funnel

_DEFAULT_STEPS, _MAX_STEPS = 10_000, 20_000_000

# As in the ring paper, three fifths train.
_FORECAST_OPTIONS = {"train_fraction": 0.6, "difference": False, "missing": "none"}


@dataclass(frozen=True)
class BuiltInDataset:
    """`make()` gives the data, and `options` say what its `task` is to do with it."""

    task: str
    make: Callable[..., Any]
    options: Mapping[str, Any] = field(default_factory=dict)
    held_out_arguments: Mapping[str, Any] | None = None
    """The arguments for which `make` gives other data of the same sort, if it can."""


def _generate_digits(*, split: str = "train") -> ImageDataset:
    from rclab_hw.tasks.images.pen import load_pen_digit_split  # Loads SciPy.

    return load_pen_digit_split(split)


def _load_sample_digits(*, limit: int | None = None) -> ImageDataset:
    return images.sample_digits()[:limit]


@lru_cache(2)
def _generate_mackey_glass(*, steps: int = _DEFAULT_STEPS, part: int = 0) -> dict[str, Floats]:
    return {"mackey-glass": benchmarks.mackey_glass(_validate_steps(steps * (part + 1)))[-steps:]}


@lru_cache(1)
def _generate_lorenz(*, steps: int = _DEFAULT_STEPS) -> dict[str, Floats]:
    return dict(zip("xyz", benchmarks.lorenz(_validate_steps(steps)).T, strict=True))


def _generate_channel(
    *, steps: int = _DEFAULT_STEPS, snr_db: float = 20, seed: int = 0
) -> dict[str, Floats]:
    received_signal, sent_symbols = benchmarks.generate_channel(
        _validate_steps(steps), snr_db, seed
    )
    return {"received": received_signal, "sent": sent_symbols}


def _generate_narma10(*, steps: int = _DEFAULT_STEPS, seed: int = 0) -> dict[str, Floats]:
    inputs, response = benchmarks.generate_narma10(_validate_steps(steps), seed)
    return {"drive": inputs, "narma10": response}


def _generate_parity(*, steps: int = _DEFAULT_STEPS, seed: int = 0) -> dict[str, Floats]:
    bits, parity = benchmarks.generate_parity(_validate_steps(steps), seed)
    return {"bit": bits, "parity": parity}


def _validate_steps(steps: int) -> int:
    if not 100 <= steps <= _MAX_STEPS:
        raise UsageError(f"steps must be from 100 to {_MAX_STEPS:,}, not {steps}.")
    return steps


def _get_mapping_options(column: str, target: str) -> dict[str, Any]:
    return _FORECAST_OPTIONS | {"column": column, "target": target, "horizon": 0}


BUILT_IN = {
    "digits": BuiltInDataset("images", _generate_digits, held_out_arguments={"split": "test"}),
    "sample-digits": BuiltInDataset("images", _load_sample_digits),
    "shapes": BuiltInDataset("sequences", cylinder_bell_funnel, held_out_arguments={"seed": 1}),
    "lorenz": BuiltInDataset("series", _generate_lorenz, _FORECAST_OPTIONS),
    "mackey-glass": BuiltInDataset(
        "series", _generate_mackey_glass, _FORECAST_OPTIONS, {"part": 1}
    ),
    "channel": BuiltInDataset(
        "series", _generate_channel, _get_mapping_options("received", "sent"), {"seed": 1}
    ),
    "narma10": BuiltInDataset(
        "series", _generate_narma10, _get_mapping_options("drive", "narma10"), {"seed": 1}
    ),
    "parity": BuiltInDataset(
        "series", _generate_parity, _get_mapping_options("bit", "parity"), {"seed": 1}
    ),
}
