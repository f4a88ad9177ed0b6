"""Classification figures, corresponding to the Boolean paper's Figs. 11 to 21."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from rclab_hw.analysis import panels
from rclab_hw.analysis.panels import BLUE, GREEN, PINK, RED
from rclab_hw.analysis.rasters import draw_confusion
from rclab_hw.readout.classification.scores import Confusion

_MAX_LABELLED_CLASSES = 20
_BASELINE_LABEL = "linear baseline"


def plot_memory(table: pd.DataFrame) -> Figure:
    figure, network_panels = panels.create_network_panels(table)
    for axes, rows in network_panels:
        axes.plot(rows["start"], rows["accuracy"], ".", color=BLUE, label="measured")
        axes.plot(rows["start"], rows["gaussian"], color=RED, label="Gaussian")
        axes.plot(rows["start"], rows["power_law"], color=GREEN, label="power law")
        fit = rows.iloc[0]
        axes.set_title(
            f"{axes.get_title()}\nσ = {fit['sigma']:.3g}, M = {fit['long_term']:.3g}, "
            f"α = {fit['alpha']:.2f}"
        )
        _format_accuracy_axes(axes, "start sample (5 ns)")
        axes.set_ylim(0, 1)
    panels.add_legend(figure)
    return figure


def plot_memory_scales(table: pd.DataFrame) -> Figure:
    figure = panels.create_k_figure(table, row_count=3)
    for row_index, (column, label, max_value) in enumerate(
        [
            ("sigma", "short-term memory σ (samples)", 1e3),
            ("long_term", "long-term memory M (samples)", 1e4),
            ("alpha", "exponent α", np.inf),
        ]
    ):
        for axes, rows in panels.add_k_panels(figure, table, row_index, 3):
            panels.scatter_networks(axes, rows, rows[column], max_value)
            axes.set_ylabel(label)
            if max_value < np.inf:
                axes.set(ylim=(0.8, 1.4 * max_value), yscale="log")
    panels.add_legend(figure)
    return figure


def plot_performance(table: pd.DataFrame) -> Figure:
    figure = panels.create_k_figure(table)
    for axes, rows in panels.add_k_panels(figure, table):
        panels.scatter_networks(axes, rows, rows["accuracy"])
        _draw_baseline(axes, rows)
        _format_accuracy_axes(axes, "bias p")
    panels.add_legend(figure)
    return figure


def plot_record_length(table: pd.DataFrame) -> Figure:
    figure, network_panels = panels.create_network_panels(table)
    for axes, rows in network_panels:
        axes.plot(rows["length"], rows["accuracy"], ".-", color=BLUE, label="reservoir")
        _draw_baseline(axes, rows)
        _format_accuracy_axes(axes, "samples used (5 ns)")
        low, high = sorted([rows["baseline_accuracy"].iloc[0], rows["accuracy"].max()])
        axes.set_ylim(low - max(high - low, 0.02), high + 0.01)
    panels.add_legend(figure)
    return figure


def plot_image_size(table: pd.DataFrame) -> Figure:
    groups = table.groupby("k")
    figure = panels.create_k_figure(table)
    axes_row = figure.subplots(1, len(groups), sharey=True, squeeze=False)[0]
    for axes, (k, rows) in zip(axes_row, groups, strict=True):
        for _, network_rows in rows.sort_values("size").groupby(["p", "seed"], dropna=False):
            axes.plot(
                network_rows["size"],
                network_rows["accuracy"],
                ".-",
                label=f"p = {network_rows['p'].iloc[0]:.2f}",
            )
        axes.plot(rows.groupby("size")["baseline_accuracy"].mean(), "k--", label=_BASELINE_LABEL)
        _format_accuracy_axes(axes, "image side (pixels)")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set_title(f"K = {k}")
        axes.legend(frameon=False, fontsize="small", loc="lower right")
        axes.label_outer()
    return figure


def plot_digits(table: pd.DataFrame) -> Figure:
    counts = table.pivot(index="true", columns="predicted", values="count")
    confusion = Confusion(counts.index.to_numpy(), counts.to_numpy())
    error_counts = confusion.counts * ~np.eye(len(counts), dtype=bool)
    figure = panels.create_table_figure(table, 10, 5)
    axes_by_key = figure.subplot_mosaic("ac\nbc", width_ratios=(1, 1.1))
    axes_by_key["a"].plot(confusion.class_accuracies, "o", color=BLUE)
    axes_by_key["a"].set(xlabel="true class", ylabel="accuracy")
    axes_by_key["b"].bar(
        range(len(counts)), error_counts.sum(axis=0) / max(error_counts.sum(), 1), color=RED
    )
    axes_by_key["b"].set(xlabel="incorrectly predicted class", ylabel="fraction of errors")
    for axes in (axes_by_key["a"], axes_by_key["b"]):
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        if len(counts) <= _MAX_LABELLED_CLASSES:
            axes.set_xticks(range(len(counts)), map(str, counts.index), parse_math=False)
    draw_confusion(axes_by_key["c"], Confusion(confusion.classes, error_counts))
    axes_by_key["c"].set_title("Errors, shaded by their fraction of the row")
    return figure


def plot_ensembles(table: pd.DataFrame) -> Figure:
    figure = panels.create_table_figure(table, 6, 4.2)
    axes = figure.subplots()
    for column, style, colour, label in (
        ("vote_accuracy", "o-", BLUE, "majority vote"),
        ("per_class_accuracy", "s-", GREEN, "best for each class"),
        ("oracle_accuracy", ":", PINK, "hypothetical"),
    ):
        axes.plot(table["members"], table[column], style, color=colour, markersize=4, label=label)
    _format_accuracy_axes(axes, "reservoirs")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    panels.add_legend(figure)
    return figure


def _draw_baseline(axes: Axes, rows: pd.DataFrame) -> None:
    baseline_accuracy = rows["baseline_accuracy"].median()
    axes.axhline(baseline_accuracy, color="k", linestyle="--", linewidth=1, label=_BASELINE_LABEL)


def _format_accuracy_axes(axes: Axes, xlabel: str) -> None:
    axes.set(xlabel=xlabel, ylabel="accuracy")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
