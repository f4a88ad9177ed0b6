"""The table of analyses, and `analyze`, which runs one of them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from rclab_hw.analysis import accuracy_figures, capacity_figure, dynamics_figures
from rclab_hw.data.images import ImageData
from rclab_hw.data.options import Column, Columns, Missing
from rclab_hw.data.series import SeriesData
from rclab_hw.errors import UsageError
from rclab_hw.reservoirs.base import Design
from rclab_hw.runs.model import Report
from rclab_hw.support.figures import save_figure, validate_plot_suffix
from rclab_hw.support.files import StrPath, validate_output_path
from rclab_hw.support.progress import Progress, silent
from rclab_hw.support.tables import write_csv
from rclab_hw.workflows.analyses import accuracy, capacity, dynamics, measures
from rclab_hw.workflows.analyses.accuracy import CrossValidationOptions, ReadoutOptions
from rclab_hw.workflows.analyses.analysis_types import (
    Analysis,
    CapacityAnalysis,
    DynamicsAnalysis,
    ImageAnalysis,
    TheoreticalAnalysis,
)
from rclab_hw.workflows.analyses.measures import MEMORY_SAMPLES, READOUT_SAMPLES
from rclab_hw.workflows.analyses.plans import ImagePlan, ImageSizePlan, RandomStatePlan

ANALYSES: dict[str, Analysis] = {
    "capacity": CapacityAnalysis(plot=capacity_figure.plot_capacity, measure=capacity.measure_run),
    "critical-line": TheoreticalAnalysis(
        tabulate=dynamics.tabulate_critical_line, plot=dynamics_figures.plot_critical_line
    ),
    "fixed-points": DynamicsAnalysis(
        default_plan=RandomStatePlan(networks=200),
        tabulate=dynamics.tabulate_fixed_points,
        plot=dynamics_figures.plot_fixed_points,
        measure=measures.measure_fixed_points,
        sweep_column="fixed_share",
    ),
    "clocked": DynamicsAnalysis(
        default_plan=RandomStatePlan(k=[4], p=[0.55], inputs=1, repeats=50, samples=100),
        tabulate=dynamics.tabulate_clocked,
        plot=dynamics_figures.plot_clocked,
    ),
    "activity": DynamicsAnalysis(
        default_plan=RandomStatePlan(networks=200),
        tabulate=dynamics.tabulate_activity,
        plot=dynamics_figures.plot_activity,
        measure=measures.measure_activity,
        sweep_column="activity",
    ),
    "stuck-nodes": DynamicsAnalysis(
        default_plan=RandomStatePlan(k=[2], p=[0.5], inputs=200, repeats=1),
        tabulate=dynamics.tabulate_stuck_nodes,
        plot=dynamics_figures.plot_stuck_nodes,
    ),
    "hamming": DynamicsAnalysis(
        default_plan=RandomStatePlan(k=[2, 4], p=[0.387, 0.476], inputs=200),
        tabulate=dynamics.tabulate_hamming,
        plot=dynamics_figures.plot_hamming,
    ),
    "consistency": DynamicsAnalysis(
        default_plan=RandomStatePlan(networks=200, include_xor=True),
        tabulate=dynamics.tabulate_consistency,
        plot=dynamics_figures.plot_consistency,
        measure=measures.measure_consistency,
        sweep_column="window",
    ),
    "memory": ImageAnalysis(
        default_plan=ImagePlan(k=[4], p=[0.912, 0.553], samples=MEMORY_SAMPLES),
        options_class=CrossValidationOptions,
        tabulate=accuracy.tabulate_memory,
        plot=accuracy_figures.plot_memory,
        measure=measures.measure_memory,
    ),
    "memory-scales": ImageAnalysis(
        default_plan=ImagePlan(networks=8, samples=MEMORY_SAMPLES),
        options_class=CrossValidationOptions,
        tabulate=accuracy.tabulate_memory_scales,
        plot=accuracy_figures.plot_memory_scales,
        sweep_column="sigma",
    ),
    "performance": ImageAnalysis(
        default_plan=ImagePlan(networks=20, samples=READOUT_SAMPLES),
        options_class=CrossValidationOptions,
        tabulate=accuracy.tabulate_performance,
        plot=accuracy_figures.plot_performance,
        measure=measures.measure_performance,
        sweep_column="size",
    ),
    "record-length": ImageAnalysis(
        default_plan=ImagePlan(k=[2], p=[0.222], samples=MEMORY_SAMPLES),
        options_class=CrossValidationOptions,
        tabulate=accuracy.tabulate_record_length,
        plot=accuracy_figures.plot_record_length,
        measure=measures.measure_record_length,
    ),
    "digits": ImageAnalysis(
        default_plan=ImagePlan(p=[0.688], samples=READOUT_SAMPLES),
        options_class=CrossValidationOptions,
        tabulate=accuracy.tabulate_digits,
        plot=accuracy_figures.plot_digits,
    ),
    "image-size": ImageAnalysis(
        default_plan=ImageSizePlan(p=[0.25, 0.5, 0.7], samples=READOUT_SAMPLES),
        options_class=CrossValidationOptions,
        tabulate=accuracy.tabulate_image_size,
        plot=accuracy_figures.plot_image_size,
        sweep_column="size",
    ),
    "ensembles": ImageAnalysis(
        default_plan=ImagePlan(networks=8, samples=READOUT_SAMPLES),
        options_class=ReadoutOptions,
        tabulate=accuracy.tabulate_ensembles,
        plot=accuracy_figures.plot_ensembles,
    ),
}


@dataclass(frozen=True)
class Result:
    """The table, summary report and figure of an analysis."""

    table: pd.DataFrame
    report: Report
    figure: Figure
    read_from: Sequence[StrPath] = ()
    """The input files, which `save` never overwrites."""

    def save(self, picture: StrPath, *, force: bool = False) -> Report:
        """Write the figure to `picture`, and the table to a CSV file with the same stem.

        Return the report with both paths added.
        """
        table_path = validate_figure_outputs(picture, force, *self.read_from)
        save_figure(self.figure, picture, force=force)
        write_csv(table_path, self.table, force=force)
        return self.report | {"figure": str(picture), "table": str(table_path)}


def analyze(
    name: str,
    runs: SeriesData | Sequence[SeriesData] = (),
    *,
    device: str | None = None,
    design: Design | StrPath | None = None,
    data: ImageData | SeriesData | None = None,
    limit: int | None = None,
    nodes: int | None = None,
    k: int | Sequence[int] | None = None,
    p: float | Sequence[float] | None = None,
    networks: int | None = None,
    seed: int | None = None,
    inputs: int | None = None,
    repeats: int | None = None,
    samples: int | None = None,
    size: int | Sequence[int] | None = None,
    ridge: float | None = None,
    folds: int | None = None,
    steps: int | None = None,
    degree: int | None = None,
    delays: int | None = None,
    column: Columns | None = None,
    decimal: str | None = None,
    missing: Missing = None,
    time_column: Columns | None = None,
    ignore: Columns | None = None,
    label: Column | None = None,
    label_pattern: str | None = None,
    progress: Progress = silent,
) -> Result:
    """Run the analysis `name` on saved `runs`, or on new recordings if there are none.

    docs/analyses.md defines each analysis and its options. None selects the default.
    For `capacity`, `runs` may be the states of any other reservoir, with their inputs as `data`.

    >>> result = analyze("activity", k=2, networks=3)
    >>> len(result.table), result.report["source"]
    (3, 'mock')
    >>> ring = rclab_hw.design("ring", nodes=10)
    >>> analyze("capacity", design=ring, degree=1).report["kernel_rank"]
    10
    """
    if name not in ANALYSES:
        raise UsageError(f"Unknown analysis {name!r:.40}. Expected one of: {', '.join(ANALYSES)}.")
    analysis = ANALYSES[name]
    if isinstance(runs, str | os.PathLike) or not isinstance(runs, Sequence):
        runs = [runs]
    values = {
        "device": device,
        "design": design,
        "data": data,
        "limit": limit,
        "nodes": nodes,
        "k": k,
        "p": p,
        "networks": networks,
        "seed": seed,
        "inputs": inputs,
        "repeats": repeats,
        "samples": samples,
        "size": size,
        "ridge": ridge,
        "folds": folds,
        "steps": steps,
        "degree": degree,
        "delays": delays,
        "column": column,
        "decimal": decimal,
        "missing": missing,
        "time_column": time_column,
        "ignore": ignore,
        "label": label,
        "label_pattern": label_pattern,
    }
    provided_values = {key: value for key, value in values.items() if value is not None}
    table, summary = analysis.run(runs, provided_values, progress)
    source = " and ".join(table["source"].unique())
    report = {"source": source, "analysis": name} | summary
    input_paths = [item for item in (*runs, data, design) if isinstance(item, str | os.PathLike)]
    return Result(table, report, analysis.plot(table), input_paths)


def validate_figure_outputs(
    figure_path: StrPath, force: bool, *input_paths: StrPath | None
) -> Path:
    """Validate the output paths of a figure and its table, and return the table's path."""
    validate_plot_suffix(figure_path)
    table_path = Path(figure_path).with_suffix(".csv")
    validate_output_path(table_path, force, *input_paths)
    validate_output_path(figure_path, force, *input_paths)
    return table_path
