import errno
import sys
from contextlib import closing
from threading import Timer

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyftdi.ftdi import Ftdi
from pyftdi.usbtools import UsbTools

from rclab_hw import connect
from rclab_hw.device.connection import open_transport
from rclab_hw.errors import DisconnectedError, LinkError, RclabError, UsageError
from rclab_hw.transport import buffered
from tests.contract.reservoirs import BooleanReference, open_mock_board
from tests.transport.virtual_usb import (
    STATUS,
    MacBus,
    VirtualBus,
    VirtualChip,
    Win32Bus,
    attach_chips,
    make_usb_error,
)

RESERVOIR = BooleanReference()
DESIGN = RESERVOIR.design
UART_REQUESTS = [(4, 8, 1), (1, 0x0202, 1), (2, 0, 0x0101)]  # 8N1, RTS# low, RTS/CTS


def make_connected_chip(link="async", options="", **chip):
    return VirtualChip(open_mock_board(DESIGN, options), link, **chip)


class FastChip(VirtualChip):
    """A chip with all of `stream` buffered at once, as if the board kept up with USB."""

    def __init__(self, stream, **options):
        super().__init__(**options)
        self._to_host_after_purge = stream

    def handle_control_request(self, *request):
        reply = super().handle_control_request(*request)
        self._to_host = bytearray(self._to_host_after_purge)
        return reply


def test_virtual_chip_works_with_pyftdi_reads_and_writes():
    with attach_chips(make_connected_chip()):
        UsbTools.flush_cache()
        with closing(Ftdi.create_from_url("ftdi://ftdi:232h:FT1/1")) as ftdi:
            assert ftdi.read_eeprom(0, 2) == b"\x01\x00"
            assert bytes(ftdi.usb_dev.read(0x81, 512)) == STATUS
            ftdi.write_data((b"\x45\xc8" + bytes(range(200))) * 3)
            assert ftdi.read_data_bytes(600, attempt=10_000) == bytes(range(200)) * 3
        UsbTools.flush_cache()


@given(
    size=st.sampled_from([1, 61, 62, 63, 509, 510, 511, 1020, 1021]) | st.integers(1, 9000),
    read_sizes=st.lists(st.integers(1, 3000), min_size=1, max_size=5),
    packet_bytes=st.sampled_from([64, 512]),
)
def test_status_bytes_are_stripped_from_every_packet(size, read_sizes, packet_bytes):
    stream = np.random.default_rng(size).choice([*STATUS, 0, 255], size).astype("u1").tobytes()
    chip, received = FastChip(stream, packet_bytes=packet_bytes), b""
    with attach_chips(chip), closing(open_transport("ftdi://")) as transport:
        while chunk := transport.read(limit := read_sizes[len(received) % len(read_sizes)], 0):
            assert len(chunk) <= limit
            received += chunk
    assert received == stream


def test_read_uses_one_transfer_and_short_switch_interval():
    stream = bytes(range(255)) * 4000
    chip, default_interval_s = FastChip(stream), sys.getswitchinterval()
    with attach_chips(chip), closing(open_transport("ftdi://?link=sync")) as transport:
        assert transport.read(len(stream), 10) == stream
        assert chip.transfers_in == 1
        assert sys.getswitchinterval() < default_interval_s / 5


@pytest.mark.parametrize("bus", [VirtualBus, Win32Bus])
def test_blocked_write_returns_exact_byte_count(bus):
    chip = make_connected_chip()
    chip.kernel_driver = False
    with attach_chips(chip, bus=bus), closing(open_transport("ftdi://")) as transport:
        echoes = np.random.default_rng(0).integers(256, size=(2000, 257), dtype=np.uint8)
        echoes[:, :2] = 0x45, 0xFF
        remaining, received = memoryview(echoes.tobytes()), bytearray()
        while count := transport.write(
            remaining, 1.2
        ):  # Nothing is read, so USB transfers time out too.
            remaining = remaining[count:]
        assert remaining
        while len(received) < echoes[:, 2:].size:
            remaining = remaining[transport.write(remaining, 0) :]
            received += transport.read(1 << 16, 0.05)
        assert received == echoes[:, 2:].tobytes()


@pytest.mark.parametrize(
    ("options", "requests"),
    [
        ("link=async", [(9, 2, 1), (2, 0, 1)]),
        ("link=sync", [(9, 2, 1), (0x0B, 0x40FF, 1), (2, 0, 0x0101)]),
        ("link=uart", [(9, 2, 1), (3, 0, 0x0201), *UART_REQUESTS]),
        ("link=uart&baud=3000000", [(9, 2, 1), (3, 4, 0x0201), *UART_REQUESTS]),
    ],
)
def test_open_configures_chip_and_close_restores_defaults(options, requests):
    chip = VirtualChip(eeprom="blank" if "uart" in options else "fifo")
    with attach_chips(chip):
        with closing(open_transport(f"ftdi://?{options}")):
            assert chip.requests[-len(requests) - 2 :] == [*requests, (0, 1, 1), (0, 2, 1)]
            assert not chip.kernel_driver
        assert (chip.bit_mode, chip.latency_ms, chip.kernel_driver) == (0, 16, True)
        assert not chip.handles


