"""Signals, steps and labels that resemble an index or an identifier keep their roles."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from rclab_hw.data.images import load_images
from rclab_hw.data.options import SequenceOptions, SignalOptions
from rclab_hw.data.sequences import load_sequences
from rclab_hw.data.series import SeriesFile
from rclab_hw.errors import DataError

NOISE = np.random.default_rng(0).normal(size=(40, 30)).round(3)
LABELS, STEPS = np.arange(40) % 2, np.arange(30)


def write_csv(path, table, header=False):
    pd.DataFrame(table).to_csv(path, index=False, header=header)
    return path


def get_rows(sequences):
    return sequences.values[:].reshape(len(sequences), -1).tolist()


def test_swept_column_is_an_input_if_time_column_exists():
    table = pd.DataFrame({"time": STEPS / 10, "field": STEPS / 50 - 0.3, "voltage": NOISE[0]})
    assert SeriesFile(table).select_default_inputs(2) == [1, 2]
    assert load_sequences([table] * 4, 2).schema.inputs == ("field", "voltage")
    with pytest.raises(DataError, match="If 'field' is not a time axis, use `column`"):
        SeriesFile(table[["voltage", "field"]]).select_default_inputs(2)


@pytest.mark.parametrize("values", [STEPS, 1.7e9 + STEPS / 2], ids=["row index", "Unix time"])
def test_index_or_time_column_is_not_a_swept_input(values):
    file = SeriesFile(
        pd.DataFrame({"date": pd.date_range("2024", periods=30), "v": NOISE[0], "k": values})
    )
    with pytest.raises(DataError, match=r"1 signal column.*`inputs=1`.$"):
        file.select_default_inputs(2)


def test_integer_signal_named_index_is_not_excluded():
    table = pd.DataFrame({"v": NOISE[0], "UV index": [3] * 10 + [5] * 10 + [4] * 10})
    assert SeriesFile(table).list_signals() == [0, 1]


def test_channel_whose_slope_depends_on_the_class_is_a_signal():
    sequences = np.dstack([NOISE, STEPS * (1 + LABELS[:, None] / 2)])
    assert load_sequences((sequences, LABELS), 2).schema.inputs == ("channel 1", "channel 2")


STEP_VALUES = {
    "trend": NOISE / 100 + np.arange(40)[:, None],
    "impulse": (STEPS == 7) + NOISE * 1e-5,
    "integer start": np.arange(40)[:, None] * 7 % 31 + NOISE * (STEPS > 0),
    "sorted by first step": np.sort(NOISE[:, :1], axis=0) + NOISE * (STEPS > 0) / 10,
}


@pytest.mark.parametrize("values", STEP_VALUES.values(), ids=STEP_VALUES)
def test_outlier_step_columns_are_not_dropped(tmp_path, values):
    for data in (write_csv(tmp_path / "a.csv", np.c_[LABELS, values]), (values, LABELS)):
        assert get_rows(load_sequences(data, 1)) == values.tolist()


STEP_NAMES = {
    "months": pd.date_range("2020", periods=30, freq="MS").strftime("%b-%y"),
    "days": pd.date_range("2020-01-04", periods=30).strftime("%b %d"),
    "two families": [f"a{i}" for i in range(22)] + [f"b{i}" for i in range(8)],
    "lags up to t": [f"t-{29 - i}" for i in range(29)] + ["t"],
    "repeated name": ["x"] + [f"x.{i}" for i in range(1, 30)],
}


@pytest.mark.parametrize("names", STEP_NAMES.values(), ids=STEP_NAMES)
def test_all_step_columns_in_header_are_read(tmp_path, names):
    table = pd.DataFrame(NOISE, columns=names).assign(label=LABELS)
    sequences = load_sequences(write_csv(tmp_path / "a.csv", table, header=True), 1)
    assert get_rows(sequences) == NOISE.tolist()


def test_reversed_step_columns_are_read_in_training_order():
    table = pd.DataFrame(NOISE).add_prefix("t").assign(label=LABELS)
    stored = load_sequences(table, 1).schema
    assert get_rows(load_sequences(table.iloc[:, ::-1], 1, stored=stored)) == NOISE.tolist()


@pytest.mark.parametrize("shift", [0, 1], ids=["label last", "label first"])
@pytest.mark.parametrize("row_count", [10, 12], ids=["one of each class", "two repeats"])
def test_high_cardinality_label_column_is_detected(tmp_path, row_count, shift):
    pixels, labels = (array[:row_count] for array in load_digits(return_X_y=True))
    for steps, load in ((pixels, load_images), (NOISE[:row_count], lambda p: load_sequences(p, 1))):
        path = write_csv(tmp_path / "a.csv", np.roll(np.c_[steps, labels], shift, axis=1))
        assert load(path).labels.tolist() == labels.tolist()


@pytest.mark.parametrize("row_count", [6, 40])
def test_row_index_is_not_preferred_to_a_label(tmp_path, row_count):
    table = np.c_[np.arange(40), NOISE, LABELS][:row_count]
    sequences = load_sequences(write_csv(tmp_path / "a.csv", table), 1)
    assert sequences.labels.tolist() == LABELS[:row_count].tolist()
    assert get_rows(sequences) == NOISE[:row_count].tolist()


def test_stored_time_column_does_not_match_signal_with_different_case():
    stored = SeriesFile(pd.DataFrame({"t": STEPS / 2, "v": NOISE[0]})).read([1]).schema
    file = SeriesFile(pd.DataFrame({"time": STEPS / 2, "T": NOISE[1], "v": NOISE[0]}))
    file.set_roles(SignalOptions(), stored)
    dataset = file.read([2])
    assert (dataset[:][:, 0].tolist(), dataset.schema.time) == (NOISE[0].tolist(), ("time",))


def test_stored_time_column_index_does_not_match_a_signal(tmp_path):
    training = SeriesFile(write_csv(tmp_path / "a.csv", np.c_[NOISE[:2].T, STEPS / 2]))
    training.set_roles(SignalOptions(time_column=3))
    file = SeriesFile(write_csv(tmp_path / "b.csv", np.c_[STEPS / 2, NOISE[:2].T]))
    file.set_roles(SignalOptions(), training.read([0, 1]).schema)
    assert file.read(file.select_default_inputs(2))[:].tolist() == NOISE[:2].T.tolist()


def test_wide_headerless_recording_uses_training_schema(tmp_path):
    path = write_csv(tmp_path / "a.csv", NOISE[:, :5])
    stored = load_sequences(path, 1, SequenceOptions(column=3)).schema
    assert get_rows(load_sequences(path, 1, stored=stored)) == [NOISE[:, 2].tolist()]


def test_run_stores_thousands_of_ignored_columns(train_model):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 6000))).add_prefix("detector ")
    model = train_model(table, column="detector 7")
    assert len(model.schema.ignored) == 5999
