"""Converts a Boolean design to parameters of boolean_core.v."""

from collections.abc import Mapping, Sequence
from itertools import chain
from math import ceil
from typing import TypeVar

import numpy as np

from rclab_hw.errors import UsageError
from rclab_hw.reservoirs.boolean.design import (
    PAPER_PAIR_NS,
    SAMPLE_PERIOD_NS,
    BooleanDesign,
    NetworkDesign,
)
from rclab_hw.reservoirs.boolean.physics import TICK_NS, Physics
from rclab_hw.verilog import CoreGateware, Delays, Link, Resources, Table

# An inverter pair takes about 0.5 ns. The clear time covers the maximum that `Physics` allows.
_CLEAR_NS_PER_PAIR = 3.0
_CLEAR_MARGIN_NS = 30.0

_WIDE_STRIDE = 4
_GATE_PS = 50  # Keeps every node transition half a tick from the sampling clock's edges.

NetworkT = TypeVar("NetworkT", bound=NetworkDesign)


class NetworkGateware(CoreGateware[NetworkT]):
    """The parameters and simulated delays of every core that contains boolean_network.v."""

    def get_parameters(self) -> Mapping[str, int | Table]:
        design = self.design
        clear_ns = _CLEAR_NS_PER_PAIR * max(map(max, design.delay_pairs)) + _CLEAR_MARGIN_NS
        return {
            "NODES": design.nodes,
            "K": design.k,
            "LOADABLE": design.loadable,
            "CLEAR_CYCLES": ceil(clear_ns / SAMPLE_PERIOD_NS),
            "SOURCES": Table(16, list(chain(*design.sources))),
            "DELAY_PAIRS": Table(8, self._compute_pair_counts()),
            "TABLES": Table(16, design.tables),
        }

    def count_preserved_cells(self) -> Mapping[str, int]:
        return {
            "delay_line": 2 * sum(self._compute_pair_counts()),
            "boolean_node": 2 * self.design.nodes,
        }

    def get_links(self) -> Sequence[Sequence[Link]]:
        multiplexer_ns = self.design.loadable * Physics().loadable_extra_ns
        return [
            [
                Link(source, pairs * PAPER_PAIR_NS + multiplexer_ns)
                for source, pairs in zip(*row, strict=True)
            ]
            for row in zip(self.design.sources, self.design.delay_pairs, strict=True)
        ]

    def compute_delays(self, options: Mapping[str, str]) -> Delays:
        physics = Physics.from_options({"jitter_ns": "0"} | dict(options))
        if physics.jitter_ns:
            raise UsageError(
                f"rtl:// has no jitter: jitter_ns must be 0, not {physics.jitter_ns}. Omit it, or "
                "use mock://."
            )
        timing, tick_ps = physics.compute_timing(self.design), round(1000 * TICK_NS)
        # A node's gate includes its lag, so its outgoing delay lines are shortened by that lag.
        line_ticks = timing.link_ticks - timing.lag_ticks[np.array(self.design.sources)]
        if line_ticks.min() < 0:
            raise UsageError(
                "A link of this build is too short for rtl://: its delay line would have "
                f"{line_ticks.min()} ticks; expected at least 0. Use mock://."
            )
        overrides = {}
        for node, link_ticks in enumerate(line_ticks.tolist()):
            site = f"network.site[{node}]"
            overrides[f"{site}.node.gate.lut.DELAY"] = (
                _GATE_PS + int(timing.lag_ticks[node]) * tick_ps
            )
            overrides[f"{site}.node.gate.lut.LATE_D"] = int(timing.start_ticks[node]) * tick_ps
            overrides[f"{site}.node.lookup.lut.DELAY"] = timing.response_ticks * tick_ps - _GATE_PS
            overrides[f"{site}.node.lookup.lut.SHORTEST_PULSE"] = timing.min_pulse_ticks * tick_ps
            for link, ticks in enumerate(link_ticks):
                overrides[f"{site}.link[{link}].used.line.DELAY"] = ticks * tick_ps
        return Delays(overrides, physics.model_dump())

    def _estimate_network_cells(self) -> int:
        # Per node: five cells for injection and sampling, and one of the read-back multiplexer.
        # Per loadable table row: a register and one cell of a multiplexer.
        cells_per_node = 6 + self.design.loadable * (2 << self.design.k)
        return sum(self.count_preserved_cells().values()) + self.design.nodes * cells_per_node

    def _compute_pair_counts(self) -> list[int]:
        """Return, for each link, the number of the board's inverter pairs that gives its delay."""
        ratio = PAPER_PAIR_NS / (self.pair_ns or PAPER_PAIR_NS)
        return [ceil(pairs * ratio) for pairs in chain(*self.design.delay_pairs)]


class Gateware(NetworkGateware[BooleanDesign]):
    """The parameters and resource estimate of the image core."""

    def get_parameters(self) -> Mapping[str, int | Table]:
        design, readout = self.design, self.design.readout
        return {
            **super().get_parameters(),
            "WORDS": design.words,
            "SAMPLES": design.samples,
            "CLASSES": readout.classes if readout else 0,
            "READOUT_SAMPLES": readout.samples if readout else 0,
            "READOUT_STRIDE": self._select_readout_stride(),
        }

    def estimate_resources(self) -> Resources:
        design = self.design
        total = Resources(400 + self._estimate_network_cells())
        if readout := design.readout:
            cells_per_class = 200 + 330 * self._select_readout_stride()
            total += Resources(600 + readout.classes * cells_per_class, multipliers=4)
        return total

    def get_ram_shapes(self) -> Sequence[tuple[int, int]]:
        design, stride = self.design, self._select_readout_stride()
        input_words = 2 << (design.words - 1).bit_length()
        ram_shapes = [(design.nodes, input_words), (design.nodes, 2 * design.samples)]
        if readout := design.readout:
            row_count = readout.samples * design.word_bytes // stride
            ram_shapes.append((64 * stride * readout.classes, row_count))
        return ram_shapes

    def _select_readout_stride(self) -> int:
        """Return the bytes per cycle: 4 if that fits the RAM blocks and is faster, else 1."""
        design, readout = self.design, self.design.readout
        if not readout or readout.classes > 16 or design.word_bytes % _WIDE_STRIDE:
            return 1
        return _WIDE_STRIDE if 64 < readout.samples * design.word_bytes <= 1024 else 1
