"""Batch sources, the stream's rate limiter, and the buffer that times its frames."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from math import ceil, inf
from time import monotonic

import numpy as np

from rclab_hw.arrays import Array, Ints
from rclab_hw.device.driver import Device
from rclab_hw.device.restarts import Restarts
from rclab_hw.device.session import RECOVERABLE_ERRORS
from rclab_hw.errors import StateLostError, UsageError
from rclab_hw.live.display import Batch, Display, Frame, Frames, Provenance
from rclab_hw.preprocessing.images import IDENTIFIER_COLUMNS
from rclab_hw.runs import Run
from rclab_hw.runs.acquisition import Stimulus
from rclab_hw.support.rows import LazyRows, Rows

_FRAME_PERIOD_S = 1 / 60
_TARGET_BATCH_S, _MAX_BATCH_S = 0.05, 0.3
_MAX_BATCH_INPUTS = 1 << 15


class Feed(ABC):
    """Cycles through a stimulus. `bounds` come from `Display.get_input_bounds`."""

    def __init__(self, source: str, stimulus: Stimulus, bounds: Ints | None) -> None:
        self.source, self.stimulus, self._bounds = source, stimulus, bounds
        self.input_count = len(stimulus.inputs) if bounds is None else len(bounds) - 1
        """The number of inputs in the stimulus."""
        self.position = 0
        """The index of the next input."""
        self.last_batch_size = 0
        """The number of inputs in the last batch."""

    @abstractmethod
    def read_batch(self, count: int) -> Batch:
        """Return the next `count` inputs, or fewer at the end of the stimulus."""

    def _advance_rows(self, count: int, is_whole_block: bool = False) -> slice:
        if is_whole_block and count > self.input_count:
            raise UsageError(
                f"The data has {self.input_count} inputs; expected at least one block of {count}. "
                "Use a longer file."
            )
        min_count = count if is_whole_block else 1
        start = self.position if self.position + min_count <= self.input_count else 0
        self.position = stop = min(start + count, self.input_count)
        self.last_batch_size = stop - start
        if self._bounds is None:
            return slice(start, stop)
        return slice(int(self._bounds[start]), int(self._bounds[stop]))


class BoardFeed(Feed):
    """Sends a stimulus through a device."""

    def __init__(
        self, device: Device, stimulus: Stimulus, bounds: Ints | None, repeats: int, on_chip: bool
    ) -> None:
        super().__init__(device.source, stimulus, bounds)
        self.device, self._repeats, self._on_chip = device, repeats, on_chip
        self._programmed_inputs: tuple[int, Array] | None = None

    def read_batch(self, count: int) -> Batch:
        device, layout = self.device, self.device.layout
        if self._bounds is not None:
            return self._read_sequences(1 if device.basic else count)
        if self._programmed_inputs and layout.stateful:  # Manual commands invalidate the state.
            self.position = 0
        self._programmed_inputs = None
        # The send command returns only the last block.
        is_whole_block = self._on_chip and layout.stateful
        rows = self._advance_rows(layout.length if is_whole_block else count, is_whole_block)
        try:
            if layout.stateful and not rows.start:
                device.reset()
            return self.run_inputs(rows.start, self.stimulus.inputs[rows])
        except (StateLostError, *RECOVERABLE_ERRORS):
            if not rows.start:
                raise
            self.position = 0
            return self.read_batch(count)

    def run_inputs(self, start: int | None, inputs: Array) -> Batch:
        """Send `inputs` through the device. `start` is their index in the stimulus, if any."""
        device, layout, repeats = self.device, self.device.layout, self._repeats
        if self._on_chip:  # Transfer only the last payload's states, for the raster.
            leading_inputs, last_payload = np.split(inputs, [len(inputs) - layout.rows_per_acquire])
            outputs = device.record(leading_inputs, predict=True)
            device.program(last_payload.tobytes())
            device.acquire()
            outputs = np.append(
                outputs, device.predict().reshape(-1, *layout.prediction.shape), axis=0
            )
            return Batch(start, inputs, self._read_last_states(), outputs)
        inputs = inputs.repeat(repeats, axis=0)
        first_row = None if start is None else start * repeats
        return Batch(first_row, inputs, device.record(inputs), repeats=repeats)

    def program_next_input(self) -> None:
        """Program the next payload. A sequence is truncated or repeated to the payload's size."""
        layout, count = self.device.layout, self.device.layout.rows_per_acquire
        rows = self._advance_rows(count if self._bounds is None else 1, is_whole_block=True)
        inputs = self.stimulus.inputs[rows][:count]
        self._programmed_inputs = rows.start, inputs
        self.device.program(np.resize(inputs, (count, *layout.input.shape)).tobytes())

    def read_record(self) -> Batch | None:
        """Read the device's record. Return it with the programmed inputs, or None if none."""
        states = self._read_last_states()
        if not self._programmed_inputs:
            return None
        start, inputs = self._programmed_inputs
        return Batch(start, inputs, states[: len(inputs)])

    def _read_sequences(self, count: int) -> Batch:
        rows = self._advance_rows(count)
        inputs = self.stimulus.inputs[rows]
        restarts = Restarts(np.asarray(self.stimulus.restarts)).get_offsets(rows.start, rows.stop)
        self.device.reset()
        states = [block.outputs for block in self.device.blocks(inputs, restarts=restarts)]
        return Batch(rows.start, inputs, np.concatenate(states))

    def _read_last_states(self) -> Array:
        return self.device.send().reshape(-1, *self.device.layout.state.shape)


