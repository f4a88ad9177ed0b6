"""Record, train and replay."""

import shlex

import h5py
import numpy as np
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QApplication

import rclab_hw
from rclab_hw.arrays import unpack_bits
from rclab_hw.reservoirs.boolean.networks import random_network

NO_JITTER_URL = "mock://?jitter_ns=0"
SLOW_LINK_URL = f"{NO_JITTER_URL}&rate_mb_s=0.1"
DESIGN = random_network(32, 2, 0.5, samples=30, encoding={"size": 8})


@pytest.fixture(scope="module")
def states(digits):
    with rclab_hw.connect(NO_JITTER_URL, DESIGN) as board:
        return board.record(DESIGN.encode(digits.images[:900]))


@pytest.fixture(autouse=True)
def loaded_design(user, digits_file):
    user.open_design(DESIGN)
    user.use_data(digits_file)


def read_states(path):
    with h5py.File(path) as file:
        return file["states"][:], file.attrs["complete"]


def start_long_recording(user):
    user.connect_device(SLOW_LINK_URL)
    user.type_text(user.window.record.repeats, 1000)
    path = user.start_recording("long.h5", 900)
    user.wait_until(lambda: user.bench.recorder.progress[0])
    return path


def test_recorded_run_trains_a_readout_for_the_live_stream(user, states, digits):
    user.connect_device(NO_JITTER_URL)
    path = user.start_recording("a.h5", 900)
    user.finish_recording()
    assert np.array_equal(read_states(path)[0], states) and "Recorded 900 rows" in user.notice
    assert user.window.record.file.text().endswith("run-001.h5")

    user.type_text(user.window.readout.ridge, "10", enter=False)
    user.train_readout()
    model = user.state.readout.model
    assert model.readout.ridge == 10
    assert f"{model.report['accuracy']:.1%}" in user.window.readout.summary.text()
    user.click_widget(user.central_widget.images.reset_button)
    user.select_item(user.window.toolbar.rate, "Full speed")
    user.click_tool("run")
    user.wait_until(lambda: user.frame.confusion.counts.sum() > 300)
    user.click_tool("stop")
    assert user.frame.confusion.overall_accuracy > 0.7

    user.click_widget(user.window.readout.save)
    user.choose_file(user.directory / "model")
    assert np.array_equal(rclab_hw.load_model("model.h5").readout.weights, model.readout.weights)

    user.select_menu_item("File", "Open run…")
    user.choose_file(path)
    user.click_tool("run")
    user.wait_until(lambda: user.frame.excluded_count > 900)
    assert user.frame.confusion.counts.sum() == 0
    assert user.central_widget.images.accuracy.text == "All inputs are training data"

    user.click_widget(user.central_widget.replay.close_button)
    user.select_item(user.window.design.preset, "Boolean: paper")
    assert "another design" in user.window.readout.summary.text()
    user.click_widget(user.window.readout.open)
    user.choose_file(user.directory / "model.h5")
    user.click_tool("single")
    assert user.state.design == DESIGN and user.frame.predicted is not None
    assert user.frame.excluded_count is not None  # The model file identifies its training data.


def test_training_shows_progress_and_can_be_cancelled(user, block_background_work):
    user.connect_device(NO_JITTER_URL)
    user.start_recording("a.h5", 20)
    user.finish_recording()
    block_background_work()
    user.click_widget(user.window.readout.toggle_button)
    user.wait_until(lambda: user.window.readout.stage.text == "Working")
    training = user.state.training
    assert user.window.readout.bar.isVisible()
    user.click_widget(user.window.readout.toggle_button)
    assert training.work.result.cancelled() and training.work._process.returncode < 0
    assert user.window.readout.toggle_button.text() == "Train" and not user.state.readout


def test_training_error_is_displayed(user):
    user.connect_device(NO_JITTER_URL)
    user.start_recording("one.h5", 1)
    user.finish_recording()
    user.train_readout()
    assert "Record more" in user.notice and not user.state.training


def test_disconnect_preserves_run_file_and_reconnect_resumes_recording(user, states):
    user.connect_device(f"{NO_JITTER_URL}&unplug_after=60000")
    path = user.start_recording("a.h5", 900)
    user.finish_recording()
    stored_states, complete = read_states(path)
    assert (
        0 < len(stored_states) < 900
        and not complete
        and np.array_equal(stored_states, states[: len(stored_states)])
    )
    assert (
        "unplugged" in user.notice
        and f"a.h5 contains {len(stored_states)} of 900 rows" in user.notice
    )
    assert user.window.device.toggle_button.text() == "Connect"

    user.type_text(user.window.device.url, NO_JITTER_URL, enter=False)
    user.click_widget(user.window.device.toggle_button)
    user.finish_recording()
    assert np.array_equal(read_states(path)[0], states) and read_states(path)[1]
    assert "Recorded 900 rows" in user.notice


