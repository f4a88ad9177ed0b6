"""The table of the papers' experiments, and `reproduce`, which runs one of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from rclab_hw.errors import UsageError
from rclab_hw.runs.model import Report
from rclab_hw.support.files import StrPath
from rclab_hw.support.options import parse_options
from rclab_hw.support.progress import Progress, silent
from rclab_hw.workflows.experiments import free_runs, mnist, series
from rclab_hw.workflows.experiments.options import (
    ChannelOptions,
    ExperimentOptions,
    FreeRunOptions,
    MnistOptions,
    ParityOptions,
    SantaFeOptions,
)

Options = TypeVar("Options", bound=ExperimentOptions)


@dataclass(frozen=True)
class Experiment(Generic[Options]):
    options_class: type[Options]
    function: Callable[[Options, Progress], Report]

    def run(self, values: Mapping[str, Any], progress: Progress) -> Report:
        return self.function(parse_options(self.options_class, **values), progress)


EXPERIMENTS: dict[str, Experiment[Any]] = {
    "mnist": Experiment[MnistOptions](MnistOptions, mnist.run_mnist),
    "santafe": Experiment[SantaFeOptions](SantaFeOptions, series.run_santa_fe),
    "mackey-glass": Experiment[ExperimentOptions](ExperimentOptions, series.run_mackey_glass),
    "mackey-glass-free": Experiment[FreeRunOptions](FreeRunOptions, free_runs.run_mackey_glass),
    "lorenz": Experiment[FreeRunOptions](FreeRunOptions, free_runs.run_lorenz),
    "channel": Experiment[ChannelOptions](ChannelOptions, series.run_channel),
    "narma10": Experiment[ExperimentOptions](ExperimentOptions, series.run_narma10),
    "parity": Experiment[ParityOptions](ParityOptions, series.run_parity),
}


def reproduce(
    task: str,
    *,
    preset: str | None = None,
    seeds: Sequence[int] | None = None,
    device: str = "mock://",
    progress: Progress = silent,
    nodes: int | None = None,
    data: StrPath | None = None,
    controls: bool | None = None,
    augment: int | None = None,
    symbols: int | None = None,
) -> Report:
    """Run an experiment for each of `seeds`, and report the medians and the published results.

    `task` is "mnist", "santafe", "mackey-glass", "narma10", "channel", "parity", "lorenz" or
    "mackey-glass-free". docs/results.md describes each.

    `controls` also scores the same gates or neurons without recurrence. For MNIST, `augment` is the
    number of distorted copies to add for each training image.

    >>> report = reproduce("mackey-glass", nodes=20, seeds=[0])
    >>> report["source"], report["scored_steps"]
    ('mock', 4000)
    """
    if task not in EXPERIMENTS:
        raise UsageError(
            f"Unknown experiment {task!r:.40}. Expected one of: {', '.join(EXPERIMENTS)}."
        )
    values = {
        "preset": preset,
        "seeds": seeds,
        "device": device,
        "nodes": nodes,
        "data": data,
        "controls": controls,
        "augment": augment,
        "symbols": symbols,
    }
    return EXPERIMENTS[task].run(values, progress)
