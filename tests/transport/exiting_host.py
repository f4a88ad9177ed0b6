"""A program that opens a device and exits without closing it, logging the chip's state changes.

Usage: python -m tests.transport.exiting_host LINK EXIT_MODE
"""

import os
import signal
import sys
from contextlib import ExitStack
from itertools import count

from rclab_hw import connect
from tests.contract.reservoirs import RingReference, open_mock_board
from tests.transport.virtual_usb import VirtualChip, attach_chips

RING = RingReference()


def print_unbuffered(text):
    os.write(1, f"{text}\n".encode())


class LoggingChip(VirtualChip):
    def __setattr__(self, name, value):
        super().__setattr__(name, value)
        if name in ("bit_mode", "claimed_by", "kernel_driver"):
            print_unbuffered(f"{name} {bool(value)}")


def handle_sigterm(number, frame):
    print_unbuffered("own handler")
    sys.exit(7)


def stream_forever(device):
    for call_index in count():
        device.record(RING.generate_inputs(1 + call_index % 50))
        if call_index == 5:
            print_unbuffered("ready")


if __name__ == "__main__":
    link, exit_mode = sys.argv[1:]
    bus = ExitStack()
    if link == "ftdi":
        bus.enter_context(attach_chips(LoggingChip(open_mock_board(RING.design), "sync")))
    if exit_mode == "own handler":
        signal.signal(signal.SIGTERM, handle_sigterm)
    device = connect(f"{link}://?link=sync", RING.design)
    if link == "rtl":
        print_unbuffered(f"vvp {device.pipe._simulator._process.pid}")
    if exit_mode == "fork":
        if not (child := os.fork()):
            signal.raise_signal(signal.SIGTERM)
        print_unbuffered(f"child status {os.waitpid(child, 0)[1]}")
    if exit_mode in ("exit", "exception", "fork"):
        blocks = device.blocks(RING.generate_inputs(20_000 if link == "ftdi" else 5))
        next(blocks)
        print_unbuffered("ready")
        assert exit_mode != "exception"
    else:
        stream_forever(device)
