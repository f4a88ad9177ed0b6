"""Default behaviour on trends, gaps, distribution shifts and copies of the training data."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression
from statsmodels import datasets

import rclab_hw
from rclab_hw.data.dataset import Break
from rclab_hw.errors import DataError
from rclab_hw.preprocessing.series_split import Segments
from rclab_hw.reservoirs.ring.presets import preset_design
from rclab_hw.tasks.benchmarks import load_santa_fe, mackey_glass
from rclab_hw.tasks.forecasting import frame_series
from rclab_hw.tasks.forecasting.leakage import Fingerprint
from rclab_hw.tasks.forecasting.training import fit_model
from tests.tasks.forecasting.support import (
    DESIGN,
    VOLTS,
    add_dates,
    compute_rmse,
    find_best_design,
    predict_values,
    train_model,
)

DEFAULT_DESIGN = preset_design()
MACRO = datasets.macrodata.load_pandas().data
REAL_SERIES = {
    "co2": datasets.co2.load_pandas().data["co2"].interpolate(),
    "sunspots": datasets.sunspots.load_pandas().data["SUNACTIVITY"],
    "elnino": datasets.elnino.load_pandas().data.to_numpy()[:, 1:].ravel(),
    **{name: MACRO[name] for name in MACRO.columns[2:]},
}


@pytest.mark.parametrize("name", REAL_SERIES)
def test_default_model_is_within_10_percent_of_baselines_on_real_series(name):
    values = np.asarray(REAL_SERIES[name])
    report = train_model(values, design=DEFAULT_DESIGN).report
    first = round(0.75 * len(values))
    assert report["persistence_rmse"] == pytest.approx(compute_rmse(np.diff(values)[first - 1 :]))
    assert report["rmse"] < 1.1 * min(report["baseline_rmse"], report["persistence_rmse"])


def test_trend_is_differenced_and_model_beats_the_baseline(tmp_path):
    values = mackey_glass(1500) + np.arange(1500) / 300
    model = train_model(values, design=DEFAULT_DESIGN)
    assert model.report["differenced"]
    assert model.report["rmse"] < model.report["baseline_rmse"] / 2
    assert "adds nothing" not in model.report.get("verdict", "")
    assert (
        train_model(values, design=DEFAULT_DESIGN, difference=False).report["rmse"]
        > 2 * model.report["rmse"]
    )

    model.save(tmp_path / "model.h5")
    loaded = rclab_hw.load_model(tmp_path / "model.h5")
    on_chip = predict_values(loaded, values, on_chip=True).columns["predicted"]
    assert compute_rmse(on_chip[1124:-1] - values[1125:]) == pytest.approx(model.report["rmse"])
    free = predict_values(loaded, values[:1450], free_run=50).columns["predicted"]
    assert compute_rmse(free - values[1450:]) < 0.1


def test_drifting_input_is_not_differenced_if_target_depends_on_its_value():
    rng = np.random.default_rng(0)
    signal = np.minimum(np.arange(2000) / 1400, 1) + rng.uniform(-0.2, 0.2, 2000)
    report = train_model(signal, np.sin(3 * signal), DEFAULT_DESIGN, horizon=0).report
    assert not report["differenced"]
    assert report["nmse"] < 0.05
    assert "persistence_rmse" not in report


def test_verdict_reports_no_reservoir_gain_on_a_random_walk():
    walk = np.random.default_rng(0).normal(size=1500).cumsum()
    assert train_model(walk).report["verdict"].startswith("The reservoir adds nothing")
    series = frame_series(DESIGN, walk, difference=False)
    states = DESIGN.modelled_states(series.inputs[:])
    alone = fit_model(DESIGN, series, states, direct=False).score_test_part(series, states).report
    assert (alone["direct_path"], alone["reservoir_used"]) == ("none", True)
    assert "adds nothing" in alone["verdict"]


def test_model_uses_past_targets_only_if_the_data_has_them(tmp_path):
    design, inputs = preset_design(inputs=2), MACRO[["infl", "tbilrate"]]
    train_model(inputs, MACRO["unemp"], design).save(tmp_path / "model.h5")
    model = rclab_hw.load_model(tmp_path / "model.h5")
    assert model.report["rmse"] < 1.1 * model.report["persistence_rmse"]
    without_targets = predict_values(model, inputs)
    assert "lacks target 1" in without_targets.report["caution"]
    assert (
        compute_rmse(without_targets.columns["predicted"][151:-1] - MACRO["unemp"][152:])
        < MACRO["unemp"].std()
    )


def test_training_and_scoring_exclude_the_washout_after_each_gap():
    values = np.delete(mackey_glass(1500), np.r_[400:437, 1300:1311])
    breaks = Break(400, "37 days are missing"), Break(1263, "11 days are missing")
    model = train_model(values, design=DEFAULT_DESIGN, breaks=breaks)
    washout = model.report["washout"]
    assert model.report["breaks"] == ["37 days are missing", "11 days are missing"]
    assert model.report["training_steps"] == 1089 - 2 * (washout + 1)
    assert model.report["scored_steps"] == len(values) - 1089 - (washout + 1)
    assert model.report["rmse"] < train_model(values, design=DEFAULT_DESIGN).report["rmse"] / 2


@given(
    st.sets(st.integers(1, 39), max_size=4),
    st.lists(st.integers(-5, 45), min_size=1, max_size=3),
    st.integers(0, 40),
    st.integers(0, 40),
)
def test_shift_columns_returns_nan_across_segment_boundaries(gaps, horizons, start, stop):
    segments = Segments(40, tuple(Break(step, "") for step in sorted(gaps)))
    shifted = segments.shift_columns(np.arange(40.0)[:, None], horizons)[start:stop]
    for step, row in zip(range(start, stop), shifted, strict=True):
        for target, found in zip(np.add(step, horizons), row, strict=True):
            crosses = any(min(step, target) < gap <= max(step, target) for gap in gaps)
            np.testing.assert_equal(found, target if 0 <= target < 40 and not crosses else np.nan)


def test_training_data_is_detected_at_any_offset():
    model = train_model(VOLTS)
    other = 5000 + 300 * mackey_glass(3000)[-500:]
    for values, scored_step_count in [
        (VOLTS[7:], 300),
        (VOLTS[333:700], 0),
        (np.r_[other, VOLTS], 400 + 300),
        (other, 399),
    ]:
        assert predict_values(model, values).report["scored_steps"] == scored_step_count


def test_common_prefix_of_zeros_is_not_detected_as_training_data():
    first, second = (np.r_[np.zeros(150), part] for part in np.split(mackey_glass(2000), 2))
    report = predict_values(train_model(first), second).report
    assert (report["scored_from_step"], report["scored_steps"]) == (100, 1049)


@given(st.integers(0, 500), st.integers(70, 700), st.integers(0, 99))
def test_fingerprint_locates_duplicate_within_one_block(start, length, offset):
    rng = np.random.default_rng(0)
    values, others = rng.normal(size=(1200, 2)), rng.normal(size=(offset, 2))
    data = np.vstack([others, values[start : start + length]])
    (found,) = Fingerprint.from_rows(values, range(600)).find_copies(data)
    assert offset - 32 < found.start <= offset
    assert found.stop == offset + min(length, 600 - start)


def test_searched_design_stores_its_options_and_excludes_searched_steps(rclab, tmp_path):
    table = pd.DataFrame({"noise": np.random.default_rng(0).normal(size=1200), "volts": VOLTS})
    table.to_csv(tmp_path / "my.csv", index=False)
    DESIGN.save(tmp_path / "ring.json")
    task = ("--column", "volts", "--horizon", 3, "--train-fraction", 0.8)
    rclab("search", "ring.json", "--data", "my.csv", *task, "--rounds", 0, "-o", "best.json")

    def train_report(**options):
        stimulus = rclab_hw.load_stimulus(tmp_path / "best.json", tmp_path / "my.csv", **options)
        with rclab_hw.connect("mock://", tmp_path / "best.json") as device:
            rclab_hw.acquire(device, stimulus, tmp_path / "run.h5", force=True)
        return rclab_hw.train(tmp_path / "run.h5").report

    assert (train_report()["predicts"], train_report()["scored_steps"]) == (["volts+3"], 240)
    smaller = train_report(train_fraction=0.5)
    assert (smaller["training_steps"], smaller["scored_steps"]) == (497, 240)
    with pytest.raises(DataError, match="search used the first 900"):
        train_report(limit=900)


def test_searched_design_excludes_no_steps_of_unrelated_data():
    design = find_best_design(VOLTS)
    other = mackey_glass(3000)[-1000:]
    assert train_model(other, design=design, train_fraction=0.5).report["scored_steps"] == 500


@pytest.mark.parametrize("seed", range(6))
def test_santa_fe_free_run_stays_within_the_data_range(seed):
    laser = load_santa_fe()[:4000]
    model = train_model(laser, design=preset_design(seed=seed))
    prediction = predict_values(model, laser[: 3100 + 150 * seed], free_run=400)
    future = prediction.columns["predicted"]
    assert laser.min() <= future.min() < future.max() <= laser.max()


def test_diverging_free_run_reports_that_it_was_clipped():
    model = train_model(VOLTS)
    model.forecaster.readout.scales[:] *= 3
    assert (
        "the free run left the range" in predict_values(model, VOLTS, free_run=50).report["caution"]
    )


def test_predictions_start_after_the_washout():
    model = train_model(VOLTS)
    for options in ({}, {"free_run": 5}):
        with pytest.raises(DataError, match=r"requires 101 consecutive samples .* has 3"):
            predict_values(model, VOLTS[-3:], **options)
    predicted = predict_values(model, VOLTS[-101:]).columns["predicted"]
    assert np.isnan(predicted[:100]).all()
    assert predicted[100] == pytest.approx(
        predict_values(model, VOLTS).columns["predicted"][-1], abs=0.1
    )


def test_out_of_range_input_uses_the_fallback_and_is_reported():
    amplified = 8 * VOLTS[900:] - 30_000
    report = predict_values(train_model(VOLTS), amplified).report
    assert "300 of 300 steps" in report["caution"]
    assert report["rmse"] <= report["persistence_rmse"]


def test_baseline_matches_scikit_learn_linear_regression():
    noisy = VOLTS + np.random.default_rng(0).normal(size=1200)
    windows = np.lib.stride_tricks.sliding_window_view(noisy, 40)  # Row i ends at step i + 39.
    reference = LinearRegression().fit(windows[61:860], noisy[101:900])
    expected = compute_rmse(reference.predict(windows[860:-1]) - noisy[900:])
    assert train_model(noisy).report["baseline_rmse"] == pytest.approx(expected, rel=0.02)


def test_free_run_error_is_not_normalized_for_a_constant_series():
    free = predict_values(train_model(VOLTS), np.full(300, 5300.1), free_run=5)
    forecasts, true = free.scored
    assert free.report["free_run_nrmse"] == pytest.approx(abs(forecasts - true)[-1, 0])


def test_date_gap_is_reported_and_duplicate_column_name_is_resolved(rclab, tmp_path):
    days = pd.date_range("2020-01-01", periods=1200)
    table = pd.DataFrame({"day": days, "first": VOLTS[::-1], "second": VOLTS}).drop(range(500, 530))
    table.to_csv(tmp_path / "my.csv", index=False, header=["day", "V", "V"])
    DESIGN.save(tmp_path / "ring.json")
    board = ("--device", "mock://", "--data", "my.csv")
    rclab("acquire", "ring.json", *board, "--column", 3, "-o", "run.h5")
    report = json.loads(rclab("train", "run.h5", "-o", "model.h5", "--json").stdout)
    assert report["breaks"] == ["30 days are missing after 2021-05-14"]
    again = json.loads(rclab("predict", "model.h5", *board, "--json").stdout)
    assert again["rmse"] == pytest.approx(report["rmse"])


def add_step_change(step, values, size):
    return values + size * (np.arange(len(values)) >= step)


SHIFTED_SERIES = {
    "a jump within the range": add_step_change(3200, load_santa_fe()[:4000], 60),
    "a small jump": add_step_change(1600, mackey_glass(2000), 0.3),
    "a late drift": mackey_glass(2000) + (np.arange(2000) - 1500).clip(0) / 800,
    "an outlier in training": np.where(np.arange(2000) == 300, 100, mackey_glass(2000)),
    "growth": np.exp(np.arange(2000) / 400) * (3 + np.sin(np.arange(2000) / 2)),
}


@pytest.mark.parametrize("name", SHIFTED_SERIES)
def test_distribution_shift_falls_back_to_a_baseline(name):
    values = SHIFTED_SERIES[name] + np.random.default_rng(0).normal(
        0, 0.003, len(SHIFTED_SERIES[name])
    )
    model = train_model(values, design=DEFAULT_DESIGN)
    assert model.report["rmse"] < 1.1 * min(
        model.report["baseline_rmse"], model.report["persistence_rmse"]
    )
    assert predict_values(model, values).report["rmse"] == pytest.approx(model.report["rmse"])


@pytest.mark.parametrize("horizon", [1, 5])
def test_fallback_selection_is_causal(horizon):
    model, values = train_model(VOLTS, horizon=horizon), add_step_change(300, VOLTS[::-1], 40)
    whole = predict_values(model, values)
    assert whole.report["steps_by_baseline"] > 50
    for steps in range(296, 340, 3):
        known = predict_values(model, values[:steps]).columns["predicted"]
        np.testing.assert_allclose(known, whole.columns["predicted"][:steps], rtol=1e-12)


def test_training_data_is_excluded_after_row_deletion_or_duplication():
    model = train_model(VOLTS)
    assert predict_values(model, np.delete(VOLTS, 350)).report["scored_steps"] <= 300 + 32
    assert predict_values(model, np.tile(VOLTS, 2)).report["scored_steps"] == 2 * 300 + 1


def test_periodic_series_is_not_excluded_as_training_data():
    sine = np.sin(np.arange(1000) * np.pi / 25)
    assert predict_values(train_model(sine), sine).report["scored_steps"] > 200


def test_predict_excludes_steps_used_only_by_the_search():
    design = find_best_design(VOLTS)
    model = train_model(5000 + 300 * mackey_glass(3000)[-1000:], design=design)
    assert predict_values(model, VOLTS).report["scored_steps"] == 300


def test_error_suggests_the_sequences_task_only_for_plausible_data(rclab, tmp_path):
    DESIGN.save(tmp_path / "ring.json")
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 7))).add_prefix("t")
    table.to_csv(tmp_path / "numbered.csv", index=False)
    table.iloc[:, :3].assign(label=[0, 1] * 20).to_csv(tmp_path / "labelled.csv", index=False)
    table.iloc[:, :3].set_axis([*"xyz"], axis=1).to_csv(tmp_path / "orbit.csv", index=False)
    (tmp_path / "directory").mkdir()

    for name in ("numbered.csv", "labelled.csv", "directory", "orbit.csv"):
        with pytest.raises(DataError) as load_error:
            rclab_hw.load_stimulus(DESIGN, tmp_path / name)
        with pytest.raises(DataError) as fit_error:
            rclab_hw.fit(table, tmp_path / name)
        assert ("`task='sequences'`" in str(load_error.value)) == (name != "orbit.csv")
        assert "task=" not in str(fit_error.value)
    search = ("search", "ring.json", "--data", "labelled.csv", "--rounds", 0, "-o", "best.json")
    assert "add --task sequences." in rclab(*search, succeeds=False).stderr
    rclab(*search, "--task", "sequences")


def train_saved_model(tmp_path, table, **options):
    with rclab_hw.connect("mock://", DESIGN) as device:
        stimulus = rclab_hw.load_stimulus(DESIGN, table, **options)
        rclab_hw.acquire(device, stimulus, tmp_path / "run.h5")
    rclab_hw.train(tmp_path / "run.h5").save(tmp_path / "model.h5")
    return tmp_path / "model.h5"


GAUGE = pd.DataFrame({"volts": VOLTS, "flow": np.roll(VOLTS, 2) ** 2 / 1e4})


@pytest.mark.parametrize(
    ("table", "equivalent", "message"),
    [
        (
            add_dates(GAUGE, freq="h"),
            add_dates(GAUGE, "2030-01-01", "3600s"),
            "7,200 s; expected 3,600 s",
        ),
        (add_dates(GAUGE, freq="MS"), add_dates(GAUGE, freq="30D"), "Resample"),
        (GAUGE.assign(t=GAUGE.index / 50), GAUGE.assign(t=GAUGE.index * 20), "0.04; expected 0.02"),
    ],
    ids=["hourly", "monthly", "unitless"],
)
def test_predict_rejects_mismatched_sample_period(tmp_path, table, equivalent, message):
    model = train_saved_model(tmp_path, table, column="volts")
    with pytest.raises(DataError, match=message):
        rclab_hw.predict(model, table[::2], "mock://")
    same = (table, equivalent, GAUGE)
    first, *others = (rclab_hw.predict(model, each, "mock://").report["next"] for each in same)
    assert others == [first, first]


def test_sample_period_is_the_dominant_interval_despite_rounding(tmp_path):
    def get_period(table, limit=None):
        table.to_csv(tmp_path / "a.csv")
        schema = rclab_hw.load_stimulus(DESIGN, tmp_path / "a.csv", limit=limit).notes["schema"]
        period = schema.get("sample_period")
        return period and [period["value"], period["unit"]]

    volts = pd.Series(np.resize(VOLTS, 8000), name="volts")
    slowed = pd.concat(
        [add_dates(volts[:1600], freq="min"), add_dates(volts[1600:], "2023", "10min")]
    )
    assert (get_period(slowed), get_period(slowed[::-1], limit=1000)) == ([600, "s"], [60, "s"])
    rounded = volts.set_axis(pd.Index(np.round(volts.index / 128, 2), name="t"))
    assert get_period(rounded) == [pytest.approx(1 / 128, rel=0.01), ""]
    assert get_period(volts) is None  # Its unnamed index only counts the rows.


@pytest.mark.parametrize("row_step", [1, -1])
def test_newest_rows_are_predicted_when_their_targets_are_missing(tmp_path, row_step):
    table = add_dates(GAUGE.assign(flow=GAUGE["flow"].mask(GAUGE.index % 40 == 7)))
    model = train_saved_model(
        tmp_path, table, column="volts", target="flow", horizon=0, missing="nan"
    )
    pending = table.assign(flow=table["flow"].mask(GAUGE.index >= 1190, -999))[::row_step]
    whole, early = (
        rclab_hw.predict(model, each, "mock://", missing=-999).report for each in (table, pending)
    )
    assert early["next"] == whole["next"]
    assert early["scored_steps"] == rclab_hw.load_model(model).report["scored_steps"] - 10


def test_fallback_predicts_out_of_range_input_with_an_empty_target_column(tmp_path):
    model = train_saved_model(tmp_path, GAUGE, column="volts", target="flow")
    amplified = GAUGE.assign(volts=8 * VOLTS - 30_000, flow=np.nan)
    report = rclab_hw.predict(model, amplified, "mock://").report
    assert np.isfinite(report["next"]["flow+1"])
    assert "The data lacks flow" in report["caution"]


def test_searched_design_rejects_data_without_its_target():
    best = rclab_hw.search(DESIGN, GAUGE, column="volts", target="flow", rounds=0).design
    with pytest.raises(DataError, match=r"searched to predict flow.*`target`"):
        rclab_hw.load_stimulus(best, GAUGE[["volts"]])
    assert rclab_hw.load_stimulus(best, GAUGE, target="volts").notes["framing"]["targets"] == (
        "volts",
    )
