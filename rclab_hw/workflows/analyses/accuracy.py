"""Tables and summaries of classification accuracy. Runs are consumed one at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rclab_hw.analysis import ensembles
from rclab_hw.arrays import Array
from rclab_hw.errors import DataError
from rclab_hw.readout.classification.classifier import RidgeProblem
from rclab_hw.readout.classification.scores import Confusion
from rclab_hw.readout.classification.selection import assign_folds
from rclab_hw.support.progress import Progress, silent
from rclab_hw.workflows.analyses import measures
from rclab_hw.workflows.analyses.loaded_run import LoadedRun
from rclab_hw.workflows.analyses.tables import (
    Metrics,
    TableAndSummary,
    aggregate_by_k,
    tabulate_curves,
    tabulate_scalars,
)

_SATURATION_TOLERANCE = 0.005
_REPORTED_PAIR_COUNT = 5
_ENSEMBLE_FOLDS = 5
_VALIDATION_FOLD, _TEST_FOLD = 0, 1


@dataclass(frozen=True, kw_only=True)
class ReadoutOptions:
    ridge: float = measures.DEFAULT_RIDGE


@dataclass(frozen=True, kw_only=True)
class CrossValidationOptions(ReadoutOptions):
    folds: int = measures.DEFAULT_FOLDS


def tabulate_memory(
    runs: Iterable[LoadedRun], options: CrossValidationOptions, progress: Progress
) -> TableAndSummary:
    summary_keys = "sigma", "long_term", "alpha", "sigma_extrapolated", "long_term_extrapolated"
    return tabulate_curves(_iterate_memory_metrics(runs, options, progress), *summary_keys)


def tabulate_memory_scales(
    runs: Iterable[LoadedRun], options: CrossValidationOptions, progress: Progress
) -> TableAndSummary:
    table = tabulate_scalars(_iterate_memory_metrics(runs, options, silent))
    fitted_rows = table.dropna(subset="sigma")
    return table, {
        "median_sigma": aggregate_by_k(fitted_rows, lambda rows: np.median(rows["sigma"])),
        "median_long_term": aggregate_by_k(fitted_rows, lambda rows: np.median(rows["long_term"])),
        "median_alpha": aggregate_by_k(fitted_rows, lambda rows: np.median(rows["alpha"])),
    }


def tabulate_record_length(
    runs: Iterable[LoadedRun], options: CrossValidationOptions, progress: Progress
) -> TableAndSummary:
    networks = (_measure_saturation(run, options, progress) for run in runs)
    return tabulate_curves(networks, "best_accuracy", "baseline_accuracy", "saturates_at")


def tabulate_performance(
    runs: Iterable[LoadedRun], options: CrossValidationOptions, progress: Progress
) -> TableAndSummary:
    table = tabulate_scalars(_iterate_performance_metrics(runs, options))
    best_by_k = {}
    for k, rows in table.groupby("k"):
        best_index = rows["accuracy"].idxmax()
        best_by_k[f"K={k}"] = {key: float(rows[key][best_index]) for key in ("accuracy", "p")}
    return table, {
        "accuracy": float(table["accuracy"].median()),
        "baseline_accuracy": float(table["baseline_accuracy"].median()),
        "best": best_by_k,
    }


def tabulate_image_size(
    runs: Iterable[LoadedRun], options: CrossValidationOptions, progress: Progress
) -> TableAndSummary:
    table = tabulate_scalars(_iterate_performance_metrics(runs, options))
    medians = table.groupby("size")[["accuracy", "baseline_accuracy"]].median()
    return table, {f"{size}x{size}": row.to_dict() for size, row in medians.iterrows()}


def tabulate_digits(
    runs: Iterable[LoadedRun], options: CrossValidationOptions, progress: Progress
) -> TableAndSummary:
    networks = list(_iterate_performance_metrics(runs, options))
    classes = networks[0]["classes"]
    for metrics in networks:
        _validate_labels_match(classes, metrics["classes"])
    counts = np.sum([metrics["confusion"] for metrics in networks], axis=0)
    confusion = Confusion(classes, counts)
    true_indices, predicted_indices = np.indices(counts.shape).reshape(2, -1)
    table = pd.DataFrame(
        {
            "source": " and ".join(sorted({metrics["source"] for metrics in networks})),
            "true": classes[true_indices],
            "predicted": classes[predicted_indices],
            "count": counts.ravel(),
            "share_of_true": (counts / counts.sum(axis=1)[:, None]).ravel(),
        }
    )
    error_counts = counts - np.diag(counts.diagonal())
    pair_error_counts = np.triu(error_counts + error_counts.T).ravel()
    worst_pairs = np.argsort(-pair_error_counts, kind="stable")[:_REPORTED_PAIR_COUNT]
    return table, {
        "accuracy": confusion.accuracy,
        "class_accuracy": confusion.class_accuracies.tolist(),
        "most_chosen_in_error": str(classes[error_counts.sum(axis=0).argmax()]),
        "most_confused": [
            f"{classes[true_indices[pair]]}/{classes[predicted_indices[pair]]}"
            for pair in worst_pairs
            if pair_error_counts[pair]
        ],
        "classes": classes.tolist(),
        "confusion": counts.tolist(),
    }


def tabulate_ensembles(
    runs: Iterable[LoadedRun], options: ReadoutOptions, progress: Progress
) -> TableAndSummary:
    validation_scores, test_scores, source = _score_members(runs, options.ridge)
    table = pd.DataFrame(
        {
            "source": source,
            "members": np.arange(1, len(test_scores.scores) + 1),
            "vote_accuracy": ensembles.score_majority_vote(validation_scores, test_scores),
            "per_class_accuracy": ensembles.score_best_per_class(validation_scores, test_scores),
            "oracle_accuracy": ensembles.score_best_per_class_oracle(
                validation_scores, test_scores
            ),
        }
    )
    voter_count = (
        int(ensembles.score_majority_vote(validation_scores, validation_scores).argmax()) + 1
    )
    return table, {
        "single_accuracy": float(table["vote_accuracy"].iloc[0]),
        "voters": voter_count,
        "accuracy": float(table["vote_accuracy"].iloc[voter_count - 1]),
        "per_class_accuracy": float(table["per_class_accuracy"].iloc[-1]),
        "oracle_accuracy": float(table["oracle_accuracy"].iloc[-1]),
    }


def _score_members(
    runs: Iterable[LoadedRun], ridge: float
) -> tuple[ensembles.MemberScores, ensembles.MemberScores, str]:
    """Train each member on three folds. Return its validation and test scores, and the source."""
    scores, sources, labels = [], set(), None
    for run in map(LoadedRun.select_evaluation_records, runs):
        if labels is None:
            labels = run.labels
            fold_indices = assign_folds(labels, _ENSEMBLE_FOLDS, run.records.compute_groups())
            is_evaluation = np.isin(fold_indices, (_VALIDATION_FOLD, _TEST_FOLD))
        _validate_labels_match(labels, run.labels)
        readout = RidgeProblem(run.states[~is_evaluation], labels[~is_evaluation]).solve_weights(
            ridge
        )
        scores.append(readout.compute_scores(run.states[is_evaluation]))
        sources.add(run.source)
    assert labels is not None
    if missing_count := len(np.unique(labels)) - len(readout.classes):
        raise DataError(
            f"{missing_count} class(es) have no training images. Provide at least 3 per class."
        )
    class_indices = np.searchsorted(readout.classes, labels[is_evaluation])

    def select_fold(fold: int) -> ensembles.MemberScores:
        is_in_fold = fold_indices[is_evaluation] == fold
        return ensembles.MemberScores(np.array(scores)[:, is_in_fold], class_indices[is_in_fold])

    return select_fold(_VALIDATION_FOLD), select_fold(_TEST_FOLD), " and ".join(sorted(sources))


def _iterate_memory_metrics(
    runs: Iterable[LoadedRun], options: CrossValidationOptions, progress: Progress
) -> Iterator[Metrics]:
    for run in runs:
        yield measures.measure_memory(
            run,
            samples=run.sample_count,
            ridge=options.ridge,
            folds=options.folds,
            progress=progress,
        )


def _iterate_performance_metrics(
    runs: Iterable[LoadedRun], options: CrossValidationOptions
) -> Iterator[Metrics]:
    for run in runs:
        yield measures.measure_performance(
            run, samples=run.sample_count, ridge=options.ridge, folds=options.folds
        )


def _measure_saturation(
    run: LoadedRun, options: CrossValidationOptions, progress: Progress
) -> Metrics:
    metrics = measures.measure_record_length(
        run, samples=run.sample_count, ridge=options.ridge, folds=options.folds, progress=progress
    )
    best_accuracy = float(metrics["accuracy"].max())
    is_saturated = metrics["accuracy"] >= best_accuracy - _SATURATION_TOLERANCE
    saturation_length = int(metrics["length"][is_saturated][0])
    return metrics | {"best_accuracy": best_accuracy, "saturates_at": saturation_length}


def _validate_labels_match(expected_labels: Array, actual_labels: Array) -> None:
    if not np.array_equal(expected_labels, actual_labels):
        raise DataError("The runs have different labels. Record each run with the same data.")
