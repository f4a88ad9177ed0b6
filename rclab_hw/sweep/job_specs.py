"""The jobs that workers run. Each takes its parent's file and returns its own, as bytes.

The field names of `DataReference` and of the specs are hashed into job keys, and must not change.
"""

import json
import os
import pickle
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from time import time
from typing import Any, ClassVar, Protocol
from urllib.parse import urlencode
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from rclab_hw import __version__, boards
from rclab_hw.boards.board import BuildSettings
from rclab_hw.device.connection import connect
from rclab_hw.errors import RclabError, UsageError
from rclab_hw.reservoirs import create_design, design_from_json
from rclab_hw.reservoirs.base import Design
from rclab_hw.runs import open_run
from rclab_hw.runs.acquisition import Stimulus, acquire
from rclab_hw.runs.model import Model
from rclab_hw.support.frozen_model import FrozenModel
from rclab_hw.support.reports import format_schema
from rclab_hw.sweep.job_errors import format_error
from rclab_hw.sweep.jobs import VERSION_KEY, Outcome

MAX_RESULT_BYTES = 1 << 20

JobOutput = tuple[Mapping[str, Any], bytes]


@dataclass(frozen=True)
class DataReference:
    """A data file or directory that is sent to the workers, named by its content hash."""

    name: str


@dataclass(frozen=True)
class JobContext:
    """The sweep's pickled functions, and the paths of its data on this host."""

    functions: Mapping[str, bytes]
    paths: Mapping[str, Path]

    def call_function(self, name: str, argument: object, options: Mapping[str, Any]) -> Any:
        function = pickle.loads(self.functions[name])
        return function(argument, **self.resolve_paths(options))

    def resolve_paths(self, options: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: self.paths[value.name] if isinstance(value, DataReference) else value
            for name, value in options.items()
        }


class JobSpec(Protocol):
    @property
    def resource(self) -> str | None:
        """The Dask resource that a worker must declare to run this job."""

    def run(self, parent_file: bytes, context: JobContext, directory: Path) -> JobOutput:
        """Return JSON values for the job database, and the contents of the job's file."""


@dataclass(frozen=True)
class DesignSpec:
    """Generate a design."""

    kind: str
    settings: Mapping[str, Any]
    resource: ClassVar[None] = None

    def create_design(self) -> Design:
        return create_design(self.kind, self.settings)

    def expand_nested_settings(self) -> "DesignSpec":
        """Add the nested fields that the design inherits from its preset, if that changes it.

        A job's key hashes `settings`. In rclab 0.2.0 and earlier, a nested table replaced the
        preset's instead of merging into it, so equal settings can denote two designs. Expanded
        settings denote the same design in every version.
        """
        tables = {name: value for name, value in self.settings.items() if isinstance(value, dict)}
        if not tables:
            return self
        design = self.create_design()
        merged_settings = {
            name: value
            for name, value in design
            if name in tables and isinstance(value, FrozenModel)
        }
        with suppress(RclabError):  # A table may be invalid without the inherited fields.
            unmerged_settings = {
                name: type(value)(**tables[name]) for name, value in merged_settings.items()
            }
            if (
                DesignSpec(self.kind, {**self.settings, **unmerged_settings}).create_design()
                == design
            ):
                return self
        expanded_settings = {
            name: value.model_dump(mode="json", exclude_none=True)
            for name, value in merged_settings.items()
        }
        return DesignSpec(self.kind, {**self.settings, **expanded_settings})

    def run(self, parent_file: bytes, context: JobContext, directory: Path) -> JobOutput:
        return {}, self.create_design().to_json().encode()


@dataclass(frozen=True)
class CompileSpec:
    """Build a design, and archive the project files that `flash` needs."""

    design_spec: DesignSpec
    settings: BuildSettings

    @property
    def resource(self) -> str:
        return boards.BOARDS[self.settings.board].create_toolchain().name

    def run(self, parent_file: bytes, context: JobContext, directory: Path) -> JobOutput:
        project_directory = directory / "project"
        report = boards.build(
            self.design_spec.create_design(), project_directory, **self.settings.model_dump()
        )
        output_files = boards.get_project_toolchain(project_directory).output_files
        project_files = [
            project_directory / name
            for name in (boards.DESIGN_FILE, boards.PROJECT_FILE, *output_files)
        ]
        buffer = BytesIO()
        with ZipFile(buffer, "w", ZIP_DEFLATED) as archive:
            for file in filter(Path.exists, project_files):
                archive.write(file, file.relative_to(project_directory))
        del report["project"], report["bitstream"]
        return report, buffer.getvalue()


