"""A pyusb backend with virtual FT232H chips, based on the datasheet. pyftdi runs unmodified."""

import errno
from contextlib import contextmanager, suppress
from threading import Condition, Thread
from time import monotonic
from types import SimpleNamespace
from unittest.mock import patch

from pyftdi.usbtools import UsbTools
from usb.backend import IBackend
from usb.core import USBError, USBTimeoutError

BUFFER_BYTES = 1024
STATUS = b"\x32\x60"
EEPROM_WORDS = {"uart": b"\x10\x00", "fifo": b"\x01\x00", "blank": b"\xff\xff", "cpu": b"\x04\x00"}
_BAUD_EIGHTHS = (0, 4, 2, 1, 3, 5, 6, 7)
_POLL_S = 0.05


def make_usb_error(error_number):
    error_type = USBTimeoutError if error_number == errno.ETIMEDOUT else USBError
    return error_type(errno.errorcode[error_number], errno=error_number)


class VirtualChip:
    """An FT232H wired to the transport `board`. Data flows only while it is set up for `link`."""

    def __init__(
        self, board=None, link="async", *, baud=12_000_000, eeprom=None, serial="FT1", address=5,
        packet_bytes=512, open_error=None,
    ):  # fmt: skip
        self.board, self.link, self.board_baud = board, link, baud
        self.eeprom = eeprom or ("uart" if link == "uart" else "fifo")
        self.serial, self.address = serial, address
        self.packet_bytes, self.open_error = packet_bytes, open_error
        self.requests = []
        """Every vendor request, as (request, value, index)."""
        self.transfers_in = 0
        self.handles, self.claimed_by = set(), None
        self._condition = Condition()
        self._stopped = False
        self.plug_in_cable()
        targets = (self._forward_to_board, self._forward_to_host) if board else ()
        self._threads = [Thread(target=target, daemon=True) for target in targets]
        for thread in self._threads:
            thread.start()

    def plug_in_cable(self):
        with self._condition:
            self.plugged_in = self.kernel_driver = True
            self.bit_mode, self.latency_ms, self.baud, self.flow_control = 0, 16, 9600, False
            self.rts_asserted = False
            self._to_board, self._to_host = bytearray(), bytearray()
            self._last_packet_s = monotonic()

    def unplug_cable(self):
        with self._condition:
            self.plugged_in = False
            self.address += 1
            self.handles, self.claimed_by = set(), None
            self._condition.notify_all()

    def stop(self):
        with self._condition:
            self._stopped = True
            self._condition.notify_all()
        for thread in self._threads:
            thread.join()

    def handle_control_request(self, request, value, index):
        """Execute a vendor request, and return its reply."""
        with self._condition:
            self.requests.append((request, value, index))
            self._condition.notify_all()
            match request:
                case 0x00:
                    if value in (0, 1):
                        self._to_board = bytearray()
                    if value in (0, 2):
                        self._to_host = bytearray()
                    if value == 0:
                        self.flow_control = self.rts_asserted = False
                case 0x01:
                    if value & 0x0200:
                        self.rts_asserted = bool(value & 0x02)
                case 0x02:
                    self.flow_control = index >> 8 == 1
                case 0x03:
                    eighths = _BAUD_EIGHTHS[value >> 14 | (index >> 8 & 1) << 2]
                    divisor = {0: 1, 1: 1.5}.get(value, (value & 0x3FFF) + eighths / 8)
                    self.baud = (12e6 if index & 0x200 else 3e6) / divisor
                case 0x04:
                    assert value == 8, "the board's UART is 8N1"
                case 0x09:
                    self.latency_ms = value
                case 0x0B:
                    self.bit_mode = value >> 8
                case 0x90:
                    assert index == 0
                    return EEPROM_WORDS[self.eeprom]
                case _:
                    raise AssertionError(f"request {request:#x}; 0x91 and 0x92 change the EEPROM")
            return b""

    def write_bulk_out(self, data, timeout_s):
        deadline_s, sent = monotonic() + timeout_s, 0
        with self._condition:
            while packet := data[sent : sent + self.packet_bytes]:
                max_occupancy = BUFFER_BYTES - len(packet)
                if not self._wait_until(
                    lambda max_occupancy=max_occupancy: len(self._to_board) <= max_occupancy,
                    deadline_s,
                ):
                    break
                self._to_board += packet
                sent += len(packet)
                self._condition.notify_all()
        if data and not sent:
            raise make_usb_error(errno.ETIMEDOUT)
        return sent

    def read_bulk_in(self, size, timeout_s):
        """Send a packet when it is full or the latency timer expires. A short one ends the read."""
        deadline_s, transfer = monotonic() + timeout_s, bytearray()
        payload_bytes = self.packet_bytes - len(STATUS)
        self.transfers_in += 1
        with self._condition:
            while len(transfer) < size:
                due_s = self._last_packet_s + self.latency_ms / 1000
                is_full = self._wait_until(
                    lambda: len(self._to_host) >= payload_bytes, min(due_s, deadline_s)
                )
                if not is_full and deadline_s < due_s:
                    break
                transfer += STATUS + self._to_host[:payload_bytes]
                del self._to_host[:payload_bytes]
                self._last_packet_s = monotonic()
                self._condition.notify_all()
                if not is_full:
                    break
        if len(transfer) > size:
            raise make_usb_error(errno.EOVERFLOW)
        if not transfer:
            raise make_usb_error(errno.ETIMEDOUT)
        return transfer

    def _wait_until(self, predicate, deadline_s):
        is_satisfied = self._condition.wait_for(
            lambda: predicate() or not self.plugged_in, deadline_s - monotonic()
        )
        if not self.plugged_in:
            raise make_usb_error(errno.ENODEV)
        return is_satisfied

    def _is_link_configured(self):
        if self.link == "uart":
            baud_matches = abs(self.baud / self.board_baud - 1) < 0.03
            return self.eeprom in ("uart", "blank") and baud_matches and self.flow_control
        return self.eeprom == "fifo" and self.bit_mode == (0x40 if self.link == "sync" else 0)

    def _can_board_send(self):
        """Flow control only deasserts RTS# when the buffer is full. The host must assert it."""
        return len(self._to_host) < BUFFER_BYTES and (self.link != "uart" or self.rts_asserted)

    def _wait_for_link(self, predicate):
        self._condition.wait_for(
            lambda: self._stopped or (self._is_link_configured() and predicate())
        )
        return not self._stopped

    def _forward_to_board(self):
        while True:
            with self._condition:
                if not self._wait_for_link(lambda: self._to_board):
                    return
                buffer = self._to_board  # A purge replaces it.
                data = bytes(buffer)
            count = self.board.write(memoryview(data), _POLL_S)
            with self._condition:
                del buffer[:count]
                self._condition.notify_all()

    def _forward_to_host(self):
        while True:
            with self._condition:
                if not self._wait_for_link(self._can_board_send):
                    return
                free_bytes = BUFFER_BYTES - len(self._to_host)
            if data := self.board.read(free_bytes, _POLL_S):
                with self._condition:
                    self._to_host += data
                    self._condition.notify_all()


