"""The forecasting pipeline from data to predictions, through the API and the CLI."""

import json
import tracemalloc
from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import pytest

import rclab_hw
from rclab_hw.errors import DataError, DesignError, UsageError
from rclab_hw.reservoirs.ring.presets import preset_design
from rclab_hw.workflows.forecast import fit_states
from tests.tasks.forecasting.support import (
    DESIGN,
    VOLTS,
    find_best_design,
    predict_values,
    record_run,
    train_model,
)


@pytest.fixture(scope="module")
def model():
    return train_model(VOLTS)


def test_cli_pipeline_from_csv_to_build_reproduces_the_reported_nmse(rclab, tmp_path):
    pd.DataFrame({"time": np.arange(1200) / 50, "volts": VOLTS}).to_csv(
        tmp_path / "my.csv", sep=";", decimal=",", index=False
    )
    rclab("design", "ring", "--nodes", 40, "-o", "ring.json")
    search = ("search", "ring.json", "--data", "my.csv", "--rounds", 20, "--figure", "surface.png")
    found = json.loads(rclab(*search, "-o", "best.json", "--json").stdout)
    assert found["validation_nmse"] < found["validation_nmse_before"]
    assert (tmp_path / "surface.png").read_bytes().startswith(b"\x89PNG")

    rclab("acquire", "best.json", "--device", "mock://", "--data", "my.csv", "-o", "run.h5")
    report = json.loads(rclab("train", "run.h5", "-o", "model.h5", "--json").stdout)
    assert report["nmse"] < report["baseline_nmse"] / 3
    rclab(
        "predict", "model.h5", "--data", "my.csv", "--device", "mock://", "--on-chip", "-o", "p.csv"
    )
    table = pd.read_csv(tmp_path / "p.csv")
    errors = table["predicted"].to_numpy()[899:-1] - VOLTS[900:]
    assert np.mean(errors**2) / VOLTS[900:].var() == pytest.approx(report["nmse"])
    np.testing.assert_allclose(table["true"], [*VOLTS[1:], np.nan])
    rclab("build", "best.json", "-o", "project", "--no-compile")
    assert any((tmp_path / "project").rglob("ring_core.v"))


def test_model_and_search_are_independent_of_the_test_split(model):
    changed = np.r_[VOLTS[:900], 3 * VOLTS[900:][::-1]]
    other = train_model(changed)
    assert other.preprocessor == model.preprocessor
    untested = [
        replace(each, fallback_step_count=0).serialize_contents() for each in (other, model)
    ]
    np.testing.assert_equal(*untested)
    assert (model.report["saturated"], other.report["saturated"]) == (0, 300)
    best = [find_best_design(v, rounds=5) for v in (VOLTS, changed)]
    assert best[0] == best[1] != DESIGN


def test_white_noise_has_an_nmse_of_one():
    report = train_model(np.random.default_rng(0).normal(size=2000)).report
    assert 0.97 < report["nmse"] < 1.05
    assert 0.97 < report["baseline_nmse"] < 1.05


def test_host_mock_and_rtl_predictions_are_equal(model):
    on_host = predict_values(model, VOLTS[:300]).columns["predicted"]
    for url in ("mock://", "rtl://?link=sync"):
        on_chip = predict_values(model, VOLTS[:300], url, on_chip=True)
        np.testing.assert_array_equal(on_chip.columns["predicted"], on_host)
        assert on_chip.report["source"] == url.partition(":")[0]


def test_loaded_model_equals_saved_model_and_excludes_training_steps(model, tmp_path):
    run = record_run(tmp_path / "run.h5", VOLTS)
    rclab_hw.train(run).save(tmp_path / "model.h5")
    loaded = rclab_hw.load_model(tmp_path / "model.h5")
    np.testing.assert_equal(
        loaded.serialize_contents(), replace(model, run_path=run.resolve()).serialize_contents()
    )
    for report in (rclab_hw.predict(loaded, run).report, predict_values(loaded, VOLTS).report):
        assert report["scored_steps"] == 300
        assert report["nmse"] == pytest.approx(model.report["nmse"])
    assert predict_values(loaded, VOLTS[:500]).report["scored_steps"] == 0


def test_predict_rejects_run_with_different_scaling(model, tmp_path):
    with pytest.raises(DataError, match="scaled"):
        rclab_hw.predict(model, record_run(tmp_path / "run.h5", VOLTS[500:]))


def test_load_model_rejects_out_of_range_weights(model, tmp_path):
    model.save(tmp_path / "model.h5")
    with h5py.File(tmp_path / "model.h5", "r+") as file:
        file["readout_weights"][0, 0] = 2**17
    with pytest.raises(DataError, match="has magnitude 131072"):
        rclab_hw.load_model(tmp_path / "model.h5")


@pytest.mark.parametrize(
    ("period", "date_format", "is_dated"),
    [
        ("D", "%d.%m.%Y", True),
        ("MS", "%d/%m/%Y", True),
        ("h", "%Y-%m-%dT%H:%M+00:00", True),
        ("min", "%d/%m/%Y %H:%M", False),  # The 3rd of April, or the 4th of March.
        ("h", "%d %b %H:%M", False),
        ("s", "%H:%M:%S", False),
    ],
)
def test_forecasts_keep_the_dates_of_a_newest_first_file(
    model, tmp_path, period, date_format, is_dated
):
    times = pd.date_range("1990-04-03", periods=300, freq=period)
    table = pd.DataFrame({"date": times.strftime(date_format), "volts": VOLTS[-300:]})
    table[::-1].to_csv(tmp_path / "dated.csv", index=False)
    columns = rclab_hw.predict(model, tmp_path / "dated.csv", "mock://", limit=250).columns
    np.testing.assert_allclose(columns["true"][:-1], VOLTS[-299:-50])
    assert ("made_at" in columns) == is_dated
    if is_dated:
        np.testing.assert_array_equal(columns["made_at"], times[:250])


