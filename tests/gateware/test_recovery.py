"""From any state, the next connection works with no power cycle."""

import pytest

from rclab_hw.device import protocol
from rclab_hw.device.driver import Device
from rclab_hw.device.protocol import Check, Fault
from tests.gateware.support import (
    CHECK,
    LINKS,
    TINY,
    encode_acquisitions,
    encode_config_write,
    exchange_bytes,
    generate_random_inputs,
    generate_readout,
    get_model_reply,
    open_rtl_board,
    write_probe,
)

INPUTS = generate_random_inputs(TINY, 1)
EVERY_COMMAND = (
    protocol.encode_set_length(7)
    + encode_config_write(1, 2, b"\xff\xff")
    + encode_acquisitions(INPUTS, b"\x02\x50")
    + protocol.encode_echo(b"hi")
    + b"\x10\x49\x4b"
)

# The command FSM's states, then the core's.
STATE_CONDITIONS = [
    *(f"commands.state == {state} && bench.board.commands.command != 0" for state in range(16)),
    "core.run",
    "core.enable",
    "core.finished",
    "core.records.valid",
    *(f"core.on_chip.readout.state == {state}" for state in range(1, 6)),
]


def assert_connects_and_records(transport):
    transport.close = lambda: None  # The board outlives its hosts.
    try:
        with Device(transport, TINY, timeout_s=0.5) as device:
            assert device.record(INPUTS).tobytes() == get_model_reply(
                TINY, encode_acquisitions(INPUTS)
            )
    finally:
        del transport.close


@pytest.mark.parametrize("link", LINKS)
def test_reconnects_after_truncated_command(link):
    cuts = range(1, len(EVERY_COMMAND)) if link == "sync" else [14]  # 14 is inside the payload.
    with open_rtl_board(TINY, f"link={link}") as transport:
        for cut in cuts:
            transport.write(memoryview(EVERY_COMMAND[:cut]), 1)
            transport.wait_until_idle()
            assert_connects_and_records(transport)


@pytest.mark.parametrize("link", ["async", "sync"])
def test_reconnects_with_blocked_output(link):
    with open_rtl_board(TINY, f"link={link}") as transport:
        transport.write(memoryview(b"\x02" * 300 + b"\x08\x01"), 1)
        transport.wait_until_idle()
        assert_connects_and_records(transport)


@pytest.mark.parametrize("condition", STATE_CONDITIONS)
def test_reset_recovers_from_every_state(tmp_path, condition):
    # Setting the counter does at once what KEY0 does two cycles later.
    press = f"""
    initial begin
      #600_000 wait (bench.board.{condition}) #1 bench.board.reset.cycle_count = 0;
      $display("pressed");
    end
    """
    request = encode_acquisitions(INPUTS, b"\x02\x50") + CHECK
    with open_rtl_board(TINY, "link=sync", [write_probe(tmp_path, press)]) as transport:
        exchange_bytes(transport, EVERY_COMMAND)
        assert transport.messages == ["pressed"]
        assert exchange_bytes(transport, request) == get_model_reply(TINY, request)


@pytest.mark.parametrize("link", LINKS)
def test_key0_restores_built_configuration(link, patches=()):
    load, _ = protocol.encode_configuration({1: b"\xff" * 22, **generate_readout(TINY)})
    request = encode_acquisitions(INPUTS, b"\x02\x50") + CHECK
    with open_rtl_board(TINY, f"link={link}", patches) as transport:
        exchange_bytes(transport, load + protocol.encode_set_length(2) + CHECK + b"\x08\x01")
        transport.press_key()
        assert exchange_bytes(transport, request) == get_model_reply(TINY, request)


@pytest.mark.parametrize("link", ["async", "sync"])
def test_key0_flushes_blocked_fifos(link):
    with open_rtl_board(TINY, f"link={link}") as transport:
        transport.write(memoryview(b"\x02" * 2000), 1)
        transport.wait_until_idle()
        transport.press_key()
        assert (
            len(exchange_bytes(transport, b"")) == 4096 + 1024
        )  # In the host and the FT232H by then.
        check = Check.unpack(exchange_bytes(transport, CHECK))
    assert (check.received.count, check.sent.count, check.faults) == (1, 0, Fault.RESTARTED)
