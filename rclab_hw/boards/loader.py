"""Running openFPGALoader, which reports most failures only as "std::exception"."""

import re
from collections.abc import Sequence
from pathlib import Path

from rclab_hw.boards.board import Board
from rclab_hw.boards.programs import run_program
from rclab_hw.errors import ToolError

LOADER = "openFPGALoader"

_CAUSES_BY_PATTERN = {
    r"\(device not found\)": (
        "found no JTAG adapter. Switch the {board.title} on, and put a cable in its "
        "{board.cable.port} port."
    ),
    r"usb_open\(\) failed|inappropriate permissions|unable to claim usb device": (
        "cannot open the JTAG adapter. Close other programs that use it; on Linux add its udev "
        "rule, and on Windows give it the WinUSB driver."
    ),
    r"mismatch between target's idcode": (
        "found another chip than the {board.chip} that this bitstream is for. "
        "Use a {board.title} with that chip."
    ),
}


def load_bitstream(command: Sequence[str], directory: Path, board: Board) -> None:
    """Run a `command` that starts with openFPGALoader, and name the cause if it fails."""
    log = directory / "flash.log"
    try:
        run_program(list(command), directory, log.name)
    except ToolError as error:
        for pattern, cause in _CAUSES_BY_PATTERN.items():
            if re.search(pattern, log.read_text("utf-8")):
                raise ToolError(f"{LOADER} {cause.format(board=board)}\nSee {log}.") from error
        raise
