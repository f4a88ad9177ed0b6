"""ftdi://: an FT232H in any of its three modes.

pyftdi configures the chip. Data goes through pyusb, because pyftdi reads at most 16 KiB at a time,
has no timeout, and discards buffered data on an error.
"""

from array import array
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import ceil
from time import monotonic, sleep
from typing import Any

import usb.util
from pyftdi.ftdi import Ftdi
from usb.core import USBError, USBTimeoutError

from rclab_hw.errors import LinkError, UsageError
from rclab_hw.reservoirs.base import Design
from rclab_hw.transport.base import Transport, Url
from rclab_hw.transport.buffered import BufferedTransport
from rclab_hw.transport.ft232h import (
    FIFO,
    FIFO_MODE_HINT,
    UART,
    Chip,
    select_chip,
    translate_usb_errors,
    uses_libusb0,
)
from rclab_hw.verilog import LinkSettings

_INTERFACE, _IN_ENDPOINT, _OUT_ENDPOINT = 0, 0x81, 0x02
_STATUS_BYTES = 2
_LATENCY_MS, _POWER_UP_LATENCY_MS = 2, 16
_USB_TIMEOUT_MS = 1000
# One packet per latency period at worst.
_MAX_PACKETS_PER_READ = _USB_TIMEOUT_MS // _LATENCY_MS // 2
_LIBUSB_WIN32_TIMEOUT = -116
_MODE_CHANGE_S = 0.01
_BAUD_CLOCK = 12_000_000
_BAUD_TOLERANCE = 0.02


def open_transport(url: Url, design: Design | None) -> Transport:
    """Open the FT232H at `url`, if its EEPROM mode matches the `link` option."""
    settings = LinkSettings.parse_fields(url.options, url)
    if settings.link == "uart":
        _validate_baud(settings.baud)
    chip = select_chip(url)
    _validate_eeprom_mode(chip, settings)
    return FtdiTransport(chip, settings)


class FtdiTransport(BufferedTransport):
    """The latency timer ends every USB read, with or without data."""

    def __init__(self, chip: Chip, settings: LinkSettings) -> None:
        self._usb, self._ftdi = chip.usb, Ftdi()
        self._receive_buffer = bytearray()
        # libusb0 loses the byte count of a transfer that times out. It therefore gets single-packet
        # writes, which are atomic, and reads short enough to finish within the timeout.
        self._timeouts_lose_count = uses_libusb0()
        try:
            with translate_usb_errors("The FT232H"):
                _claim_interface(self._usb)
                self._ftdi.timeouts = (_USB_TIMEOUT_MS, _USB_TIMEOUT_MS)
                self._ftdi.open_from_device(self._usb)
                _configure_chip(self._ftdi, settings)
                self._packet_bytes: int = self._usb[0][_INTERFACE, 0][0].wMaxPacketSize
        except BaseException:
            self._release_device()
            raise
        super().__init__(f"{chip.product} {chip.serial}".strip(), settings)

    def _send_bytes(self, data: bytes) -> int:
        sent_bytes, chunk_bytes = 0, self._packet_bytes if self._timeouts_lose_count else len(data)
        with _suppress_usb_timeout():
            for start in range(0, len(data), chunk_bytes):
                sent_bytes += self._usb.write(
                    _OUT_ENDPOINT, data[start : start + chunk_bytes], _USB_TIMEOUT_MS
                )
        return sent_bytes

    def _receive_bytes(self, max_bytes: int, timeout_s: float) -> bytes:
        deadline_s = monotonic() + timeout_s
        while not self._receive_buffer:
            self._receive_buffer = self._read_packets(max_bytes)
            if monotonic() >= deadline_s:
                break
        data = bytes(self._receive_buffer[:max_bytes])
        del self._receive_buffer[:max_bytes]
        return data

    def _read_packets(self, requested_bytes: int) -> bytearray:
        """Read whole USB packets, and strip the leading status bytes from each."""
        packet_count = ceil(requested_bytes / (self._packet_bytes - _STATUS_BYTES))
        if self._timeouts_lose_count:
            packet_count = min(packet_count, _MAX_PACKETS_PER_READ)
        buffer = array("B", b"\0") * (packet_count * self._packet_bytes)
        byte_count = 0
        with _suppress_usb_timeout():
            byte_count = self._usb.read(_IN_ENDPOINT, buffer, _USB_TIMEOUT_MS)
        data = bytearray(memoryview(buffer)[:byte_count])
        # NumPy would release the GIL and wait to reacquire it.
        for removed_count in range(_STATUS_BYTES):
            del data[:: self._packet_bytes - removed_count]
        return data

    def _interrupt_send(self) -> None:
        """A blocked transfer times out by itself."""

    def _release_device(self) -> None:
        if self._ftdi.is_connected:
            with suppress(OSError):
                self._ftdi.set_bitmode(0, Ftdi.BitMode.RESET)
                self._ftdi.set_latency_timer(_POWER_UP_LATENCY_MS)
            with suppress(OSError):
                self._ftdi.close(freeze=True)  # Otherwise it leaves a latency of 255 ms.
        usb.util.dispose_resources(self._usb)


