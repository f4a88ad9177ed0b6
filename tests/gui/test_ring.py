"""The series view of a ring."""

import shlex

import h5py
import numpy as np
import pandas as pd
import pytest
from PySide6.QtWidgets import QApplication

from rclab_hw.reservoirs.ring.model import RingModel
from rclab_hw.tasks import benchmarks


def acquire_first_two_blocks(user):
    if user.state.running:
        user.click_tool("stop")
    user.click_widget(user.central_widget.series.reset_button)
    user.click_tool("single")


def test_demo_forecasts_and_reports_channel_symbol_error_rate(user):
    view = user.central_widget.series
    user.click_widget(user.central_widget.start_page.kind_buttons["ring"])
    user.select_item(user.window.toolbar.rate, "5,000 steps/s")
    user.wait_until(lambda: user.frame and user.frame.score.steps > 1000)
    assert view.isVisible() and user.frame.score.nmse < 0.01
    assert user.frame.score.excluded_count == 0 and user.frame.score.ser is None

    user.select_item(user.window.record.data, "channel")
    user.wait_until(lambda: user.frame.score.histogram is not None)
    acquire_first_two_blocks(user)
    on_host = user.frame
    user.click_widget(user.window.readout.on_chip)
    user.click_tool("single")
    assert not user.notice
    assert user.frame.on_chip and not on_host.on_chip
    assert np.array_equal(user.frame.predictions, on_host.predictions)

    model, steps = user.state.readout.model, user.frame.row + 1
    received, sent = (values[:steps] for values in benchmarks.generate_channel(10_000, 20, seed=1))
    series = model.preprocessor.preprocess_arrays(received)
    states = RingModel(model.design).run(series.inputs[:])
    predicted, true = (
        model.create_predictor(series).predict(slice(0, steps), states)[100:, 0],
        sent[100:],
    )
    decoded_symbols = np.clip(2 * np.floor(predicted / 2) + 1, -3, 3)
    assert user.frame.score.nmse == pytest.approx(np.mean((predicted - true) ** 2) / true.var())
    assert view.detail.caption.text == f"SER {np.mean(decoded_symbols != true):.3%}"
    assert view.histogram.isVisible() and view.histogram.yData.sum() == len(true)
    assert np.array_equal(view.prediction.yData, predicted[-200:])
    assert np.array_equal(view.target.yData, true[-200:])
    assert view.input.yData == pytest.approx(received[-200:], abs=1e-3)
    assert np.array_equal(view.raster.image.image.T, states[-200:] // 256 + 128)


def test_weight_changes_update_states_and_saturation(user):
    user.select_item(user.window.design.preset, "Ring: starter")
    user.select_item(user.window.record.data, "narma10")
    user.connect_device("mock://")
    user.click_tool("single")
    r, v, unused = user.window.design.parameter_controls
    assert user.frame.saturation > 0 and not unused.isVisible()
    user.type_text(r.spin, 0)
    user.type_text(v.spin, 0)
    assert (user.frame.states == user.state.design.biases).all()
    assert user.central_widget.series.saturation.value.text == "0.0%"
    user.type_text(r.spin, 0.7)
    assert "the nearest are" in user.notice and r.spin.value() == 0


def test_data_file_supports_record_train_and_replay(user):
    time = np.arange(2000)
    wave = np.sin(time / 7) + np.sin(time / 3.1)
    pd.DataFrame({"CH1": np.cos(time / 50), "CH2": wave}).to_csv("scope.csv", index=False)
    user.select_item(user.window.design.preset, "Ring: paper")
    user.use_data(user.directory / "scope.csv")
    user.select_item(user.window.record.columns.inputs[0], "CH2")
    user.connect_device("mock://")
    path = user.start_recording("scope.h5", 2000)
    user.finish_recording()
    user.train_readout()
    acquire_first_two_blocks(user)
    assert (
        user.frame.score.steps == 0
        and user.central_widget.series.error.note.text == "in the training split"
    )

    user.select_menu_item("File", "Open run…")
    user.choose_file(path)
    user.type_text(user.central_widget.replay.position, 1800)
    user.select_menu_item("File", "Export", "CSV…")
    user.choose_file(user.directory / "view.csv")
    table = pd.read_csv("view.csv")
    assert table["step"].tolist() == [*range(1601, 1801)]
    assert table["target"].to_numpy() == pytest.approx(wave[1602:1802])
    assert table["prediction"].to_numpy() == pytest.approx(wave[1602:1802], abs=0.1)


def test_copied_command_records_same_channel(user, rclab):
    user.select_item(user.window.design.preset, "Ring: starter")
    user.select_item(user.window.record.data, "channel")
    user.connect_device("mock://")
    user.start_recording("window.h5", 600)
    user.finish_recording()
    user.select_menu_item("File", "Copy the acquire command")
    rclab(*shlex.split(QApplication.clipboard().text())[1:])
    with h5py.File("window.h5") as gui_run, h5py.File("run-001.h5") as cli_run:
        assert all(np.array_equal(gui_run[name], cli_run[name]) for name in ("states", "targets"))
