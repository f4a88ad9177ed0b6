import statistics

import numpy as np
import pandas as pd
import pytest

from rclab_hw.sweep.columns import get_direction, list_varying_results
from rclab_hw.sweep.ranking import rank_settings


def create_table(parameters, results):
    table = pd.DataFrame({**parameters, "status": "successful", **results})
    table.attrs = {"parameters": list(parameters)}
    return table


@pytest.mark.parametrize("name", ["mse", "val_MSE", "testLoss", "nrmse.2", "nmse_db", "error_rate"])
def test_error_metrics_are_minimized(name):
    assert get_direction(f"own.{name}") == "minimize"


def test_sort_direction_matches_whole_words_and_prefers_result_name():
    assert get_direction("loss.accuracy") == "maximize"
    assert get_direction("mse.value") == "minimize"
    assert get_direction("own.number") is None


def test_default_result_is_validation_metric_and_parameter_copies_sort_last():
    table = create_table(
        {"k": [2, 2, 3, 3], "seed": [0, 1, 0, 1]},
        {
            "a.k": [2, 2, 3, 3],
            "a.p": [0.68, 0.69, 0.7, 0.71],
            "a.xor": False,
            "a.doubled": [4, 4, 6, 6],
            "a.activity": [5, 6, 7, 8],
            "a.test_mse": [1, 2, 3, 4],
            "a.validation_mse": [4, 3, 2, 1],
        },
    )
    expected = ["a.validation_mse", "a.test_mse", "a.activity", "a.doubled", "a.p"]
    assert list_varying_results(table) == expected


@pytest.mark.parametrize("seed", range(5))
def test_ranking_matches_an_independent_median(seed):
    rng = np.random.default_rng(seed)
    settings = [(a, b) for a in (1, "x", [1, 2], None) for b in (0.5, np.nan)]
    values = rng.random((len(settings), 5))
    rows = [(*setting, index) for setting in settings for index in range(5)]
    parameters = dict(zip(("a", "b", "seed"), map(list, zip(*rows, strict=True)), strict=True))
    ranking = rank_settings(create_table(parameters, {"a.mse": values.ravel()}), "a.mse", True)
    expected = sorted((statistics.median(row), 5 * index) for index, row in enumerate(values))
    assert list(zip(ranking["median"], ranking.index, strict=True)) == expected