class _Descriptor(SimpleNamespace):
    def __getattr__(self, name):
        return 0


class _Handle:
    def __init__(self, chip):
        self._chip = chip
        chip.handles.add(self)

    @property
    def chip(self):
        if self not in self._chip.handles:
            raise make_usb_error(errno.ENODEV)
        return self._chip

    def close(self):
        self._chip.handles.discard(self)


class VirtualBus(IBackend):
    """Behaves as libusb does on Linux."""

    def __init__(self, chips=()):
        self.chips = chips

    def enumerate_devices(self):
        return [chip for chip in self.chips if chip.plugged_in]

    def get_device_descriptor(self, chip):
        strings = {} if chip.eeprom == "blank" else {"iProduct": 2, "iSerialNumber": 3}
        return _Descriptor(
            idVendor=0x0403, idProduct=0x6014, bcdDevice=0x0900, bNumConfigurations=1, bus=1,
            address=chip.address, **strings,
        )  # fmt: skip

    def get_configuration_descriptor(self, chip, configuration):
        return _Descriptor(bNumInterfaces=1, bConfigurationValue=1)

    def get_interface_descriptor(self, chip, interface, alternate, configuration):
        if interface or alternate:
            raise IndexError
        return _Descriptor(bNumEndpoints=2)

    def get_endpoint_descriptor(self, chip, endpoint, interface, alternate, configuration):
        address = (0x81, 0x02)[endpoint]
        return _Descriptor(
            bEndpointAddress=address, bmAttributes=2, wMaxPacketSize=chip.packet_bytes
        )

    def open_device(self, chip):
        if chip.open_error:
            raise chip.open_error
        return _Handle(chip)

    def close_device(self, handle):
        handle.close()

    def get_configuration(self, handle):
        return 1

    def set_configuration(self, handle, value):
        if handle.chip.kernel_driver or handle.chip.claimed_by:
            raise make_usb_error(errno.EBUSY)

    def is_kernel_driver_active(self, handle, interface):
        return handle.chip.kernel_driver

    def detach_kernel_driver(self, handle, interface):
        handle.chip.kernel_driver = False

    def attach_kernel_driver(self, handle, interface):
        if handle.chip.claimed_by:
            raise make_usb_error(errno.EBUSY)
        handle.chip.kernel_driver = True

    def claim_interface(self, handle, interface):
        if handle.chip.kernel_driver or handle.chip.claimed_by:
            raise make_usb_error(errno.EBUSY)
        handle.chip.claimed_by = handle

    def release_interface(self, handle, interface):
        handle.chip.claimed_by = None

    def ctrl_transfer(self, handle, request_type, request, value, index, data, timeout_ms):
        if (request_type, request) == (0x80, 6):
            texts = {0: "\u0409", 2: "UM232H", 3: handle.chip.serial}
            text = texts[value & 0xFF].encode("utf-16-le")
            reply = bytes([len(text) + 2, 3]) + text
        else:
            reply = handle.chip.handle_control_request(request, value, index)
        memoryview(data)[: len(reply)] = reply
        return len(reply)

    def bulk_write(self, handle, endpoint, interface, data, timeout_ms):
        assert endpoint == 0x02 and timeout_ms > 0  # To libusb, 0 means no timeout.
        return handle.chip.write_bulk_out(data.tobytes(), timeout_ms / 1000)

    def bulk_read(self, handle, endpoint, interface, buffer, timeout_ms):
        assert endpoint == 0x81 and timeout_ms > 0
        transfer = handle.chip.read_bulk_in(len(buffer), timeout_ms / 1000)
        memoryview(buffer)[: len(transfer)] = transfer
        return len(transfer)


