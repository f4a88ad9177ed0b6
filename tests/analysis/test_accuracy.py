import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from rclab_hw.analysis import ensembles
from rclab_hw.analysis.memory import fit_memory
from rclab_hw.analysis.windows import compute_accuracy_by_length, compute_accuracy_by_start
from rclab_hw.arrays import pack_bits
from rclab_hw.errors import UsageError
from rclab_hw.readout.classification.selection import assign_folds


def create_noisy_records(record_count, node_count=11, sample_count=6):
    rng = np.random.default_rng(1)
    labels = rng.choice([3, 5, 9], record_count, p=[0.5, 0.3, 0.2])
    probabilities = rng.uniform(0.35, 0.65, (10, sample_count, node_count))
    return rng.random((record_count, sample_count, node_count)) < probabilities[labels], labels


def score_with_scikit_learn(bits, labels, ridge):
    folds = PredefinedSplit(assign_folds(labels, 3))
    features = bits.reshape(len(bits), -1).astype(float)
    predicted = cross_val_predict(RidgeClassifier(ridge), features, labels, cv=folds)
    return balanced_accuracy_score(labels, predicted)


@pytest.mark.parametrize(("record_count", "ridge"), [(400, 1e-3), (400, 50), (45, 3), (6500, 1)])
def test_prefix_and_suffix_accuracies_match_scikit_learn(record_count, ridge):
    bits, labels = create_noisy_records(record_count)
    prefixes = compute_accuracy_by_length(pack_bits(bits), labels, ridge, folds=3)
    suffixes = compute_accuracy_by_start(pack_bits(bits), labels, ridge, folds=3)
    for index in range(6):
        assert prefixes[index] == pytest.approx(
            score_with_scikit_learn(bits[:, : index + 1], labels, ridge), abs=4e-4
        )
        assert suffixes[index] == pytest.approx(
            score_with_scikit_learn(bits[:, index:], labels, ridge), abs=4e-4
        )


def test_suffix_windows_keep_features_that_duplicate_earlier_samples():
    bits, labels = create_noisy_records(400)
    bits[:, 3:], bits[:, :, 0] = bits[:, 2:3], True
    suffixes = compute_accuracy_by_start(pack_bits(bits), labels, 1e-3, folds=3)
    assert suffixes[2:] == pytest.approx([score_with_scikit_learn(bits[:, 5:], labels, 1e-3)] * 4)


def test_all_zero_states_score_chance_level():
    labels = np.arange(40) % 4
    assert (
        compute_accuracy_by_start(np.zeros((40, 3, 2), np.uint8), labels, 1).tolist() == [0.25] * 3
    )
    with pytest.raises(UsageError, match="ridge"):
        compute_accuracy_by_start(np.zeros((40, 3, 2), np.uint8), labels, 0)


def test_fit_memory_recovers_known_parameters():
    start = np.arange(70.0)
    gaussian = 0.8 * np.exp(-((start / 9) ** 2))
    coefficient = gaussian[8] * 8**1.5
    fit = fit_memory(
        0.1 + np.where(start <= 8, gaussian, coefficient * start.clip(1) ** -1.5), chance_level=0.1
    )
    assert (fit.knee, fit.sigma, fit.alpha) == pytest.approx((8, 9, 1.5), rel=1e-4)
    assert fit.long_term == pytest.approx((100 * coefficient) ** (1 / 1.5), rel=1e-3)
    assert fit.evaluate_power_law(np.array([fit.long_term])) == pytest.approx(0.11)


def test_fit_memory_handles_constant_curves():
    assert fit_memory(np.full(70, 0.8), 0.1).long_term > 1e6
    assert np.isnan(fit_memory(np.full(70, 0.1), 0.1).sigma)


def create_member_scores(*members, class_indices):
    return ensembles.MemberScores(
        np.array([2 * np.eye(3)[list(predictions)] - 1 for predictions in members]),
        np.array(class_indices),
    )


def test_majority_vote_ranks_on_validation_and_scores_on_test():
    class_indices = [0, 1, 2]
    validation = create_member_scores([1, 0, 2], [0, 1, 2], [0, 1, 0], class_indices=class_indices)
    test = create_member_scores([0, 1, 2], [1, 1, 2], [0, 1, 2], class_indices=class_indices)
    test.scores[1] *= 0.5  # The member with lower scores loses a tie.
    assert ensembles.score_majority_vote(validation, test) == pytest.approx([2 / 3, 1, 1])


def test_best_per_class_selects_a_member_for_each_class():
    members = create_member_scores([0, 1, 2], [0, 1, 2], class_indices=[0, 1, 2])
    members.scores[0, :, 2], members.scores[1, :, :2] = -2, -2
    assert ensembles.score_best_per_class(members, members) == pytest.approx([2 / 3, 1])
    assert ensembles.score_best_per_class_oracle(members, members) == pytest.approx([2 / 3, 1])
    swapped = ensembles.MemberScores(members.scores[::-1], members.class_indices)
    assert ensembles.score_best_per_class_oracle(members, swapped) == pytest.approx([1 / 3, 0])
