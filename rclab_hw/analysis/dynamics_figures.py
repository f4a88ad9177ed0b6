"""Dynamics figures, corresponding to the Boolean paper's Figs. 2, 4 to 6, 9 and 10."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from rclab_hw.analysis import panels
from rclab_hw.analysis.dynamics import compute_envelope, consistency_window
from rclab_hw.analysis.panels import BLUE, GREEN, RED
from rclab_hw.analysis.rasters import draw_raster

_MAX_PLOTTED_K = 10
_MIN_PLOTTED_SAMPLES = 80


def plot_critical_line(table: pd.DataFrame) -> Figure:
    figure = panels.create_table_figure(table, 5, 3.8)
    axes = figure.subplots()
    axes.plot(table["p"], table["critical_k"], color=BLUE)
    axes.fill_between(
        table["p"], table["critical_k"].clip(upper=_MAX_PLOTTED_K), _MAX_PLOTTED_K, color="0.93"
    )
    axes.text(0.5, 6, "chaotic", ha="center")
    axes.text(0.5, 0.8, "ordered", ha="center")
    axes.set(xlim=(0, 1), ylim=(0, _MAX_PLOTTED_K), xlabel="bias p", ylabel="in-degree K")
    return figure


def plot_fixed_points(table: pd.DataFrame) -> Figure:
    figure = panels.create_k_figure(table, row_count=2)
    for axes, rows in panels.add_k_panels(figure, table, 0, 2):
        panels.scatter_networks(axes, rows, rows["settling_samples"])
        axes.set_ylabel("time to a fixed point (samples)")
    for axes, rows in panels.add_k_panels(figure, table, 1, 2):
        means = panels.compute_binned_mean(rows[~rows["xor"]], "fixed_share")
        axes.plot(*means, ".-", color=GREEN, label="mean over networks")
        axes.set(ylabel="probability of a fixed point", ylim=(-0.03, 1.03))
    panels.add_legend(figure)
    return figure


def plot_activity(table: pd.DataFrame) -> Figure:
    figure = panels.create_k_figure(table)
    for axes, rows in panels.add_k_panels(figure, table):
        panels.scatter_networks(axes, rows, rows["activity"])
        axes.plot([0, 1], [0, 1], "k--", linewidth=1, label="activity = p")
        axes.set(ylabel="mean activity", ylim=(-0.03, 1.03))
    panels.add_legend(figure)
    return figure


def plot_consistency(table: pd.DataFrame) -> Figure:
    figure = panels.create_k_figure(table, row_count=2)
    max_value = table["window"].mask(table["window_beyond_record"]).max()
    for axes, rows in panels.add_k_panels(figure, table, 0, 2):
        panels.scatter_networks(axes, rows, rows["window"], max_value)
        axes.set_ylabel("consistency window (samples)")
    for axes, rows in panels.add_k_panels(figure, table, 1, 2):
        panels.scatter_networks(axes, rows, rows["separable_samples"])
        axes.set_ylabel("separable until (samples)")
    panels.add_legend(figure)
    return figure


def plot_hamming(table: pd.DataFrame) -> Figure:
    figure, network_panels = panels.create_network_panels(table)
    for axes, rows in network_panels:
        same, different = rows["same"].to_numpy(), rows["different"].to_numpy()
        window = consistency_window(same, different)
        fit_endpoints = np.array(
            [0, min(max(window.samples, window.fit_sample_count - 1), len(rows))]
        )
        for distance, line, colour, label in (
            (different, window.different_line, RED, "different inputs"),
            (same, window.same_line, BLUE, "the same input"),
        ):
            axes.plot(distance, ".", color=colour, markersize=4, label=label)
            axes.plot(compute_envelope(distance), color=colour, linewidth=0.8, alpha=0.6)
            axes.plot(
                fit_endpoints,
                np.polyval(line, fit_endpoints),
                "k--",
                linewidth=1,
                label="fits to the envelope",
            )
        title_suffix = ", extrapolated" if window.extrapolated else ""
        axes.set_title(f"{axes.get_title()}: window {window.samples:.0f}{title_suffix}")
        axes.set(xlabel="sample (5 ns)", ylabel="Hamming distance / nodes")
        last_sample = min(len(rows), max(_MIN_PLOTTED_SAMPLES, 1.2 * fit_endpoints[1]))
        axes.set(xlim=(-1, last_sample), ylim=(-0.02, 0.58))
    panels.add_legend(figure)
    return figure


def plot_clocked(table: pd.DataFrame) -> Figure:
    rows = table[table["network"] == 0]
    figure = panels.create_table_figure(table, 8, 7)
    figure.suptitle(panels.format_network_title(rows))
    clocked_axes, autonomous_axes, agreement_axes = figure.subplots(
        3, sharex=True, height_ratios=(2, 2, 1.2)
    )
    for axes, column, title in (
        (clocked_axes, "clocked", "Clocked (computed), a step for each link delay"),
        (autonomous_axes, "autonomous", "Autonomous, mean of the repeats"),
    ):
        draw_raster(axes, rows.pivot(index="sample", columns="node", values=column).to_numpy())
        axes.set(title=title, xlabel="")
    agreement_by_time = rows[rows["pulse_passing"]].groupby("time_ns")["agreement"].mean()
    agreement_axes.plot(agreement_by_time, ".-", color=BLUE)
    agreement_axes.set(xlabel="time (ns)", ylabel="agreement", ylim=(0, 1.05))
    return figure


def plot_stuck_nodes(table: pd.DataFrame) -> Figure:
    figure, network_panels = panels.create_network_panels(table)
    for axes, rows in network_panels:
        is_stuck, is_constant = rows["stuck"], rows["constant_table"]
        for is_selected, marker, colour, label in (
            (~is_stuck, ".", BLUE, "changes"),
            (is_stuck & is_constant, "x", "0.3", "constant table"),
            (is_stuck & ~is_constant, "X", RED, "stuck otherwise"),
        ):
            axes.plot(
                rows["node"][is_selected],
                rows["activity"][is_selected],
                marker,
                color=colour,
                label=label,
            )
        axes.set(xlabel="node", ylabel="mean activity", ylim=(-0.05, 1.05))
    panels.add_legend(figure)
    return figure
