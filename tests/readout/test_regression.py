import numpy as np
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold, cross_val_predict

from rclab_hw.errors import UsageError
from rclab_hw.readout.recursive import RecursiveLeastSquares
from rclab_hw.readout.regression import solvers
from rclab_hw.readout.regression.chip import compute_chip_outputs
from rclab_hw.readout.regression.moments import Moments, Samples
from rclab_hw.readout.regression.scores import ErrorAccumulator, count_symbol_errors
from rclab_hw.readout.regression.solvers import solve_ridge_weights

RNG = np.random.default_rng(0)
X = RNG.normal(size=(5000, 6)) + 1000
Y = X @ RNG.normal(size=(6, 2)) + RNG.normal(size=(5000, 2)) * (X[:, :1] - 1000)
SAMPLES = Samples(X, Y, range(5000))


def assert_matches_reference(linear, reference, rtol=1e-6):
    np.testing.assert_allclose(linear.weights, reference.coef_.T, rtol=rtol)
    np.testing.assert_allclose(linear.predict(X), reference.predict(X), rtol=rtol)


@pytest.mark.parametrize("solver", ["ridge", "rls"])
def test_ridge_solvers_match_scikit_learn(solver):
    assert_matches_reference(solvers.fit(SAMPLES, solver, ridge=300.0).linear, Ridge(300).fit(X, Y))


@pytest.mark.parametrize("solver", ["ols", "qr"])
def test_least_squares_solvers_match_scikit_learn(solver):
    assert_matches_reference(solvers.fit(SAMPLES, solver).linear, LinearRegression().fit(X, Y))


@pytest.mark.parametrize("solver", list(solvers.READOUTS))
def test_solvers_handle_collinear_and_constant_features(solver):
    features = np.column_stack([X, X[:, 0] - X[:, 1], np.ones(5000)])
    linear = solvers.fit(Samples(features, Y, range(5000)), solver).linear
    np.testing.assert_allclose(linear.predict(features), Ridge(0).fit(X, Y).predict(X), atol=0.1)
    if solver == "qr":
        assert np.count_nonzero(linear.weights[:, 0]) == 6


@pytest.mark.parametrize("solver", ["fgls-white", "fgls-hc4"])
def test_feasible_gls_matches_paper_equation_6(solver):
    x, y = np.column_stack([X[:60] - 1000, np.ones(60)]), Y[:60]
    hat = x @ np.linalg.pinv(x)
    variances, leverage = (y - hat @ y) ** 2, hat.diagonal()[:, None]
    if solver == "fgls-hc4":
        variances /= (1 - leverage) ** np.minimum(4, leverage / leverage.mean())
    linear = solvers.fit(Samples(X, Y, range(60)), solver).linear
    for i in range(2):
        weighted = x.T / variances[:, i]
        expected = np.linalg.solve(weighted @ x, weighted @ y[:, i])
        np.testing.assert_allclose(linear.weights[:, i], expected[:-1], atol=5e-5)


def test_cross_validation_equals_scikit_learn():
    expected = 1 - metrics.r2_score(Y, cross_val_predict(Ridge(500), X, Y, cv=KFold(5)))
    validation = solvers.CrossValidation.from_samples(SAMPLES, 5, quantise=False)
    assert validation.compute_nmse(500) == pytest.approx(expected, rel=1e-8)


def test_ridge_selection_accounts_for_weight_quantization():
    """The best exact fit needs two huge weights that cancel, and 18 bits then lose the third."""
    a, b, c = np.random.default_rng(1).normal(size=(3, 2000))
    samples = Samples(np.column_stack([a, a + 2e-6 * b, c]), (0.7 * b + c)[:, None], range(2000))
    exact, rounded = (
        solvers.CrossValidation.from_samples(samples, 5, quantise=q) for q in (False, True)
    )
    (_, ridge), (best_error, best_ridge) = exact.select_ridge(), rounded.select_ridge()
    assert best_ridge > ridge
    assert best_error < rounded.compute_nmse(ridge * rounded.ridge_unit)


