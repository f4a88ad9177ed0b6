import pytest
from serial.tools import list_ports
from typer.testing import CliRunner

from rclab_hw.cli.app import app
from tests.transport.virtual_usb import attach_chips


@pytest.fixture(autouse=True)
def no_real_devices(monkeypatch):
    monkeypatch.setattr(list_ports, "comports", list)
    with attach_chips():
        yield


@pytest.fixture
def run_command(tmp_path, monkeypatch):
    """Run the CLI in this process, so that it sees the virtual USB bus."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(app, arguments, catch_exceptions=False)
