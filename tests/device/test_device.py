"""Driver behaviour outside the contract suite: faults, timeouts and invalid arguments."""

import logging
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rclab_hw import Device, connect
from rclab_hw.device import duplex
from rclab_hw.device.connection import open_transport
from rclab_hw.errors import DesignError, IntegrityError, LinkError, StateLostError, UsageError
from rclab_hw.reservoirs.boolean.networks import random_network, with_random_tables

JITTER_FREE_URL = "mock://?jitter_ns=0"


@pytest.fixture(scope="module")
def expected_states(tiny_design, tiny_inputs):
    with connect(JITTER_FREE_URL, tiny_design) as device:
        return device.record(tiny_inputs)


def test_single_commands_write_paper_opcodes(caplog):
    with connect("mock://") as device, caplog.at_level(logging.DEBUG, "rclab_hw.wire"):
        device.program(bytes(range(32)))
        device.acquire()
        record = device.send()
        device.reset()
    written = [line[2:] for line in caplog.messages if line.startswith(">")]
    assert written == [f"08 {bytes(range(32)).hex(' ')} 4b", "01 4b", "02 4b", "10 4b"]
    assert record.shape == (200, 8)
    assert record[:2].tobytes() == bytes(range(16))


def test_stream_matches_single_commands_with_jitter(tiny_design, tiny_inputs):
    with (
        connect("mock://", tiny_design) as single_device,
        connect("mock://?short_reads=9", tiny_design) as stream_device,
    ):
        single_records = []
        for words in tiny_inputs[:70]:
            single_device.program(words)
            single_device.acquire()
            single_records.append(single_device.send())
        assert np.array_equal(stream_device.record(tiny_inputs[:70]), single_records)


@given(st.lists(st.sampled_from(b"\x01\x02\x08\x10CELK\x03\xfe"), max_size=60), st.booleans())
def test_connect_recovers_from_any_board_state(
    tiny_design, tiny_inputs, expected_states, stale_bytes, is_output_blocked
):
    transport = open_transport(JITTER_FREE_URL, tiny_design)
    transport.write(memoryview(bytes(stale_bytes) + b"\x02" * 9000 * is_output_blocked), 0)
    with Device(transport, tiny_design, timeout_s=0.2) as device:
        assert np.array_equal(device.record(tiny_inputs[:3]), expected_states[:3])


def test_fault_in_single_command_invalidates_record_and_payload(
    tiny_design, tiny_inputs, expected_states
):
    with connect(JITTER_FREE_URL, tiny_design) as device:
        device.program(tiny_inputs[0])
        device.pipe.write(memoryview(b"\x77"), 0)
        with pytest.raises(IntegrityError):
            device.acquire()
        with pytest.raises(StateLostError, match="acquire"):
            device.send()
        with pytest.raises(StateLostError, match="program"):
            device.acquire()
        device.program(tiny_inputs[0])
        device.acquire()
        assert np.array_equal(device.send(), expected_states[0])


def test_stray_configure_is_detected_and_reverted(tiny_design, tiny_inputs, expected_states):
    with connect(JITTER_FREE_URL, tiny_design) as device:
        device.pipe.write(memoryview(bytes.fromhex("43 01 000000 04 ffffffff 4b")), 0)
        device.pipe.read(24, 0)
        assert np.array_equal(device.record(tiny_inputs), expected_states)
        assert device.counters.faults == 1


def test_loaded_tables_match_compiled_tables(tiny_design, tiny_inputs, expected_states):
    other_design = with_random_tables(tiny_design, 2, 0.4, 5)
    with (
        connect(JITTER_FREE_URL, tiny_design) as loaded_device,
        connect(JITTER_FREE_URL, other_design) as built_device,
    ):
        loaded_device.load(other_design, length=9)
        assert np.array_equal(
            loaded_device.record(tiny_inputs), built_device.record(tiny_inputs)[:, :9]
        )
        assert not np.array_equal(loaded_device.record(tiny_inputs), expected_states[:, :9])


def test_record_works_after_stream_is_closed_early(tiny_design, tiny_inputs, expected_states):
    with connect(JITTER_FREE_URL, tiny_design) as device:
        blocks = device.blocks(np.tile(tiny_inputs, (9, 1, 1)))
        next(blocks)
        with pytest.raises(UsageError, match="still open"):
            device.record(tiny_inputs)
        blocks.close()
        assert np.array_equal(device.record(tiny_inputs), expected_states)


