"""The command state machine, against literal bytes and the simulated board."""

import struct
import zlib

import numpy as np
import pytest

from rclab_hw.device.connection import connect
from rclab_hw.device.driver import Device
from rclab_hw.device.protocol import Check, Fault
from rclab_hw.reservoirs.boolean.networks import custom_network
from tests.gateware.support import (
    CHECK,
    LINKS,
    TINY,
    encode_acquisitions,
    exchange_bytes,
    generate_commands,
    generate_random_inputs,
    get_model_reply,
    open_rtl_board,
    write_patched_module,
    write_probe,
)

# Each node copies the one before it, 12.8 + 0.3 ns later. There are two input words.
SHIFT_RING = custom_network(
    [[(node - 1) % 8] for node in range(8)], [0b10] * 8, samples=9, encoding={"size": 4}
)


@pytest.mark.parametrize("link", LINKS)
def test_paper_commands_return_literal_record(link):
    # Node 0 is 1 from 0 to 5 ns, so node 1 from 13.1 to 18.1, node 2 from 26.2 to 31.2 and node 3
    # from 39.3 to 44.3. Node 4 starts the same 5 ns later. Sample k is taken at 5 k + 5 ns.
    with open_rtl_board(SHIFT_RING, f"link={link}&spread_ns=0") as transport:
        record = exchange_bytes(transport, bytes.fromhex("08 01 10   01   02   10"))
    assert record.hex(" ") == "01 10 02 20 00 04 40 08 80"


def test_check_returns_literal_report():
    with open_rtl_board(SHIFT_RING) as transport:
        reply = exchange_bytes(transport, b"\x45\x02hi\xff\x4b")
    expected = (6, zlib.crc32(b"\x45\x02hi\xff\x4b"), 2, zlib.crc32(b"hi"), 0, 9, 0x03)
    assert reply == b"hi" + struct.pack("<IIIIIHH", *expected)


def test_basic_driver_needs_only_paper_commands(tmp_path):
    paper_commands_only = "command <= |(rx_data & 8'hE4) ? DO_NOP : rx_data;"
    patch = write_patched_module(
        tmp_path, "command_fsm", ("command <= rx_data;", paper_commands_only)
    )
    inputs = generate_random_inputs(SHIFT_RING, 3)
    with open_rtl_board(SHIFT_RING, "link=sync", [patch]) as transport:
        assert exchange_bytes(transport, b"\x49\x4b") == b""
        with Device(transport, SHIFT_RING, basic=True) as device:
            assert device.record(inputs).tobytes() == get_model_reply(
                SHIFT_RING, encode_acquisitions(inputs)
            )


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("seed", range(3))
def test_random_commands_match_simulated_board(link, seed):
    request = generate_commands(TINY, seed, 60 if link == "uart" else 300)
    with open_rtl_board(TINY, f"link={link}&stalls={0.1 * seed}&seed={seed}") as transport:
        assert exchange_bytes(transport, request) == get_model_reply(TINY, request)


def test_unsupported_request_sets_bad_setting_flag():
    with open_rtl_board(SHIFT_RING) as transport:
        exchange_bytes(transport, CHECK)
        for request in ("50", "43 01 000000 01 ff", "43 03 000000 01 ff", "4c 0000", "4c 0a00"):
            check = Check.unpack(exchange_bytes(transport, bytes.fromhex(request) + CHECK))
            assert (check.faults, check.length) == (Fault.BAD_SETTING, 9)


def test_program_and_acquire_overlap_reply(tmp_path, patches=()):
    monitor = """
    always @(posedge bench.board.acquire) if (bench.board.commands.replying) $display("acquire");
    always @(posedge bench.board.payload_write) if (bench.board.busy) $display("program");
    """
    design = TINY.replace(samples=200)
    first, second = (b"\x08" + words.tobytes() for words in generate_random_inputs(design, 2))
    request = first + b"\x01" + second + b"\x02\x01\x02"
    with open_rtl_board(
        design, "link=sync", [write_probe(tmp_path, monitor), *patches]
    ) as transport:
        assert exchange_bytes(transport, request) == get_model_reply(design, request)
        assert set(transport.messages) == {"acquire", "program"}


def test_pll_lock_loss_is_reported_and_recoverable(tmp_path):
    drop_lock = """
    defparam bench.PAUSE_PLL = 0;
    initial begin
      @(posedge bench.board.core.enable) bench.board.core.sample_clock.pll.locked = 0;
      #300_000 bench.board.core.sample_clock.pll.locked = 1;
    end
    """
    request = encode_acquisitions(generate_random_inputs(TINY, 1))
    with open_rtl_board(TINY, "", [write_probe(tmp_path, drop_lock)]) as transport:
        exchange_bytes(transport, CHECK)
        assert (
            Check.unpack(exchange_bytes(transport, request + CHECK)[-24:]).faults
            == Fault.CLOCK_LOST
        )
        assert exchange_bytes(transport, request) == get_model_reply(TINY, request)


def test_leds_show_activity_and_faults(tmp_path, patches=()):
    monitor = """
    defparam bench.board.status.HOLD_BITS = 2;
    always @(bench.leds) if (^bench.leds !== 1'bx) $display("%0d", bench.leds);
    """

    def get_lit_leds(request):
        transport.messages.clear()
        exchange_bytes(transport, request)
        leds = np.bitwise_or.reduce([int(message) for message in transport.messages])
        return {led for led in range(8) if leds >> led & 1}

    with open_rtl_board(
        SHIFT_RING, "link=sync", [write_probe(tmp_path, monitor), *patches]
    ) as transport:
        transport.wait_until_idle()
        assert any(int(message) & 0x80 for message in transport.messages)
        assert get_lit_leds(b"\x01") == {0, 1, 3}
        assert get_lit_leds(b"\x49") == {0, 1, 2}
        assert get_lit_leds(b"\xff\x08") == {0, 1, 4, 6}


def test_simulated_time_stops_while_host_is_idle():
    with connect("rtl://", SHIFT_RING) as device:
        device.pipe.wait_until_idle()
        before_s = device.pipe.simulated_time_s
        assert device.pipe.read(1, 0.1) == b""
        assert device.pipe.simulated_time_s == before_s > 0
