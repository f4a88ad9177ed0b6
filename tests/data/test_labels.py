import numpy as np
import pandas as pd
import pytest

from rclab_hw.data.labels import convert_labels, select_first_rows
from rclab_hw.errors import DataError
from rclab_hw.tasks.class_matching import match_classes


@pytest.mark.parametrize("names", [["1", "01"], ["00", "08"], ["1", "+1"], ["1", "١"], ["0", "-0"]])  # noqa: RUF001
def test_non_canonical_integers_stay_strings(names):
    assert convert_labels(names).tolist() == names


@pytest.mark.parametrize("missing_value", [None, np.nan, pd.NA])
@pytest.mark.parametrize("container", [list, pd.Series, pd.Categorical])
def test_missing_label_is_rejected(missing_value, container):
    assert convert_labels(container(["None", "nan"])).tolist() == ["None", "nan"]
    with pytest.raises(DataError, match="Label 1 is missing"):
        convert_labels(container(["a", missing_value]))


def test_integer_strings_and_bytes_are_converted():
    assert convert_labels(["10", "9", "-1"]).tolist() == [10, 9, -1]
    assert convert_labels(["é".encode(), b"a"]).tolist() == ["é", "a"]


@pytest.mark.parametrize(
    ("classes", "labels", "expected"),
    [
        (["1", "2", "other"], [2, 1], ["2", "1"]),
        (["00", "01", "other"], ["01", "00"], ["01", "00"]),
        (["00", "01"], [1, 0, 5], ["01", "00", "5"]),
        ([0, 1], ["01", "00"], [1, 0]),
        ([0, 1], ["1", "01", "other"], ["1", "01", "other"]),
        (["01", "1"], [1], ["1"]),
        (["01", "001"], [1], ["1"]),
        (["1", "a"], ["01", "a"], ["01", "a"]),
    ],
)
def test_match_classes_uses_the_model_spelling(classes, labels, expected):
    assert match_classes(np.array(classes), np.array(labels)).tolist() == expected


@pytest.mark.parametrize("limit", [10, 50, 400])
@pytest.mark.parametrize("block_count", [1, 2])
def test_limit_samples_sorted_classes_evenly(limit, block_count):
    labels = np.tile(np.arange(10).repeat(100), block_count)
    rows = select_first_rows(labels, limit)
    assert np.bincount(labels[rows]).tolist() == 10 * [limit // 10]
    assert rows.tolist() == sorted(set(rows))


@pytest.mark.parametrize("seed", range(5))
def test_limit_takes_first_rows_of_shuffled_classes(seed):
    labels = np.random.default_rng(seed).choice(4, 3000, p=[0.8, 0.15, 0.045, 0.005])
    for limit in (1, 7, 100, 2000):
        assert select_first_rows(labels, limit).tolist() == list(range(limit))
