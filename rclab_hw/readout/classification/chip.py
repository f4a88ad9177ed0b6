"""Quantizes a classifier for the Boolean core's on-chip readout."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rclab_hw.arrays import Array
from rclab_hw.device.protocol import Configuration, Section
from rclab_hw.errors import DesignError
from rclab_hw.readout.classification.classifier import Classifier
from rclab_hw.support.wording import option

_MAX_WEIGHT = 127
_MAX_SCALE = 1 << 13  # Scores up to ±4 then fit the reply's int16.
_UNUSED_CLASS_INTERCEPT = -(1 << 30)


@dataclass(frozen=True)
class ChipClassifier:
    """int8 weights and int32 intercepts. A score of `scale` represents 1."""

    weights: Array
    intercepts: Array
    scale: float

    @classmethod
    def from_classifier(cls, classifier: Classifier, max_samples: int, max_classes: int) -> Self:
        class_count = len(classifier.classes)
        if max_samples < classifier.samples or max_classes < class_count:
            raise DesignError(
                f"The model requires an on-chip readout of {classifier.samples} samples and "
                f"{class_count} classes, and its design has {max_samples} and {max_classes}. "
                f"Create a design with {option('readout_samples')} and {option('classes')}."
            )
        scale = _MAX_WEIGHT / max(np.abs(classifier.weights).max(), _MAX_WEIGHT / _MAX_SCALE)
        # Rounding the cumulative sum over samples cancels the errors of a constant node.
        cumulative_weights = np.rint(np.cumsum(classifier.weights * scale, axis=0))
        rounded_weights = np.diff(cumulative_weights, axis=0, prepend=0).clip(
            -_MAX_WEIGHT, _MAX_WEIGHT
        )
        weights = np.zeros((max_samples, rounded_weights.shape[1], max_classes), np.int8)
        weights[: classifier.samples, :, :class_count] = rounded_weights
        intercepts = np.full(max_classes, _UNUSED_CLASS_INTERCEPT, "<i4")
        intercepts[:class_count] = np.rint(classifier.intercepts * scale)
        return cls(weights, intercepts, float(scale))

    def get_configuration(self) -> Configuration:
        return {
            Section.INTERCEPTS: self.intercepts.tobytes(),
            Section.WEIGHTS: self.weights.tobytes(),
        }
