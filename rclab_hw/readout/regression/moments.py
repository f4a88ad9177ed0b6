"""The sufficient statistics of a linear fit, accumulated in constant memory."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import islice, pairwise
from typing import Self

import numpy as np

from rclab_hw.arrays import Array, Floats, Ints
from rclab_hw.support.kernels import run_in_parallel
from rclab_hw.support.rows import Rows, iterate_slices

_BLOCK_ROWS = 1024
_BLOCKS_PER_BATCH = 10
_MIN_THREADED_PRODUCTS = 4e8


@dataclass(frozen=True)
class Linear:
    """targets = features @ weights + intercepts"""

    weights: Floats
    """(features, targets)"""
    intercepts: Floats

    @property
    def is_zero(self) -> bool:
        return not (self.weights.any() or self.intercepts.any())

    def predict(self, features: Array) -> Floats:
        return np.asarray(features @ self.weights + self.intercepts)


@dataclass(frozen=True)
class Samples:
    """Rows `span` of `features` (steps, features) and of `targets` (steps, targets).

    A row with a target of NaN is excluded.
    """

    features: Rows
    targets: Rows
    span: range

    def iterate_blocks(self) -> Iterator[tuple[Array, Array]]:
        for rows in iterate_slices(self.span, _BLOCK_ROWS):
            targets = self.targets[rows]
            is_observed = np.isfinite(targets).all(axis=1)
            if is_observed.all():
                yield self.features[rows], targets
            elif is_observed.any():
                yield self.features[rows][is_observed], targets[is_observed]

    def compute_fold_moments(self, folds: int) -> list["Moments"]:
        """Return the moments of contiguous folds. Shuffled folds would leak through
        autocorrelation.
        """
        edges = np.linspace(self.span.start, self.span.stop, folds + 1).astype(int)
        fold_blocks = (
            replace(self, span=range(*ends))._iterate_block_moments() for ends in pairwise(edges)
        )
        return [
            reduce(Moments.merge_with, blocks, first_block)
            for blocks in fold_blocks
            if (first_block := next(blocks, None))
        ]

    def compute_moments(self) -> "Moments":
        return Moments.merge_all(self._iterate_block_moments())

    def _iterate_block_moments(self) -> Iterator["Moments"]:
        blocks = self.iterate_blocks()
        while batch := list(islice(blocks, _BLOCKS_PER_BATCH)):
            yield from _compute_block_moments(batch)


@dataclass(frozen=True)
class Moments:
    """The means and centred sums of products of the columns [features, targets]."""

    width: int
    count: float
    means: Floats
    products: Floats

    @classmethod
    def from_arrays(
        cls, features: Array, targets: Array, row_weights: Floats | None = None
    ) -> Self:
        table = np.concatenate([features, targets], axis=1, dtype=np.float64)
        weights = np.ones(len(table)) if row_weights is None else row_weights
        count = weights.sum()
        table -= (means := weights @ table / count)
        if row_weights is not None:
            table *= np.sqrt(row_weights)[:, None]
        return cls(features.shape[1], count, means, table.T @ table)

    @staticmethod
    def merge_all(parts: Iterable["Moments"]) -> "Moments":
        return reduce(Moments.merge_with, parts)

    def merge_with(self, other: "Moments") -> "Moments":
        count, shift = self.count + other.count, other.means - self.means
        products = np.outer(shift, shift * (self.count * other.count / count))
        products += self.products
        products += other.products
        return Moments(self.width, count, self.means + shift * (other.count / count), products)

    def subtract_part(self, part: "Moments") -> "Moments":
        """Return the moments with the rows of `part` removed: the inverse of `merge_with`."""
        return self.merge_with(Moments(part.width, -part.count, part.means, -part.products))

    def transform_features(self, to_features: Floats, to_known: Floats) -> "Moments":
        """Return the moments of `features @ to_features` and `targets - features @ to_known`."""
        target_count = to_known.shape[1]
        zeros = np.zeros((target_count, to_features.shape[1]))
        mapping = np.block([[to_features, -to_known], [zeros, np.eye(target_count)]])
        products = mapping.T @ self.products @ mapping
        return Moments(to_features.shape[1], self.count, self.means @ mapping, products)

    def select_features(self, indices: Ints, scales: Floats) -> "Moments":
        """Return the moments of `features[:, indices] * scales` and the same targets."""
        column_indices = np.r_[indices, self.width : len(self.means)]
        factors = np.r_[scales, np.ones(len(self.means) - self.width)]
        products = self.products[np.ix_(column_indices, column_indices)] * np.outer(
            factors, factors
        )
        return Moments(len(indices), self.count, self.means[column_indices] * factors, products)

    @property
    def feature_means(self) -> Floats:
        return self.means[: self.width]

    @property
    def gram(self) -> Floats:
        return self.products[: self.width, : self.width]

    @property
    def cross(self) -> Floats:
        return self.products[: self.width, self.width :]

    @property
    def target_squares(self) -> Floats:
        return self.products.diagonal()[self.width :]

    def fit_intercepts(self, weights: Floats) -> Linear:
        """Return the fit with `weights` whose residuals have zero mean."""
        return Linear(weights, self.means[self.width :] - self.feature_means @ weights)

    def compute_squared_errors(self, fit: Linear) -> Floats:
        """Return the sum of squared errors of `fit` over these rows, for each target."""
        offsets = fit.predict(self.feature_means) - self.means[self.width :]
        squared_error_delta = (fit.weights * (self.gram @ fit.weights - 2 * self.cross)).sum(axis=0)
        return np.asarray(
            np.abs(self.target_squares + squared_error_delta) + self.count * offsets**2
        )


def _compute_block_moments(blocks: Sequence[tuple[Array, Array]]) -> list[Moments]:
    if sum(features.size * features.shape[1] for features, _ in blocks) < _MIN_THREADED_PRODUCTS:
        return [Moments.from_arrays(*block) for block in blocks]
    results: dict[int, Moments] = {}
    run_in_parallel(
        lambda i: results.setdefault(i, Moments.from_arrays(*blocks[i])), range(len(blocks))
    )
    return [results[i] for i in range(len(blocks))]
