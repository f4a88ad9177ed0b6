"""The workbench: its components, and the actions that involve several of them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

from rclab_hw import reservoirs, workflows
from rclab_hw.errors import RclabError, UsageError
from rclab_hw.live import designs, overwrite_protection, settings
from rclab_hw.live.connection import Connection
from rclab_hw.live.display import DISPLAYS, Frame, infer_task, list_built_in_data, list_tasks
from rclab_hw.live.job_runner import JobRunner
from rclab_hw.live.recording import Recorder, find_recorded_data, read_recording_options
from rclab_hw.live.state import Data, JobResult, Preset, Readout, Recording, State
from rclab_hw.live.store import StateStore
from rclab_hw.live.streaming import Streamer
from rclab_hw.live.training import Trainer
from rclab_hw.reservoirs.base import Design, SeriesDesign
from rclab_hw.runs import open_run

_IDLE_POLL_INTERVAL_S = 0.05


class Workbench:
    """An interactive session with one design, one data selection and one device.

    Call it from one thread, and call `poll_components` regularly, or pass it to a `Worker`.
    """

    def __init__(self, state: State | None = None) -> None:
        """`state` is the initial state, as `settings.deserialize_state` returns it."""
        self.store = StateStore(state or settings.deserialize_state(""))
        self.connection = Connection(self.store)
        self.streamer = Streamer(self.store, self.connection)
        self.recorder = Recorder(self.store, self.connection, self.streamer)
        self.trainer = Trainer(self.store, self.streamer, self.recorder)
        self.job_runner = JobRunner(self.store, self.connection)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.trainer.close()
        self.job_runner.cancel_job()
        self.streamer.close_replay()
        self.connection.close()

    @property
    def state(self) -> State:
        return self.store.state

    def frame(self) -> Frame | None:
        """Return the current frame. Any thread may call this."""
        return self.streamer.get_frame()

    def single(self) -> None:
        """Stop, then acquire one image, one sequence or one block of steps."""
        self.streamer.acquire_single()

    def record(self, recording: Recording, *, resume: bool = False, force: bool = False) -> None:
        """Record the selected data to `recording.path`."""
        self.recorder.record(recording, resume=resume, force=force)

    def poll_components(self) -> None:
        """Read the stream's next batch, and start or finish a training, if they are due."""
        self.streamer.poll_stream()
        self.trainer.poll_training()

    def get_poll_timeout_s(self) -> float:
        """Return the maximum delay before the next `poll_components`."""
        return min(self.streamer.get_delay_s(), _IDLE_POLL_INTERVAL_S)

    def connect(self, url: str, *, basic: bool = False) -> None:
        """Connect to `url` with the edited design, and resume an interrupted recording."""
        if url.strip() != self.state.url:  # Automatic training could take hours on rtl://.
            self.store.update(auto_train=False)
        design = self.state.edited_design
        self.connection.close()
        self.streamer.close_replay()
        self.connection.open(url, design, basic=basic)
        self._activate_design(design)
        if recording := self.state.interrupted:
            self.record(recording, resume=True)

    def start_demo(self, kind: str) -> None:
        """Stream through a simulated board, and train a readout automatically.

        The design is the last one of that `kind`, or else the kind's first preset.
        """
        self.connection.close()
        self.streamer.close_replay()
        self.store.update(interrupted=None)
        if self.state.edited_design.kind != kind:
            if self.state.previous_design and self.state.previous_design[0].kind == kind:
                self.use_design(*self.state.previous_design)
            else:
                self.use_preset(kind, reservoirs.KINDS[kind].get_presets()[0])
        self.connect("mock://")
        self.trainer.set_auto_train(True)
        self.streamer.start()

    def use_design(self, design: Design, preset: Preset | None = None) -> None:
        """Load `design`, or rebuild a simulated board. If it needs a new build, it is a draft."""
        if design.kind != self.state.edited_design.kind:
            self.store.update(previous_design=(self.state.edited_design, self.state.preset))
        self.store.update(preset=preset)
        state = self.state
        if state.identity in (None, design.identity):
            self._activate_design(design)
            return
        self.store.update(draft=design)
        if not state.has_fixed_build:
            self.connect(state.url, basic=state.basic)
            self.store.update(running=state.running)

    def use_preset(self, kind: str, preset: str, nodes: int | None = None) -> None:
        self.use_design(reservoirs.design(kind, preset, nodes=nodes), (kind, preset))

    def tune(self, values: Mapping[str, float]) -> None:
        """Set the design's tunable parameters to `values`, by name."""
        self.use_design(designs.tune_design(self.state.edited_design, values), self.state.preset)

    def resize_design(self, nodes: int | None = None, inputs: int | None = None) -> None:
        """Regenerate the design's preset with `nodes` and `inputs`, keeping tuned parameters."""
        design, preset = self.state.edited_design, self.state.preset
        if not preset:
            raise UsageError("A design from a file cannot be resized. Select a preset first.")
        self.use_design(designs.resize_design(design, preset, nodes, inputs), preset)

    def open_design(self, path: Path) -> None:
        self.use_design(reservoirs.load_design(path))
        self.store.add_recent_file("design", path)

    def save_design(self, path: Path, *, force: bool = False) -> None:
        overwrite_protection.validate_overwrite(path, "design")
        self.state.edited_design.save(path, force=force)
        self.store.add_recent_file("design", path)
        self.store.post_message("info", f"Saved {path}.")

    def choose_data(self, data: Data) -> None:
        """Call `use_data`, with a file's first signal columns for any inputs that are not named.

        The selection persists if those columns are invalid, so that the user can change them.
        """
        try:
            self.use_data(self._complete_columns(infer_task(self.state.design, data)))
        except RclabError:
            self.store.update(rejected_data=data)
            raise

    def use_data(self, data: Data) -> None:
        """Select the data to stream and record."""
        design = self.state.design
        data = infer_task(design, data)
        new_state = replace(self.state, data=data, replay=None)
        readout = new_state.get_readout(design)
        stimulus = DISPLAYS[new_state.task].load_live_stimulus(design, data, readout, None)
        if data != self.state.data:
            self._invalidate_data()
        self.store.update(data=data, rejected_data=None)
        self.streamer.set_stimulus(stimulus)
        if isinstance(data.origin, Path):
            self.store.add_recent_file("data", data.origin)
        self.streamer.restart_stream()

    def open_run(self, path: Path) -> None:
        """Replay the run at `path`. With no device connected, also use its design."""
        replay = self.streamer.open_replay(path)
        self.store.update(last_run=path, last_run_design=replay.design)
        if not self.connection.device and replay.design != self.state.design:
            self.use_design(replay.design)
        self.store.add_recent_file("run", path)
        first_full_frame = DISPLAYS[replay.task].monitor.context_rows
        self.streamer.seek_replay(min(first_full_frame, replay.rows - 1))

    def resume_run(self, path: Path) -> None:
        """Complete the run at `path`, with the design, data and options that it stores."""
        with open_run(path) as run:
            with self.streamer.defer_refresh():
                if run.design != self.state.edited_design:
                    self.use_design(run.design)
                self.connection.validate_device(self.state.url)
                self.choose_data(find_recorded_data(run, self.state))
            recording = read_recording_options(run, path, self.state)
        self.record(recording, resume=True)

    def open_model(self, path: Path) -> None:
        """Use the model at `path`, and its design."""
        self.use_readout(Readout(workflows.load_model(path), file=path))
        self.store.add_recent_file("model", path)

    def use_readout(self, readout: Readout) -> None:
        """Use `readout`, such as one of `state.readouts`, and its design."""
        with self.streamer.defer_refresh():
            self.trainer.activate_readout(readout)
            if readout.model.design != self.state.edited_design:
                self.use_design(readout.model.design)
            state, task = self.state, readout.model.task
            if task != state.task and task in list_tasks(state.design) and not state.replay:
                self.use_data(Data(list_built_in_data(task)[0]))

    def apply_job_result(self, result: JobResult) -> None:
        """Use `result.design`, and connect to `result.url`, if they are set."""
        self.streamer.close_replay()
        if result.url:
            self.connection.close()
        if result.design and result.design != self.state.edited_design:
            self.use_design(result.design)
        if result.url:
            self.connect(result.url)
            self.single()

    def _activate_design(self, design: Design) -> None:
        previous_design, display = self.state.design, DISPLAYS[self.state.task]
        if design != previous_design:
            self._cancel_pending_work()
            if not (self.connection.device or self.state.replay):
                self.streamer.clear_frame()
        if self.state.task not in list_tasks(design):
            self.store.update(
                data=Data(list_built_in_data(*list_tasks(design))[0]), rejected_data=None
            )
            self.streamer.clear_probe()
            self.streamer.set_stimulus(None)
        elif display.get_encoding_key(design) != display.get_encoding_key(previous_design):
            self.streamer.set_stimulus(None)
        self.store.update(design=design, draft=None)
        self.trainer.schedule_auto_train()
        columns = self.state.data.column
        input_count = design.inputs if isinstance(design, SeriesDesign) else 0
        if isinstance(columns, tuple) and len(columns) != input_count:
            with suppress(RclabError):  # The next read of the file reports the error.
                self._complete_columns(self.state.data)
        self.streamer.restart_stream()

    def _complete_columns(self, data: Data) -> Data:
        """Select and return `data` with a named column for each of the design's inputs."""
        display = DISPLAYS[replace(self.state, data=data).task]
        if not (preview := display.load_preview(self.state.design, data)):
            return data
        if preview.data != self.state.data:
            self._invalidate_data()
        self.store.update(data=preview.data, preview=preview)
        return preview.data

    def _invalidate_data(self) -> None:
        """Discard everything derived from the data that is being replaced."""
        self.streamer.set_stimulus(None)
        self._cancel_pending_work()
        self.trainer.schedule_auto_train()
        if self.state.readout and self.state.readout.automatic:
            self.store.update(readout=None)

    def _cancel_pending_work(self) -> None:
        """Cancel the automatic training and resumption for the previous design or data."""
        self.store.update(interrupted=None)
        if self.state.training and self.state.training.automatic:
            self.trainer.cancel_training()
