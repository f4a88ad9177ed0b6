"""Tables and summaries of network dynamics. Each function consumes its runs one at a time."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from rclab_hw.analysis import dynamics
from rclab_hw.arrays import unpack_bits
from rclab_hw.errors import DataError
from rclab_hw.reservoirs.boolean.clocked import run_clocked
from rclab_hw.reservoirs.boolean.design import SAMPLE_PERIOD_NS
from rclab_hw.reservoirs.boolean.physics import TICK_NS, Physics
from rclab_hw.support.wording import option
from rclab_hw.workflows.analyses import measures
from rclab_hw.workflows.analyses.loaded_run import LoadedRun
from rclab_hw.workflows.analyses.tables import (
    Metrics,
    TableAndSummary,
    aggregate_by_k,
    tabulate_curves,
    tabulate_scalars,
)

_BALANCED_BIAS_RANGE = (0.45, 0.55)
_REPORTED_STEP_COUNT = 10


def tabulate_critical_line() -> TableAndSummary:
    biases = np.arange(1, 1000) / 1000
    table = pd.DataFrame(
        {"source": "theory", "p": biases, "critical_k": dynamics.compute_critical_k(biases)}
    )
    return table, {"critical_p": {f"K={k}": dynamics.compute_critical_biases(k) for k in (2, 3, 4)}}


def tabulate_fixed_points(runs: Iterable[LoadedRun]) -> TableAndSummary:
    table = tabulate_scalars(map(measures.measure_fixed_points, runs))
    return table, {
        "mean_fixed_share": aggregate_by_k(table, lambda rows: rows["fixed_share"].mean()),
        "median_settling_samples": aggregate_by_k(
            table.dropna(subset="settling_samples"), lambda rows: rows["settling_samples"].median()
        ),
    }


def tabulate_activity(runs: Iterable[LoadedRun]) -> TableAndSummary:
    table = tabulate_scalars(map(measures.measure_activity, runs))
    return table, {
        "mean_gap_to_p": aggregate_by_k(
            table, lambda rows: (rows["activity"] - rows["p"]).abs().mean()
        ),
        "networks_with_stuck_nodes": int((table["stuck_nodes"] > 0).sum()),
    }


def tabulate_consistency(runs: Iterable[LoadedRun]) -> TableAndSummary:
    table = tabulate_scalars(map(measures.measure_consistency, runs))
    balanced_rows = table[~table["xor"] & table["p"].between(*_BALANCED_BIAS_RANGE)]
    return table, {
        "median_window": _compute_median_window(table),
        "median_window_near_p_0.5": aggregate_by_k(balanced_rows, _compute_median_window),
        "median_window_xor": aggregate_by_k(table[table["xor"]], _compute_median_window),
        "extrapolated": int(table["window_extrapolated"].sum()),
        "beyond_record": int(table["window_beyond_record"].sum()),
    }


def tabulate_hamming(runs: Iterable[LoadedRun]) -> TableAndSummary:
    summary_keys = "window", "window_extrapolated", "window_beyond_record", "separable_samples"
    return tabulate_curves(map(_measure_distances, runs), *summary_keys)


def tabulate_stuck_nodes(runs: Iterable[LoadedRun]) -> TableAndSummary:
    return tabulate_curves(map(_measure_stuck_nodes, runs), "stuck_by_table", "stuck_otherwise")


def tabulate_clocked(runs: Iterable[LoadedRun]) -> TableAndSummary:
    summary_keys = "agreement_by_step", "mean_activity", "node_activity_range"
    return tabulate_curves(map(_compare_with_clocked, runs), *summary_keys)


def _compute_median_window(rows: pd.DataFrame) -> float:
    return float(np.median(rows["window"]))


def _measure_distances(run: LoadedRun) -> Metrics:
    same_input_distances, different_input_distances = dynamics.distances(
        run.states, run.records.repeats, run.design.nodes
    )
    columns = {
        "sample": np.arange(len(same_input_distances)),
        "same": same_input_distances,
        "different": different_input_distances,
    }
    return measures.measure_consistency(run) | columns


def _measure_stuck_nodes(run: LoadedRun) -> Metrics:
    node_count = run.design.nodes
    is_stuck = dynamics.find_stuck_nodes(run.states, run.records.inputs, node_count)
    is_constant = measures.find_constant_nodes(run.design)
    return measures.describe_network(run) | {
        "node": np.arange(node_count),
        "activity": dynamics.compute_node_activity(run.states, node_count),
        "stuck": is_stuck,
        "constant_table": is_constant,
        "stuck_by_table": np.flatnonzero(is_stuck & is_constant).tolist(),
        "stuck_otherwise": np.flatnonzero(is_stuck & ~is_constant).tolist(),
    }


def _compare_with_clocked(run: LoadedRun) -> Metrics:
    """Compare the first input's mean record with the clocked network's state at each sample."""
    design, first_input = run.design, run.records.inputs[0]
    if first_input[1:].any():
        raise DataError(
            "The clocked analysis requires inputs of 1 word, but this run's have "
            f"{len(first_input)}. Pass its design with {option('design')} instead."
        )
    timing = Physics().compute_timing(design)
    step_ns = (timing.link_ticks.mean() + timing.response_ticks) * TICK_NS
    times_ns = SAMPLE_PERIOD_NS * np.arange(1, run.sample_count + 1)
    steps = (times_ns // step_ns).astype(np.int64)
    is_step_start = np.diff(steps, prepend=-1) > 0

    first_input_states = run.states[: run.records.repeats]
    autonomous_bits = unpack_bits(first_input_states, design.nodes).mean(axis=0)
    clocked_states = run_clocked(design, first_input[:1], steps[-1] + 1)[0]
    clocked_bits = unpack_bits(clocked_states, design.nodes)[steps]
    agreement = 1 - np.abs(autonomous_bits - clocked_bits)
    agreement_by_step = agreement[is_step_start].mean(axis=1)
    activities = dynamics.compute_node_activity(first_input_states, design.nodes)
    sample_indices, node_indices = np.indices(autonomous_bits.shape).reshape(2, -1)
    return measures.describe_network(run) | {
        "sample": sample_indices,
        "time_ns": times_ns[sample_indices],
        "step": steps[sample_indices],
        "pulse_passing": is_step_start[sample_indices],
        "node": node_indices,
        "clocked": clocked_bits.ravel(),
        "autonomous": autonomous_bits.ravel(),
        "agreement": agreement.ravel(),
        "agreement_by_step": agreement_by_step[:_REPORTED_STEP_COUNT].tolist(),
        "mean_activity": float(activities.mean()),
        "node_activity_range": [float(activities.min()), float(activities.max())],
    }
