"""Streaming many rows through a board in verified blocks."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from time import monotonic

from rclab_hw.arrays import Array
from rclab_hw.device.checkpoint import Checkpoint, compute_checkpoint_interval
from rclab_hw.device.payloads import cast_input_rows, decode_rows, encode_acquires
from rclab_hw.device.protocol import Command, Layout
from rclab_hw.device.restarts import Restarts
from rclab_hw.device.session import PendingReply, Session
from rclab_hw.support.rows import Rows

_FIRST_BLOCK_BYTES = 1 << 14
_MAX_BLOCK_BYTES = 1 << 22
_FAST_BLOCK_S = 0.04
_SLOW_BLOCK_S = 1.0
_MIN_THROUGHPUT_GAIN = 1.25


@dataclass(frozen=True)
class Block:
    """Consecutive rows of a stream, verified against the board's CRCs."""

    start: int
    inputs: Array
    outputs: Array
    """States, or the on-chip readout's predictions."""

    @property
    def stop(self) -> int:
        return self.start + len(self.inputs)


@dataclass(frozen=True)
class _SubmittedBlock:
    """A block that has been submitted and not yet verified."""

    start: int
    rows: Array
    restarts: list[int]
    wait_for_reply: PendingReply
    output_bytes: int
    ends_in_state: bool
    """The reply's last bytes are the ring's state after the last row."""


