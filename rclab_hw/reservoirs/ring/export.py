"""The optional export protocol. It is here because an exported core's reservoir is a ring."""

from typing import Any, Protocol, runtime_checkable

from rclab_hw.reservoirs import get_backend
from rclab_hw.reservoirs.base import Design
from rclab_hw.reservoirs.capabilities import DesignT_contra, create_unsupported_error
from rclab_hw.reservoirs.ring.design import RingDesign


@runtime_checkable
class SupportsExport(Protocol[DesignT_contra]):
    """A backend whose designs `rclab export` can implement."""

    def convert_to_ring(self, design: DesignT_contra) -> RingDesign:
        """Return a ring whose states equal those of `design`, bit for bit."""


def get_export_backend(design: Design) -> SupportsExport[Any]:
    """Return the backend of `design`, or raise UsageError if it cannot export."""
    backend = get_backend(design)
    if not isinstance(backend, SupportsExport):
        hint = "Train a ring, and export that model."
        raise create_unsupported_error(design, "export", SupportsExport.__name__, hint)
    return backend
