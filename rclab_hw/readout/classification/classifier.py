"""Ridge classification on packed bits, with targets of ±1 and an unpenalised intercept."""

from dataclasses import dataclass

import numpy as np

from rclab_hw.arrays import Array, Bytes, Floats, Ints, pack_bits, pack_words
from rclab_hw.errors import UsageError
from rclab_hw.readout.classification import bits
from rclab_hw.readout.classification.gram import CentredBits, create_solver

MAX_FEATURES = 40_000
"""The limit on min(features, records). A small ridge requires two such square matrices (13 GB)."""
MAX_CLASSES = 1000


@dataclass(frozen=True)
class Classifier:
    """A linear readout of the first samples of packed records (records, samples, bytes)."""

    classes: Array
    weights: Floats
    """(samples, 8 × bytes, classes)"""
    intercepts: Floats
    ridge: float

    @property
    def samples(self) -> int:
        return len(self.weights)

    def compute_scores(self, states: Bytes) -> Floats:
        """Return scores (records, classes): near 1 for a record's class, and near -1 otherwise."""
        if states.shape[1] < self.samples or 8 * states.shape[2] != self.weights.shape[1]:
            raise UsageError(
                f"The readout requires {self.samples} samples of {self.weights.shape[1] // 8} "
                f"bytes, and the records have {states.shape[1]} of {states.shape[2]}."
            )
        rows = states[:, : self.samples].reshape(len(states), self.weights[..., 0].size // 8)
        weights = self.weights.reshape(-1, len(self.classes)).astype(np.float64, copy=False)
        return bits.multiply_bits(pack_words(rows), weights) + self.intercepts

    def predict(self, states: Bytes) -> Array:
        return np.asarray(self.classes[self.compute_scores(states).argmax(axis=1)])


class RidgeProblem:
    """A training set, prepared so that it can be solved for any ridge.

    Constant features are dropped, and duplicate features are solved for once, with their combined
    penalty. Neither changes the solution. With fewer records than remaining features, the dual form
    is solved, which has one unknown per record.
    """

    def __init__(self, states: Bytes, labels: Array) -> None:
        self._classes, class_indices = encode_classes(labels)
        self._samples, rows = states.shape[1], states.reshape(len(states), -1)
        record_count, is_in_class = (
            len(rows),
            class_indices == np.arange(len(self._classes))[:, None],
        )
        if record_count > bits.MAX_COUNT:
            raise UsageError(
                f"Training supports at most {bits.MAX_COUNT:,} records, not {record_count:,}."
            )
        columns = bits.transpose_bits(rows)
        set_counts = bits.count_ones(columns)
        self._feature_means, self._target_means = (
            set_counts / record_count,
            2 * is_in_class.mean(axis=1) - 1,
        )
        self._varying, unique_columns, self._copy_of = bits.find_distinct_columns(
            columns, record_count
        )
        if min(record_count, len(unique_columns)) > MAX_FEATURES:
            raise UsageError(
                f"{len(unique_columns):,} distinct features on {record_count:,} records exceeds "
                f"the limit of {MAX_FEATURES:,} for the smaller of the two. Use fewer samples."
            )

        self._dual = None
        if record_count < len(unique_columns):
            self._dual = matrix = CentredBits(
                pack_words(rows), np.ones(record_count), self._feature_means
            )
            self._targets = 2.0 * is_in_class.T - 1 - self._target_means
        else:
            matrix = CentredBits(
                columns[unique_columns], self._feature_means[unique_columns], np.ones(record_count)
            )
            class_counts = bits.count_coincidences(matrix.rows, pack_words(pack_bits(is_in_class)))
            self._targets = 2 * (
                class_counts - np.outer(set_counts[unique_columns], is_in_class.mean(axis=1))
            )
        del columns
        self._solver = create_solver(matrix, len(self._classes))

    def solve_weights(self, ridge: float, *, approximate: bool = False) -> Classifier:
        validate_ridge(ridge)
        weights = np.zeros((len(self._feature_means), len(self._classes)))
        if self._dual is not None:
            penalties = np.full(len(self._targets), float(ridge))
            duals = self._solver.solve_weights(penalties, self._targets, approximate=approximate)
            weights[:] = self._dual.multiply_transposed(duals)
        elif len(self._varying):
            copy_counts = np.bincount(self._copy_of)
            merged_weights = self._solver.solve_weights(
                ridge / copy_counts, self._targets, approximate=approximate
            )
            weights[self._varying] = (merged_weights / copy_counts[:, None])[self._copy_of]
        intercepts = self._target_means - self._feature_means @ weights
        weights_by_sample = weights.reshape(self._samples, -1, len(self._classes))
        return Classifier(self._classes, weights_by_sample, intercepts, ridge)


def encode_classes(labels: Array) -> tuple[Array, Ints]:
    """Return the sorted classes, and each label's index among them."""
    classes, class_indices = np.unique(labels, return_inverse=True)
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise UsageError(
            f"Training requires 2 to {MAX_CLASSES} classes, and the labels have {len(classes):,}. "
            "Check the labels."
        )
    return classes, class_indices


def validate_ridge(ridge: float) -> None:
    if not 0 < ridge < np.inf:
        raise UsageError(f"The ridge must be a number above 0, not {ridge}.")
