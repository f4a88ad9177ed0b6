import errno
import json

import pytest

from rclab_hw.bring_up.doctor import diagnose
from rclab_hw.bring_up.pattern import run_pattern_test
from rclab_hw.device.connection import open_transport
from rclab_hw.transport.base import Transport
from tests.contract.reservoirs import BooleanReference
from tests.transport import virtual_usb
from tests.transport.virtual_usb import (
    VirtualBus,
    VirtualChip,
    Win32Bus,
    attach_chips,
    make_usb_error,
)

DESIGN = BooleanReference.design


class StuckLineTransport(Transport):
    """A transport with one data line stuck at 0 in both directions."""

    source = "mock"

    def __init__(self, line):
        self._board = open_transport("mock://", DESIGN)
        self._table = bytes(byte & ~(1 << line) for byte in range(256))

    def write(self, data, timeout_s):
        return self._board.write(memoryview(bytes(data).translate(self._table)), timeout_s)

    def read(self, max_bytes, timeout_s):
        return self._board.read(max_bytes, timeout_s).translate(self._table)

    def close(self):
        self._board.close()


def get_finding_texts(diagnosis, status):
    return {
        finding.subject: finding.text for finding in diagnosis.findings if finding.status == status
    }


@pytest.fixture
def short_timeout(monkeypatch):
    monkeypatch.setattr(Transport, "timeout_s", 0.5)


def test_doctor_identifies_and_tests_working_board(run_command):
    with attach_chips(VirtualChip(open_transport("mock://", DESIGN), "sync")):
        result = run_command("doctor", "--device", "ftdi://?link=sync", "--json")
    report = json.loads(result.stdout)
    assert result.exit_code == 0 and report["healthy"]
    assert report["identity"]["design_hash"] == DESIGN.identity.design_hash.hex()
    pattern = report["pattern"]
    assert pattern["bytes_sent"] > 0 and pattern["mb_per_s"] > 0
    assert pattern["wrong_bytes"] == pattern["broken_blocks"] == 0


def test_doctor_labels_mock_source(run_command):
    assert "MB/s each way (source: mock)" in run_command("doctor", "--device", "mock://").stdout


def test_diagnose_without_url_only_reads_eeprom(run_command):
    with attach_chips(chip := VirtualChip(eeprom="blank")):
        diagnosis = diagnose()
    assert diagnosis.healthy and chip.requests == [(0x90, 0, 0)]
    assert "FT_PROG" in get_finding_texts(diagnosis, "note")["EEPROM"]
    assert (
        '--device "ftdi://ftdi:232h:1:5/1?link=uart"'
        in get_finding_texts(diagnosis, "note")["board"]
    )


@pytest.mark.parametrize(("bus", "prefix"), [(VirtualBus, "Not attached"), (Win32Bus, "Unknown")])
def test_missing_cable_is_reported_only_if_libusb_can_enumerate(bus, prefix):
    with attach_chips(bus=bus):
        assert get_finding_texts(diagnose(), "note")["USB-Blaster"].startswith(prefix)


def test_diagnose_reports_found_and_missing_tools(tmp_path, monkeypatch):
    (tmp_path / "openFPGALoader").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("QUARTUS_ROOTDIR", raising=False)
    monkeypatch.setattr(virtual_usb, "get_backend", lambda: None)
    diagnosis = diagnose()
    assert get_finding_texts(diagnosis, "ok") == {"programmer": str(tmp_path / "openFPGALoader")}
    assert get_finding_texts(diagnosis, "note").keys() == {
        "compiler",
        "simulator",
        "libusb",
        "adapter",
    }


@pytest.mark.parametrize(
    ("chip", "arguments", "hint"),
    [
        ({"open_error": make_usb_error(errno.EACCES)}, [], "udev rule"),
        ({"open_error": NotImplementedError()}, [], "Zadig"),
        ({"eeprom": "uart"}, ["--device", "ftdi://"], "requires 245 FIFO"),
        ({}, ["--device", "ftdi://"], "Check that LEDG0 blinks"),
    ],
    ids=["permission", "driver", "eeprom", "no reply"],
)
def test_doctor_prints_hint_and_exits_1_on_problem(
    run_command, short_timeout, chip, arguments, hint
):
    with attach_chips(VirtualChip(**chip)):
        result = run_command("doctor", *arguments)
    assert result.exit_code == 1
    assert hint in " ".join(result.stdout.partition("problem")[2].split())


@pytest.mark.parametrize("line", [3, 7])
def test_diagnose_identifies_stuck_data_line(short_timeout, line):
    with attach_chips(VirtualChip(StuckLineTransport(line))):
        diagnosis = diagnose("ftdi://")
    assert f"only on D{line}:" in get_finding_texts(diagnosis, "problem")["pattern test"]


def test_pattern_test_counts_every_flipped_bit():
    transport = open_transport("mock://?flip_to_host=1e-3", DESIGN)
    result = run_pattern_test(transport, total_bytes=100_000, timeout_s=100)
    assert result.wrong_bytes == sum(result.errors_by_line) == transport.faults_injected > 50
    assert result.broken_blocks == 0


@pytest.mark.parametrize("fault", ["lose_to_host", "extra_to_host", "lose_to_board"])
def test_pattern_test_continues_after_dropped_or_inserted_bytes(short_timeout, fault, monkeypatch):
    # Makes block sizes deterministic.
    monkeypatch.setattr("rclab_hw.bring_up.pattern._FAST_BLOCK_S", 99)
    result = run_pattern_test(
        open_transport(f"mock://?{fault}=1e-4", DESIGN), total_bytes=30_000, timeout_s=99
    )
    assert 0 < result.broken_blocks < result.blocks
    assert result.wrong_bytes == 0
