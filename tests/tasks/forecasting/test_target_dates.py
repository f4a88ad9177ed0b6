"""The dates in forecast and free-run tables, against pandas' own calendars."""

import numpy as np
import pandas as pd
import pytest

import rclab_hw
from tests.tasks.forecasting.support import (
    VOLTS,
    train_model,
)

ROW_COUNT = 150


@pytest.fixture(scope="module")
def model():
    return train_model(VOLTS)


def predict_columns(model, dates, **options):
    table = pd.DataFrame({"date": dates, "volts": VOLTS[-len(dates) :]})
    return rclab_hw.predict(model, table, "mock://", **options).columns


@pytest.mark.parametrize(
    "frequency",
    [
        *("250ms", "h", "D", "W", "30D", "B", "bh", "MS", "ME", "BMS", "BME", "QS", "QE", "YS"),
        pytest.param(pd.DateOffset(months=1), id="mid-month"),
        pytest.param(pd.offsets.CustomBusinessDay(weekmask="Sun Mon Tue Wed Thu"), id="Sun-Thu"),
    ],
)
def test_target_dates_are_extrapolated_from_the_calendar(model, frequency):
    dates = pd.date_range("1990-01-15", periods=ROW_COUNT + 30, freq=frequency)
    columns = predict_columns(model, dates[:ROW_COUNT])
    np.testing.assert_array_equal(columns["forecast_for"], dates[1 : ROW_COUNT + 1])
    free_run = predict_columns(model, dates[:ROW_COUNT], free_run=30)
    np.testing.assert_array_equal(free_run["forecast_for"], dates[ROW_COUNT:])


def test_calendar_is_inferred_from_data_with_holidays(model):
    dates = pd.bdate_range("2021-01-04", periods=ROW_COUNT + 13).delete([20, 71, 135])
    free_run = predict_columns(model, dates[:ROW_COUNT], limit=120, free_run=40)
    np.testing.assert_array_equal(free_run["forecast_for"], dates[120:])


def test_dates_of_each_horizon_do_not_skip_a_gap():
    dates = pd.date_range("2024-01-01", periods=400, freq="h").delete(range(200, 250))
    columns = predict_columns(train_model(VOLTS, horizon=[-2, 6]), dates)
    np.testing.assert_array_equal(columns["forecast_for -2"], dates - pd.Timedelta(hours=2))
    np.testing.assert_array_equal(columns["forecast_for +6"], dates + pd.Timedelta(hours=6))


def test_irregular_dates_are_not_extrapolated(model):
    minutes = np.random.default_rng(0).integers(30, 90, ROW_COUNT).cumsum()
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(minutes, "min")
    np.testing.assert_array_equal(
        predict_columns(model, dates)["forecast_for"], dates[1:].insert(ROW_COUNT - 1, pd.NaT)
    )


def test_free_run_csv_has_dates_after_the_existing_columns(model, rclab, tmp_path):
    dates = pd.date_range("2024-01-01", periods=ROW_COUNT + 24, freq="h")
    table = pd.DataFrame({"date": dates[:ROW_COUNT], "volts": VOLTS[-ROW_COUNT:]})
    table.to_csv(tmp_path / "hourly.csv", index=False)
    model.save(tmp_path / "model.h5")
    data_options = ("--device", "mock://", "--data", "hourly.csv")
    rclab("predict", "model.h5", *data_options, "--free-run", 24, "-o", "out.csv")
    written = pd.read_csv(tmp_path / "out.csv", parse_dates=["forecast_for"])
    assert list(written) == ["step", "predicted", "forecast_for"]
    np.testing.assert_array_equal(written["forecast_for"], dates[ROW_COUNT:])
