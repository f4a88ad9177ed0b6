"""The search objective for images: validation error on part of the training images."""

import numpy as np

from rclab_hw.arrays import Array, Ints
from rclab_hw.data.images import ImageData, load_images
from rclab_hw.data.options import ExampleOptions
from rclab_hw.errors import DataError
from rclab_hw.preprocessing.image_identifiers import add_searched_images, compute_digests
from rclab_hw.preprocessing.images import ImageRecords, compute_image_signatures
from rclab_hw.readout.classification.duplicates import group_duplicates
from rclab_hw.readout.classification.selection import Validation, assign_folds, get_feasible_lengths
from rclab_hw.reservoirs.base import Design, ImageDesign
from rclab_hw.reservoirs.search import Objective
from rclab_hw.runs.options import SearchOptions
from rclab_hw.tasks.candidates import CandidateBoard

_MAX_IMAGES, _MIN_IMAGES = 20_000, 40

_MAX_STATE_BITS = 10**8  # A large network gets fewer images.
_SAMPLES_AFTER_INPUT = 20


class ImageObjective(Objective):
    """Uses three quarters of the images at most, so that `train` has others to score.

    Two thirds of those train a readout, and the rest validate it.
    """

    metric_name = "squared_error"

    def __init__(self, design: ImageDesign, data: ImageData, options: SearchOptions) -> None:
        super().__init__(design)
        images = load_images(
            data, options.select_options(ExampleOptions), keep_brightness=design.keeps_brightness
        )
        self.schema = images.schema.to_dict()
        if images.labels is None:
            raise DataError("A search requires labelled images, but the data has no labels.")
        groups = group_duplicates(
            images.map_images(compute_digests), compute_image_signatures(design, images)
        )
        if len(np.unique(groups)) < _MIN_IMAGES:
            raise DataError(f"A search requires {_MIN_IMAGES} distinct images or more.")
        identity = design.identity
        max_length = (
            design.readout.samples if design.readout else identity.inputs + _SAMPLES_AFTER_INPUT
        )
        word_bytes = design.create_layout(identity, 1).state.nbytes
        self._samples = get_feasible_lengths(1, min(max_length, identity.max_length), word_bytes)[
            -1
        ]
        self.feature_count = self._samples * identity.nodes
        max_count = min(_MAX_IMAGES, _MAX_STATE_BITS // self.feature_count)

        is_selected = _select_stratified(images.labels, groups, max_count)
        self._labels = images.labels[is_selected]
        self._records = ImageRecords.from_images(design, images[is_selected])
        self._is_held_out = assign_folds(self._labels, 3, groups[is_selected]) == 0
        self.step_count, self._ridge = len(self._labels), float(self._samples * word_bytes)
        self._accuracies: list[float] = []
        self._board = CandidateBoard(options.device or "mock://", design)
        self.source = self._board.source

    def evaluate_design(self, design: Design, *, is_near_best: bool = False) -> float:
        states = self._board.load_candidate(design, self._samples).record(self._records.inputs)
        validation = Validation(states, self._labels, [self._is_held_out])
        ridge = self._ridge if is_near_best else validation.select_ridge(near=self._ridge)
        if (error := validation.compute_error(ridge)) < self.best_error:
            self.best, self.best_error, self._ridge = design, error, ridge
            self._accuracies.append(validation.scores[ridge].accuracy)
        return error

    def get_extra_metrics(self) -> dict[str, float]:
        initial_accuracy, final_accuracy = self._accuracies[0], self._accuracies[-1]
        return {
            "images": self.step_count,
            "validation_accuracy_before": initial_accuracy,
            "validation_accuracy": final_accuracy,
        }

    def get_best_design(self) -> Design:
        return add_searched_images(self.best, self._records.get_identifiers())

    def close(self) -> None:
        self._board.close()


def _select_stratified(labels: Array, groups: Ints, max_count: int) -> Array:
    """Return a mask with the same fraction of each class, which keeps each group together."""
    fold_count = min(len(np.unique(groups)), 1000)
    selected_count = max(int(fold_count * min(0.75, max_count / len(labels))), 1)
    # Adjacent folds are assigned to one class, so select folds at even intervals.
    selected_folds = np.linspace(0, fold_count, selected_count, endpoint=False).astype(int)
    return np.isin(assign_folds(labels, fold_count, groups), selected_folds)
