"""Selects the ridge and record length on validation data, and cross-validates classifiers."""

from collections.abc import Callable
from math import ceil, log
from typing import NamedTuple, Protocol

import numpy as np

from rclab_hw.arrays import Array, Bytes, Ints
from rclab_hw.errors import UsageError
from rclab_hw.readout.classification.classifier import (
    MAX_FEATURES,
    Classifier,
    RidgeProblem,
    encode_classes,
)
from rclab_hw.readout.classification.scores import compute_balanced_accuracy
from rclab_hw.support.progress import Progress, silent

_VALIDATION_FOLDS = 5
_MIN_VALIDATION_INPUTS = 200
"""If one fold has fewer inputs than this, further folds are also validated."""
_RIDGE_STEP = 4.0
_RIDGE_POWERS = range(-5, 11)
_MIN_RELATIVE_GAIN = 0.005


class Problem(Protocol):
    """A training set that can be solved for any ridge. `approximate` suffices to rank ridges."""

    def solve_weights(self, ridge: float, *, approximate: bool = False) -> Classifier: ...


MakeProblem = Callable[[Bytes, Array], Problem]


def assign_folds(labels: Array, folds: int, groups: Array | None = None) -> Ints:
    """Return each record's stratified fold index. Records with equal `groups` share a fold."""
    groups = np.arange(len(labels)) if groups is None else groups
    _, first_rows, group_indices = np.unique(groups, return_index=True, return_inverse=True)
    if folds < 2:
        raise UsageError(f"Cross-validation requires 2 folds or more, not {folds}.")
    if folds > len(first_rows):
        raise UsageError(
            f"{len(first_rows)} distinct inputs are too few for {folds} folds. Record more inputs."
        )
    shuffled_groups = np.argsort(first_rows)[np.random.default_rng(0).permutation(len(first_rows))]
    groups_by_class = shuffled_groups[
        np.argsort(labels[first_rows][shuffled_groups], kind="stable")
    ]
    fold_indices = np.empty(len(first_rows), np.int64)
    fold_indices[groups_by_class] = np.arange(len(first_rows)) % folds
    return fold_indices[group_indices]


def fit(
    states: Bytes,
    labels: Array,
    *,
    ridge: float | None = None,
    samples: int | range | None = None,
    groups: Array | None = None,
    distorted: Array | None = None,
    problem: MakeProblem = RidgeProblem,
    progress: Progress = silent,
) -> Classifier:
    """Train on packed `states` (records, samples, bytes).

    If `ridge` is None, it is selected on a validation split of these records. So is `samples`, if
    it is a range or None. `groups` is as for `assign_folds`. Records in the mask `distorted` are
    augmented copies, which are used for training but never for validation.
    """
    lengths = _list_candidate_lengths(samples, states)
    if len(states) != len(labels):
        raise UsageError(f"There are {len(states)} records but {len(labels)} labels.")
    encode_classes(labels)
    if ridge is not None and len(lengths) == 1:
        full_problem = problem(states[:, : lengths[0]], labels)
        del states  # In cross-validation this is a copy, and the solver requires the memory.
        return full_problem.solve_weights(ridge)
    validation_masks = _create_validation_masks(
        labels, np.arange(len(labels)) if groups is None else groups
    )
    is_scored = True if distorted is None else ~distorted
    samples, selected_ridge = _select_hyperparameters(
        states, labels, lengths, ridge, validation_masks, problem, is_scored, progress
    )
    full_problem = problem(states[:, :samples], labels)
    classifier = full_problem.solve_weights(selected_ridge)
    # With few records, reduce the ridge rather than accept a constant classifier.
    while ridge is None and len(validation_masks) > 1 and _is_one_class(classifier.predict(states)):
        if (selected_ridge := selected_ridge / _RIDGE_STEP) < _RIDGE_STEP ** _RIDGE_POWERS[0]:
            break
        classifier = full_problem.solve_weights(selected_ridge)
    return classifier


def cross_validate(
    states: Bytes,
    labels: Array,
    folds: int = 5,
    *,
    ridge: float | None = None,
    samples: int | range | None = None,
    groups: Array | None = None,
    distorted: Array | None = None,
    problem: MakeProblem = RidgeProblem,
    progress: Progress = silent,
) -> Array:
    """Predict each record with a readout that was trained and selected without its group."""
    encode_classes(labels)
    fold_indices, predicted_labels = assign_folds(labels, folds, groups), np.empty_like(labels)
    max_length = _list_candidate_lengths(samples, states)[-1]
    for fold in range(folds):

        def report_progress(*_: object, completed_count: int = fold) -> None:
            progress("Cross-validating", completed_count, folds)

        report_progress()
        is_held_out = fold_indices == fold
        if _is_one_class(labels[~is_held_out]):
            predicted_labels[is_held_out] = labels[~is_held_out][0]
            continue
        classifier = fit(
            states[~is_held_out, :max_length],
            labels[~is_held_out],
            ridge=ridge,
            samples=samples,
            groups=None if groups is None else groups[~is_held_out],
            distorted=None if distorted is None else distorted[~is_held_out],
            problem=problem,
            progress=report_progress,
        )
        predicted_labels[is_held_out] = classifier.predict(
            states[is_held_out, : classifier.samples]
        )
    progress("Cross-validating", folds, folds)
    return predicted_labels


