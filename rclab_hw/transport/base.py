"""The transport interface between the driver and a back end, and device URLs."""

from abc import ABC, abstractmethod
from collections.abc import Container
from dataclasses import dataclass
from typing import Literal, Self
from urllib.parse import parse_qsl

from rclab_hw.errors import UsageError

Source = Literal["mock", "rtl", "routed", "board"]


class Transport(ABC):
    """A full-duplex byte stream. One thread may read while another writes.

    Neither call raises on a timeout. Both raise DisconnectedError after a disconnect.
    """

    source: Source
    timeout_s: float = 2.0
    """The default inactivity timeout for this type of transport."""
    needs_release = True
    """It owns hardware or a subprocess, which must be released even on SIGTERM or SIGHUP."""

    @abstractmethod
    def write(self, data: memoryview, timeout_s: float) -> int:
        """Send as much of `data` as fits within `timeout_s`, and return the exact byte count."""

    @abstractmethod
    def read(self, max_bytes: int, timeout_s: float) -> bytes:
        """Return up to `max_bytes`. The result is empty only if `timeout_s` expired."""

    @abstractmethod
    def close(self) -> None:
        """Release the device. The caller guarantees no concurrent or later read or write."""

    def get_parameters(self) -> dict[str, object]:
        """Return the parameters, besides the URL, needed to reproduce a run, as JSON values."""
        return {}


@dataclass(frozen=True)
class Url:
    """A device URL: scheme://address?option=value&..."""

    text: str
    scheme: str
    address: str
    options: dict[str, str]

    @classmethod
    def from_string(cls, text: str) -> Self:
        scheme, separator, remainder = text.strip().partition("://")
        if not separator:
            raise UsageError(f"'{text}' is not a device URL. The simulated board is mock://.")
        address, _, query = remainder.partition("?")
        return cls(text, scheme.lower(), address, dict(parse_qsl(query, keep_blank_values=True)))

    def split_options(self, names: Container[str]) -> tuple[dict[str, str], dict[str, str]]:
        """Return the options whose name is in `names`, and the remaining options."""
        selected_options = {name: value for name, value in self.options.items() if name in names}
        return selected_options, {
            name: value for name, value in self.options.items() if name not in selected_options
        }

    def __str__(self) -> str:
        return self.text
