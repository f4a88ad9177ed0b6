"""What a reservoir can be asked to do: the `Task` interface and its registry."""

from abc import ABC, abstractmethod
from enum import IntEnum
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from rclab_hw.errors import UsageError
from rclab_hw.reservoirs.base import Design
from rclab_hw.runs import Run
from rclab_hw.runs.model import Model, StoredModel
from rclab_hw.runs.options import DataOptions, LoadOptions, SearchOptions, TrainOptions
from rclab_hw.runs.stimulus import Stimulus
from rclab_hw.support.options import Options, reject_options
from rclab_hw.support.progress import Progress
from rclab_hw.support.registry import Registry
from rclab_hw.support.wording import option

if TYPE_CHECKING:
    from rclab_hw.reservoirs.search import Objective

DesignT = TypeVar("DesignT", bound=Design)


class Match(IntEnum):
    """How certain a task is that some data is meant for it."""

    NO = 0
    LIKELY = 1
    """The task gets the data if the design supports it."""
    CERTAIN = 2
    """No other task gets the data, unless the user names that task."""


class Task(ABC, Generic[DesignT]):
    """The preprocessor, readout, baselines and metrics for one kind of problem."""

    design_type: type[DesignT]
    """The designs that support this task."""
    option_names: ClassVar[frozenset[str]] = frozenset()
    """The fields of the jobs' options that apply. Any other is a `UsageError`."""

    @abstractmethod
    def load_stimulus(self, design: DesignT, data: Any, options: LoadOptions) -> Stimulus:
        """Read `data`, fit a preprocessor to it, and encode it."""

    @abstractmethod
    def train_model(self, run: Run, options: TrainOptions, progress: Progress) -> Model:
        """Fit a readout, and score it beside the task's baselines."""

    @abstractmethod
    def restore_model(self, stored: StoredModel) -> Model:
        """Undo `Model.save`."""

    def create_objective(self, design: DesignT, data: Any, options: SearchOptions) -> "Objective":
        """Return the objective function of a design search."""
        raise UsageError("This task has no search objective. To compare designs, use a sweep.")

    def match_data(self, design: Design, data: Any, options: DataOptions) -> Match:
        """Inspect `data` briefly. The first task that a design supports requires no match."""
        return Match.NO

    def validate_options(self, options: Options) -> None:
        reject_options(options.get_provided().keys() - self.option_names, "here")


TASKS: Registry[Task[Any]] = Registry(
    "tasks",
    {
        "series": "rclab_hw.tasks.standard:SERIES_TASK",
        "images": "rclab_hw.tasks.standard:IMAGE_TASK",
        "sequences": "rclab_hw.tasks.standard:SEQUENCE_TASK",
    },
)


def resolve_task_name(design: Design, requested: str | None = None) -> str:
    """Return the `requested` task if `design` supports it, or with None the first that it does."""
    supported_names = (name for name in TASKS if isinstance(design, TASKS[name].design_type))
    if requested is None and (default_name := next(supported_names, None)):
        return default_name
    if requested is not None and isinstance(design, TASKS[requested].design_type):
        return requested
    hints = "".join(f", or use {option('task', name)}" for name in supported_names)
    raise UsageError(
        f"This {design.kind} design does not support {requested or 'any task'}. Create a different "
        f"design{hints}."
    )


def detect_task_name(
    design: Design, data: Any, options: DataOptions, default: str | None = None
) -> str:
    """Return the task that matches `data`, or else the first that `design` supports.

    A `default` task, such as a model's, is overridden only by a certain match.
    """
    for name, task in TASKS.items():
        match = Match.NO if name == default else task.match_data(design, data, options)
        if isinstance(design, task.design_type):
            if match is Match.CERTAIN or (match is Match.LIKELY and not default):
                return name
        elif match is Match.CERTAIN:
            raise UsageError(
                f"The data contains {name}, which this {design.kind} design does not support. "
                f"Create a ring, or a Boolean design with {option('preset', 'series')}."
            )
    return resolve_task_name(design, default)
