"""A Boolean readout is valid only for the build that it was trained on."""

import json
from dataclasses import replace

import pytest

import rclab_hw
from rclab_hw.errors import DesignError
from rclab_hw.reservoirs.boolean.networks import random_network
from rclab_hw.runs.model import Provenance
from tests.test_stored_formats import STORED

DESIGN = random_network(samples=12)


def record_run(data, path, url="mock://", **options):
    with rclab_hw.connect(url, DESIGN, **options) as device:
        rclab_hw.acquire(device, rclab_hw.load_stimulus(DESIGN, data, limit=200), path)
    return path


@pytest.fixture(scope="module")
def model_file(digits_file, tmp_path_factory):
    directory = tmp_path_factory.mktemp("builds")
    rclab_hw.train(record_run(digits_file, directory / "run.h5"), folds=0).save(
        directory / "model.h5"
    )
    return directory / "model.h5"


@pytest.mark.parametrize("physics", ["placement=1", "spread_ns=2.4", "link_delay_ns=14"])
def test_predict_rejects_mismatched_build_by_default(model_file, digits_file, tmp_path, physics):
    url = f"mock://?{physics}"
    for arguments in ((digits_file, url), (record_run(digits_file, tmp_path / "other.h5", url),)):
        with pytest.raises(DesignError, match="different build"):
            rclab_hw.predict(model_file, *arguments)
        report = rclab_hw.predict(model_file, *arguments, other_build=True).report
        assert "different build" in report["caution"]


@pytest.mark.parametrize("url", ["mock://?seed=5&jitter_ns=0.05", "rtl://?link=sync"])
def test_predict_accepts_build_with_equal_delays(model_file, digits_file, url):
    report = rclab_hw.predict(model_file, digits_file, url, split="test", limit=10).report
    assert "caution" not in report


def test_model_without_build_id_reports_a_caution(model_file, digits_file):
    prediction = rclab_hw.predict(STORED / "boolean-model.h5", STORED / "boolean-run.h5")
    assert "build ID is missing" in prediction.report["caution"]
    model = rclab_hw.load_model(model_file)
    hardware_model = replace(model, provenance=Provenance(source="board"))
    with pytest.raises(DesignError, match="different build"):
        rclab_hw.predict(hardware_model, digits_file, "mock://")


def test_basic_board_reports_are_marked_unverified(rclab, digits_file, tmp_path):
    record_run(digits_file, tmp_path / "run.h5", url := "mock://?basic=1", basic=True)
    training = rclab("train", "run.h5", "--folds", 0, "-o", "model.h5", "--json")
    options = ("--data", digits_file, "--split", "test", "--limit", 20, "--json")
    prediction = rclab("predict", "model.h5", "--device", url, "--basic", *options)
    for report in (json.loads(training.stdout), json.loads(prediction.stdout)):
        assert report["verified"] is False
        assert "unverified" in report["caution"]
