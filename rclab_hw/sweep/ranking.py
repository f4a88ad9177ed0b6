"""Ranks a sweep's settings. A setting is the set of points that differ only in their seed."""

import pandas as pd

from rclab_hw.sweep import columns

_QUANTILES = {
    "minimum": 0,
    "lower_quartile": 0.25,
    "median": 0.5,
    "upper_quartile": 0.75,
    "maximum": 1,
}


def rank_settings(table: pd.DataFrame, metric: str, is_ascending: bool) -> pd.DataFrame:
    """Return the quantiles of `metric` over the seeds of each setting, sorted by the median.

    The index contains the row of `table` with the setting's first point. Settings that have a value
    for at most half of their seeds come last, since their median is unreliable.
    """
    values = columns.to_finite_floats(table[metric])
    setting_indices = columns.get_setting_indices(table)
    groups = values.groupby(setting_indices)
    ranking = pd.DataFrame({name: groups.quantile(q) for name, q in _QUANTILES.items()})
    ranking["value_count"] = groups.count()
    ranking["seed_count"] = groups.size()
    ranking["is_incomplete"] = 2 * ranking["value_count"] <= ranking["seed_count"]
    ranking.index = table.index.to_series().groupby(setting_indices).first()
    ranking = ranking[ranking["value_count"] > 0]
    return ranking.sort_values(["is_incomplete", "median"], ascending=[True, is_ascending])
