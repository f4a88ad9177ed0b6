"""The values of one swept parameter: a list, an evenly spaced range, or a random draw per seed."""

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import isfinite
from typing import Any

import numpy as np

from rclab_hw.errors import UsageError

MAX_STEPS = 1_000_000
SECTIONS = ("design", "data", "record", "device")
"""The prefixes of parameter names. A parameter with no such prefix belongs to `design`."""
_RANGE_SYNTAX = "{ from = A, to = B, steps = N } or { from = A, to = B, random = true }"


@dataclass(frozen=True)
class Range:
    """The interval from `low` to `high`. Integer bounds give integer values."""

    low: float
    high: float
    is_logarithmic: bool

    @property
    def is_integer(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)

    def interpolate_value(self, fraction: float) -> float:
        if self.is_logarithmic:
            value = self.low * (self.high / self.low) ** fraction
        else:
            value = self.low + (self.high - self.low) * fraction
        value = float(f"{value:.10g}")  # Rounded, so that a finer grid contains a coarser one.
        return round(value) if self.is_integer else value

    def draw_value(self, name: str, seed: int) -> float:
        """Draw a value seeded by `name` and `seed` only, so that a larger sweep keeps it."""
        rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
        return self.interpolate_value(rng.random())


Axis = list[Any] | Range


def read_axes(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Axis]]:
    """Yield the dotted name and the axis of each parameter in a [[points]] table."""
    for key, value in table.items():
        name = prefix + key
        if isinstance(value, dict) and name not in SECTIONS and value.keys() & {"from", "to"}:
            yield name, _read_range(name, value)
        elif isinstance(value, dict):
            yield from read_axes(value, f"{name}.")
        elif value == []:
            raise UsageError(f"points: {name} has no values; expected at least one.")
        else:
            yield name, value if isinstance(value, list) else [value]


def _read_range(name: str, table: dict[str, Any]) -> Axis:
    keywords = table.keys() - {"log"}
    low, high, is_logarithmic = table.get("from"), table.get("to"), table.get("log", False)
    is_random = keywords == {"from", "to", "random"} and table["random"] is True
    if not (
        (is_random or keywords == {"from", "to", "steps"})
        and isinstance(low, int | float)
        and isinstance(high, int | float)
        and isfinite(high - low)
        and isinstance(is_logarithmic, bool)
    ):
        raise UsageError(f"points: {name} is not a valid range; expected {_RANGE_SYNTAX}.")
    if is_logarithmic and min(low, high) <= 0:
        raise UsageError(
            f"points: {name} has log = true, so its bounds must be positive, not {low} and {high}."
        )
    interval = Range(low, high, is_logarithmic)
    if not is_random:
        return _list_steps(name, interval, table["steps"])
    if (low, high) == (0, 1) and interval.is_integer:
        raise UsageError(
            f"points: {name} has the integer bounds 0 and 1, so its values would be only 0 or 1. "
            "For fractions, write 0.0 and 1.0."
        )
    return interval


def _list_steps(name: str, interval: Range, step_count: object) -> list[float]:
    if not (isinstance(step_count, int) and 2 <= step_count <= MAX_STEPS):
        raise UsageError(f"points: {name} has steps = {step_count}; expected 2 to {MAX_STEPS:,}.")
    values = [interval.interpolate_value(index / (step_count - 1)) for index in range(step_count)]
    if len(set(values)) < step_count:
        low, high = interval.low, interval.high
        raise UsageError(
            f"points: {name} has fewer than {step_count} distinct values from {low} to {high}. "
            f"For fractions, write {float(low)} and {float(high)}."
        )
    return values
