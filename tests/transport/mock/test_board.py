"""The simulated board, tested with literal protocol bytes."""

import struct
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rclab_hw.device.connection import open_transport
from rclab_hw.errors import DisconnectedError
from rclab_hw.reservoirs.boolean.networks import custom_network

# Three nodes in a loop, 5 ns a hop, so a pattern rotates by one node in each sample.
LOOP = custom_network(
    [[2], [0], [1]], [[0, 1]] * 3, 25, samples=4, encoding={"size": 1}, loadable=True
)
FIXED_DELAY_URL = "mock://?jitter_ns=0&link_delay_ns=4.7&spread_ns=0&loadable_extra_ns=0"


def exchange_bytes(transport, data, chunk_bytes=1 << 20):
    received, remaining = b"", memoryview(data)
    while True:
        remaining = remaining[transport.write(remaining[:chunk_bytes], 0) :]
        received += (reply := transport.read(chunk_bytes, 0))
        if not remaining and not reply:
            return received


def test_paper_commands_return_expected_record():
    transport = open_transport(FIXED_DELAY_URL, LOOP)
    assert exchange_bytes(transport, bytes.fromhex("10 08 01 01 02")).hex(" ") == "01 02 04 01"
    assert (
        exchange_bytes(transport, bytes.fromhex("ff 08 02 02 01 02")).hex(" ")
        == "01 02 04 01 02 04 01 02"
    )


def test_extended_commands_return_specified_bytes():
    transport = open_transport(FIXED_DELAY_URL, LOOP)
    assert exchange_bytes(transport, b"I")[:15] == b"RCLB" + bytes.fromhex(
        "02 01 01 0300 0100 0000 0400"
    )
    assert exchange_bytes(transport, b"K")[-2:] == b"\x01\x00"
    clear_node_2_table = bytes.fromhex("01 040000 01 00")
    sent = (
        bytes.fromhex("4c 0300 43") + clear_node_2_table + bytes.fromhex("08 01 01 02 45 01 aa 4b")
    )
    reply = bytes.fromhex("01 02 00 aa")
    checksum_fields = (
        len(sent),
        zlib.crc32(sent),
        4,
        zlib.crc32(reply),
        zlib.crc32(clear_node_2_table),
    )
    assert exchange_bytes(transport, sent) == reply + struct.pack("<5IHH", *checksum_fields, 3, 0)


@pytest.mark.parametrize(
    ("sent", "flag"),
    [("77", 2), ("4c0000", 4), ("4c0500", 4), ("50", 4), ("4301060000 01 00", 4)],
    ids=["unknown opcode", "length 0", "length too large", "no readout", "address out of range"],
)
def test_fault_flags_persist_until_check(sent, flag):
    transport = open_transport(FIXED_DELAY_URL, LOOP)
    replies = exchange_bytes(transport, b"K" + bytes.fromhex(sent) + b"\0KK")
    assert (replies[46], replies[70]) == (flag, 0)


@given(
    st.lists(st.sampled_from(b"\x00\x01\x01\x02\x02\x03\x08\x10CEIKLP\xff"), max_size=300),
    st.integers(1, 40),
    st.sampled_from(["", "&lose_to_board=0.02&extra_to_board=0.02&flip_to_host=0.02"]),
)
def test_replies_do_not_depend_on_chunk_size(tiny_design, data, chunk_bytes, faults):
    unchunked, chunked = (open_transport(f"mock://?seed=3{faults}", tiny_design) for _ in range(2))
    assert exchange_bytes(chunked, bytes(data), chunk_bytes) == exchange_bytes(
        unchunked, bytes(data)
    )


def test_backpressure_blocks_writes_without_data_loss():
    transport, commands = open_transport(FIXED_DELAY_URL, LOOP), b"\x02" * 50_000
    accepted_bytes = transport.write(memoryview(commands), 0.01)
    assert 1024 < accepted_bytes < 8192
    assert transport.write(memoryview(commands), 0.01) == 0
    assert len(exchange_bytes(transport, commands[accepted_bytes:])) == 4 * len(commands)


def test_read_raises_after_unplug_threshold():
    transport = open_transport("mock://?unplug_after=6", LOOP)
    transport.write(memoryview(b"\x02\x02\x02"), 0)
    assert len(transport.read(100, 0)) == 6
    with pytest.raises(DisconnectedError):
        transport.read(100, 0)
