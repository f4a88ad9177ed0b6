"""The capacity analysis of a design, a run file, or externally recorded states."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from rclab_hw.analysis import ranks
from rclab_hw.arrays import Floats
from rclab_hw.data.options import Columns, Missing, SeriesOptions
from rclab_hw.data.series import SeriesData
from rclab_hw.device.connection import connect
from rclab_hw.errors import UsageError
from rclab_hw.reservoirs import load_design
from rclab_hw.reservoirs.base import FULL_SCALE, Design, SeriesDesign
from rclab_hw.runs import Run, open_run
from rclab_hw.runs.acquisition import Stimulus
from rclab_hw.runs.model import Report, add_caution
from rclab_hw.support.files import StrPath
from rclab_hw.support.options import reject_options
from rclab_hw.support.progress import Progress, silent
from rclab_hw.support.rows import LazyRows, Rows, copy_rows, spool_blocks
from rclab_hw.support.wording import option
from rclab_hw.workflows.analyses.tables import TableAndSummary
from rclab_hw.workflows.external import MAX_STATES, ExternalStates, validate_state_tables

MAX_STEPS = 2_000_000
MAX_VALUES = 10**9
"""The limit on nodes × steps. Each value takes 8 bytes of a temporary file."""
_DEFAULT_DEGREE = 3
_RECORDING_OPTIONS = ("design", "device", "steps", "seed")
_DATA_OPTIONS = ("data", "column", "time_column", "ignore", "decimal", "missing")


@dataclass(frozen=True, kw_only=True)
class CapacityOptions:
    degree: int = _DEFAULT_DEGREE
    delays: int | None = None

    design: Design | StrPath | None = None
    device: str | None = None
    steps: int | None = None
    seed: int | None = None

    data: SeriesData | None = None
    """The inputs of externally recorded states."""
    column: Columns | None = None
    time_column: Columns | None = None
    ignore: Columns | None = None
    decimal: str | None = None
    missing: Missing = None

    def reject_options(self, names: Sequence[str], context: str) -> None:
        """Raise a UsageError if any of the options `names` is set."""
        reject_options([name for name in names if getattr(self, name) is not None], context)

    def to_series_options(self) -> SeriesOptions:
        return SeriesOptions(
            column=() if self.column is None else self.column,
            time_column=() if self.time_column is None else self.time_column,
            ignore=() if self.ignore is None else self.ignore,
            decimal=self.decimal,
            missing=self.missing,
        )


def create_random_stimulus(design: Design, *, steps: int | None = None, seed: int = 0) -> Stimulus:
    """Return the capacity stimulus: uniform samples over the design's input range."""
    design = validate_series_design(design)
    if steps is not None and steps < 1:
        raise UsageError(f"{option('steps')} must be 1 or more, not {steps}.")
    if seed < 0:
        raise UsageError(f"{option('seed')} must be 0 or more, not {seed}.")
    _validate_size(design.identity.nodes, steps or 1)
    inputs = ranks.random_drive(design.identity.nodes, steps, design.inputs, seed)
    samples = np.rint(inputs * design.peak * (FULL_SCALE - 1)).astype(np.int16)
    return Stimulus(samples, notes={"data": "random drive", "seed": seed})


def validate_series_design(design: Design) -> SeriesDesign:
    if not isinstance(design, SeriesDesign):
        raise UsageError(
            f"The capacity analysis requires a series design, but this {design.kind} design takes "
            "images. Use a series design, or the memory analysis."
        )
    return design


def measure_run(
    run: Run,
    *,
    degree: int = _DEFAULT_DEGREE,
    delays: int | None = None,
    progress: Progress = silent,
) -> Report:
    """Return the capacities and ranks of a run of random inputs."""
    run.validate_has_records()
    states = _convert_to_features(validate_series_design(run.design), run.states)
    breaks = [step for step, _ in run.notes.get("breaks", ())]
    options = CapacityOptions(degree=degree, delays=delays)
    return _measure_states(run.source, states, run.inputs, breaks, options, progress)


def tabulate_capacity(
    runs: Sequence[SeriesData], options: CapacityOptions, progress: Progress
) -> TableAndSummary:
    """Measure `options.design`, or `runs`: run files, or states if `options.data` is set."""
    from rclab_hw.analysis.capacity import validate_degree_and_delays  # Imports SciPy.

    validate_degree_and_delays(options.degree, options.delays)
    if not runs:
        if options.design is None:
            raise UsageError(f"capacity requires a {option('design')}, or files of states.")
        options.reject_options(_DATA_OPTIONS, "to a design, which is driven with random inputs")
        reports = [_measure_design(load_design(options.design), options, progress)]
    else:
        options.reject_options(_RECORDING_OPTIONS, "to recorded states")
        if options.data is None:
            options.reject_options(_DATA_OPTIONS, f"without {option('data')}")
            reports = [_measure_run_file(path, options, progress) for path in runs]
        else:
            reports = [
                _measure_external_states(states, options.data, options, progress) for states in runs
            ]
    return _tabulate_reports(reports)


