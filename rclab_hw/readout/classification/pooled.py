"""Ridge classification of pooled features, with hyperparameters chosen by leave-one-out error.

Features are shaped (records, views, statistics, width). A readout reads one view, such as the
response at one input scale, and some of its statistics: a pooling.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.linalg

from rclab_hw.arrays import Array, Floats, Ints
from rclab_hw.readout.blas import limit_blas_threads
from rclab_hw.readout.classification.classifier import encode_classes, validate_ridge
from rclab_hw.readout.classification.selection import assign_folds
from rclab_hw.support.rows import iterate_slices

Poolings = Mapping[str, Sequence[int]]
"""The statistics that each pooling reads, by its name."""

MAX_VALIDATION_RECORDS = 500
"""Larger sets are subsampled for validation, whose cost is cubic in the number of records."""

_MIN_SAMPLED_CLASSES = 60
_RIDGES_PER_FEATURE = 10 ** np.arange(-4, 1.6, 0.5)
_VARIANCE_FLOOR = 0.3
"""This fraction of the mean variance is added to each, so as not to amplify near-constants."""


@dataclass(frozen=True)
class PooledClassifier:
    """A linear readout with a score near ±1 for each class."""

    classes: Array
    view: int
    pooling: str
    weights: Floats
    """(statistics, width, classes); 0 for the statistics that the pooling excludes."""
    intercepts: Floats
    ridge: float

    def compute_scores(self, features: Array) -> Floats:
        """Return (records, classes) for this view's features (records, statistics, width)."""
        scores = np.empty((len(features), len(self.classes)))
        for chunk in iterate_slices(range(len(features)), 256):
            scores[chunk] = np.tensordot(features[chunk], self.weights, 2) + self.intercepts
        return scores

    def predict(self, features: Array) -> Array:
        predicted_labels: Array = self.classes[self.compute_scores(features).argmax(axis=1)]
        return predicted_labels


class Choice(NamedTuple):
    error: float
    """The mean squared hinge loss of the leave-one-out scores."""
    view: int
    pooling: str
    ridge: float


@limit_blas_threads()
def select_hyperparameters(
    features: Array, labels: Array, poolings: Poolings, ridge: float | None = None
) -> Choice:
    """Return the view, pooling and ridge with the lowest leave-one-out error."""
    targets = _encode_targets(labels)
    statistics = sorted(set().union(*poolings.values()))
    choices = []
    for view in range(features.shape[1]):
        standardized_features = {
            s: _standardize_features(features[:, view, s])[0] for s in statistics
        }
        grams = {s: values @ values.T for s, values in standardized_features.items()}
        for name, pooling in poolings.items():
            gram = np.sum([grams[statistic] for statistic in pooling], axis=0)
            varying_feature_count = max(np.trace(gram) / len(gram), 1)
            ridges = (
                varying_feature_count * _RIDGES_PER_FEATURE if ridge is None else np.array([ridge])
            )
            errors = _compute_leave_one_out_errors(gram, targets, ridges)
            choices.append(Choice(float(errors.min()), view, name, float(ridges[errors.argmin()])))
    return min(choices)


@limit_blas_threads()
def fit(
    features: Array,
    labels: Array,
    poolings: Poolings,
    groups: Array,
    ridge: float | None = None,
    rows: Ints | None = None,
) -> PooledClassifier:
    """Minimise |X W + b - Y|² + ridge |W|², for standardised features X and targets Y of ±1.

    Records with equal `groups` are duplicates and count once, since they would leak into
    leave-one-out validation. If `rows` is provided, only those records are used.
    """
    rows = np.arange(len(labels)) if rows is None else rows
    classes, _ = encode_classes(labels[rows])
    if ridge is not None:
        validate_ridge(ridge)
    rows = rows[find_distinct_rows(labels[rows], groups[rows])]
    validation_rows = rows[
        sample_stratified_rows(labels[rows], min(len(rows), MAX_VALIDATION_RECORDS))
    ]
    _, view, name, ridge = select_hyperparameters(
        features[validation_rows], labels[validation_rows], poolings, ridge
    )
    pooling, targets = list(poolings[name]), _encode_targets(labels[rows])
    values, means, deviations = _standardize_features(features[rows[:, None], view, pooling])
    solution = _solve_ridge(values.reshape(len(values), -1), targets - targets.mean(axis=0), ridge)
    weights = np.zeros((*features.shape[2:], len(classes)))
    weights[pooling] = solution.reshape(*deviations.shape, -1) / deviations[..., None]
    intercepts = targets.mean(axis=0) - np.tensordot(means, weights[pooling], 2)
    return PooledClassifier(classes, view, name, weights, intercepts, ridge)


