"""Plots of a sweep's results."""

from itertools import zip_longest
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pandas.api.types import is_numeric_dtype

from rclab_hw.errors import UsageError
from rclab_hw.support.figures import COLOURS, create_figure
from rclab_hw.support.wording import option
from rclab_hw.sweep import columns
from rclab_hw.workflows.analyses.catalogue import ANALYSES

_MAX_GRID_VALUES = 30
_MAX_MARKERS = 5000


def format_sources(table: pd.DataFrame) -> str:
    return " and ".join(table["source"].dropna().unique())


def plot_paper_figure(table: pd.DataFrame, name: str) -> Figure:
    """Plot the figure of `rclab analyze NAME` from a sweep's results."""
    figures = {name: entry for name, entry in ANALYSES.items() if entry.sweep_column}
    if name not in figures:
        raise UsageError(f"{option('figure')} must be one of {', '.join(figures)}, not {name}.")
    sweep_column, plot_figure = figures[name].sweep_column, figures[name].plot
    for prefix in (column.removesuffix("xor") for column in table if column.endswith(".xor")):
        if prefix + sweep_column in table:
            names = [column for column in table if column.startswith(prefix)]
            short_names = {column: column.removeprefix(prefix) for column in names}
            rows = table[names].rename(columns=short_names).dropna(subset="k")
            return plot_figure(rows.infer_objects().astype({"k": int}))
    raise UsageError(f"This sweep has no analysis results for the figure {name}.")


def plot_result(
    table: pd.DataFrame,
    y: str | None,
    x: str | None = None,
    by: str | None = None,
    *,
    log_x: bool = False,
    log_y: bool = False,
) -> Figure:
    """Plot `y` against `x`, with colours for `by` and panels for a third parameter.

    By default `x` is the parameter with the most values, and `by` the next. The caption names the
    pooled parameters and counts the omitted points.
    """
    if y is None or y not in columns.list_numeric_results(table):
        choices = ", ".join(columns.list_numeric_results(table)) or "it has none"
        raise UsageError(f"{option('y')} must be one of this sweep's numeric results: {choices}.")
    if unknown_columns := {x, by} - {None, *table}:
        parameters = ", ".join(table.attrs["parameters"])
        raise UsageError(
            f"{unknown_columns.pop()} is not a column. The parameters are {parameters}."
        )
    x, by, panel, pooled_parameters = _assign_parameters(table, x, by)
    rows = pd.DataFrame({"x": _to_plottable(table[x]), "y": columns.to_finite_floats(table[y])})
    rows["by"], rows["panel"] = (_build_titles(table, name) for name in (by, panel))
    log_x = log_x and is_numeric_dtype(rows["x"])
    is_drawn = rows["y"] > 0 if log_y else rows["y"].notna()
    if log_x:
        is_drawn &= ~(rows["x"] <= 0)
    rows = rows[is_drawn]
    is_grid = rows["x"].nunique() <= _MAX_GRID_VALUES
    notes = {
        "Bars: median and quartiles.": is_grid and rows.duplicated(["x", "by", "panel"]).any(),
        f"Pooled over {', '.join(pooled_parameters)}.": pooled_parameters,
        f"Dashed: median of the points with no {x}.": rows["x"].hasnans,
        f"{(~is_drawn).sum():,} of {len(table):,} points have no value that these axes can show.": (
            not is_drawn.all()
        ),
    }

    panels = rows["panel"].cat.categories
    row_count, column_count = ceil(len(panels) / 2), min(len(panels), 2)
    figure = create_figure(format_sources(table), 6, 1.6 + 2.4 * row_count)
    grid = figure.subplots(row_count, column_count, sharex=True, sharey=True, squeeze=False)
    marker_size = float(np.clip(150 / max(len(rows), 1) ** 0.5, 2, 8))
    for axes, title in zip_longest(grid.flat, panels):
        if title is None:
            axes.remove()
            continue
        axes.set_title(title, size=9)
        axes.set_xlabel(_escape_math(x))
        if log_x:
            axes.set_xscale("log")
        if log_y:
            axes.set_yscale("log")
        for colour, name in zip(COLOURS, rows["by"].cat.categories, strict=False):
            group = rows[(rows["panel"] == title) & (rows["by"] == name)]
            _draw_series(
                axes, group, colour, marker_size, is_grid, name if axes is grid[0, 0] else ""
            )
    figure.supylabel(_escape_math(columns.get_label(table, y)), size="medium")
    caption = [*(note for note, applies in notes.items() if applies), figure.get_supxlabel()]
    figure.supxlabel(_escape_math("\n".join(caption)), x=0.99, ha="right", size=8, color="0.35")
    if by:
        figure.legend(
            loc="outside upper center", ncols=3, frameon=False, markerscale=8 / marker_size
        )
    return figure


