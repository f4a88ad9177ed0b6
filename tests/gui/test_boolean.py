"""The image classification view of a Boolean network."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication

import rclab_hw
from rclab_gui.views.plots import pool_rows
from rclab_hw.arrays import unpack_bits
from rclab_hw.live import connection
from rclab_hw.reservoirs.boolean.networks import random_network

NO_JITTER_URL = "mock://?jitter_ns=0"
AMBER = (0xE6, 0x9F, 0x00)


def compute_arc(x, y, width, height, first_deg, last_deg):
    angles = np.radians(np.linspace(first_deg, last_deg, 12))
    return list(zip(x + width * np.cos(angles), y - height * np.sin(angles), strict=True))


# Lines and arcs on a 100 × 100 pad, independent of the synthetic training strokes.
DRAWINGS = {
    0: [compute_arc(50, 50, 22, 35, 90, 450)],
    1: [[(52, 15), (50, 85)]],
    2: [[*compute_arc(48, 33, 20, 18, 160, -40), (26, 84), (76, 84)]],
    3: [compute_arc(46, 32, 20, 17, 150, -90) + compute_arc(46, 67, 23, 18, 90, -150)],
    4: [[(34, 15), (25, 55), (76, 55)], [(64, 18), (63, 88)]],
    5: [[(72, 16), (34, 16), *compute_arc(46, 65, 24, 21, 125, -140)]],
    6: [compute_arc(66, 62, 38, 47, 95, 180) + compute_arc(49, 67, 21, 19, 180, 530)],
    7: [[(24, 18), (74, 18), (44, 86)]],
    8: [compute_arc(50, 31, 17, 17, 270, 630), compute_arc(50, 67, 21, 19, 90, 450)],
    9: [[*compute_arc(48, 33, 19, 18, 0, 360), (64, 88)]],
}


def draw_digit(user, digit):
    pad = user.central_widget.images.pad
    square = pad.get_square_rect()
    user.click_widget(user.central_widget.images.clear_pad)
    for stroke in DRAWINGS[digit]:
        positions = [square.topLeft() + QPointF(x, y) * square.width() / 100 for x, y in stroke]
        user.drag_mouse(pad, [position.toPoint() for position in positions])
    user.wait_for_idle()


def count_scored_inputs(user):
    return user.frame.confusion.counts.sum() if user.frame and user.frame.confusion else 0


def test_demo_classifies_test_and_drawn_digits(user, monkeypatch):
    # Disable jitter, which would depend on the number of records streamed so far.
    monkeypatch.setattr(
        connection, "connect", lambda url, *a, **k: rclab_hw.connect(NO_JITTER_URL, *a, **k)
    )
    view = user.central_widget.images
    user.click_widget(user.central_widget.start_page.start)
    user.select_item(user.window.toolbar.rate, "Full speed")
    user.wait_until(lambda: count_scored_inputs(user) > 1200)
    assert user.central_widget.banner.source == "mock" and not user.notice
    assert user.frame.confusion.overall_accuracy > 0.88
    assert user.frame.excluded_count == 0 and "held-out" in view.accuracy.text
    assert view.predicted.text == str(view.bars.scores.argmax())

    for caption, on_chip in (("on the host", False), ("on the chip", True)):
        if on_chip:
            user.click_widget(user.window.readout.on_chip)
        predictions, rasters = [], set()
        for digit in DRAWINGS:
            draw_digit(user, digit)
            predictions.append(view.predicted.text)
            rasters.add(view.raster.image.image.tobytes())
        assert predictions == [*"0123456789"] and len(rasters) == 10
        assert view.prediction_card.caption.text == caption and not user.state.running

    read_before = user.bench.connection.device.counters.bytes_read
    user.click_tool("run")
    user.wait_until(lambda: count_scored_inputs(user) > 1200)
    assert user.frame.on_chip and user.frame.confusion.overall_accuracy > 0.88
    user.click_tool("stop")
    assert (user.bench.connection.device.counters.bytes_read - read_before) / count_scored_inputs(
        user
    ) < 1600 / 2

    first = user.state.readout
    user.type_text(user.window.design.parameter_controls[2].spin, 5)
    user.wait_until(lambda: user.state.readout is not first)
    assert user.state.readout.model.design.recipe.seed == 5


@pytest.fixture
def chaotic_design(user, digits_file):
    """Connect a chaotic network, and acquire the first test digit."""
    user.open_design(design := random_network(21, 3, 0.5, samples=60, loadable=True))
    user.use_data(digits_file)
    user.connect_device("mock://?jitter_ns=0.3")
    user.click_tool("single")
    return design


def test_raster_plots_device_record_as_nodes_against_time(user, chaotic_design, digits):
    user.connect_device(NO_JITTER_URL)
    with rclab_hw.connect(NO_JITTER_URL, chaotic_design) as board:
        (bits,) = unpack_bits(board.record(chaotic_design.encode(digits.images[900:901])), 21)
    view = user.central_widget.images
    assert np.array_equal(view.raster.image.image, 255 * bits.T)
    assert view.raster.box.viewRange() == [[0, 300], [-0.5, 20.5]]
    assert np.array_equal(
        view.input_image.levels,
        chaotic_design.encoding.compute_bit_planes(digits.images[900:901])[0, 0],
    )
    assert view.true_class_text.text == f"true class {digits.labels[900]}"
    assert not view.distance.yData.any()


def test_raster_reports_hovered_cell_and_zooms(user, chaotic_design):
    view, raster = user.central_widget.images, user.central_widget.images.raster
    position = raster.mapFromScene(raster.box.mapViewToScene(QPointF(127.5, 7)))
    user.qtbot.mouseMove(raster.viewport(), position)
    assert view.response.caption.text.startswith(f"125–130 ns · node 7 is {user.frame.bits[25, 7]}")

    wheel_event = QWheelEvent(
        position, raster.mapToGlobal(position), QPoint(), QPoint(0, 480), Qt.MouseButton.NoButton,
        Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase, False,
    )  # fmt: skip
    QApplication.sendEvent(raster.viewport(), wheel_event)
    user.click_tool("single")
    low, high = raster.box.viewRange()[0]
    assert 0 < low < 127 < high < 300
    assert view.distance_plot.box.viewRange()[0] == pytest.approx([low, high], abs=1)
    user.qtbot.mouseDClick(raster.viewport(), Qt.MouseButton.LeftButton, pos=position)
    assert raster.box.viewRange()[0] == [0, 300]


def test_mean_and_hamming_distance_match_recorded_repeats(user, chaotic_design):
    user.type_text(user.window.record.repeats, 5)
    path = user.start_recording("repeats.h5", 3)
    user.finish_recording()
    user.select_menu_item("File", "Open run…")
    user.choose_file(path)
    user.select_item(user.central_widget.images.mode, "Mean of repeats")
    with rclab_hw.open_run(path) as run:
        bits = unpack_bits(run.states[:5], 21)
    pairs = [(bits[i] != bits[j]).mean(axis=1) for i in range(5) for j in range(i)]
    assert np.max(pairs) > 0.2
    assert user.central_widget.images.distance.yData == pytest.approx(np.mean(pairs, axis=0))
    assert user.central_widget.images.raster.image.image == pytest.approx(
        255 * bits.mean(axis=0).T, abs=1
    )


def test_pooling_preserves_an_isolated_spike():
    rows = np.zeros((1000, 2), np.uint8)
    rows[517, 0] = rows[:, 1] = 255
    assert pool_rows(rows, 100).T.tolist() == [[0] * 5 + [64] + [0] * 4, [255] * 10]


def test_exports_contain_data_and_simulation_banner(user, chaotic_design):
    for name in ("PNG", "SVG", "CSV"):
        user.select_menu_item("File", "Export", f"{name}…")
        user.choose_file(user.directory / "view")
    pixels = np.asarray(Image.open("view.png").convert("RGB"))
    assert (pixels[:80] == AMBER).all(axis=2).mean() > 0.3
    svg = (user.directory / "view.svg").read_text()
    assert "SIMULATED" in svg and "time (ns)" in svg and "<image" in svg
    assert (
        "Reset" not in svg
        and "pixelated" in svg
        and ElementTree.fromstring(svg).tag.endswith("svg")
    )
    table = pd.read_csv("view.csv")
    assert set(table["source"]) == {"mock"} and table["time_ns"].iloc[-1] == 300
    assert np.array_equal(table.filter(like="node_"), user.frame.bits)


def test_shortcuts_run_stop_and_step(user, chaotic_design):
    user.press_key(Qt.Key.Key_F7)
    assert user.frame.row == 1
    user.select_item(user.window.toolbar.rate, "60 images/s")
    user.press_key(Qt.Key.Key_F5)
    user.wait_until(lambda: user.frame.row > 5)
    user.press_key(Qt.Key.Key_F6)
    assert not user.state.running and user.window.toolbar.run.isEnabled()


def test_rtl_device_streams_and_records(user, tiny_design, digits_file):
    user.open_design(tiny_design)
    user.use_data(digits_file)
    user.connect_device("rtl://")
    user.click_tool("run")
    user.wait_until(lambda: user.frame and user.frame.row >= 1)
    user.click_tool("stop")
    assert user.central_widget.banner.source == "rtl" and user.frame.bits.shape == (12, 13)
    path = user.start_recording("rtl.h5", 3)
    user.finish_recording()
    with rclab_hw.open_run(path) as run:
        assert (run.source, len(run), run.complete) == ("rtl", 3, True)
        assert np.array_equal(run.states[:, 0], run.inputs[:, 0]) and run.inputs[:].any()
