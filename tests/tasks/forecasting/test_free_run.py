"""Free runs: the chip and host loops, selection on validation data, scores and plots."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

import rclab_hw
from rclab_hw.data.dataset import Break
from rclab_hw.errors import DataError, UsageError
from rclab_hw.reservoirs.ring.presets import preset_design
from rclab_hw.tasks.benchmarks import lorenz
from rclab_hw.tasks.forecasting import frame_series
from rclab_hw.tasks.forecasting.free_run.scores import count_valid_steps, select_start_steps
from rclab_hw.tasks.forecasting.free_run.trials import FreeRuns
from rclab_hw.tasks.forecasting.training import fit_model
from tests.tasks.forecasting.support import (
    DESIGN,
    VOLTS,
    find_best_design,
    predict_values,
    train_model,
)

ORBIT = lorenz(3000)
NAMES = 2 * (["x", "y", "z"],)
TABLE = pd.DataFrame(ORBIT, columns=list("xyz"))
SMOOTH_DESIGN = preset_design(
    nodes=60, inputs=3, r=0.5, v=1.0, fan_in=2, tail=0, activation="smooth"
)


def train_for_free_runs(values, design=SMOOTH_DESIGN, steps=200, **options):
    series = frame_series(design, values, **options)
    return fit_model(design, series, design.modelled_states(series.inputs[:]), free_run=steps)


@pytest.fixture(scope="module")
def model():
    return train_for_free_runs(ORBIT, names=NAMES)


def test_lorenz_series_matches_scipy_integration():
    def compute_derivative(_, point):
        x, y, z = point
        return [10 * (y - x), 28 * x - y - x * z, x * y - 8 * z / 3]

    solved = solve_ivp(
        compute_derivative, (0, 1), ORBIT[0], t_eval=np.arange(51) / 50, rtol=1e-10, atol=1e-10
    )
    np.testing.assert_allclose(ORBIT[:51], solved.y.T, atol=1e-3)


def test_chip_and_host_loops_produce_equal_runs(model):
    on_chip = predict_values(model, ORBIT[:2400], free_run=700)
    on_host = predict_values(model, ORBIT[:2400], "mock://?protocol=1", free_run=700)
    assert (on_chip.report["loop"], on_host.report["loop"]) == ("chip", "host")
    np.testing.assert_array_equal(on_chip.future, on_host.future)
    faulty = predict_values(model, ORBIT[:2400], "mock://?flip_to_host=2e-4", free_run=700)
    np.testing.assert_array_equal(faulty.future, on_chip.future)


def test_rtl_loop_feeds_back_the_one_step_outputs():
    design = preset_design(nodes=8, activation="smooth")  # One on-chip output, for two horizons.
    series = frame_series(design, VOLTS, horizon=[3, 1])
    model = fit_model(design, series, design.modelled_states(series.inputs[:]), direct=False)
    runs = [
        predict_values(model, VOLTS[:110], url, free_run=20)
        for url in ("rtl://?link=sync", "mock://?protocol=1")
    ]
    assert [run.report["loop"] for run in runs] == ["chip", "host"]
    np.testing.assert_array_equal(runs[0].future, runs[1].future)


def test_chip_and_host_clip_a_diverging_run_equally():
    model = train_model(VOLTS)
    model.forecaster.readout.scales[:] *= 3
    on_chip, on_host = (
        predict_values(model, VOLTS, f"mock://?protocol={n}", free_run=80) for n in (2, 1)
    )
    assert on_chip.report["loop"] == "chip"
    assert VOLTS.min() == on_chip.future.min() < on_chip.future.max() <= VOLTS.max()
    np.testing.assert_array_equal(on_chip.future, on_host.future)
    assert on_chip.report["caution"] == on_host.report["caution"]


@pytest.mark.parametrize("trend", [0, 1])
def test_batched_free_runs_match_a_device_run(trend):
    values = VOLTS + trend * np.arange(1200)
    model = train_for_free_runs(values, DESIGN, steps=20, difference=bool(trend))
    series = model.preprocessor.preprocess_arrays(values)
    runs = FreeRuns(series, range(1000, 1100), 100, 20)
    errors = runs.compute_errors(DESIGN, DESIGN.modelled_states(series.inputs[:]), model.forecaster)
    on_board = predict_values(model, values[:1000], free_run=20)
    assert on_board.report["loop"] == ("host" if trend else "chip")
    expected = abs(on_board.future[:, 0] - values[1000:1020]) / values[:1000].std()
    np.testing.assert_allclose(errors[0], expected, atol=1e-9)


def test_free_run_past_limit_is_scored_against_the_following_rows(model):
    free = rclab_hw.predict(model, TABLE, "mock://", limit=2600, free_run=500)
    errors = (free.future[:400] - ORBIT[2600:]) / ORBIT[:2600].std(axis=0)
    first_invalid_step = np.flatnonzero(np.sqrt(np.mean(errors**2, axis=1)) > 0.4)[0]
    assert (
        free.report["valid_steps"]
        == first_invalid_step
        > 10 * free.report["persistence_valid_steps"]
    )
    assert (free.report["scored_from_step"], free.report["free_run_steps"]) == (2600, 400)
    np.testing.assert_array_equal(free.columns["true z"], [*ORBIT[2600:, 2], *100 * [np.nan]])
    without_targets = rclab_hw.predict(model, TABLE[:2600], "mock://", free_run=500)
    np.testing.assert_array_equal(without_targets.future, free.future)


def test_free_run_past_end_of_data_is_scored_on_last_rows(model):
    free = rclab_hw.predict(model, TABLE, "mock://", free_run=400)
    earlier = rclab_hw.predict(model, TABLE, "mock://", limit=2600, free_run=400)
    assert free.report["scored_from_step"] == 2600
    assert free.report["valid_steps"] == earlier.report["valid_steps"]
    assert list(free.columns) == ["step", "predicted x", "predicted y", "predicted z"]
    long = rclab_hw.predict(model, TABLE, "mock://", free_run=5000).report
    assert long["scored_from_step"] == model.preprocessor.split.train_steps


def test_free_run_is_not_scored_against_training_data(model):
    inside = rclab_hw.predict(model, TABLE, "mock://", limit=2249, free_run=50).report
    assert "valid_steps" not in inside
    assert "not scored" in inside["caution"]
    assert "valid_steps" not in rclab_hw.predict(model, TABLE[:2000], "mock://", free_run=9).report
    assert rclab_hw.predict(model, TABLE, "mock://", limit=2250, free_run=9).report["valid_steps"]


def test_free_run_score_stops_at_a_gap(model):
    with_gap = TABLE.copy()
    with_gap.loc[2700:2749] = -9999
    options = {"limit": 2600, "free_run": 300, "missing": "-9999"}
    assert rclab_hw.predict(model, with_gap, "mock://", **options).report["free_run_steps"] == 100


def test_filter_only_free_run_makes_no_device_round_trips(monkeypatch):
    wave = np.sin(np.arange(2050) / 7)
    noisy = wave[:2000] + np.random.default_rng(0).normal(0, 0.01, 2000)
    model = train_for_free_runs(noisy, DESIGN, steps=0, difference=False)
    assert not model.report["reservoir_used"]
    with rclab_hw.connect("mock://", DESIGN) as device:
        monkeypatch.setattr(device, "record", None)
        run = model.run_free(device, model.preprocessor.preprocess_arrays(noisy), 50)
    np.testing.assert_allclose(run.future[:, 0], wave[2000:], atol=0.05)


def test_valid_steps_end_at_the_first_error_above_the_threshold():
    assert count_valid_steps(np.array([[0, 0.4, 0.5, 0], [0, 0, 0, 0], [np.nan, 0, 0, 0]])) == 2


@given(st.sets(st.integers(1, 1199), max_size=4), st.integers(1, 2000), st.integers(0, 900))
def test_free_runs_start_after_washout_and_exclude_gaps(gaps, requested_steps, first):
    breaks = tuple(Break(step, "a gap") for step in sorted(gaps))
    series = frame_series(DESIGN, VOLTS).preprocessor.preprocess_arrays(VOLTS, breaks=breaks)
    starts, steps = select_start_steps(series, range(first, 1150), 10, requested_steps, 20)
    assert 1 <= steps <= requested_steps
    assert 1 <= len(set(starts)) == len(starts) <= 20
    for start in starts:
        assert max(first, 11) <= start <= 1150 - steps
        assert not gaps & set(range(start - 10, start + steps))


def test_free_run_selection_is_independent_of_the_test_split(model):
    changed = np.r_[ORBIT[:2250], ORBIT[2250:][::-1] / 2]
    other = train_for_free_runs(changed, names=NAMES)
    np.testing.assert_equal(other.serialize_contents(), model.serialize_contents())
    found = [
        find_best_design(values, free_run=20)
        for values in (VOLTS, np.r_[VOLTS[:900], VOLTS[900:][::-1]])
    ]
    assert found[0] == found[1] != DESIGN


def test_free_run_selection_rejects_a_filter_with_only_one_step_accuracy():
    design = preset_design(nodes=100, activation="smooth")
    series = frame_series(design, ORBIT[:, 0])
    states = design.modelled_states(series.inputs[:])
    runs = FreeRuns(series, range(2250, 3000), 100, 150)
    plain, tuned = (fit_model(design, series, states, free_run=steps) for steps in (0, 150))
    assert (plain.report["direct_path"], tuned.report["direct_path"]) == ("linear filter", "none")
    errors = [
        runs.compute_errors(design, states, each.forecaster).mean() for each in (plain, tuned)
    ]
    assert errors[0] > 1.3 * errors[1]


def test_smooth_activation_stays_valid_longer_than_clip(model):
    clipped = train_for_free_runs(ORBIT, SMOOTH_DESIGN.replace(activation="clip", v=2.0))
    assert model.report["validation_valid_steps"] > 1.5 * clipped.report["validation_valid_steps"]


def test_free_run_training_rejects_invalid_horizon_length_and_gaps():
    with pytest.raises(UsageError, match="one step ahead"):
        train_for_free_runs(VOLTS, DESIGN, horizon=2)
    with pytest.raises(UsageError, match="1 to 100,000"):
        train_for_free_runs(VOLTS, DESIGN, steps=-1)
    gaps = tuple(Break(step, "a gap") for step in range(650, 900, 50))
    with pytest.raises(DataError, match="Too few steps"):
        train_for_free_runs(VOLTS, DESIGN, breaks=gaps)


def test_boolean_network_closes_the_loop_on_the_host(tmp_path):
    network = rclab_hw.design("boolean", "series", nodes=96)
    with rclab_hw.connect("mock://", network) as device:
        rclab_hw.acquire(device, rclab_hw.load_stimulus(network, VOLTS), tmp_path / "run.h5")
    with pytest.raises(UsageError, match="Omit `free_run`"):
        rclab_hw.train(tmp_path / "run.h5", free_run=10)
    model = rclab_hw.train(tmp_path / "run.h5", direct=False)
    report = rclab_hw.predict(model, VOLTS, "mock://", limit=1000, free_run=30).report
    assert report["loop"] == "host"
    assert report["valid_steps"] > report["persistence_valid_steps"]


def test_cli_searches_trains_and_plots_a_free_run(rclab, tmp_path):
    TABLE.to_csv(tmp_path / "orbit.csv", index=False)
    rclab("design", "ring", "--activation", "smooth", "--inputs", 3, "--nodes", 40, "-o", "r.json")
    search = ("search", "r.json", "--data", "orbit.csv", "--free-run", 60, "--rounds", 5)
    found = json.loads(rclab(*search, "-o", "best.json", "--json").stdout)
    assert found["validation_free_run_error"] < found["validation_free_run_error_before"] / 2
    best = rclab_hw.load_design(tmp_path / "best.json")
    with rclab_hw.connect("mock://", best) as device:
        rclab_hw.acquire(device, rclab_hw.load_stimulus(best, TABLE), tmp_path / "run.h5")
    report = json.loads(rclab("train", "run.h5", "-o", "m.h5", "--json").stdout)
    assert report["free_run_steps"] == report["valid_steps"] == 60  # Stored in the design.
    assert "valid_steps" not in rclab_hw.train(tmp_path / "run.h5", free_run=0).report
    free = ("predict", "m.h5", "--data", "orbit.csv", "--device", "mock://", "--free-run", 300)
    assert json.loads(rclab(*free, "--figure", "run.svg", "--json").stdout)["valid_steps"] > 30
    assert "Valid for" in (tmp_path / "run.svg").read_text()


@pytest.mark.parametrize(
    ("known", "steps", "lag"), [(1200, 1, "1"), (1200, 8, "2"), (500, 30, "[3-5]")]
)
def test_single_column_plot_uses_delay_embedding_and_a_literal_label(tmp_path, known, steps, lag):
    model = train_model(VOLTS, names=2 * ([r"$\nonsense$"],))
    predict_values(model, VOLTS[:known], free_run=steps).save_figure(tmp_path / "run.svg")
    assert re.search(rf"\$\\nonsense\$, {lag} step", (tmp_path / "run.svg").read_text())


def test_free_run_experiment_scores_device_runs():
    report = rclab_hw.reproduce("mackey-glass-free", preset="paper", nodes=30, seeds=[0])
    assert (report["source"], report["free_runs"], report["free_run_steps"]) == ("mock", 50, 84)
    assert report["valid_steps"] > 5 * report["persistence_valid_steps"]
