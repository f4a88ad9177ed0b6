"""serial://: a board on an operating system serial port."""

import errno
from contextlib import suppress
from time import monotonic, sleep

import serial

from rclab_hw.errors import LinkError, UsageError
from rclab_hw.reservoirs.base import Design
from rclab_hw.support.wording import format_command
from rclab_hw.transport.base import Transport, Url
from rclab_hw.transport.buffered import LINGER_S, BufferedTransport
from rclab_hw.verilog import LinkSettings

_POLL_INTERVAL_S = 0.005
_WINDOWS_BUFFER_BYTES = 1 << 20
_ERRNO_HINTS = {
    errno.ENOENT: "does not exist. Plug the adapter in; {doctor} lists the ports.",
    errno.EACCES: "denies this user access. Join its group (dialout on Debian) and log in again.",
    errno.EBUSY: "is in use by another program. Close that first.",
    errno.EAGAIN: "is in use by another program or connection. Close that first.",
}


def open_transport(url: Url, design: Design | None) -> Transport:
    """Open the serial port at `url` exclusively."""
    settings = LinkSettings.parse_fields({"link": "uart"} | url.options, url)
    if not url.address:
        raise UsageError(f"'{url}' specifies no port. Use serial:///dev/ttyUSB0 or serial://COM3.")
    if settings.link == "sync":
        raise UsageError("A serial port cannot switch an FT232H to link=sync. Use ftdi://.")
    return SerialTransport(url.address, settings)


class SerialTransport(BufferedTransport):
    """The port's timeouts are constant, because pyserial reconfigures the port on each change."""

    def __init__(self, name: str, settings: LinkSettings) -> None:
        try:
            self._port = serial.Serial(
                name,
                settings.baud,
                rtscts=settings.link == "uart",
                timeout=_POLL_INTERVAL_S,
                exclusive=True,
            )
        except (OSError, ValueError) as error:
            hint = _ERRNO_HINTS.get(getattr(error, "errno", 0), "").format(
                doctor=format_command("doctor")
            )
            hint = hint or f"cannot be opened at {settings.baud} baud: {error}"
            raise LinkError(f"The serial port {name} {hint}") from error

        # Each call is specific to one operating system, and some drivers lack it.
        with suppress(AttributeError, NotImplementedError, ValueError):
            self._port.set_low_latency_mode(True)
        with suppress(AttributeError):
            self._port.set_buffer_size(_WINDOWS_BUFFER_BYTES)
        self._discard_output()
        super().__init__(name, settings)

    def _send_bytes(self, data: bytes) -> int:
        return int(self._port.write(data))

    def _receive_bytes(self, max_bytes: int, timeout_s: float) -> bytes:
        if not timeout_s:
            return bytes(self._port.read(min(max_bytes, self._port.in_waiting)))
        deadline_s = monotonic() + timeout_s
        while not (data := self._port.read(max_bytes)) and monotonic() < deadline_s:
            pass
        return bytes(data)

    def _interrupt_send(self) -> None:
        self._port.cancel_write()

    def _release_device(self) -> None:
        deadline_s = monotonic() + LINGER_S
        with suppress(OSError):
            while self._port.out_waiting and monotonic() < deadline_s:
                sleep(_POLL_INTERVAL_S)
            if self._port.out_waiting:  # Linux would block for 30 s while CTS is deasserted.
                self._discard_output()
        self._port.close()

    def _discard_output(self) -> None:
        with suppress(Exception):  # termios.error is not an OSError, and is absent on Windows.
            self._port.reset_output_buffer()
