"""The pattern test: a loopback test that compares every echoed byte.

It bypasses the driver, which would reject a corrupt reply without showing which bits differ.
"""

from dataclasses import dataclass, field
from time import monotonic

import numpy as np

from rclab_hw.arrays import Bytes
from rclab_hw.device import protocol
from rclab_hw.device.duplex import Duplex
from rclab_hw.errors import LinkTimeoutError
from rclab_hw.transport.base import Transport

# The count equals the opcode, so a stuck data line corrupts either both or neither.
_ECHO_BYTES = int(protocol.Command.ECHO)
_INITIAL_ECHO_COUNT, _MAX_ECHO_COUNT = 4, 1 << 14
_FAST_BLOCK_S = 0.1
_WALKING_ONE = 1 << np.arange(8)
_STRESS_PATTERN = np.concatenate([_WALKING_ONE, ~_WALKING_ONE, [0x00, 0xFF] * 8, [0x55, 0xAA] * 8])


@dataclass
class PatternResult:
    """The error counts of a pattern test. A block is the data of one round trip."""

    bytes_sent: int = 0
    wrong_bytes: int = 0
    blocks: int = 0
    broken_blocks: int = 0
    """Blocks whose reply had missing or extra bytes."""
    errors_by_line: list[int] = field(default_factory=lambda: [0] * 8)
    """The bit error count of each of D0 to D7, excluding `broken_blocks`."""
    mb_per_s: float = 0
    """The throughput in each direction, excluding `broken_blocks`."""

    @property
    def errors(self) -> int:
        return self.wrong_bytes + self.broken_blocks


def run_pattern_test(
    transport: Transport, *, total_bytes: int = 1 << 24, timeout_s: float = 2
) -> PatternResult:
    """Echo about `total_bytes`, or until `timeout_s` expires, and close `transport`."""
    result, duplex = PatternResult(), Duplex(transport, transport.timeout_s)
    echo_count, timed_bytes, timed_s = _INITIAL_ECHO_COUNT, 0, 0.0
    rng = np.random.default_rng(0)
    try:
        _resynchronize_link(duplex)
        deadline_s = monotonic() + timeout_s
        while not result.blocks or (result.bytes_sent < total_bytes and monotonic() < deadline_s):
            pattern = rng.integers(256, size=(echo_count, _ECHO_BYTES), dtype=np.uint8)
            pattern[0, : len(_STRESS_PATTERN)] = _STRESS_PATTERN
            result.blocks += 1
            result.bytes_sent += pattern.size

            started_s = monotonic()
            error_masks = _echo_pattern(duplex, pattern)
            elapsed_s = monotonic() - started_s
            if error_masks is None:
                result.broken_blocks += 1
                _resynchronize_link(duplex)
                continue
            result.wrong_bytes += len(error_masks)
            for line in range(8):
                result.errors_by_line[line] += int(np.count_nonzero(error_masks >> line & 1))
            timed_bytes, timed_s = timed_bytes + pattern.size, timed_s + elapsed_s
            if elapsed_s < _FAST_BLOCK_S:
                echo_count = min(2 * echo_count, _MAX_ECHO_COUNT)
    finally:
        duplex.close()
    result.mb_per_s = timed_bytes / timed_s / 1e6 if timed_s else 0
    return result


def _echo_pattern(duplex: Duplex, pattern: Bytes) -> Bytes | None:
    """Return the XOR mask of each corrupt byte, or None if bytes were dropped or inserted."""
    header = np.frombuffer(protocol.encode_echo(bytes(_ECHO_BYTES))[:-_ECHO_BYTES], np.uint8)
    request = np.hstack([np.tile(header, (len(pattern), 1)), pattern]).tobytes()
    try:
        reply = duplex.submit_exchange(request, pattern.size).result()
    except LinkTimeoutError:
        return None
    if duplex.transport.read(1, 0):
        return None
    error_masks = np.frombuffer(reply, np.uint8) ^ pattern.ravel()
    return np.extract(error_masks, error_masks)


def _resynchronize_link(duplex: Duplex) -> None:
    """Complete any partial command with NOPs, and discard all pending replies."""
    duplex.abort_exchanges()
    # Digits are not opcodes. A stuck data line corrupts the marker, so a timeout also ends this.
    marker = b"0123456789"
    request = bytes(protocol.MAX_PAYLOAD_BYTES) + protocol.encode_echo(marker)
    duplex.discard_until(request, marker, duplex.timeout_s)
