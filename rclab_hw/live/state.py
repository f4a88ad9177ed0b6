"""The state of a workbench. It is immutable, so any thread may read it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from rclab_hw.arrays import Floats
from rclab_hw.device.protocol import Identity
from rclab_hw.reservoirs.base import Design
from rclab_hw.runs.model import Model, Report
from rclab_hw.support.background import BackgroundJob
from rclab_hw.support.frozen_model import FrozenModel
from rclab_hw.tasks import resolve_task_name
from rclab_hw.tasks.built_in import BUILT_IN

Level = Literal["info", "warning", "error"]
Preset = tuple[str, str]
"""A kind of reservoir, and the name of one of its presets."""


@dataclass(frozen=True)
class Notice:
    """A message for the user."""

    level: Level
    text: str


class ColumnRoles(FrozenModel):
    """The options of `load_stimulus` that override the inferred roles of a file's columns."""

    time_column: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    label: str | None = None
    label_pattern: str | None = None
    target_data: Path | None = None


@dataclass(frozen=True)
class Data:
    """A data selection: `origin` is a built-in dataset's name, or a file's or directory's path."""

    origin: str | Path
    column: str | tuple[str, ...] | None = None
    target: tuple[str, ...] | None = None
    horizon: tuple[int, ...] | None = None
    task: str | None = None
    """The task of a file. None selects the first task that the design supports."""
    roles: ColumnRoles = field(default_factory=ColumnRoles)

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments of `load_stimulus` that are set."""
        selection = {
            "column": self.column,
            "target": self.target,
            "horizon": self.horizon,
            "task": self.task,
        }
        options = {name: value for name, value in selection.items() if value is not None}
        return options | self.roles.model_dump(exclude_defaults=True)

    @property
    def paths(self) -> list[Path]:
        """The input files, which no output may overwrite."""
        return [path for path in (self.origin, self.roles.target_data) if isinstance(path, Path)]

    def replace_roles(self, roles: ColumnRoles) -> "Data":
        """Return a copy with `roles`, without the selections that they invalidate."""
        if roles.label or roles.label_pattern:  # A labelled file is not one series.
            return Data(self.origin, roles=roles)
        if roles.target_data != self.roles.target_data:
            return Data(self.origin, self.column, roles=roles)
        return replace(self, roles=roles)


@dataclass(frozen=True, eq=False)
class Preview:
    """The selectable columns and the first steps of a series file."""

    data: Data
    """The selection, with `column` and `horizon` set."""
    columns: tuple[str, ...]
    """The selectable input columns."""
    target_columns: tuple[str, ...]
    """The selectable targets: `columns`, or the signals of the `target_data` file."""
    values: Floats
    """(steps, 2): the first steps of the first input and of the first target."""


@dataclass(frozen=True)
class Recording:
    """The options of a recording, as in `rclab acquire`."""

    path: Path
    split: str | None = None
    limit: int | None = None
    samples: int | None = None
    repeats: int = 1


@dataclass(frozen=True)
class Replay:
    """An open run file."""

    path: Path
    rows: int
    source: str
    build: str
    design: Design
    task: str
    schema: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Readout:
    """A model that is or was active, and its origin."""

    model: Model
    automatic: bool = False
    run: Path | None = None
    """The training run, if the user trained the model in this workbench."""
    run_mtime_ns: int = 0
    """The modification time of `run` when the training started."""
    file: Path | None = None
    """The model's file, if it has been saved or opened."""

    @property
    def name(self) -> str:
        path = self.file or self.run
        return path.name if path else "Automatic"


@dataclass(frozen=True)
class Training:
    """A running `rclab_hw.train`."""

    work: BackgroundJob
    run: Path
    run_mtime_ns: int
    automatic: bool


@dataclass(frozen=True, eq=False)
class JobResult:
    """The result of a job. `Workbench.apply_job_result` uses its `design` and `url`."""

    report: Report
    lines: Sequence[tuple[str, str]] = ()
    """(subject, text) pairs to log before the report."""
    figure_png: bytes = b""
    """A figure in PNG format."""
    design: Design | None = None
    url: str = ""


