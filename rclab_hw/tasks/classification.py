"""Scoring and reporting, shared by the classification of images and of sequences."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from rclab_hw.arrays import Array, Floats
from rclab_hw.data.dataset import ExampleDataset
from rclab_hw.errors import DataError
from rclab_hw.readout.classification.scores import (
    MAX_TABULATED_CLASSES,
    Confusion,
    compute_balanced_accuracy,
)
from rclab_hw.runs import Run
from rclab_hw.runs.model import Model, Prediction, Report
from rclab_hw.tasks.class_matching import match_classes

DEFAULT_FOLDS = 5

_MAX_LISTED_CLASSES = 100


class PredictedClasses(NamedTuple):
    """The class of each record by the reservoir's readout, and by its two baselines."""

    readout: Array
    baseline: Array
    raw_baseline: Array | None


@dataclass(frozen=True)
class LabelledRecords:
    """What scoring requires to know of each record."""

    labels: Array
    is_known: Array
    """Whether it, or a near-duplicate, was used by training or by a search."""
    is_original: Array
    """False for an augmented copy, which is never scored."""

    def select_scored(self, excluded_key: str, caution: str) -> tuple[Array, Report]:
        """Return a mask of the records to score, and report entries for the excluded ones."""
        is_excluded = self.is_known & self.is_original
        is_scored, report = self.is_original, Report()
        if is_excluded[self.is_original].all():
            report["caution"] = caution
        elif is_excluded.any():
            is_scored, report[excluded_key] = is_scored & ~is_excluded, int(is_excluded.sum())
        if not is_scored.all():
            report["scored"] = int(is_scored.sum())
        return is_scored, report


@dataclass(frozen=True, repr=False)
class ClassificationModel(Model):
    """A classifier with two baselines."""

    baseline_descriptions: ClassVar[tuple[str, str]]

    @property
    @abstractmethod
    def classes(self) -> Array:
        """The class of each column of scores."""

    def build_prediction(
        self,
        source: str,
        scores: Floats,
        records: LabelledRecords | None,
        predict_baselines: Callable[[], tuple[Array, Array | None]],
        examples: ExampleDataset | None,
    ) -> Prediction:
        """Tabulate `scores` (records, classes), and score them if the records have labels."""
        predicted_labels = self.classes[scores.argmax(axis=1)]
        files, rows = (None, None) if examples is None else (examples.files, examples.rows)
        columns = {} if files is None else {"file": files}
        columns["record"] = np.arange(len(scores)) if rows is None else rows
        columns["predicted"] = predicted_labels
        report = {"source": source, "trained_on": self.provenance.source, "records": len(scores)}
        if examples is not None:
            report["schema"] = examples.schema.to_dict()
        score_columns = {f"score_{name}": scores[:, i] for i, name in enumerate(self.classes)}
        if records is None:
            return Prediction(
                columns | score_columns, report | {"predicted": predicted_labels.tolist()}
            )

        columns["true"] = labels = match_classes(self.classes, records.labels)
        is_scored, exclusions = records.select_scored(
            "left_out_as_training_data",
            "The model was trained on this data. Score it on other data.",
        )
        predictions = PredictedClasses(predicted_labels, *predict_baselines())
        report |= exclusions
        report |= score_classes(labels, predictions, is_scored, self.baseline_descriptions)
        report |= _report_class_coverage(self.classes, labels[is_scored])
        if "left_out_as_training_data" in exclusions:
            score_columns["training_data"] = records.is_known
        return Prediction(columns | score_columns, report)


def validate_has_labels(run: Run) -> None:
    if run.column("labels") is None:
        raise DataError(f"{run.path} has no labels to train on. Record labelled data.")


def score_cross_validation(
    records: LabelledRecords,
    predictions: PredictedClasses,
    fold_count: int,
    baseline_descriptions: tuple[str, str],
) -> Report:
    """Score held-out `predictions`, without the records that a search for the design used."""
    is_scored, exclusions = records.select_scored(
        "left_out_as_search_data",
        "The design search used all of this data. Score the model on held-out data.",
    )
    metrics = score_classes(records.labels, predictions, is_scored, baseline_descriptions)
    return {"folds": fold_count} | exclusions | metrics


def score_classes(
    labels: Array,
    predictions: PredictedClasses,
    is_scored: Array,
    baseline_descriptions: tuple[str, str],
) -> Report:
    """Return the accuracies, the confusion matrix, and a verdict if a baseline is as accurate."""
    labels = labels[is_scored]
    keys = ("accuracy", "baseline_accuracy", "raw_baseline_accuracy")
    scored_predictions = {
        key: classes[is_scored].astype(str) if labels.dtype.kind == "U" else classes[is_scored]
        for key, classes in zip(keys, predictions, strict=True)
        if classes is not None
    }
    report: Report = {
        key: compute_balanced_accuracy(labels, classes)
        for key, classes in scored_predictions.items()
    }
    report["overall_accuracy"] = float(np.mean(labels == scored_predictions["accuracy"]))
    descriptions = dict(zip(keys[1:], baseline_descriptions, strict=True))
    best_baseline = max((key for key in descriptions if key in report), key=report.__getitem__)
    if report["accuracy"] <= report[best_baseline]:
        report["verdict"] = (
            f"The reservoir adds nothing here: it gets {report['accuracy']:.1%}, "
            f"and {descriptions[best_baseline]} gets {report[best_baseline]:.1%}."
        )
    if len(np.union1d(labels, scored_predictions["accuracy"])) <= MAX_TABULATED_CLASSES:
        confusion = Confusion.from_labels(labels, scored_predictions["accuracy"])
        report |= {"classes": confusion.classes.tolist(), "confusion": confusion.counts.tolist()}
    return report


def _report_class_coverage(classes: Array, labels: Array) -> Report:
    """List the model's `classes` that were not scored, and the `labels` that it does not know."""
    present_classes = np.unique(labels)
    missing_classes = classes[~np.isin(classes.astype(str), present_classes.astype(str))]
    unknown_classes = present_classes[~np.isin(present_classes.astype(str), classes.astype(str))]
    report: Report = {"missing_classes": missing_classes.tolist()} if len(missing_classes) else {}
    if len(unknown_classes):
        report["unknown_classes"] = unknown_classes[:_MAX_LISTED_CLASSES].tolist()
        report["note"] = (
            f"The model was not trained on {len(unknown_classes):,} of the data's "
            f"{len(present_classes):,} classes, so their records count as errors."
        )
    return report
