"""The JSON netlists that Yosys and nextpnr write, and the changes that neither can make."""

import json
from collections import defaultdict
from copy import deepcopy
from pathlib import Path
from typing import Any

from rclab_hw.boards.programs import read_tool_json
from rclab_hw.support.files import write_texts

Cell = dict[str, Any]
Net = int | str
"""A number, or one of the constants "0", "1", "x" and "z"."""


class Netlist:
    """The top module of a flat design."""

    def __init__(self, path: Path) -> None:
        modules = read_tool_json(path)["modules"]
        self._name = next(name for name, module in modules.items() if "top" in module["attributes"])
        self._module = modules[self._name]
        self.cells: dict[str, Cell] = self._module["cells"]
        self.wires: dict[str, Any] = self._module["netnames"]
        self.ports: dict[str, Any] = self._module["ports"]
        nets = (net for wire in self.wires.values() for net in wire["bits"])
        self._last_net: int = max(net for net in nets if isinstance(net, int))

    def save(self, path: Path) -> None:
        write_texts(path.parent, {path.name: json.dumps({"modules": {self._name: self._module}})})

    def add_net(self, name: str) -> int:
        self._last_net += 1
        self.wires[name] = {"bits": [self._last_net], "attributes": {}}
        return self._last_net

    def get_loads(self) -> dict[Net, list[tuple[str, str, int]]]:
        """Return the cell, port and bit of every input, by the net that drives it."""
        loads = defaultdict(list)
        for name, cell in self.cells.items():
            for port, nets in cell["connections"].items():
                if cell["port_directions"][port] == "input":
                    for bit, net in enumerate(nets):
                        loads[net].append((name, port, bit))
        return loads

    def get_drivers(self) -> dict[Net, Cell]:
        """Return the cell that drives each net."""
        return {
            net: cell
            for cell in self.cells.values()
            for port, nets in cell["connections"].items()
            if cell["port_directions"][port] == "output"
            for net in nets
        }


def use_ram_output_registers(netlist: Netlist) -> None:
    """Pack the registers at a RAM block's outputs into it, if they have no enable or reset.

    Without its own output register, a block takes longer to read than a cycle at 200 MHz.
    """
    loads = netlist.get_loads()

    def find_packable_register(net: Net, clock: list[Net]) -> str | None:
        if len(loads[net]) != 1:
            return None
        name, port, _ = loads[net][0]
        cell = netlist.cells[name]
        is_packable = (
            (cell["type"], port) == ("TRELLIS_FF", "DI")
            and cell["connections"]["CLK"] == clock
            and cell["connections"]["LSR"] == ["0"]
            and cell["parameters"]["CEMUX"].strip() == "1"
        )
        return name if is_packable else None

    for ram in [cell for cell in netlist.cells.values() if cell["type"] == "DP16KD"]:
        ports = ram["connections"]
        outputs = [port for port, nets in ports.items() if port[:2] == "DO" and loads[nets[0]]]
        # At 36 bits, side B reads through the outputs of both sides.
        is_wide = int(ram["parameters"]["DATA_WIDTH_B"], 2) == 36
        sides = {"A", "B"} if is_wide else {port[2] for port in outputs}
        read_side = "B" if "B" in sides else "A"
        registers = {
            port: find_packable_register(ports[port][0], ports[f"CLK{read_side}"])
            for port in outputs
        }
        if ports[f"CE{read_side}"] == ["1"] and all(registers.values()):
            for port, name in registers.items():
                ports[port] = netlist.cells.pop(str(name))["connections"]["Q"]
            for side in sides:
                ram["parameters"][f"REGMODE_{side}"] = "OUTREG"


def limit_fanout(netlist: Netlist) -> None:
    """Copy each register that the Verilog marks with FANOUT, until each is within its limit."""
    limits = {
        net: int(wire["attributes"]["fanout_limit"], 2)
        for wire in netlist.wires.values()
        if "fanout_limit" in wire["attributes"]
        for net in wire["bits"]
    }
    loads = netlist.get_loads()
    for name, register in list(netlist.cells.items()):
        if (
            register["type"] != "TRELLIS_FF"
            or (net := register["connections"]["Q"][0]) not in limits
        ):
            continue
        for start_index in range(limits[net], len(loads[net]), limits[net]):
            netlist.cells[f"{name}.copy{start_index}"] = copy = deepcopy(register)
            copy["connections"]["Q"] = [netlist.add_net(f"{name}.copy{start_index}.out")]
            for load, port, bit in loads[net][start_index : start_index + limits[net]]:
                netlist.cells[load]["connections"][port][bit] = copy["connections"]["Q"][0]


def prepare_for_reload(netlist: Netlist) -> None:
    """Adjust a netlist that nextpnr wrote, so that nextpnr reads it back unchanged."""
    # It would drop a port that has no net, and then not tie it off.
    for ports in (cell["connections"] for cell in netlist.cells.values()):
        ports.update({port: ["x"] for port, nets in ports.items() if not nets})
    # It assigned the global nets in file order, and will reassign them in reverse name order.
    buffers = [name for name, cell in netlist.cells.items() if cell["type"] == "DCCA"]
    for index, name in enumerate(reversed(buffers)):
        netlist.cells[f"$clock_buffer{index:02}"] = netlist.cells.pop(name)
