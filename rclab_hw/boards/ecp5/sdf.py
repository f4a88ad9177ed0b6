"""The delays of a routed design, from the SDF file that nextpnr writes."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from rclab_hw.boards.programs import read_tool_output

_DELAY = r"\(([-\d.:]+)\)"  # (minimum:typical:maximum), in ps
_WIRE = re.compile(rf"INTERCONNECT (\S+)/(\w+) (\S+)/(\w+) {_DELAY}")
_INSTANCE = re.compile(r"\(INSTANCE (\S+)\)")
_PATH = re.compile(rf"IOPATH (\w+) (\w+) {_DELAY}")
_SETUP_HOLD = re.compile(rf"SETUPHOLD \(posedge (\w+)\) \(\w+ \w+\) {_DELAY} {_DELAY}")


class Corner(IntEnum):
    """An index into the three values of an SDF delay."""

    MINIMUM = 0
    TYPICAL = 1
    MAXIMUM = 2


class Port(NamedTuple):
    cell: str
    name: str


@dataclass(frozen=True)
class RoutedDelays:
    """The delays of one corner, in ns. Each is keyed by its destination port."""

    wires: dict[Port, tuple[Port, float]]
    """For an input: the output that drives it, and the wire's delay."""
    paths: dict[Port, dict[Port, float]]
    """For an output: the delay through the cell from each input."""
    setups: dict[Port, float]
    holds: dict[Port, float] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path, corner: Corner = Corner.TYPICAL) -> Self:
        def parse_ns(delay: str) -> float:
            return float(delay.split(":")[corner]) / 1000

        # Only the file's outermost parenthesis is not indented.
        text = read_tool_output(path, terminator=b"\n)").decode().replace("\\", "")
        delays = cls({}, {}, {})
        for driver, output, load, port, delay in _WIRE.findall(text):
            delays.wires[Port(load, port)] = Port(driver, output), parse_ns(delay)
        _, *fields = _INSTANCE.split(text)
        for cell, body in zip(fields[::2], fields[1::2], strict=True):
            for port, output, delay in _PATH.findall(body):
                delays.paths.setdefault(Port(cell, output), {})[Port(cell, port)] = parse_ns(delay)
            for port, setup, hold in _SETUP_HOLD.findall(body):
                delays.setups[Port(cell, port)] = parse_ns(setup)
                delays.holds[Port(cell, port)] = parse_ns(hold)
        return delays

    def trace_to_registers(self, start: Port) -> list[tuple[Port, float]]:
        """Return the endpoint and delay of every combinational path from `start` to a register."""
        if start in self.setups:
            return [(start, 0)]
        return [
            (endpoint, step_ns + remaining_ns)
            for successor, step_ns in self._successors.get(start, ())
            for endpoint, remaining_ns in self.trace_to_registers(successor)
        ]

    @cached_property
    def _successors(self) -> dict[Port, list[tuple[Port, float]]]:
        """Each port's successors in the timing graph, with the wire or cell delay."""
        successors = defaultdict(list)
        for load, (driver, wire_ns) in self.wires.items():
            successors[driver].append((load, wire_ns))
        for output, inputs in self.paths.items():
            for cell_input, cell_ns in inputs.items():
                successors[cell_input].append((output, cell_ns))
        return successors

    def get_cell_delay_ns(self, lut: str, port: str) -> float:
        """Return the delay from input `port` of a LUT to its output."""
        return self.paths[Port(lut, "F")][Port(lut, port)]

    def get_stage_delay_ns(self, lut: str, port: str) -> float:
        """Return the delay of the wire into `port`, plus that through the LUT."""
        return self.wires[Port(lut, port)][1] + self.get_cell_delay_ns(lut, port)

    def compute_arrival_ns(self, port: Port) -> float:
        """Return the latest arrival time at `port`, relative to the launching clock edge."""
        if port.name == "CLK":
            return 0
        driver, wire_ns = self.wires[port]
        inputs = self.paths.get(driver, {}).items()
        return wire_ns + max(
            (ns + self.compute_arrival_ns(source) for source, ns in inputs), default=0
        )

    def find_longest_path_ns(self, start: Port, end: Port, max_cells: int = 8) -> float | None:
        """Return the longest delay from `start` to `end` through at most `max_cells`, or None."""
        if end == start:
            return 0
        path_delays_ns = []
        for port, cell_ns in self.paths.get(end, {}).items() if max_cells else ():
            if port in self.wires:
                driver, wire_ns = self.wires[port]
                prefix_ns = self.find_longest_path_ns(start, driver, max_cells - 1)
                if prefix_ns is not None:
                    path_delays_ns.append(prefix_ns + wire_ns + cell_ns)
        return max(path_delays_ns, default=None)
