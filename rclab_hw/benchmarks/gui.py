"""GUI latency and frame rate. Qt runs in a subprocess, so that this package never imports it."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator

from rclab_hw.benchmarks import Measurement
from rclab_hw.errors import ToolError


def run_suite(quick: bool) -> Iterator[Measurement]:
    """Render offscreen, unless QT_QPA_PLATFORM selects another platform."""
    process = subprocess.run(
        [sys.executable, "-m", "rclab_gui.timing", *(["quick"] if quick else [])],
        env={"QT_QPA_PLATFORM": "offscreen", **os.environ},
        capture_output=True,
        text=True,
    )
    if process.returncode:
        last_line = process.stderr.strip().rpartition("\n")[2]
        raise ToolError(f"The GUI benchmark exited with status {process.returncode}: {last_line}")
    for line in process.stdout.splitlines():
        yield Measurement(**json.loads(line))
