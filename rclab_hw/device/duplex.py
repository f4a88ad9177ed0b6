"""Full-duplex I/O on a transport, with a timeout on every wait."""

import logging
import os
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from threading import Event, RLock, Thread, current_thread
from time import monotonic

from rclab_hw.errors import DisconnectedError, LinkTimeoutError
from rclab_hw.support import termination
from rclab_hw.transport.base import Transport

protocol_log = logging.getLogger("rclab_hw.wire")

_POLL_INTERVAL_S = 0.05
_MAX_TRACED_BYTES = 48
_DRAIN_BYTES = 1 << 18


@dataclass
class Counters:
    """Traffic and fault counters of one connection."""

    bytes_written: int = 0
    bytes_read: int = 0
    faults: int = 0


class Duplex:
    """Runs exchanges in order, on a writer and a reader thread so that neither blocks the other."""

    def __init__(self, transport: Transport, timeout_s: float) -> None:
        self.transport = transport
        self.timeout_s = timeout_s
        self.counters = Counters()
        self._writer = ThreadPoolExecutor(1, "rclab-write")
        self._reader = ThreadPoolExecutor(1, "rclab-read")
        self._aborted = Event()
        self._poll_s = min(_POLL_INTERVAL_S, timeout_s / 10)
        self._last_write_s = 0.0
        self.closed = False
        self._owner_pid = os.getpid()
        self._read_lock, self._write_lock = RLock(), RLock()  # Locked during transport calls.
        if transport.needs_release:
            termination.release_on_termination(self._close_transport)

    def submit_exchange(self, request: bytes, reply_bytes: int) -> Future[bytearray]:
        """Queue `request`. The future completes when it is sent and the reply is received."""
        write_future = self._writer.submit(self._write_request, request, self._aborted)
        return self._reader.submit(self._read_reply, reply_bytes, write_future, self._aborted)

    def discard_until(self, request: bytes, marker: bytes | None, idle_timeout_s: float) -> bool:
        """Send `request`, and discard input until `marker` arrives or `idle_timeout_s` expires.

        Return whether `marker` was received.
        """
        write_future = self._writer.submit(self._write_request, request, self._aborted)
        tail, started_s = b"", monotonic()
        last_read_s = started_s
        while (polled_at_s := monotonic()) - started_s < 10 * self.timeout_s:
            if chunk := self._read_chunk(_DRAIN_BYTES):
                tail, last_read_s = (tail + chunk)[-64:], monotonic()
                if marker and marker in tail:
                    return True
            elif self._compute_idle_time_s(last_read_s, polled_at_s, write_future) > idle_timeout_s:
                break
        return False

    def abort_exchanges(self) -> None:
        """Cancel all queued exchanges, and wait until both threads are idle."""
        self._aborted.set()
        wait([self._writer.submit(int), self._reader.submit(int)])
        self._aborted = Event()

    def close(self) -> None:
        with termination.defer_termination():
            self._close_transport()
        termination.unregister_release(self._close_transport)
        self._writer.shutdown()
        self._reader.shutdown()

    def close_from_finalizer(self) -> None:
        """Close from a finalizer, which may run in any thread or in a forked child."""
        if os.getpid() != self._owner_pid:
            return
        if current_thread().name.startswith("rclab-"):  # Closing waits for these threads.
            Thread(target=self.close, name="rclab-close", daemon=False).start()
        else:
            self.close()

    def _close_transport(self) -> None:
        """Close the transport. This takes no executor lock, so a signal handler may call it."""
        if not self.closed:
            self.closed = True
            with self._read_lock, self._write_lock:
                self.transport.close()

    def _raise_if_closed(self) -> None:
        if self.closed:
            raise DisconnectedError("The device is closed. Connect again.")

    def _write_request(self, request: bytes, abort_event: Event) -> None:
        unsent_data, self._last_write_s = memoryview(request), monotonic()
        while unsent_data and not abort_event.is_set():
            with self._write_lock:
                self._raise_if_closed()
                byte_count = self.transport.write(unsent_data, self._poll_s)
            if byte_count:
                _log_transfer(">", unsent_data[:byte_count])
                unsent_data = unsent_data[byte_count:]
                self.counters.bytes_written += byte_count
                self._last_write_s = monotonic()

    def _read_reply(
        self, reply_bytes: int, write_future: Future[None], abort_event: Event
    ) -> bytearray:
        reply, last_read_s = bytearray(), monotonic()
        while not abort_event.is_set():
            polled_at_s = monotonic()
            if len(reply) == reply_bytes:
                if wait([write_future], self._poll_s).done:
                    write_future.result()
                    return reply
            elif chunk := self._read_chunk(reply_bytes - len(reply)):
                reply += chunk
                last_read_s = monotonic()
                continue
            if self._compute_idle_time_s(last_read_s, polled_at_s, write_future) > self.timeout_s:
                break
        abort_event.set()  # Exchanges queued after a failed one are invalid.
        raise LinkTimeoutError(
            f"The link timed out after {self.timeout_s:g} s, with {len(reply)} of {reply_bytes} "
            "reply bytes received."
        )

    def _read_chunk(self, max_bytes: int) -> bytes:
        with self._read_lock:
            self._raise_if_closed()
            chunk = self.transport.read(max_bytes, self._poll_s)
        if chunk:
            _log_transfer("<", chunk)
            self.counters.bytes_read += len(chunk)
        return chunk

    def _compute_idle_time_s(
        self, last_read_s: float, polled_at_s: float, write_future: Future[None]
    ) -> float:
        """Return how long the link had been idle at `polled_at_s`, the start of an empty poll.

        Measuring to the start of the poll excludes a suspension of the host (Ctrl-Z, swapping).
        """
        if write_future.done():
            write_future.result()  # A disconnect may be detected by the writer first.
        elif not write_future.running():
            return 0
        return polled_at_s - max(last_read_s, self._last_write_s)


def _log_transfer(direction: str, data: bytes | memoryview) -> None:
    if protocol_log.isEnabledFor(logging.DEBUG):
        suffix = f" ... ({len(data)} bytes)" if len(data) > _MAX_TRACED_BYTES else ""
        protocol_log.debug("%s %s%s", direction, data[:_MAX_TRACED_BYTES].hex(" "), suffix)
