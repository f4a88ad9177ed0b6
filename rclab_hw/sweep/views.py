"""The data that the page's templates render, selected by the URL's query parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from rclab_hw.support.figures import COLOURS
from rclab_hw.sweep import columns
from rclab_hw.sweep.jobs import UNFINISHED, Status
from rclab_hw.sweep.ranking import rank_settings

Query = Mapping[str, str]
_PLOT_PARAMETERS = ("x", "by", "log_x", "log_y", "v")
"""A plot's URL has only these and `y`, so that sorting or paging does not reload it."""


@dataclass(frozen=True)
class Pagination:
    """The rows of one table that are visible. `parameter` contains the page number in the query."""

    parameter: str
    number: int
    page_count: int
    row_count: int
    rows: slice


def select_page(query: Query, parameter: str, row_count: int, page_size: int = 15) -> Pagination:
    """Select the requested page, or the nearest one that exists."""
    page_count = max(1, -(-row_count // page_size))
    try:
        number = min(max(int(query.get(parameter, "")), 1), page_count)
    except ValueError:
        number = 1
    rows = slice((number - 1) * page_size, min(number * page_size, row_count))
    return Pagination(parameter, number, page_count, row_count, rows)


class ResultsView:
    """One version of the results table, with its columns classified once for all requests."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table
        self.parameters: list[str] = table.attrs["parameters"]
        self.varying = columns.list_varying_results(table)
        numeric_results = columns.list_numeric_results(table)
        self.plotted = [name for name in self.varying if name in numeric_results]
        self.metrics = [
            name for name in self.plotted if not columns.is_parameter_result(table, name)
        ]
        self.labels = {name: columns.get_label(table, name) for name in table}
        self.color_parameters = [
            name for name in self.parameters if table[name].astype(str).nunique() <= len(COLOURS)
        ]
        self.is_finished = not table["status"].isin(UNFINISHED).any()
        self.constants: dict[str, Any] = {}
        self.unlisted: list[str] = []
        """Arrays, and copies of parameters."""
        for name in columns.list_results(table):
            if name in self.varying:
                continue
            scalars = columns.select_scalars(table[name])
            if scalars.nunique() == 1:
                self.constants[name] = scalars.iloc[0]
            elif table[name].notna().any():
                self.unlisted.append(name)

    def build_ranking(self, query: Query) -> dict[str, Any] | None:
        """Return one page of the best settings, or None if there is nothing to rank."""
        if not self.plotted:
            return None
        metric = query["rank"] if query.get("rank") in self.plotted else self.plotted[0]
        if metric not in self.metrics and metric != query.get("rank"):
            return None
        is_ascending = self._is_ascending(metric, "rank_reverse" in query)
        ranking = rank_settings(self.table, metric, is_ascending)
        pagination = select_page(query, "rank_page", len(ranking), page_size=5)
        visible_rows = ranking.iloc[pagination.rows]
        parameters = [name for name in self.parameters if name != "seed"]
        rows = [
            {"parameters": [self.table.at[index, name] for name in parameters], **statistics}
            for index, statistics in visible_rows.to_dict("index").items()
        ]
        return {
            "metric": metric,
            "is_ascending": is_ascending,
            "parameters": parameters,
            "pagination": pagination,
            "rows": rows,
        }

    def build_point_table(self, query: Query) -> dict[str, Any]:
        """Return one page of the points, filtered by `status` and ordered by `sort`."""
        names = [*self.parameters, "status", *self.varying]
        if query.get("status") == Status.ERROR:
            names.insert(names.index("status") + 1, "error")
        elif self.table["error"].notna().any():
            names.append("error")
        points = self.table[names]
        if query.get("status") in list(Status):
            points = points[points["status"] == query["status"]]

        sort_column = query["sort"] if query.get("sort") in names else [*self.metrics, *names][0]
        is_ascending = self._is_ascending(sort_column, "reverse" in query)
        sort_keys = columns.to_finite_floats(points[sort_column])
        if sort_keys.isna().all():
            sort_keys = points[sort_column].map(str, na_action="ignore")
        order = sort_keys.sort_values(ascending=is_ascending, kind="stable").index
        pagination = select_page(query, "page", len(points))
        status_counts = self.table["status"].value_counts()
        return {
            "columns": names,
            "sort": sort_column,
            "is_ascending": is_ascending,
            "status_counts": {
                status.value: status_counts.get(status.value, 0) for status in Status
            },
            "pagination": pagination,
            "rows": points.loc[order[pagination.rows]].to_dict("records"),
        }

    def build_plot_queries(self, query: Query) -> list[dict[str, str]]:
        """Return the query parameters of each plot."""
        common_parameters = {name: query[name] for name in _PLOT_PARAMETERS if name in query}
        names = [query["y"]] if query.get("y") in self.plotted else self.plotted
        return [{"y": name, **common_parameters} for name in names]

    def _is_ascending(self, name: str, is_reversed: bool) -> bool:
        """By default, numeric results are sorted best first and other columns ascending."""
        is_maximized = name in self.plotted and columns.get_direction(name) != "minimize"
        return is_maximized == is_reversed
