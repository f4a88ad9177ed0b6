"""Actions use the displayed values, and never discard the user's files or settings."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QAbstractSpinBox, QApplication, QComboBox, QMessageBox, QSlider

import rclab_hw
from rclab_hw.live.state import Readout

NO_JITTER_URL = "mock://?jitter_ns=0"
Key, CTRL = Qt.Key, Qt.KeyboardModifier.ControlModifier


@pytest.fixture
def connected_device(user, digits_file):
    user.select_item(user.window.design.preset, "Boolean: paper")
    user.type_text(user.window.design.nodes, 16)
    user.use_data(digits_file)
    user.type_text(user.window.record.limit, 12)
    user.type_text(user.window.record.samples, 8)
    user.connect_device(NO_JITTER_URL)


@pytest.fixture
def table(user):
    time = np.arange(700)
    table = pd.DataFrame({"a": np.sin(time / 5), "b": np.cos(time / 3), "7": np.sin(time / 9)})
    table.to_csv("scope.csv", index=False)
    user.select_item(user.window.design.preset, "Ring: paper")
    user.type_text(user.window.design.nodes, 12)
    user.use_data(user.directory / "scope.csv")
    user.connect_device("mock://")
    return table


def list_record_actions(user):
    return [
        lambda: user.click_widget(user.window.record.toggle_button),
        lambda: user.click_tool("record"),
        lambda: user.press_key(Key.Key_F8),
        lambda: user.select_menu_item("Device", "Record"),
    ]


def list_design_edits(user):
    """Return (control, values to type, getter of the value from a design) for each control."""
    panel = user.window.design
    k, p, seed = (control.spin for control in panel.parameter_controls)
    return [
        (panel.nodes, [17, 18, 19, 20], lambda design: design.nodes),
        (k, [3, 2, 4, 3], lambda design: design.recipe.k),
        (p, [0.3, 0.41, 0.2, 0.35], lambda design: design.recipe.p),
        (seed, [5, 60, 7, 8], lambda design: design.recipe.seed),
    ]


def test_every_record_action_commits_pending_edits(user, connected_device):
    panel = user.window.record
    edits = [
        (control, values, lambda run, get_value=get_value: get_value(run.design))
        for control, values, get_value in list_design_edits(user)
    ]
    edits += [
        (panel.limit, [3, 14, 5, 6], len),
        (panel.samples, [9, 10, 11, 7], lambda run: run.states.shape[1]),
        (panel.repeats, [2, 3, 4, 1], lambda run: run.repeats),
        (panel.file, ["a.h5", "b.h5", "c.h5", "d.h5"], lambda run: run.path.name),
    ]
    for control, values, get_value in edits:
        for value, record in zip(values, list_record_actions(user), strict=True):
            user.type_text(control, value, enter=False)
            path = panel.file.text()
            record()
            user.finish_recording()
            with rclab_hw.open_run(path) as run:
                assert get_value(run) == value and run.complete
                assert all(
                    box.value() == get_design_value(run.design)
                    for box, _, get_design_value in list_design_edits(user)
                )


def test_save_copy_single_and_run_commit_pending_design_edits(user, connected_device):
    def load_saved_design(name):
        user.choose_file(user.directory / name)
        design = rclab_hw.load_design(name)
        Path(name).unlink()
        return design

    def load_copied_design(_):
        return rclab_hw.load_design(shlex.split(QApplication.clipboard().text())[2])

    def get_displayed_design(_):
        return user.frame.provenance.design

    shift = CTRL | Qt.KeyboardModifier.ShiftModifier
    by_key = [
        (lambda: user.press_key(Key.Key_S, CTRL), load_saved_design),
        (lambda: user.press_key(Key.Key_C, shift), load_copied_design),
        (lambda: user.press_key(Key.Key_F7), get_displayed_design),
        (lambda: [user.press_key(Key.Key_F5), user.press_key(Key.Key_F6)], get_displayed_design),
    ]
    by_mouse = [
        (lambda: user.click_widget(user.window.design.save), load_saved_design),
        (lambda: user.select_menu_item("File", "Copy the acquire command"), load_copied_design),
        (lambda: user.click_tool("single"), get_displayed_design),
        (lambda: [user.click_tool("run"), user.click_tool("stop")], get_displayed_design),
    ]
    for actions in (by_key, by_mouse):
        for control, values, get_value in list_design_edits(user):
            for value, (action, result) in zip(values, actions, strict=True):
                user.type_text(control, value, enter=False)
                action()
                assert get_value(result("net.json")) == value


def test_every_record_action_uses_selected_columns(user, table):
    columns = user.window.record.columns
    selections = [(columns.inputs[0], "b"), (columns.target, "name:7"), (columns.horizon, "+5")]
    selections += [(columns.inputs[0], "a")]
    expected = [("b", "b", 1), ("b", "7", 1), ("b", "7", 5), ("a", "7", 5)]
    for selection, record, (column, target, horizon) in zip(
        selections, list_record_actions(user), expected, strict=True
    ):
        path = user.window.record.file.text()
        user.select_item(*selection, wait=False)
        record()
        user.finish_recording()
        with rclab_hw.open_run(path) as run:
            assert np.corrcoef(run.inputs[:][:, 0], table[column])[0, 1] > 0.999
            assert run.targets[:50][:, 0] == pytest.approx(table[target][horizon : horizon + 50])
        assert user.central_widget.series.signal_names.text == f"{column} → {target}[t+{horizon}]"
    assert columns.preview_plot.values[:9] == pytest.approx(table[["a", "7"]][:9].to_numpy())


def test_record_is_skipped_after_rejected_value_or_changed_url(user, connected_device):
    for record in list_record_actions(user)[:3]:
        user.type_text(user.window.design.parameter_controls[0].spin, 7, enter=False)
        record()
        assert "K must be" in user.notice
    user.type_text(user.window.device.url, "mock://?seed=4", enter=False)
    user.press_key(Key.Key_F8)
    assert "Press Connect" in user.notice and user.window.device.toggle_button.text() == "Connect"
    assert not list(user.directory.glob("*.h5"))


def test_overwrite_rejects_files_of_another_type(user, table):
    path = user.start_recording("a.h5", 700)
    user.finish_recording()
    rclab_hw.train(path).save("model.h5")
    user.window.worker.submit_call(user.bench.open_model, Path("model.h5"))
    user.wait_for_idle()
    before = {file: file.read_bytes() for file in (path, Path("model.h5"), Path("scope.csv"))}

    user.click_widget(user.window.readout.save)
    user.choose_existing_file(path)
    assert "contains a run, not a model" in user.notice
    user.start_recording("model.h5", 700)
    user.click_dialog_button("Replace")
    user.wait_for_idle()
    assert "contains a model, not a run" in user.notice
    user.select_menu_item("File", "Export", "CSV…")
    user.choose_existing_file(user.directory / "scope.csv")
    assert "is also an input" in user.notice
    assert before == {file: file.read_bytes() for file in before}


def test_quit_prompts_if_model_is_unsaved(user, table):
    path = user.start_recording("a.h5", 700)
    user.finish_recording()
    user.window.worker.submit_call(user.bench.use_readout, Readout(rclab_hw.train(path), run=path))
    user.wait_for_idle()
    user.press_key(Key.Key_Q, CTRL)
    assert "from a.h5 is not saved" in user.find_dialog(QMessageBox).text()
    user.click_dialog_button("Save…")
    user.choose_file(user.directory / "model.h5")
    user.qtbot.keyClick(user.window, Key.Key_Q, CTRL)
    assert not user.window.isVisible() and rclab_hw.load_model("model.h5")


def test_demo_and_resize_preserve_tuned_parameters(user, connected_device):
    _, p, seed = (control.spin for control in user.window.design.parameter_controls)
    user.type_text(p, 0.3)
    user.type_text(seed, 9)
    user.type_text(user.window.design.nodes, 20)
    design = user.state.design
    assert (design.nodes, design.recipe.p, design.recipe.seed) == (20, 0.3, 9)

    def restart_gui():
        user.close_window()
        user.open_window()

    restart_gui()
    user.press_key(Key.Key_Return)
    assert user.state.running and user.state.design == design
    user.select_menu_item("Device", "Simulate: Ring")
    restart_gui()
    user.click_widget(user.central_widget.start_page.kind_buttons["boolean"])
    assert user.state.design == design


def test_window_and_long_error_fit_the_screen(user):
    user.window.resize(3000, 2000)
    user.close_window()
    user.open_window(resize=False)
    user.connect_device("mock://?" + 40 * "no such option ")
    window, notice = user.window, user.central_widget.notice
    assert window.height() + 30 <= window.screen().availableSize().height()
    assert window.rect().contains(notice.mapTo(window, notice.rect().bottomRight())) and user.notice


def test_wheel_event_changes_only_focused_control(user, connected_device):
    def scroll_wheel(control):
        position = control.rect().center()
        event = QWheelEvent(
            position,
            control.mapToGlobal(position),
            QPoint(),
            QPoint(0, -120),
            Qt.MouseButton.NoButton,
            Qt.KeyboardModifier.NoModifier,
            Qt.ScrollPhase.NoScrollPhase,
            False,
        )
        QApplication.sendEvent(control, event)

    user.central_widget.setFocus()
    before = user.state, user.window.record.get_recording()
    for widget_type in (QAbstractSpinBox, QComboBox, QSlider):
        for control in user.window.findChildren(widget_type):
            scroll_wheel(control)
    user.wait_for_idle()
    assert (user.state, user.window.record.get_recording()) == before
    user.type_text(user.window.design.nodes, 16)
    scroll_wheel(user.window.design.nodes)
    user.wait_for_idle()
    assert user.state.design.nodes == 15


def test_labels_describe_the_displayed_frame(user, table, digits_file):
    path = user.start_recording("ring.h5", 700)
    user.finish_recording()
    user.select_item(user.window.design.preset, "Boolean: paper")
    assert (
        user.window.readout.run.text == "ring.h5" and user.window.readout.other_design.isVisible()
    )
    user.use_data(digits_file)
    user.connect_device("mock://?unplug_after=400")  # Connecting succeeds, but acquiring fails.
    assert user.central_widget.banner.detail.endswith("· mock://") and user.state.url != "mock://"

    user.connect_device(NO_JITTER_URL)
    user.select_menu_item("File", "Open run…")
    user.choose_file(path)
    panel = user.window.design
    assert not panel.preset.currentText() and panel.nodes.value() == 12
    assert "ring.h5" in panel.note.text() and not user.window.toolbar.record.isEnabled()
    assert len(user.central_widget.series.target.yData) == 200
    user.click_widget(user.central_widget.replay.close_button)
    assert panel.preset.currentText() == "Boolean: paper"


@pytest.mark.parametrize("data", ["digits.npz", "digits"])
def test_run_resumes_after_restart_with_stored_options(user, connected_device, data):
    panel = user.window.record
    user.select_item(panel.data, data)
    user.select_item(panel.split, "test")
    user.type_text(panel.repeats, 30)
    user.start_recording("whole.h5", 200)
    user.finish_recording()
    user.connect_device(f"{NO_JITTER_URL}&unplug_after=90000")
    user.start_recording("cut.h5", 200)
    user.finish_recording()
    assert 0 < user.bench.recorder.progress[0] < 6000
    user.select_item(user.window.design.preset, "Boolean: xor")
    user.close_window()
    user.open_window()
    user.connect_device(NO_JITTER_URL)
    assert user.window.record.file.text().endswith("cut.h5") and not user.notice
    user.press_key(Key.Key_F8)
    user.click_dialog_button("Resume")
    user.finish_recording()
    with rclab_hw.open_run("cut.h5") as resumed_run, rclab_hw.open_run("whole.h5") as complete_run:
        assert np.array_equal(resumed_run.states[:], complete_run.states[:]), user.notice
    displayed = user.window.record.get_recording()
    assert (displayed.split, displayed.limit, displayed.samples, displayed.repeats) == (
        "test",
        200,
        8,
        30,
    )


def test_series_resumes_with_recorded_columns(user, table):
    columns = user.window.record.columns
    user.select_item(columns.target, "name:7")
    user.select_item(columns.horizon, "+3")
    user.start_recording("a.h5", 600)
    user.finish_recording()
    user.select_item(user.window.record.data, "channel")
    user.start_recording("a.h5", 10)
    user.click_dialog_button("Resume")
    user.finish_recording()
    assert "Recorded 600 rows" in user.notice and columns.horizon.currentText() == "+3"


def test_export_captures_the_frame_before_the_dialog_opens(user, connected_device):
    user.select_item(user.window.toolbar.rate, "60 images/s")
    user.click_tool("single")
    first = user.frame
    user.select_menu_item("File", "Export", "CSV…")
    user.window.worker.submit_call(user.bench.single)
    user.wait_until(lambda: user.frame is not first)
    user.choose_file(user.directory / "view.csv")
    assert np.array_equal(pd.read_csv("view.csv").filter(like="node_"), first.bits)
    assert not np.array_equal(user.frame.bits, first.bits)