def predict_held_out(
    features: Array,
    labels: Array,
    poolings: Poolings,
    groups: Array,
    held_out: Array,
    ridge: float | None = None,
) -> Array:
    """Predict the records in the mask `held_out` with a `fit` to the other records."""
    training_rows = np.flatnonzero(~held_out)
    if len(classes := np.unique(labels[training_rows])) == 1:
        return np.repeat(classes, held_out.sum())
    classifier = fit(features, labels, poolings, groups, ridge, training_rows)
    return classifier.predict(features[held_out, classifier.view])


def find_distinct_rows(labels: Array, groups: Array) -> Array:
    """Return the index of the first record of each (group, label) pair."""
    pairs = np.column_stack([groups, np.unique(labels, return_inverse=True)[1]])
    return np.sort(np.unique(pairs, axis=0, return_index=True)[1])


def sample_stratified_rows(labels: Array, count: int) -> Array:
    """Return the indices of a stratified sample of `count` rows.

    With very many classes, only some are sampled, because a single row of a class cannot be
    validated.
    """
    class_ends = np.unique(labels, return_counts=True)[1].cumsum()
    class_count = max(_MIN_SAMPLED_CLASSES, class_ends.searchsorted(count) + 1)
    rows_by_class = assign_folds(labels, len(labels)).argsort()[: class_ends[:class_count][-1]]
    return np.sort(rows_by_class[np.arange(count) * len(rows_by_class) // count])


def _encode_targets(labels: Array) -> Floats:
    return np.where(labels[:, None] == np.unique(labels), 1.0, -1.0)


def _standardize_features(features: Array) -> tuple[Floats, Floats, Floats]:
    """Return the standardized features, means and deviations. The last axis shares a floor."""
    means = features.mean(axis=0, dtype=float)
    values = features - means
    variances = np.einsum("i...,i...->...", values, values) / len(values)
    variances += _VARIANCE_FLOOR * variances.mean(axis=-1, keepdims=True)
    deviations = np.sqrt(np.where(variances > 0, variances, 1))
    values /= deviations
    return values, means, deviations


def _compute_leave_one_out_errors(gram: Floats, targets: Floats, ridges: Floats) -> Floats:
    """Return the error for each ridge. A leave-one-out residual is residual / (1 - leverage)."""
    eigenvalues, vectors = np.linalg.eigh(gram)
    projected_targets = vectors.T @ (targets - targets.mean(axis=0))
    shrinkage = ridges[:, None] / (eigenvalues.clip(0) + ridges[:, None])
    residuals = vectors @ (shrinkage[:, :, None] * projected_targets)
    one_minus_leverage = (shrinkage @ (vectors**2).T - 1 / len(gram)).clip(1e-12)
    scores = targets - residuals / one_minus_leverage[:, :, None]
    return np.asarray(np.mean((1 - scores * targets).clip(0) ** 2, axis=(1, 2)))


def _solve_ridge(values: Floats, targets: Floats, ridge: float) -> Floats:
    """Solve the primal or the dual form, whichever has the smaller Gram matrix."""
    is_wide = values.shape[1] > len(values)
    gram = values @ values.T if is_wide else values.T @ values
    gram.flat[:: len(gram) + 1] += max(
        ridge, 1e-14 * np.trace(gram)
    )  # A smaller ridge rounds away.
    factor = scipy.linalg.cho_factor(gram, overwrite_a=True)
    solution: Floats = scipy.linalg.cho_solve(factor, targets if is_wide else values.T @ targets)
    return values.T @ solution if is_wide else solution