@pytest.mark.parametrize("baud", [9600, 115_200, 921_600, 6_000_000, 8_000_000])
def test_uart_runs_at_requested_baud(baud):
    with (
        attach_chips(make_connected_chip("uart", baud=baud)),
        connect(f"ftdi://?link=uart&{baud=}") as device,
    ):
        assert device.identity == DESIGN.identity
        assert device.pipe.get_parameters() == {
            "adapter": "UM232H FT1",
            "link": "uart",
            "baud": baud,
        }
        assert device.pipe.timeout_s > 4096 * 10 / baud  # The NOP padding of a recovery.


@pytest.mark.parametrize(
    ("eeprom", "link", "message"),
    [
        ("uart", "async", "selects UART.*'245 FIFO' with FTDI's FT_PROG.*link=uart"),
        ("blank", "sync", "selects UART.*'245 FIFO'"),
        ("cpu", "async", "selects CPU FIFO.*'245 FIFO'"),
        ("fifo", "uart", "selects 245 FIFO.*'RS232 UART'"),
    ],
    ids=["uart", "blank", "cpu", "fifo"],
)
def test_wrong_eeprom_mode_is_reported_without_writing(eeprom, link, message):
    chip = VirtualChip(eeprom=eeprom)
    with attach_chips(chip), pytest.raises(LinkError, match=message):
        open_transport(f"ftdi://?link={link}")
    assert chip.requests == [(0x90, 0, 0)]
    assert not chip.handles


@pytest.mark.parametrize(
    ("address", "expected_index"),
    [
        ("ftdi:232h:FT1/1", 0),
        ("0x403:0x6014:17/1", 1),
        ("::FT1", 0),
        ("ftdi:ft232h:1:1a/1", 2),
        ("ftdi:232h:1:1B/", 3),
    ],
)
def test_url_selects_chip_by_serial_or_address(address, expected_index):
    chips = [
        VirtualChip(eeprom="uart"),
        VirtualChip(eeprom="uart", serial="17", address=6),
        VirtualChip(eeprom="blank", address=0x1A),
        VirtualChip(eeprom="blank", address=0x1B),
        VirtualChip(address=9, open_error=make_usb_error(errno.EACCES)),
    ]
    with attach_chips(*chips), closing(open_transport(f"ftdi://{address}?link=uart")):
        assert [index for index, chip in enumerate(chips) if chip.claimed_by] == [expected_index]


@pytest.mark.parametrize(
    ("url", "chips", "message"),
    [
        ("ftdi://", [], "No FT232H is attached"),
        ("ftdi:///?", [], "No FT232H is attached"),
        ("ftdi://::FT9/1", [{}], "No FT232H matches.*Attached: ftdi://ftdi:232h:FT1/1"),
        ("ftdi://", [{}, {"serial": "FT2", "address": 6}], "2 FT232H chips.*FT1/1, .*FT2/1"),
        ("ftdi://::FT1", [{}, {"address": 6}], "2 FT232H chips.*:1:5/1, .*:1:6/1"),
        ("ftdi://", [{"open_error": make_usb_error(errno.EACCES)}], "udev rule"),
        ("ftdi://::FT1", [{"open_error": make_usb_error(errno.EACCES)}], "udev rule"),
        ("ftdi://", [{"open_error": NotImplementedError()}], "Zadig"),
        ("ftdi://", [{"open_error": make_usb_error(errno.EIO)}], "does not respond"),
        ("ftdi://ftdi:2232h/2", [{}], "does not name an FT232H"),
        ("ftdi://?link=spi", [{}], "'async', 'sync' or 'uart'"),
        ("ftdi://?mode=sync", [{}], "'mode' is unknown; choose from link, baud"),
        ("ftdi://?link=uart&baud=7000000", [{}], "cannot run at 7000000 baud"),
        ("ftdi://?link=uart&baud=11000000", [{}], "cannot run at 11000000 baud.*12000000"),
    ],
    ids=[
        "no chip",
        "empty address",
        "unknown serial",
        "two chips",
        "duplicate serial",
        "permission",
        "permission with serial",
        "driver",
        "I/O error",
        "other product",
        "unknown link",
        "unknown option",
        "7 Mbaud",
        "11 Mbaud",
    ],
)
def test_open_error_names_cause(url, chips, message):
    with (
        attach_chips(*(VirtualChip(**chip) for chip in chips)),
        pytest.raises(RclabError, match=message),
    ):
        open_transport(url)


