"""Common figure layouts. Each figure is plotted from the table that is saved as its CSV file."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rclab_hw.analysis.dynamics import compute_critical_biases
from rclab_hw.support.figures import COLOURS, create_figure

BLUE, RED, GREEN, PINK = COLOURS[:4]
MAX_PANELS = 6
_BIAS_BINS = 25


def create_table_figure(table: pd.DataFrame, width_in: float, height_in: float) -> Figure:
    return create_figure(" and ".join(table["source"].unique()), width_in, height_in)


def create_network_panels(table: pd.DataFrame) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    """Return a figure, and the axes and table rows of each of the first MAX_PANELS networks."""
    networks = [rows for _, rows in table.groupby("network")][:MAX_PANELS]
    column_count = 2 if len(networks) == 4 else min(len(networks), 3)
    row_count = math.ceil(len(networks) / column_count)
    figure = create_table_figure(table, 1 + 4 * column_count, 0.6 + 3 * row_count)
    panels = []
    for index, rows in enumerate(networks):
        axes = figure.add_subplot(row_count, column_count, index + 1)
        axes.set_title(format_network_title(rows))
        panels.append((axes, rows))
    return figure, panels


def add_k_panels(
    figure: Figure, table: pd.DataFrame, row_index: int = 0, row_count: int = 1
) -> Iterator[tuple[Axes, pd.DataFrame]]:
    """Add a row of panels against p, one per K, and shade the clocked network's chaotic range."""
    groups, first_axes = table.groupby("k"), None
    for column_index, (k, rows) in enumerate(groups):
        axes = figure.add_subplot(
            row_count, len(groups), row_index * len(groups) + column_index + 1, sharey=first_axes
        )
        first_axes = first_axes or axes
        if critical_biases := compute_critical_biases(k):
            axes.axvspan(
                *critical_biases, color="0.93", zorder=0, linewidth=1.5, label="chaotic if clocked"
            )
        axes.set(xlim=(-0.02, 1.02), title=f"K = {k}" if row_index == 0 else "")
        axes.set_xlabel("bias p" if row_index == row_count - 1 else "")
        yield axes, rows
        axes.label_outer()


def create_k_figure(table: pd.DataFrame, row_count: int = 1) -> Figure:
    return create_table_figure(table, 2 + 3 * table["k"].nunique(), 1.4 + 2.3 * row_count)


def scatter_networks(
    axes: Axes, rows: pd.DataFrame, values: pd.Series, max_value: float = np.inf
) -> None:
    """Plot one marker per network, in red if synthesis would prune any of its nodes."""
    dot_area = float(np.clip(2500 / len(rows), 3, 22))
    is_pruned, is_xor, is_clipped = rows["constant_nodes"] > 0, rows["xor"], values > max_value
    for is_selected, colour, marker, label in (
        (is_pruned & ~is_clipped, RED, "o", "has constant nodes"),
        (~is_pruned & ~is_xor & ~is_clipped, BLUE, "o", "no constant node"),
        (is_xor & ~is_clipped, GREEN, "D", "XOR"),
        (is_clipped, "0.4", "^", "off the scale"),
    ):
        if is_selected.any():
            coordinates = rows["p"][is_selected], values[is_selected].clip(upper=max_value)
            area = dot_area if marker == "o" else 18
            axes.scatter(*coordinates, area, colour, marker=marker, linewidths=0, label=label)


def compute_binned_mean(rows: pd.DataFrame, column: str) -> tuple[pd.Series, pd.Series]:
    """Return the means of p and of `column` in narrow bins of p."""
    means = rows.groupby(rows["p"] * _BIAS_BINS // 1)[["p", column]].mean()
    return means["p"], means[column]


def add_legend(figure: Figure) -> None:
    """Add one legend above all panels."""
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        entries |= {
            label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
        }
    figure.legend(
        entries.values(),
        entries.keys(),
        loc="outside upper center",
        ncols=min(len(entries), round(figure.get_figwidth() / 2.3)),
        frameon=False,
        markerscale=1.5,
    )


def format_network_title(rows: pd.DataFrame) -> str:
    first_row = rows.iloc[0]
    return f"K = {first_row['k']}, " + ("XOR" if first_row["xor"] else f"p = {first_row['p']:.3f}")
