"""Opening a transport or a Device from a URL."""

from collections.abc import Callable

from rclab_hw import reservoirs
from rclab_hw.device.driver import Device
from rclab_hw.errors import UsageError
from rclab_hw.reservoirs.base import Design
from rclab_hw.support.files import StrPath
from rclab_hw.support.registry import Registry
from rclab_hw.transport.base import Transport, Url

TRANSPORTS: Registry[Callable[[Url, Design | None], Transport]] = Registry(
    "transports",
    {
        "mock": "rclab_hw.transport.mock.transport:open_transport",
        "rtl": "rclab_hw.transport.rtl:open_transport",
        "ftdi": "rclab_hw.transport.ftdi:open_transport",
        "serial": "rclab_hw.transport.serial:open_transport",
    },
)
SIMULATED_SCHEMES = ("mock", "rtl")


def open_transport(url: str, design: Design | None = None) -> Transport:
    """Open the transport for `url`. A simulated board is built from `design`."""
    parsed_url = Url.from_string(url)
    if parsed_url.scheme not in TRANSPORTS:
        schemes = ", ".join(f"{scheme}://" for scheme in TRANSPORTS)
        raise UsageError(f"Device URL '{url}' has an unknown scheme. Use one of {schemes}.")
    return TRANSPORTS[parsed_url.scheme](parsed_url, design)


def connect(
    url: str,
    design: Design | StrPath | None = None,
    *,
    basic: bool = False,
    timeout_s: float | None = None,
) -> Device:
    """Connect to a real or simulated board. Raise DesignError if its design differs.

    Without `design`, a real board's design is not checked, and a simulated board runs the paper's
    Boolean network. `basic` selects the paper's four-command protocol. `timeout_s` is the link's
    inactivity timeout.

    >>> with connect("mock://", rclab_hw.design("ring", nodes=3)) as device:
    ...     device.record(np.zeros((5, 1), np.int16)).shape  # (steps, nodes)
    (5, 3)
    """
    if design is None and Url.from_string(url).scheme in SIMULATED_SCHEMES:
        design = reservoirs.design("boolean")
    design = None if design is None else reservoirs.load_design(design)
    return Device(open_transport(url, design), design, url=url, basic=basic, timeout_s=timeout_s)