def test_disconnect_stops_stream(user):
    user.connect_device(f"{NO_JITTER_URL}&unplug_after=5000")
    user.select_item(user.window.toolbar.rate, "Full speed")
    user.click_tool("run")
    user.wait_until(lambda: "unplugged" in user.notice)
    assert not (user.state.running or user.state.identity)


def test_existing_run_is_modified_only_after_confirmation(user, states):
    path = start_long_recording(user)
    user.click_tool("stop")
    user.finish_recording()
    before = path.read_bytes()
    assert "Record again to resume" in user.notice
    user.click_tool("record")
    user.click_dialog_button("Cancel")
    user.wait_for_idle()
    assert path.read_bytes() == before

    stopped_at = len(read_states(path)[0])
    user.click_tool("record")
    user.click_dialog_button("Resume")
    user.wait_until(lambda: user.state.recording and user.bench.recorder.progress[0] > stopped_at)
    user.wait_for_idle()
    user.click_tool("stop")
    user.finish_recording()

    user.type_text(user.window.record.repeats, 1)
    user.start_recording("long.h5", 7)
    user.click_dialog_button("Replace")
    user.finish_recording()
    assert np.array_equal(read_states(path)[0], states[:7])


def test_close_during_recording_prompts_and_keeps_all_rows(user, states):
    path = start_long_recording(user)
    user.window.close()
    user.click_dialog_button("Keep recording")
    assert user.window.isVisible() and user.state.recording
    user.window.close()
    user.click_dialog_button("Stop and close")
    stored_states, complete = read_states(path)
    assert not user.window.isVisible() and not complete
    assert len(stored_states) == user.bench.recorder.progress[0] > 0
    assert np.array_equal(stored_states, states[np.arange(len(stored_states)) // 1000])


def test_seeking_reads_only_the_displayed_rows(user, states, monkeypatch):
    user.connect_device(NO_JITTER_URL)
    path = user.start_recording("a.h5", 900)
    user.finish_recording()
    user.click_widget(user.window.device.toggle_button)
    sizes, read = [], h5py.Dataset.__getitem__

    def read_and_count(dataset, rows):
        values = read(dataset, rows)
        sizes.append(len(values) if dataset.name == "/states" else 0)
        return values

    monkeypatch.setattr(h5py.Dataset, "__getitem__", read_and_count)
    user.select_menu_item("File", "Open run…")
    user.choose_file(path)
    slider = user.central_widget.replay.slider
    user.drag_mouse(slider, [QPoint(x, slider.height() // 2) for x in (6, 40, slider.width() // 2)])
    user.wait_for_idle()
    assert 400 < user.frame.row == user.central_widget.replay.position.value() < 500
    user.type_text(user.central_widget.replay.position, 899)
    assert np.array_equal(user.frame.bits, unpack_bits(states[899], 32))
    assert max(sizes) == 128  # One checksum block.
    assert user.central_widget.banner.detail == "Boolean, 32 nodes, K 2, p 0.5, Seed 0 · a.h5"


def test_opening_an_invalid_run_shows_an_error(user):
    (user.directory / "notes.h5").write_text("hello")
    user.select_menu_item("File", "Open run…")
    user.choose_file(user.directory / "notes.h5")
    assert "Cannot read" in user.notice and not user.state.replay


def test_copied_commands_reproduce_recording_and_training(user, rclab):
    user.select_item(user.window.record.data, "digits")
    user.connect_device(NO_JITTER_URL)
    user.type_text(user.window.record.samples, 9)
    user.type_text(user.window.record.repeats, 2)
    user.type_text(user.window.record.file, "it's $HOME.h5", enter=False)
    user.type_text(user.window.record.limit, 60)
    user.select_menu_item("File", "Copy the acquire command")
    rclab(*shlex.split(QApplication.clipboard().text())[1:])
    path = user.start_recording("b.h5", 60)
    user.finish_recording()
    assert read_states(path)[0].shape == (120, 9, 4)
    assert np.array_equal(read_states("it's $HOME.h5")[0], read_states(path)[0])

    user.type_text(user.window.readout.ridge, "3", enter=False)
    user.select_menu_item("File", "Copy the train command")
    rclab(*shlex.split(QApplication.clipboard().text())[1:])
    assert rclab_hw.load_model("b-model.h5").readout.ridge == 3
