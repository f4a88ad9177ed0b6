"""Aggregates the metrics of each network into a table and a summary."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

Metrics = dict[str, Any]
TableAndSummary = tuple[pd.DataFrame, dict[str, Any]]


def tabulate_scalars(networks: Iterable[Metrics]) -> pd.DataFrame:
    """Return one row per network, without its array-valued metrics."""
    table = pd.DataFrame([_drop_values_of_type(metrics, np.ndarray) for metrics in networks])
    return table.rename_axis("network").reset_index()


def tabulate_curves(networks: Iterable[Metrics], *summary_keys: str) -> TableAndSummary:
    """Return one row per point of each network's curves, and its values of `summary_keys`."""
    tables, summary = [], {}
    for index, metrics in enumerate(networks):
        tables.append(pd.DataFrame({"network": index} | _drop_values_of_type(metrics, list)))
        summary[f"network_{index}"] = {key: metrics[key] for key in ("k", "p", *summary_keys)}
    return pd.concat(tables, ignore_index=True), summary


def aggregate_by_k(
    table: pd.DataFrame, aggregate: Callable[[pd.DataFrame], float]
) -> dict[str, float]:
    return {f"K={k}": float(aggregate(rows)) for k, rows in table.groupby("k")}


def _drop_values_of_type(metrics: Metrics, value_type: type) -> Metrics:
    return {key: value for key, value in metrics.items() if not isinstance(value, value_type)}
