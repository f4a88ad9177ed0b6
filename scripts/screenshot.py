"""Regenerate the GUI screenshots in docs/images: python scripts/screenshot.py [DIRECTORY]"""

import os
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np

from rclab_gui.automation import open_temporary_window, run_for, run_until
from rclab_gui.window import Window
from rclab_hw.bring_up.calibration import create_calibration_design
from rclab_hw.live import Data


def stream_demo(window: Window, kind: str, data: str, row_count: int) -> None:
    """Start the simulated board, wait for its readout, and stream until `row_count` is reached."""
    bench, submit_call = window.bench, window.worker.submit_call
    submit_call(bench.start_demo, kind)
    run_until(window, submit_call(bench.use_data, Data(data)).done)
    run_until(window, lambda: bench.state.get_readout(bench.state.design))
    submit_call(bench.streamer.set_rate_index, 3)
    run_for(window, 3)
    run_until(window, lambda: window.central_widget.frame.row >= row_count)


def draw_digit_three(window: Window) -> None:
    angles = np.radians([np.linspace(150, -90, 20), np.linspace(90, -150, 20)])
    x = 0.47 + [[0.19], [0.22]] * np.cos(angles)
    y = [[0.32], [0.67]] - [[0.17], [0.18]] * np.sin(angles)
    pad = window.central_widget.images.pad
    pad.strokes = [list(zip(x.ravel(), y.ravel(), strict=True))]
    pad.drawn.emit()
    run_until(window, lambda: window.central_widget.frame.row is None)


os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
output_directory = (
    Path(sys.argv[1]).absolute()
    if len(sys.argv) > 1
    else Path(__file__).absolute().parents[1] / "docs" / "images"
)
with open_temporary_window(1366, 768) as (window, temporary_directory), chdir(temporary_directory):
    window.set_theme("Dark")
    stream_demo(window, "boolean", "digits", 580)
    draw_digit_three(window)
    window.grab().save(str(output_directory / "gui.png"))
    window.set_theme("Light")
    window.central_widget.images.inspector.inspect_node(20)
    window.central_widget.images.raster.box.setXRange(0, 300, padding=0)
    window.central_widget.images.inspector.waveforms.snap_cursor(0, 100, lane=1)
    window.central_widget.images.inspector.waveforms.snap_cursor(1, 130, lane=0)
    run_for(window, 0.3)
    window.grab().save(str(output_directory / "gui-measure.png"))
    stream_demo(window, "ring", "channel", 8000)
    window.grab().save(str(output_directory / "gui-ring.png"))
    window.worker.submit_call(window.bench.trainer.set_auto_train, False)
    window.worker.submit_call(window.bench.use_design, create_calibration_design(30))
    window.jobs.open_job("Calibrate")
    window.jobs.resize(800, 360)
    window.jobs.start.click()
    run_until(window, lambda: window.jobs.result)
    window.jobs.grab().save(str(output_directory / "gui-jobs.png"))