@dataclass(frozen=True)
class ExperimentSpec:
    """Record a design's response. If `compiled` is set, the parent's file is its build."""

    source: str
    device: str
    device_options: Mapping[str, Any]
    generator: str
    options: Mapping[str, Any]
    samples: int | None
    repeats: int
    resource: str | None = None
    compiled: DesignSpec | None = None
    _flashed_builds: ClassVar[list[bytes]] = []
    """The build that this process flashed last, unless a job has failed since."""

    def build_url(self, context: JobContext) -> str:
        query = urlencode(context.resolve_paths(self.device_options))
        return f"{self.device}?{query}" if query else self.device

    def create_stimulus(self, design: Design, context: JobContext) -> Stimulus:
        stimulus = context.call_function(self.generator, design, self.options)
        if not isinstance(stimulus, Stimulus):
            type_name = type(stimulus).__name__
            raise UsageError(f"{self.generator} must return a Stimulus, not {type_name}.")
        return stimulus

    def run(self, parent_file: bytes, context: JobContext, directory: Path) -> JobOutput:
        if not self.compiled:
            return self._record_run(
                design_from_json(parent_file.decode(), "The design"), context, directory
            )
        with ZipFile(BytesIO(parent_file)) as archive:
            archive.extractall(directory)
        is_flashed = parent_file in self._flashed_builds
        self._flashed_builds.clear()
        if not is_flashed:
            boards.flash(directory, cable=os.environ.get("RCLAB_CABLE"))
        bitstream = directory / boards.get_project_toolchain(directory).output_files[0]
        output = self._record_run(self.compiled.create_design(), context, directory, bitstream)
        self._flashed_builds.append(parent_file)
        return output

    def _record_run(
        self, design: Design, context: JobContext, directory: Path, bitstream: Path | None = None
    ) -> JobOutput:
        stimulus, path = self.create_stimulus(design, context), directory / "run.h5"
        worker_device_url = os.environ.get("RCLAB_DEVICE") if self.source == "board" else None
        with connect(worker_device_url or self.build_url(context), design) as board:
            if board.source != self.source:
                raise UsageError(
                    f"The sweep requires a board, but RCLAB_DEVICE is {worker_device_url}."
                )
            if self.samples:
                board.load(length=self.samples)
            report = acquire(
                board, stimulus, path, repeats=self.repeats, bitstream=bitstream, durable=False
            )
        summary = {name: report[name] for name in ("source", "records", "link_faults")}
        return summary, path.read_bytes()


@dataclass(frozen=True)
class AnalysisSpec:
    """Compute named results from a run."""

    function: str
    options: Mapping[str, Any] = field(default_factory=dict)
    resource: ClassVar[None] = None

    def run(self, parent_file: bytes, context: JobContext, directory: Path) -> JobOutput:
        path = directory / "run.h5"
        path.write_bytes(parent_file)
        with open_run(path, trusted=True) as run:
            values = context.call_function(self.function, run, self.options)
        if isinstance(values, Model):
            # As text, so that the schema's numbers are not taken for results.
            values = values.report | {"schema": format_schema(values.schema.to_dict())}
        if not isinstance(values, Mapping):
            raise UsageError(f"{self.function} must return a dict, not {type(values).__name__}.")
        return values, b""


def run_jobs(
    batch: Sequence[tuple[JobSpec, bytes]], context: JobContext, worker: str
) -> list[Outcome]:
    """Run jobs sequentially. A failure does not stop the remaining jobs."""
    outcomes = []
    for spec, parent_file in batch:
        started_s, result, error, file_contents = time(), None, None, b""
        try:
            with TemporaryDirectory(prefix="rclab-job-") as directory:
                values, file_contents = spec.run(parent_file, context, Path(directory))
            result = _serialize_result({**values, VERSION_KEY: __version__})
        except (Exception, SystemExit) as exception:
            error = format_error(exception)
        outcomes.append(Outcome(worker, started_s, time(), result, error, file_contents))
    return outcomes


def _serialize_result(values: Mapping[str, Any]) -> str:
    def convert_array(value: object) -> object:
        if not isinstance(value, np.ndarray | np.generic):
            raise UsageError(
                f"A result must contain numbers, strings and arrays, not {type(value).__name__}."
            )
        return value.tolist()

    text = json.dumps(_convert_keys(values), default=convert_array)
    if len(text) > MAX_RESULT_BYTES:
        raise UsageError(
            f"The result has {len(text):,} bytes as JSON; the limit is {MAX_RESULT_BYTES:,}. "
            "Return fewer values, and set keep_runs = true."
        )
    return text


def _convert_keys(value: object) -> object:
    """Convert NumPy scalar keys, such as a run's labels, which `json` rejects."""
    if not isinstance(value, Mapping):
        return value
    return {
        key.item() if isinstance(key, np.generic) else key: _convert_keys(item)
        for key, item in value.items()
    }
