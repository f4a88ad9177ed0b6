"""Checkpoints from which the driver restores a stateful reservoir after a link fault."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from rclab_hw.arrays import Array
from rclab_hw.device import protocol
from rclab_hw.device.payloads import decode_rows, encode_acquires
from rclab_hw.device.protocol import Command, Layout
from rclab_hw.errors import UsageError


def compute_checkpoint_interval(layout: Layout) -> int:
    """Return the number of rows between checkpoints in a stream that reads no states.

    The interval is long enough that reading a state adds little traffic, and short enough that
    replaying the inputs is fast.
    """
    input_bytes = min(max(8 * layout.state.nbytes, 512), protocol.MAX_PAYLOAD_BYTES)
    return input_bytes // layout.input.nbytes


@dataclass(frozen=True)
class Checkpoint:
    """A verified state and the inputs applied since, both in wire format."""

    state: bytes
    inputs: bytes = b""

    @classmethod
    def from_state(cls, state: ArrayLike, layout: Layout) -> Self:
        """Create a checkpoint from one row of recorded states. Raise UsageError if invalid."""
        values, row_format = np.asarray(state), layout.state
        is_row = values.shape == row_format.shape and values.dtype.kind in "iu"
        if not (is_row and np.array_equal(values, words := values.astype(row_format.dtype))):
            raise UsageError(
                f"state must be one row of recorded states, with shape {row_format.shape} and "
                f"values that fit {row_format.dtype}; got shape {values.shape} and dtype "
                f"{values.dtype}."
            )
        return cls(words.tobytes())

    def append_inputs(self, rows: Array, layout: Layout) -> "Checkpoint":
        """Return a checkpoint with `rows` appended, truncated to any `layout.replayed_rows`."""
        inputs = self.inputs + rows.tobytes()
        if layout.replayed_rows:
            inputs = inputs[-layout.replayed_rows * layout.input.nbytes :]
        return Checkpoint(self.state, inputs)

    def encode_commands(self, layout: Layout) -> bytes:
        """Encode the commands that restore this checkpoint from any state. They have no reply."""
        set_state = (
            protocol.encode_set_state(self.state) if any(self.state) else bytes([Command.RESET])
        )
        inputs = decode_rows(self.inputs, layout.input)
        return set_state + encode_acquires(layout, inputs, read_commands=[])
