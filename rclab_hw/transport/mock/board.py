"""The simulated board's command state machine."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol, cast

import numpy as np

from rclab_hw.arrays import Bytes
from rclab_hw.device.protocol import VERSION, Check, Command, Fault, Section, TrafficChecksum
from rclab_hw.reservoirs.base import Core, Design
from rclab_hw.support.rows import Rows

_PAPER_COMMANDS = (Command.ACQUIRE, Command.SEND, Command.PROGRAM, Command.RESET)
_MAX_DEFERRED_BYTES = 1 << 23
# Closed-loop batches gain nothing from size, so they are kept within the cache.
_MAX_LOOP_BYTES = 1 << 19


class LoopingCore(Protocol):
    """A core whose memory has the loop section."""

    def run_free(self, acquires: int, length: int) -> Bytes:
        """Like `Core.acquire`, with each input computed from the previous prediction."""


@dataclass
class _ReadRange:
    """One read command per record in a range. Record 0 precedes the deferred acquires."""

    command: Command
    start: int
    stop: int


@dataclass
class _Batch:
    """Records requested from the core in one call, and the reads that depend on them."""

    previous_records: Rows
    new_records: Rows
    length: int
    reads: list[_ReadRange]

    def generate_replies(self, core: Core) -> Iterator[memoryview]:
        records, first_index = self.new_records[: self.reads[-1].stop - 1], 1
        if self.reads[0].start == 0:
            records, first_index = np.concatenate([self.previous_records[-1:], records]), 0
        rows = {Command.SEND: records}
        if any(read_range.command == Command.PREDICT for read_range in self.reads):
            rows[Command.PREDICT] = core.predict(records, self.length)
        for read_range in self.reads:
            yield (
                rows[read_range.command][
                    read_range.start - first_index : read_range.stop - first_index
                ]
                .ravel()
                .data
            )


class Board:
    """Executes the commands in `inbox` and produces replies, as the gateware does.

    Acquires are deferred until a reply is needed, so that the model runs them in batches.
    """

    def __init__(
        self, design: Design, core: Core, basic: bool, version: int = VERSION, build: str = ""
    ) -> None:
        self.inbox = bytearray()
        self._design, self._core, self._version = design, core, version
        self._build_id = bytes.fromhex(
            build or design.compute_simulated_build_id(core.get_parameters())
        )
        self._received, self._sent, self._configured = (
            TrafficChecksum(),
            TrafficChecksum(),
            TrafficChecksum(),
        )
        self._faults = Fault.RESTARTED
        self._checksummed_bytes = 0
        self._loop_is_closed = False
        self._deferred: list[bytes] = []
        self._reads: list[_ReadRange] = []
        self._batches: list[_Batch] = []
        self._replies = bytearray()
        self.reply_bytes = 0
        """The number of bytes that `take_replies` would return."""
        self._apply_length(design.identity.max_length)
        self._payload = bytearray(self._payload_bytes)
        self._handlers = {
            Command.PROGRAM: self._handle_program,
            Command.ACQUIRE: self._handle_acquire,
            Command.SEND: self._handle_read,
            Command.RESET: self._handle_reset,
            Command.NOP: lambda offset: offset + 1,
            Command.PREDICT: self._handle_read,
            Command.IDENTIFY: self._handle_identify,
            Command.CHECK: self._handle_check,
            Command.LENGTH: self._handle_length,
            Command.CONFIGURE: self._handle_configure,
            Command.ECHO: self._handle_echo,
        }
        if version >= 2:
            self._handlers |= {Command.BUILD: self._handle_build, Command.SHIFT: self._handle_shift}
        if basic:
            self._handlers = {command: self._handlers[command] for command in _PAPER_COMMANDS}

    def run(self, max_reply_bytes: int) -> bool:
        """Execute whole commands until `max_reply_bytes` are pending. Return whether any ran."""
        offset = 0
        while offset < len(self.inbox) and self.reply_bytes < max_reply_bytes:
            # A handler returns the next command's offset, or 0 if its own command is incomplete.
            handler = self._handlers.get(self.inbox[offset], self._handle_unknown)  # type: ignore[call-overload]
            if not (next_offset := handler(offset)):
                break
            offset = next_offset
        self._received.add(self.inbox[self._checksummed_bytes : offset])
        self._checksummed_bytes = 0
        del self.inbox[:offset]
        return offset > 0

    def take_replies(self) -> bytearray:
        if self._reads or self._batches:
            self._flush_deferred()
        replies, self._replies, self.reply_bytes = self._replies, bytearray(), 0
        return replies

    def _apply_length(self, length: int) -> None:
        layout = self._design.create_layout(self._design.identity, length)
        self._length, self._payload_bytes = length, layout.payload_bytes
        self._reply_sizes = {
            read: layout.compute_reply_bytes(read) for read in (Command.SEND, Command.PREDICT)
        }
        self._latest_records: Rows = np.zeros((1, self._reply_sizes[Command.SEND]), np.uint8)

    def _submit_deferred(self) -> None:
        """Submit the deferred acquires to the core, which may evaluate them lazily."""
        previous_records = self._latest_records
        if self._deferred:
            self._latest_records = self._run_deferred()
        if self._reads:
            self._batches.append(
                _Batch(previous_records, self._latest_records, self._length, self._reads)
            )
        self._deferred, self._reads = [], []

    def _flush_deferred(self) -> None:
        """Evaluate the deferred acquires, and append the replies to their reads."""
        self._submit_deferred()
        for batch in self._batches:
            for data in batch.generate_replies(self._core):
                self._sent.add(data)
                self._replies += data
        self._batches, self._latest_records = [], self._latest_records[-1:].copy()

    def _run_deferred(self) -> Rows:
        if self._loop_is_closed:
            return cast(LoopingCore, self._core).run_free(len(self._deferred), self._length)
        payloads = np.frombuffer(b"".join(self._deferred), np.uint8)
        return self._core.acquire(payloads.reshape(len(self._deferred), -1), self._length)

    def _append_reply(self, data: bytes | bytearray) -> None:
        self._flush_deferred()
        self._sent.add(data)
        self._replies += data
        self.reply_bytes += len(data)

    def _peek_operand(self, start: int, size: int) -> bytearray | None:
        return self.inbox[start : start + size] if start + size <= len(self.inbox) else None

    def _peek_counted_operand(self, count_offset: int) -> bytearray | None:
        count = self._peek_operand(count_offset, 1)
        return count and self._peek_operand(count_offset + 1, count[0])

    def _handle_unknown(self, offset: int) -> int:
        self._faults |= Fault.UNKNOWN_COMMAND
        return offset + 1

    def _handle_program(self, offset: int) -> int:
        if not (payload := self._peek_operand(offset + 1, self._payload_bytes)):
            return 0
        if self._loop_is_closed:
            self._submit_deferred()
            self._loop_is_closed = False
        self._payload[: len(payload)] = payload
        return offset + 1 + len(payload)

    def _handle_acquire(self, offset: int) -> int:
        self._deferred.append(bytes(self._payload[: self._payload_bytes]))
        max_bytes = _MAX_LOOP_BYTES if self._loop_is_closed else _MAX_DEFERRED_BYTES
        if len(self._deferred) * self._reply_sizes[Command.SEND] > max_bytes:
            self._flush_deferred()
        return offset + 1

    def _handle_read(self, offset: int) -> int:
        command = Command.SEND if self.inbox[offset] == Command.SEND else Command.PREDICT
        if command is Command.PREDICT and not self._design.identity.outputs:
            self._faults |= Fault.BAD_SETTING
            return offset + 1
        record_index = len(self._deferred)
        if (
            self._reads
            and self._reads[-1].command is command
            and self._reads[-1].stop == record_index
        ):
            self._reads[-1].stop += 1
        else:
            self._reads.append(_ReadRange(command, record_index, record_index + 1))
        self.reply_bytes += self._reply_sizes[command]
        return offset + 1

    def _handle_reset(self, offset: int) -> int:
        self._submit_deferred()
        self._core.reset()
        return offset + 1

    def _handle_identify(self, offset: int) -> int:
        self._append_reply(self._design.identity.to_bytes(self._version))
        return offset + 1

    def _handle_build(self, offset: int) -> int:
        self._append_reply(self._build_id)
        return offset + 1

    def _handle_check(self, offset: int) -> int:
        self._flush_deferred()
        self._received.add(self.inbox[self._checksummed_bytes : offset + 1])
        self._checksummed_bytes = offset + 1
        check = Check(self._received, self._sent, self._configured.crc, self._length, self._faults)
        self._append_reply(check.pack())
        self._received, self._sent, self._faults = TrafficChecksum(), TrafficChecksum(), Fault(0)
        return offset + 1

    def _handle_length(self, offset: int) -> int:
        if not (operand := self._peek_operand(offset + 1, 2)):
            return 0
        if 1 <= (length := int.from_bytes(operand, "little")) <= self._design.identity.max_length:
            self._submit_deferred()
            self._apply_length(length)
        else:
            self._faults |= Fault.BAD_SETTING
        return offset + 3

    def _handle_shift(self, offset: int) -> int:
        if not (operand := self._peek_operand(offset + 1, 2)):
            return 0
        self._submit_deferred()
        self._core.shift(int.from_bytes(operand, "little", signed=True))
        return offset + 3

    def _handle_configure(self, offset: int) -> int:
        if (data := self._peek_counted_operand(offset + 5)) is None:
            return 0
        self._flush_deferred()
        header = self.inbox[offset + 1 : offset + 6]
        memory = self._core.memory.get(header[0], bytearray())  # type: ignore[call-overload]
        address = int.from_bytes(header[1:4], "little")
        in_range_data = data[: max(0, len(memory) - address)]
        memory[address : address + len(in_range_data)] = in_range_data
        if in_range_data and header[0] == Section.LOOP:
            self._loop_is_closed = True
        if in_range_data != data:
            self._faults |= Fault.BAD_SETTING
        self._configured.add(header + data)
        if header[0] == Section.RESTART_CRC:
            self._configured = TrafficChecksum()
        return offset + 6 + len(data)

    def _handle_echo(self, offset: int) -> int:
        if (data := self._peek_counted_operand(offset + 1)) is None:
            return 0
        self._append_reply(data)
        return offset + 2 + len(data)