def test_rls_predictions_are_causal_and_track_a_change():
    x = X[:400] - 1000
    y = np.where(np.arange(400) < 200, x[:, 0], -x[:, 0])[:, None]
    predicted = RecursiveLeastSquares(6, 1, ridge=1.0).update(x, y)
    np.testing.assert_allclose(predicted[250], Ridge(1).fit(x[:250], y[:250]).predict(x[250:251]))
    with_forgetting = RecursiveLeastSquares(6, 1, ridge=1.0, forgetting=0.9).update(x, y)
    np.testing.assert_allclose(with_forgetting[-20:], y[-20:], atol=1e-5)


def test_quantized_readout_matches_float_readout_within_rounding():
    states = np.random.default_rng(2).integers(0, 32768, (500, 6)).astype(np.int16)
    fit = solvers.fit(Samples(states, states @ Y[:6] + 1e9, range(500)), "ols")
    exact = fit.predict(states)
    chip = fit.quantize()
    assert np.abs(chip.weights).max() == 2**17 - 1
    np.testing.assert_allclose(chip.predict(states), exact, rtol=0, atol=3e-5 * exact.std())


def test_blockwise_metrics_match_scikit_learn():
    accumulator, predicted = ErrorAccumulator(2), Y[::-1]
    for part in np.split(np.arange(5000), [1, 1700]):
        accumulator.add_block(Y[part], predicted[part])
    accumulator.add_block(np.full((3, 2), np.nan), np.zeros((3, 2)))
    results, raw = accumulator.compute_metrics(), {"multioutput": "raw_values"}
    np.testing.assert_allclose(results["nmse"], 1 - metrics.r2_score(Y, predicted, **raw))
    np.testing.assert_allclose(results["mae"], metrics.mean_absolute_error(Y, predicted, **raw))
    np.testing.assert_allclose(
        results["rmse"], metrics.root_mean_squared_error(Y, predicted, **raw)
    )


def test_symbol_decisions_use_paper_thresholds():
    predicted = np.array([2.01, 2.0, 0.01, 0.0, -9.0])
    assert count_symbol_errors(np.array([3, 1, 1, -1, -3]), predicted, (-3, -1, 1, 3)) == 0
    assert count_symbol_errors(np.array([1, 3, 1, 1, -3]), predicted, (-3, -1, 1, 3)) == 3


@pytest.mark.parametrize(
    "options",
    [
        {"solver": "svd"},
        {"solver": "qr", "ridge": 1},
        {"ridge": -1},
        {"ridge": np.nan},
        {"folds": 1},
    ],
    ids=["unknown_solver", "ridge_with_qr", "negative_ridge", "nan_ridge", "one_fold"],
)
def test_fit_rejects_invalid_options(options):
    with pytest.raises(UsageError):
        solvers.fit(SAMPLES, **options)


@pytest.mark.parametrize("in_numpy", [True, False])
def test_chip_outputs_are_exact_at_extreme_values(monkeypatch, in_numpy):
    monkeypatch.setattr("rclab_hw.readout.regression.chip.is_numpy_faster", lambda _: in_numpy)
    states = np.array([[-32768] * 4096, [32767, -3] * 2048], np.int16)
    weights = np.array([[-131071] * 4096, [5, 131071] * 2048], np.int32)
    expected = [
        [(sum(int(x) * int(w) for x, w in zip(row, output, strict=True)) >> 14) - 7
         for output in weights]
        for row in states
    ]  # fmt: skip
    assert compute_chip_outputs(states, weights, np.array([-7, -7], np.int32)).tolist() == expected


@pytest.mark.parametrize("width", [256, 257])
def test_ridge_weights_match_scikit_learn_for_lu_and_cholesky(width):
    rng = np.random.default_rng(width)
    features, targets = rng.normal(size=(400, width)), rng.normal(size=(400, 2))
    weights = solve_ridge_weights(Moments.from_arrays(features, targets), 0.3)
    np.testing.assert_allclose(weights, Ridge(0.3).fit(features, targets).coef_.T, atol=1e-10)
