"""The frame, running confusion matrix and display that the classification tasks share."""

from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from rclab_hw.arrays import Array, Floats, Ints
from rclab_hw.live.display import Display, Frame
from rclab_hw.readout.classification.scores import Confusion
from rclab_hw.runs.acquisition import Stimulus
from rclab_hw.tasks.class_matching import match_classes


@dataclass(frozen=True, eq=False)
class ClassFrame(Frame):
    """The prediction for one input."""

    true: object | None
    scores: Floats | None
    on_chip: bool
    confusion: Confusion | None
    """Covers the inputs so far, excluding those known to be training data."""
    excluded_count: int | None
    """The number of inputs excluded as training data, or None if that data is unknown."""

    @property
    def predicted(self) -> object | None:
        if self.scores is None or self.confusion is None:
            return None
        name: object = self.confusion.classes[self.scores.argmax()]
        return name


class ConfusionAccumulator:
    """Accumulates the confusion matrix of the held-out inputs."""

    def __init__(self, classes: Array, *, is_training_data_known: bool = True) -> None:
        self.confusion = Confusion(classes, np.zeros(2 * classes.shape, np.int64))
        self.excluded_count = 0 if is_training_data_known else None

    def add_batch(
        self, is_training_data: Array, true_labels: Array, predicted_indices: Array
    ) -> None:
        """Add a batch to a copy of the confusion matrix, which earlier frames still reference."""
        classes, counts = self.confusion.classes, self.confusion.counts.copy()
        is_held_out = ~is_training_data
        row_indices, true_indices = np.nonzero(
            true_labels[is_held_out, None].astype(str) == classes.astype(str)
        )
        np.add.at(counts, (true_indices, predicted_indices[is_held_out][row_indices]), 1)
        self.confusion = Confusion(classes, counts)
        if self.excluded_count is not None:
            self.excluded_count += int(np.sum(~is_held_out))


class ClassDisplay(Display):
    input_rates = (0.5, 2, 10, 60, inf)

    def format_summary(self, model: Any) -> str:
        report = model.report
        text = f"Trained on {report['records']:,} {self.unit}."
        if "samples" in report:
            text = f"{report['samples']} samples, trained on {report['records']:,} records."
        if "accuracy" in report:
            text += f" Cross-validated: {report['accuracy']:.1%}"
            text += f" (linear: {report['baseline_accuracy']:.1%}). {report.get('verdict', '')}"
        return text.rstrip()


def get_true_labels(
    stimulus: Stimulus, rows: Ints, accumulator: ConfusionAccumulator | None
) -> Array | None:
    """Return the labels of the ascending `rows`, matched to the readout's classes if any."""
    if "labels" not in stimulus.columns:
        return None
    labels = stimulus.columns["labels"][rows[0] : rows[-1] + 1][rows - rows[0]]
    if names := stimulus.notes.get("class_names"):
        labels = np.array(names)[labels]
    return match_classes(accumulator.confusion.classes, labels) if accumulator else labels
