"""The scikit-learn regressor."""

import tracemalloc
import warnings

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import TimeSeriesSplit, cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import rclab_hw
from rclab_hw import ReservoirRegressor
from rclab_hw.tasks.benchmarks import mackey_glass
from tests.tasks.forecasting.support import (
    DESIGN,
    compute_rmse,
    train_model,
)

ORDER_DEPENDENCE = "A row's prediction depends on the preceding rows."
EXPECTED_FAILURES = {
    "check_methods_sample_order_invariance": ORDER_DEPENDENCE,
    "check_methods_subset_invariance": ORDER_DEPENDENCE,
}
SIGNAL = np.random.default_rng(0).uniform(20, 30, (1500, 1))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_regressor_passes_scikit_learn_estimator_checks():
    check_estimator(ReservoirRegressor(), expected_failed_checks=EXPECTED_FAILURES)


@pytest.mark.parametrize(
    "design", [None, rclab_hw.design("boolean", "series")], ids=["ring", "boolean"]
)
def test_regressor_learns_a_nonlinear_function_of_a_past_input(design):
    expected = np.abs(np.roll(SIGNAL[:, 0], 1) - 25)
    folds = TimeSeriesSplit(2)
    lagged = np.hstack([np.roll(SIGNAL, lag) for lag in range(5)])
    assert cross_val_score(LinearRegression(), lagged, expected, cv=folds).max() < 0.1
    assert cross_val_score(ReservoirRegressor(design), SIGNAL, expected, cv=folds).min() > 0.7


def test_predictions_are_causal():
    regressor = ReservoirRegressor().fit(SIGNAL, np.roll(SIGNAL, 2))
    np.testing.assert_allclose(regressor.predict(SIGNAL)[:300], regressor.predict(SIGNAL[:300]))


@pytest.mark.parametrize(
    "design",
    [rclab_hw.design("ring", inputs=2), rclab_hw.design("boolean")],
    ids=["two inputs", "image design"],
)
def test_fit_rejects_incompatible_design_and_names_the_input_count(design):
    with pytest.raises(rclab_hw.RclabError, match="inputs=1"):
        ReservoirRegressor(design).fit(SIGNAL, SIGNAL[:, 0])


def test_column_that_was_constant_in_training_is_ignored():
    def append_constant(value):
        return np.hstack([SIGNAL, np.full_like(SIGNAL, value)])

    regressor = ReservoirRegressor().fit(append_constant(0.1), expected := np.roll(SIGNAL[:, 0], 1))
    assert regressor.score(append_constant(0.1001), expected) > 0.99


STEPS = np.arange(1200)
TRENDS = {
    "noisy": STEPS + np.sin(STEPS / 2) + np.random.default_rng(1).normal(0, 0.3, 1200),
    "chaotic": STEPS / 300 + mackey_glass(1200),
}


@pytest.mark.parametrize("name", TRENDS)
@pytest.mark.parametrize("horizon", [1, 3])
def test_regressor_matches_train_accuracy_on_a_trend(name, horizon):
    values, cut = TRENDS[name], 900 - horizon
    X, y = values[:-horizon, None], values[horizon:]
    predicted = ReservoirRegressor(DESIGN).fit(X[:cut], y[:cut]).predict(X[cut:])
    expected = train_model(values, horizon=horizon).report["rmse"]
    assert compute_rmse(predicted - y[cut:]) == pytest.approx(expected, rel=0.15)


def test_forecast_outputs_keep_the_order_of_y():
    waves = np.column_stack([np.sin(STEPS / 5.1), 10 * np.cos(STEPS / 7.3)])
    X, y = waves[:-4], np.column_stack([waves[4:, 1], waves[1:-3, 0], waves[1:-3, 1]])
    regressor = ReservoirRegressor(rclab_hw.design("ring", nodes=20, inputs=2))
    np.testing.assert_allclose(regressor.fit(X[:900], y[:900]).predict(X[900:]), y[900:], atol=0.01)


def test_input_out_of_range_is_predicted_by_a_filter_with_a_warning():
    def compute_targets(inputs):
        return 3 * inputs[:, 0] + 0.2 * (inputs[:, 0] - 25).clip(-5, 5) ** 2

    regressor, shifted = (
        ReservoirRegressor(DESIGN).fit(SIGNAL, compute_targets(SIGNAL)),
        SIGNAL + 100,
    )
    with pytest.warns(UserWarning, match="outside the training range at 1,000 of 1,000"):
        predicted = regressor.predict(shifted[500:], history=shifted[:500])
    np.testing.assert_allclose(predicted, compute_targets(shifted[500:]), rtol=0.05)


@pytest.mark.parametrize("batch_size", [1, 70])
def test_batched_predict_matches_single_call_with_history_and_warns_without(batch_size):
    regressor = ReservoirRegressor(DESIGN).fit(
        SIGNAL[:1000], np.roll(SIGNAL[:1000, 0] - 25, 2) ** 2
    )
    starts = range(1000, 1000 + 4 * batch_size, batch_size)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        expected = regressor.predict(SIGNAL[: starts.stop])[1000:]
        np.testing.assert_allclose(
            regressor.predict(SIGNAL[1000 : starts.stop]), expected, atol=0.02
        )
        batches = [
            regressor.predict(SIGNAL[t : t + batch_size], history=SIGNAL[:t]) for t in starts
        ]
    np.testing.assert_allclose(np.concatenate(batches), expected, rtol=1e-12)
    with pytest.warns(UserWarning, match="`history`"):
        regressor.predict(SIGNAL[starts[1] : starts[2]])


def test_predict_warns_on_noncontiguous_batch():
    values = TRENDS["noisy"]
    regressor = ReservoirRegressor(DESIGN).fit(values[:900, None], values[1:901])
    with pytest.warns(UserWarning, match="does not continue the training data"):
        regressor.predict(values[1000:, None])


def test_predict_memory_growth_is_bounded_by_output_size():
    peaks = []
    for row_count in (70_000, 210_000):
        X = np.random.default_rng(0).normal(size=(row_count, 1))
        y = np.roll(X[:, 0], 1)
        tracemalloc.start()
        ReservoirRegressor(DESIGN).fit(X, y).predict(X)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 140_000 * DESIGN.nodes  # Half of what the int16 states take.
