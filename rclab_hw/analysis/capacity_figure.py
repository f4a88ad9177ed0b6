"""The figure of `rclab analyze capacity`."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rclab_hw.analysis.panels import BLUE, MAX_PANELS, create_table_figure
from rclab_hw.support.figures import COLOURS

_GREYS = ("0.3", "0.55", "0.8")


def plot_capacity(table: pd.DataFrame) -> Figure:
    """Plot one row per reservoir: its memory curve, and its capacity by degree and delay."""
    reservoirs = [rows for _, rows in table.groupby("reservoir")][:MAX_PANELS]
    figure = create_table_figure(table, 11, 0.5 + 3.2 * len(reservoirs))
    panels = figure.subplots(len(reservoirs), 2, squeeze=False)
    for (memory_axes, total_axes), rows in zip(panels, reservoirs, strict=True):
        last_delay = max([*rows["delay"][rows["capacity"] > 0], 5])
        plotted_rows = rows[rows["delay"] <= 1.1 * last_delay + 2]
        by_degree = plotted_rows.pivot(index="delay", columns="degree", values="capacity")
        memory_axes.plot(by_degree[1], ".-", color=BLUE, markersize=4)
        memory_axes.set(
            xlabel="delay (steps)", ylabel="fraction of the input recalled", ylim=(-0.03, 1.05)
        )
        memory_axes.set_title(f"Memory capacity {by_degree[1].sum():.1f}")

        bar_bottoms = np.zeros(len(by_degree))
        for degree, colour in zip(by_degree, COLOURS + _GREYS, strict=False):
            heights = by_degree[degree].to_numpy()
            label = f"degree {degree}: {heights.sum():.1f}"
            total_axes.bar(by_degree.index, heights, 1, bar_bottoms, color=colour, label=label)
            bar_bottoms = bar_bottoms + heights
        total_axes.set(xlabel="delay of the oldest input (steps)", ylabel="capacity")
        total_axes.set_title(
            f"Total capacity {bar_bottoms.sum():.1f} of {rows['nodes'].iloc[0]} nodes"
        )
        total_axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
        for axes in (memory_axes, total_axes):
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure
