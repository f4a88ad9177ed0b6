"""Serializing transactions on a session, and tracking which board state a fault invalidated."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rclab_hw.device.checkpoint import Checkpoint
from rclab_hw.device.protocol import Command, Layout
from rclab_hw.device.session import MAX_CONSECUTIVE_ERRORS, RECOVERABLE_ERRORS, Session
from rclab_hw.errors import LinkError, StateLostError, UsageError


class LinkState:
    """The connection state that single commands and streams share."""

    layout: Layout

    def __init__(self, session: Session) -> None:
        self.session = session
        self.required_commands: set[Command] = set()
        """The commands that must run before the board's memory is valid again."""
        self.state_is_zero = True
        self.can_reload = True
        """False if the reservoir is loadable, and the host lacks its design."""
        self._is_busy = False

    @property
    def can_set_state(self) -> bool:
        return self.session.can_set_state(self.layout)

    @contextmanager
    def begin_transaction(self) -> Iterator[None]:
        """Use the session exclusively, after any recovery. An exception desynchronizes it."""
        self.raise_if_unavailable()
        session = self.session
        if session.duplex.counters.faults and not self.can_reload:
            raise StateLostError("A link fault may have changed the reservoir. Load its design.")
        self._is_busy = True
        try:
            if not session.is_synchronized:
                session.recover_link()
            yield
        except BaseException as error:
            if isinstance(error, RECOVERABLE_ERRORS):
                session.record_fault(error)
            self.required_commands |= {Command.PROGRAM, Command.ACQUIRE}
            self._require_reset_if_state_lost()
            if not session.duplex.closed:
                session.abort_transactions()
            raise
        finally:
            self._is_busy = False

    def run_transaction(self, commands: bytes, reply_bytes: int = 0) -> memoryview:
        with self.begin_transaction():
            return self.session.submit_commands(commands, reply_bytes)()

    def run_with_recovery(self, operation: Callable[[], object]) -> None:
        """Run `operation`, which must be part of recovery, so that recovering also retries it."""
        try:
            with self.begin_transaction():
                operation()
        except RECOVERABLE_ERRORS:
            self.session.recover_link()

    def reset(self) -> None:
        self.raise_if_unavailable()
        self._discard_checkpoint()  # The state is unknown until the reset is verified.
        self.run_with_recovery(lambda: self.session.submit_commands(bytes([Command.RESET]), 0)())
        self.required_commands.discard(Command.RESET)
        self.state_is_zero = True

    def restore_checkpoint(self, checkpoint: Checkpoint) -> None:
        """Set the board's state to `checkpoint`."""
        self.state_is_zero, self.session.checkpoint = False, checkpoint
        self.required_commands.add(Command.RESET)  # Pending until the restore is verified.
        self.run_with_recovery(self.session.restore_checkpoint)
        self.required_commands.discard(Command.RESET)
        self.required_commands.add(Command.ACQUIRE)

    @contextmanager
    def guard_stream(self) -> Iterator[None]:
        """Discard the checkpoint if the stream ends early, since its row index is then unknown."""
        if self.state_is_zero and self.can_set_state:
            self.session.checkpoint = Checkpoint(bytes(self.layout.state.nbytes))
        try:
            yield
        except BaseException:
            self._discard_checkpoint()
            raise

    def raise_if_unavailable(self) -> None:
        if self.session.duplex.closed:
            raise LinkError("The device is closed. Connect again.")
        if self._is_busy:
            raise UsageError("A stream is still open on this device. Finish or close it first.")

    def raise_if_required(self, *commands: Command) -> None:
        for command in commands:
            if command in self.required_commands:
                raise StateLostError(
                    "The board's memory is stale or was invalidated by a link fault. Call "
                    f"{command.name.lower()}() first."
                )

    def _discard_checkpoint(self) -> None:
        self.session.checkpoint = None
        self._require_reset_if_state_lost()

    def _require_reset_if_state_lost(self) -> None:
        if self.layout.stateful and not self.state_is_zero and not self.session.checkpoint:
            self.required_commands.add(Command.RESET)


def raise_if_unrecoverable(
    error: Exception, consecutive_error_count: int, is_state_lost: bool
) -> None:
    """Raise StateLostError if `is_state_lost`, or `error` after MAX_CONSECUTIVE_ERRORS."""
    if is_state_lost:
        message = f"{error} The reservoir state is lost: call reset() and restart the stream."
        raise StateLostError(message) from error
    if consecutive_error_count == MAX_CONSECUTIVE_ERRORS:
        message = f"{error} {consecutive_error_count} consecutive link faults. Check the cable."
        raise type(error)(message) from error
