import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import rclab_hw
from rclab_hw.cli import output
from rclab_hw.tasks.benchmarks import mackey_glass

_LIST_IMPORTS_SCRIPT = """
import atexit, sys
from rclab_hw.cli import main
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
main()
"""


def test_short_series_imports_no_heavy_library_and_matches_numba(tmp_path):
    # Short enough to stay in NumPy even with the smallest blocks, as on a busy machine.
    # This imports numba in the test process.
    np.savetxt(tmp_path / "series.txt", mackey_glass(3_000))
    (ring := rclab_hw.design("ring", "tuned")).save(tmp_path / "ring.json")
    for command in (
        "acquire ring.json --data series.txt --device mock:// -o run.h5",
        "train run.h5 -o model.h5",
        "predict model.h5 --data series.txt --device mock:// --on-chip",
    ):
        arguments = [sys.executable, "-c", _LIST_IMPORTS_SCRIPT, *command.split(), "--json"]
        process = subprocess.run(
            arguments, cwd=tmp_path, capture_output=True, text=True, check=True
        )
        assert not {"numba", "scipy", "pandas", "PIL", "rich"} & set(process.stderr.split())
    with (
        rclab_hw.open_run(tmp_path / "run.h5") as run,
        rclab_hw.connect("mock://", ring) as board,
    ):
        np.testing.assert_array_equal(run.states[:], board.record(run.inputs[:]))
    compiled = rclab_hw.predict(tmp_path / "model.h5", tmp_path / "series.txt", "mock://")
    assert json.loads(process.stdout)["rmse"] == pytest.approx(compiled.report["rmse"], rel=1e-9)


def test_delayed_progress_bar_shows_latest_earlier_update(monkeypatch):
    displayed, timers = [], []

    class ManualTimer:
        def __init__(self, _, function):
            timers.append(function)

        start = cancel = join = lambda self: None

    monkeypatch.setattr(output, "Timer", ManualTimer)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(
        "rclab_hw.cli.progress.ProgressDisplay.report", lambda _, *stage: displayed.append(stage)
    )
    with output.open_progress_bar() as progress:
        progress("Reading", 0, 2)
        progress("Training", 0, 1)
        assert not displayed
        timers[0]()
        progress("Training", 1, 1)
    assert displayed == [("Training", 0, 1), ("Training", 1, 1)]


def test_progress_log_is_rate_limited_and_skips_repeats(monkeypatch, capsys):
    clock = SimpleNamespace(now_s=0)
    monkeypatch.setattr(output, "monotonic", lambda: clock.now_s)
    with output.open_progress_bar() as progress:
        for clock.now_s, done in ((1, 1), (6, 2), (7, 3), (20, 2), (21, 4)):
            progress("Placing", done, 9)
    assert capsys.readouterr().err == "Placing: 2/9\nPlacing: 4/9\n"
