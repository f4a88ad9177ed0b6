import errno
from contextlib import closing

import pytest
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from rclab_hw.device.connection import open_transport
from rclab_hw.errors import LinkError
from rclab_hw.transport.discovery import FoundDevice, find_devices
from tests.transport import virtual_usb
from tests.transport.virtual_usb import VirtualChip, attach_chips, make_usb_error

USB_PORT = FoundDevice("serial://COM7", "USB Serial Port")


@pytest.fixture(autouse=True)
def ports(monkeypatch):
    built_in, usb = ListPortInfo("COM1"), ListPortInfo("COM7")
    usb.vid, usb.description = 0x0403, "USB Serial Port"
    monkeypatch.setattr(list_ports, "comports", lambda: [usb, built_in])


def test_each_discovered_url_opens_its_own_chip():
    chips = [
        VirtualChip(address=1),
        VirtualChip(address=2, eeprom="uart", serial="FT2"),
        VirtualChip(address=10, eeprom="blank"),
        VirtualChip(address=11, serial="a?b/c"),
    ]
    with attach_chips(*chips):
        *devices, port = find_devices()
        assert port == USB_PORT
        assert [(device.url, device.description) for device in devices] == [
            ("ftdi://ftdi:232h:FT1/1", "UM232H, in 245 FIFO mode"),
            ("ftdi://ftdi:232h:FT2/1?link=uart", "UM232H, in UART mode"),
            ("ftdi://ftdi:232h:1:a/1?link=uart", "FT232H with a blank EEPROM, in UART mode"),
            ("ftdi://ftdi:232h:1:b/1", "UM232H, in 245 FIFO mode"),
        ]
        assert all(chip.requests == [(0x90, 0, 0)] and chip.kernel_driver for chip in chips)
        for chip, device in zip(chips, devices, strict=True):
            with closing(open_transport(device.url)):
                assert chip.claimed_by


def test_inaccessible_chip_is_listed_with_hint():
    with attach_chips(VirtualChip(open_error=make_usb_error(errno.EACCES))):
        assert "udev rule" in find_devices()[0].problem


def test_serial_ports_are_listed_without_libusb(monkeypatch):
    monkeypatch.setattr(virtual_usb, "get_backend", lambda: None)
    with attach_chips():
        assert find_devices() == [USB_PORT]
        with pytest.raises(LinkError, match="libusb is missing"):
            open_transport("ftdi://")
