"""The types of analysis. Each parses the options into its own model and produces a table."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Generic, TypeVar

import pandas as pd
from matplotlib.figure import Figure

from rclab_hw.errors import UsageError
from rclab_hw.reservoirs import load_design
from rclab_hw.reservoirs.boolean.design import BooleanDesign
from rclab_hw.reservoirs.boolean.networks import get_max_bias
from rclab_hw.runs import open_run
from rclab_hw.support.options import parse_options, reject_options
from rclab_hw.support.progress import Progress
from rclab_hw.workflows.analyses.accuracy import CrossValidationOptions, ReadoutOptions
from rclab_hw.workflows.analyses.capacity import CapacityOptions, tabulate_capacity
from rclab_hw.workflows.analyses.loaded_run import LoadedRun, format_design_type_error
from rclab_hw.workflows.analyses.plans import ImagePlan, RandomStatePlan, RecordingPlan
from rclab_hw.workflows.analyses.tables import Metrics, TableAndSummary

OptionValues = Mapping[str, Any]
"""The options that the caller set, by name. No value is None."""
Options = TypeVar("Options", bound=ReadoutOptions)

_READOUT_OPTIONS = {field.name for field in fields(CrossValidationOptions)}
_TRUTH_TABLE_OPTIONS = {"k", "p", "networks"}
_REPEATABLE_OPTIONS = {"k", "p", "size"}


@dataclass(frozen=True, kw_only=True)
class Analysis(ABC):
    plot: Callable[[pd.DataFrame], Figure]
    measure: Callable[..., Metrics] | None = None
    """Computes the metrics of one run in a sweep. A sweep file sets its keyword arguments."""
    sweep_column: str | None = None
    """If `plot` accepts a sweep's results: a column that identifies the matching analysis."""

    @abstractmethod
    def run(self, runs: Sequence[Any], values: OptionValues, progress: Progress) -> TableAndSummary:
        """Analyse `runs`, or new recordings if it is empty. Reject options that do not apply."""


@dataclass(frozen=True, kw_only=True)
class TheoreticalAnalysis(Analysis):
    """Evaluates a formula, so it takes no runs and no options."""

    tabulate: Callable[[], TableAndSummary]

    def run(self, runs: Sequence[Any], values: OptionValues, progress: Progress) -> TableAndSummary:
        if runs:
            raise UsageError(f"This analysis is theoretical and takes no runs, not {len(runs)}.")
        reject_options(values, "to a theoretical analysis")
        return self.tabulate()


@dataclass(frozen=True, kw_only=True)
class CapacityAnalysis(Analysis):
    def run(self, runs: Sequence[Any], values: OptionValues, progress: Progress) -> TableAndSummary:
        return tabulate_capacity(runs, parse_options(CapacityOptions, **values), progress)


@dataclass(frozen=True, kw_only=True)
class DynamicsAnalysis(Analysis):
    """Measures Boolean networks that start from random states."""

    default_plan: RandomStatePlan
    tabulate: Callable[[Iterable[LoadedRun]], TableAndSummary]

    def run(self, runs: Sequence[Any], values: OptionValues, progress: Progress) -> TableAndSummary:
        if runs:
            return self.tabulate(_load_runs(runs, _parse_sample_count(values, None), progress))
        return self.tabulate(_parse_plan(self.default_plan, values).record_runs(progress))


@dataclass(frozen=True, kw_only=True)
class ImageAnalysis(Analysis, Generic[Options]):
    """Measures how Boolean networks classify images."""

    default_plan: ImagePlan
    options_class: type[Options]
    tabulate: Callable[[Iterable[LoadedRun], Options, Progress], TableAndSummary]

    def run(self, runs: Sequence[Any], values: OptionValues, progress: Progress) -> TableAndSummary:
        plan_values = dict(values)
        readout_values = {name: plan_values.pop(name, None) for name in _READOUT_OPTIONS}
        options = parse_options(self.options_class, **readout_values)
        if runs:
            sample_count = _parse_sample_count(plan_values, self.default_plan.samples)
            loaded_runs = _load_runs(runs, sample_count, progress)
        else:
            loaded_runs = _parse_plan(self.default_plan, plan_values).record_runs(progress)
        return self.tabulate(loaded_runs, options, progress)


def _parse_sample_count(values: OptionValues, default: int | None) -> int | None:
    """Return `samples`, the only plan option that applies to saved runs."""
    reject_options(values.keys() - {"samples"}, "to saved runs")
    sample_count: int | None = values.get("samples", default)
    return sample_count


def _parse_plan(default_plan: RecordingPlan, values: OptionValues) -> RecordingPlan:
    plan_values = dict(default_plan) | dict(values)
    for name in values.keys() & _REPEATABLE_OPTIONS:
        if isinstance(values[name], int | float):
            plan_values[name] = [values[name]]
    if "design" in values:
        plan_values["design"] = _load_boolean_design(values)
        has_table_options = bool(values.keys() & _TRUTH_TABLE_OPTIONS)
        plan_values["randomize_tables"] = has_table_options or not default_plan.p
    plan = parse_options(type(default_plan), **plan_values)
    if default_plan.p and "p" not in values:
        # A default bias may exceed the maximum for a smaller K.
        valid_biases = [p for p in default_plan.p if p <= get_max_bias(min(plan.k))]
        return plan.replace(p=valid_biases or [0.5])
    return plan


def _load_boolean_design(values: OptionValues) -> BooleanDesign:
    design = load_design(values["design"])
    if not isinstance(design, BooleanDesign):
        raise UsageError(format_design_type_error())
    fixed_options = {"nodes"} if design.loadable else {"nodes", *_TRUTH_TABLE_OPTIONS}
    reject_options(values.keys() & fixed_options, "to this design, which fixes its value")
    return design


def _load_runs(
    paths: Sequence[Any], sample_count: int | None, progress: Progress
) -> Iterator[LoadedRun]:
    for index, path in enumerate(paths):
        progress("Measuring runs", index, len(paths))
        with open_run(path) as run:
            loaded_run = LoadedRun.from_run(run, sample_count)
        yield loaded_run
    progress("Measuring runs", len(paths), len(paths))
