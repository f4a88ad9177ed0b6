"""Cross-validated accuracy of readouts on every prefix or suffix of the records.

If L is the Cholesky factor of the features' Gram matrix, the top left of L is the factor for any
prefix of them. So one factor and one triangular solve train the readouts of all prefixes, and with
the samples reversed, those of all suffixes.
"""

import numpy as np
from scipy.linalg import LinAlgError, cholesky, solve_triangular

from rclab_hw.arrays import Array, Bytes, Floats, Ints, Words, pack_bits, pack_words
from rclab_hw.errors import UsageError
from rclab_hw.readout.classification import bits
from rclab_hw.readout.classification.classifier import validate_ridge
from rclab_hw.readout.classification.selection import assign_folds
from rclab_hw.support.progress import Progress, silent
from rclab_hw.support.wording import option

MAX_FEATURES = 20_000
MAX_SCORES = 20_000
"""The limit on samples × classes."""
_BATCH_SIZE = 2048
_PANEL_ROWS = 256


def compute_accuracy_by_length(
    states: Bytes,
    labels: Array,
    ridge: float,
    *,
    folds: int = 5,
    groups: Array | None = None,
    progress: Progress = silent,
) -> Floats:
    """Element n is the mean per-class accuracy of a readout on samples 0 to n.

    Duplicate features are removed. Records with equal `groups` values are in the same fold.
    """
    validate_ridge(ridge)
    classes, class_indices = np.unique(labels, return_inverse=True)
    if len(classes) < 2 or len(classes) * states.shape[1] > MAX_SCORES:
        raise UsageError(
            f"The analysis requires 2 or more classes, and samples × classes up to {MAX_SCORES:,}, "
            f"not {states.shape[1]} × {len(classes)}."
        )
    fold_indices = assign_folds(labels, folds, groups)
    progress("Training every window", 0, folds)
    problem = _PrefixRidgeProblem(states, class_indices)
    is_correct = np.empty((len(labels), states.shape[1]), bool)
    for fold in range(folds):
        is_test = fold_indices == fold
        is_correct[is_test] = problem.predict(is_test, ridge) == class_indices[is_test, None]
        progress("Training every window", fold + 1, folds)
    recalls = [is_correct[class_indices == index].mean(axis=0) for index in range(len(classes))]
    return np.asarray(np.mean(recalls, axis=0))


def compute_accuracy_by_start(
    states: Bytes,
    labels: Array,
    ridge: float,
    *,
    folds: int = 5,
    groups: Array | None = None,
    progress: Progress = silent,
) -> Floats:
    """Element n is the mean per-class accuracy of a readout on sample n and all later ones."""
    return compute_accuracy_by_length(
        states[:, ::-1], labels, ridge, folds=folds, groups=groups, progress=progress
    )[::-1]


class _PrefixRidgeProblem:
    """Coincidence counts over all records, from which each fold subtracts its test records."""

    def __init__(self, states: Bytes, class_indices: Ints) -> None:
        self._rows = states.reshape(len(states), -1)
        self._is_in_class = class_indices == np.arange(class_indices.max() + 1)[:, None]
        columns = bits.transpose_bits(self._rows)
        _, self._feature_indices, _ = bits.find_distinct_columns(columns, len(states))
        if len(self._feature_indices) > MAX_FEATURES:
            raise UsageError(
                f"{len(self._feature_indices):,} distinct features exceed the limit of "
                f"{MAX_FEATURES:,}. Reduce {option('samples')}."
            )
        first_sample = self._feature_indices // (8 * states.shape[2])
        self._is_in_window = first_sample[:, None] <= np.arange(states.shape[1])
        self._counts, self._class_counts = _count_coincidences(
            columns[self._feature_indices], self._is_in_class
        )

    def predict(self, is_test: Array, ridge: float) -> Ints:
        """Train on the other records, and return class indices shaped (test records, windows)."""
        rows = self._rows[is_test]
        columns = bits.transpose_bits(rows)[self._feature_indices]
        weights, intercepts = self._fit_readouts(columns, is_test, ridge)
        predicted_classes = np.empty((len(rows), self._is_in_window.shape[1]), np.int64)
        for start in range(0, len(rows), _BATCH_SIZE):
            batch = predicted_classes[start : start + _BATCH_SIZE]
            packed_features = columns.view(np.uint8)[:, start // 8 :]
            features = np.unpackbits(packed_features, 1, len(batch), "little").astype(np.float32)
            scores = features.T @ weights + intercepts
            batch[:] = scores.reshape(*batch.shape, -1).argmax(axis=2)
        return predicted_classes

    def _fit_readouts(
        self, test_columns: Words, is_test: Array, ridge: float
    ) -> tuple[Array, Array]:
        """Return weights (features, windows × classes) and intercepts, for one-hot targets."""
        counts, class_counts = _count_coincidences(test_columns, self._is_in_class[:, is_test])
        np.subtract(self._counts, counts, out=counts)
        feature_sums = counts.diagonal().astype(np.float64)
        record_count = np.count_nonzero(~is_test)
        class_fractions = self._is_in_class[:, ~is_test].mean(axis=1)

        rounding_error = np.finfo(np.float32).eps * len(feature_sums) ** 0.5 * record_count / 4
        gram = counts if ridge > 100 * rounding_error else counts.astype(np.float64)
        for first_row in range(0, len(feature_sums), _PANEL_ROWS):
            panel = slice(first_row, first_row + _PANEL_ROWS)
            gram[panel, : panel.stop] -= np.outer(
                feature_sums[panel], feature_sums[: panel.stop] / record_count
            )
        gram.flat[:: len(feature_sums) + 1] += ridge
        try:
            upper_factor = cholesky(gram.T, overwrite_a=True, check_finite=False)
        except LinAlgError:
            raise UsageError(
                f"{option('ridge', ridge)} is too small for a stable readout. Increase it."
            ) from None

        training_counts = self._class_counts - class_counts
        targets = (training_counts - np.outer(feature_sums, class_fractions)).astype(gram.dtype)
        forward_solution = solve_triangular(upper_factor, targets, trans="T", check_finite=False)
        # Zeros past a window's last feature stay zeros in the back substitution.
        masked_solution = forward_solution[:, None] * self._is_in_window[:, :, None]
        window_count = masked_solution.shape[1]
        weights = solve_triangular(
            upper_factor,
            masked_solution.reshape(len(feature_sums), window_count * len(class_fractions)),
            check_finite=False,
        )
        intercepts = np.tile(class_fractions, window_count) - feature_sums / record_count @ weights
        return weights.astype(np.float32), intercepts.astype(np.float32)


def _count_coincidences(columns: Words, is_in_class: Array) -> tuple[bits.Counts, bits.Counts]:
    return bits.count_coincidences(columns), bits.count_coincidences(
        columns, pack_words(pack_bits(is_in_class))
    )
