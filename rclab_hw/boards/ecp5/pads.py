"""Netlist changes that let the synchronous host interface meet the FT232H's timing.

Outputs need a register in the pad to meet the FT232H's setup time. Inputs cannot have one: the
FT232H gives no hold time, and its clock reaches a register up to 3 ns after its data. So each input
passes through a chain of look-up tables at a fixed location, whose delay the router reports.
"""

from collections.abc import Mapping

from rclab_hw.boards.ecp5.netlist import Cell, Net, Netlist
from rclab_hw.errors import ToolError

DATA_PORTS = tuple(f"FT_DATA[{bit}]" for bit in range(8))
INPUT_PORTS = (*DATA_PORTS[4:], "FT_TXE_N", "FT_RXF_N", *DATA_PORTS[:4])
"""In the order of their delay chains, from left to right."""
OUTPUT_PORTS = (*DATA_PORTS, "FT_RD_N", "FT_WR_N", "FT_OE_N")

_BUFFER_TABLE = 0xFF00  # Z = D
_INVERTER_TABLE = 0x00FF  # Z = !D
_CHAIN_ROW_OFFSETS = (0, 3, 6, 3, 3)  # Wires across 3 rows give most of a chain's delay.
_LOGIC_TAP_INDEX = 2  # From TXE# to WR#, logic and the wire to the pad supply the remaining delay.


def get_pad_name(port: str) -> str:
    """Return the name that Yosys gives to the pad cell of a top-level `port`."""
    return f"$iopadmap$rclab_top.{port}"


def register_outputs(netlist: Netlist) -> None:
    """Pack the register that drives each output and tristate control into its pad."""
    drivers = netlist.get_drivers()
    for port in OUTPUT_PORTS:
        connections = netlist.cells[get_pad_name(port)]["connections"]
        for pad_input in sorted(connections.keys() & {"I", "T"}):
            register, is_inverted = _find_register(drivers, connections[pad_input][0], port)
            name = f"{port}.{pad_input}_register"
            connections[pad_input] = [_add_pad_register(netlist, name, register, is_inverted)]
    loads = netlist.get_loads()
    for name, cell in list(netlist.cells.items()):
        if cell["type"] == "TRELLIS_FF" and not loads[cell["connections"]["Q"][0]]:
            del netlist.cells[name]


def delay_inputs(netlist: Netlist, center_tile: tuple[int, int]) -> None:
    """Insert a delay chain after each input pad, in the columns around `center_tile`."""
    loads = netlist.get_loads()
    center_column, top_row = center_tile
    for column, port in enumerate(INPUT_PORTS, center_column - len(INPUT_PORTS) // 2):
        taps = [netlist.cells[get_pad_name(port)]["connections"]["O"][0]]
        for index, row_offset in enumerate(_CHAIN_ROW_OFFSETS):
            name = f"{port}.delay{index}"
            taps.append(_add_lut(netlist, name, _BUFFER_TABLE, {"D": taps[-1]}))
            location = f"X{column}/Y{top_row + row_offset}/SLICE{'ABCD'[index // 2]}"
            netlist.cells[name]["attributes"]["BEL"] = f"{location}.K{index % 2}"
        for load_name, load_port, bit in loads[taps[0]]:
            load = netlist.cells[load_name]
            if (load["type"], load_port) == ("TRELLIS_FF", "DI"):
                load["connections"][load_port][bit] = taps[-1]
                # nextpnr packs this register with the chain's last LUT.
                load["attributes"]["BEL"] = f"{location}.FF{index % 2}"
            else:
                load["connections"][load_port][bit] = taps[_LOGIC_TAP_INDEX]
                _constrain_logic(netlist, load, f"X{column}/Y{top_row + 1}")


def _constrain_logic(netlist: Netlist, cell: Cell, tile: str) -> None:
    """Constrain `cell` and its downstream LUTs to `tile`: the placer does not time their path."""
    loads = netlist.get_loads()
    for slice_name in "ABCD":
        if cell["type"] != "LUT4":
            break
        cell["attributes"]["BEL"] = f"{tile}/SLICE{slice_name}.K0"
        load_name, _, _ = loads[cell["connections"]["Z"][0]][0]
        cell = netlist.cells[load_name]


def _find_register(drivers: Mapping[Net, Cell], net: Net, port: str) -> tuple[Cell, bool]:
    """Return the register that drives `net`, and whether an inverter lies between them."""
    cell = drivers[net]
    is_inverted = cell["type"] == "LUT4" and int(cell["parameters"]["INIT"], 2) == _INVERTER_TABLE
    if is_inverted:
        cell = drivers[cell["connections"]["D"][0]]
    if cell["type"] != "TRELLIS_FF":
        raise ToolError(
            f"Yosys drives {port} from a {cell['type']} cell; expected a register. Use the Yosys "
            "installed by rclab[ecp5]."
        )
    return cell, is_inverted


def _add_pad_register(netlist: Netlist, name: str, register: Cell, is_inverted: bool) -> Net:
    """Add a copy of `register`, or of its complement, and return the copy's output.

    The registers of one pad share their enable and reset, so a LUT implements both instead.
    """
    parameters, connections = register["parameters"], register["connections"]
    reset_value = parameters["REGSET"] == "SET"
    enable_mode = parameters["CEMUX"].strip()
    truth_table = 0
    for row in range(16):
        state, reset, enable, data = (bool(row >> bit & 1) for bit in range(4))
        is_enabled = {"1": True, "CE": enable, "INV": not enable}[enable_mode]
        next_state = reset_value if reset else data if is_enabled else state
        truth_table |= (next_state != is_inverted) << row
    inputs = {"B": connections["LSR"][0], "D": connections["DI"][0]}
    if enable_mode != "1":
        inputs |= {"A": connections["Q"][0], "C": connections["CE"][0]}
    next_net = _add_lut(netlist, f"{name}.next", truth_table, inputs)
    output = netlist.add_net(f"{name}.out")
    netlist.cells[name] = {
        "type": "TRELLIS_FF",
        "parameters": {
            "CEMUX": "1 ",  # The space makes it a string.
            "CLKMUX": "CLK",
            "GSR": "DISABLED",
            "REGSET": "SET" if reset_value != is_inverted else "RESET",  # The power-up value.
        },
        "attributes": {"syn_useioff": "1", "ioff_dir": "output"},
        "port_directions": {"CLK": "input", "DI": "input", "LSR": "input", "Q": "output"},
        "connections": {"CLK": connections["CLK"], "DI": [next_net], "LSR": ["0"], "Q": [output]},
    }
    return output


def _add_lut(netlist: Netlist, name: str, truth_table: int, inputs: Mapping[str, Net]) -> Net:
    """Add a look-up table and return its output. An input that is not in `inputs` is 0."""
    output = netlist.add_net(f"{name}.out")
    netlist.cells[name] = {
        "type": "LUT4",
        "parameters": {"INIT": f"{truth_table:016b}"},
        "attributes": {},
        "port_directions": dict.fromkeys("ABCD", "input") | {"Z": "output"},
        "connections": {port: [inputs.get(port, "0")] for port in "ABCD"} | {"Z": [output]},
    }
    return output
