"""The public driver for a connected board."""

import weakref
from collections.abc import Generator
from contextlib import closing
from math import inf
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from rclab_hw.arrays import Array
from rclab_hw.device import protocol, stream
from rclab_hw.device.checkpoint import Checkpoint
from rclab_hw.device.duplex import Duplex
from rclab_hw.device.free_run import run_closed_loop
from rclab_hw.device.link_state import LinkState
from rclab_hw.device.payloads import cast_input_rows, decode_rows
from rclab_hw.device.pipeline import Block, Pipeline
from rclab_hw.device.protocol import Command, Configuration, Identity, Layout
from rclab_hw.device.restarts import Restarts
from rclab_hw.device.session import BasicSession, Session
from rclab_hw.errors import DesignError, UsageError
from rclab_hw.reservoirs import get_layout
from rclab_hw.reservoirs.base import Design
from rclab_hw.support.progress import Progress, silent
from rclab_hw.support.rows import Rows, pad_rows
from rclab_hw.transport.base import Transport


class Device:
    """A real or simulated board, as returned by `connect`. It is not thread-safe.

    All returned data is verified. `record` and `blocks` recover from link faults; a single command
    raises LinkError, and the next call resynchronizes. `design` is the loaded reservoir, and
    `source` is "mock", "rtl", "routed" or "board".

    >>> with rclab_hw.connect("mock://") as device:  # The paper's network of 64 nodes.
    ...     device.load(length=20)
    ...     device.record(np.ones((3, 4, 8), np.uint8)).shape  # (inputs, samples, bytes)
    (3, 20, 8)
    """

    def __init__(
        self,
        transport: Transport,
        design: Design | None = None,
        *,
        url: str = "",
        basic: bool = False,
        timeout_s: float | None = None,
    ) -> None:
        self.pipe, self.design, self.url, self.basic = transport, design, url, basic
        self.source = transport.source
        self._duplex = Duplex(transport, timeout_s or transport.timeout_s)
        self.counters = self._duplex.counters
        session_type = BasicSession if basic else Session
        self._session = session_type(self._duplex, design.identity if design else None)
        self._link, self._pipeline = LinkState(self._session), Pipeline(self._session)
        self._finalizer = weakref.finalize(self, self._duplex.close_from_finalizer)
        try:
            if not 0 < self._duplex.timeout_s < inf:
                raise UsageError(f"timeout_s must be positive and finite, not {timeout_s}.")
            if basic and not design:
                raise UsageError(
                    "basic=True requires design, because a basic board has no identify command."
                )
            self._session.recover_link()
            self.load()
        except BaseException:
            self.close()
            raise

    def __repr__(self) -> str:
        return f"<Device {self.url or self.source} with {self.design or self.identity!r}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the transport. Garbage collection, exit, SIGTERM and SIGHUP also release it."""
        if self._finalizer.detach():
            self._duplex.close()

    @property
    def identity(self) -> Identity:
        """The board's reply to the identify command."""
        assert self._session.identity
        return self._session.identity

    @property
    def layout(self) -> Layout:
        """The formats of inputs, states and predictions at the loaded record length."""
        return self._link.layout

    @property
    def build(self) -> str:
        """The build ID as 16 hex digits, or "" if the board reports none."""
        return self._session.build or ""

    @property
    def closes_loop(self) -> bool:
        """Whether the board supports `run_free`."""
        return self.layout.closes_loop and self._link.can_set_state

    def load(
        self,
        design: Design | None = None,
        *,
        length: int | None = None,
        readout: Configuration | None = None,
    ) -> None:
        """Load tables or weights, the record length and the on-chip readout.

        `design` replaces the tables or weights of a loadable build. `length` is the number of
        samples per record or steps per block; the default is the build's maximum. `readout` is a
        model's `chip_configuration()`.
        """
        self._link.raise_if_unavailable()
        design, max_length = design or self.design, self.identity.max_length
        length = max_length if length is None else length
        if design and design.identity != self.identity:
            raise DesignError(
                f"design has hash {design.identity.design_hash.hex()}, but the board has "
                f"{self.identity.design_hash.hex()}. Compile and flash a new build."
            )
        if not (isinstance(length, int | np.integer) and 1 <= length <= max_length):
            raise UsageError(
                f"The record length must be an integer from 1 to {max_length}, not {length}."
            )
        if readout and not self.identity.outputs:
            raise UsageError("Cannot load readout: the design has no on-chip readout (0 outputs).")
        configuration = {**(design.get_configuration() if design else {}), **(readout or {})}
        if self.basic and (configuration or length != max_length):
            raise UsageError(
                "A basic board cannot load tables, weights or a record length: it requires a "
                f"design that is not loadable, no readout, and length={max_length} (got {length})."
            )

        checkpoint = self._session.checkpoint
        if checkpoint and checkpoint.inputs and design != self.design:
            self._session.checkpoint = None  # Replaying its inputs would use the new weights.
            if not self._session.is_synchronized:
                self._link.required_commands.add(Command.RESET)
        length = int(length)
        self.design, self._link.layout = design, get_layout(self.identity, length)
        self._link.can_reload = bool(design) or not self.identity.loadable
        self._link.required_commands.add(Command.ACQUIRE)
        self._has_readout = bool(readout)
        self._session.length, self._session.configuration = length, configuration
        self._link.run_with_recovery(lambda: self._session.load(length, configuration))

    def program(self, inputs: bytes | ArrayLike) -> None:
        """Store one payload: an image's packed words, or a block of samples."""
        layout = self.layout
        if isinstance(inputs, bytes | bytearray):
            payload = bytes(inputs)
        else:
            rows = np.asarray(inputs)
            payload = cast_input_rows(rows if layout.stateful else rows[None], layout).tobytes()
        if len(payload) != layout.payload_bytes:
            raise UsageError(
                f"inputs must be one payload of {layout.payload_bytes} bytes, not {len(payload)}."
            )
        self._link.run_transaction(bytes([Command.PROGRAM]) + payload)
        self._link.required_commands.discard(Command.PROGRAM)

    def acquire(self) -> None:
        """Run the stored payload through the reservoir."""
        self._link.raise_if_required(Command.RESET, Command.PROGRAM)
        with self._link.begin_transaction():
            self._link.state_is_zero, self._session.checkpoint = False, None
            self._session.submit_commands(bytes([Command.ACQUIRE]), 0)()
        self._link.required_commands.discard(Command.ACQUIRE)

    def send(self) -> Array:
        """Return the last acquire's states: packed (samples, bytes), or (steps, nodes)."""
        states = self._read_reply(Command.SEND)
        is_complete_state = self._link.can_set_state and not self.layout.replayed_rows
        if is_complete_state and not self._link.state_is_zero:
            self._session.checkpoint = Checkpoint(states[-1].tobytes())
        return states

    def predict(self) -> Array:
        """Return the on-chip readout's prediction for the last acquire."""
        return self._read_reply(self._select_read_command(predict=True))

    def reset(self) -> None:
        """Return the board to idle, with a ring's state zeroed."""
        self._link.reset()

    def echo(self, data: bytes) -> bytes:
        """Send `data` to the board and back."""
        if self.basic:
            raise UsageError("echo is unavailable with basic=True: the board has no echo command.")
        chunk_bytes = protocol.MAX_COUNTED_BYTES
        commands = b"".join(
            protocol.encode_echo(data[i : i + chunk_bytes])
            for i in range(0, len(data), chunk_bytes)
        )
        return bytes(self._link.run_transaction(commands, len(data)))

    def record(self, inputs: Rows, *, predict: bool = False, progress: Progress = silent) -> Array:
        """Return the states, or on-chip predictions, for `inputs`. A ring keeps its state."""
        row_format = self.layout.get_reply_format(self._select_read_command(predict))
        outputs = np.empty((len(inputs), *row_format.shape), row_format.dtype)
        for block in self.blocks(inputs, predict=predict):
            outputs[block.start : block.stop] = block.outputs
            progress("Recording", block.stop, len(inputs))
        return outputs

    def blocks(
        self,
        inputs: Rows,
        *,
        start: int = 0,
        predict: bool = False,
        state: ArrayLike | None = None,
        restarts: ArrayLike = (),
    ) -> Generator[Block, None, None]:
        """Stream `inputs[start:]` through the board, and yield each block once it is verified.

        A stateful reservoir needs `state`, shaped (nodes,): the recorded state of row `start - 1`.
        Without it, or on a board whose state cannot be set, the earlier rows are replayed first.
        The state is reset before each row index in `restarts`. Close the generator if you stop
        iterating early.
        """
        read_command = self._select_read_command(predict)
        self._link.raise_if_unavailable()
        if start < 0:
            raise UsageError(f"start must be at least 0, not {start}.")
        # Validate before the state changes.
        cast_input_rows(inputs[start : start + 1], self.layout)
        restart_indices = Restarts.from_indices(restarts, len(inputs))
        if self.basic and (restart_indices.rows % self.layout.rows_per_acquire).any():
            raise UsageError(
                f"On a basic board, restarts must be multiples of {self.layout.rows_per_acquire} "
                "steps. Flash rclab's own gateware."
            )
        link = self._link
        row_index = stream.prepare_start(link, inputs, start, state, restart_indices)
        link.raise_if_required(Command.RESET)
        if start >= len(inputs):
            return
        # A basic board runs only whole records. Padding the last one invalidates its state.
        padded_inputs = pad_rows(inputs, self.layout.rows_per_acquire if self.basic else 1)
        blocks = stream.run_with_retries(
            link, self._pipeline, padded_inputs, row_index, start, read_command, restart_indices
        )
        with link.guard_stream(), closing(blocks):
            for block in blocks:
                unpadded_rows = slice(len(inputs) - block.start)
                yield Block(block.start, block.inputs[unpadded_rows], block.outputs[unpadded_rows])
        link.required_commands = {Command.ACQUIRE}
        if len(padded_inputs) > len(inputs):
            link.required_commands.add(Command.RESET)

    def run_free(self, steps: int, loop: bytes, *, progress: Progress = silent) -> Array:
        """Run `steps` closed-loop steps, and return the predictions as int32 (steps, outputs).

        Each prediction becomes the next input, starting from the prediction for the current state.
        `loop` is the content of the loop configuration section: see `Feedback`.
        """
        self._select_read_command(predict=True)  # Raises if no readout is loaded.
        if not self.closes_loop:
            raise UsageError(
                "This board does not support closed-loop operation. Call record once per step "
                "instead."
            )
        self._link.raise_if_required(Command.RESET)
        self._link.required_commands |= {Command.PROGRAM, Command.ACQUIRE}
        with self._link.guard_stream():
            return run_closed_loop(self._link, steps, loop, progress)

    def _read_reply(self, command: Command) -> Array:
        self._link.raise_if_required(Command.ACQUIRE)
        reply = self._link.run_transaction(
            bytes([command]), self.layout.compute_reply_bytes(command)
        )
        rows = decode_rows(reply, self.layout.get_reply_format(command))
        return rows if self.layout.stateful else rows[0]

    def _select_read_command(self, predict: bool) -> Command:
        if predict and not self._has_readout:
            raise UsageError("No readout is loaded. Call load(readout=model.chip_configuration()).")
        return Command.PREDICT if predict else Command.SEND
