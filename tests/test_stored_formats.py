"""Files that earlier releases wrote. Every later release must open them completely."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rclab_hw
from rclab_hw.errors import DataError
from rclab_hw.sweep import load_results

STORED = Path(__file__).parent / "stored" / "1"


@pytest.mark.parametrize(
    ("kind", "url", "design_hash"),
    [
        ("boolean", "mock://?jitter_ns=0", "de5412c947e20f69"),
        ("ring", "mock://", "7b8617c1079dfb2d"),
    ],
)
def test_format_1_design_keeps_its_hash_and_states(kind, url, design_hash):
    design = rclab_hw.load_design(STORED / f"{kind}.json")
    assert design.identity.design_hash.hex() == design_hash
    with (
        rclab_hw.open_run(STORED / f"{kind}-run.h5") as run,
        rclab_hw.connect(url, design) as board,
    ):
        assert (run.design, run.complete, run.source) == (design, True, "mock")
        assert np.array_equal(board.record(run.inputs), run.states)


def predict_stored_run(kind):
    return rclab_hw.predict(
        rclab_hw.load_model(STORED / f"{kind}-model.h5"), STORED / f"{kind}-run.h5"
    )


def test_format_1_boolean_model_matches_released_predictions():
    prediction = predict_stored_run("boolean")
    assert prediction.report["confusion"] == [[21, 0, 0], [0, 19, 0], [0, 0, 20]]
    assert prediction.columns["score_0"][0] == pytest.approx(1.00500692)


def test_format_1_ring_model_matches_released_predictions():
    report = predict_stored_run("ring").report
    assert (report["nmse"], report["scored_from_step"]) == (pytest.approx(0.09676576), 149)
    assert report["next"] == {"input 1+1": pytest.approx(0.09981068)}


def test_format_1_calibration_sets_the_simulated_delays(monkeypatch):
    monkeypatch.chdir(STORED)
    with rclab_hw.connect("mock://?calibration=calibration.json") as board:
        assert (
            board.pipe.get_parameters().items()
            >= {"link_delay_ns": 14.5, "jitter_ns": 0.03}.items()
        )


def test_format_1_sweep_keeps_its_results_and_runs_no_job(rclab, tmp_path):
    shutil.copytree(STORED / "sweep", tmp_path / "sweep")
    assert load_results(tmp_path / "sweep")["activity.activity"].tolist() == [0.7625, 0.6875]
    assert (
        '"done_now": 0'
        in rclab("sweep", "run", STORED / "sweep.toml", "-o", "sweep", "--json").stdout
    )


def test_format_2_designs_and_models_open():
    directory, reports = STORED.with_name("2"), {}
    for kind in ("boolean", "ring"):
        model = rclab_hw.load_model(directory / f"{kind}-model.h5")
        assert model.design == rclab_hw.load_design(directory / f"{kind}.json")
        reports[kind] = rclab_hw.predict(model, directory / f"{kind}-run.h5").report
    assert reports["boolean"]["confusion"] == [[840, 0, 0], [0, 760, 0], [0, 0, 800]]
    assert reports["ring"]["next"] == {"input 1+1": pytest.approx(-0.26096061)}


def make_format_2_cases():
    """Returns the design, the training data and new data of each stored model and run."""
    rng, steps, labels = np.random.RandomState(0), np.arange(500), np.arange(24) % 2
    levels = (np.sin(steps / 3) + np.sin(steps / 7.7) ** 3).round(4)
    hourly = pd.DataFrame({"level (mV)": levels}, pd.date_range("2024", periods=500, freq="h"))
    tones = np.sin(rng.uniform(0, 6, (24, 1)) + steps[:16] * (0.4 + labels[:, None])).round(3)
    frames = [pd.DataFrame({"x": tone}) for tone in tones]
    images = (
        rng.randint(256, size=(24, 8, 8)) * np.where(labels[:, None], steps[:8] < 4, 1)[:, None]
    )
    ring = rclab_hw.design("ring", nodes=8)
    network = rclab_hw.design("boolean", nodes=16, samples=18)
    return {
        "hourly": (ring, hourly[:300], hourly[300:]),
        "tones": (ring, (frames[:20], labels[:20]), frames[20:]),
        "patches": (network, (images[:20], labels[:20]), images[20:]),
    }


FORMAT_2_PREDICTIONS = {
    "hourly": ("predicted", [1.713093354, 1.376568149, 0.948693540, 0.478125948]),
    "tones": ("score_0", [1.012726444, -1.047125319, 1.019977624, -1.028464499]),
    "patches": ("score_0", [1.155738260, -1.008011713, 1.068826392, -0.932741717]),
}
"""The last rows of what rclab 0.2.0 predicted for the new data."""


def get_exact_url(design):
    return "mock://" if design.is_exact else "mock://?jitter_ns=0"


@pytest.mark.parametrize("name", FORMAT_2_PREDICTIONS)
def test_format_2_model_matches_released_predictions(name):
    design, _, new_data = make_format_2_cases()[name]
    column, expected = FORMAT_2_PREDICTIONS[name]
    path = STORED.with_name("2") / f"{name}-model.h5"
    prediction = rclab_hw.predict(path, new_data, get_exact_url(design))
    assert prediction.columns[column][-4:] == pytest.approx(expected, abs=1e-6)


def test_format_2_model_checks_unit_and_sample_period():
    _, _, hourly = make_format_2_cases()["hourly"]
    path = STORED.with_name("2") / "hourly-model.h5"
    volts = (hourly / 1e3).set_axis(["level (V)"], axis=1)
    predicted = rclab_hw.predict(path, volts, "mock://").columns["predicted"]
    assert predicted[-4:] == pytest.approx(FORMAT_2_PREDICTIONS["hourly"][1], abs=1e-3)
    with pytest.raises(DataError, match="period of 7,200 s; expected 3,600 s"):
        rclab_hw.predict(path, hourly[::2], "mock://")


@pytest.mark.parametrize("name", FORMAT_2_PREDICTIONS)
def test_format_2_run_resumes_and_trains(name, tmp_path):
    design, data, _ = make_format_2_cases()[name]
    path = shutil.copy(STORED.with_name("2") / f"{name}-unfinished-run.h5", tmp_path)
    stimulus = rclab_hw.load_stimulus(design, data)
    with rclab_hw.connect(get_exact_url(design), design) as device:
        device.load(length=32 if design.is_exact else None)
        report = rclab_hw.acquire(device, stimulus, path, resume=True)
        rclab_hw.acquire(device, stimulus, tmp_path / "whole.h5")
    assert 0 < report["recorded_now"] < report["records"]
    with rclab_hw.open_run(path) as resumed, rclab_hw.open_run(tmp_path / "whole.h5") as whole:
        assert (resumed.complete, resumed.attributes["format_version"]) == (True, 2)
        assert np.array_equal(resumed.states[:], whole.states[:])
        assert rclab_hw.train(resumed).report["ridge"] == rclab_hw.train(whole).report["ridge"]
