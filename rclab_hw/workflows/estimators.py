"""scikit-learn estimators: `make_pipeline(BooleanReservoir(), BitRidgeClassifier())`."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from rclab_hw.arrays import Array, Bytes, Floats
from rclab_hw.data.images import ImageDataset
from rclab_hw.device.connection import connect
from rclab_hw.errors import UsageError
from rclab_hw.preprocessing.images import ImageRecords
from rclab_hw.readout.classification import selection
from rclab_hw.reservoirs.boolean.design import BooleanDesign
from rclab_hw.reservoirs.boolean.networks import random_network


class BooleanReservoir(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns images into a board's packed records. The default design is the paper's."""

    def __init__(self, design: BooleanDesign | None = None, device: str = "mock://") -> None:
        self.design = design
        self.device = device

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Do nothing: a reservoir has no trained parameters."""
        return self

    def transform(self, X: ArrayLike) -> Bytes:
        design = self.design or random_network()
        images = ImageDataset.from_arrays(X, keep_brightness=design.encoding.keeps_brightness)
        with connect(self.device, design) as board:
            return board.record(images.map_images(design.encode))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


class BitRidgeClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Ridge classification of packed records. A parameter that is None is tuned."""

    def __init__(self, ridge: float | None = None, samples: int | None = None) -> None:
        self.ridge = ridge
        self.samples = samples

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit the readout. Duplicate records, or those with equal `groups`, share a fold."""
        records, labels = _validate_records(X), np.asarray(y)
        if labels.ndim == 0 or labels.size != len(labels):
            raise UsageError(f"y has shape {labels.shape}; expected one label per record.")
        groups = (
            ImageRecords(records, None).compute_groups() if groups is None else np.ravel(groups)
        )
        self.readout_ = selection.fit(
            records, labels.ravel(), ridge=self.ridge, samples=self.samples, groups=groups
        )
        self.classes_ = self.readout_.classes
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        scores = self.readout_.compute_scores(_validate_records(X))
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return self.readout_.predict(_validate_records(X))


def _validate_records(values: ArrayLike) -> Bytes:
    records = np.asarray(values)
    if records.dtype != np.uint8 or records.ndim not in (2, 3):
        raise UsageError("X must be packed bits: uint8, shaped (records, samples, bytes).")
    return records if records.ndim == 3 else records[:, None]