def test_model_predicts_multiple_inputs_at_multiple_horizons():
    values = np.column_stack([VOLTS, np.sin(np.arange(1200) / 5)])
    model = train_model(
        values, design=preset_design(nodes=100, inputs=2, outputs=4), horizon=[1, 7]
    )
    columns = predict_values(model, values, on_chip=True).columns
    np.testing.assert_allclose(columns["predicted input 2+7"][900:-7], values[907:, 1], atol=0.1)
    scores = model.report["outputs"]
    assert scores["input 1+1"]["nmse"] < scores["input 1+7"]["nmse"] < 0.2
    with pytest.raises(DesignError, match="`outputs=2`"):
        train_model(VOLTS, horizon=[1, 2]).chip_configuration()


def test_free_run_tracks_the_series_and_equals_its_open_loop_replay(model):
    future = predict_values(model, VOLTS[:1000], free_run=30, on_chip=True).columns["predicted"]
    np.testing.assert_allclose(future, VOLTS[1000:1030], atol=0.4 * VOLTS.std())
    replayed = predict_values(model, np.r_[VOLTS[:1000], future]).columns["predicted"]
    np.testing.assert_array_equal(replayed[999:-1], future)


def test_predict_accepts_data_without_the_target_column(tmp_path):
    table = pd.DataFrame({"signal": VOLTS, "response": np.roll(VOLTS, 2) ** 2})
    table.to_csv(tmp_path / "both.csv", index=False)
    table[["signal"]].to_csv(tmp_path / "signal.csv", index=False)
    stimulus = rclab_hw.load_stimulus(DESIGN, tmp_path / "both.csv", target="response", horizon=0)
    with rclab_hw.connect("mock://", DESIGN) as device:
        rclab_hw.acquire(device, stimulus, tmp_path / "run.h5")
    model = rclab_hw.train(tmp_path / "run.h5")
    assert rclab_hw.predict(model, tmp_path / "both.csv", "mock://").report["nmse"] < 1e-2
    table[["response"]].to_csv(tmp_path / "other.csv", index=False)
    with pytest.raises(DataError, match="signal"):
        rclab_hw.predict(model, tmp_path / "other.csv", "mock://")
    without_targets = rclab_hw.predict(model, tmp_path / "signal.csv", "mock://")
    assert without_targets.report["scored_steps"] == 0
    np.testing.assert_allclose(
        without_targets.columns["predicted"][100:], table["response"][100:], rtol=1e-2
    )


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (VOLTS[:10], {}, "too few"),
        (np.ones(500), {}, "constant"),
        (np.r_[VOLTS, np.nan], {}, "Sample 1201 of column 1"),
        (VOLTS, {"horizon": 0}, "`target`"),
        (VOLTS, {"horizon": []}, "horizons"),
        (VOLTS, {"horizon": [1, 400]}, "test split is empty"),
        (VOLTS, {"train_fraction": 1}, "between 0 and 1"),
        (np.c_[VOLTS, VOLTS], {}, "`inputs=2`"),
    ],
    ids=[
        "too short",
        "constant",
        "NaN",
        "input as target",
        "no horizons",
        "long horizon",
        "no test split",
        "extra column",
    ],
)
def test_frame_series_rejects_invalid_data_and_options(values, options, message):
    with pytest.raises((DataError, UsageError), match=message):
        train_model(values, **options)


def test_memory_does_not_grow_with_the_series(tmp_path):
    design, peaks = preset_design(nodes=8), []
    for repeats in (1, 600, 1800):
        np.save(data := tmp_path / "long.npy", np.tile(VOLTS, repeats))
        tracemalloc.start()
        with rclab_hw.connect("mock://", design) as device:
            stimulus = rclab_hw.load_stimulus(design, data)
            rclab_hw.acquire(device, stimulus, tmp_path / "run.h5", force=True)
        tracemalloc.reset_peak()  # The driver's blocks depend on timing, up to a fixed size.
        rclab_hw.predict(rclab_hw.train(tmp_path / "run.h5"), tmp_path / "run.h5")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 1e6


def test_fit_command_writes_weights_that_reproduce_its_rmse(rclab, tmp_path):
    rng, signal = np.random.default_rng(0), (VOLTS - VOLTS.mean()) / VOLTS.std()
    past = np.column_stack([np.roll(signal, lag) for lag in range(8)])
    states = 1e-3 * np.tanh(past @ rng.normal(0, 0.3, (8, 40)) + rng.normal(size=40))
    np.savetxt(tmp_path / "states.csv", states, delimiter=",")
    np.save(tmp_path / "signal.npy", VOLTS)
    report = json.loads(
        rclab("fit", "states.csv", "--data", "signal.npy", "-o", "w.csv", "--json").stdout
    )
    *weights, intercept = pd.read_csv(tmp_path / "w.csv").iloc[:, 1]
    errors = states[899:-1] @ weights + intercept - VOLTS[900:]
    assert report["rmse"] == pytest.approx(np.mean(errors**2) ** 0.5)
    assert report["nmse"] < report["baseline_nmse"]
    assert fit_states(states, rng.normal(size=1200), horizon=0).report["baseline_nmse"] > 0.95


def test_predictions_do_not_depend_on_the_report(model):
    without_report = replace(model, report={"source": "mock"})
    for options in ({}, {"free_run": 20}):
        predicted = predict_values(without_report, VOLTS, **options)
        expected = predict_values(model, VOLTS, **options)
        np.testing.assert_equal(predicted.columns, expected.columns)
        assert predicted.report == expected.report
