"""The linear baseline's tap count, model selection with few rows, and the reported errors."""

import json

import numpy as np
import pytest
from scipy.signal import lfilter

import rclab_hw
from rclab_hw.codegen.arithmetic import Core
from rclab_hw.data.dataset import Break
from rclab_hw.readout.regression.solvers import READOUTS
from rclab_hw.reservoirs.ring.presets import preset_design
from rclab_hw.tasks.benchmarks import mackey_glass
from rclab_hw.tasks.forecasting import frame_series
from rclab_hw.tasks.forecasting.training import fit_model
from rclab_hw.workflows.forecast import fit_states
from tests.tasks.forecasting.support import (
    DESIGN,
    predict_values,
    record_run,
    train_model,
)

INPUT = np.random.default_rng(0).normal(size=3000)
NOISE_RMS = 0.01
ECHO = INPUT + np.roll(INPUT, 170) + np.random.default_rng(1).normal(0, NOISE_RMS, 3000)


def test_baseline_covers_a_long_delay_and_is_saved_with_the_model(tmp_path):
    model = train_model(INPUT, ECHO, horizon=0)
    assert 170 < model.report["baseline_taps"] <= model.report["washout"]
    assert model.report["baseline_rmse"] < 1.2 * NOISE_RMS
    assert model.report["rmse"] < 1.2 * NOISE_RMS
    model.save(tmp_path / "model.h5")
    predicted = predict_values(rclab_hw.load_model(tmp_path / "model.h5"), INPUT).columns[
        "predicted"
    ]
    np.testing.assert_allclose(predicted[2250:], ECHO[2250:], atol=5 * NOISE_RMS)


def test_fit_states_selects_the_same_tap_count_as_train():
    report = fit_states(np.tanh(np.outer(INPUT, [1, 2])), ECHO, INPUT, horizon=0).report
    assert report["baseline_taps"] == train_model(INPUT, ECHO, horizon=0).report["baseline_taps"]
    assert report["baseline_rmse"] < 1.2 * NOISE_RMS


def test_long_filter_never_reads_across_a_gap():
    inputs, targets = (np.delete(each, np.s_[1500:1530]) for each in (INPUT, ECHO))
    report = train_model(inputs, targets, horizon=0, breaks=(Break(1500, "a gap"),)).report
    assert report["baseline_rmse"] < 1.2 * NOISE_RMS


def test_provided_washout_limits_the_tap_count():
    series = frame_series(DESIGN, INPUT, ECHO, horizon=0)
    report = fit_model(DESIGN, series, DESIGN.modelled_states(series.inputs[:]), washout=60).report
    assert report["baseline_taps"] <= report["washout"] == 60


def test_exported_core_omits_taps_that_do_not_reduce_the_error(tmp_path):
    model = rclab_hw.train(record_run(tmp_path / "run.h5", lfilter([1], [1, -1.2, 0.6], INPUT)))
    assert (model.report["baseline_taps"], model.report["washout"]) == (4, 100)
    rclab_hw.export(model, tmp_path / "core")
    assert json.loads((tmp_path / "core/export.json").read_text())["taps"] == 4


def test_unused_long_baseline_does_not_increase_washout(tmp_path):
    targets = np.roll(INPUT.clip(-2, 2), 1) ** 2 + 0.7 * np.roll(INPUT, 170)
    train_model(INPUT, targets, horizon=0).save(tmp_path / "model.h5")
    model = rclab_hw.load_model(tmp_path / "model.h5")
    assert Core.from_forecaster(DESIGN, model.preprocessor, model.forecaster).taps <= DESIGN.nodes
    assert model.report["baseline_taps"] > model.report["washout"] == 100
    with rclab_hw.connect("mock://", DESIGN) as device:
        prediction = model.predict_series(device, INPUT[::-1], targets)
    assert np.isfinite(prediction.columns["predicted"][100:]).all()
    assert prediction.report["scored_from_step"] == 100


def compute_persistence_ratios(generate, seed_count):
    """Return the model's test RMSE over that of the last value, for each seeded series."""
    reports = [
        train_model(generate(np.random.default_rng(seed))).report for seed in range(seed_count)
    ]
    return np.array([report["rmse"] / report["persistence_rmse"] for report in reports])


@pytest.mark.parametrize("step_count", [30, 40, 80])
def test_short_random_walks_select_the_persistence_baseline(step_count):
    ratios = compute_persistence_ratios(lambda rng: rng.normal(size=step_count).cumsum(), 40)
    assert np.isclose(ratios, 1).mean() >= 0.85
    assert ratios.mean() < 1.04


def test_short_predictable_series_outperforms_persistence():
    def generate_sine(rng):
        return np.sin(np.arange(40) * rng.uniform(0.5, 1)) + rng.normal(0, 0.05, 40)

    assert compute_persistence_ratios(generate_sine, 10).max() < 0.5


def test_short_nonlinear_series_still_uses_the_reservoir():
    values = [0.3]
    while len(values) < 60:
        values.append(3.9 * values[-1] * (1 - values[-1]))
    report = train_model(np.array(values), design=preset_design()).report
    assert report["reservoir_used"]
    assert report["rmse"] < report["baseline_rmse"] / 2


@pytest.mark.parametrize("solver", list(READOUTS))
@pytest.mark.parametrize("is_nonlinear", [False, True], ids=["filter", "reservoir"])
def test_validation_nmse_is_relative_to_the_targets_for_every_solver(solver, is_nonlinear):
    signal = mackey_glass(1500) if is_nonlinear else 0.1 * INPUT[:1500]
    values = signal + np.arange(1500) / 100
    series = frame_series(DESIGN, values, difference=True)
    states = DESIGN.modelled_states(series.inputs[:])
    report = fit_model(DESIGN, series, states, solver=solver).score_test_part(series, states).report
    assert report["reservoir_used"] == is_nonlinear
    if is_nonlinear and solver not in ("ridge", "rls"):
        assert report["validation_nmse"] is None
    else:
        expected = report["rmse"] ** 2 / values[100:1125].var()
        assert report["validation_nmse"] == pytest.approx(expected, rel=0.5)
