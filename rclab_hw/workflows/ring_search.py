"""Plots the validation error surface of a search."""

import numpy as np

from rclab_hw.reservoirs.capabilities import get_search_backend
from rclab_hw.reservoirs.search import Search
from rclab_hw.support.files import StrPath


def save_surface(found: Search, path: StrPath, *, force: bool = False) -> None:
    """Plot the validation error over the kind's two search axes (the ring paper's figure 8)."""
    from matplotlib.colors import LogNorm

    from rclab_hw.support import figures

    search_axes = get_search_backend(found.design).get_search_axes()
    (y_label, y_values), (x_label, x_values) = search_axes.items()
    figure = figures.create_figure(found.report["source"], 7, 5)
    axes, surface = figure.subplots(), found.surface.clip(1e-16)
    image = axes.imshow(surface, "viridis_r", LogNorm(), origin="lower", aspect="auto")
    figure.colorbar(image, label="validation error")
    min_error, max_error = np.nanmin(surface), np.nanmax(surface)
    for row, column in np.argwhere(np.isfinite(surface)):
        error = surface[row, column]
        weight = "bold" if error == min_error else "normal"
        colour = "white" if error > np.sqrt(min_error * max_error) else "black"
        text = f"{error:.3g}"
        axes.text(column, row, text, ha="center", va="center", color=colour, weight=weight, size=8)
    axes.set_xticks(range(len(x_values)), map("{:g}".format, x_values))
    axes.set_yticks(range(len(y_values)), map("{:g}".format, y_values))

    row, column = np.argwhere(surface == min_error)[0]
    y_symbol, x_symbol = y_label.split()[-1], x_label.split()[-1]
    best_point = f"{y_symbol} = {y_values[row]:g}, {x_symbol} = {x_values[column]:g}"
    title = f"{found.design.identity.nodes} nodes: best at {best_point}"
    axes.set(xlabel=x_label, ylabel=y_label, title=title)
    figures.save_figure(figure, path, force=force)
