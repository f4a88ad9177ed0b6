"""Trimming each delay line of an unclocked network to its designed delay.

A placer scatters a chain of inverters, so its delay is known only after routing. Each line is
therefore built too long and routed. Then a segment is removed from its middle, chosen so that the
rest has the target delay, and a second routing joins the ends and moves nothing else.

nextpnr cannot time a loop, so every loop is broken. In the first routing, a register with no clock
breaks each line within that segment. In the second, the wire from each node's LUT to its gate
keeps its route and loses its driver.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rclab_hw.arrays import Floats
from rclab_hw.boards.ecp5.netlist import Netlist, prepare_for_reload
from rclab_hw.boards.ecp5.sdf import Port, RoutedDelays
from rclab_hw.errors import ToolError
from rclab_hw.reservoirs.boolean.design import PAPER_DELAY_PAIRS, PAPER_PAIR_NS
from rclab_hw.verilog import Link

_INVERTER = re.compile(
    r"network\.site\[(\d+)\]\.link\[(\d)\]\.used\.line\.stage\[(\d+)\]\.inverter\.lut$"
)
_NODE_CELL = re.compile(r"network\.site\[(\d+)\]\.node\.(lookup|gate)\.lut$")
_LOCKED = "5"  # The strength with which nextpnr must leave a wire where it is.
_UNCERTAINTY_NS_PER_TILE = 0.02  # A longer new wire has a less predictable delay.


@dataclass
class Line:
    """The inverters of one link, in order from its source."""

    node: int
    link: Link
    cells: list[str]

    @property
    def middle(self) -> int:
        """The index of the first inverter after the loop breaker."""
        return len(self.cells) // 2

    @property
    def loop_breaker(self) -> str:
        return f"{self.cells[self.middle]}.loop_breaker"


class Network:
    """The cells of boolean_network.v in a netlist. `lines` is [node][input]."""

    def __init__(self, netlist: Netlist, links: Sequence[Sequence[Link]], cells: int) -> None:
        """Raise ToolError unless the netlist has exactly `cells` node and delay cells."""
        stages = sorted(
            (int(match[1]), int(match[2]), int(match[3]), name)
            for name in netlist.cells
            if (match := _INVERTER.search(name))
        )
        node_cells = {
            (int(match[1]), match[2]): name
            for name in netlist.cells
            if (match := _NODE_CELL.search(name))
        }
        if (cell_count := len(stages) + len(node_cells)) != cells:
            raise ToolError(
                f"Yosys synthesized {cell_count:,} network cells; expected {cells:,}. Use the "
                "Yosys installed by rclab[ecp5]."
            )
        self.tables = [node_cells[node, "lookup"] for node in range(len(links))]
        self.gates = [node_cells[node, "gate"] for node in range(len(links))]
        self.lines = [[Line(node, link, []) for link in row] for node, row in enumerate(links)]
        for node, link, _, name in stages:
            self.lines[node][link].cells.append(name)
        self._tiles_of_lines: set[str] = set()
        self._all_lines = [line for row in self.lines for line in row]

    def insert_loop_breakers(self, netlist: Netlist) -> None:
        """Prepare the synthesised netlist for the first routing."""
        for line in self._all_lines:
            next_cell_ports = netlist.cells[line.cells[line.middle]]["connections"]
            output = [netlist.add_net(f"{line.loop_breaker}.out")]
            netlist.cells[line.loop_breaker] = {
                "type": "TRELLIS_FF",
                "parameters": {"CEMUX": "1 ", "GSR": "DISABLED"},  # The space makes it a string.
                "port_directions": {"DI": "input", "Q": "output"},
                "connections": {"DI": next_cell_ports["D"], "Q": output},
            }
            next_cell_ports["D"] = output

    def trim_lines(self, netlist: Netlist, delays: RoutedDelays) -> None:
        """Prepare the first routing's netlist for the second."""
        locations = {
            cell: _get_location(netlist, cell) for line in self._all_lines for cell in line.cells
        }
        self._tiles_of_lines = {
            f"R{row:.0f}C{column:.0f}:PLC2" for column, row in locations.values()
        }
        wire_ns = self._fit_wire_delays(locations, delays)
        changed_nets = set()
        for line in self._all_lines:
            left_index, right_index = self._select_cut(line, locations, wire_ns, delays)
            joining_net = netlist.cells[line.cells[left_index]]["connections"]["F"]
            netlist.cells[line.cells[right_index]]["connections"]["D"] = joining_net
            changed_nets |= {
                *joining_net,
                *netlist.cells.pop(line.loop_breaker)["connections"]["Q"],
            }
            for cell in line.cells[left_index + 1 : right_index]:
                changed_nets.update(netlist.cells.pop(cell)["connections"]["F"])
            del line.cells[left_index + 1 : right_index]

        for wire in netlist.wires.values():
            route = wire["attributes"].pop("ROUTING", "").strip()
            if route and changed_nets.isdisjoint(wire["bits"]):
                fields = route.split(";")  # A wire, the switch that feeds it, and a strength.
                fields[2::3] = [_LOCKED] * len(fields[2::3])
                wire["attributes"]["ROUTING"] = ";".join(fields)
        for lut in self.tables:
            netlist.cells[lut]["connections"]["F"] = []
        prepare_for_reload(netlist)

    def extract_fixed_settings(self, configuration: str) -> set[tuple[str, str]]:
        """Return the settings that trimming must not change: all but delay lines and routing."""
        settings = set()
        for section in configuration.split("\n."):
            title, *lines = section.splitlines()
            if title.split()[-1] not in self._tiles_of_lines:
                settings |= {
                    (title, line) for line in lines if line and not line.startswith("arc:")
                }
        return settings

    def extract_timing(
        self, first_pass: RoutedDelays, second_pass: RoutedDelays
    ) -> dict[str, object]:
        """Return the delay fields of `RoutedBuild`, from both routings."""
        delays = RoutedDelays(
            first_pass.wires | second_pass.wires, first_pass.paths, first_pass.setups
        )
        outputs = {Port(gate, "F") for gate in self.gates}
        sampling_ns = {
            driver.cell: wire_ns + delays.setups[port]
            for port, (driver, wire_ns) in delays.wires.items()
            if driver in outputs and port in delays.setups
        }
        lut_ns = [_get_lut_delay_ns(lut, delays) for lut in self.tables]

        def compute_gate_arrival_ns(gate: str, port: str) -> float:
            if Port(gate, port) not in delays.wires:
                port = "D"  # A node that never gets an input starts when it is enabled.
            arrival_ns = delays.compute_arrival_ns(Port(gate, port))
            return round(arrival_ns + delays.get_cell_delay_ns(gate, port), 3)

        return {
            "link_ns": [
                [self._compute_link_ns(line, second_pass, delays) for line in row]
                for row in self.lines
            ],
            "response_ns": [
                round(ns + delays.get_cell_delay_ns(gate, "C"), 3)
                for ns, gate in zip(lut_ns, self.gates, strict=True)
            ],
            "injection_ns": [compute_gate_arrival_ns(gate, "B") for gate in self.gates],
            "enable_ns": [compute_gate_arrival_ns(gate, "D") for gate in self.gates],
            "sampling_ns": [sampling_ns[gate] for gate in self.gates],
            "table_ns": min(lut_ns),
        }

    def _compute_link_ns(
        self, line: Line, second_pass: RoutedDelays, delays: RoutedDelays
    ) -> float:
        """Return a link's delay, after checking that the second routing connects all its cells."""
        expected_drivers = [
            Port(cell, "F") for cell in [self.gates[line.link.source], *line.cells[:-1]]
        ]
        routed_drivers = [second_pass.wires.get(Port(cell, "D"), (None,))[0] for cell in line.cells]
        if routed_drivers != expected_drivers or len(line.cells) % 2:
            raise ToolError(f"nextpnr disconnected a cell of the delay line into node {line.node}.")
        line_ns = sum(delays.get_stage_delay_ns(cell, "D") for cell in line.cells)
        return round(line_ns + self._compute_node_input_ns(line, delays), 3)

    def _compute_node_input_ns(self, line: Line, delays: RoutedDelays) -> float:
        """Return the delay from a line's end to the node's gate, excluding the LUT's own delay.

        The wire after the LUT delays every input equally, so it counts as part of each link.
        """
        lut = self.tables[line.node]
        cell_ns = delays.find_longest_path_ns(Port(line.cells[-1], "F"), Port(lut, "F"))
        if cell_ns is None:
            raise ToolError(
                f"The delay line into node {line.node} has no timing path to the node's LUT."
            )
        _, to_gate_ns = delays.wires[Port(self.gates[line.node], "C")]
        return cell_ns - _get_lut_delay_ns(lut, delays) + to_gate_ns

    def _fit_wire_delays(self, locations: dict[str, Floats], delays: RoutedDelays) -> Floats:
        """Return the predicted wire delay for each distance in tiles, by a least-squares fit."""
        hops = [
            (
                np.abs(locations[cell] - locations[previous_cell]).sum(),
                delays.wires[Port(cell, "D")][1],
            )
            for line in self._all_lines
            for previous_cell, cell in zip(line.cells, line.cells[1:], strict=False)
        ]
        hop_distances, wire_ns = np.transpose(hops)
        distances = np.arange(np.ptp(list(locations.values()), axis=0).sum() + 1)

        def compute_basis(distance: Floats) -> Floats:
            return np.stack([np.ones_like(distance), np.sqrt(distance), distance], axis=1)

        coefficients = np.linalg.lstsq(compute_basis(hop_distances), wire_ns)[0]
        return np.asarray(compute_basis(distances) @ coefficients)

    def _select_cut(
        self, line: Line, locations: dict[str, Floats], wire_ns: Floats, delays: RoutedDelays
    ) -> tuple[int, int]:
        """Return the indices of the two inverters to join, one on each side of the cut."""
        cumulative_ns = np.cumsum([delays.get_stage_delay_ns(cell, "D") for cell in line.cells])
        cell_ns = np.array([delays.get_cell_delay_ns(cell, "D") for cell in line.cells])
        remaining_ns = (
            cumulative_ns[-1] - cumulative_ns + cell_ns + self._compute_node_input_ns(line, delays)
        )

        left_indices, right_indices = np.ogrid[: line.middle, line.middle : len(line.cells)]
        tiles = np.array([locations[cell] for cell in line.cells])
        distance = np.abs(tiles[left_indices] - tiles[right_indices]).sum(axis=2).astype(int)
        link_ns = cumulative_ns[left_indices] + wire_ns[distance] + remaining_ns[right_indices]
        cost_ns = np.abs(link_ns - line.link.delay_ns) + _UNCERTAINTY_NS_PER_TILE * distance
        cost_ns[(right_indices - left_indices) % 2 == 0] = np.inf  # Inverters go in pairs.
        best_left_index, best_right_offset = np.unravel_index(cost_ns.argmin(), cost_ns.shape)
        return int(best_left_index), line.middle + int(best_right_offset)


