"""The interface of a job, and the options that several jobs share."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field

from rclab_hw.errors import UsageError
from rclab_hw.live.state import Data, JobResult, State
from rclab_hw.reservoirs.base import Design
from rclab_hw.runs.model import Model
from rclab_hw.support.frozen_model import FrozenModel
from rclab_hw.support.progress import Progress

Force = Annotated[
    bool, Field(title="Overwrite existing output", description="Replace output files that exist")
]
UseDevice = Annotated[
    bool, Field(title="Use the board at the URL", description="The URL in the Device panel")
]


@dataclass(frozen=True)
class Choices:
    """Annotates a string option with its values."""

    list_values: Callable[[], Sequence[str]]
    """It may import slow modules, so do not call it on the GUI thread."""


@dataclass(frozen=True)
class JobContext:
    """The part of the workbench's state that is sent to a job's process."""

    design: Design
    data: Data
    run: Path | None
    model: Model | None
    url: str

    @classmethod
    def from_state(cls, state: State, url: str) -> Self:
        design, readout = state.panel_design, state.readout
        model = readout.model if readout and readout.model.design == design else None
        return cls(design, state.data, state.last_run, model, url)

    def require_model(self) -> Model:
        if not self.model:
            raise UsageError("No readout is loaded for this design. Train or open one first.")
        return self.model


class Job(FrozenModel):
    """The GUI derives a control from each field's type, default, title and description."""

    description: ClassVar[str]

    @classmethod
    def get_design_defaults(cls, design: Design) -> dict[str, str]:
        """Return the defaults of the options with `Choices` that depend on `design`."""
        return {}

    @classmethod
    def from_options(cls, design: Design, options: Mapping[str, Any]) -> Self:
        return cls(**{**cls.get_design_defaults(design), **options})

    @property
    def requires_device(self) -> bool:
        """Whether the workbench must release a real board before the job starts."""
        return False

    @abstractmethod
    def run(self, context: JobContext, progress: Progress) -> JobResult:
        """Execute the job. The workbench calls this in a background process."""