@given(st.text(":/?&=ftdi232h1x ", max_size=20))
def test_any_address_opens_or_raises_one_line_error(address):
    with attach_chips(chip := VirtualChip()):
        try:
            open_transport(f"ftdi://{address}").close()
        except (UsageError, LinkError) as error:
            assert "\n" not in str(error)
        assert not chip.handles


def test_second_connection_fails_without_affecting_first():
    chip, inputs = make_connected_chip("sync"), RESERVOIR.generate_inputs(5)
    with attach_chips(chip), connect("ftdi://?link=sync", DESIGN) as device:
        chip.requests.clear()
        with pytest.raises(LinkError, match="in use"):
            connect("ftdi://?link=sync", DESIGN)
        assert chip.requests == [(0x90, 0, 0)]
        assert np.array_equal(device.record(inputs), RESERVOIR.compute_states(inputs))
        assert device.counters.faults == 0


def test_macos_connects_without_detaching_kernel_driver():
    inputs = RESERVOIR.generate_inputs(5)
    with attach_chips(make_connected_chip(), bus=MacBus), connect("ftdi://", DESIGN) as device:
        with pytest.raises(LinkError, match="close the program that has it open"):
            connect("ftdi://", DESIGN)
        assert np.array_equal(device.record(inputs), RESERVOIR.compute_states(inputs))


def test_libusb_win32_reads_fit_within_timeout():
    chip = FastChip(stream := bytes(range(255)) * 4000)
    chip.kernel_driver, received = False, b""
    with (
        attach_chips(chip, bus=Win32Bus),
        closing(open_transport("ftdi://?link=sync")) as transport,
    ):
        while chunk := transport.read(len(stream), 0):
            received += chunk
    assert received == stream


def test_chip_without_libusb_win32_driver_suggests_zadig():
    with attach_chips(VirtualChip(), bus=Win32Bus), pytest.raises(LinkError, match="Zadig"):
        open_transport("ftdi://")


def test_disconnect_ends_stream_and_reconnect_works():
    chip, inputs = make_connected_chip("sync"), RESERVOIR.generate_inputs(20_000)
    with attach_chips(chip):
        with connect("ftdi://?link=sync", DESIGN) as device:
            blocks = device.blocks(inputs)
            next(blocks)
            chip.unplug_cable()
            with pytest.raises(DisconnectedError, match="Plug it in"):
                list(blocks)
        chip.plug_in_cable()
        with connect("ftdi://?link=sync", DESIGN) as device:
            assert np.array_equal(device.record(inputs[:50]), RESERVOIR.compute_states(inputs[:50]))


def test_disconnect_ends_blocked_write():
    chip = VirtualChip()
    with attach_chips(chip), closing(open_transport("ftdi://")) as transport:
        data = memoryview(bytes(1 << 20))
        assert 0 < transport.write(data, 0) < len(data)
        Timer(0.05, chip.unplug_cable).start()
        with pytest.raises(DisconnectedError):
            transport.write(data, 60)


def test_close_flushes_buffered_writes(monkeypatch):
    monkeypatch.setattr(buffered, "LINGER_S", 60)  # Long enough for a busy machine.
    with attach_chips(chip := make_connected_chip()):
        with closing(open_transport("ftdi://")) as transport:
            assert transport.write(memoryview(b"\x45\x02hi"), 1) == 4
        received = b""
        while len(received) < 2:
            received += chip.read_bulk_in(512, 60)[2:]
        assert received == b"hi"


def test_link_faults_cause_no_record_loss():
    faults = "lose_to_board=1e-4&flip_to_host=5e-5&extra_to_host=5e-5"
    inputs = RESERVOIR.generate_inputs(1000)
    with (
        attach_chips(make_connected_chip(options=faults)),
        connect("ftdi://", DESIGN, timeout_s=0.5) as device,
    ):
        assert np.array_equal(device.record(inputs), RESERVOIR.compute_states(inputs))
        assert device.counters.faults > 0


def test_basic_board_records_over_ftdi():
    design, inputs = DESIGN.replace(loadable=False), RESERVOIR.generate_inputs(5)
    chip = VirtualChip(open_mock_board(design, "basic=1"))
    with attach_chips(chip), connect("ftdi://", design, basic=True) as device:
        assert np.array_equal(device.record(inputs), RESERVOIR.compute_states(inputs))


def test_link_mode_mismatch_reports_no_response():
    with (
        attach_chips(make_connected_chip("sync")),
        pytest.raises(LinkError, match="does not respond"),
    ):
        connect("ftdi://?link=async", DESIGN, timeout_s=0.05)
