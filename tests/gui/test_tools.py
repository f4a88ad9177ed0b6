"""The node inspector, help, the training report, jobs and sequences."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QFontMetrics
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractSpinBox,
    QComboBox,
    QLineEdit,
    QSlider,
    QToolButton,
)

import rclab_hw
from rclab_hw.live.jobs import JOBS
from rclab_hw.reservoirs.boolean.networks import custom_network, random_network
from rclab_hw.tasks.sequences.shapes import cylinder_bell_funnel

Key, CTRL, LEFT = Qt.Key, Qt.KeyboardModifier.ControlModifier, Qt.MouseButton.LeftButton
UNIFORM_DELAY_URL = "mock://?jitter_ns=0&spread_ns=0&link_delay_ns=10&response_ns=0.3"


def map_to_viewport(plot, x, y):
    return plot.mapFromScene(plot.box.mapViewToScene(QPointF(x, y)))


def run_job(user, name, **settings):
    """Run the job `name` from its menu with `settings`, and return the final notice."""
    tool_window, before = user.window.jobs, user.state.job
    user.activate_window()
    user.select_menu_item("Jobs", f"{name}…")
    for key, value in settings.items():
        control = tool_window.controls[key]
        if isinstance(control, QComboBox):
            user.select_item(control, value)
        elif value is True:
            user.click_widget(control)
        else:
            user.type_text(control, value, enter=False)
    user.click_widget(tool_window.start)
    user.wait_until(lambda: user.state.job is not before and not user.state.has_job_running)
    user.window._poll_widgets()
    user.wait_for_idle()
    return user.notice


def test_cursors_snap_to_edges_and_measure_link_delay(user, digits_file):
    # Node 0 inverts itself through 24.3 ns, and node 1 follows it after 40.3 ns.
    design = custom_network([[0], [0], [1]], [0b01, 0b10, 0b10], [[60], [100], [25]], samples=120,
                            encoding={"size": 1, "thresholds": [1]})  # fmt: skip
    user.open_design(design)
    user.use_data(digits_file)
    user.connect_device(UNIFORM_DELAY_URL)
    user.click_tool("single")
    view = user.central_widget.images
    raster, inspector, waveforms = view.raster, view.inspector, view.inspector.waveforms
    assert not (inspector.isVisible() or user.notice)
    user.qtbot.mouseClick(raster.viewport(), LEFT, pos=map_to_viewport(raster, 300, 1))
    user.wait_for_idle()
    assert inspector.title.text() == "Node 1" and waveforms.nodes == [1, 0]
    assert inspector.details.text() == (
        "From 0 (100 pairs, 40.30 ns); the model's delays, with the node's own.\n"
        "Table: 1 when those are 1. Feeds 2."
    )
    assert [mark.yData.tolist() for mark in inspector._marks] == [[1, 1], [0, 0], [2, 2]]

    def drag_cursor(cursor, to_ns, lane):
        points = [
            map_to_viewport(waveforms, time_ns, 0.35 - lane)
            for time_ns in (waveforms.times[cursor], to_ns)
        ]
        user.drag_mouse(waveforms.viewport(), points)
        return waveforms.times[cursor]

    bits = user.frame.bits
    a = drag_cursor(0, 200, lane=1)
    b = drag_cursor(1, a + 40, lane=0)
    assert bits[int(a / 5), 0] != bits[int(a / 5) - 1, 0]
    assert bits[int(b / 5), 1] == bits[int(a / 5), 0] != bits[int(b / 5) - 1, 1]
    assert abs(b - a - 40.3) < 5 and inspector.caption.text.startswith(f"Δt = {b - a:g} ns")

    user.qtbot.mouseClick(raster.viewport(), LEFT, pos=map_to_viewport(raster, 300, 0))
    drag_cursor(0, 60, lane=0)
    drag_cursor(1, 590, lane=0)
    assert float(inspector.caption.text.split()[-2]) == pytest.approx(24.3, abs=0.25)
    waveforms.box.setXRange(200, 300, padding=0)  # Both cursors are now outside the visible range.
    for time_ns in (220, 245):
        user.qtbot.mouseClick(
            waveforms.viewport(), LEFT, pos=map_to_viewport(waveforms, time_ns, 0.35)
        )
    assert waveforms.times == pytest.approx([220, 245], abs=15)
    user.press_key(Key.Key_M, CTRL)
    assert not inspector.isVisible() and view.accuracy_card.isVisible()


def test_controls_have_tooltips_and_are_omitted_from_exports(user, digits_file):
    user.use_data(digits_file)
    user.connect_device("mock://")
    user.click_tool("single")
    for name in JOBS:
        user.window.jobs.list.setCurrentRow([*JOBS].index(name))

    def has_tooltip(widget):
        return bool(widget) and (widget.toolTip() or has_tooltip(widget.parentWidget()))

    for widget_type in (QAbstractButton, QAbstractSpinBox, QComboBox, QLineEdit, QSlider):
        for control in user.window.findChildren(widget_type):
            is_qt_internal = control.objectName().startswith("qt_") or isinstance(
                control, QToolButton
            )
            assert is_qt_internal or has_tooltip(control), control.parent()
    user.press_key(Key.Key_M, CTRL)
    user.select_menu_item("File", "Export", "SVG…")
    user.choose_file(user.directory / "view.svg")
    svg = Path("view.svg").read_text()
    assert [
        text
        for text in ("Boolean, 64 nodes, K 3, p 0.45", "mock://", "t = 500 ns")
        if text not in svg
    ] == []
    assert not any(text in svg for text in ("One record", "Close", "Draw a"))


def test_message_log_shortcut_list_and_recent_files_are_populated(user, tiny_design):
    user.open_design(tiny_design)
    user.connect_device("nonsense")
    error = user.notice
    user.select_item(user.window.design.preset, "Boolean: paper")
    user.select_menu_item("Help", "Log")
    assert not user.notice and error in user.window.messages.log.toPlainText()
    user.press_key(Key.Key_F1)
    keys = user.window.shortcuts.log
    assert keys.isVisible() and ["F8", "Record"] in map(str.split, keys.toPlainText().splitlines())
    user.close_window()
    user.open_window()
    user.select_menu_item("File", "Open recent", f"design: {user.directory / 'opened.json'}")
    assert user.state.design == tiny_design


def test_report_compares_readouts_with_baselines(user, digits_file):
    user.open_design(random_network(32, 2, 0.5, samples=10, encoding={"size": 8}))
    user.use_data(digits_file)
    user.connect_device("mock://")
    user.start_recording("a.h5", 300)
    user.finish_recording()
    for ridge in (10, 1e6):
        user.type_text(user.window.readout.ridge, f"{ridge:.0f}", enter=False)
        user.train_readout()
    user.click_tool("single")
    first, second = (readout.model for readout in user.state.readouts)
    assert user.central_widget.images.used.getRegion() == (0, 5 * second.readout.samples)
    user.press_key(Key.Key_R, CTRL)
    tool_window = user.window.report
    for index, model in enumerate((first, second)):
        best = max(model.report[name] for name in ("baseline_accuracy", "raw_baseline_accuracy"))
        cells = [tool_window.table.topLevelItem(index).text(column) for column in (0, 3, 4)]
        assert cells == ["a.h5", f"{model.report['accuracy']:.1%}", f"{best:.1%}"]
    user.qtbot.keyClick(tool_window.table, Key.Key_Up)
    user.click_widget(tool_window.use)
    assert user.state.readout.model is first and tool_window.bars.rowCount() == 3
    user.click_widget(tool_window.measure)
    user.wait_until(lambda: tool_window._curves)
    expected = rclab_hw.train("a.h5", ridge=10, samples=6).report["accuracy"]
    assert tool_window.curve.yData[5] == pytest.approx(100 * expected, abs=3)


def test_doctor_and_calibration_jobs_run_on_the_mock_device(user):
    assert run_job(user, "Doctor", device=True) == "Doctor is done."
    log = user.window.jobs.log.toPlainText()
    assert re.search("pattern test +0 errors", log) and not re.search(r"rclab\s+(build|flash)", log)
    assert "Run Oscillators" in run_job(user, "Calibrate")
    run_job(user, "Oscillators", nodes=30)
    user.click_widget(user.window.jobs.apply_button)
    user.activate_window()
    user.select_menu_item("Jobs", "Calibrate…")
    assert not user.window.jobs.apply_button.isVisible()  # The result belongs to another job.
    user.type_text(user.window.device.url, "mock://?link_delay_ns=15", enter=False)
    assert run_job(user, "Calibrate") == "Calibrate is done."
    assert user.window.jobs.result.report["link_delay_ns"] == pytest.approx(15, abs=0.5)
    user.click_widget(user.window.jobs.apply_button)
    assert user.state.url == "mock://?calibration=calibration.json" and user.state.identity


def test_log_autoscrolls_unless_scrolled_up(user):
    tool_window = user.window.jobs
    bar = tool_window.log.verticalScrollBar()
    tool_window.log.appendPlainText("line\n" * 200)
    for name in ("Doctor", "Analyse"):  # Analyse has more options, so its log is shorter.
        user.activate_window()
        user.select_menu_item("Jobs", f"{name}…")
        tool_window.log.appendPlainText("another\n")
        user.wait_for_idle()
        assert bar.value() == bar.maximum() > 0
    bar.setValue(5)
    tool_window.log.appendPlainText("one more")
    user.wait_for_idle()
    assert bar.value() == 5


def test_tick_labels_of_a_short_axis_do_not_overlap(user):
    axis = user.central_widget.series.input_plot.getAxis("left")
    for height in (35, 50, 80):
        for span in np.geomspace(1, 10, 40):
            (spacing, _), _ = axis.tickValues(312, 312 + span, height)
            assert spacing / span * height >= QFontMetrics(axis.style["tickFont"]).ascent()


def test_multichannel_design_selects_file_columns_and_rejects_built_in_data(user):
    time = np.arange(400)
    pd.DataFrame({name: np.sin(time / (3 + n)) for n, name in enumerate("abc")}).to_csv(
        "three.csv", index=False
    )
    user.select_item(user.window.design.preset, "Ring: tuned")
    user.connect_device("mock://")
    user.click_tool("single")
    user.type_text(user.window.design.inputs, 2)
    assert (
        "mackey-glass has one channel; expected 2" in user.notice
        and "Channels set to 1" in user.notice
    )
    user.use_data(user.directory / "three.csv")
    for names in ("abc", "a"):
        user.type_text(user.window.design.inputs, len(names))
        assert [box.currentText() for box in user.window.record.columns.inputs] == [*names]
        assert not user.notice and user.frame.provenance.design.inputs == len(names)
        assert ("3 channels" in user.central_widget.banner.detail) == (len(names) == 3)


def test_job_shows_progress_cancels_and_preserves_existing_files(user, block_background_work):
    tool_window = user.window.jobs
    Path("figure.png").write_text("mine")
    assert '"Overwrite existing output"' in run_job(user, "Analyse")
    user.select_item(tool_window.controls["analysis"], "consistency")
    block_background_work()
    user.click_widget(tool_window.controls["force"])
    user.click_widget(tool_window.start)
    user.wait_until(
        lambda: (
            user.state.has_job_running and user.state.job[1].stages and tool_window.bar.isVisible()
        )
    )
    user.window.close()
    user.click_dialog_button("Cancel")
    user.click_widget(tool_window.cancel)
    user.wait_until(lambda: user.notice == "Analyse was cancelled.")
    assert user.state.job[1]._process.returncode < 0 and Path("figure.png").read_text() == "mine"


@pytest.mark.parametrize("preset", ["Ring: tuned", "Boolean: series"])
def test_series_is_forecast_on_each_reservoir_kind(user, preset):
    wave = np.sin(np.arange(1700) / 6)
    pd.DataFrame({"$v$": wave[:1500]}).to_csv("wave.csv", index=False)
    user.select_item(user.window.design.preset, preset)
    user.type_text(user.window.design.nodes, 48)
    user.use_data(user.directory / "wave.csv")
    user.connect_device("mock://")
    user.start_recording("wave.h5", 1500)
    user.finish_recording()
    if preset.startswith("Ring"):
        user.type_text(user.window.readout.free_run, 30, enter=False)
    user.train_readout()
    user.click_tool("single")
    user.press_key(Key.Key_M, CTRL)
    assert user.central_widget.series.inspector.isVisible()
    assert user.frame.predictions[-50:] == pytest.approx(user.frame.targets[-50:], abs=0.05)
    if preset.startswith("Ring"):
        assert user.state.readout.model.report["valid_steps"] == 30
        assert run_job(user, "Export Verilog", weight_bits=12) == "Export Verilog is done."
        assert any("module rclab_model" in v.read_text() for v in Path("export/rtl").glob("*.v"))
        assert run_job(user, "Free run", steps=40) == "Free run is done."
        assert pd.read_csv("figure.csv")["predicted"].to_numpy() == pytest.approx(
            wave[1500:1540], abs=0.1
        )
        assert user.window.jobs.figure_label.isVisible()
        assert run_job(user, "Search", rounds=3) == "Search is done."
        user.click_widget(user.window.jobs.apply_button)
        assert user.state.design == rclab_hw.load_design("best.json")


def test_sequences_support_record_train_classify_and_replay(user):
    (x, y), (x_test, y_test) = (cylinder_bell_funnel(count=60, seed=seed) for seed in (0, 1))
    np.savez("shapes.npz", x_train=x, y_train=y, x_test=x_test, y_test=y_test)
    user.select_item(user.window.design.preset, "Ring: tuned")
    user.type_text(user.window.design.nodes, 30)
    user.use_data(user.directory / "shapes.npz")
    assert user.window.record.task.currentText() == "sequences"
    user.connect_device("mock://")
    path = user.start_recording("shapes.h5", 45)
    user.finish_recording()
    assert user.frame.row == 44 and np.array_equal(user.frame.values[:, 0], x[44])
    user.start_recording("shapes.h5", 3)
    user.click_dialog_button("Resume")
    user.finish_recording()
    assert user.window.record.limit.value() == 45 and "Recorded" in user.notice
    user.train_readout()
    model, view = user.state.readout.model, user.central_widget.sequences
    expected = rclab_hw.predict(model, "shapes.npz", "mock://", split="test").columns
    for _ in range(4):
        user.click_tool("single")
        row = user.frame.row
        assert user.frame.scores[0] == pytest.approx(expected["score_bell"][row], abs=1e-5)
        assert view.isVisible() and view.true_class_text.text.endswith(y_test[row])
    assert user.frame.confusion.counts.sum() >= 4 and user.frame.excluded_count == 0

    user.select_menu_item("File", "Open run…")
    user.choose_file(path)
    user.type_text(user.central_widget.replay.position, 7)
    assert user.frame.predicted == rclab_hw.predict(model, path).columns["predicted"][7]
    user.click_tool("single")
    assert user.frame.row == 8 and user.frame.excluded_count == 1
