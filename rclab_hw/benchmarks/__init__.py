"""Benchmark results, timing and formatting. `suites` lists the benchmark suites."""

import os
import platform
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import median
from time import perf_counter

from rclab_hw import __version__


@dataclass(frozen=True)
class Measurement:
    """One benchmark result. `peer_value` is that of the reference `peer`, in the same `unit`."""

    work: str
    value: float
    unit: str
    source: str = "model"
    peer: str = ""
    peer_value: float | None = None

    @property
    def ratio(self) -> float | None:
        """The improvement over the peer. Higher is better for a rate, and lower for other units."""
        if not (self.value and self.peer_value):
            return None
        is_rate = self.unit.endswith("/s")
        return self.value / self.peer_value if is_rate else self.peer_value / self.value


def measure_wall_time_s(function: Callable[[], object], repeats: int = 3) -> float:
    """Return the median wall time of `function`, in seconds."""

    def time_call() -> float:
        started_s = perf_counter()
        function()
        return perf_counter() - started_s

    return median(time_call() for _ in range(repeats))


def describe_machine() -> str:
    return (
        f"rclab {__version__}, Python {platform.python_version()}, "
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    )


def format_markdown_table(measurements: Iterable[Measurement]) -> str:
    lines = ["| work | rclab | peer | ratio | source |", "|---|---|---|---|---|"]
    for row in measurements:
        peer = f"{row.peer}: {_format_quantity(row.peer_value, row.unit)}" if row.peer else ""
        cells = (
            row.work,
            _format_quantity(row.value, row.unit),
            peer,
            _format_quantity(row.ratio, "×"),
        )
        lines.append(f"| {' | '.join(cells)} | {row.source} |")
    return "\n".join(lines)


def _format_quantity(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    if isinstance(value, int):  # Counts are not rounded.
        number = f"{value:,}"
    else:
        number = f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.3g}"
    return number + ("" if unit in ("×", "%", "") else " ") + unit
