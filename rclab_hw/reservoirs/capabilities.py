"""Optional protocols of a `ReservoirBackend`. `SupportsExport` is in `ring.export`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypeVar, runtime_checkable

from rclab_hw.arrays import Array
from rclab_hw.errors import UsageError
from rclab_hw.reservoirs import get_backend
from rclab_hw.reservoirs.base import Design
from rclab_hw.reservoirs.search import Objective, Search
from rclab_hw.support.progress import Progress, silent
from rclab_hw.support.wording import option

DesignT_contra = TypeVar("DesignT_contra", bound=Design, contravariant=True)

StepFunction = Callable[[Array, Array], Array]
"""Maps int16 states (runs, nodes) and inputs (runs, inputs) to the next states."""


@runtime_checkable
class SupportsSearch(Protocol[DesignT_contra]):
    """A backend that proposes candidate designs for `rclab search`."""

    def search(
        self,
        design: DesignT_contra,
        objective: Objective,
        rounds: int | None,
        seed: int,
        progress: Progress,
    ) -> Search:
        """Score candidates derived from `design` with `objective`, and return the best."""

    def get_search_axes(self) -> Mapping[str, Sequence[float]]:
        """Return the label and values of the rows, then the columns, of `Search.surface`."""


@runtime_checkable
class SupportsClosedLoop(Protocol[DesignT_contra]):
    """A backend that advances many states at once, which training with `free_run` requires."""

    def create_step_function(self, design: DesignT_contra) -> StepFunction:
        """Return the exact state transition function of `design`."""


def get_search_backend(design: Design) -> SupportsSearch[Any]:
    """Return the backend of `design`, or raise UsageError if it cannot search."""
    backend = get_backend(design)
    if not isinstance(backend, SupportsSearch):
        hint = "Use a sweep to compare designs."
        raise create_unsupported_error(design, "search", SupportsSearch.__name__, hint)
    return backend


def get_closed_loop_backend(design: Design) -> SupportsClosedLoop[Any]:
    """Return the backend of `design`, or raise UsageError if it cannot train in closed loop."""
    backend = get_backend(design)
    if not isinstance(backend, SupportsClosedLoop):
        hint = f"Omit {option('free_run')} here; predict still accepts it."
        operation = "closed-loop training"
        raise create_unsupported_error(design, operation, SupportsClosedLoop.__name__, hint)
    return backend


def search_design(
    design: Design,
    objective: Objective,
    *,
    rounds: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Search:
    """Run the search of the design's kind, minimizing `objective`."""
    return get_search_backend(design).search(design, objective, rounds, seed, progress)


def create_unsupported_error(
    design: Design, operation: str, protocol_name: str, hint: str
) -> UsageError:
    return UsageError(
        f"Reservoir kind '{design.kind}' does not support {operation}: its backend does not "
        f"implement {protocol_name}.\n{hint}"
    )
