"""Classifies the columns of a sweep's results table: metrics, text, constants and parameters."""

import re

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from rclab_hw.sweep.jobs import Status

_MINIMIZED_WORD = re.compile(r"\w{0,2}mse|n?mae|s?mape|err|errors?|loss|cost|ber|ser|evm")
_MAXIMIZED_WORD = re.compile(r"accuracy|acc|score|r2|f1|auc|capacity")
_WORD = re.compile(r"[A-Z]+\d*(?![a-z])|[A-Z]?[a-z]+\d*")
_PREFERRED_METRICS = ("accuracy", "nmse", "memory_capacity")
_DESIGN_PROPERTIES = ("k", "p", "seed", "xor", "constant_nodes", "size")
"""The built-in Boolean analyses report these beside their measurements."""


def to_finite_floats(column: pd.Series) -> pd.Series:
    """Convert `column` to floats, with NaN for each cell that is not a finite number."""
    if not is_numeric_dtype(column):
        column = column.map(lambda cell: cell if isinstance(cell, int | float) else np.nan)
    return column.astype(float).where(np.isfinite)


def list_results(table: pd.DataFrame) -> list[str]:
    """Return the names of the analyses' columns."""
    return [name for name in table if "." in name and name not in table.attrs["parameters"]]


def list_numeric_results(table: pd.DataFrame) -> list[str]:
    """Return the results that contain at least one finite number."""
    return [name for name in list_results(table) if to_finite_floats(table[name]).notna().any()]


def select_scalars(column: pd.Series) -> pd.Series:
    """Return the numbers and strings of `column`, without arrays and missing values."""
    values = column.dropna()
    if is_numeric_dtype(values):
        return values
    return values.loc[[not isinstance(value, list) for value in values]]


def list_varying_results(table: pd.DataFrame) -> list[str]:
    """Return the scalar results that differ between points and do not copy a parameter.

    The order is the preference for ranking. Text results come last.
    """
    names = [
        name
        for name in list_results(table)
        if _is_varying(table, name) and not _is_parameter_copy(table, name)
    ]
    setting_indices = get_setting_indices(table)

    def get_sort_key(name: str) -> tuple[bool, ...]:
        values, words = to_finite_floats(table[name]), _split_words(name)
        is_metric = get_direction(name) is not None and "baseline" not in words
        return (
            values.isna().all(),
            is_parameter_result(table, name),
            not is_metric,
            not (is_metric and "validation" in words),  # Selection should not use test data.
            name.partition(".")[2].removeprefix("validation_") not in _PREFERRED_METRICS,
            # A value that no seed changes is probably derived from the parameters.
            values.groupby(setting_indices).nunique().max() <= 1,
        )

    return sorted(names, key=get_sort_key)


def get_setting_indices(table: pd.DataFrame) -> pd.Series:
    """Number the rows so that points which differ only in their seed have the same index."""
    names = [name for name in table.attrs["parameters"] if name != "seed"]
    if not names:
        return pd.Series(0, index=table.index)
    # Lists are not hashable.
    keys = [table[name].map(str) if table[name].dtype == object else table[name] for name in names]
    return table.groupby(keys, dropna=False, sort=False).ngroup()


def is_parameter_result(table: pd.DataFrame, name: str) -> bool:
    """Whether the result `name` reports a parameter or a design property, such as the actual p."""
    analysis, _, value_name = name.partition(".")
    if f"{analysis}.xor" in table and value_name in _DESIGN_PROPERTIES:
        return True
    parameters = table.attrs["parameters"]
    return any(value_name == parameter.rpartition(".")[2] for parameter in parameters)


def get_direction(name: str) -> str | None:
    """Return "minimize" or "maximize" for the last word of `name` that denotes a metric."""
    for word in reversed(_split_words(name)):
        if _MINIMIZED_WORD.fullmatch(word):
            return "minimize"
        if _MAXIMIZED_WORD.fullmatch(word):
            return "maximize"
    return None


def get_label(table: pd.DataFrame, name: str) -> str:
    """Return the display label of `name`, which marks test errors such as `train.nmse`."""
    analysis, _, value_name = name.partition(".")
    is_test_error = value_name in ("nmse", "rmse", "mae") and f"{analysis}.baseline_nmse" in table
    return f"{name} (test error)" if is_test_error else name


def _is_varying(table: pd.DataFrame, name: str) -> bool:
    """Return whether column `name` varies. A successful point's missing value is distinct."""
    distinct_count = select_scalars(table[name]).nunique()
    is_missing = table[name].isna() & (table["status"] == Status.SUCCESSFUL)
    return bool(distinct_count + is_missing.any() > 1)


def _is_parameter_copy(table: pd.DataFrame, name: str) -> bool:
    values = select_scalars(table[name])
    for parameter in table.attrs["parameters"]:
        pairs = pd.concat([values, select_scalars(table[parameter])], axis=1, join="inner")
        if pairs[name].nunique() > 1 and pairs[name].tolist() == pairs[parameter].tolist():
            return True
    return False


def _split_words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]
