"""Types common to the job database, the coordinator and the workers."""

from dataclasses import dataclass
from enum import StrEnum

VERSION_KEY = "rclab_version"
"""The key in every job's result for the version of rclab that ran it."""


class Stage(StrEnum):
    """Each job of a later stage has one parent in the preceding stage."""

    RESERVOIR = "reservoir"
    EXPERIMENT = "experiment"
    ANALYSIS = "analysis"


class Status(StrEnum):
    OPEN = "open"
    RUNNING = "running"
    SUCCESSFUL = "successful"
    ERROR = "error"
    CANCELLED = "cancelled"


UNFINISHED = (Status.OPEN, Status.RUNNING)
RETRYABLE = (Status.ERROR, Status.CANCELLED)


@dataclass(frozen=True)
class Job:
    """A row of the job database, as the sweep file defines it."""

    key: str
    """A hash of all inputs that determine the result, so that no job runs twice."""
    stage: Stage
    parent: str | None
    name: str
    """An analysis's name; for the other stages, the file's path in the output directory."""
    parameters: str
    """The point's swept parameters, as JSON."""
    priority: int


@dataclass(frozen=True)
class Outcome:
    """One attempt at a job: a JSON result and the output file's contents, or an error."""

    worker: str
    started_s: float
    finished_s: float
    result: str | None = None
    error: str | None = None
    file_contents: bytes = b""
