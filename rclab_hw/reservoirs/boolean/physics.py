"""The timing model of an unclocked network, for the emulator and the RTL simulation."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from rclab_hw.arrays import Ints
from rclab_hw.errors import DataError, UsageError
from rclab_hw.reservoirs.boolean.design import (
    MAX_K,
    PAPER_DELAY_PAIRS,
    SAMPLE_PERIOD_NS,
    NetworkDesign,
)
from rclab_hw.reservoirs.routed import RoutedBuild
from rclab_hw.support.files import StrPath, read_json, write_json
from rclab_hw.support.frozen_model import FrozenModel

TICK_NS = 0.1
_MAX_PULSE_TICKS = 14
CALIBRATION_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Timing:
    """One placed network's delays, in ticks."""

    link_ticks: Ints
    """[node][input]: from the source's OR gate to the node's table."""
    response_ticks: int
    """From the table's inputs to the OR gate's output."""
    min_pulse_ticks: int
    """A shorter pulse at a table's output is filtered out."""
    jitter_ticks: float
    lag_ticks: Ints
    """[node]: one clock period minus the time from the node's injection to its sampling.

    Each node's time is relative to its own injection, and `link_ticks` includes the offsets.
    """
    start_ticks: Ints
    """[node]: how long after its first injection the node is still forced to 0."""


class Physics(FrozenModel):
    """Timing parameters, each also an option of mock://. docs/boolean.md gives their sources."""

    link_delay_ns: float = Field(default=12.8, ge=2.5, le=50)
    """The mean delay of the paper's link of 25 inverter pairs. Other lengths scale linearly."""
    spread_ns: float = Field(default=0.5, ge=0, le=5)
    """The standard deviation among such links. It scales with the square root of the length."""
    jitter_ns: float = Field(default=0.02, ge=0, le=0.7)
    """The standard deviation of one link's delay from edge to edge and run to run."""
    response_ns: float = Field(default=0.3, ge=TICK_NS, le=5)
    min_pulse_ns: float = Field(default=0.3, ge=TICK_NS, le=1.4)
    loadable_extra_ns: float = Field(default=0.6, ge=0, le=5)
    """The delay that a loadable table's multiplexer adds to `response_ns`."""
    placement: int = Field(default=0, ge=0)
    """The seed of the delay spread. Each value models a different compile of the design."""

    @model_validator(mode="after")
    def _validate_pulse_width(self) -> Self:
        if self.min_pulse_ns > self.response_ns:
            raise ValueError(
                f"min_pulse_ns cannot exceed response_ns: {self.min_pulse_ns} > {self.response_ns}"
            )
        return self

    @classmethod
    def from_options(cls, options: Mapping[str, str]) -> "Self | RoutedPhysics":
        """Parse URL options. `calibration` names a saved file, which the other options override."""
        overrides = dict(options)
        if "build" in overrides:
            return RoutedPhysics(**overrides)
        calibration = {}
        if "calibration" in overrides:
            calibration = read_json(
                overrides.pop("calibration"), "a calibration", CALIBRATION_FORMAT_VERSION
            )
        return cls(**calibration | overrides)

    @classmethod
    def from_board_model(cls, board_model: Mapping[str, Any]) -> Self:
        """Create from a transport's `board_model`. Missing parameters take their defaults."""
        return cls(**{name: board_model[name] for name in cls.model_fields if name in board_model})

    def save(self, path: StrPath, *, force: bool = False) -> None:
        """Write the file that the `calibration` option reads."""
        write_json(path, self.model_dump(), CALIBRATION_FORMAT_VERSION, force)

    def compute_timing(self, design: NetworkDesign) -> Timing:
        """Sample the fixed delays of the design's links. They do not depend on its tables."""
        wiring_seed = zlib.crc32(np.array(design.sources, "<u2")[:, 0].tobytes())
        rng = np.random.default_rng([self.placement, wiring_seed])
        deviations = rng.standard_normal((design.nodes, MAX_K))[:, : design.k]
        lengths = np.array(design.delay_pairs) / PAPER_DELAY_PAIRS
        link_ns = lengths * self.link_delay_ns + np.sqrt(lengths) * self.spread_ns * deviations
        response_ns = self.response_ns + design.loadable * self.loadable_extra_ns
        return Timing(
            link_ticks=np.maximum(np.rint(link_ns / TICK_NS), 1).astype(np.int64),
            response_ticks=round(response_ns / TICK_NS),
            min_pulse_ticks=round(self.min_pulse_ns / TICK_NS),
            jitter_ticks=self.jitter_ns / TICK_NS,
            lag_ticks=np.zeros(design.nodes, np.int64),
            start_ticks=np.zeros(design.nodes, np.int64),
        )


class RoutedPhysics(FrozenModel):
    """The router's delays for one build. Each field is an option of mock://."""

    build: str
    """The project directory."""
    delay_scale: float = Field(default=1, ge=0.5, le=2)
    """Multiplies every delay, as another chip, voltage or temperature would."""
    jitter_ns: float = Field(default=Physics().jitter_ns, ge=0, le=0.7)

    def compute_timing(self, design: NetworkDesign) -> Timing:
        routed_build, ticks_per_ns = (
            RoutedBuild.load(self.build, design),
            self.delay_scale / TICK_NS,
        )
        node_delays = (
            routed_build.response_ns,
            routed_build.injection_ns,
            routed_build.enable_ns,
            routed_build.sampling_ns,
        )
        link_counts = [len(row) for row in routed_build.link_ns]
        if link_counts != [design.k] * design.nodes or set(map(len, node_delays)) != {design.nodes}:
            raise DataError(f"The delays in {self.build} are incomplete. Build it again.")
        response_ns, injection_ns, enable_ns, sampling_ns = np.array(node_delays)
        sources = np.array(design.sources)
        # Each hop is rounded once, from the source's time base to the node's.
        hop_ns = (
            injection_ns[sources] + routed_build.link_ns + (response_ns - injection_ns)[:, None]
        )
        pulse_ticks = int(np.clip(round(routed_build.table_ns * ticks_per_ns), 1, _MAX_PULSE_TICKS))
        link_ticks = np.rint(hop_ns * ticks_per_ns).astype(np.int64) - pulse_ticks
        lag_ticks = ((injection_ns + sampling_ns) * ticks_per_ns).astype(np.int64)
        start_ticks = np.rint((enable_ns - injection_ns).clip(0) * ticks_per_ns).astype(np.int64)
        if link_ticks.min() < 1 or (lag_ticks + start_ticks).max() * TICK_NS >= SAMPLE_PERIOD_NS:
            raise UsageError(
                f"In {self.build}, an injection delay exceeds a link delay or the sample period, "
                "which the model does not support. Use longer links, or a smaller delay_scale."
            )
        jitter_ticks = self.jitter_ns / TICK_NS
        return Timing(link_ticks, pulse_ticks, pulse_ticks, jitter_ticks, lag_ticks, start_ticks)


def compute_fixed_delays(
    design: NetworkDesign, board_model: Mapping[str, Any]
) -> tuple[object, ...]:
    """Return the delays that distinguish simulated builds of `design`, as JSON values."""
    timing = Physics.from_board_model(board_model).compute_timing(design)
    return timing.link_ticks.tolist(), timing.response_ticks, timing.min_pulse_ticks
