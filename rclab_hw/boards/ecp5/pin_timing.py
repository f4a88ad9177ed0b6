"""Setup and hold slack at the pins of the synchronous host interface, which nextpnr does not time.

Every check takes the worst end of each range. docs/ulx3s.md gives the method and its limits.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rclab_hw.boards.board import Report
from rclab_hw.boards.ecp5.pads import INPUT_PORTS, OUTPUT_PORTS, get_pad_name
from rclab_hw.boards.ecp5.sdf import Corner, Port, RoutedDelays
from rclab_hw.errors import ToolError
from rclab_hw.support.wording import option


class DelayRange(NamedTuple):
    min_ns: float
    max_ns: float


class Slack(NamedTuple):
    slack_ns: float
    port: str


# The FT232H's data sheet (FT_000288 v2.1, table 4.1). The hold time of its inputs is 0.
CLOCK_PERIOD_NS = 16.667
FT232H_SETUP_NS = 7.5
FT232H_CLOCK_TO_OUTPUT = DelayRange(0, 9)
# A jumper wire of up to 10 cm. All are equally long, so for inputs the clock's cancels the data's.
JUMPER_WIRE = DelayRange(0, 0.5)

# Project Trellis's database for speed grade 6, the slowest, and LVCMOS33 (speed_6/cells.json).
INPUT_PAD = DelayRange(0.990, 1.140)
OUTPUT_PAD = DelayRange(1.988, 2.674)
TRISTATE_PAD = DelayRange(2.203, 3.023)
OUTPUT_REGISTER_NS = 1.200
TRISTATE_REGISTER_NS = 1.031
INPUT_REGISTER_SETUP_NS = 0.439
INPUT_REGISTER_HOLD_NS = 0.311
PAD_REGISTER_SETUP_NS = {"TXDATA0": 0.148, "TSDATA0": 0.205}

# The database has no delay for the clock tree. The ECP5's data sheet (FPGA-DS-02012 1.9, table
# 3.22) bounds it: at the pins, a pad's input register needs a setup of 0 and a hold of 3.3 ns.
CLOCK_TREE = DelayRange(INPUT_REGISTER_SETUP_NS - 0, 3.3 - INPUT_REGISTER_HOLD_NS)
_CLOCK_ARRIVAL = DelayRange(
    INPUT_PAD.min_ns + CLOCK_TREE.min_ns, INPUT_PAD.max_ns + CLOCK_TREE.max_ns
)


class _OutputPath(NamedTuple):
    """From a pad's register to its pin."""

    pad_input: str
    register_ns: float
    pad: DelayRange
    cycle_count: int


_DATA_PATH = _OutputPath("IOLDO", OUTPUT_REGISTER_NS, OUTPUT_PAD, cycle_count=1)
# link_sync.v drives the bus a cycle before it lowers WR#, which the proof `bus` checks.
_TRISTATE_PATH = _OutputPath("IOLTO", TRISTATE_REGISTER_NS, TRISTATE_PAD, cycle_count=2)


def check_pin_timing(sdf_path: Path) -> Report:
    """Return the worst slacks of a routed design, or raise ToolError if one is negative."""
    min_delays = RoutedDelays.read(sdf_path, Corner.MINIMUM)
    max_delays = RoutedDelays.read(sdf_path, Corner.MAXIMUM)
    worst_slacks = {
        "setup": {
            "outputs": min(_compute_output_setup_slacks(max_delays)),
            "inputs": min(_compute_input_setup_slacks(max_delays)),
        },
        "hold": {
            "outputs": min(_compute_output_hold_slacks(min_delays)),
            "inputs": min(_compute_input_hold_slacks(min_delays, max_delays)),
        },
    }
    for check, slacks in worst_slacks.items():
        slack_ns, port = min(slacks.values())
        if slack_ns < 0:
            raise ToolError(
                f"Timing fails at the FT232H: the {check} slack of {port} is {slack_ns:.3f} ns, "
                f"so bytes could be corrupted. Try another {option('seed')}, or "
                f"{option('link', 'async')}."
            )
    return {
        f"{check}_slack_ns": {name: round(slack.slack_ns, 3) for name, slack in slacks.items()}
        for check, slacks in worst_slacks.items()
    }


def _list_output_paths(delays: RoutedDelays) -> Iterator[tuple[str, _OutputPath, float]]:
    """Yield each output's port and path, and the delay from the register's clock to the pad."""
    for port in OUTPUT_PORTS:
        for path in (_DATA_PATH, _TRISTATE_PATH) if port in INPUT_PORTS else (_DATA_PATH,):
            if not (wire := delays.wires.get(Port(get_pad_name(port), path.pad_input))):
                raise ToolError(
                    f"nextpnr placed no register in the pad of {port}, so it violates the FT232H's "
                    "setup time. Use the nextpnr installed by rclab[ecp5]."
                )
            yield port, path, path.register_ns + wire[1]


def _compute_output_setup_slacks(max_delays: RoutedDelays) -> Iterator[Slack]:
    for port, path, to_pad_ns in _list_output_paths(max_delays):
        arrival_ns = 2 * JUMPER_WIRE.max_ns + _CLOCK_ARRIVAL.max_ns + to_pad_ns + path.pad.max_ns
        yield Slack(path.cycle_count * CLOCK_PERIOD_NS - FT232H_SETUP_NS - arrival_ns, port)


def _compute_output_hold_slacks(min_delays: RoutedDelays) -> Iterator[Slack]:
    for port, path, to_pad_ns in _list_output_paths(min_delays):
        change_ns = 2 * JUMPER_WIRE.min_ns + _CLOCK_ARRIVAL.min_ns + to_pad_ns + path.pad.min_ns
        yield Slack(change_ns, port)


def _list_input_paths(delays: RoutedDelays) -> Iterator[tuple[str, Port, float]]:
    """Yield the input port, endpoint and delay of every path from a pad to a register."""
    for port in INPUT_PORTS:
        if not (paths := delays.trace_to_registers(Port(get_pad_name(port), "O"))):
            raise ToolError(
                f"nextpnr reports no path from {port} to a register, so it cannot be timed. Use "
                "the nextpnr installed by rclab[ecp5]."
            )
        for endpoint, path_ns in paths:
            yield port, endpoint, path_ns


def _compute_input_setup_slacks(max_delays: RoutedDelays) -> Iterator[Slack]:
    for port, endpoint, path_ns in _list_input_paths(max_delays):
        # nextpnr's own value for a pad's register is a placeholder.
        setup_ns = PAD_REGISTER_SETUP_NS.get(endpoint.name, max_delays.setups[endpoint])
        arrival_ns = FT232H_CLOCK_TO_OUTPUT.max_ns + INPUT_PAD.max_ns + path_ns
        yield Slack(CLOCK_PERIOD_NS + _CLOCK_ARRIVAL.min_ns - setup_ns - arrival_ns, port)


def _compute_input_hold_slacks(
    min_delays: RoutedDelays, max_delays: RoutedDelays
) -> Iterator[Slack]:
    for port, endpoint, path_ns in _list_input_paths(min_delays):
        change_ns = FT232H_CLOCK_TO_OUTPUT.min_ns + INPUT_PAD.min_ns + path_ns
        yield Slack(change_ns - _CLOCK_ARRIVAL.max_ns - max_delays.holds[endpoint], port)
