"""The nonlinear baseline (NVAR)."""

import h5py
import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import PolynomialFeatures

import rclab_hw
from rclab_hw.errors import DataError
from rclab_hw.tasks.forecasting.baseline_fitting import fit_nvar
from rclab_hw.workflows.forecast import fit_states
from tests.tasks.forecasting.support import (
    VOLTS,
    predict_values,
    train_model,
)


def test_nvar_matches_scikit_learn_cubic_regression():
    rng = np.random.default_rng(0)
    values = np.tile(rng.uniform(-3, 50, (1500, 2)), (2, 1))  # No test value leaves the range.
    pairs = np.hstack([values, np.roll(values, 1, axis=0)])
    targets = np.tanh(pairs[:, :1] * pairs[:, 3:] / 900) + rng.normal(0, 1e-4, (3000, 1))
    cubes = PolynomialFeatures(3, include_bias=False).fit_transform(pairs / 50)
    nvar = fit_nvar(values, targets, range(5, 2000), tap_count=6, max_features=cubes.shape[1])
    reference = LinearRegression().fit(cubes[5:2000], targets[5:2000])
    found = nvar.predict(values, slice(2000, 3000), tap_count=6)
    np.testing.assert_allclose(found, reference.predict(cubes[2000:]), atol=2e-3)


@pytest.mark.parametrize(("columns", "size"), [(1, 1), (1, 8), (3, 2), (3, 300), (16, 200)])
def test_nvar_feature_count_is_limited_by_max_features(columns, size):
    values = np.random.default_rng(0).normal(size=(400, columns))
    terms = fit_nvar(values, values, range(50, 400), tap_count=50, max_features=size).terms
    assert len(np.unique(terms, axis=0)) == len(terms)
    assert 0.8 * size <= len(terms) <= size


def test_nvar_fits_a_polynomial_map_but_not_noise():
    henon = [0.1, 0.1]
    while len(henon) < 1000:
        henon.append(1 - 1.4 * henon[-1] ** 2 + 0.3 * henon[-2])
    report = train_model(np.array(henon)).report
    assert report["nonlinear_baseline_nmse"] < 1e-6 < report["nmse"] < report["baseline_nmse"]
    assert "NVAR" in report["verdict"]
    noise = np.random.default_rng(0).normal(size=2000)
    assert 0.97 < train_model(noise).report["nonlinear_baseline_nmse"] < 1.05
    recall = fit_states(np.ones((2000, 9)), noise, horizon=0).report
    assert recall["nonlinear_baseline_nmse"] > 0.97


def test_nvar_beats_the_linear_baseline_on_a_trend():
    report = train_model(VOLTS + np.arange(1200)).report
    assert report["differenced"]
    assert report["nonlinear_baseline_nmse"] < report["baseline_nmse"]


def test_nvar_is_saved_with_the_model_and_validated_on_load(tmp_path):
    (model := train_model(VOLTS)).save(path := tmp_path / "model.h5")
    report = predict_values(rclab_hw.load_model(path), VOLTS).report
    assert report["nonlinear_baseline_nmse"] == pytest.approx(
        model.report["nonlinear_baseline_nmse"]
    )
    with h5py.File(path, "r+") as file:
        file["nvar_terms"][0, 0] = 3 * model.report["baseline_taps"]
    with pytest.raises(DataError, match="'nvar_terms' contains int64 from"):
        rclab_hw.load_model(path)
