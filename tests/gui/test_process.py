"""The GUI as a process: startup, shutdown and persistent settings."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from PySide6.QtWidgets import QScrollArea

import rclab_hw
from rclab_gui import theme

RECORDING_WINDOW = """
import sys
from pathlib import Path
from PySide6.QtCore import QTimer
from rclab_gui.window import Window
from rclab_hw.cli import main
from rclab_hw.live import Recording

def apply_arguments(window, *arguments, start=Window.apply_arguments):
    start(window, *arguments)
    window.worker.submit_call(window.bench.record, Recording(Path("run.h5"), "test", repeats=1000))
    timer = QTimer(window, interval=20)
    timer.timeout.connect(lambda: window.bench.recorder.progress[0] and print(flush=True))
    timer.start()

Window.apply_arguments = apply_arguments
sys.argv[1:] = ["gui", "--device", "mock://?rate_mb_s=1"]
main()
"""


@pytest.fixture
def temporary_home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(name, str(tmp_path))


def run_python(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)


def test_fifty_start_stop_close_cycles_exit_cleanly(temporary_home):
    result = run_python(Path(__file__).with_name("cycles.py"), 50)
    assert result.returncode == 0 and "Traceback" not in result.stderr, result.stderr


def test_sigint_during_recording_exits_cleanly_and_keeps_rows(temporary_home):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", RECORDING_WINDOW], **pipes) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        errors = process.communicate()[1]
    assert process.returncode == 0 and "Traceback" not in errors, errors
    with rclab_hw.open_run("run.h5") as run:
        assert len(run) and not run.complete
    assert Path("rclab/gui.ini").exists()


def test_only_gui_command_requires_qt(temporary_home, rclab, tmp_path):
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken" / "PySide6.py").write_text("raise ImportError('libEGL.so.1 is missing')")
    env = os.environ | {"PYTHONPATH": str(tmp_path / "broken")}
    error = rclab("gui", succeeds=False, env=env).stderr
    assert "libEGL.so.1" in error and "docs/gui.md" in error
    rclab("design", "boolean", "-o", "net.json", env=env)
    script = "from rclab_hw.live import *\nwith Workbench() as b: b.connect('mock://'); b.single()"
    subprocess.run([sys.executable, "-c", script], env=env, check=True)


def test_missing_display_is_reported(temporary_home, rclab):
    env = os.environ | {"QT_QPA_PLATFORM": "no-such-platform"}
    assert "Check DISPLAY" in rclab("gui", succeeds=False, env=env).stderr


def test_gui_command_opens_run_file_and_loads_its_design(user, tiny_design, tiny_inputs):
    with rclab_hw.connect("mock://", tiny_design) as board:
        rclab_hw.acquire(board, rclab_hw.Stimulus(tiny_inputs), "run.h5")
    user.window.apply_arguments(Path("run.h5"), "mock://", None)
    user.wait_for_idle()
    assert user.state.identity == tiny_design.identity and user.state.replay.rows == 600
    assert user.frame.true is None and not user.notice


def test_docks_and_settings_persist_across_restarts(user, digits_file):
    user.select_menu_item("View", "Dark")
    user.select_menu_item("View", "Protocol log")
    user.select_menu_item("View", "Readout")
    user.select_item(user.window.toolbar.rate, "10 images/s")
    user.type_text(user.window.design.parameter_controls[2].spin, 12)
    user.use_data(digits_file)
    user.type_text(user.window.device.url, "mock://?seed=3", enter=False)
    before = user.state
    user.close_window()
    user.open_window()
    window = user.window
    assert theme.get_current_theme() is theme.DARK and window.menus.items["Dark"].isChecked()
    assert window.protocol_log.isVisible() and not window.readout.isVisible()
    assert (user.state.design, user.state.data) == (before.design, before.data)
    assert window.toolbar.rate.currentText() == "10 images/s"
    assert window.device.url.currentText() == "mock://?seed=3" and not user.state.identity
    user.select_menu_item("View", "Reset the layout")
    assert window.readout.isVisible() and not window.protocol_log.isVisible()


@pytest.mark.parametrize("preset", ["Boolean: starter", "Ring: tuned"])
def test_panels_fit_a_small_screen_without_scrolling(user, preset):
    user.select_item(user.window.design.preset, preset)
    user.connect_device("mock://")
    user.select_menu_item("View", "Protocol log")
    user.click_tool("single")
    assert (user.window.width(), user.window.height()) == (1366, 700)
    for area in user.window.findChildren(QScrollArea):
        assert not (area.verticalScrollBar().isVisible() or area.horizontalScrollBar().isVisible())


@pytest.mark.parametrize("colours", [theme.LIGHT, theme.DARK])
def test_text_contrast_meets_wcag_aa(colours):
    def compute_luminance(colour):
        components = [int(colour[i : i + 2], 16) / 255 for i in (1, 3, 5)]
        linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in components]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]

    pairs = [(colours.on_blue, colours.blue), (colours.blue, colours.card)]
    pairs += [
        (foreground, background)
        for foreground in (colours.text, colours.muted)
        for background in (colours.card, colours.window)
    ]
    for pair in pairs:
        low, high = sorted(map(compute_luminance, pair))
        assert (high + 0.05) / (low + 0.05) >= 4.5


def test_gui_benchmark_reports_every_measurement(temporary_home, rclab):
    rows = json.loads(rclab("bench", "gui", "--quick", "--json").stdout)["measurements"]
    assert len(rows) == 8 and all(row["value"] is not None for row in rows), rows