def compute_link_statistics(
    link_ns: Sequence[Sequence[float]], links: Sequence[Sequence[Link]]
) -> dict[str, float]:
    """Return the edges' mean delay and standard deviation, scaled to the paper's length."""
    if not links:
        return {}
    routed_ns = np.ravel(link_ns)
    designed_ns = np.array([link.delay_ns for row in links for link in row])
    lengths = designed_ns / (PAPER_DELAY_PAIRS * PAPER_PAIR_NS)
    link_delay_ns = routed_ns.sum() / lengths.sum()
    statistics = {
        "link_delay_ns": link_delay_ns,
        "spread_ns": np.std((routed_ns - lengths * link_delay_ns) / np.sqrt(lengths)),
        "worst_link_error_ns": np.abs(routed_ns - designed_ns).max(),
    }
    return {name: round(float(ns), 3) for name, ns in statistics.items()}


def _get_lut_delay_ns(lut: str, delays: RoutedDelays) -> float:
    return min(delays.paths[Port(lut, "F")].values())


def _get_location(netlist: Netlist, cell: str) -> Floats:
    """Return the column and row of a cell's tile."""
    column, row, _ = netlist.cells[cell]["attributes"]["NEXTPNR_BEL"].split("/")
    return np.array([column[1:], row[1:]], float)
