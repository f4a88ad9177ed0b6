"""The interfaces through which the workbench displays a task, and their registry."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from rclab_hw.arrays import Array, Ints
from rclab_hw.errors import DataError
from rclab_hw.live import designs
from rclab_hw.live.state import ColumnRoles, Data, Preview, Readout
from rclab_hw.reservoirs.base import Design, SeriesDesign
from rclab_hw.runs import Run
from rclab_hw.runs.acquisition import Stimulus
from rclab_hw.runs.model import Model
from rclab_hw.runs.options import LoadOptions
from rclab_hw.support.registry import Registry
from rclab_hw.support.tables import write_csv
from rclab_hw.support.wording import option
from rclab_hw.tasks import TASKS, detect_task_name, resolve_task_name
from rclab_hw.tasks.built_in import BUILT_IN
from rclab_hw.workflows import load_stimulus

DISPLAYS: Registry["Display"] = Registry(
    "displays",
    {name: f"rclab_hw.live.{name}:DISPLAY" for name in ("images", "series", "sequences")},
)


@dataclass(frozen=True)
class Batch:
    """Consecutive rows from a device or a run file."""

    start: int | None
    """The index of the first row, or None for inputs outside the data, such as a drawing."""
    inputs: Array
    states: Array
    """If `chip_outputs` is set, only the states of the last acquire command."""
    chip_outputs: Array | None = None
    """The outputs of the on-chip readout, if it is in use."""
    repeats: int = 1
    """The number of consecutive rows for each input of the stimulus."""


@dataclass(frozen=True)
class Provenance:
    """The source of a frame. Labels derive from it, so they always match the displayed data."""

    origin: str
    """The name of the run, or the URL of the board."""
    design: Design
    build: str
    board_model: Mapping[str, Any]
    """A simulated board's parameters."""

    @cached_property
    def title(self) -> str:
        return f"{designs.format_title(self.design)} · {self.origin}"


@dataclass(frozen=True, eq=False)
class Frame(ABC):
    """The data that a view displays at one instant."""

    source: str
    row: int | None
    """The index of the newest input in the data."""
    provenance: Provenance | None = field(default=None, kw_only=True)

    @abstractmethod
    def get_columns(self) -> Mapping[str, Array]:
        """Return the plotted values by column name, with a row for each time step."""

    def save(self, path: Path, *, force: bool = False) -> None:
        """Write the plotted values and their source to `path` as CSV."""
        columns = self.get_columns()
        source = np.full(len(next(iter(columns.values()))), self.source)
        write_csv(path, {"source": source, **columns}, force=force)


Frames = tuple[int, Callable[[int], Frame]]
"""The number of frames in a batch, and a thread-safe function from an index to a frame."""


class Monitor(ABC):
    """Converts batches to frames, and accumulates the running score."""

    context_rows: ClassVar[int] = 0
    """The number of preceding rows that a frame displays."""

    def __init__(self, design: Any, source: str, stimulus: Stimulus, readout: Readout | None):
        self._design, self._source, self._stimulus = design, source, stimulus
        self._reset_score(readout.model if readout else None)

    @abstractmethod
    def _reset_score(self, model: Model | None) -> None:
        """Reset the running score. `model` may be for a different task or different data."""

    @abstractmethod
    def process_batch(self, batch: Batch, *, is_scored: bool) -> Frames:
        """Return the frames of `batch`. If `is_scored`, also update the running score."""


