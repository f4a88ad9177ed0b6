import numpy as np
import pytest
from PySide6.QtCore import Qt

import rclab_hw
from rclab_hw.arrays import unpack_bits
from rclab_hw.device import connection
from rclab_hw.reservoirs.boolean.networks import random_network, with_random_tables
from rclab_hw.transport import discovery
from rclab_hw.transport.mock import transport as mock

NO_JITTER_URL = "mock://?jitter_ns=0"
FLASHED = random_network(16, 2, 0.5, samples=20)


def open_flashed_board(url, design):
    """Open a mock transport that reports itself as a real board with FLASHED, for any `design`."""
    transport = mock.open_transport(url, FLASHED)
    transport.source = "board"
    return transport


@pytest.fixture
def real_board(monkeypatch):
    monkeypatch.setitem(connection.TRANSPORTS._entries, "flashed", open_flashed_board)
    return "flashed://"


@pytest.fixture
def loaded_design(user, tiny_design, digits_file):
    user.open_design(tiny_design)
    user.use_data(digits_file)


def get_device_details(user):
    return {name: text.text for name, text in user.window.device.details.items()}


def test_scan_lists_board_and_connect_shows_identity(user, real_board, monkeypatch):
    found = [discovery.FoundDevice(real_board, "FT232H")]
    monkeypatch.setattr(discovery, "find_devices", lambda: found)
    user.open_design(FLASHED)
    user.click_widget(user.window.device.scan)
    user.click_widget(user.window.device.toggle_button)
    assert user.state.url == real_board
    assert (
        get_device_details(user)["Status"] == "Board"
        and get_device_details(user)["Loaded design"] == "16 nodes, fixed"
    )
    assert get_device_details(user)["Hash"] == FLASHED.identity.design_hash.hex()
    user.click_widget(user.window.device.toggle_button)
    assert get_device_details(user)["Status"] == "Not connected"


@pytest.mark.parametrize(
    ("url", "expected_message"),
    [
        ("usb", "The simulated board is mock://"),
        ("flashed://", "load it with Jobs > Flash"),
        ("<b>://", "'<b>://'"),
    ],
    ids=["no scheme", "other design", "markup in URL"],
)
def test_failed_connection_shows_error_without_fallback(user, real_board, url, expected_message):
    user.connect_device(url)
    assert expected_message in user.notice
    assert not user.state.identity and not user.window.toolbar.run.isEnabled()
    user.click_widget(user.central_widget.notice.dismiss)
    assert not user.notice


def test_rates_and_link_errors_update_while_streaming(user, loaded_design):
    user.connect_device("mock://?flip_to_host=0.0005")
    user.select_item(user.window.toolbar.rate, "60 images/s")
    user.click_tool("run")
    user.wait_until(
        lambda: (
            get_device_details(user)["Faults"] not in ("–", "0")
            and get_device_details(user)["Rate"][0] != "0"
        )
    )
    assert user.state.running and not user.notice


def test_basic_commands_appear_in_protocol_log(user, loaded_design, tiny_design, digits):
    user.connect_device(NO_JITTER_URL)
    user.select_menu_item("View", "Protocol log")
    for name in ("program", "acquire", "send", "reset"):
        user.click_widget(user.window.protocol_log.commands[name])
    inputs = tiny_design.encode(digits.images[900:901])
    with rclab_hw.connect(NO_JITTER_URL, tiny_design) as board:
        (record,) = board.record(inputs)
    log = user.window.protocol_log.log.toPlainText()
    sent = (f"> 08 {inputs.tobytes().hex(' ')} 4b", "> 01 4b", "> 02 4b", "> 10 4b")
    assert all(line in log for line in sent) and f"< {record.tobytes().hex(' ')}" in log
    assert np.array_equal(user.frame.bits, unpack_bits(record, 13))


def test_parameter_changes_load_without_reconnecting(user, loaded_design, tiny_design, digits):
    user.connect_device(NO_JITTER_URL)
    user.click_tool("single")
    device, (k, p, seed) = user.bench.connection.device, user.window.design.parameter_controls
    user.type_text(p.spin, 0.8)
    user.qtbot.keyClick(seed.slider, Qt.Key.Key_Right)
    user.wait_for_idle()
    user.type_text(k.spin, 2)
    expected = with_random_tables(tiny_design, 2, 0.75, 1)  # The maximum p for K=2.
    with rclab_hw.connect(NO_JITTER_URL, expected) as board:
        (record,) = board.record(expected.encode(digits.images[900:901]))
    assert np.array_equal(user.frame.bits, unpack_bits(record, 13))
    assert user.bench.connection.device is device and p.spin.value() == 0.75
    assert "immediately" in user.window.design.note.text()

    user.click_widget(user.window.design.save)
    user.choose_file(user.directory / "tuned")
    assert rclab_hw.load_design("tuned.json") == expected


def test_rejected_value_shows_error_and_is_reverted(user, loaded_design):
    user.type_text(user.window.design.parameter_controls[0].spin, 7)
    assert "K must be from 1 to 4" in user.notice
    assert user.window.design.parameter_controls[0].spin.value() == 3


def test_non_loadable_design_change_rebuilds_only_simulated_device(user, real_board, digits_file):
    user.open_design(FLASHED)
    user.use_data(digits_file)
    user.connect_device("mock://")
    user.type_text(user.window.design.parameter_controls[0].spin, 3)
    assert user.state.identity == random_network(16, 3, 0.5, samples=20).identity
    assert "needs a rebuild" in user.window.design.note.text()

    user.open_design(FLASHED)
    user.connect_device(real_board)
    user.type_text(user.window.design.parameter_controls[2].spin, 9)
    assert user.window.design.note.text().startswith("Needs a rebuild")
    user.click_tool("record")
    assert "still runs the previous design" in user.notice and not user.state.last_run
    user.click_tool("single")
    assert user.state.design == FLASHED and user.central_widget.banner.source == "board"
    assert user.state.edited_design.recipe.seed == 9


def test_preset_and_node_count_update_the_design(user, digits_file):
    user.use_data(digits_file)
    user.connect_device("mock://")
    user.click_tool("single")
    user.select_item(user.window.design.preset, "Boolean: small")
    user.type_text(user.window.design.nodes, 36)
    assert user.frame.bits.shape[1] == 36 and user.window.readout.on_chip.isEnabled()
    user.select_item(user.window.design.preset, "Boolean: paper")
    assert user.state.design == random_network() and not user.window.readout.on_chip.isEnabled()
