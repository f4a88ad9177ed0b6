"""Terasic's DE2-115, with an FT232H on header JP5. Jumper JP6 must be at 3.3 V."""

from rclab_hw.boards.board import Board, Cable, Pin
from rclab_hw.verilog import GATEWARE_DIR, Resources

_LEDS = ("E21", "E22", "E25", "E24", "H21", "G20", "G22", "G21")
_DATA = ("AC19", "AD19", "AF24", "AF25", "AE22", "AF22", "AG25", "AH25")

DE2_115 = Board(
    title="DE2-115",
    chip="EP4CE115F29C7",
    capacity=Resources(cells=114_480, ram_blocks=432, multipliers=266),
    ram_widths={256: 36, 512: 18, 1024: 9},
    pins={
        "CLOCK": Pin("Y2"),
        "KEY_N": Pin("M23", volts=2.5),
        **{f"LED[{bit}]": Pin(ball, volts=2.5) for bit, ball in enumerate(_LEDS)},
        **{f"FT_DATA[{bit}]": Pin(ball) for bit, ball in enumerate(_DATA)},
        "FT_RXF_N": Pin("AF16"),
        "FT_TXE_N": Pin("AF15"),
        "FT_RD_N": Pin("AE21"),
        "FT_WR_N": Pin("AC22"),
        "FT_SIWU_N": Pin("AF21"),
        "FT_CLKOUT": Pin("AD22"),
        "FT_OE_N": Pin("AD25"),
    },
    oscillator_mhz=50,
    pair_ns=0.512,
    gateware=[GATEWARE_DIR / "vendor/cyclone_iv", GATEWARE_DIR / "boards/de2-115"],
    toolchain="quartus",
    cable=Cable("USB-Blaster", (0x09FB, 0x6001), port="BLASTER"),
)
