"""The device on which a search evaluates its candidates."""

from rclab_hw.device.connection import SIMULATED_SCHEMES, connect
from rclab_hw.device.driver import Device
from rclab_hw.errors import UsageError
from rclab_hw.reservoirs.base import Design
from rclab_hw.support.wording import option
from rclab_hw.transport.base import Url


class CandidateBoard:
    """A loadable design's board stays connected and is loaded. Any other is simulated again."""

    def __init__(self, url: str, design: Design) -> None:
        if not (design.loadable or Url.from_string(url).scheme in SIMULATED_SCHEMES):
            raise UsageError(
                "A search on a board requires a loadable design. "
                f"Create one with {option('loadable', True)}, and build it."
            )
        self._url, self._device = url, connect(url, design)
        self.source = self._device.source

    def load_candidate(self, design: Design, length: int | None = None) -> Device:
        """Return the device, set up for `design` and records of `length`."""
        if design.identity != self._device.identity:
            self._device.close()
            self._device = connect(self._url, design)
        self._device.load(design, length=length)
        return self._device

    def close(self) -> None:
        self._device.close()