@dataclass(frozen=True)
class State:
    """A snapshot of a workbench's settings and activity."""

    design: Design
    data: Data
    draft: Design | None = None
    """An edited design that the connected board cannot load without a new build."""
    preset: Preset | None = None
    """The preset from which the design derives, or None if it came from a file."""
    previous_design: tuple[Design, Preset | None] | None = None
    """The last design of another kind, with its preset, which `start_demo` restores."""
    preview: Preview | None = None
    data_schema: Mapping[str, Any] = field(default_factory=dict)
    """The schema of `data` as JSON values. It is empty until the data has been read."""
    rejected_data: Data | None = None
    """The last selection, if it failed to load. Other column roles may fix it."""
    recent: tuple[tuple[str, Path], ...] = ()
    """(file type, path) pairs, newest first. The type is run, design, model or data."""
    unfinished: Path | None = None
    """The path of the last recording, if it is incomplete."""
    url: str = ""
    basic: bool = False
    source: str = ""
    build: str = ""
    identity: Identity | None = None
    """The identity of the connected board."""
    repeats: int = 4
    rate_index: int = 1
    """An index into the display's `input_rates`."""
    running: bool = False
    recording: Recording | None = None
    interrupted: Recording | None = None
    """A recording that a link error ended. Reconnecting resumes it."""
    finished: Recording | None = None
    """The last recording that completed."""
    replay: Replay | None = None
    last_run: Path | None = None
    """The run that `Trainer.start_training` uses."""
    last_run_design: Design | None = None
    is_auto_recording: bool = False
    """Whether the temporary run of an automatic training is being recorded."""
    training: Training | None = None
    job: tuple[str, BackgroundJob] | None = None
    """The name and the process of the latest job, which may have ended."""
    readout: Readout | None = None
    readouts: tuple[Readout, ...] = ()
    """Every readout that the user has trained or opened, oldest first."""
    on_chip: bool = False
    auto_train: bool = False

    @property
    def selected_data(self) -> Data:
        return self.rejected_data or self.data

    @property
    def edited_design(self) -> Design:
        return self.draft or self.design

    @property
    def displayed_design(self) -> Design:
        return self.replay.design if self.replay else self.design

    @property
    def is_other_design_displayed(self) -> bool:
        """Whether the open run has a different design from the board."""
        return self.displayed_design != self.design

    @property
    def panel_design(self) -> Design:
        """The design that the Design panel shows and that jobs use."""
        return self.displayed_design if self.is_other_design_displayed else self.edited_design

    @property
    def task(self) -> str:
        """The name of the task for the selected design and data."""
        if isinstance(self.data.origin, Path):
            return self.data.task or resolve_task_name(self.design)
        return BUILT_IN[self.data.origin].task

    @property
    def displayed_task(self) -> str:
        return self.replay.task if self.replay else self.task

    @property
    def has_fixed_build(self) -> bool:
        """Whether the board is real or back-annotated, so that another design needs a build."""
        return self.source in ("board", "routed")

    @property
    def can_record(self) -> bool:
        return bool(self.identity) and not (self.is_other_design_displayed or self.recording)

    @property
    def has_job_running(self) -> bool:
        return bool(self.job and not self.job[1].result.done())

    @property
    def unsaved(self) -> list[Readout]:
        return [readout for readout in self.readouts if not readout.file]

    @property
    def origin(self) -> str:
        """The file name of the open run, or the URL of the connected board, or ""."""
        if self.replay:
            return self.replay.path.name
        return self.url if self.source else ""

    def get_readout(self, design: Design) -> Readout | None:
        """Return the active readout if it matches `design` and the displayed task and build."""
        if not self.readout or self.readout.model.design != design:
            return None
        if self.readout.model.task != self.displayed_task:
            return None
        displayed_origin = self.replay or self
        is_other_build = (
            displayed_origin.source
            and self.readout.model.is_for(displayed_origin.source, displayed_origin.build) is False
        )
        return None if is_other_build else self.readout
