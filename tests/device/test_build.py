"""The build ID that a board reports."""

import pytest

from rclab_hw import connect
from rclab_hw.errors import DesignError
from rclab_hw.transport.mock.board import Board
from tests.gateware.support import TINY, generate_random_inputs


def read_build_id(url, design=TINY, **options):
    with connect(url, design, **options) as device:
        return device.build


def test_build_id_changes_with_each_fixed_delay_parameter():
    timings = ["", "placement=1", "link_delay_ns=14", "spread_ns=1", "response_ns=0.5"]
    timings += ["min_pulse_ns=0.2", "loadable_extra_ns=1"]
    assert len({read_build_id(f"mock://?{timing}") for timing in timings}) == len(timings)


def test_build_id_ignores_jitter_seed_faults_and_loaded_tables():
    assert read_build_id("mock://?jitter_ns=0.1&seed=4&flip_to_host=1e-3") == read_build_id(
        "mock://"
    )
    assert read_build_id("mock://", TINY.replace(tables=[1] * 11)) == read_build_id("mock://")


def test_rtl_and_mock_report_same_build_id():
    expected = TINY.compute_simulated_build_id({"placement": 3})
    assert (
        read_build_id("rtl://?link=sync&placement=3")
        == read_build_id("mock://?placement=3")
        == expected
    )


def test_build_id_is_empty_on_basic_and_version_1_boards():
    assert read_build_id("mock://?protocol=1") == ""
    assert (
        read_build_id("mock://?basic=1", TINY.replace(loadable=False), basic=True, timeout_s=0.2)
        == ""
    )


def test_record_rejects_board_reflashed_while_connected():
    with connect("mock://", TINY) as device:
        device.pipe._board = Board(TINY, TINY.create_emulator(0, {"placement": "1"}), basic=False)
        with pytest.raises(DesignError, match="reflashed while connected"):
            device.record(generate_random_inputs(TINY, 2))
