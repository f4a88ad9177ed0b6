"""The thread that runs a workbench."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import ParamSpec

from rclab_hw.live.workbench import Workbench
from rclab_hw.support.background import format_error
from rclab_hw.support.wording import OptionFormatter, format_as_argument, use_option_formatter

Arguments = ParamSpec("Arguments")
_Call = tuple[Callable[[], object], Future[object], Event]
"""A function, its result, and an event that is set when a call of its group has failed."""


class Worker:
    """Runs queued calls in order, and polls the workbench between them. Errors become notices."""

    def __init__(
        self, bench: Workbench, option_formatter: OptionFormatter = format_as_argument
    ) -> None:
        """`option_formatter` formats the option names in those notices."""
        self.bench, self._option_formatter = bench, option_formatter
        bench.store.option_formatter = option_formatter
        self._queue: SimpleQueue[_Call] = SimpleQueue()
        self._group_failure: Event | None = None
        self._last_future: Future[object] | None = None
        self._coalescing_key: tuple[object, int] | None = None
        self.call_count = 0
        """The number of calls queued so far."""
        self._is_closing = False
        self._thread = Thread(target=self._run_loop, name="rclab-bench")
        self._thread.start()

    @property
    def is_busy(self) -> bool:
        """Whether a call is queued or running."""
        return bool(self._last_future and not self._last_future.done())

    def submit_call(
        self, call: Callable[Arguments, object], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[object]:
        """Queue a call. The future holds its result, or None if it failed."""
        return self._enqueue_call(partial(call, *args, **kwargs), self._group_failure or Event())

    def create_callback(
        self, call: Callable[..., object], **kwargs: object
    ) -> Callable[..., object]:
        """Return a callback that submits `call` with the callback's arguments and `kwargs`."""
        return lambda *args: self.submit_call(call, *args, **kwargs)

    def run_inline(self, call: Callable[[], object]) -> None:
        """Run `call` now on the calling thread. It must not modify the workbench."""
        with use_option_formatter(self._option_formatter):
            self._run_call(call, Event())

    def submit_coalesced(self, control: object, call: Callable[..., object], *args: object) -> None:
        """Submit `call`, and cancel the previous call from `control` if it is last in the queue."""
        if self._last_future and self._coalescing_key == (control, self.call_count):
            self._last_future.cancel()
        self.submit_call(call, *args)
        self._coalescing_key = control, self.call_count

    @contextmanager
    def group_calls(self) -> Iterator[None]:
        """Group the calls submitted in this block: after one fails, the rest are skipped."""
        outer_failure_event, self._group_failure = (
            self._group_failure,
            self._group_failure or Event(),
        )
        try:
            yield
        finally:
            self._group_failure = outer_failure_event

    def stop_acquisition(self) -> None:
        """Stop the stream or the recording."""
        if self.bench.state.recording:
            self._interrupt_recording()
        self._enqueue_call(self.bench.streamer.stop, Event())

    def cancel_training(self) -> None:
        """Cancel the training immediately, even if a recording blocks the worker thread."""
        state = self.bench.state
        if state.training:
            state.training.work.cancel()
        if state.is_auto_recording:
            self._interrupt_recording()
        self._enqueue_call(self.bench.trainer.cancel_training, Event())

    def close(self) -> None:
        """Interrupt any recording, finish the queued calls, and release the device."""
        self._is_closing = True
        self.bench.recorder.interrupt.set()
        self._thread.join()

    def _interrupt_recording(self) -> None:
        self.bench.recorder.interrupt.set()
        self._enqueue_call(self.bench.recorder.interrupt.clear, Event())

    def _enqueue_call(self, call: Callable[[], object], failure_event: Event) -> Future[object]:
        self._last_future, self.call_count = Future(), self.call_count + 1
        self._queue.put((call, self._last_future, failure_event))
        return self._last_future

    def _run_loop(self) -> None:
        timeout_s = 0.0
        with self.bench, use_option_formatter(self._option_formatter):
            while not (self._is_closing and self._queue.empty()):
                with suppress(Empty):
                    call, future, failure_event = self._queue.get(timeout=timeout_s)
                    if future.set_running_or_notify_cancel():
                        future.set_result(self._run_call(call, failure_event))
                if self._queue.empty() and not self._is_closing:
                    self._run_call(self.bench.poll_components, Event())
                timeout_s = self.bench.get_poll_timeout_s()

    def _run_call(self, call: Callable[[], object], failure_event: Event) -> object:
        try:
            return None if failure_event.is_set() else call()
        except Exception as error:  # The thread must survive unexpected errors too.
            self.bench.store.post_message("error", format_error(error))
            failure_event.set()
            return None
