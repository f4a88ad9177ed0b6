"""The shared style of all plots."""

from pathlib import Path

from matplotlib.figure import Figure

from rclab_hw.errors import UsageError
from rclab_hw.support.files import StrPath, create_atomically

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
"""The Okabe-Ito palette, which is colour-blind safe."""

SOURCE_CAPTIONS = {
    "mock": "Simulated board (software model)",
    "rtl": "RTL simulation",
    "routed": "Simulated board (routed delays)",
    "board": "Recorded on a board",
    "external": "States recorded elsewhere",
}


def create_figure(source: str, width_in: float, height_in: float) -> Figure:
    """Create a figure captioned with its data `source`. It needs neither a display nor pyplot."""
    figure = Figure(figsize=(width_in, height_in), layout="constrained")
    figure.supxlabel(SOURCE_CAPTIONS.get(source, source), x=0.99, ha="right", size=8, color="0.35")
    return figure


def validate_plot_suffix(path: StrPath) -> None:
    if Path(path).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise UsageError(
            f"{path} has an unsupported plot format. Use the suffix .png, .svg or .pdf."
        )


def save_figure(figure: Figure, path: StrPath, *, force: bool = False) -> None:
    """Save `figure` in the format given by the suffix of `path`."""
    validate_plot_suffix(path)
    with create_atomically(path, force) as temporary_path:
        figure.savefig(temporary_path, dpi=150)
