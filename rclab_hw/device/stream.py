"""Starting a stream at any row, and continuing it after link faults."""

from collections.abc import Generator

from numpy.typing import ArrayLike

from rclab_hw.device.checkpoint import Checkpoint
from rclab_hw.device.link_state import LinkState, raise_if_unrecoverable
from rclab_hw.device.payloads import cast_input_rows
from rclab_hw.device.pipeline import Block, Pipeline
from rclab_hw.device.protocol import Command
from rclab_hw.device.restarts import Restarts
from rclab_hw.device.session import RECOVERABLE_ERRORS
from rclab_hw.errors import UsageError
from rclab_hw.support.rows import Rows


def prepare_start(
    link: LinkState, inputs: Rows, start: int, state: ArrayLike | None, restarts: Restarts
) -> int:
    """Prepare the board for row `start`, which follows `state`. Return the first row to run."""
    layout, restart = link.layout, restarts.find_latest(start) or 0
    if not layout.stateful:
        return start
    if state is None:
        return restart
    checkpoint = Checkpoint.from_state(state, layout)
    has_initial_state = not start and any(checkpoint.state)
    if layout.replayed_rows:  # The previous inputs determine the state.
        if has_initial_state:
            raise UsageError(
                "state is not supported for a Boolean network at start=0. Pass the preceding rows "
                "in inputs instead."
            )
        replay_start = max(start - layout.replayed_rows, restart)
        checkpoint = Checkpoint(b"", cast_input_rows(inputs[replay_start:start], layout).tobytes())
    if link.can_set_state:
        link.restore_checkpoint(checkpoint)
        return start
    if has_initial_state:
        raise UsageError(
            "state requires protocol version 2, but the board has version 1. Rebuild and flash it."
        )
    link.reset()
    return restart


def run_with_retries(
    link: LinkState,
    pipeline: Pipeline,
    inputs: Rows,
    row_index: int,
    start: int,
    read_command: Command,
    restarts: Restarts,
) -> Generator[Block, None, None]:
    """Run the rows from `row_index`, and yield each row from `start` exactly once."""
    layout, started_from_zero, consecutive_error_count = link.layout, link.state_is_zero, 0
    while row_index < len(inputs):
        try:
            with link.begin_transaction():
                link.state_is_zero = False
                for block in pipeline.run(layout, inputs, row_index, start, read_command, restarts):
                    row_index = block.stop
                    if link.session.checkpoint or block.start >= start:
                        consecutive_error_count = 0  # This block will not be replayed.
                    if block.start >= start:
                        start = block.stop
                        yield block
        except RECOVERABLE_ERRORS as error:
            consecutive_error_count += 1
            pipeline.shrink_block_size()
            is_state_lost = False
            if layout.stateful and not link.session.checkpoint:  # Replay from the last reset.
                restart = restarts.find_latest(row_index)
                row_index, is_state_lost = restart or 0, restart is None and not started_from_zero
            raise_if_unrecoverable(error, consecutive_error_count, is_state_lost)