@contextmanager
def _suppress_usb_timeout() -> Iterator[None]:
    """Ignore a USB timeout. libusb 1.0 raises one only if no byte was transferred."""
    try:
        yield
    except USBTimeoutError:
        pass
    except USBError as error:
        if error.backend_error_code != _LIBUSB_WIN32_TIMEOUT:
            raise


def _validate_baud(baud: int) -> None:
    """Raise UsageError unless a divisor (1, 1.5, or 2 and up in eighths) approximates `baud`."""
    divisor = _BAUD_CLOCK / baud
    steps_per_unit = 8 if divisor >= 2 else 2
    nearest_baud = _BAUD_CLOCK * steps_per_unit / round(divisor * steps_per_unit)
    if abs(nearest_baud / baud - 1) > _BAUD_TOLERANCE:
        raise UsageError(
            f"An FT232H cannot run at {baud} baud. Build and connect with {nearest_baud:.0f}."
        )


def _validate_eeprom_mode(chip: Chip, settings: LinkSettings) -> None:
    if settings.link == "uart" and chip.mode != UART:
        raise LinkError(
            f"The FT232H's EEPROM selects {chip.mode}, but link=uart requires {UART}. Set port A "
            "to 'RS232 UART' with FTDI's FT_PROG and re-plug it, or use a FIFO link."
        )
    if settings.link != "uart" and chip.mode != FIFO:
        raise LinkError(
            f"The FT232H's EEPROM selects {chip.mode}, but link={settings.link} requires {FIFO}. "
            f"{FIFO_MODE_HINT}, or build and connect with link=uart."
        )


def _claim_interface(device: Any) -> None:
    """Claim the interface before pyftdi opens it, which would reset a chip that is in use."""
    # Windows has no kernel driver to detach, and macOS requires root. Only the claim must succeed.
    with suppress(NotImplementedError, USBError):
        if device.is_kernel_driver_active(_INTERFACE):
            device.detach_kernel_driver(_INTERFACE)
    try:
        device.get_active_configuration()
    except USBError:
        device.set_configuration()
    usb.util.claim_interface(device, _INTERFACE)


def _configure_chip(ftdi: Ftdi, settings: LinkSettings) -> None:
    ftdi.set_latency_timer(_LATENCY_MS)
    if settings.link == "sync":
        sleep(_MODE_CHANGE_S)
        ftdi.set_bitmode(0xFF, Ftdi.BitMode.SYNCFF)
    if settings.link == "uart":
        ftdi.set_baudrate(settings.baud)
        ftdi.set_line_property(8, 1, "N")
        ftdi.set_rts(True)  # The board waits for RTS#, which flow control alone does not assert.
    ftdi.set_flowctrl("" if settings.link == "async" else "hw")
    ftdi.purge_buffers()
