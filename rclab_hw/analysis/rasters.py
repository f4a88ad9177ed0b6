"""Raster plots of records, and plots of confusion matrices."""

from matplotlib.axes import Axes

from rclab_hw.arrays import Array
from rclab_hw.readout.classification.scores import Confusion
from rclab_hw.reservoirs.boolean.design import SAMPLE_PERIOD_NS
from rclab_hw.support.printable import escape_unprintable

_MAX_ANNOTATED_CLASSES = 20


def draw_raster(axes: Axes, activity: Array) -> None:
    """Plot a record of bits, or their means, shaped (samples, nodes)."""
    sample_count, node_count = activity.shape
    extent = (0, sample_count * SAMPLE_PERIOD_NS, -0.5, node_count - 0.5)
    axes.imshow(
        activity.T, "Blues", vmin=0, vmax=1.15, aspect="auto", origin="lower", extent=extent,
        interpolation="nearest",
    )  # fmt: skip
    axes.set(xlabel="time (ns)", ylabel="node")


def draw_confusion(axes: Axes, confusion: Confusion) -> None:
    """Plot the counts, shaded by their fraction of the true class."""
    row_fractions = confusion.counts / confusion.counts.sum(axis=1, keepdims=True).clip(1)
    axes.imshow(row_fractions**0.5, "Blues", vmin=0, vmax=1)
    axes.set(xlabel="predicted class", ylabel="true class")
    if len(names := confusion.classes) > _MAX_ANNOTATED_CLASSES:
        return
    axes.set_xticks(range(len(names)), map(escape_unprintable, names), parse_math=False)
    axes.set_yticks(range(len(names)), map(escape_unprintable, names), parse_math=False)
    for true_index, predicted_index in zip(*confusion.counts.nonzero(), strict=True):
        colour = "white" if row_fractions[true_index, predicted_index] > 0.4 else "black"
        count = str(confusion.counts[true_index, predicted_index])
        axes.text(
            predicted_index, true_index, count, ha="center", va="center", size=7, color=colour
        )
