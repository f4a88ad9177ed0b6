"""Verified transactions with a board, and resynchronization after a fault."""

import logging
import os
from collections.abc import Callable

from rclab_hw.device import protocol
from rclab_hw.device.checkpoint import Checkpoint
from rclab_hw.device.duplex import Duplex
from rclab_hw.device.protocol import (
    Check,
    Command,
    Configuration,
    Fault,
    Identity,
    Layout,
    TrafficChecksum,
)
from rclab_hw.errors import DesignError, IntegrityError, LinkError, LinkTimeoutError
from rclab_hw.reservoirs import get_layout
from rclab_hw.support.wording import format_command, option

log = logging.getLogger("rclab_hw.device")

RECOVERABLE_ERRORS = (LinkTimeoutError, IntegrityError)
MAX_CONSECUTIVE_ERRORS = 8
_MAX_ATTEMPTS_WITHOUT_REPLY = 3
_NOP_PADDING = bytes([Command.NOP]) * protocol.MAX_PAYLOAD_BYTES

PendingReply = Callable[[], memoryview]
"""Waits for a transaction, and returns its verified reply."""


class Session:
    """Ends every transaction with a check command, and caches the board's expected settings."""

    max_outstanding = 3

    def __init__(self, duplex: Duplex, expected_identity: Identity | None) -> None:
        self.duplex = duplex
        self.identity = expected_identity
        self.version = 1
        self.build: str | None = None
        """None until the build ID has been read."""
        self.length = 1
        self.configuration: Configuration = {}
        self.checkpoint: Checkpoint | None = None
        """The expected reservoir state, if it is known and the board can restore it."""
        self.is_synchronized = False
        self._settings = (0, 1)

    def submit_commands(self, commands: bytes, reply_bytes: int) -> PendingReply:
        """Queue `commands`, which must leave the length and configuration unchanged."""
        request, settings = commands + bytes([Command.CHECK]), self._settings
        exchange = self.duplex.submit_exchange(request, reply_bytes + Check.FORMAT.size)

        def wait_and_verify() -> memoryview:
            response = memoryview(exchange.result())
            expected_check = Check(TrafficChecksum(), TrafficChecksum(), *settings, Fault(0))
            expected_check.received.add(request)
            expected_check.sent.add(response[:reply_bytes])
            if (actual_check := Check.unpack(response[reply_bytes:])) != expected_check:
                raise IntegrityError(_describe_mismatch(actual_check, expected_check))
            return response[:reply_bytes]

        return wait_and_verify

    def load(self, length: int, configuration: Configuration) -> None:
        """Set the record length and load a configuration."""
        commands, crc = protocol.encode_configuration(configuration)
        self._settings = (crc, length)
        self.submit_commands(protocol.encode_set_length(length) + commands, 0)()

    def can_set_state(self, layout: Layout) -> bool:
        return layout.stateful and self.version >= 2

    def restore_checkpoint(self) -> None:
        """Restore the reservoir state from the checkpoint, if there is one."""
        if self.checkpoint and self.identity:
            self.submit_commands(
                self.checkpoint.encode_commands(get_layout(self.identity, self.length)), 0
            )()

    def record_fault(self, error: Exception) -> None:
        self.duplex.counters.faults += 1
        log.info("Link fault: %s", error)

    def abort_transactions(self) -> None:
        """Abort all outstanding transactions. The board's state is then unknown."""
        self.is_synchronized = False
        self.duplex.abort_exchanges()

    def recover_link(self) -> None:
        """Bring the board from any state to idle, and reload the settings and the checkpoint."""
        initial_bytes_read = self.duplex.counters.bytes_read
        for attempt in range(MAX_CONSECUTIVE_ERRORS):
            if (
                attempt == _MAX_ATTEMPTS_WITHOUT_REPLY
                and self.duplex.counters.bytes_read == initial_bytes_read
            ):
                raise LinkError(
                    "The board does not respond. Check its power, wiring and bitstream "
                    f"({format_command('doctor')}); a board with only the paper's four commands "
                    f"requires {option('basic', True)}."
                )
            self.abort_transactions()
            try:
                self._resynchronize_link(flush_payload=attempt > 0)
                self.load(self.length, self.configuration)
                self.restore_checkpoint()
            except RECOVERABLE_ERRORS as error:
                log.info("Recovery attempt failed: %s", error)
            else:
                self.is_synchronized = True
                return
        self.abort_transactions()
        raise LinkError(
            f"Link recovery failed {MAX_CONSECUTIVE_ERRORS} times. Check the cable, then run "
            f"{format_command('doctor')}."
        )

    def _resynchronize_link(self, flush_payload: bool) -> None:
        marker = bytes(byte | 0x80 for byte in os.urandom(12))  # No opcode has bit 7 set.
        probe = (_NOP_PADDING if flush_payload else b"") + protocol.encode_echo(marker)
        idle_timeout_s = self.duplex.timeout_s / (1 if flush_payload else 10)
        if not self.duplex.discard_until(probe, marker, idle_timeout_s):
            raise LinkTimeoutError(
                f"The board did not return the echo marker within {idle_timeout_s:g} s."
            )
        self.duplex.submit_exchange(bytes([Command.CHECK]), Check.FORMAT.size).result()
        self.load(1, {})
        reply = self.submit_commands(
            bytes([Command.RESET, Command.IDENTIFY]), Identity.FORMAT.size
        )()
        actual_identity, version = Identity.from_bytes(bytes(reply))
        if self.identity is not None and self.identity != actual_identity:
            raise DesignError(
                f"The board's design differs: it has {actual_identity.nodes} nodes and hash "
                f"{actual_identity.design_hash.hex()}; expected {self.identity.nodes} nodes and "
                f"hash {self.identity.design_hash.hex()}. Build the design and load it with "
                f"{format_command('flash')}."
            )
        build_id = self._read_build_id() if version >= 2 else ""
        if self.build not in (None, build_id):
            raise DesignError(
                f"The board was reflashed while connected: its build ID is {build_id!r}; expected "
                f"{self.build!r}. Reconnect."
            )
        self.identity, self.version, self.build = actual_identity, version, build_id

    def _read_build_id(self) -> str:
        build_id = self.submit_commands(bytes([Command.BUILD]), protocol.BUILD_ID_BYTES)()
        return build_id.hex() if any(build_id) else ""


class BasicSession(Session):
    """A session for the paper's four-command protocol, which can verify only reply sizes."""

    max_outstanding = 1

    def submit_commands(self, commands: bytes, reply_bytes: int) -> PendingReply:
        exchange = self.duplex.submit_exchange(commands, reply_bytes)

        def wait_and_verify_size() -> memoryview:
            reply = exchange.result()
            if self.duplex.transport.read(1, 0):
                raise IntegrityError(
                    f"The board sent more than the expected {reply_bytes} reply bytes."
                )
            return memoryview(reply)

        return wait_and_verify_size

    def load(self, length: int, configuration: Configuration) -> None:
        """Do nothing: a basic board has no settings."""

    def _resynchronize_link(self, flush_payload: bool) -> None:
        request = _NOP_PADDING + bytes([Command.RESET])
        self.duplex.discard_until(request, None, self.duplex.timeout_s / 10)


def _describe_mismatch(actual: Check, expected: Check) -> str:
    if actual.faults == Fault.RESTARTED:
        return "The board was restarted."
    if actual.received != expected.received or actual.sent != expected.sent:
        return "Byte count or CRC mismatch: data was lost or corrupted on the link."
    if actual.faults:
        return f"The board reports {actual.faults.name or actual.faults.value}."
    return "The board's record length or configuration CRC differs from the loaded one."
