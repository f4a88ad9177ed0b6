"""Running a job in a subprocess, so that it does not block the GUI and can be cancelled."""

import logging
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from threading import Thread
from typing import Any

from rclab_hw.errors import RclabError
from rclab_hw.support.wording import OptionFormatter, use_option_formatter

_CHILD = "from rclab_hw.support.background import _run_child; _run_child()"
_TERMINATE_TIMEOUT_S = 6.0  # Time for the child to release a device before SIGKILL.


class BackgroundJob:
    """A running call of `work(progress=...)`. `work` and the formatter must be picklable."""

    def __init__(self, work: Callable[..., Any], option_formatter: OptionFormatter) -> None:
        self.progress = ("Starting", 0, 0)
        self.stages: list[str] = []
        """The names of the stages reported so far."""
        self.result: Future[Any] = Future()
        request = pickle.dumps((work, option_formatter))
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _CHILD],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            process_group=0,  # Only the parent handles Ctrl-C.
        )
        self._listener = Thread(target=self._read_messages, args=[request], name="rclab-background")
        self._listener.start()

    def cancel(self) -> None:
        """Terminate the process group and wait for it to exit. Any thread may call this."""
        # After the process is reaped, its PID may be reused.
        if self.result.cancel() and self._process.returncode is None and hasattr(os, "killpg"):
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGTERM)
            self._listener.join(_TERMINATE_TIMEOUT_S)
        self._process.kill()
        self._listener.join()

    def _read_messages(self, request: bytes) -> None:
        try:
            message_type, value = self._wait_for_result(request)
        except (OSError, EOFError, pickle.UnpicklingError):
            message_type = "error"
            value = "The job exited without a result, possibly out of memory. Reduce its size."
        except Exception as error:  # Unpickling imports the result's classes, which can raise.
            message_type, value = "error", format_error(error)
        if not self.result.set_running_or_notify_cancel():
            return
        if message_type == "error":
            self.result.set_exception(RclabError(value))
        else:
            self.result.set_result(value)

    def _wait_for_result(self, request: bytes) -> tuple[str, Any]:
        with self._process as process:
            assert process.stdin and process.stdout
            process.stdin.write(request)
            process.stdin.close()
            while (message := pickle.load(process.stdout))[0] == "progress":
                self.progress = message[1]
                if self.progress[0] not in self.stages:
                    self.stages.append(self.progress[0])
        return message[0], message[1]


def _run_child() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    sys.stdout = sys.stderr  # stdout is reserved for the pickled messages.

    def send_message(message_type: str, value: object) -> None:
        replies.write(pickle.dumps((message_type, value)))
        replies.flush()

    if hasattr(os, "nice"):
        os.nice(5)  # The GUI and the link have priority.
    work, option_formatter = pickle.load(sys.stdin.buffer)
    try:
        with use_option_formatter(option_formatter):
            send_message(
                "result", work(progress=lambda *arguments: send_message("progress", arguments))
            )
    except Exception as error:
        send_message("error", format_error(error))


def format_error(error: Exception) -> str:
    """Return the message to show for `error`. Log the traceback of an unexpected one."""
    if isinstance(error, RclabError):
        return str(error)
    logging.getLogger("rclab_hw").error("Unexpected error", exc_info=error)
    return f"rclab failed: {error!r}. Please report it; the terminal has the details."
