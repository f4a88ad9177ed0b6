"""Running one job at a time in a background process."""

from functools import partial
from typing import Any

from rclab_hw.errors import UsageError
from rclab_hw.live.connection import Connection
from rclab_hw.live.jobs import JOBS, JobContext, format_job_option
from rclab_hw.live.store import StateStore
from rclab_hw.support.background import BackgroundJob


class JobRunner:
    def __init__(self, store: StateStore, connection: Connection) -> None:
        self._store, self._connection = store, connection

    def start_job(self, name: str, url: str = "", **options: Any) -> BackgroundJob:
        """Start `JOBS[name]` with `options`, which are fields of that job.

        `url` defaults to the connected device's. A real board is released if the job needs it.
        """
        state = self._store.state
        if state.has_job_running:
            raise UsageError("Another job is running. Wait for it, or cancel it.")
        context = JobContext.from_state(state, url.strip() or state.url)
        job = JOBS[name].from_options(context.design, options)
        if job.requires_device and state.source == "board":
            self._connection.close()
        option_formatter = partial(format_job_option, self._store.option_formatter)
        process = BackgroundJob(partial(job.run, context), option_formatter)
        self._store.update(job=(name, process))
        return process

    def cancel_job(self) -> None:
        """Cancel the latest job. Any thread may call this."""
        if job := self._store.state.job:
            _, process = job
            process.cancel()