class Pipeline:
    """Keeps several blocks outstanding, and adapts their size to throughput and link faults."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._block_bytes = _FIRST_BLOCK_BYTES
        self._bytes_per_s = 0.0

    def run(
        self,
        layout: Layout,
        inputs: Rows,
        row_index: int,
        start: int,
        read_command: Command,
        restarts: Restarts,
    ) -> Iterator[Block]:
        """Yield blocks from `row_index` on. Blocks before row `start` have no outputs."""
        outstanding: deque[_SubmittedBlock] = deque()
        output_format = layout.get_reply_format(read_command)
        while row_index < len(inputs) or outstanding:
            started_s = monotonic()
            while row_index < len(inputs) and len(outstanding) < self._session.max_outstanding:
                is_replay = row_index < start
                read_commands = [] if is_replay else [read_command]
                stop = row_index + self._compute_block_rows(layout, read_commands)
                stop = self._align_to_acquire(layout, row_index, stop, restarts)
                stop = min(stop, start if is_replay else len(inputs))
                rows = cast_input_rows(inputs[row_index:stop], layout)
                outstanding.append(
                    self._submit_block(
                        layout, row_index, rows, read_commands, restarts, outstanding
                    )
                )
                row_index = stop

            block = outstanding.popleft()
            reply = block.wait_for_reply()
            self._adapt_block_size(monotonic() - started_s, block.rows.nbytes + len(reply))
            self._update_checkpoint(layout, block, reply)
            outputs = decode_rows(reply[: block.output_bytes], output_format)
            yield Block(block.start, block.rows, outputs)

    def shrink_block_size(self) -> None:
        self._block_bytes //= 4

    def _submit_block(
        self,
        layout: Layout,
        start: int,
        rows: Array,
        read_commands: list[Command],
        restarts: Restarts,
        outstanding: deque[_SubmittedBlock],
    ) -> _SubmittedBlock:
        """Submit `rows`, and also read the final state if a checkpoint is due."""
        restart_offsets = restarts.get_offsets(start, start + len(rows))
        output_bytes = reply_bytes = len(rows) * _compute_row_reply_bytes(layout, read_commands)
        ends_in_state = Command.SEND in read_commands
        if not ends_in_state and self._is_checkpoint_due(layout, len(rows), outstanding):
            # A separate last acquire makes send return only one state.
            commands = encode_acquires(layout, rows[:-1], read_commands, restart_offsets)
            commands += encode_acquires(layout, rows[-1:], [*read_commands, Command.SEND])
            reply_bytes += layout.state.nbytes
            ends_in_state = True
        else:
            commands = encode_acquires(layout, rows, read_commands, restart_offsets)
        wait_for_reply = self._session.submit_commands(commands, reply_bytes)
        return _SubmittedBlock(
            start, rows, restart_offsets, wait_for_reply, output_bytes, ends_in_state
        )

    def _is_checkpoint_due(
        self, layout: Layout, row_count: int, outstanding: deque[_SubmittedBlock]
    ) -> bool:
        """Return whether the checkpoint would be missing or stale after `row_count` more rows."""
        if layout.replayed_rows or not self._session.can_set_state(layout):
            return False
        for block in reversed(outstanding):
            if block.ends_in_state:
                return row_count >= compute_checkpoint_interval(layout)
            row_count += len(block.rows)
        if not (checkpoint := self._session.checkpoint):
            return True
        row_count += len(checkpoint.inputs) // layout.input.nbytes
        return row_count >= compute_checkpoint_interval(layout)

    def _update_checkpoint(self, layout: Layout, block: _SubmittedBlock, reply: memoryview) -> None:
        session = self._session
        if block.ends_in_state and session.can_set_state(layout) and not layout.replayed_rows:
            session.checkpoint = Checkpoint(bytes(reply[-layout.state.nbytes :]))
        elif block.restarts and session.can_set_state(layout):
            rows_since_restart = block.rows[block.restarts[-1] :]
            session.checkpoint = Checkpoint(
                bytes(layout.state.nbytes), rows_since_restart.tobytes()
            )
        elif checkpoint := session.checkpoint:
            session.checkpoint = checkpoint.append_inputs(block.rows, layout)
        elif 0 < layout.replayed_rows <= len(block.rows) and session.can_set_state(layout):
            session.checkpoint = Checkpoint(b"").append_inputs(block.rows, layout)

    def _compute_block_rows(self, layout: Layout, read_commands: list[Command]) -> int:
        if self._session.max_outstanding == 1:
            return layout.rows_per_acquire
        row_bytes = layout.input.nbytes + _compute_row_reply_bytes(layout, read_commands)
        row_count = max(1, self._block_bytes // row_bytes)
        return row_count - row_count % layout.rows_per_acquire or row_count

    def _align_to_acquire(self, layout: Layout, start: int, stop: int, restarts: Restarts) -> int:
        """Round `stop` up to an acquire boundary, so that results do not depend on block sizes.

        This matters for a reservoir that replays rows, which is cleared at each acquire. After a
        link fault, short blocks take priority over alignment.
        """
        if not layout.replayed_rows or self._session.duplex.counters.faults:
            return stop
        segment_start = max(start, restarts.find_latest(stop) or 0)
        padding_rows = (segment_start - stop) % layout.rows_per_acquire
        return stop + min(restarts.get_offsets(stop, stop + padding_rows), default=padding_rows)

    def _adapt_block_size(self, elapsed_s: float, transferred_bytes: int) -> None:
        if elapsed_s < _FAST_BLOCK_S:
            self._grow_block_size(transferred_bytes)
        elif elapsed_s > _SLOW_BLOCK_S:
            self._block_bytes = max(transferred_bytes // 2, _FIRST_BLOCK_BYTES // 4)
        elif (
            bytes_per_s := transferred_bytes / elapsed_s
        ) > _MIN_THROUGHPUT_GAIN * self._bytes_per_s:
            # A fixed latency per block may dominate, as it does for a simulated Boolean network.
            self._bytes_per_s = bytes_per_s
            self._grow_block_size(transferred_bytes)

    def _grow_block_size(self, transferred_bytes: int) -> None:
        self._block_bytes = min(max(self._block_bytes, 2 * transferred_bytes), _MAX_BLOCK_BYTES)


def _compute_row_reply_bytes(layout: Layout, read_commands: list[Command]) -> int:
    return sum(layout.get_reply_format(command).nbytes for command in read_commands)