class MacBus(VirtualBus):
    """macOS: only root can detach the kernel driver, but an unopened port can be claimed."""

    def detach_kernel_driver(self, handle, interface):
        raise make_usb_error(errno.EACCES)

    def claim_interface(self, handle, interface):
        if handle.chip.claimed_by:
            raise make_usb_error(errno.EACCES)
        handle.chip.claimed_by = handle


class Win32Bus(VirtualBus):
    """libusb-win32 under pyusb's libusb0 back end. It lists only the chips that have its driver.

    A transfer that times out gives -116 with no errno, however many of its bytes had moved.
    """

    __module__ = "usb.backend.libusb0"

    def enumerate_devices(self):
        return [chip for chip in super().enumerate_devices() if not chip.kernel_driver]

    def is_kernel_driver_active(self, handle, interface):
        raise NotImplementedError

    def attach_kernel_driver(self, handle, interface):
        raise NotImplementedError

    def bulk_write(self, handle, endpoint, interface, data, timeout_ms):
        with suppress(USBTimeoutError):
            if super().bulk_write(handle, endpoint, interface, data, timeout_ms) == len(data):
                return len(data)
        raise USBError("libusb0-dll:err [_usb_reap_async] timeout error", -116)

    def bulk_read(self, handle, endpoint, interface, buffer, timeout_ms):
        slowest_ms = len(buffer) / handle.chip.packet_bytes * handle.chip.latency_ms
        assert slowest_ms < timeout_ms, "a slow stream would time this read out, and be lost"
        return super().bulk_read(handle, endpoint, interface, buffer, timeout_ms)


_BUSES = [VirtualBus()]


def get_backend():
    return _BUSES[-1]


@contextmanager
def attach_chips(*chips, bus=VirtualBus):
    """Make these the only USB devices that pyftdi can see. Their boards are closed at the end."""
    _BUSES.append(bus(chips))
    try:
        with patch.object(UsbTools, "BACKENDS", (__name__,)):
            yield
    finally:
        _BUSES.pop()
        for chip in chips:
            chip.stop()
            if chip.board:
                chip.board.close()
