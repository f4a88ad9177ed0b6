"""Every route to a simulated board. tests/hardware runs the same tests on a real one."""

from contextlib import contextmanager

import pytest

from rclab_hw.device.connection import open_transport
from tests.contract.reservoirs import RESERVOIRS, open_mock_board
from tests.transport.pseudo_terminal import PseudoTerminal
from tests.transport.virtual_usb import VirtualChip, attach_chips

LINKS = ("async", "sync", "uart")
ROUTES = [
    "mock",
    *(f"rtl-{link}" for link in LINKS),
    *(f"pyftdi-{board}-{link}" for board in ("mock", "rtl") for link in LINKS),
    "pyserial-mock-uart",
]


@contextmanager
def open_route(route, design):
    """Yield the URL of `route`. Behind an adapter, the board keeps its state between tests."""
    match route.split("-"):
        case ["mock"]:
            yield "mock://"
        case ["rtl", link]:
            yield f"rtl://?link={link}"
        case [adapter, board, link]:
            rtl_url = f"rtl://?link={link}"
            transport = (
                open_transport(rtl_url, design) if board == "rtl" else open_mock_board(design)
            )
            if adapter == "pyftdi":
                with attach_chips(VirtualChip(transport, link)):
                    yield f"ftdi://?link={link}"
            else:
                with PseudoTerminal(transport) as terminal:
                    yield terminal.url


@pytest.fixture(scope="module", params=RESERVOIRS)
def reservoir(request):
    return RESERVOIRS[request.param]


@pytest.fixture(scope="module", params=ROUTES)
def route(request):
    return request.param


@pytest.fixture(scope="module")
def url(route, reservoir):
    with open_route(route, reservoir.design) as url:
        yield url


@pytest.fixture
def scale(route):
    """The factor by which to enlarge test data on routes that are faster than Icarus."""
    return 1 if "rtl" in route else 300
