"""The metrics of one network: a row of an analysis table, or the result of a sweep job.

Sweep files set the keyword parameters of these functions by name. Times are in samples.
"""

import numpy as np

from rclab_hw.analysis import dynamics
from rclab_hw.arrays import Array, Bytes
from rclab_hw.errors import UsageError
from rclab_hw.readout.classification.scores import Confusion
from rclab_hw.reservoirs.base import Design
from rclab_hw.reservoirs.boolean.design import BooleanDesign
from rclab_hw.reservoirs.boolean.networks import create_parity_table
from rclab_hw.runs import Run
from rclab_hw.support.progress import Progress, silent
from rclab_hw.workflows.analyses.capacity import validate_series_design
from rclab_hw.workflows.analyses.loaded_run import LoadedRun, format_design_type_error
from rclab_hw.workflows.analyses.tables import Metrics

DEFAULT_RIDGE = 100.0
"""Used for every window. The paper's 0.001 overfits unless records far outnumber features."""
DEFAULT_FOLDS = 5
MEMORY_SAMPLES = 70
READOUT_SAMPLES = 20
ANALYSES_REQUIRING_LABELS = ("train", "memory", "record-length", "performance")


def validate_sweep_analysis(
    name: str, measure: str, design: Design, repeats: int, samples: int
) -> None:
    """Raise a UsageError, before recording, if the sweep's analysis `name` cannot succeed."""
    if measure == "capacity":
        validate_series_design(design)
        return
    if not isinstance(design, BooleanDesign):
        raise UsageError(format_design_type_error(name))
    if measure in ("dynamics", "consistency") and repeats < 2:
        raise UsageError(
            f"{name} compares repeats, but repeats is {repeats}. "
            "Set repeats = 2 or more in [record]."
        )
    if measure in ("dynamics", "consistency", "fixed-points") and samples < dynamics.MIN_SAMPLES:
        raise UsageError(
            f"{name} requires records of {dynamics.MIN_SAMPLES} samples or more, not {samples}."
        )


def describe_network(run: LoadedRun) -> Metrics:
    """Return the network's parameters. `constant_nodes` counts the nodes that synthesis prunes."""
    design = run.design
    xor_k = _find_xor_in_degree(design)
    return {
        "source": run.source,
        "k": xor_k or (design.recipe.k if design.recipe else design.k),
        "p": design.bias,
        "seed": design.recipe and design.recipe.seed,
        "xor": xor_k is not None,
        "constant_nodes": int(find_constant_nodes(design).sum()),
    }


def measure_fixed_points(run: Run | LoadedRun) -> Metrics:
    """Return the fraction of records that reach a fixed point, and their mean settling time."""
    run = LoadedRun.from_run(run)
    times = dynamics.compute_settling_times(run.states)
    finite_times = times[~np.isnan(times)]
    return describe_network(run) | {
        "fixed_share": len(finite_times) / len(times),
        "settling_samples": float(finite_times.mean()) if len(finite_times) else np.nan,
    }


def measure_activity(run: Run | LoadedRun) -> Metrics:
    """Return the mean activity after transients, and the number of stuck nodes."""
    run = LoadedRun.from_run(run)
    states, node_count = run.states, run.design.nodes
    return describe_network(run) | {
        "activity": dynamics.compute_mean_activity(states, node_count),
        "stuck_nodes": int(dynamics.find_stuck_nodes(states, run.records.inputs, node_count).sum()),
    }


def measure_consistency(run: Run | LoadedRun) -> Metrics:
    """Return the consistency window, with flags that mark an extrapolated value."""
    run = LoadedRun.from_run(run)
    same_input_distances, different_input_distances = dynamics.distances(
        run.states, run.records.repeats, run.design.nodes
    )
    window = dynamics.consistency_window(same_input_distances, different_input_distances)
    return describe_network(run) | {
        "window": window.samples,
        "window_extrapolated": window.extrapolated,
        "window_beyond_record": window.beyond_record,
        "separable_samples": dynamics.count_separable_samples(
            same_input_distances, different_input_distances
        ),
    }


def measure_dynamics(run: Run | LoadedRun) -> Metrics:
    """Return the fixed-point, activity and consistency metrics together."""
    run = LoadedRun.from_run(run)
    return measure_fixed_points(run) | measure_activity(run) | measure_consistency(run)


