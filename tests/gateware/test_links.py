"""The three host interfaces, against an FT232H model that stalls and checks its timing."""

import numpy as np
import pytest

from rclab_hw.benchmarks.gateware import RATED_BYTES_PER_S, measure_simulated_rate
from rclab_hw.device import protocol
from rclab_hw.device.connection import connect
from rclab_hw.device.protocol import Check, Fault
from rclab_hw.errors import DisconnectedError, ToolError, UsageError
from rclab_hw.reservoirs.boolean.networks import random_network, xor_network
from tests.gateware.support import (
    CHECK,
    LINKS,
    encode_acquisitions,
    exchange_bytes,
    generate_random_inputs,
    get_model_reply,
    open_rtl_board,
    write_patched_module,
    write_probe,
)

PLAIN = xor_network(8, samples=40, encoding={"size": 4})


def generate_echo_request(count):
    data = np.random.default_rng(count).bytes(count)
    return data, b"".join(protocol.encode_echo(data[i : i + 255]) for i in range(0, count, 255))


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("stalls", [0.02, 0.3, 1])
def test_stalls_neither_drop_nor_duplicate_bytes(link, stalls):
    data, request = generate_echo_request(700)
    with open_rtl_board(PLAIN, f"link={link}&stalls={stalls}") as transport:
        assert exchange_bytes(transport, request) == data


@pytest.mark.parametrize("burst", [1, 2, 3, 7, 41])
def test_txe_pause_at_every_byte_index_preserves_data(burst):
    # 41 records of 40 bytes meet a pause after every 41st byte at each of their positions.
    request = encode_acquisitions(generate_random_inputs(PLAIN, 41)) + CHECK
    with open_rtl_board(PLAIN, f"link=sync&burst={burst}") as transport:
        assert exchange_bytes(transport, request) == get_model_reply(PLAIN, request)


@pytest.mark.parametrize("link", LINKS)
def test_host_backpressure_loses_no_data(link):
    design = PLAIN.replace(samples=6400)
    first = encode_acquisitions(
        np.zeros((1, 2, 1), np.uint8)
    )  # Its reply exceeds the total buffer capacity.
    data, request = generate_echo_request(2300)
    with open_rtl_board(design, f"link={link}") as transport:
        assert transport.write(memoryview(first + request), 0) == len(first + request)
        transport.wait_until_idle()
        buffered = transport.read(1 << 16, 0)
        assert len(buffered) == 4096
        reply = buffered + exchange_bytes(transport, CHECK)
    assert reply[:-24] == bytes(6400) + data
    assert Check.unpack(reply[-24:]).faults == Fault.RESTARTED


@pytest.mark.parametrize("link", ["async", "sync"])
def test_pipelined_run_reaches_rated_throughput(link):
    design = random_network()
    with connect(f"rtl://?link={link}", design) as device:
        records_per_s = measure_simulated_rate(device, generate_random_inputs(design, 14))
    assert 0.9 <= records_per_s * 1600 / RATED_BYTES_PER_S[link] <= 1


@pytest.mark.parametrize(
    ("baud", "error"), [(12_000_000, 0.015), (12_000_000, -0.015), (3_000_000, 0.03), (115_200, 0)]
)
def test_uart_tolerates_baud_error(tmp_path, baud, error):
    skew = write_probe(tmp_path, f"defparam bench.chip.BAUD = {round(baud * (1 + error))};")
    data, request = generate_echo_request(baud // 60_000 + 2)
    with open_rtl_board(PLAIN, f"link=uart&baud={baud}", [skew]) as transport:
        assert exchange_bytes(transport, request) == data


def test_uart_break_sets_link_error(tmp_path):
    line_break = """
    initial begin
      #600_000 force bench.chip.serial.pins.txd = 0;
      force bench.chip.serial.pins.busy = 1;
      #3_000_000 release bench.chip.serial.pins.txd;
      bench.chip.serial.pins.txd = 1;
      #200_000 release bench.chip.serial.pins.busy;
    end
    """
    with open_rtl_board(PLAIN, "link=uart", [write_probe(tmp_path, line_break)]) as transport:
        transport.wait_until_idle()
        check = Check.unpack(exchange_bytes(transport, CHECK))
    assert (check.received.count, check.faults) == (1, Fault.RESTARTED | Fault.LINK_ERROR)


def test_ignored_cts_sets_link_error(tmp_path):
    ignore_cts = "initial force bench.chip.serial.pins.skid_count = 0;"
    design = PLAIN.replace(samples=2300)
    with open_rtl_board(design, "link=uart", [write_probe(tmp_path, ignore_cts)]) as transport:
        exchange_bytes(transport, b"\x02" + bytes(1100))
        assert Fault.LINK_ERROR in Check.unpack(exchange_bytes(transport, CHECK)).faults


@pytest.mark.parametrize(
    ("link", "old", "new", "rule"),
    [
        ("async", "state <= WRITE_1", "state <= WRITE_2", "WR# was low for under 30 ns"),
        ("async", "state <= READ_1", "state <= READ_2", "RD# was low for under 30 ns"),
        ("async", "state    <= READ_WAIT_1", "state <= IDLE", "before RXF# allowed it"),
        ("async", " && !txe_n_sync", "", "before TXE# allowed it"),
        ("async", "wr_n  <= 1;", "{wr_n, bus_drive} <= 2;", "within 5 ns after WR#"),
        ("async", "bus_drive <= 0;\n        if (!bus_drive)", "if (1)", "bus contention"),
        ("sync", "oe_n  <= !can_read;", "{oe_n, rd_n} <= {2{!can_read}};", "a clock before RD#"),
        ("sync", "bus_drive    <= can_write", "bus_drive <= 1", "bus contention"),
        ("sync", "wr_n     <= ", "wr_n <= #10_000 ", "a strobe missed its setup time"),
    ],
)
def test_ft232h_model_reports_datasheet_violation(tmp_path, link, old, new, rule):
    mutant = write_patched_module(tmp_path, f"link_{link}", (old, new))
    with (
        open_rtl_board(PLAIN, f"link={link}&stalls=0.2", [mutant]) as transport,
        pytest.raises(DisconnectedError, match=rule),
    ):
        exchange_bytes(transport, generate_echo_request(300)[1])


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("rtl://?link=usb", "async"),
        ("rtl://?jitter_ns=0.1", "no jitter"),
        ("rtl://?speed=3", "'speed' is unknown"),
        ("rtl://sync", "only options"),
    ],
)
def test_invalid_url_is_rejected(url, reason):
    with pytest.raises(UsageError, match=reason):
        connect(url, PLAIN)


def test_missing_icarus_error_has_install_hint(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ToolError, match="install iverilog"):
        connect("rtl://", PLAIN)
