import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.linear_model import RidgeClassifier

from rclab_hw.arrays import pack_bits, pack_words
from rclab_hw.errors import UsageError
from rclab_hw.readout.classification import bits, gram, selection
from rclab_hw.readout.classification.classifier import RidgeProblem
from rclab_hw.readout.classification.scores import Confusion


@given(st.integers(1, 2200), st.integers(1, 20), st.integers(1, 35), st.integers(0, 99))
def test_packed_bit_products_match_numpy(records, width, outputs, seed):
    rng = np.random.default_rng(seed)
    matrix = rng.integers(2, size=(records, 8 * width)).astype(float)
    weights, packed = rng.normal(size=(8 * width, outputs)), pack_bits(matrix > 0)
    columns = bits.transpose_bits(packed)
    assert np.array_equal(columns, pack_words(pack_bits(matrix.T > 0)))
    assert np.array_equal(bits.count_coincidences(columns), matrix.T @ matrix)
    assert np.array_equal(bits.count_coincidences(columns, columns[:5]), matrix.T @ matrix[:, :5])
    assert np.array_equal(bits.transpose_bits(packed, "F"), columns)
    for precision in (np.float32, np.float64):
        product = bits.multiply_bits(pack_words(packed), weights.astype(precision))
        assert np.abs(product - matrix @ weights).max() < 1000 * np.finfo(precision).eps


@pytest.fixture
def schur_sizes(monkeypatch):
    """Force the Schur solver, and record the size of each Schur complement that it solves."""
    solve, sizes = gram._solve_conjugate_gradients, []

    def record_size(operator, targets, *rest):
        if targets.dtype == np.float32:
            sizes.append(len(targets))
        return solve(operator, targets, *rest)

    monkeypatch.setattr(gram, "_LARGE_SIZE", 0)
    monkeypatch.setattr(gram, "_ITERATION_COST", 0)
    monkeypatch.setattr(gram, "_solve_conjugate_gradients", record_size)
    return sizes


@pytest.mark.parametrize("force_schur", [False, True])
@pytest.mark.parametrize("ridge", [1e-3, 2, 30])
@pytest.mark.parametrize("records", [90, 900])
def test_ridge_scores_match_scikit_learn(request, records, ridge, force_schur):
    split = request.getfixturevalue("schur_sizes") if force_schur else []
    rng = np.random.default_rng(0)
    a, b = rng.random((2, records + 50, 48)) < 0.3
    # Constants, duplicates and linear dependencies (a + b = and + or), as in real records.
    features = np.hstack([a, b, a & b, a | b, a, np.ones_like(a), np.zeros_like(a)])
    labels = a[:, :3].sum(axis=1) + rng.integers(2, size=len(a))
    states = pack_bits(features.reshape(len(a), 7, 48))
    classifier = RidgeProblem(states[:records], labels[:records]).solve_weights(ridge)
    reference = RidgeClassifier(ridge).fit(features[:records].astype(float), labels[:records])
    assert classifier.compute_scores(states) == pytest.approx(
        reference.decision_function(features), abs=1e-3 if split else 1e-4
    )
    assert bool(split) == (force_schur and ridge > 1)


@pytest.mark.parametrize(("records", "refinements"), [(2000, 8), (2500, 8), (2000, 0)])
def test_schur_solver_is_accurate_on_highly_correlated_bits(
    schur_sizes, monkeypatch, records, refinements
):
    monkeypatch.setattr(gram, "_MAX_REFINEMENTS", refinements)
    rng = np.random.default_rng(0)
    latents = rng.normal(size=(records + 100, 3))
    features = (rng.random((len(latents), 2304)) < 0.003) ^ (latents[:, :1] > 0)
    labels, states = latents[:records].argmax(axis=1), pack_bits(features[:, None])
    classifier = RidgeProblem(states[:records], labels).solve_weights(2.5)
    reference = RidgeClassifier(2.5).fit(features[:records].astype(float), labels)
    assert classifier.compute_scores(states) == pytest.approx(
        reference.decision_function(features), abs=4e-3
    )
    assert schur_sizes


