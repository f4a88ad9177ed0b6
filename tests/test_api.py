"""The everyday API, and adding to it from outside."""

import inspect
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import rclab_hw
from rclab_hw.errors import UsageError
from rclab_hw.runs.model import Prediction
from rclab_hw.tasks import TASKS, Task
from rclab_hw.tasks.benchmarks import mackey_glass

VOLTS = mackey_glass(800)
DAYS = pd.date_range("2021-01-01", periods=800)
RING = rclab_hw.design("ring", nodes=20)


def record_run(design, data, path, **options):
    with rclab_hw.connect("mock://", design) as device:
        rclab_hw.acquire(device, rclab_hw.load_stimulus(design, data, **options), path)
    return path


def test_public_functions_have_explicit_arguments_and_an_example():
    assert {"design", "search", "train", "predict", "analyze", "build"} <= set(dir(rclab_hw))
    for name in rclab_hw.__all__:
        public = getattr(rclab_hw, name)
        assert ">>>" in inspect.getdoc(public), name
        if inspect.isfunction(public):
            # Only `design` has open keywords: the options of kinds from other packages.
            signature = str(inspect.signature(public)).replace("**kind_options", "")
            assert "**" not in signature, name


@pytest.mark.parametrize(
    "data",
    [
        pd.DataFrame({"day": DAYS, "volts": VOLTS}),
        pd.DataFrame({"day": DAYS.strftime("%m/%d/%Y"), "volts": VOLTS, "note": "fine"})[::-1],
        pd.DataFrame({"volts": VOLTS}, DAYS)[::-1],
        pd.DataFrame({"volts": VOLTS}, DAYS.tz_localize("Europe/Berlin"))[::-1],
        pd.DataFrame({"volts": VOLTS}, pd.period_range("1950-01", periods=800, freq="M"))[::-1],
        pd.DataFrame({"volts": VOLTS}, dtype="Float64"),
        pd.Series(VOLTS, name="volts"),
        {"volts": VOLTS.tolist()},
    ],
)
def test_load_stimulus_reads_in_memory_tables_like_files(data):
    stimulus = rclab_hw.load_stimulus(RING, data)
    assert stimulus.notes["framing"]["inputs"] == ("volts",)
    assert stimulus.notes["breaks"] == []
    np.testing.assert_array_equal(stimulus.columns["targets"][:-1][:, 0], VOLTS[1:])


def test_gap_in_dataframe_index_is_a_break():
    table = pd.DataFrame({"volts": VOLTS}, DAYS).drop(DAYS[300:330])
    assert [step for step, _ in rclab_hw.load_stimulus(RING, table).notes["breaks"]] == [300]


def test_predict_matches_columns_by_name(tmp_path):
    table = pd.DataFrame({"other": VOLTS[::-1], "volts": VOLTS})
    model = rclab_hw.train(record_run(RING, table, tmp_path / "run.h5", column="volts"))
    for data in (table[["volts", "other"]], VOLTS):
        report = rclab_hw.predict(model, data, "mock://").report
        assert report["rmse"] == pytest.approx(model.report["rmse"])
    with pytest.raises(UsageError, match="device='mock://'"):
        rclab_hw.predict(model, table)


def test_load_stimulus_reads_in_memory_images_like_files(digits, digits_file):
    design, subset = rclab_hw.design("boolean"), digits[:50]
    expected = rclab_hw.load_stimulus(design, digits_file, limit=50)
    frame = pd.DataFrame(subset.images.reshape(50, -1)).assign(label=subset.labels)
    for data in (subset, (subset.images, subset.labels), frame):
        assert rclab_hw.load_stimulus(design, data).sha256() == expected.sha256()


def test_repr_is_short_and_shows_node_count(tmp_path, digits):
    for design, data in ((RING, VOLTS), (rclab_hw.design("boolean", samples=8), digits[:60])):
        path = record_run(design, data, tmp_path / design.kind)
        with rclab_hw.open_run(path) as run, rclab_hw.connect("mock://", design) as device:
            for value in (design, run, device, rclab_hw.train(run)):
                assert "nodes=" in repr(value) and len(repr(value)) < 200


def test_error_formats_option_names_for_active_interface(rclab, tmp_path):
    RING.save(tmp_path / "ring.json")
    with pytest.raises(rclab_hw.RclabError, match=re.escape("replace it with `force=True`.")):
        RING.save(tmp_path / "ring.json")
    failed = rclab("design", "ring", "-o", "ring.json", succeeds=False)
    assert "replace it with --force." in failed.stderr


def test_load_stimulus_rejects_unsupported_task_with_a_hint():
    with pytest.raises(UsageError, match=r"does not support images.*task='series'"):
        rclab_hw.load_stimulus(RING, VOLTS, task="images")


@dataclass(frozen=True)
class MeanStateModel(rclab_hw.Model):
    """Predicts how far the mean state lies from that of its training run."""

    task = "mean-state"
    mean: float

    def predict_run(self, run, progress):
        return Prediction({}, {"difference": np.mean(run.states[:]) - self.mean})

    def predict_data(self, device, data, options, progress):
        states = device.record(MeanStateTask().load_stimulus(self.design, data, options).inputs)
        return Prediction({}, {"difference": states.mean() - self.mean})

    def chip_configuration(self):
        return {}

    def serialize_contents(self):
        return {}, {"mean": self.mean}


class MeanStateTask(Task):
    """Its data is a number of rows of zeros."""

    design_type = rclab_hw.Design

    def load_stimulus(self, design, data, options):
        row = design.create_layout(design.identity, 1).input
        return rclab_hw.Stimulus(np.zeros((data, *row.shape), row.dtype))

    def train_model(self, run, options, progress):
        return MeanStateModel(run.design, {"source": run.source}, run.states[:].mean())

    def restore_model(self, stored):
        return MeanStateModel(stored.design, stored.report, stored.settings["mean"])


@pytest.mark.parametrize("kind", ["boolean", "ring"])
def test_task_from_another_package_trains_and_predicts(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(TASKS, "_entries", dict(TASKS._entries))
    TASKS.add("mean-state", MeanStateTask())
    design = rclab_hw.design(kind, nodes=9)
    run = record_run(design, 30, tmp_path / "run.h5", task="mean-state")
    rclab_hw.train(run).save(tmp_path / "model.h5")
    assert rclab_hw.predict(tmp_path / "model.h5", run).report["difference"] == 0
    assert rclab_hw.predict(tmp_path / "model.h5", 30, "mock://").report == {"difference": 0}
    with pytest.raises(UsageError, match="`ridge` does not apply"):
        rclab_hw.train(run, ridge=1)
    with pytest.raises(UsageError, match="no search objective"):
        rclab_hw.search(design, 30, task="mean-state")
