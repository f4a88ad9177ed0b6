"""Property: a column that only identifies examples never lifts labelled noise above chance."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold, cross_val_score

import rclab_hw
from rclab_hw.errors import DataError

EXAMPLE_COUNT, STEP_COUNT = 100, 16
LABELS = np.arange(EXAMPLE_COUNT) * 2 // EXAMPLE_COUNT
"""Sorted, as in a lab's files, so that every time stamp and index reveals the class."""
MAX_CHANCE_ACCURACY = 0.75  # Five binomial standard deviations above one half.
RING = rclab_hw.design("ring", nodes=8)
NAMES = {
    "time stamp": ["created", "clock2", "recorded_2024"],
    "identifier": ["batch", "subject", "rig_7"],
    "constant": ["gain", "range_10"],
    "row index": ["k", "Unnamed: 0", "copy_1", "t99"],
}


def make_irrelevant_values(kind, rng):
    """Returns (examples, steps). A table with a row for each example uses the first step."""
    examples, steps = np.ogrid[:EXAMPLE_COUNT, :STEP_COUNT]
    jitter_s = rng.uniform(0, 0.2, (EXAMPLE_COUNT, STEP_COUNT))
    values = {
        "time stamp": 1.7e9 + 60 * examples + steps + jitter_s,
        "identifier": 100 + examples // 5,
        "constant": 2.5,
        "row index": STEP_COUNT * examples + steps,
    }[kind]
    return np.broadcast_to(values, (EXAMPLE_COUNT, STEP_COUNT))


def train_accuracy(tmp_path, design, data, task):
    stimulus = rclab_hw.load_stimulus(design, data, task=task)
    with rclab_hw.connect("mock://", design) as device:
        rclab_hw.acquire(device, stimulus, tmp_path / "run.h5", force=True, durable=False)
    report = rclab_hw.train(tmp_path / "run.h5", folds=3).report
    return max(report[key] for key in ("accuracy", "baseline_accuracy", "raw_baseline_accuracy"))


def score_estimator(X):
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    return cross_val_score(rclab_hw.ReservoirClassifier(), X, LABELS, cv=folds, error_score="raise")


class Case:
    """Noise with one irrelevant column at a random position."""

    def __init__(self, tmp_path, kind, seed):
        rng = np.random.default_rng([seed, list(NAMES).index(kind)])
        self.tmp_path, self.name = tmp_path, rng.choice(NAMES[kind]).item()
        self.noise = rng.normal(size=(EXAMPLE_COUNT, STEP_COUNT)).round(3)
        self.values = make_irrelevant_values(kind, rng)
        self.position = int(rng.choice([0, STEP_COUNT // 2, STEP_COUNT]))

    def make_table(self):
        table = pd.DataFrame(self.noise).add_prefix("t")
        table.insert(self.position, self.name, self.values[:, 0])
        return table

    def make_recordings(self):
        order = ["x", self.name] if self.position else [self.name, "x"]
        pairs = zip(self.noise, self.values, strict=True)
        return [pd.DataFrame({"x": x, self.name: values})[order] for x, values in pairs]

    def write_table(self, header):
        path = self.tmp_path / "table.csv"
        self.make_table().assign(label=LABELS).to_csv(path, index=False, header=header)
        self.name = self.name if header else f"column {self.position + 1}"
        return path

    def write_recordings(self):
        for index, (table, label) in enumerate(zip(self.make_recordings(), LABELS, strict=True)):
            (self.tmp_path / "data" / str(label)).mkdir(parents=True, exist_ok=True)
            table.to_csv(self.tmp_path / "data" / str(label) / f"{index}.csv", index=False)
        return self.tmp_path / "data"

    def write_array(self):
        np.savez(self.tmp_path / "a.npz", sequences=self.make_table().to_numpy(), labels=LABELS)
        self.name = f"column {self.position + 1}"
        return self.tmp_path / "a.npz"

    def score_sequences(self, data):
        return train_accuracy(self.tmp_path, RING, data, "sequences")

    def score_images(self, data):
        design = rclab_hw.design("boolean", "small", samples=8)
        return train_accuracy(self.tmp_path, design, data, "images")


CONTAINERS = {
    "CSV": lambda case: case.score_sequences(case.write_table(header=True)),
    "headerless CSV": lambda case: case.score_sequences(case.write_table(header=False)),
    "DataFrame": lambda case: case.score_sequences(case.make_table().assign(label=LABELS)),
    "npz": lambda case: case.score_sequences(case.write_array()),
    "directory": lambda case: case.score_sequences(case.write_recordings()),
    "DataFrames": lambda case: case.score_sequences((case.make_recordings(), LABELS)),
    "estimator, DataFrame": lambda case: score_estimator(case.make_table()).mean(),
    "estimator, DataFrames": lambda case: score_estimator(case.make_recordings()).mean(),
    "estimator, 3 axes": lambda case: score_estimator(np.array(case.make_recordings())).mean(),
    "pixel CSV": lambda case: case.score_images(case.write_table(header=True)),
    "headerless pixel CSV": lambda case: case.score_images(case.write_table(header=False)),
    "pixel DataFrame": lambda case: case.score_images(case.make_table().assign(label=LABELS)),
}


@pytest.mark.parametrize("kind", NAMES)
@pytest.mark.parametrize("container", CONTAINERS)
def test_irrelevant_column_scores_at_chance_level_or_is_rejected_by_name(tmp_path, container, kind):
    for seed in range(2):
        (tmp_path / str(seed)).mkdir()
        case = Case(tmp_path / str(seed), kind, seed)
        try:
            assert CONTAINERS[container](case) < MAX_CHANCE_ACCURACY
        except DataError as error:
            assert case.name in str(error)
            assert "inputs=" not in str(error)


@pytest.mark.parametrize("kind", ["time stamp", "identifier", "row index"])
def test_irrelevant_column_fixture_leaks_the_label(tmp_path, kind):
    """The control: selected as the input, each of these columns scores far above chance."""
    case = Case(tmp_path, kind, seed=0)
    sequences = [
        table[[case.name]].to_numpy() + 0.01 * case.noise[:1].T for table in case.make_recordings()
    ]
    assert case.score_sequences((sequences, LABELS)) > 0.9
