"""Column roles, the schema line, and the schema check of a live stream."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PySide6.QtWidgets import QApplication

import rclab_hw
from rclab_hw.live import settings

SIGNAL = np.sin(np.arange(600) / 5)


def write_dated_series(name, frequency):
    dates = pd.date_range("2024-01-01", periods=len(SIGNAL), freq=frequency, name="date")
    pd.Series(SIGNAL, dates, name="level").to_csv(name)
    return Path(name).absolute()


def set_column_roles(user, **texts):
    user.click_widget(user.window.record.roles_button)
    dialog = user.window.record.roles_dialog
    for name, text in texts.items():
        user.type_text(dialog.editors[name], text, enter=False)
    user.click_widget(dialog.apply_button)
    user.activate_window()


@pytest.fixture
def small_ring(user):
    user.select_item(user.window.design.preset, "Ring: paper")
    user.type_text(user.window.design.nodes, 12)
    user.connect_device("mock://")
    return user.state.design


def test_sample_period_mismatch_message_names_both_periods(user, small_ring):
    stimulus = rclab_hw.load_stimulus(small_ring, write_dated_series("hourly.csv", "h"))
    with rclab_hw.connect("mock://", small_ring) as device:
        rclab_hw.acquire(device, stimulus, "run.h5")
    rclab_hw.train("run.h5").save("model.h5")
    user.click_widget(user.window.readout.open)
    user.choose_file(user.directory / "model.h5")
    user.use_data(write_dated_series("daily.csv", "D"))
    user.click_tool("run")
    assert "sample period of 86,400 s; expected 3,600 s" in user.notice
    assert "'date' in Column roles > Ignore" in user.notice
    assert not user.state.running and user.frame is None
    assert "sample period: 3600 s" in user.central_widget.schema_line.model_schema.text

    set_column_roles(user, ignore="date")
    user.click_tool("single")
    assert not user.notice and np.isfinite(user.frame.predictions).all()
    assert "ignored: date" in user.central_widget.schema_line.data_schema.text


def test_column_roles_apply_to_stream_recording_command_and_settings(user, small_ring, rclab):
    response = SIGNAL**3
    pd.DataFrame({"noise": SIGNAL[::-1], "u": SIGNAL}).to_csv("input.csv", index=False)
    pd.DataFrame({"y": response}).to_csv("output.csv", index=False)
    user.use_data(user.directory / "input.csv")
    set_column_roles(user, ignore="noise", target_data="output.csv")
    user.click_tool("single")
    assert user.frame.targets == pytest.approx(response[: user.frame.row + 1][-200:])
    assert user.central_widget.schema_line.data_schema.text == (
        "Data schema: inputs: u; targets: y; ignored: noise."
    )

    user.start_recording("gui.h5", 600)
    user.finish_recording()
    user.select_menu_item("File", "Copy the acquire command")
    rclab(*shlex.split(QApplication.clipboard().text())[1:])
    for name in ("gui.h5", "run-001.h5"):
        with rclab_hw.open_run(name) as run:
            assert run.targets[:][:, 0] == pytest.approx(response)

    assert json.loads(settings.serialize_state(user.state))["format_version"] == 1
    user.close_window()
    user.open_window()
    user.wait_for_idle()
    roles = user.state.data.roles
    assert (roles.ignore, roles.target_data) == (("noise",), user.directory / "output.csv")
    assert not user.notice


def write_table_with_two_label_columns(prefix):
    values = np.random.default_rng(0).integers(256, size=(30, 64))
    table = pd.DataFrame(values, columns=[f"{prefix}{index}" for index in range(64)])
    table["category"], table["class"] = np.arange(30) % 2, np.arange(30) % 3
    table.to_csv("rows.csv", index=False)
    return Path("rows.csv").absolute()


def test_column_roles_apply_after_load_failure(user):
    user.connect_device("mock://")
    user.use_data(write_table_with_two_label_columns("pixel"))
    assert "Column roles > Label" in user.notice and user.state.data.origin == "digits"
    set_column_roles(user, label="class", ignore="category")
    for _ in range(3):
        user.click_tool("single")
    assert not user.notice and (user.frame.row, str(user.frame.true)) == (2, "2")


def test_label_role_streams_a_table_as_sequences(user, small_ring):
    user.use_data(write_table_with_two_label_columns("t"))
    set_column_roles(user, label="class", ignore="category")
    for _ in range(3):
        user.click_tool("single")
    assert not user.notice and user.state.task == "sequences"
    assert (user.frame.row, str(user.frame.true)) == (2, "2")
