"""Radiona's ULX3S (v2 and v3) with the largest chip, and an FT232H on header J1."""

from rclab_hw.boards.board import Board, Cable, Pin
from rclab_hw.verilog import GATEWARE_DIR, Resources

_LEDS = ("B2", "C2", "C1", "D2", "D1", "E2", "E1", "H3")
_DATA = ("C11", "A11", "B10", "C10", "A8", "B8", "C7", "B6")  # GN0 to GN7

ULX3S_85F = Board(
    title="ULX3S",
    chip="LFE5U-85F-6BG381C",
    capacity=Resources(cells=83_640, ram_blocks=208, multipliers=156),
    ram_widths={512: 36, 1024: 18, 2048: 9, 4096: 4, 8192: 2, 16384: 1},
    pins={
        "CLOCK": Pin("G2"),
        "KEY_N": Pin("D6"),  # BTN0
        **{f"LED[{bit}]": Pin(ball) for bit, ball in enumerate(_LEDS)},
        **{f"FT_DATA[{bit}]": Pin(ball) for bit, ball in enumerate(_DATA)},
        "FT_CLKOUT": Pin("B11"),  # GP0, a primary clock input
        "FT_RXF_N": Pin("A10"),  # GP1, and so on
        "FT_TXE_N": Pin("A9"),
        "FT_RD_N": Pin("B9"),
        "FT_WR_N": Pin("A7"),
        "FT_SIWU_N": Pin("C8"),
        "FT_OE_N": Pin("C6"),
    },
    oscillator_mhz=25,
    pair_ns=1.0,  # The routed mean is 1.2 ns.
    gateware=[GATEWARE_DIR / "vendor/ecp5", GATEWARE_DIR / "boards/ulx3s-85f"],
    toolchain="ecp5",
    cable=Cable("FT231X", (0x0403, 0x6015), port="US1"),
    # The ESP32's stock firmware loads its own bitstream if its GPIO0 stays low for a few seconds,
    # and unused pads pull down. A weak pull-up is harmless on the other revision's signal.
    pull_ups={
        "ESP32_GPIO0_V2": Pin("L2"),  # v2 to v3.1.4; GPIO22 from v3.1.6
        "ESP32_GPIO0_V316": Pin("F1"),  # from v3.1.6; EN before
    },
)
