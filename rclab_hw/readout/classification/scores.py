"""Classification metrics."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rclab_hw.arrays import Array, Floats, Ints
from rclab_hw.errors import UsageError

MAX_TABULATED_CLASSES = 2000


def compute_balanced_accuracy(true: Array, predicted: Array) -> float:
    """Return `Confusion.accuracy` without building the matrix, so for any number of classes."""
    _, class_indices, sizes = np.unique(true, return_inverse=True, return_counts=True)
    return float(np.mean(np.bincount(class_indices, true == predicted) / sizes))


@dataclass(frozen=True)
class Confusion:
    """counts[i][j]: the number of records of true class i that were predicted as class j."""

    classes: Array
    counts: Ints

    @classmethod
    def from_labels(cls, true: Array, predicted: Array) -> Self:
        classes, index = np.unique(np.concatenate([true, predicted]), return_inverse=True)
        if len(classes) > MAX_TABULATED_CLASSES:
            raise UsageError(
                f"{len(classes):,} classes are too many to tabulate. Check the labels."
            )
        cells = index[: len(true)] * len(classes) + index[len(true) :]
        counts = np.bincount(cells, minlength=len(classes) ** 2)
        return cls(classes, counts.reshape(len(classes), -1))

    @property
    def class_accuracies(self) -> Floats:
        """The recall of each class; NaN for a class with no records."""
        with np.errstate(invalid="ignore"):
            return np.asarray(self.counts.diagonal() / self.counts.sum(axis=1))

    @property
    def accuracy(self) -> float:
        """The balanced accuracy (mean recall): the Boolean paper's P."""
        return float(np.nanmean(self.class_accuracies))

    @property
    def overall_accuracy(self) -> float:
        """The fraction of all records that are classified correctly."""
        return float(self.counts.trace() / self.counts.sum())
