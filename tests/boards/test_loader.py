"""The failure messages of openFPGALoader 1.1 are translated into their causes."""

import sys

import pytest

from rclab_hw.boards.de2_115 import DE2_115
from rclab_hw.boards.loader import load_bitstream
from rclab_hw.boards.ulx3s import ULX3S_85F
from rclab_hw.errors import ToolError

UNOPENED = "unable to open ftdi device: {}\nJTAG init failed with: std::exception"
SMALLER_CHIP = """\
Parse file: DONE
mismatch between target's idcode and bitstream idcode
\tbitstream has 0x41113043 hardware requires 0x21111043
Error: Failed to program FPGA: std::exception"""


@pytest.mark.parametrize(
    ("board", "output", "cause"),
    [
        (DE2_115, UNOPENED.format("-3 (device not found)"), "cable in its BLASTER port"),
        (ULX3S_85F, UNOPENED.format("-4 (libusb_open() failed)"), "udev rule"),
        (ULX3S_85F, SMALLER_CHIP, "another chip than the LFE5U-85F"),
        (ULX3S_85F, "Board default cable overridden with x\nerror : x not found", "x not found"),
    ],
    ids=["no adapter", "no permission", "wrong chip", "unknown cable"],
)
def test_loader_error_names_cause(tmp_path, board, output, cause):
    with pytest.raises(ToolError, match=rf"{cause}.*\nSee .*flash\.log"):
        load_bitstream([sys.executable, "-c", f"raise SystemExit({output!r})"], tmp_path, board)
