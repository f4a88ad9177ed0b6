"""Recording the selected data to a run file, and recovering a run's settings to resume it."""

from dataclasses import replace
from pathlib import Path
from threading import Event
from time import monotonic

from rclab_hw.device.pipeline import Block
from rclab_hw.errors import DataError, LinkError
from rclab_hw.live import overwrite_protection
from rclab_hw.live.connection import Connection
from rclab_hw.live.display import DISPLAYS, Batch
from rclab_hw.live.state import Data, Recording, State
from rclab_hw.live.store import StateStore
from rclab_hw.live.streaming import Streamer
from rclab_hw.runs import Run
from rclab_hw.runs.acquisition import acquire
from rclab_hw.tasks import resolve_task_name


class _InterruptedError(Exception):
    pass


class Recorder:
    """Records on the workbench's thread, and publishes each block to the streamer."""

    def __init__(self, store: StateStore, connection: Connection, streamer: Streamer) -> None:
        self._store, self._connection, self._streamer = store, connection, streamer
        self.progress = (0, 0)
        """The recorded and the planned row count of the latest recording."""
        self.interrupt = Event()
        """While this is set, a recording ends after its current block. Any thread may set it."""

    def record(self, recording: Recording, *, resume: bool, force: bool) -> None:
        """Record to `recording.path`. After a LinkError, `state.interrupted` is `recording`."""
        store, path = self._store, recording.path
        if force and not resume:
            overwrite_protection.validate_overwrite(path, "run")
        self._streamer.close_replay()
        store.update(running=False, recording=recording, interrupted=None)
        try:
            if self.acquire_run(recording, resume=resume, force=force, is_displayed=True):
                store.update(finished=recording)
                store.post_message("info", f"Recorded {self.progress[0]:,} rows to {path.name}.")
            else:
                progress = self._format_progress(path)
                store.post_message("warning", f"Stopped. {progress} Record again to resume it.")
        except LinkError as error:
            self._connection.close()
            store.update(interrupted=recording)
            raise type(error)(
                f"{error.__cause__ or error}\n{self._format_progress(path)} Reconnect to resume it."
            ) from error
        finally:
            self._register_run(path)
            self._streamer.stop()
            store.update(recording=None)

    def acquire_run(
        self, recording: Recording, *, resume: bool, force: bool, is_displayed: bool
    ) -> bool:
        """Write the run file. Return False if `interrupt` ended it early."""
        self.progress = (0, 0)
        device, state = self._connection.require_device(), self._store.state
        design, display = state.design, DISPLAYS[state.task]
        stimulus = display.load_recording_stimulus(
            design, state.data, recording.split, recording.limit
        )
        repeats, last_block_s = recording.repeats, monotonic()
        monitor = None
        if is_displayed:
            monitor = display.monitor(design, device.source, stimulus, state.get_readout(design))

        def publish_block(block: Block) -> None:
            nonlocal last_block_s
            batch = Batch(block.start, block.inputs, block.outputs, repeats=repeats)
            self._streamer.publish_batch(batch, monotonic() - last_block_s, is_scored=False)
            last_block_s = monotonic()

        try:
            with self._streamer.suspend_feed(monitor), self._connection.close_on_disconnect():
                device.load(design, length=recording.samples)
                acquire(
                    device,
                    stimulus,
                    recording.path,
                    repeats=repeats,
                    resume=resume,
                    force=force,
                    progress=self._update_progress,
                    on_block=publish_block if is_displayed else None,
                )
        except _InterruptedError:
            return False
        return True

    def _update_progress(self, stage: str, done: int, total: int) -> None:
        self.progress = (done, total)
        if self.interrupt.is_set() and done < total:
            raise _InterruptedError

    def _register_run(self, path: Path) -> None:
        """Make the run at `path` the one to train on, if it has any rows."""
        row_count, planned_row_count = self.progress
        if row_count:
            self._store.update(
                last_run=path,
                last_run_design=self._store.state.design,
                unfinished=path if row_count < planned_row_count else None,
            )
            self._store.add_recent_file("run", path)

    def _format_progress(self, path: Path) -> str:
        row_count, planned_row_count = self.progress
        return f"{path.name} contains {row_count:,} of {planned_row_count:,} rows."


def find_recorded_data(run: Run, state: State) -> Data:
    """Return the data that `run` was recorded from.

    A run stores its data file's name but not its directory. Resuming verifies the contents.
    """
    if "built_in" in run.notes:
        return Data(run.notes["built_in"]["name"])
    if "data" not in run.notes:
        return state.data
    name = run.notes["data"]
    recent_paths = [path for _, path in state.recent]
    for path in (state.data.origin, *recent_paths, run.path.parent / name):
        if isinstance(path, Path) and path.name == name and path.exists():
            task = resolve_task_name(run.design, run.notes.get("task"))
            data = replace(DISPLAYS[task].get_recorded_data(run, path), task=task)
            # A run does not store the column role options, but the settings do.
            return replace(data, roles=state.data.roles) if path == state.data.origin else data
    raise DataError(f"{run.path.name} was recorded from {name}. Select that file as the data.")


def read_recording_options(run: Run, path: Path, state: State) -> Recording:
    """Return the options with which `run`, stored at `path`, was started from `state.data`."""
    split = run.notes.get("built_in", run.notes).get("split")
    planned_row_count = int(run.attributes["planned_rows"])
    full_stimulus = DISPLAYS[state.task].load_recording_stimulus(
        run.design, state.data, split, None
    )
    limit = None
    if planned_row_count != len(full_stimulus.inputs) * run.repeats:
        limit = run.notes.get("sequences", planned_row_count // run.repeats)
    length = int(run.attributes["length"])
    samples = None if length == run.design.identity.max_length else length
    return Recording(path, split, limit, samples, run.repeats)
