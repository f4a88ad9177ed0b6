"""Finding and running Yosys, nextpnr and ecppack."""

import os
import re
import sysconfig
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from rclab_hw.boards.board import Program
from rclab_hw.boards.programs import find_program, run_program
from rclab_hw.errors import ToolError
from rclab_hw.support.progress import Progress

_CHIP = re.compile(r"LFE5U-(\d+)F-(\d)BG(\d+)C")
_ROLES = {"yosys": "synthesiser", "nextpnr-ecp5": "router", "ecppack": "packer"}
_INSTALL = "Install the open toolchain: pip install 'rclab[ecp5]'."


def list_programs() -> Iterator[Program]:
    for name, role in _ROLES.items():
        yield Program(role, _find_tool(name), f"No {name}. {_INSTALL}")


def run_tool(
    name: str,
    arguments: Sequence[str],
    directory: Path,
    log_name: str,
    on_line: Callable[[str], None] = lambda line: None,
) -> None:
    """Run Yosys, nextpnr or ecppack, or raise ToolError if `name` is not installed."""
    if not (program := _find_tool(name)):
        raise ToolError(f"The project is in {directory}, but {name} was not found. {_INSTALL}")
    run_program([program, *arguments], directory, log_name, on_line)


def run_yosys(arguments: Sequence[str], directory: Path, log_name: str, progress: Progress) -> None:
    """Run Yosys. `progress` is called for each output line, so that it can cancel the run."""
    run_tool("yosys", arguments, directory, log_name, lambda line: progress("Synthesising", 0, 1))


def run_nextpnr(
    chip: str, arguments: Sequence[str], directory: Path, log_name: str, progress: Progress
) -> None:
    """Place and route for a part number. Progress counts the arcs in the router's log."""
    if not (part_match := _CHIP.fullmatch(chip)):
        raise ToolError(f"Invalid chip {chip!r}; expected an ECP5 part such as LFE5U-85F-6BG381C.")
    arc_count = 0

    def report_progress(line: str) -> None:
        nonlocal arc_count
        if match := re.match(r"Info: Routing (\d+) arcs", line):
            arc_count = int(match[1])
        if not arc_count:
            progress("Placing", 0, 1)
        elif remaining_arcs_match := re.match(r"Info: +\d+ \|[^|]+\|[^|]+\| +(\d+)\|", line):
            progress("Routing", max(arc_count - int(remaining_arcs_match[1]), 0), arc_count)

    device_arguments = [
        f"--{part_match[1]}k",
        "--speed",
        part_match[2],
        "--package",
        f"CABGA{part_match[3]}",
    ]
    run_tool("nextpnr-ecp5", [*device_arguments, *arguments], directory, log_name, report_progress)


def parse_utilization(report: dict[str, Any]) -> dict[str, int]:
    """Return the resource counts in the JSON of nextpnr's `--report`."""
    used_counts = {name: usage["used"] for name, usage in report["utilization"].items()}
    return {
        "cells": used_counts["TRELLIS_COMB"],
        "registers": used_counts["TRELLIS_FF"],
        "ram_blocks": used_counts["DP16KD"],
        "multipliers": used_counts["MULT18X18D"],
    }


def _find_tool(name: str) -> str | None:
    """Return the program named by a variable such as NEXTPNR_ECP5, or else the PyPI build."""
    override = os.environ.get(name.upper().replace("-", "_"))
    return find_program(override or f"yowasp-{name}", sysconfig.get_path("scripts"))
