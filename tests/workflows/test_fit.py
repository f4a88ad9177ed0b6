"""Fitting the states of an external reservoir, each paired with its own input."""

import json

import numpy as np
import pandas as pd
import pytest

import rclab_hw
from rclab_hw.errors import DataError
from tests.tasks.forecasting.support import (
    add_dates,
)


@pytest.fixture
def delay_line(tmp_path):
    """A delay line: state a is signal[t - 1] / 2, and state b is signal[t - 2] / 4."""
    signal = np.random.default_rng(0).uniform(-1, 1, 300)
    table = pd.DataFrame({"time": np.arange(300), "signal": signal, "empty": np.nan})
    table = table.assign(a=np.roll(signal, 1) / 2, b=np.roll(signal, 2) / 4)
    table.to_csv(tmp_path / "states.csv", index=False, na_rep="nan")
    return table


def run_fit_command(rclab, *options):
    arguments = ("fit", "states.csv", "--data", "states.csv", "--column", "signal", *options)
    return json.loads(rclab(*arguments, "-o", "w.csv", "--json").stdout)


def test_fit_labels_weights_and_reports_excluded_columns_at_negative_horizon(
    rclab, tmp_path, delay_line
):
    report = run_fit_command(rclab, "--horizon", -1)
    assert "empty" in report["caution"]
    weights = pd.read_csv(tmp_path / "w.csv", index_col="state")["signal-1"]
    assert weights.to_dict() == pytest.approx({"a": 2, "b": 0, "intercept": 0}, abs=1e-6)


def test_fit_baseline_reads_the_current_input(rclab, delay_line):
    report = run_fit_command(rclab, "--horizon", 0)
    assert report["baseline_nmse"] < 1e-9 < 0.9 < report["nmse"]
    assert report["verdict"] == "The reservoir adds nothing here. A linear filter does better."


def mask_rows(table, row):
    return table.drop(index=table.index[row]).reindex(table.index)


def add_day_stamps(table, start="2022-03-01"):
    return table.set_axis(add_dates(table, start, "6h").index.floor("D"))


def add_step_index(table):
    return table.rename_axis("step")


PAIRS = {
    "the same row missing": (lambda s, d: (mask_rows(s, 50), mask_rows(d, 50)), 299, 0),
    "a row missing from the states": (lambda s, d: (mask_rows(s, 50), d), 299, 0),
    "a row missing from the data": (lambda s, d: (s, mask_rows(d, 50)), 299, 0),
    "two in a row": (lambda s, d: (s, mask_rows(d, [50, 51])), 298, 0),
    "three in a row": (lambda s, d: (s, mask_rows(d, [50, 51, 52])), 297, 1),
    "other rows missing": (lambda s, d: (mask_rows(s, 50), mask_rows(d, 90)), 298, 0),
    "no state for a missing row": (lambda s, d: (s.drop(index=50), mask_rows(d, 50)), 299, 0),
    "other dates missing": (
        lambda s, d: (mask_rows(add_dates(s), 50), mask_rows(add_dates(d), 90)),
        298,
        0,
    ),
    "a later start": (lambda s, d: (add_dates(s)[20:], add_dates(d)[:-20]), 260, 0),
    "late timestamps": (lambda s, d: (add_dates(s, "2022-03-01 18:00"), add_dates(d)), 300, 0),
    "a replay": (
        lambda s, d: (mask_rows(add_dates(s, "2025-01-01", "s"), 50), add_dates(d)),
        299,
        0,
    ),
    "a clock that drifts": (lambda s, d: (add_dates(s, freq="1450min"), add_dates(d)), 300, 0),
    "coarse timestamps": (
        lambda s, d: (add_day_stamps(s, "2022-03-01 12:00"), add_day_stamps(d)),
        300,
        0,
    ),
    "newest first": (lambda s, d: (add_dates(s), add_dates(d)[::-1]), 300, 0),
    "newest first, by step": (
        lambda s, d: (add_step_index(s), mask_rows(add_dates(d), 50)[::-1]),
        299,
        0,
    ),
}


@pytest.mark.parametrize(("transform", "steps", "gaps"), PAIRS.values(), ids=PAIRS)
def test_fit_aligns_state_rows_with_input_rows(delay_line, transform, steps, gaps):
    signal = delay_line[["signal"]]
    states, data = transform(signal.assign(a=signal / 2, b=signal**2)[["a", "b"]], signal)
    fitted = rclab_hw.fit(states, data, horizon=0, missing="nan")
    assert fitted.readout.weights[:, 0] == pytest.approx([2, 0], abs=1e-6)
    assert (fitted.report["steps"], len(fitted.report.get("breaks", ()))) == (steps, gaps)


def test_fit_counts_unpaired_rows_and_treats_them_as_a_gap(delay_line):
    states, data = add_dates(delay_line[["a", "b"]]), add_dates(delay_line[["signal"]])
    fitted = rclab_hw.fit(states.drop(states.index[120:123]), data[:-3], horizon=-1)
    assert fitted.report["rmse"] < 1e-6
    assert "3 row(s) of states and 3 of data were unpaired" in fitted.report["caution"]


UNPAIRED = {
    "other rates": (
        lambda s, d: (add_dates(s, freq="2D"), add_dates(d)),
        "do not match one to one",
    ),
    "between the steps": (
        lambda s, d: (add_dates(s, "2022-03-04 12:00"), add_dates(d)),
        "do not match one to one",
    ),
    "another time zone": (
        lambda s, d: (add_dates(s, "2022-03-01 02:00", "h"), add_dates(d, freq="h")),
        "7,200 s apart",
    ),
    "a late clock that drifts": (
        lambda s, d: (add_dates(s, "2022-03-01 02:00", "3620s"), add_dates(d, freq="h")),
        "7,200 s apart",
    ),
    "other years": (
        lambda s, d: (add_dates(s, "2025-01-01")[1:], add_dates(d)),
        "299 rows of states",
    ),
    "unknown row order": (lambda s, d: (s, add_dates(d)[::-1]), "data are not oldest first"),
}


@pytest.mark.parametrize(("transform", "message"), UNPAIRED.values(), ids=UNPAIRED)
def test_fit_rejects_rows_that_cannot_be_paired(delay_line, transform, message):
    with pytest.raises(DataError, match=message):
        rclab_hw.fit(*transform(delay_line[["a", "b"]], delay_line[["signal"]]))


def test_fit_reads_a_directory_of_scans_in_numeric_order(tmp_path, delay_line):
    (tmp_path / "scans").mkdir()
    for step, row in delay_line[:40].iterrows():
        scan = f"frequency,response\n1,{row['a']}\n2,{row['b']}\n3,{row['a'] ** 2}\n"
        (tmp_path / "scans" / f"scan_{step + 1}.txt").write_text(scan)
    delay_line[["signal"]][:50].to_csv(tmp_path / "signal.csv", index=False)
    fitted = rclab_hw.fit(tmp_path / "scans", tmp_path / "signal.csv", horizon=-2, solver="ols")
    assert fitted.readout.weights[:, 0] == pytest.approx([0, 4, 0], abs=1e-6)
    assert "10 of data" in fitted.report["caution"]
