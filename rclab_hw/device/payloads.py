"""Encoding input rows as commands, and decoding replies as rows."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from rclab_hw.arrays import Array
from rclab_hw.device import protocol
from rclab_hw.device.protocol import Command, Layout, RowFormat
from rclab_hw.errors import UsageError


def cast_input_rows(values: ArrayLike, layout: Layout) -> Array:
    """Return `values` in the layout's input dtype. Raise UsageError if the cast is not exact."""
    array, row_format = np.asarray(values), layout.input
    if array.shape[1:] != row_format.shape:
        raise UsageError(f"Each input must have shape {row_format.shape}, not {array.shape[1:]}.")
    if array.dtype.kind not in "iub" or not np.array_equal(
        array, rows := array.astype(row_format.dtype)
    ):
        raise UsageError(
            f"Inputs must be integers that fit {row_format.dtype}; got {array.dtype} values that "
            "do not. Encode them first."
        )
    return rows


def decode_rows(reply: bytes | memoryview, row_format: RowFormat) -> Array:
    return np.frombuffer(reply, row_format.dtype).reshape(-1, *row_format.shape)


def encode_acquires(
    layout: Layout, rows: Array, read_commands: Sequence[Command], restarts: Sequence[int] = ()
) -> bytes:
    """Encode program, acquire and `read_commands` for each payload of `rows`.

    A reset precedes each row index in `restarts`.
    """
    suffix = bytes([Command.ACQUIRE, *read_commands])
    commands, length = [], layout.length
    for segment_index, (start, stop) in enumerate(pairwise([0, *restarts, len(rows)])):
        if segment_index:
            commands.append(bytes([Command.RESET]))
        remainder_start = stop - (stop - start) % layout.rows_per_acquire
        # Padding would advance the state, so shorten the last block instead.
        chunks = (
            (rows[start:remainder_start], layout.length),
            (rows[remainder_start:stop], stop - remainder_start),
        )
        for chunk, required_length in chunks:
            if not len(chunk):
                continue
            if required_length != length:
                length = required_length
                commands.append(protocol.encode_set_length(length))
            commands.append(_encode_cycles(chunk, min(chunk.nbytes, layout.payload_bytes), suffix))
    if length != layout.length:
        commands.append(protocol.encode_set_length(layout.length))
    return b"".join(commands)


def _encode_cycles(rows: Array, payload_bytes: int, suffix: bytes) -> bytes:
    if rows.nbytes == payload_bytes:
        return bytes([Command.PROGRAM]) + rows.tobytes() + suffix
    payloads = np.frombuffer(rows.tobytes(), np.uint8).reshape(-1, payload_bytes)
    frames = np.empty((len(payloads), 1 + payload_bytes + len(suffix)), np.uint8)
    frames[:, 0], frames[:, 1 : -len(suffix)] = Command.PROGRAM, payloads
    frames[:, -len(suffix) :] = list(suffix)
    return frames.tobytes()
