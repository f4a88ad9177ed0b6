"""The table of benchmark suites, and the function that runs them."""

from collections.abc import Callable, Iterator, Sequence

from rclab_hw.benchmarks import (
    Measurement,
    analysis,
    boolean,
    cli,
    export,
    faults,
    gateware,
    gui,
    readout,
    ring,
    sequences,
)
from rclab_hw.errors import ToolError, UsageError
from rclab_hw.support.progress import Progress, silent

Suite = Callable[[bool], Iterator[Measurement]]
"""The argument is `quick`, which selects small problem sizes."""


def _run_sweep_suite(quick: bool) -> Iterator[Measurement]:
    from rclab_hw.benchmarks import sweep  # Needs the optional `sweep` dependencies.

    return sweep.run_suite(quick)


SUITES: dict[str, Suite] = {
    "boolean": boolean.run_suite,
    "readout": readout.run_suite,
    "cli": cli.run_suite,
    "gateware": gateware.run_suite,
    "ring": ring.run_suite,
    "export": export.run_suite,
    "sequences": sequences.run_suite,
    "analysis": analysis.run_suite,
    "sweep": _run_sweep_suite,
    "faults": faults.run_suite,
    "gui": gui.run_suite,
}


def run_suites(
    names: Sequence[str] | None = None, *, quick: bool = False, progress: Progress = silent
) -> Iterator[Measurement]:
    """Run the named suites, or every suite if `names` is empty or contains "all"."""
    names = list(SUITES if not names or "all" in names else names)
    for name in names:
        if name not in SUITES:
            raise UsageError(f"Unknown suite {name!r:.40}. Expected one of: {', '.join(SUITES)}.")
    try:
        for index, name in enumerate(names):
            progress(f"Timing {name}", index, len(names))
            yield from SUITES[name](quick)
    except ModuleNotFoundError as error:
        if str(error.name).startswith("rclab"):
            raise
        raise ToolError(
            f"The benchmarks need {error.name}. Install it with: pip install '.[sweep,bench]'"
        ) from error