@pytest.mark.parametrize("records", [300, 1000])
def test_approximate_solver_selects_same_ridge_as_scikit_learn(schur_sizes, records):
    rng = np.random.default_rng(0)
    latents = rng.normal(size=(records + 300, 12))
    features = latents @ rng.normal(size=(12, 512)) + rng.normal(0, 2, (len(latents), 512)) > 0
    labels, validation_mask = latents[:, :4].argmax(axis=1), np.arange(len(latents)) >= records
    targets = np.where(labels[validation_mask, None] == np.arange(4), 1, -1)
    errors = {}
    for ridge in 4.0 ** np.arange(1, 8):
        reference = RidgeClassifier(ridge).fit(features[:records].astype(float), labels[:records])
        errors[ridge] = np.mean(
            (reference.decision_function(features[validation_mask]) - targets) ** 2
        )
    validation = selection.Validation(pack_bits(features[:, None]), labels, [validation_mask])
    assert validation.select_ridge(near=16) == min(errors, key=errors.get)
    assert {r: validation.compute_error(r) for r in errors} == pytest.approx(errors, rel=0.01)
    assert schur_sizes == len(errors) * [min(records, 512) * 3 // 4]


def test_fold_predictions_are_independent_of_fold_labels(schur_sizes, monkeypatch):
    rng = np.random.default_rng(0)
    states = rng.integers(256, size=(1400, 6, 4), dtype=np.uint8)
    labels = (states[:, :3, 0] & 1).sum(axis=1)
    original, fold_indices = selection.assign_folds, np.arange(1400) % 4
    monkeypatch.setattr(
        selection,
        original.__name__,
        lambda y, *rest: fold_indices if len(y) == 1400 else original(y, *rest),
    )
    corrupted = np.where(fold_indices == 0, rng.permutation(labels), labels)
    before, after = (selection.cross_validate(states, y, 4) for y in (labels, corrupted))
    assert np.array_equal(before[fold_indices == 0], after[fold_indices == 0])
    assert not np.array_equal(before, after)


def test_constant_features_predict_majority_class():
    classifier = selection.fit(np.zeros((30, 5, 2), np.uint8), np.array(["a", "b", "b"] * 10))
    assert classifier.predict(np.ones((1, 5, 2), np.uint8)).tolist() == ["b"]


def test_selected_length_ends_at_last_informative_sample():
    rng = np.random.default_rng(0)
    states = rng.integers(256, size=(1500, 100, 1), dtype=np.uint8)
    labels = (states[:, :9, 0] & 1).sum(axis=1) > 4
    assert selection.fit(states, labels).samples == 9


def test_grouped_duplicates_do_not_leak_between_folds():
    rng = np.random.default_rng(0)
    states = rng.integers(256, size=(200, 8, 8), dtype=np.uint8).repeat(4, axis=0)
    labels = rng.integers(2, size=200).repeat(4)
    assert (
        np.mean(selection.cross_validate(states, labels, groups=np.arange(800) // 4) == labels)
        < 0.62
    )
    assert np.mean(selection.cross_validate(states, labels) == labels) > 0.9


def test_confusion_metrics_match_scikit_learn():
    true, predicted = np.random.default_rng(0).choice(4, (2, 200), p=[0.6, 0.2, 0.1, 0.1])
    confusion = Confusion.from_labels(true, predicted)
    assert np.array_equal(confusion.counts, metrics.confusion_matrix(true, predicted))
    assert confusion.accuracy == pytest.approx(metrics.balanced_accuracy_score(true, predicted))
    assert confusion.overall_accuracy == pytest.approx(metrics.accuracy_score(true, predicted))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ridge": 0}, "above 0"),
        ({"samples": 6}, "have 5 samples"),
        ({"folds": 1}, "2 folds or more"),
    ],
    ids=["zero_ridge", "too_many_samples", "one_fold"],
)
def test_cross_validate_rejects_invalid_options(options, message):
    with pytest.raises(UsageError, match=message):
        selection.cross_validate(np.zeros((30, 5, 2), np.uint8), np.arange(30) % 2, **options)


@pytest.mark.parametrize("records", [10, 21, 50])
def test_training_accuracy_reaches_cross_validated_accuracy_on_few_records(records):
    """On few records, zero weights and a constant prediction often minimize the squared error."""
    for seed in range(8):
        rng = np.random.default_rng(seed)
        labels = (np.arange(records) < 0.55 * records + 0.5).astype(int)
        features = (rng.random((records, 1, 16)) < 0.4 + 0.2 * labels[:, None, None]).repeat(4, 2)
        states = pack_bits(features)
        reported = Confusion.from_labels(labels, selection.cross_validate(states, labels)).accuracy
        assert (
            Confusion.from_labels(labels, selection.fit(states, labels).predict(states)).accuracy
            >= reported
        )


def test_cross_validate_accepts_single_record_class():
    labels = (np.arange(10) == 3).astype(int)
    states = pack_bits(labels[:, None, None])
    assert selection.cross_validate(states, labels).tolist() == 10 * [0]
    assert selection.fit(states, labels, ridge=0.1).predict(states).tolist() == labels.tolist()