class RunFeed(Feed):
    """Reads rows from a run file on demand."""

    def __init__(self, run: Run, display: Display) -> None:
        self.run, self.board_model = run, json.loads(run.attributes["board_model"])
        restart_flags = run.column("restarts")
        restarts = np.flatnonzero(() if restart_flags is None else restart_flags[:])
        names = run.columns.keys() & {"labels", "targets", "known", "values", *IDENTIFIER_COLUMNS}
        columns = {name: self._drop_repeats(name) for name in names}
        stimulus = Stimulus(self._drop_repeats("inputs"), columns, run.notes, restarts)
        super().__init__(run.source, stimulus, display.get_input_bounds(stimulus))

    def read_batch(self, count: int) -> Batch:
        run, inputs = self.run, self._advance_rows(count)
        rows = slice(inputs.start * run.repeats, inputs.stop * run.repeats)
        return Batch(rows.start, run.inputs[rows], run.states[rows], repeats=run.repeats)

    def _drop_repeats(self, name: str) -> Rows:
        column, step = self.run.columns[name], self.run.repeats
        return LazyRows(
            ceil(len(column) / step), lambda start, stop: column[start * step : stop * step : step]
        )


class RateLimiter:
    """Sizes batches to meet a target rate, and short enough for commands to run between them."""

    def __init__(self, inputs_per_s: float) -> None:
        self._inputs_per_s = inputs_per_s
        self._due_s = monotonic()
        self._max_batch_size, self._min_duration_s = 1, inf

    def get_delay_s(self) -> float:
        return max(0.0, self._due_s - monotonic())

    def get_batch_size(self) -> int:
        backlog_s = max(monotonic() - self._due_s, 0) + _FRAME_PERIOD_S
        return max(1, round(min(backlog_s * self._inputs_per_s, self._max_batch_size)))

    def record_batch(self, count: int, duration_s: float) -> float:
        """Record a batch of `count` inputs that took `duration_s`. Return the batch period."""
        self._min_duration_s = min(self._min_duration_s, duration_s)
        # A high fixed cost per batch justifies longer batches.
        allowed_s = min(max(_TARGET_BATCH_S, 10 * self._min_duration_s), _MAX_BATCH_S)
        max_count = ceil(count * allowed_s / max(duration_s, allowed_s / 4))
        self._max_batch_size = min(max_count, _MAX_BATCH_INPUTS)
        period_s = count / self._inputs_per_s
        self._due_s = max(self._due_s, monotonic() - duration_s - _TARGET_BATCH_S) + period_s
        return max(period_s, duration_s)


@dataclass
class FrameBuffer:
    """The frames of one batch, spread over `duration_s` so that the animation is smooth."""

    frames: Frames
    duration_s: float
    provenance: Provenance
    started_s: float = field(default_factory=monotonic)
    _cached_frame: tuple[int, Frame] | None = None

    def get_frame(self) -> Frame:
        """Return the frame that is due now. Frames are created only on request."""
        frame_count, create_frame = self.frames
        elapsed_fraction = (
            (monotonic() - self.started_s) / self.duration_s if self.duration_s else 1
        )
        index = min(int(elapsed_fraction * frame_count), frame_count - 1)
        if not self._cached_frame or self._cached_frame[0] != index:
            self._cached_frame = index, replace(create_frame(index), provenance=self.provenance)
        return self._cached_frame[1]
