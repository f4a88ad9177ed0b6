import os
import select
import termios
from contextlib import closing

import numpy as np
import pytest

from rclab_hw import connect
from rclab_hw.device.connection import open_transport
from rclab_hw.errors import DisconnectedError, LinkError, RclabError
from tests.contract.reservoirs import BooleanReference, open_mock_board
from tests.transport.pseudo_terminal import PseudoTerminal

RESERVOIR = BooleanReference()


@pytest.mark.parametrize(("link", "handshake"), [("uart", termios.CRTSCTS), ("async", 0)])
def test_port_is_8n1_at_requested_baud(link, handshake):
    with PseudoTerminal() as port, closing(open_transport(f"{port.url}?link={link}&baud=115200")):
        iflag, _, cflag, _, _, speed, _ = termios.tcgetattr(port.slave_fd)
    assert speed == termios.B115200
    assert cflag & (termios.CSIZE | termios.PARENB | termios.CSTOPB) == termios.CS8
    assert cflag & termios.CRTSCTS == handshake
    assert not iflag & (termios.IXON | termios.IXOFF)


def test_blocked_write_returns_exact_byte_count():
    data = np.random.default_rng(0).bytes(400_000)
    with PseudoTerminal() as port, closing(open_transport(port.url)) as transport:
        remaining, received = memoryview(data), bytearray()
        while count := transport.write(remaining, 0.1):
            remaining = remaining[count:]
        assert remaining
        while len(received) < len(data):
            remaining = remaining[transport.write(remaining, 0) :]
            if select.select([port.master_fd], [], [], 0.01)[0]:
                received += os.read(port.master_fd, 1 << 16)
        assert received == data


def test_close_does_not_block_on_full_output_buffer():
    with PseudoTerminal() as port:
        for _ in range(2):  # The second connection finds the port's buffer full.
            with closing(open_transport(port.url)) as transport:
                assert transport.write(memoryview(bytes(1 << 20)), 1)
                while transport.write(memoryview(bytes(1 << 20)), 0.05):
                    pass


def test_port_is_opened_exclusively():
    with PseudoTerminal() as port:
        with closing(open_transport(port.url)), pytest.raises(LinkError, match="in use"):
            open_transport(port.url)
        open_transport(port.url).close()


def test_disconnect_ends_stream():
    board = open_mock_board(RESERVOIR.design)
    with PseudoTerminal(board) as port, connect(port.url, RESERVOIR.design) as device:
        blocks = device.blocks(RESERVOIR.generate_inputs(20_000))
        next(blocks)
        port.unplug_cable()
        with pytest.raises(DisconnectedError, match="Plug it in"):
            list(blocks)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("serial://", "specifies no port"),
        ("serial://{directory}/absent", "does not exist"),
        ("serial://{directory}/file", "cannot be opened"),
        ("serial://{directory}/file?link=sync", "Use ftdi://"),
        ("serial://{directory}/file?baud=fast", "baud: should be a valid integer"),
    ],
    ids=["no port", "missing port", "regular file", "sync link", "invalid baud"],
)
def test_open_error_names_cause(url, message, tmp_path):
    (tmp_path / "file").write_text("kept")
    with pytest.raises(RclabError, match=message):
        open_transport(url.format(directory=tmp_path))
    assert (tmp_path / "file").read_text() == "kept"
