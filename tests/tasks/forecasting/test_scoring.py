"""The verdict, undefined metrics and I/Q metrics in a forecast's report."""

import json

import numpy as np
import pytest

from rclab_hw.tasks.forecasting.scoring import HoldoutScorer, Scorer

TARGETS = np.random.default_rng(0).normal(size=(250, 2))


def compute_report(true, *errors):
    """`errors` are the model's, the filter's, the last value's and the NVAR's."""
    scorer = Scorer(["a+1", "b+1"])
    for block in np.split(true, [70]):
        scorer.add(block, *(block + error for error in errors))
    return scorer.build_report()


@pytest.mark.parametrize(
    ("errors", "message"),
    [
        ((1, 2, 3, 0.7), "(an NVAR) does clearly better"),
        ((1, 2, 3, 0.9), None),
        ((1, 1, 3, 0.1), "adds nothing here. A linear filter does as well"),
        ((1, 2, 0, 0.1), "adds nothing here. Repeating the last value does better"),
        ((0, 0, 0, 0), "adds nothing here. A linear filter does as well"),
    ],
    ids=["NVAR", "model", "linear tie", "last value", "all exact"],
)
def test_verdict_names_the_simplest_sufficient_baseline(errors, message):
    report = compute_report(TARGETS, *errors)
    assert message in report["verdict"] if message else "verdict" not in report


@pytest.mark.parametrize("unit", [1e-3, 1, 1e3])
def test_verdict_is_independent_of_output_units(unit):
    errors = np.array([[1, 0.1], [1, 1], [2, 2], [1, 1]]) * [unit, 1]
    assert "verdict" not in compute_report(TARGETS * [unit, 1], *errors)


@pytest.mark.parametrize("level", [0, 0.1, 1013.3])
def test_constant_output_has_nan_nmse_and_is_excluded_from_the_mean(level):
    report = compute_report(TARGETS * [1, 0] + [0, level], 1, 2, 3, 4)
    assert np.isnan(report["outputs"]["b+1"]["nmse"])
    assert report["nmse"] == pytest.approx(1 / TARGETS[:, 0].var())
    assert report["caution"].startswith("There is no NMSE for b+1,")


def test_constant_test_split_is_reported_by_train_and_export(rclab, tmp_path):
    np.savetxt(tmp_path / "a.csv", np.r_[np.sin(np.arange(280) / 3), np.full(120, 0.1)])
    rclab("design", "ring", "--nodes", 8, "-o", "ring.json")
    rclab("acquire", "ring.json", "--device", "mock://", "--data", "a.csv", "-o", "run.h5")
    # The model falls back to the last value here, which a core cannot do.
    for command in ("train run.h5 -o model.h5", "export model.h5 -o core --max-error-ratio 3"):
        report = json.loads(rclab(*command.split(), "--json").stdout)
        assert report["nmse"] is None and "There is no NMSE" in report["caution"]
    sheet = (tmp_path / "core/datasheet.md").read_text("utf-8")
    assert "| nan |" not in sheet and "There is no NMSE" in sheet
    assert "| RMSE of the last value | 0 |" in sheet


@pytest.mark.parametrize(
    ("outputs", "is_iq_pair"),
    [
        (["I+0", "Q+0"], True),
        (["out_q-2", "out_i-2"], True),
        (["I+1", "I+2"], False),
        (["RSSI+0", "FREQ+0"], False),
    ],
    ids=["I and Q", "suffixes", "two horizons", "other names"],
)
def test_nmse_db_is_error_energy_over_signal_energy_of_an_iq_pair(outputs, is_iq_pair):
    true, scorer = TARGETS * [1, 3] + 2, Scorer(outputs)
    for block in np.split(true, [70]):
        scorer.add(block, 1.01 * block, 0.9 * block, None, None)
    report = scorer.build_report()
    assert report.get("nmse_db") == (pytest.approx(-40) if is_iq_pair else None)
    assert report.get("baseline_nmse_db") == (pytest.approx(-20) if is_iq_pair else None)


def test_holdout_scorer_evaluates_baselines_once_for_all_predictors():
    evaluated_rows = []

    def predict_baselines(rows):
        evaluated_rows.append(rows)
        return TARGETS[rows] + 2, None, None

    scorer = HoldoutScorer(["a+1", "b+1"], TARGETS, range(50, 250), predict_baselines)
    first = scorer.score(lambda rows: TARGETS[rows] + 1)
    second = scorer.score(lambda rows: TARGETS[rows] + 3)
    assert (first["rmse"], first["baseline_rmse"]) == pytest.approx((1, 2))
    assert (second["rmse"], second["baseline_rmse"]) == pytest.approx((3, 2))
    assert evaluated_rows == [slice(50, 250)]