def measure_memory(
    run: Run | LoadedRun,
    *,
    samples: int = MEMORY_SAMPLES,
    ridge: float = DEFAULT_RIDGE,
    folds: int = DEFAULT_FOLDS,
    progress: Progress = silent,
) -> Metrics:
    """Return accuracy against the start of a window that ends at `samples`, and its decay fits."""
    from rclab_hw.analysis.memory import fit_memory  # These import SciPy, which is slow.
    from rclab_hw.analysis.windows import compute_accuracy_by_start

    run = LoadedRun.from_run(run, samples).select_evaluation_records()
    accuracies = compute_accuracy_by_start(
        run.states,
        run.labels,
        ridge,
        folds=folds,
        groups=run.records.compute_groups(),
        progress=progress,
    )
    fit = fit_memory(accuracies, chance_level=1 / len(np.unique(run.labels)))
    starts = np.arange(len(accuracies))
    return describe_network(run) | {
        "sigma": fit.sigma,
        "long_term": fit.long_term,
        "alpha": fit.alpha,
        "sigma_extrapolated": fit.sigma >= len(accuracies),
        "long_term_extrapolated": fit.long_term >= len(accuracies),
        "start": starts,
        "accuracy": accuracies,
        "gaussian": fit.evaluate_gaussian(starts),
        "power_law": fit.evaluate_power_law(starts),
    }


def measure_record_length(
    run: Run | LoadedRun,
    *,
    samples: int = MEMORY_SAMPLES,
    ridge: float = DEFAULT_RIDGE,
    folds: int = DEFAULT_FOLDS,
    progress: Progress = silent,
) -> Metrics:
    """Return accuracy against the number of samples used, and the linear baseline's accuracy."""
    from rclab_hw.analysis.windows import compute_accuracy_by_length

    run = LoadedRun.from_run(run, samples).select_evaluation_records()
    accuracies = compute_accuracy_by_length(
        run.states,
        run.labels,
        ridge,
        folds=folds,
        groups=run.records.compute_groups(),
        progress=progress,
    )
    return describe_network(run) | {
        "baseline_accuracy": _compute_baseline_accuracy(run, ridge, folds),
        "length": np.arange(1, len(accuracies) + 1),
        "accuracy": accuracies,
    }


def measure_performance(
    run: Run | LoadedRun,
    *,
    samples: int = READOUT_SAMPLES,
    ridge: float = DEFAULT_RIDGE,
    folds: int = DEFAULT_FOLDS,
) -> Metrics:
    """Return the cross-validated accuracy and confusion matrix, and the baseline's accuracy."""
    run = LoadedRun.from_run(run, samples).select_evaluation_records()
    confusion = _compute_confusion(run, run.states, ridge, folds)
    return describe_network(run) | {
        "size": run.design.encoding.size,
        "accuracy": confusion.accuracy,
        "baseline_accuracy": _compute_baseline_accuracy(run, ridge, folds),
        "classes": confusion.classes,
        "confusion": confusion.counts,
    }


def find_constant_nodes(design: BooleanDesign) -> Array:
    """Return a mask of the nodes whose truth table is all zeros or all ones."""
    all_ones = (1 << 2**design.k) - 1
    return np.isin(design.tables, (0, all_ones))


def _find_xor_in_degree(design: BooleanDesign) -> int | None:
    """Return K if every node is the XOR of K inputs."""
    truth_tables = set(design.tables)
    for k in range(1, design.k + 1):
        if truth_tables == {create_parity_table(k, design.k)}:
            return k
    return None


def _compute_baseline_accuracy(run: LoadedRun, ridge: float, folds: int) -> float:
    input_bits = run.design.extract_distinct_bits(run.records.inputs)
    return _compute_confusion(run, input_bits, ridge, folds).accuracy


def _compute_confusion(run: LoadedRun, features: Bytes, ridge: float, folds: int) -> Confusion:
    from rclab_hw.readout.classification.selection import cross_validate

    labels, groups = run.labels, run.records.compute_groups()
    predictions = cross_validate(
        features, labels, folds, ridge=ridge, samples=features.shape[1], groups=groups
    )
    return Confusion.from_labels(labels, predictions)
