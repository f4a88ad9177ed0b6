"""Loading images, and training a classifier on their run."""

from dataclasses import dataclass, replace
from typing import Any

from rclab_hw.arrays import Array, Bytes
from rclab_hw.data.images import ImageData, load_images
from rclab_hw.data.options import ExampleOptions
from rclab_hw.errors import DataError, UsageError
from rclab_hw.preprocessing.image_identifiers import get_searched_images, merge_identifiers
from rclab_hw.preprocessing.images import MIN_TRAINING_INPUTS, ImagePreprocessor, ImageRecords
from rclab_hw.readout.classification import selection
from rclab_hw.readout.classification.classifier import Classifier
from rclab_hw.readout.classification.levels import LevelProblem
from rclab_hw.reservoirs.base import ImageDesign
from rclab_hw.runs import Run
from rclab_hw.runs.options import LoadOptions, TrainOptions
from rclab_hw.runs.stimulus import Stimulus
from rclab_hw.support.progress import Progress
from rclab_hw.support.wording import option
from rclab_hw.tasks.classification import (
    DEFAULT_FOLDS,
    LabelledRecords,
    PredictedClasses,
    score_cross_validation,
    validate_has_labels,
)
from rclab_hw.tasks.images.model import ImageModel


@dataclass(frozen=True)
class _FitProblem:
    """Features, and the keyword arguments with which `selection` fits them."""

    features: Bytes
    labels: Array
    arguments: dict[str, Any]

    def cross_validate(self, fold_count: int) -> Array:
        return selection.cross_validate(self.features, self.labels, fold_count, **self.arguments)

    def fit(self) -> Classifier:
        return selection.fit(self.features, self.labels, **self.arguments)


def load_image_stimulus(design: ImageDesign, data: ImageData, options: LoadOptions) -> Stimulus:
    if options.augment and options.split == "test":
        raise UsageError(
            f"{option('augment')} applies only to training images. Omit it for the test split."
        )
    keeps_brightness = design.keeps_brightness
    images = load_images(
        data, options.select_options(ExampleOptions), keep_brightness=keeps_brightness
    )
    stimulus = ImagePreprocessor(design, options.augment or 0).transform(images)
    notes = {"split": options.split, "keeps_brightness": keeps_brightness}
    return replace(stimulus, notes=notes | dict(stimulus.notes))


def train_image_model(run: Run, options: TrainOptions, progress: Progress) -> ImageModel:
    """Fit on all of a run, and score by cross-validation unless `folds` is 0."""
    design = run.design
    assert isinstance(design, ImageDesign)
    run.validate_has_records()
    validate_has_labels(run)
    records = ImageRecords.from_run(run)
    labels = records.labels
    assert labels is not None
    if len(labels[:: run.repeats]) < MIN_TRAINING_INPUTS:
        hint = "Record more." if run.complete else f"Complete it with {option('resume', True)}."
        raise DataError(f"{run.path} contains fewer than {MIN_TRAINING_INPUTS} inputs. {hint}")

    _, recorded_length, word_bytes = run.states.shape
    # From the input's length to as many samples as the solver, and any on-chip readout, can take.
    max_length = min(recorded_length, design.readout.samples) if design.readout else recorded_length
    lengths = selection.get_feasible_lengths(run.inputs.shape[1], max_length, word_bytes)
    common_arguments = {
        "groups": records.compute_groups(),
        "distorted": records.distorted,
        "progress": progress,
    }
    state_problem = _FitProblem(
        run.states[:, : None if options.samples else lengths[-1]],
        labels,
        dict(
            common_arguments,
            ridge=options.ridge,
            samples=lengths if options.samples is None else options.samples,
        ),
    )
    input_bits = design.extract_distinct_bits(records.inputs)
    input_problem = _FitProblem(
        input_bits, labels, dict(common_arguments, ridge=options.ridge, samples=1)
    )
    pixel_problem = None
    if records.pixels is not None:
        pixels = records.pixels[:, None]
        pixel_problem = _FitProblem(
            pixels, labels, dict(common_arguments, problem=LevelProblem, samples=1)
        )

    report = {"source": run.source, "records": len(run), "run_complete": run.complete}
    search_identifiers = get_searched_images(design)
    if fold_count := DEFAULT_FOLDS if options.folds is None else options.folds:
        predictions = PredictedClasses(
            state_problem.cross_validate(fold_count),
            input_problem.cross_validate(fold_count),
            pixel_problem.cross_validate(fold_count) if pixel_problem else None,
        )
        labelled_records = LabelledRecords(
            labels, records.is_among(search_identifiers), records.get_original_mask()
        )
        descriptions = ImageModel.baseline_descriptions
        report |= score_cross_validation(labelled_records, predictions, fold_count, descriptions)
        if records.is_truth_table():
            report["caution"] = (
                f"Under {MIN_TRAINING_INPUTS} of the inputs differ, so the score is of inputs "
                "that were also trained on."
            )
    readout = state_problem.fit()
    return ImageModel(
        design,
        report | {"ridge": readout.ridge, "samples": readout.samples},
        readout,
        input_problem.fit(),
        pixel_problem.fit() if pixel_problem else None,
        training_identifiers=merge_identifiers(records.get_identifiers(), search_identifiers),
        keeps_brightness=run.notes.get("keeps_brightness", False),
    )
