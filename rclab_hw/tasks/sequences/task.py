"""Loading sequences, and training a classifier on their run."""

from dataclasses import dataclass, replace

import numpy as np

from rclab_hw.arrays import Array, Ints
from rclab_hw.data.options import SequenceOptions
from rclab_hw.data.sequences import SequenceData, load_sequences
from rclab_hw.data.sequences.split_files import find_training_split
from rclab_hw.preprocessing.sequence_identifiers import SequenceIdentifiers
from rclab_hw.preprocessing.sequences import SCALING_SEQUENCE_COUNT, SequencePreprocessor
from rclab_hw.readout.classification import pooled
from rclab_hw.readout.classification.classifier import encode_classes
from rclab_hw.readout.classification.pooling import POOLINGS
from rclab_hw.readout.classification.selection import assign_folds
from rclab_hw.reservoirs.base import SeriesDesign
from rclab_hw.runs import Run
from rclab_hw.runs.options import LoadOptions, TrainOptions
from rclab_hw.runs.stimulus import Stimulus
from rclab_hw.support.progress import Progress
from rclab_hw.tasks.classification import (
    DEFAULT_FOLDS,
    LabelledRecords,
    PredictedClasses,
    score_cross_validation,
    validate_has_labels,
)
from rclab_hw.tasks.sequences.model import SequenceModel
from rclab_hw.tasks.sequences.records import SequenceRecords, validate_pooled_size

_NO_POOLING = {"none": (0,)}


@dataclass(frozen=True)
class _FitProblem:
    features: Array
    poolings: pooled.Poolings
    ridge: float | None = None


def load_sequence_stimulus(
    design: SeriesDesign, data: SequenceData, options: LoadOptions
) -> Stimulus:
    """Load and encode `data`. A test split uses the scaling of its training split."""
    data_options = options.select_options(SequenceOptions)
    scaling_options = replace(data_options, limit=SCALING_SEQUENCE_COUNT)
    if (training_path := find_training_split(data, options.split)) is not None:
        training_sequences = load_sequences(
            training_path, design.inputs, replace(scaling_options, split=None)
        )
        sequences = load_sequences(data, design.inputs, data_options, training_sequences.schema)
    else:
        training_sequences = sequences = load_sequences(data, design.inputs, data_options)
        if options.limit:
            training_sequences = load_sequences(data, design.inputs, scaling_options)
    validate_pooled_size(design, len(sequences))
    stimulus = SequencePreprocessor.fit(design, training_sequences, options.scale).transform(
        sequences
    )
    return replace(stimulus, notes={"split": options.split, **stimulus.notes})


def train_sequence_model(run: Run, options: TrainOptions, progress: Progress) -> SequenceModel:
    """Fit on all of a run, and score by cross-validation unless `folds` is 0.

    Each fold chooses its own scale, pooling and ridge. A provided ridge is only the readout's.
    """
    assert isinstance(run.design, SeriesDesign)
    validate_has_labels(run)
    records = SequenceRecords.from_run(run, progress)
    identifiers = SequenceIdentifiers.from_sequences(records.sequences)
    labels, groups = records.sequences.labels, identifiers.compute_groups()
    assert labels is not None
    encode_classes(labels)
    modes = (False, True) if any(records.preprocessor.alone) else (False,)
    pooled_inputs = [records.pool_inputs(per_sequence) for per_sequence in modes]
    raw_inputs = [
        records.resample_inputs(records.raw_length, per_sequence) for per_sequence in modes
    ]
    problems = (
        _FitProblem(records.pooled, POOLINGS, options.ridge),
        _FitProblem(np.stack(pooled_inputs, axis=1), POOLINGS),
        _FitProblem(np.stack(raw_inputs, axis=1), _NO_POOLING),
    )

    report = {"source": run.source, "records": len(labels), "run_complete": run.complete}
    search_identifiers = SequenceIdentifiers.from_design(run.design)
    if fold_count := DEFAULT_FOLDS if options.folds is None else options.folds:
        predictions = _cross_validate(problems, labels, groups, fold_count, progress)
        labelled_records = LabelledRecords(
            labels, identifiers.is_among(search_identifiers), np.ones(len(labels), bool)
        )
        descriptions = SequenceModel.baseline_descriptions
        report |= score_cross_validation(labelled_records, predictions, fold_count, descriptions)
    readout, baseline, raw_baseline = (
        pooled.fit(problem.features, labels, problem.poolings, groups, problem.ridge)
        for problem in problems
    )
    preprocessor = records.preprocessor.select_scale(readout.view)
    report["standardised"] = "alone" if preprocessor.alone[0] else "together"
    report |= {"scale": preprocessor.scales[0], "pooling": readout.pooling, "ridge": readout.ridge}
    training_identifiers = identifiers.merge_with(search_identifiers)
    return SequenceModel(
        run.design, report, preprocessor, readout, baseline, raw_baseline, training_identifiers
    )


def _cross_validate(
    problems: tuple[_FitProblem, ...],
    labels: Array,
    groups: Ints,
    fold_count: int,
    progress: Progress,
) -> PredictedClasses:
    fold_indices, predictions = (
        assign_folds(labels, fold_count, groups),
        np.tile(labels, (len(problems), 1)),
    )
    for fold in range(fold_count):
        progress("Cross-validating", fold, fold_count)
        is_held_out = fold_indices == fold
        for problem, predicted_labels in zip(problems, predictions, strict=True):
            predicted_labels[is_held_out] = pooled.predict_held_out(
                problem.features, labels, problem.poolings, groups, is_held_out, problem.ridge
            )
    progress("Cross-validating", fold_count, fold_count)
    return PredictedClasses(*predictions)
