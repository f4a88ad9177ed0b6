"""Monitoring a link: its protocol log and its throughput."""

import logging
from collections import deque
from dataclasses import dataclass, replace
from time import monotonic

from rclab_hw.device.duplex import Counters, protocol_log

_MAX_LINES = 200


class ProtocolLogBuffer(logging.Handler):
    """Buffers the newest lines of the protocol log until it is closed."""

    def __init__(self) -> None:
        super().__init__()
        self._records: deque[logging.LogRecord] = deque(maxlen=_MAX_LINES)
        self._previous_level = protocol_log.level
        protocol_log.addHandler(self)
        protocol_log.setLevel(logging.DEBUG)

    def emit(self, record: logging.LogRecord) -> None:
        self._records.append(record)

    def pop_lines(self) -> list[str]:
        """Return the lines logged since the last call."""
        records = [self._records.popleft() for _ in range(len(self._records))]
        return [
            f"{record.relativeCreated / 1000:9.3f} s  {record.getMessage()}" for record in records
        ]

    def close(self) -> None:
        protocol_log.removeHandler(self)
        protocol_log.setLevel(self._previous_level)
        super().close()


@dataclass(frozen=True)
class Rates:
    """A link's recent throughput, and its error count since it was opened."""

    written_bytes_per_s: float
    read_bytes_per_s: float
    inputs_per_s: float
    faults: int


class RateMeter:
    """Computes rates over the last few samples of the link's counters."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, Counters, int]] = deque(maxlen=9)

    def measure_rates(self, counters: Counters, input_count: int) -> Rates:
        if self._samples and counters.bytes_read < self._samples[-1][1].bytes_read:
            self._samples.clear()  # The counters restarted, so this is a new connection.
        self._samples.append((monotonic(), replace(counters), input_count))
        start_s, start_counters, start_input_count = self._samples[0]
        now_s, end_counters, _ = self._samples[-1]
        inverse_duration_hz = 1 / (now_s - start_s) if now_s > start_s else 0
        return Rates(
            (end_counters.bytes_written - start_counters.bytes_written) * inverse_duration_hz,
            (end_counters.bytes_read - start_counters.bytes_read) * inverse_duration_hz,
            (input_count - start_input_count) * inverse_duration_hz,
            end_counters.faults,
        )
