"""Ridge classification on grey levels: the baseline with no encoding and no reservoir."""

import numpy as np

from rclab_hw.arrays import Array, Bytes, Floats
from rclab_hw.readout.blas import limit_blas_threads
from rclab_hw.readout.classification.classifier import Classifier, encode_classes, validate_ridge
from rclab_hw.support.rows import iterate_slices

_WHITE = 255
_EXACT_ROWS = 256  # The sum of this many byte products is exact in single precision.


class LevelClassifier(Classifier):
    """A linear readout of bytes (records, 1, pixels), each scaled to the range 0 to 1."""

    def compute_scores(self, states: Bytes) -> Floats:
        scores, weights = np.empty((len(states), len(self.classes))), self.weights[0] / _WHITE
        for chunk in iterate_slices(range(len(states))):
            scores[chunk] = states[chunk, 0].astype(float) @ weights + self.intercepts
        return scores


class LevelProblem:
    """A training set with targets of ±1, prepared so that it can be solved for any ridge."""

    def __init__(self, states: Bytes, labels: Array) -> None:
        self._classes, class_indices = encode_classes(labels)
        pixel_count, class_count = states.shape[2], len(self._classes)
        gram, sums = np.zeros((pixel_count, pixel_count)), np.zeros((pixel_count, class_count))
        with limit_blas_threads():
            for chunk in iterate_slices(range(len(states)), _EXACT_ROWS):
                levels = states[chunk, 0].astype(np.float32)
                gram += levels.T @ levels
                sums += levels.T @ (class_indices[chunk, None] == np.arange(class_count)).astype(
                    np.float32
                )
        totals, class_fractions = (
            sums.sum(axis=1) / _WHITE,
            np.bincount(class_indices) / len(states),
        )
        self._level_means, self._target_means = totals / len(states), 2 * class_fractions - 1
        self._gram = gram / _WHITE**2 - np.outer(totals, self._level_means)
        self._targets = 2 * (sums / _WHITE - np.outer(totals, class_fractions))

    def solve_weights(self, ridge: float, *, approximate: bool = False) -> Classifier:
        validate_ridge(ridge)
        with limit_blas_threads():
            weights = np.linalg.solve(self._gram + ridge * np.eye(len(self._gram)), self._targets)
        intercepts = self._target_means - self._level_means @ weights
        return LevelClassifier(self._classes, weights[None], intercepts, ridge)
