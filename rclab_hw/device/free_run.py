"""Closed-loop operation in verified blocks."""

import numpy as np

from rclab_hw.arrays import Array
from rclab_hw.device import protocol
from rclab_hw.device.checkpoint import Checkpoint
from rclab_hw.device.link_state import LinkState, raise_if_unrecoverable
from rclab_hw.device.payloads import decode_rows
from rclab_hw.device.protocol import Command, Section
from rclab_hw.device.session import RECOVERABLE_ERRORS
from rclab_hw.support.progress import Progress

_FIRST_BLOCK_STEPS = 1 << 10
_MAX_BLOCK_STEPS = 1 << 16
_ACQUIRE_AND_PREDICT = bytes([Command.ACQUIRE, Command.PREDICT])


def run_closed_loop(link: LinkState, steps: int, loop: bytes, progress: Progress) -> Array:
    """Close the loop until the next program command, and return `steps` predictions."""
    session, layout = link.session, link.layout
    predictions = np.empty((steps, *layout.prediction.shape), layout.prediction.dtype)
    completed_steps, consecutive_error_count, block_steps = 0, 0, _FIRST_BLOCK_STEPS
    while completed_steps < steps:
        try:
            with link.begin_transaction():
                link.state_is_zero = False
                session.load(layout.length, {**session.configuration, Section.LOOP: loop})
                while step_count := min(steps - completed_steps, block_steps):
                    predictions[completed_steps : completed_steps + step_count] = _run_block(
                        link, step_count
                    )
                    completed_steps, consecutive_error_count = completed_steps + step_count, 0
                    block_steps = min(2 * block_steps, _MAX_BLOCK_STEPS)
                    progress("Running free", completed_steps, steps)
        except RECOVERABLE_ERRORS as error:
            consecutive_error_count, block_steps = (
                consecutive_error_count + 1,
                max(block_steps // 4, 1),
            )
            raise_if_unrecoverable(
                error, consecutive_error_count, is_state_lost=not session.checkpoint
            )
    return predictions


def _run_block(link: LinkState, step_count: int) -> Array:
    """Run one block. Its last step is a separate acquire, so that send returns only one state."""
    layout, prediction_bytes = link.layout, step_count * link.layout.prediction.nbytes
    full_acquire_count, remaining_steps = divmod(step_count - 1, layout.length)
    commands = full_acquire_count * _ACQUIRE_AND_PREDICT + (
        protocol.encode_set_length(remaining_steps) + _ACQUIRE_AND_PREDICT
        if remaining_steps
        else b""
    )
    commands += protocol.encode_set_length(1) + _ACQUIRE_AND_PREDICT + bytes([Command.SEND])
    commands += protocol.encode_set_length(layout.length)
    reply = link.session.submit_commands(commands, prediction_bytes + layout.state.nbytes)()
    link.session.checkpoint = Checkpoint(bytes(reply[prediction_bytes:]))
    return decode_rows(reply[:prediction_bytes], layout.prediction)
