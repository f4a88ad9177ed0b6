"""Enumerating FT232H chips on USB, and diagnosing why one cannot be opened.

pyftdi's enumeration is not used: it caches devices across a re-plug, fails if the user lacks
permission for any FTDI device, and ignores the bus address of a chip with a blank EEPROM.
"""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import usb.core
import usb.util
from pyftdi.ftdi import Ftdi
from pyftdi.usbtools import UsbTools

from rclab_hw.errors import LinkError, UsageError
from rclab_hw.support.wording import format_command
from rclab_hw.transport.base import Url

UART, FIFO = "UART", "245 FIFO"
FIFO_MODE_HINT = "Set port A to '245 FIFO' with FTDI's FT_PROG and re-plug it (docs/bring-up.md)"

_USB_ID = (0x0403, 0x6014)
_BLANK_WORD = b"\xff\xff"
_EEPROM_MODES = {0: UART, 1: FIFO, 2: "fast serial", 4: "CPU FIFO", 8: "FT1248"}
_SERIAL_PATTERN = r"[\w.-]+"
_ADDRESS_PATTERN = re.compile(
    rf"(?:(?:ftdi|0x0?403)?:(?:(?:ft)?232h|0x6014)?"
    rf"(?::(?P<bus>[0-9a-f]+):(?P<address>[0-9a-f]+)|:(?P<serial>{_SERIAL_PATTERN})?)?)?(?:/1?)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Chip:
    """An attached FT232H. If `problem` is set, only its bus address is known."""

    usb: Any
    """The pyusb device."""
    product: str = "FT232H"
    serial: str = ""
    mode: str = ""
    """The interface that the EEPROM selects."""
    problem: str = ""
    has_duplicate_serial: bool = False
    """Another chip has the same serial number, as when both were programmed from one template."""

    @property
    def url(self) -> str:
        location = f"{self.usb.bus or 0:x}:{self.usb.address or 0:x}"
        is_serial_usable = (
            re.fullmatch(_SERIAL_PATTERN, self.serial) and not self.has_duplicate_serial
        )
        return f"ftdi://ftdi:232h:{self.serial if is_serial_usable else location}/1"


def find_usb_devices(vendor: int, product: int) -> list[Any]:
    """Return the attached pyusb devices with this vendor and product ID, in bus order."""
    try:
        backend = UsbTools.find_backend()
    except ValueError:
        raise LinkError(
            "libusb is missing or cannot start; ftdi:// requires it. Install it (apt install "
            "libusb-1.0-0, brew install libusb), or use serial://."
        ) from None
    with translate_usb_errors("USB"):
        devices = usb.core.find(find_all=True, backend=backend, idVendor=vendor, idProduct=product)
        return sorted(devices, key=lambda device: (device.bus or 0, device.address or 0))


def uses_libusb0() -> bool:
    """Return whether the backend is libusb0. On Windows it lists only devices with its driver."""
    return type(UsbTools.find_backend()).__module__ == "usb.backend.libusb0"


def find_chips() -> list[Chip]:
    """Return every attached FT232H. This only reads, so it does not affect a chip in use."""
    chips = [_inspect_device(device) for device in find_usb_devices(*_USB_ID)]
    serials = [chip.serial for chip in chips]
    return [replace(chip, has_duplicate_serial=serials.count(chip.serial) > 1) for chip in chips]


def select_chip(url: Url) -> Chip:
    """Return the one usable chip that matches `url`."""
    if not (match := _ADDRESS_PATTERN.fullmatch(url.address)):
        raise UsageError(
            f"'{url}' does not name an FT232H. Use ftdi:// for the only one, "
            f"or ftdi://ftdi:232h:SERIAL/1; {format_command('doctor')} lists them."
        )
    chips = attached_chips = find_chips()
    if match["bus"]:
        location = (int(match["bus"], 16), int(match["address"], 16))
        chips = [chip for chip in attached_chips if (chip.usb.bus, chip.usb.address) == location]
    elif match["serial"]:
        chips = [chip for chip in attached_chips if chip.serial == match["serial"]]
        # The serial number of a chip that cannot be opened is unknown, so it may match.
        chips = chips or [chip for chip in attached_chips if chip.problem][:1]

    attached_urls = ", ".join(chip.url for chip in attached_chips)
    if not attached_chips and uses_libusb0():
        raise LinkError(
            "libusb found no FT232H. Plug it in and, on Windows, install the libusb-win32 driver "
            "with Zadig, or use serial://."
        )
    if not attached_chips:
        raise LinkError("No FT232H is attached. Plug it in with a USB data cable.")
    if not chips:
        raise LinkError(f"No FT232H matches {url}. Attached: {attached_urls}.")
    if len(chips) > 1:
        raise UsageError(f"{len(chips)} FT232H chips match {url}. Choose from {attached_urls}.")
    if chips[0].problem:
        raise LinkError(chips[0].problem)
    return chips[0]


@contextmanager
def translate_usb_errors(device_name: str) -> Iterator[None]:
    """Translate pyusb and pyftdi exceptions into a LinkError with the cause and the fix."""
    try:
        yield
    except NotImplementedError as error:  # pyusb raises this for an unsupported driver.
        raise LinkError(
            f"{device_name} has a driver that libusb cannot use. Install libusb-win32 with Zadig, "
            "or use serial://."
        ) from error
    except (OSError, ValueError) as error:  # ValueError: the device's strings cannot be read.
        match getattr(error, "errno", None):
            case errno.EACCES | errno.EPERM:
                reason = (
                    "cannot be opened: permission denied. On Linux, add the udev rule in "
                    "docs/bring-up.md and re-plug it; "
                    "elsewhere, close the program that has it open."
                )
            case errno.EBUSY:
                reason = "is in use by another program or connection. Close that first."
            case _:
                reason = f"does not respond ({error}). Re-plug it."
        raise LinkError(f"{device_name} {reason}") from error


def _inspect_device(device: Any) -> Chip:
    try:
        with translate_usb_errors("The FT232H"):
            # Read the EEPROM first, because pyusb hides the errno of a failed string read.
            word = bytes(device.ctrl_transfer(Ftdi.REQ_IN, Ftdi.SIO_REQ_READ_EEPROM, 0, 0, 2))
            if word == _BLANK_WORD:
                return Chip(device, "FT232H with a blank EEPROM", mode=UART)
            mode = _EEPROM_MODES.get(int.from_bytes(word, "little") & 0x0F, "an unknown mode")
            return Chip(device, device.product or "FT232H", device.serial_number or "", mode)
    except LinkError as error:
        return Chip(device, problem=str(error))
    finally:
        usb.util.dispose_resources(device)
