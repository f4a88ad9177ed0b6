"""A plot shows every point, or its caption states what is pooled or omitted."""

from io import BytesIO
from itertools import product

import numpy as np
import pandas as pd

from rclab_hw.sweep.plots import plot_result


def create_table(parameters, **results):
    table = pd.DataFrame(list(product(*parameters.values())), columns=list(parameters))
    table = table.assign(source="mock", **{f"train.{name}": v for name, v in results.items()})
    table.attrs = {"parameters": list(parameters)}
    return table


def render_plot(*arguments, **options):
    figure = plot_result(*arguments, **options)
    figure.savefig(BytesIO(), dpi=20)
    return figure


def test_plot_facets_by_third_parameter_and_pools_fourth():
    grid = {"r": range(7), "v": range(4), "bits": [8, 12, 16], "peak": [0.5, 1], "seed": [0]}
    figure = render_plot(
        create_table(grid, nmse=lambda t: t["bits"], baseline_nmse=1), "train.nmse"
    )
    assert [axes.get_title() for axes in figure.axes] == ["bits = 8", "bits = 12", "bits = 16"]
    assert [set(axes.lines[0].get_ydata()) for axes in figure.axes] == [{8}, {12}, {16}]
    assert "Pooled over peak." in figure.get_supxlabel()
    assert figure.get_supylabel() == "train.nmse (test error)"


def test_error_bars_span_interquartile_range_over_seeds():
    table = create_table({"r": [1, 10], "seed": range(5)}, loss=lambda t: t["r"] * (t["seed"] + 1))
    (axes,) = render_plot(table, "train.loss", log_x=True, log_y=True).axes
    bars = [bar.tolist() for bar in axes.collections[0].get_segments()]
    assert bars == [[[1, 2], [1, 4]], [[10, 20], [10, 40]]]
    assert (axes.get_xscale(), axes.get_yscale()) == ("log", "log")


def test_points_without_x_parameter_are_plotted_as_dashed_line():
    table = create_table({"p": [0.1, 0.2, np.nan], "seed": [0, 1]}, loss=[1, 1, 2, 2, 7, 9])
    figure = render_plot(table, "train.loss")
    (dashed,) = (line for line in figure.axes[0].lines if line.get_linestyle() == "--")
    assert list(dashed.get_ydata()) == [8, 8] and "with no p" in figure.get_supxlabel()


def test_mixed_type_values_are_plotted_or_counted():
    grid = {"a": [1, "$x^", [2], None], "b": ["u", None, 3], "seed": [0]}
    table = create_table(grid, loss=pd.Series([1, "none", [1], None, np.inf, -2] * 2))
    assert "8 of 12 points have no value" in render_plot(table, "train.loss").get_supxlabel()
    figure = render_plot(table, "train.loss", log_x=True, log_y=True)
    assert "10 of 12 points have no value" in figure.get_supxlabel()
