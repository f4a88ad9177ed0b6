"""Releasing resources on SIGTERM and SIGHUP, which by default kill Python without cleanup."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Timer, current_thread, main_thread
from types import FrameType

Handler = Callable[[int, FrameType | None], None]

_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_RELEASE_TIMEOUT_S = 5.0

_release_callbacks: dict[Callable[[], None], int] = {}
"""Each callback with its owner's PID: a forked child must not release its parent's hardware."""


def release_on_termination(release: Callable[[], None]) -> None:
    """Register `release` to run before SIGTERM or SIGHUP kills the process.

    No handler is installed for a signal that the application handles or ignores.
    """
    _release_callbacks[release] = os.getpid()
    _replace_handlers(signal.SIG_DFL, _release_and_terminate)


def unregister_release(release: Callable[[], None]) -> None:
    """Undo `release_on_termination`."""
    _release_callbacks.pop(release, None)
    if not _release_callbacks:
        _replace_handlers(_release_and_terminate, signal.SIG_DFL)


@contextmanager
def defer_termination() -> Iterator[None]:
    """Defer SIGTERM and SIGHUP during the block, so that a release is not re-entered."""
    with _defer_signals(_release_and_terminate, interrupt=False):
        yield


@contextmanager
def interrupt_on_termination() -> Iterator[None]:
    """Raise KeyboardInterrupt on SIGTERM or SIGHUP, and re-raise the signal after the block."""
    with _defer_signals(signal.SIG_DFL, interrupt=True):
        yield


@contextmanager
def _defer_signals(default_handler: Handler | signal.Handlers, interrupt: bool) -> Iterator[None]:
    """Withhold a signal from `default_handler` until the block ends."""
    received_signals: list[int] = []

    def record_signal(signal_number: int, frame: FrameType | None) -> None:
        received_signals.append(signal_number)
        if interrupt and len(received_signals) == 1:  # A second interrupt would abort the cleanup.
            raise KeyboardInterrupt

    _replace_handlers(default_handler, record_signal)
    try:
        yield
    finally:
        _replace_handlers(record_signal, default_handler)
        if received_signals:
            signal.raise_signal(received_signals[0])


def _replace_handlers(
    old_handler: Handler | signal.Handlers, new_handler: Handler | signal.Handlers
) -> None:
    if current_thread() is main_thread():  # Only the main thread can set a handler.
        for signal_number in _SIGNALS:
            if signal.getsignal(signal_number) is old_handler:
                signal.signal(signal_number, new_handler)


def _release_and_terminate(signal_number: int, frame: FrameType | None) -> None:
    if signal.getsignal(signal_number) is not _release_and_terminate:
        return  # Chained from the application's handler, which decides whether to exit.
    signal.signal(signal_number, signal.SIG_DFL)
    Timer(_RELEASE_TIMEOUT_S, os.kill, [os.getpid(), signal_number]).start()
    for release, owner_pid in list(_release_callbacks.items()):
        if owner_pid == os.getpid():
            with suppress(Exception):
                release()
    signal.raise_signal(signal_number)