def _draw_series(
    axes: Axes, rows: pd.DataFrame, colour: str, marker_size: float, is_grid: bool, name: str
) -> None:
    rows_with_x = rows.dropna(subset="x")
    x_values, y_values = rows_with_x["x"].to_numpy(), rows_with_x["y"].to_numpy()
    axes.plot(
        x_values, y_values, ".", color=colour, markersize=marker_size,
        markeredgewidth=0, label=name, rasterized=len(rows) > _MAX_MARKERS,
    )  # fmt: skip
    if is_grid and len(rows_with_x):
        values_by_x = rows_with_x.groupby("x")["y"]
        lower_quartile, median, upper_quartile = (
            values_by_x.quantile(fraction) for fraction in (0.25, 0.5, 0.75)
        )
        axes.errorbar(
            median.index, median, [median - lower_quartile, upper_quartile - median],
            color=colour, linewidth=1, capsize=3,
            linestyle="-" if is_numeric_dtype(rows_with_x["x"]) else "",
        )  # fmt: skip
    if len(rows_with_x) < len(rows):
        axes.axhline(rows["y"][rows["x"].isna()].median(), color=colour, linestyle="--")


def _assign_parameters(
    table: pd.DataFrame, x: str | None, by: str | None
) -> tuple[str, str | None, str | None, list[str]]:
    """Return the parameters for x, colour and panel, and the pooled ones except `seed`."""
    value_counts = {name: _count_values(table[name]) for name in table.attrs["parameters"]}
    varied_parameters = [
        name for name, count in value_counts.items() if count > 1 and name != "seed"
    ]
    varied_parameters.sort(key=lambda name: -value_counts[name])
    x = x or next((name for name in varied_parameters if name != by), "seed")
    if by and _count_values(table[by]) > len(COLOURS):
        raise UsageError(
            f"{option('by')} must be a column with at most {len(COLOURS)} distinct values, but "
            f"{by} has {_count_values(table[by])}."
        )
    candidates = (
        name
        for name in varied_parameters
        if name not in (x, by) and value_counts[name] <= len(COLOURS)
    )
    by = by or next(candidates, None)
    panel = next(candidates, None)
    return x, by, panel, [name for name in varied_parameters if name not in (x, by, panel)]


def _count_values(column: pd.Series) -> int:
    return int(_to_plottable(column).nunique(dropna=False))


def _build_titles(table: pd.DataFrame, name: str | None) -> pd.Categorical:
    """Return each row's title, such as `k = 2`, with categories ordered by value."""
    if name is None:
        return pd.Categorical([""] * len(table))
    codes, values = pd.factorize(_to_plottable(table[name]), sort=True, use_na_sentinel=False)
    texts = (f"{value:.12g}" if isinstance(value, float) else value for value in values)
    titles = [f"no {name}" if text == "nan" else f"{name} = {text}" for text in texts]
    return pd.Categorical.from_codes(codes, [_escape_math(title) for title in titles])


def _to_plottable(column: pd.Series) -> pd.Series:
    if is_numeric_dtype(column):
        return column
    return column.map(lambda cell: _escape_math(str(cell)), na_action="ignore")


def _escape_math(text: str) -> str:
    """Escape dollar signs, which Matplotlib parses as math delimiters."""
    return text.replace(r"\$", "$").replace("$", r"\$")