def _measure_design(design: Design, options: CapacityOptions, progress: Progress) -> Report:
    design = validate_series_design(design)
    inputs = create_random_stimulus(design, steps=options.steps, seed=options.seed or 0).inputs
    with connect("mock://" if options.device is None else options.device, design) as device:

        def record_blocks() -> Iterator[Floats]:
            for block in device.blocks(inputs):
                yield block.outputs
                progress("Recording", block.stop, len(inputs))

        device.reset()
        state_layout = device.layout.state
        spooled_states = spool_blocks(record_blocks(), state_layout.shape[0], state_layout.dtype)
    states = LazyRows(
        len(spooled_states), lambda start, stop: copy_rows(spooled_states, start, stop)
    )
    features = _convert_to_features(design, states)
    return _measure_states(device.source, features, inputs, (), options, progress)


def _measure_run_file(path: Any, options: CapacityOptions, progress: Progress) -> Report:
    is_path = isinstance(path, str | os.PathLike)
    if not is_path or (Path(path).exists() and not h5py.is_hdf5(path)):
        name = os.fspath(path) if is_path else f"This {type(path).__name__}"
        raise UsageError(
            f"{name} is not a run file. "
            f"For externally recorded states, pass their inputs with {option('data')}."
        )
    with open_run(path) as run:
        return measure_run(run, degree=options.degree, delays=options.delays, progress=progress)


def _measure_external_states(
    states: SeriesData, data: SeriesData, options: CapacityOptions, progress: Progress
) -> Report:
    external_states = ExternalStates.read(states, data, options.to_series_options())
    assert external_states.inputs is not None
    validate_state_tables(external_states.states, external_states.inputs)
    breaks = [gap.step for gap in external_states.breaks]
    report = _measure_states(
        "external", external_states.states, external_states.inputs, breaks, options, progress
    )
    report["schema"] = external_states.schema.to_dict()
    for caution in external_states.cautions:
        add_caution(report, caution)
    return report


def _convert_to_features(design: SeriesDesign, states: Rows) -> Rows:
    return LazyRows(len(states), lambda start, stop: design.features(states[start:stop]))


def _measure_states(
    source: str,
    states: Rows,
    inputs: Rows,
    breaks: Sequence[int],
    options: CapacityOptions,
    progress: Progress,
) -> Report:
    from rclab_hw.analysis.capacity import compute_capacities

    node_count = states[:0].shape[1]
    _validate_size(node_count, len(inputs) - ranks.get_max_appended_steps(node_count))
    input_values = np.asarray(inputs[:], float)
    end_steps, random_step_count = ranks.find_common_suffixes(input_values, node_count)
    capacities = compute_capacities(
        states,
        input_values[:random_step_count],
        degree=options.degree,
        delays=options.delays,
        breaks=[step for step in breaks if step < random_step_count],
        progress=progress,
    )
    generalisation_rank = None
    if len(end_steps):
        generalisation_rank = ranks.compute_generalisation_rank(
            states, end_steps, capacities.principal_stds
        )
    report = {
        "source": source,
        "nodes": node_count,
        "steps": capacities.steps,
        "memory_capacity": float(capacities.by_degree[0]),
        "capacity_by_degree": _index_by_degree(capacities.by_degree),
        "total_capacity": float(capacities.by_delay.sum().round(6)),
        "kernel_rank": ranks.compute_kernel_rank(capacities.principal_stds),
        "generalisation_rank": generalisation_rank,
        "threshold_by_degree": _index_by_degree(capacities.thresholds),
        "memory_curve": _trim_trailing_zeros(capacities.by_delay[:1])[0],
        "capacity_by_delay": _index_by_degree(_trim_trailing_zeros(capacities.by_delay)),
    }
    if capacities.truncated_degrees:
        degrees = " and ".join(map(str, capacities.truncated_degrees))
        add_caution(
            report,
            f"The search of degree {degrees} reached its limit while still finding capacity, "
            "so the result is a lower bound.",
        )
    return report


def _validate_size(node_count: int, step_count: int) -> None:
    if node_count > MAX_STATES:
        raise UsageError(
            f"The capacity analysis supports up to {MAX_STATES:,} nodes, not {node_count:,}."
        )
    max_steps = min(MAX_STEPS, MAX_VALUES // node_count)
    if step_count > max_steps:
        raise UsageError(
            f"The capacity analysis of {node_count:,} nodes supports up to {max_steps:,} steps, "
            f"not {step_count:,}."
        )


def _index_by_degree(values: Floats | list[list[float]]) -> dict[str, Any]:
    return {str(degree): np.asarray(value).tolist() for degree, value in enumerate(values, 1)}


def _trim_trailing_zeros(by_delay: Floats) -> list[list[float]]:
    """Keep the delays up to two after the last one with nonzero capacity."""
    last_delay = np.flatnonzero(by_delay.any(axis=0)).max(initial=0)
    curves: list[list[float]] = by_delay[:, : last_delay + 3].round(6).tolist()
    return curves


def _tabulate_reports(reports: Sequence[Report]) -> TableAndSummary:
    rows, summaries = [], {}
    for index, report in enumerate(reports):
        summary = dict(report)
        reservoir = {"reservoir": index, "source": report["source"], "nodes": report["nodes"]}
        for degree, curve in summary.pop("capacity_by_delay").items():
            for delay, capacity in enumerate(curve):
                rows.append(
                    reservoir | {"degree": int(degree), "delay": delay, "capacity": capacity}
                )
        summaries[f"reservoir_{index}"] = summary
    return pd.DataFrame(rows), summary if len(reports) == 1 else summaries