def test_basic_board_matches_full_board_and_requires_basic_option(tiny_design, tiny_inputs):
    design = tiny_design.replace(loadable=False)
    with (
        connect(f"{JITTER_FREE_URL}&basic=1", design, basic=True) as basic_device,
        connect(JITTER_FREE_URL, design) as full_device,
    ):
        assert np.array_equal(
            basic_device.record(tiny_inputs[:20]), full_device.record(tiny_inputs[:20])
        )
    with pytest.raises(LinkError, match="`basic=True`"):
        connect("mock://?basic=1", design, timeout_s=0.05)


def test_design_mismatch_raises_and_leaks_no_thread(tiny_design):
    thread_count = threading.active_count()
    with pytest.raises(DesignError, match="design differs"):
        Device(open_transport("mock://", tiny_design), random_network())
    assert threading.active_count() <= thread_count


def test_host_suspension_does_not_cause_timeout(
    tiny_design, tiny_inputs, expected_states, monkeypatch
):
    """Simulates Ctrl-Z: one poll returns nothing, and the clock then jumps by 60 s."""
    with connect(JITTER_FREE_URL, tiny_design) as device:
        read, now_s = device.pipe.read, duplex.monotonic()

        def read_after_suspension(max_bytes, timeout_s):
            nonlocal now_s
            device._duplex._writer.submit(int).result()  # Wait until the request is sent.
            now_s, device.pipe.read = now_s + 60, read
            return b""

        device.pipe.read = read_after_suspension
        monkeypatch.setattr(duplex, "monotonic", lambda: now_s)
        assert np.array_equal(device.record(tiny_inputs[:3]), expected_states[:3])
        assert device.counters.faults == 0


def test_connect_raises_after_repeated_recovery_failures():
    with pytest.raises(LinkError, match="cable"):
        connect("mock://?flip_to_host=0.3", timeout_s=0.1)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("mock", "not a device URL"),
        ("usb://", "Use one of mock://"),
        ("mock://board", "takes a design and options"),
        ("mock://?jiter_ns=0", "jitter_ns"),
        ("mock://?sed=1", "seed"),
        ("mock://?lose_to_host=2", "lose_to_host"),
    ],
    ids=[
        "no separator",
        "unknown scheme",
        "address",
        "model option",
        "link option",
        "out of range",
    ],
)
def test_connect_rejects_invalid_url(url, message):
    with pytest.raises(UsageError, match=message):
        connect(url)


def test_device_rejects_invalid_inputs_and_use_after_close():
    with connect("mock://") as device:
        for invalid_inputs in (
            np.zeros((1, 4, 64), int),
            np.full((1, 4, 8), 256),
            np.full((1, 4, 8), 0.5),
        ):
            with pytest.raises(UsageError):
                device.record(invalid_inputs)
        with pytest.raises(UsageError, match="32 bytes"):
            device.program(b"short")
    with pytest.raises(LinkError, match="closed"):
        device.reset()


def test_rejected_load_leaves_device_unchanged(tiny_design, tiny_inputs, expected_states):
    with connect(JITTER_FREE_URL, tiny_design) as device:
        with pytest.raises(UsageError):
            device.load(length=2.5)
        for _ in device.blocks(tiny_inputs):
            with pytest.raises(UsageError, match="still open"):
                device.load(with_random_tables(tiny_design, 2, 0.4, 5))
        assert device.design == tiny_design
        assert np.array_equal(device.record(tiny_inputs), expected_states)


def test_send_before_acquire_raises_state_lost():
    with connect("mock://") as device, pytest.raises(StateLostError, match="acquire"):
        device.send()


def test_fault_raises_state_lost_when_loadable_design_is_unknown(tiny_design, tiny_inputs):
    with Device(open_transport(JITTER_FREE_URL, tiny_design)) as device:
        device.pipe.write(memoryview(bytes.fromhex("43 01 000000 04 ffffffff")), 0)
        with pytest.raises(StateLostError, match="Load its design"):
            device.record(tiny_inputs)