def get_feasible_lengths(shortest: int, longest: int, word_bytes: int) -> range:
    """Return the record lengths from `shortest` to `longest` that fit within MAX_FEATURES."""
    longest = min(longest, max(1, MAX_FEATURES // (8 * word_bytes)))
    return range(min(shortest, longest), longest + 1)


def _list_candidate_lengths(samples: int | range | None, states: Bytes) -> list[int]:
    recorded_count = states.shape[1]
    if samples is None:
        samples = get_feasible_lengths(4, recorded_count, states.shape[2])
    min_length, max_length = (
        (samples[0], samples[-1]) if isinstance(samples, range) else (samples, samples)
    )
    if not 1 <= min_length <= max_length <= recorded_count:
        raise UsageError(
            f"The records have {recorded_count} samples, so {max_length} cannot be used."
        )
    lengths = [min_length]
    while lengths[-1] < max_length:
        lengths.append(min(max_length, round(1.5 * lengths[-1])))
    return lengths


def _is_one_class(labels: Array) -> bool:
    return bool((labels == labels[0]).all())


def _create_validation_masks(labels: Array, groups: Array) -> list[Array]:
    """Return a mask of held-out records per fold. Each leaves at least two training classes."""
    input_count = len(np.unique(groups))
    fold_indices = assign_folds(labels, min(_VALIDATION_FOLDS, max(input_count, 2)), groups)
    masks = (fold_indices == fold for fold in range(fold_indices.max() + 1))
    usable_masks = [mask for mask in masks if not _is_one_class(labels[~mask])]
    return usable_masks[: ceil(_MIN_VALIDATION_INPUTS * _VALIDATION_FOLDS / input_count)]


class _Score(NamedTuple):
    squared_error: float
    accuracy: float


def _select_hyperparameters(
    states: Bytes,
    labels: Array,
    lengths: list[int],
    ridge: float | None,
    validation_masks: list[Array],
    problem: MakeProblem,
    is_scored: Array | bool,
    progress: Progress,
) -> tuple[int, float]:
    """Return (length, ridge). Lengths increase until two in a row bring no improvement.

    The ridge is searched locally at each length. The criterion is the squared error, which is less
    noisy than accuracy.
    """
    power = round(log(lengths[0] * states.shape[2], _RIDGE_STEP))  # Usually near the optimum.
    current_ridge = _RIDGE_STEP**power if ridge is None else ridge
    best_error, best_candidate = np.inf, (lengths[0], current_ridge)
    if not validation_masks:
        return best_candidate
    scores: dict[tuple[int, float], _Score] = {}
    for index, length in enumerate(lengths):
        progress("Choosing the readout", index, len(lengths))
        validation = Validation(states[:, :length], labels, validation_masks, problem, is_scored)
        if ridge is None:
            current_ridge = validation.select_ridge(near=current_ridge)
        error = validation.compute_error(current_ridge)
        scores |= {(length, value): score for value, score in validation.scores.items()}
        del validation  # Its matrix may be gigabytes.
        if error < best_error * (1 - _MIN_RELATIVE_GAIN):
            best_error, best_candidate = error, (length, current_ridge)
        elif index - lengths.index(best_candidate[0]) == 2:
            break
    progress("Choosing the readout", len(lengths), len(lengths))
    validation_count = int(np.sum(np.array(validation_masks) & is_scored))
    return (
        _apply_accuracy_floor(best_candidate, scores, validation_count)
        if len(validation_masks) > 1
        else best_candidate
    )


def _apply_accuracy_floor(
    best_candidate: tuple[int, float],
    scores: dict[tuple[int, float], _Score],
    validation_count: int,
) -> tuple[int, float]:
    """Return `best_candidate`, unless its accuracy is over one standard error below the maximum.

    On few records, the lowest squared error may come from weights so small that the classifier
    always predicts the majority class.
    """
    max_accuracy = max(score.accuracy for score in scores.values())
    min_accuracy = max_accuracy - (max_accuracy * (1 - max_accuracy) / validation_count) ** 0.5
    accurate_candidates = [
        candidate for candidate, score in scores.items() if score.accuracy >= min_accuracy
    ]
    return (
        best_candidate
        if best_candidate in accurate_candidates
        else min(accurate_candidates, key=lambda c: scores[c].squared_error)
    )


class Validation:
    """Trains one readout per mask in `validation_masks`, and scores it on the masked records."""

    def __init__(
        self,
        states: Bytes,
        labels: Array,
        validation_masks: list[Array],
        problem: MakeProblem = RidgeProblem,
        scored: Array | bool = True,
    ) -> None:
        self._folds = [
            (problem(states[~m], labels[~m]), states[m & scored]) for m in validation_masks
        ]
        self._labels = [labels[mask & scored] for mask in validation_masks]
        self.scores: dict[float, _Score] = {}

    def compute_error(self, ridge: float) -> float:
        if ridge not in self.scores:
            errors, predicted_labels = [], []
            for (problem, states), labels in zip(self._folds, self._labels, strict=True):
                classifier = problem.solve_weights(ridge, approximate=True)
                scores = classifier.compute_scores(states)
                targets = np.where(labels[:, None] == classifier.classes, 1, -1)
                errors.append(np.mean((scores - targets) ** 2, axis=1))
                predicted_labels.append(classifier.classes[scores.argmax(axis=1)])
            accuracy = compute_balanced_accuracy(
                np.concatenate(self._labels), np.concatenate(predicted_labels)
            )
            self.scores[ridge] = _Score(float(np.concatenate(errors).mean()), accuracy)
        return self.scores[ridge].squared_error

    def select_ridge(self, near: float) -> float:
        """Return the local minimum among powers of 4, starting from the one nearest to `near`."""
        power = round(log(near, _RIDGE_STEP))
        for step in (-1, 1):
            while power + step in _RIDGE_POWERS and (
                self.compute_error(_RIDGE_STEP ** (power + step))
                < self.compute_error(_RIDGE_STEP**power)
            ):
                power += step
        return _RIDGE_STEP**power
