"""A workbench's connection to a device."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from rclab_hw.device.connection import connect
from rclab_hw.device.driver import Device
from rclab_hw.errors import DesignError, DisconnectedError, UsageError
from rclab_hw.live.store import StateStore
from rclab_hw.reservoirs.base import Design


class Connection:
    """Owns the `Device`, and mirrors its identity in the state."""

    def __init__(self, store: StateStore) -> None:
        self._store = store
        self.device: Device | None = None
        self.board_model: Mapping[str, Any] = {}
        """The parameters of a simulated board."""

    def open(self, url: str, design: Design, *, basic: bool) -> None:
        self._store.update(url=url.strip(), basic=basic)
        self.device = device = connect(url.strip(), design, basic=basic)
        self.board_model = device.pipe.get_parameters()
        self._store.update(source=device.source, build=device.build, identity=device.identity)

    def close(self) -> None:
        """Release the device, if any. A replay keeps running."""
        device, self.device = self.device, None
        state = self._store.state
        self._store.update(source="", identity=None, running=state.running and bool(state.replay))
        if device:
            device.close()

    def require_device(self) -> Device:
        if not self.device:
            raise UsageError("No board is connected. Select a device URL and connect.")
        return self.device

    def validate_device(self, url: str) -> None:
        """Raise unless the device at `url` is connected and has the edited design loaded."""
        self.require_device()
        state = self._store.state
        if url.strip() != state.url:
            raise UsageError(
                f"The URL is {url}; expected {state.url}, the connected board. "
                "Press Connect, or restore the URL."
            )
        if state.draft:
            raise DesignError(
                "The board still runs the previous design. "
                "Build and flash the edited design, or revert it."
            )

    @contextmanager
    def close_on_disconnect(self) -> Iterator[None]:
        """Close the connection if the block raises DisconnectedError, and re-raise it."""
        try:
            yield
        except DisconnectedError:
            self.close()
            raise
