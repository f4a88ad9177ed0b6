"""Ensembles of reservoirs. Members are selected on validation records and scored on test ones."""

from dataclasses import dataclass

import numpy as np

from rclab_hw.arrays import Array, Floats, Ints
from rclab_hw.readout.classification.scores import Confusion


@dataclass(frozen=True)
class MemberScores:
    """Each member's scores (members, records, classes), and each record's class as an index."""

    scores: Floats
    class_indices: Ints

    def compute_accuracy(self, scores: Array) -> float:
        return Confusion.from_labels(self.class_indices, scores.argmax(axis=1)).accuracy


def score_majority_vote(validation: MemberScores, test: MemberScores) -> Floats:
    """Element n is the accuracy of a vote by the n + 1 best members. Summed scores break ties."""
    ranking = np.argsort(
        [-validation.compute_accuracy(scores) for scores in validation.scores], kind="stable"
    )
    votes, score_sums, accuracies = np.zeros(test.scores.shape[1:]), 0.0, []
    for scores in test.scores[ranking]:
        votes[np.arange(len(votes)), scores.argmax(axis=1)] += 1
        score_sums = score_sums + scores
        has_most_votes = votes == votes.max(axis=1, keepdims=True)
        accuracies.append(test.compute_accuracy(np.where(has_most_votes, score_sums, -np.inf)))
    return np.array(accuracies)


def score_best_per_class(validation: MemberScores, test: MemberScores) -> Floats:
    """Element n is the accuracy when each class is scored by the best of n + 1 members for it."""
    classes = np.arange(test.scores.shape[2])
    targets = np.where(validation.class_indices[:, None] == classes, 1, -1)
    errors = ((validation.scores - targets) ** 2).mean(axis=1)
    return np.array(
        [
            test.compute_accuracy(test.scores[members, :, classes].T)
            for members in _select_best_members(-errors)
        ]
    )


def score_best_per_class_oracle(validation: MemberScores, test: MemberScores) -> Floats:
    """Like `score_best_per_class`, but the true class selects the member, as in the paper."""
    validation_recalls, test_recalls = _compute_recalls(validation), _compute_recalls(test)
    classes = np.arange(test_recalls.shape[1])
    return np.array(
        [
            np.nanmean(test_recalls[members, classes])
            for members in _select_best_members(validation_recalls)
        ]
    )


def _compute_recalls(member_scores: MemberScores) -> Floats:
    """Return recalls shaped (members, classes), with NaN for a class that has no records."""
    is_in_class = member_scores.class_indices[:, None] == np.arange(member_scores.scores.shape[2])
    is_correct = member_scores.scores.argmax(axis=2) == member_scores.class_indices
    with np.errstate(invalid="ignore"):
        return np.asarray(is_correct.astype(float) @ is_in_class / is_in_class.sum(axis=0))


def _select_best_members(class_scores: Floats) -> list[Ints]:
    """Add members greedily. Return the best member for each class after each addition."""
    class_scores = np.nan_to_num(class_scores)
    selections = [np.full(class_scores.shape[1], class_scores.sum(axis=1).argmax())]
    while len(selections) < len(class_scores):
        best_scores = class_scores[selections[-1], np.arange(class_scores.shape[1])]
        new_member = np.maximum(class_scores, best_scores).sum(axis=1).argmax()
        selections.append(
            np.where(class_scores[new_member] > best_scores, new_member, selections[-1])
        )
    return selections
