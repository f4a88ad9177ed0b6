"""The base class of hardware transports: a write buffer and a shorter GIL switch interval."""

import sys
from abc import abstractmethod
from threading import Condition, Lock, Thread
from typing import ClassVar

from rclab_hw.errors import DisconnectedError
from rclab_hw.transport.base import Transport
from rclab_hw.verilog import LinkSettings

_FIFO_BYTES_PER_S = {"async": 8e6, "sync": 40e6}
_UART_BITS_PER_BYTE = 10
_TRANSFER_S = 0.05
_MIN_TRANSFER_BYTES = 512
_DOWNSTREAM_BYTES = 8192  # The combined buffers of the OS, the FT232H and the FPGA.
_SWITCH_INTERVAL_S = 0.0005
LINGER_S = 0.25
"""How long `close` waits for the write buffer to drain."""


class BufferedTransport(Transport):
    """Writes into a bounded buffer, which a dedicated thread sends.

    pyftdi and pyserial both lose the byte count of a write that times out. The caller's timeout is
    never passed to them, so the count is exact and no transfer on a working link is cancelled.
    """

    source = "board"

    def __init__(self, name: str, settings: LinkSettings) -> None:
        self._name, self._settings = name, settings
        bytes_per_s = _FIFO_BYTES_PER_S.get(settings.link, settings.baud / _UART_BITS_PER_BYTE)
        self._transfer_bytes = max(int(bytes_per_s * _TRANSFER_S), _MIN_TRANSFER_BYTES)
        self.timeout_s = Transport.timeout_s + _DOWNSTREAM_BYTES / bytes_per_s

        self._condition = Condition()
        self._send_buffer = bytearray()
        self._closing = False
        self._failure: OSError | None = None
        self._sender = Thread(target=self._run_send_loop, name="rclab-send", daemon=True)
        self._sender.start()
        _SwitchIntervalOverride.push_interval()

    def write(self, data: memoryview, timeout_s: float) -> int:
        with self._condition:
            self._condition.wait_for(
                lambda: self._failure or len(self._send_buffer) < self._transfer_bytes, timeout_s
            )
            if self._failure:
                raise self._make_disconnected_error(self._failure)
            accepted_data = data[: self._transfer_bytes - len(self._send_buffer)]
            self._send_buffer += accepted_data
            self._condition.notify_all()
            return len(accepted_data)

    def read(self, max_bytes: int, timeout_s: float) -> bytes:
        if self._failure:
            raise self._make_disconnected_error(self._failure)
        try:
            return self._receive_bytes(min(max_bytes, self._transfer_bytes), timeout_s)
        except OSError as error:
            raise self._make_disconnected_error(error) from error

    def close(self) -> None:
        with self._condition:
            if self._closing:
                return
            self._condition.wait_for(lambda: self._failure or not self._send_buffer, LINGER_S)
            self._closing = True
            self._condition.notify_all()
        _SwitchIntervalOverride.pop_interval()
        while self._sender.is_alive():  # An interrupt is lost if the send has not started.
            self._interrupt_send()
            self._sender.join(_TRANSFER_S)
        self._release_device()

    def get_parameters(self) -> dict[str, object]:
        unused_fields = set() if self._settings.link == "uart" else {"baud"}
        return {"adapter": self._name} | self._settings.model_dump(exclude=unused_fields)

    @abstractmethod
    def _send_bytes(self, data: bytes) -> int:
        """Block until part of `data` is sent or a timeout expires. Return the byte count."""

    @abstractmethod
    def _receive_bytes(self, max_bytes: int, timeout_s: float) -> bytes:
        """Like `read`, but raise OSError if the device is disconnected."""

    @abstractmethod
    def _interrupt_send(self) -> None:
        """Make a blocked `_send_bytes` return. The device may be disconnected."""

    @abstractmethod
    def _release_device(self) -> None:
        """Restore the device's default state and release it, if it is still connected."""

    def _run_send_loop(self) -> None:
        sent_bytes = 0
        try:
            while True:
                with self._condition:
                    del self._send_buffer[:sent_bytes]
                    self._condition.notify_all()
                    self._condition.wait_for(lambda: self._closing or self._send_buffer)
                    if self._closing:
                        return
                    data = bytes(self._send_buffer)
                sent_bytes = self._send_bytes(data)
        except OSError as error:
            with self._condition:
                self._failure = error
                self._condition.notify_all()

    def _make_disconnected_error(self, error: OSError) -> DisconnectedError:
        return DisconnectedError(
            f"{self._name} was disconnected ({error}). Plug it in and connect again."
        )


class _SwitchIntervalOverride:
    """Shortens Python's thread switch interval while any hardware transport is open.

    With a CPU-bound thread running, each system call waits one interval (5 ms by default) to
    reacquire the GIL. The link idles meanwhile: the FT232H buffers 1 KiB, a serial port 4 KiB.
    """

    _lock = Lock()
    _saved_intervals_s: ClassVar[list[float]] = []

    @classmethod
    def push_interval(cls) -> None:
        with cls._lock:
            cls._saved_intervals_s.append(sys.getswitchinterval())
            sys.setswitchinterval(min(sys.getswitchinterval(), _SWITCH_INTERVAL_S))

    @classmethod
    def pop_interval(cls) -> None:
        with cls._lock:
            sys.setswitchinterval(cls._saved_intervals_s.pop())
