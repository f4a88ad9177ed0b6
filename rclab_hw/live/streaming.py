"""Streaming batches from a device or a run file, and turning them into frames."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from math import inf
from pathlib import Path
from time import monotonic
from typing import Any

from rclab_hw.arrays import Array
from rclab_hw.device.duplex import protocol_log
from rclab_hw.errors import RclabError, UsageError
from rclab_hw.live.connection import Connection
from rclab_hw.live.display import DISPLAYS, Batch, Frame, Monitor, Provenance
from rclab_hw.live.feeds import BoardFeed, Feed, FrameBuffer, RateLimiter, RunFeed
from rclab_hw.live.link_monitor import RateMeter, Rates
from rclab_hw.live.state import Replay
from rclab_hw.live.store import StateStore
from rclab_hw.runs import open_run
from rclab_hw.runs.acquisition import Stimulus
from rclab_hw.tasks import resolve_task_name


class Streamer:
    """Reads from the open run file, or else from the device.

    Call it from the workbench's thread. Any thread may call `get_frame` and `get_rates`.
    """

    def __init__(self, store: StateStore, connection: Connection) -> None:
        self._store, self._connection = store, connection
        self._stimulus: Stimulus | None = None
        self._board_feed: BoardFeed | None = None
        self._run_feed: RunFeed | None = None
        self._monitor: Monitor | None = None
        self._frame_buffer: FrameBuffer | None = None
        self._probe_encoder: Callable[[Any], Array] | None = None
        self._rate_limiter = RateLimiter(inf)
        self._rate_meter, self._input_count = RateMeter(), 0
        self._is_refresh_deferred = False

    def get_frame(self) -> Frame | None:
        """Return the frame that is due. It is the same object until the next one is due."""
        frame_buffer = self._frame_buffer
        return frame_buffer.get_frame() if frame_buffer else None

    def get_rates(self) -> Rates | None:
        """Return the link's throughput over the last few calls, or None if disconnected."""
        device = self._connection.device
        return (
            self._rate_meter.measure_rates(device.counters, self._input_count) if device else None
        )

    def get_delay_s(self) -> float:
        """Return the time until the next batch is due, which is infinite while stopped."""
        return self._rate_limiter.get_delay_s() if self._store.state.running else inf

    def start(self) -> None:
        """Start streaming. Each `poll_stream` then reads a batch if one is due."""
        self._get_feed()
        self._reset_rate_limiter()
        self._store.update(running=True)

    def stop(self) -> None:
        """Stop streaming, and show the newest frame."""
        self._store.update(running=False)
        if self._frame_buffer:
            self._frame_buffer = replace(self._frame_buffer, duration_s=0)

    def poll_stream(self) -> None:
        """Read and publish the next batch if it is due. An error stops the stream."""
        if self.get_delay_s():
            return
        try:
            with self._connection.close_on_disconnect():
                feed, start_s = self._get_feed(), monotonic()
                batch = feed.read_batch(self._rate_limiter.get_batch_size())
        except BaseException:
            self._store.update(running=False)
            raise
        self.publish_batch(
            batch, self._rate_limiter.record_batch(feed.last_batch_size, monotonic() - start_s)
        )

    def acquire_single(self) -> None:
        """Stop, then acquire one image, one sequence or one block of steps."""
        self.stop()
        state = self._store.state
        is_continuous = DISPLAYS[state.displayed_task].is_continuous
        input_count = state.displayed_design.identity.max_length if is_continuous else 1
        with self._connection.close_on_disconnect():
            self.publish_batch(self._get_feed().read_batch(input_count))

    def probe_device(self, encode: Callable[[Any], Array]) -> None:
        """Stop, then show the device's response to the inputs `encode(design)`."""
        if self._store.state.replay:
            raise UsageError("A run file is open. Close it to send inputs to the board.")
        self.stop()
        with self._connection.close_on_disconnect():
            batch = self._get_board_feed().run_inputs(None, encode(self._store.state.design))
            self.publish_batch(batch, is_scored=False)
        self._probe_encoder = encode

    def send_command(self, name: str) -> None:
        """Stop, then send the basic command `name`: program, acquire, send or reset."""
        self.stop()
        with self._connection.close_on_disconnect():
            feed, device = self._get_board_feed(), self._connection.require_device()
            self.close_replay()
            protocol_log.debug(name)
            commands = {
                "program": feed.program_next_input,
                "acquire": device.acquire,
                "reset": device.reset,
            }
            if name in commands:
                commands[name]()
            elif batch := feed.read_record():
                self.publish_batch(batch, is_scored=False)

    def set_repeats(self, repeats: int) -> None:
        self._store.update(repeats=repeats)
        self.restart_stream()

    def set_rate_index(self, rate_index: int) -> None:
        """Select the rate at index `rate_index` of the display's rates."""
        self._store.update(rate_index=rate_index)
        self._reset_rate_limiter()

    def open_replay(self, path: Path) -> Replay:
        """Stream from the run file at `path` instead of the device."""
        run = open_run(path)
        try:
            run.validate_has_records()
            task = resolve_task_name(run.design, run.notes.get("task"))
            feed = RunFeed(run, DISPLAYS[task])
        except RclabError:
            run.close()
            raise
        self.close_replay()
        self._run_feed, self._monitor = feed, None
        schema = run.schema.to_dict()
        replay = Replay(path, feed.input_count, run.source, run.build, run.design, task, schema)
        self._store.update(replay=replay, running=False)
        return replay

    def seek_replay(self, position: int) -> None:
        """Show the input at index `position` of the open run."""
        if feed := self._run_feed:
            self._monitor = None
            feed.position = max(0, position - self._get_monitor().context_rows)
            self.publish_batch(feed.read_batch(position + 1 - feed.position), is_scored=False)

    def close_replay(self) -> None:
        if feed := self._run_feed:
            self._run_feed = self._monitor = self._frame_buffer = None
            self._store.update(replay=None, running=False)
            feed.run.close()

    def set_stimulus(self, stimulus: Stimulus | None) -> None:
        """Cache the stimulus of the selected data. With None, it is reloaded when needed."""
        self._stimulus, self._board_feed, self._monitor = stimulus, None, None
        self._store.update(data_schema=stimulus.notes.get("schema", {}) if stimulus else {})

    def clear_probe(self) -> None:
        self._probe_encoder = None

    def clear_frame(self) -> None:
        self._frame_buffer = None

    def restart_stream(self) -> None:
        """Reset the feed and the running score. If stopped, reacquire the displayed input."""
        self._board_feed = self._monitor = None
        self._reset_rate_limiter()
        state = self._store.state
        if state.running or self._is_refresh_deferred or not (frame := self.get_frame()):
            return
        if self._run_feed:
            self.seek_replay(frame.row or 0)
        elif self._connection.device and self._probe_encoder:
            self.probe_device(self._probe_encoder)
        elif self._connection.device:
            is_continuous = DISPLAYS[state.task].is_continuous
            self._get_board_feed().position = 0 if is_continuous else frame.row or 0
            self.acquire_single()

    @contextmanager
    def defer_refresh(self) -> Iterator[None]:
        """Reacquire only after the block, within which the design and data may be incompatible."""
        self._is_refresh_deferred = True
        try:
            yield
        finally:
            self._is_refresh_deferred = False
        self.restart_stream()

    @contextmanager
    def suspend_feed(self, monitor: Monitor | None) -> Iterator[None]:
        """Suspend the feed during a recording, whose batches `monitor` converts to frames."""
        self._board_feed, self._monitor = None, monitor
        try:
            yield
        finally:
            self._monitor = None

    def publish_batch(self, batch: Batch, duration_s: float = 0, *, is_scored: bool = True) -> None:
        """Make the frames of `batch` available, spread over `duration_s`."""
        self._probe_encoder = None
        self._input_count += len(batch.inputs)
        frames = self._get_monitor().process_batch(batch, is_scored=is_scored)
        frame_count, _ = frames
        if frame_count:
            self._frame_buffer = FrameBuffer(frames, duration_s, self._get_provenance())

    def _get_provenance(self) -> Provenance:
        state = self._store.state
        board_model = (self._run_feed or self._connection).board_model
        build = (state.replay or state).build
        return Provenance(state.origin, state.displayed_design, build, board_model)

    def _reset_rate_limiter(self) -> None:
        state = self._store.state
        self._rate_limiter = RateLimiter(
            DISPLAYS[state.displayed_task].input_rates[state.rate_index]
        )

    def _get_feed(self) -> Feed:
        return self._run_feed or self._get_board_feed()

    def _get_board_feed(self) -> BoardFeed:
        device = self._connection.require_device()
        if self._board_feed and self._board_feed.device is device:
            return self._board_feed
        state = self._store.state
        display, readout = DISPLAYS[state.task], state.get_readout(state.design)
        chip_readout = readout.model.chip_configuration() if readout and state.on_chip else None
        stimulus = display.load_live_stimulus(state.design, state.data, readout, self._stimulus)
        if stimulus is not self._stimulus:
            self.set_stimulus(stimulus)
        bounds = display.get_input_bounds(stimulus)
        with self._connection.close_on_disconnect():
            device.load(state.design, readout=chip_readout)
        repeats = state.repeats if "repeats" in display.options else 1
        self._board_feed = BoardFeed(device, stimulus, bounds, repeats, bool(chip_readout))
        return self._board_feed

    def _get_monitor(self) -> Monitor:
        if not self._monitor:
            feed, state = self._get_feed(), self._store.state
            design, display = state.displayed_design, DISPLAYS[state.displayed_task]
            readout = state.get_readout(design)
            self._monitor = display.monitor(design, feed.source, feed.stimulus, readout)
        return self._monitor