class Display(ABC):
    """The task-specific behaviour of the workbench."""

    monitor: ClassVar[type[Monitor]]
    unit: ClassVar[str]
    input_rates: ClassVar[tuple[float, ...]]
    """The selectable stream rates in inputs per second, in ascending order."""
    options: ClassVar[frozenset[str]]
    """The recording options that apply: any of repeats, split, samples and column."""
    column_roles: ClassVar[frozenset[str]] = frozenset()
    """The fields of `ColumnRoles` that apply to this task."""
    is_continuous: ClassVar[bool] = False
    """Whether the state carries over between inputs, so that a stream must start at index 0."""

    def load_recording_stimulus(
        self, design: Design, data: Data, split: str | None, limit: int | None
    ) -> Stimulus:
        """Load the stimulus to record. The split `test` of built-in data is its held-out data."""
        validate_channel_count(design, data)
        source, options = resolve_data(data, held_out=split == "test")
        if isinstance(data.origin, Path):
            return load_stimulus(design, source, split=split, limit=limit, **options)
        stimulus = load_stimulus(design, source, limit=limit, **options)
        note = {"name": data.origin, "split": "test" if split == "test" else None}
        return replace(stimulus, notes={**stimulus.notes, "built_in": note})

    def load_preview(self, design: Any, data: Data) -> Preview | None:
        """Return a preview of the file, or None if it has no columns to select."""
        return None

    def get_input_bounds(self, stimulus: Stimulus) -> Ints | None:
        """If an input spans several rows, return each one's first row, then the end row."""
        return None

    def get_recorded_data(self, run: Run, file: Path) -> Data:
        """Return the selection of `file` with which `run` was recorded."""
        return Data(file)

    def get_encoding_key(self, design: Any) -> object:
        """Return the design's values that a stimulus depends on, as a key for its cache."""
        return design.inputs, design.peak, design.searched

    @abstractmethod
    def load_live_stimulus(
        self, design: Any, data: Data, readout: Readout | None, cached_stimulus: Stimulus | None
    ) -> Stimulus:
        """Load the stimulus to stream: if possible, data that a recording does not use.

        Loading can be slow, so `cached_stimulus` is returned if it is valid for `readout`.
        """

    @abstractmethod
    def get_auto_training_options(self, design: Any) -> tuple[int, int | None, Mapping[str, Any]]:
        """Return the input limit, record length and options for a training of a few seconds."""

    @abstractmethod
    def save_data(self, name: str, directory: Path) -> Path:
        """Write the built-in data `name` to a file in `directory` that `rclab acquire` reads."""

    @abstractmethod
    def format_summary(self, model: Any) -> str:
        """Return one sentence on the training size and the score of `model`."""


def list_tasks(design: Design) -> list[str]:
    return [name for name in DISPLAYS if isinstance(design, TASKS[name].design_type)]


def list_built_in_data(*tasks: str) -> list[str]:
    """Return the built-in datasets of `tasks` that have held-out data, the default first."""
    task_by_dataset = {
        name: dataset.task for name, dataset in BUILT_IN.items() if dataset.held_out_arguments
    }
    return [name for task in tasks for name in task_by_dataset if task_by_dataset[name] == task]


def infer_task(design: Design, data: Data) -> Data:
    """Return `data` with its task set, if its file needs a task other than the design's default."""
    if data.task or not isinstance(data.origin, Path):
        return data
    task = detect_task_name(design, data.origin, LoadOptions(**data.options))
    return data if task == resolve_task_name(design) else replace(data, task=task)


def select_task(data: Data, task: str) -> Data:
    """Return the file of `data` for another `task`, with the column roles that apply to it."""
    roles = data.roles.model_dump(include=set(DISPLAYS[task].column_roles))
    return Data(data.origin, task=task, roles=ColumnRoles(**roles))


def validate_channel_count(design: Design, data: Data) -> None:
    """Raise DataError for built-in data, which has one channel, if `design` has several."""
    if not isinstance(design, SeriesDesign):
        return
    if design.inputs > 1 and data.origin in list_built_in_data(*DISPLAYS):
        raise DataError(
            f"The built-in data {data.origin} has one channel; expected {design.inputs}. "
            f"Select a data file, or create the design with {option('inputs', 1)}."
        )


def resolve_data(data: Data, *, held_out: bool = False) -> tuple[Any, Mapping[str, Any]]:
    """Return the data and options for `load_stimulus`. `held_out` applies to built-in data."""
    if isinstance(data.origin, Path):
        return data.origin, data.options
    dataset = BUILT_IN[data.origin]
    arguments = dataset.held_out_arguments if held_out else None
    return dataset.make(**arguments or {}), {**dataset.options, "task": dataset.task}
