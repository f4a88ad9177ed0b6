"""Benchmarks a 1920 × 1080 window, and prints each Measurement as a line of JSON."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from statistics import median
from time import monotonic

import numpy as np
from PySide6.QtCore import QEvent, QObject, Qt, QTimer

from rclab_gui.automation import open_temporary_window, run_for, run_until
from rclab_gui.views.plots import Raster
from rclab_gui.window import Window
from rclab_hw import reservoirs
from rclab_hw.arrays import Bytes
from rclab_hw.benchmarks import Measurement, measure_wall_time_s
from rclab_hw.device.connection import connect
from rclab_hw.live import Recording
from rclab_hw.live.display import DISPLAYS, Frame
from rclab_hw.reservoirs.base import Core
from rclab_hw.reservoirs.boolean.core import BooleanCore
from rclab_hw.reservoirs.boolean.design import BooleanDesign
from rclab_hw.runs.acquisition import acquire

_FULL_SPEED = -1
_FAST_LINK = "mock://?rate_mb_s=40"


class _FrameCounter(QObject):
    """Counts the paint events of a raster that show a new frame."""

    def __init__(self, window: Window, raster: Raster) -> None:
        super().__init__()
        self.count, self._central_widget = 0, window.central_widget
        self._painted_frame: Frame | None = None
        raster.viewport().installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if (
            event.type() == QEvent.Type.Paint
            and self._central_widget.frame is not self._painted_frame
        ):
            self.count, self._painted_frame = self.count + 1, self._central_widget.frame
        return False


class _NoiseCore(BooleanCore):
    """Returns noise. Like a real board, and unlike the model, it uses no host CPU time."""

    _NOISE = np.random.default_rng(0).integers(256, size=(64, 1 << 12), dtype=np.uint8)

    def acquire(self, payloads: Bytes, length: int) -> Bytes:
        return self._NOISE[np.arange(len(payloads)) % 64, : length * self._design.word_bytes]


class _NoiseDesign(BooleanDesign):
    def create_emulator(self, seed: int, options: Mapping[str, str]) -> Core:
        return _NoiseCore(self, seed, options)


def _measure_frame_rate(window: Window, raster: Raster, duration_s: float) -> float:
    run_until(window, lambda: not window.worker.is_busy)
    run_for(window, duration_s / 3)
    counter, started_s = _FrameCounter(window, raster), monotonic()
    run_for(window, duration_s)
    return counter.count / (monotonic() - started_s)


def _measure_max_stall_ms(window: Window, is_done: Callable[[], object]) -> float:
    """Return the longest interval between the ticks of a 5 ms timer, until `is_done()`."""
    ticks_s, timer = [monotonic()], QTimer(timerType=Qt.TimerType.PreciseTimer, interval=5)
    timer.timeout.connect(lambda: ticks_s.append(monotonic()))
    timer.start()
    run_until(window, is_done)
    run_for(window, 0.1)
    timer.stop()
    return 1000 * float(np.diff(ticks_s).max())


def _measure_recording_rate(window: Window, path: Path, quick: bool) -> Measurement:
    bench = window.bench
    design = _NoiseDesign(**reservoirs.design("boolean", "starter").model_dump())
    recording = Recording(path, repeats=1 if quick else 10)

    def record_without_gui() -> None:
        with connect(_FAST_LINK, design) as device:
            stimulus = DISPLAYS["images"].load_recording_stimulus(
                design, bench.state.data, None, None
            )
            acquire(device, stimulus, path, repeats=recording.repeats, force=True)

    def record_with_gui() -> None:
        window.worker.submit_call(bench.connect, _FAST_LINK)
        run_until(window, window.worker.submit_call(bench.record, recording, force=True).done)

    window.worker.submit_call(bench.streamer.stop)
    run_until(window, window.worker.submit_call(bench.use_design, design).done)
    duration_pairs_s = [
        (measure_wall_time_s(record_with_gui, 1), measure_wall_time_s(record_without_gui, 1))
        for _ in range(1 if quick else 3)
    ]
    rate, baseline_rate = (
        path.stat().st_size / 1e6 / median(times) for times in zip(*duration_pairs_s, strict=True)
    )
    description = "Window: recording through a 40 MB/s link, the reservoir replaced by noise"
    return Measurement(description, rate, "MB/s", peer="no window", peer_value=baseline_rate)


def _run_measurements(window: Window, directory: Path, quick: bool) -> Iterator[Measurement]:
    bench, submit_call, duration_s = window.bench, window.worker.submit_call, 0.5 if quick else 6
    image_raster, series_raster = (
        window.central_widget.images.raster,
        window.central_widget.series.raster,
    )

    def is_done() -> bool:
        return not (window.worker.is_busy or bench.state.training)

    run_for(window, 0.3)
    started_s = monotonic()
    submit_call(bench.start_demo, "boolean")
    stall_ms = _measure_max_stall_ms(window, lambda: bench.state.readout)
    yield Measurement("Window: first click to first prediction", monotonic() - started_s, "s")
    yield Measurement("Window: longest stall in that time", stall_ms, "ms")
    submit_call(bench.trainer.set_auto_train, False)
    submit_call(bench.streamer.set_rate_index, _FULL_SPEED)
    # The cursors stay enabled for the remaining measurements.
    window.central_widget.images.inspector.inspect_node(0)
    rate = _measure_frame_rate(window, image_raster, duration_s)
    yield Measurement(
        "Window: 64 nodes × 200 samples, 4 repeats, with predictions and cursors", rate, "frames/s"
    )

    recording = Recording(directory / "run.h5", limit=500 if quick else None)
    submit_call(bench.record, recording)
    stall_ms = _measure_max_stall_ms(window, is_done)
    yield Measurement("Window: longest stall while recording", stall_ms, "ms")
    submit_call(bench.streamer.start)
    submit_call(bench.trainer.start_training)
    stall_ms = _measure_max_stall_ms(window, is_done)
    yield Measurement("Window: longest stall while training and streaming", stall_ms, "ms")

    submit_call(
        bench.streamer.set_repeats, 1
    )  # The model cannot supply 30 images/s with 4 repeats.
    submit_call(bench.use_preset, "boolean", "starter", 2048)
    rate = _measure_frame_rate(window, image_raster, duration_s)
    yield Measurement("Window: 2,048 nodes × 200 samples, 1 repeat, with cursors", rate, "frames/s")
    submit_call(bench.use_preset, "ring", "tuned")
    run_until(window, window.central_widget.series.isVisible)
    window.central_widget.series.inspector.inspect_node(0)
    yield Measurement(
        "Window: ring of 200 nodes, with cursors",
        _measure_frame_rate(window, series_raster, duration_s),
        "frames/s",
    )
    yield _measure_recording_rate(window, recording.path, quick)


if __name__ == "__main__":
    with open_temporary_window(1920, 1080) as (window, directory):
        for measurement in _run_measurements(window, directory, quick="quick" in sys.argv):
            print(json.dumps(asdict(measurement)), flush=True)
