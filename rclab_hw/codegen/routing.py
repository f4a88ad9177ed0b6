"""The clock rate and size of an exported core, placed and routed by the open tools."""

import re
from dataclasses import replace
from pathlib import Path

from rclab_hw.boards import BOARDS
from rclab_hw.boards.board import Board, BuildSettings, Report
from rclab_hw.boards.ecp5 import tools
from rclab_hw.boards.ecp5.flow import OpenTools
from rclab_hw.boards.programs import read_tool_json
from rclab_hw.codegen import sources
from rclab_hw.codegen.arithmetic import Core
from rclab_hw.errors import DesignError, UsageError
from rclab_hw.support.files import write_texts
from rclab_hw.support.options import drop_none_values, reject_options
from rclab_hw.support.progress import Progress
from rclab_hw.support.wording import option

SPEED_GRADES = (6, 7, 8)

_ROUTE_DIRECTORY = "route"
_HARNESS = "route_harness"
_TARGET_MHZ = 200
OUTPUT_PATTERN = f"{_ROUTE_DIRECTORY}/{_HARNESS}.*"


def resolve_board(board: str | None, speed_grade: int | None, seed: int) -> Board | None:
    """Validate the routing options, and return the target board or None."""
    if board is None:
        reject_options(drop_none_values({"speed_grade": speed_grade}), f"without {option('board')}")
        return None
    target_board = BOARDS[BuildSettings(board=board, seed=seed).board]
    if not isinstance(target_board.create_toolchain(), OpenTools):
        raise UsageError(
            f"{option('board', board)} is not supported: cores are routed only for an ECP5.\nOmit "
            f"{option('board')} and add rtl/ to your own project, or use "
            f"{option('board', 'ulx3s-85f')}."
        )
    if speed_grade is None:
        return target_board
    if speed_grade not in SPEED_GRADES:
        raise UsageError(f"{option('speed_grade')} must be 6, 7 or 8, not {speed_grade}.")
    return replace(target_board, chip=re.sub(r"-\d(?=BG)", f"-{speed_grade}", target_board.chip))


def validate_cell_count(board: Board, cell_count: int) -> None:
    """Reject a core that exceeds the chip, which the router would take hours to report."""
    if cell_count > board.capacity.cells:
        raise DesignError(
            f"The core requires about {cell_count:,} cells, but the {board.title} has "
            f"{board.capacity.cells:,}. Reduce {option('weight_bits')}, or omit {option('board')}."
        )


def route_core(
    chip: str, core: Core, tlast: bool, directory: Path, seed: int, progress: Progress
) -> Report:
    """Route the core in `directory` inside route_harness.v. The logs stay in its route/."""
    route_directory = directory / _ROUTE_DIRECTORY
    write_texts(route_directory, {f"{_HARNESS}.v": sources.generate_harness(core, tlast)})
    files = " ".join([f"{_HARNESS}.v", *(f"../{name}" for name in sources.RTL)])
    netlist_file, timing_file = f"{_HARNESS}.json", f"{_HARNESS}.timing.json"
    script = f"read_verilog -defer {files}; synth_ecp5 -top {_HARNESS} -json {netlist_file}"
    tools.run_yosys(["-p", script], route_directory, f"{_HARNESS}.synthesis.log", progress)

    arguments = ["--json", netlist_file, "--report", timing_file, "--seed", str(seed)]
    arguments += ["--freq", str(_TARGET_MHZ), "--timing-allow-fail"]
    arguments += ["--placer-heap-timingweight", "40"]  # Keeps tight loops close together.
    tools.run_nextpnr(chip, arguments, route_directory, f"{_HARNESS}.routing.log", progress)
    report = read_tool_json(route_directory / timing_file)
    (clock,) = report["fmax"].values()
    return {
        "source": "routed",
        **tools.parse_utilization(report),
        "fmax_mhz": {"clk": round(clock["achieved"], 1)},
        "chip": chip,
        "seed": seed,
    }
