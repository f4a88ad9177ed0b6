"""Enumerating attached USB adapters."""

from contextlib import suppress
from dataclasses import dataclass

from serial.tools import list_ports

from rclab_hw.errors import LinkError
from rclab_hw.transport.ft232h import UART, find_chips


@dataclass(frozen=True)
class FoundDevice:
    """An adapter that may be wired to a board. Discovery sends it no data."""

    url: str
    description: str
    problem: str = ""
    """Why it cannot be opened and how to fix that, or empty."""


def find_devices() -> list[FoundDevice]:
    """Return FT232H chips, then USB serial ports. Without libusb, return only the ports."""
    devices = []
    with suppress(LinkError):
        for chip in find_chips():
            url = chip.url + ("?link=uart" if chip.mode == UART else "")
            description = f"{chip.product}, in {chip.mode} mode" if chip.mode else chip.product
            devices.append(FoundDevice(url, description, chip.problem))
    for port in sorted(list_ports.comports()):
        if port.vid is not None:
            devices.append(FoundDevice(f"serial://{port.device}", port.description))
    return devices
