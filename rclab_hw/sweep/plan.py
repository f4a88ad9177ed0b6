"""Expands a sweep file into jobs, and validates them before any job runs."""

import hashlib
import inspect
import json
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from glob import glob
from pathlib import Path
from typing import Any

from rclab_hw import boards, reservoirs
from rclab_hw.device.connection import SIMULATED_SCHEMES, TRANSPORTS, open_transport
from rclab_hw.errors import DataError, RclabError, UsageError
from rclab_hw.reservoirs.base import Design
from rclab_hw.runs.options import TrainOptions
from rclab_hw.support.files import StrPath, translate_read_errors
from rclab_hw.support.options import parse_options
from rclab_hw.support.progress import Progress, silent
from rclab_hw.support.wording import format_as_argument, use_option_formatter
from rclab_hw.sweep import functions, own_functions
from rclab_hw.sweep.job_specs import (
    AnalysisSpec,
    CompileSpec,
    DataReference,
    DesignSpec,
    ExperimentSpec,
    JobContext,
    JobSpec,
)
from rclab_hw.sweep.jobs import Job, Stage
from rclab_hw.sweep.sweep_file import Point, RecordSettings, SweepFile
from rclab_hw.sweep.value_types import validate_types
from rclab_hw.tasks import TASKS, resolve_task_name
from rclab_hw.transport.base import Url
from rclab_hw.workflows.analyses import measures

MAX_DATA_BYTES = 2 << 30
_RUN_HEADER_BYTES = 21_000
_DATABASE_BYTES_PER_JOB = 800
_BUILD_BYTES = 1_000_000


class Plan:
    """A sweep's jobs by key, in descending priority, and the inputs that workers need."""

    def __init__(self, path: StrPath, progress: Progress = silent) -> None:
        self.file = SweepFile.load(path)
        self.jobs: dict[str, Job] = {}
        self.specs: dict[str, JobSpec] = {}
        self.files: dict[str, bytes] = {}
        """The contents of the data files, by path."""
        self.disk_bytes = 0
        self._base_directory = Path(path).absolute().parent
        self._functions: dict[tuple[str, str], functions.Function] = {}
        self._pickled_functions: dict[str, bytes] = {}
        self._data_paths: dict[str, Path] = {}
        self._data_references: dict[str, DataReference] = {}
        self._stimulus_summaries: dict[str, tuple[int, dict[str, int], str | None]] = {}
        self._identities: set[object] = set()
        self.context = JobContext(self._pickled_functions, self._data_paths)
        try:
            self._url = Url.from_string(self.file.device)
            if self._url.scheme not in TRANSPORTS:
                raise UsageError(f"device must start with one of {'://, '.join(TRANSPORTS)}://.")
            self.source = self._url.scheme if self._url.scheme in SIMULATED_SCHEMES else "board"
            with use_option_formatter(
                format_as_argument
            ):  # A sweep file's keys are named like Python's arguments.
                self._analyses = {
                    name: self._create_analysis_spec(name) for name in self.file.analyses
                }
                self._add_points(progress)
        except RclabError as error:
            raise type(error)(f"{path}: {error}") from error
        job_rows = [tuple(vars(job).values()) for job in self.jobs.values()]
        self.key = _compute_key(self.file.name, job_rows)

    @property
    def resources(self) -> dict[Stage, str | None]:
        """The Dask resource that each stage requires."""
        return {job.stage: self.specs[key].resource for key, job in self.jobs.items()}

    def _add_points(self, progress: Progress) -> None:
        groups = sorted(self.file.generate_groups(), key=lambda group: -group.points[0].priority)
        point_count = sum(len(group.points) for group in groups)
        checked_count = 0
        for group in groups:
            run_bytes, design_bytes = max(map(self._validate_point, group.get_boundary_points()))
            for point in group.points:
                self._add_jobs(point, run_bytes * self.file.keep_runs, design_bytes)
                checked_count += 1
                progress("Checking the sweep", checked_count, point_count)
        if len(self._identities) > 1:
            raise UsageError(
                f"The sweep's points require {len(self._identities)} different builds of the "
                "board. Add a [build] table, so that each is compiled and flashed."
            )
        # Experiments of one build run together, so that it is flashed once.
        job_indices = {key: index for index, key in enumerate(self.jobs)}
        sorted_jobs = sorted(
            self.jobs.values(), key=lambda job: (-job.priority, job_indices[job.parent or job.key])
        )
        self.jobs = {job.key: job for job in sorted_jobs}

    def _add_jobs(self, point: Point, run_bytes: int, design_bytes: int) -> None:
        parameters = json.dumps(point.parameters)

        def add_job(
            stage: Stage, key: str, parent: str | None, name: str, spec: JobSpec, file_bytes: int
        ) -> None:
            if key not in self.jobs:
                self.jobs[key] = Job(key, stage, parent, name, parameters, point.priority)
                self.specs[key] = spec
                self.disk_bytes += file_bytes + _DATABASE_BYTES_PER_JOB

        design_spec = self._create_design_spec(point)
        experiment = self._create_experiment_spec(point)
        if build := self.file.build:
            # The default board and seed are omitted, since the keys of 0.1.0 have neither.
            build_options = {"link": build.link, "baud": build.baud}
            build_options |= build.model_dump(exclude_defaults=True)
            key = _compute_key(repr(design_spec.create_design().identity), build_options)
            compile_spec = CompileSpec(design_spec, build)
            add_job(Stage.RESERVOIR, key, None, f"builds/{key}.zip", compile_spec, _BUILD_BYTES)
            experiment = replace(experiment, compiled=design_spec)
        else:
            key = _compute_key(design_spec)
            add_job(Stage.RESERVOIR, key, None, f"designs/{key}.json", design_spec, design_bytes)
            if experiment.resource:
                self._identities.add(design_spec.create_design().identity)

        run_key = _compute_key(key, experiment, self._resolve_generator(point).source_sha256)
        add_job(Stage.EXPERIMENT, run_key, key, f"runs/{run_key}.h5", experiment, run_bytes)
        for name, (analysis, fingerprint) in self._analyses.items():
            analysis_key = _compute_key(run_key, name, fingerprint)
            add_job(Stage.ANALYSIS, analysis_key, run_key, name, analysis, 0)

    def _validate_point(self, point: Point) -> tuple[int, int]:
        """Create the point's design and stimulus. Return the sizes of its run and design files."""
        try:
            validate_types(inspect.signature(reservoirs.design), point.settings["design"], "design")
            design = self._create_design_spec(point).create_design()
            experiment = self._create_experiment_spec(point)
            self._resolve_generator(point).validate_options(experiment.options, "data")
            row_count, columns, task = self._validate_stimulus(design, experiment)
            self._validate_recording(design, experiment, set(columns), task)
        except RclabError as error:
            location = ", ".join(f"{name} = {value}" for name, value in point.parameters.items())
            raise type(error)(f"at {location}: {error}") from error
        except (TypeError, ValueError) as error:
            key = self._find_invalid_design_key(point) or f"a value at {point.parameters}"
            raise UsageError(f"{key} has the wrong type or shape: {error}") from error
        layout = design.create_layout(
            design.identity, experiment.samples or design.identity.max_length
        )
        design_bytes = len(design.to_json())
        row_bytes = layout.input.nbytes + layout.state.nbytes + sum(columns.values())
        data_bytes = row_count * experiment.repeats * row_bytes
        return data_bytes + design_bytes + _RUN_HEADER_BYTES, design_bytes

    def _find_invalid_design_key(self, point: Point) -> str | None:
        """Return the first key of [design] that fails in isolation. Not all have annotations."""
        settings = point.settings["design"]
        preset = {"preset": settings["preset"]} if "preset" in settings else {}
        for name, value in settings.items():
            try:
                DesignSpec(self.file.reservoir, preset | {name: value}).create_design()
            except RclabError:
                continue
            except (TypeError, ValueError):
                return f"design.{name}"
        return None

    def _validate_stimulus(
        self, design: Design, experiment: ExperimentSpec
    ) -> tuple[int, dict[str, int], str | None]:
        """Return the input count, the bytes per row of each column, and the task."""
        key = _compute_key(experiment.generator, experiment.options)
        if key not in self._stimulus_summaries:
            try:
                stimulus = experiment.create_stimulus(design, self.context)
            except RclabError:
                raise
            except Exception as error:
                reason = f"{type(error).__name__}: {error}"
                raise DataError(f"{experiment.generator} failed with {reason}") from error
            row_bytes = {name: rows[:1].nbytes for name, rows in stimulus.columns.items()}
            task = stimulus.notes.get("task")
            self._stimulus_summaries[key] = len(stimulus.inputs), row_bytes, task
        return self._stimulus_summaries[key]

    def _validate_recording(
        self, design: Design, experiment: ExperimentSpec, columns: set[str], task: str | None
    ) -> None:
        max_samples = design.identity.max_length
        samples = experiment.samples or max_samples
        if samples > max_samples:
            raise UsageError(f"record.samples must be at most {max_samples}, not {samples}.")
        if experiment.repeats > 1 and design.create_layout(design.identity, 1).stateful:
            raise UsageError(
                f"record.repeats must be 1, not {experiment.repeats}: this reservoir is stateful."
            )
        if self.source == "mock":
            open_transport(experiment.build_url(self.context), design).close()
        if self.file.build:
            boards.BOARDS[self.file.build.board].validate_fit(design)
        task = resolve_task_name(design, task)
        for name, (analysis, _) in self._analyses.items():
            function = self.file.analyses[name].get("function", name)
            if function == "train":
                TASKS[task].validate_options(parse_options(TrainOptions, **analysis.options))
            elif function in own_functions.get_analyses(design.kind):
                measures.validate_sweep_analysis(
                    name, str(function), design, experiment.repeats, samples
                )
            needs_labels = function in measures.ANALYSES_REQUIRING_LABELS and task in (
                "images",
                "sequences",
            )
            if needs_labels and "labels" not in columns:
                raise UsageError(f"{name} requires labelled {task}, but [data] has no labels.")

    def _create_design_spec(self, point: Point) -> DesignSpec:
        return DesignSpec(self.file.reservoir, point.settings["design"]).expand_nested_settings()

    def _resolve_generator(self, point: Point) -> functions.Function:
        data = point.settings["data"]
        if not data.keys() & {"generator", "path"}:
            raise UsageError("[data] must set path or generator.")
        name = data.get("generator", own_functions.PATH_GENERATOR)
        return self._resolve_function(own_functions.get_generators, name)

    def _create_experiment_spec(self, point: Point) -> ExperimentSpec:
        generator, options = self._resolve_generator(point), dict(point.settings["data"])
        if "path" in options:
            argument_name = "path" if "generator" in options else "data"
            options[argument_name] = self._register_data(options.pop("path"))
        if "target_data" in options:
            options["target_data"] = self._register_data(options["target_data"])
        options.pop("generator", None)
        if "seed" in generator.signature.parameters:
            options.setdefault("seed", point.parameters["seed"])
        overrides = {name: str(value) for name, value in point.settings["device"].items()}
        device_options = self._url.options | overrides
        if "build" in device_options:
            raise UsageError("A sweep generates its designs, so device must not have build=.")
        data_references = {}
        if "calibration" in device_options:
            data_references["calibration"] = self._register_data(device_options["calibration"])
        record = RecordSettings.parse_fields(point.settings["record"], "record")
        return ExperimentSpec(
            self.source,
            f"{self._url.scheme}://{self._url.address}",
            {**device_options, **data_references},
            generator.name,
            options,
            record.samples,
            record.repeats,
            "board" if self.file.build or self.source == "board" else None,
        )

    def _create_analysis_spec(self, name: str) -> tuple[AnalysisSpec, str]:
        options = dict(self.file.analyses[name])
        function = self._resolve_function(own_functions.get_analyses, options.pop("function", name))
        function.validate_options(options, f"analyses.{name}")
        analysis = AnalysisSpec(function.name, options)
        return analysis, _compute_key(analysis, function.source_sha256)

    def _resolve_function(
        self, get_built_ins: Callable[[str], functions.BuiltInFunctions], name: object
    ) -> functions.Function:
        cache_key = get_built_ins.__name__, str(name)
        if cache_key not in self._functions:
            built_in_functions = get_built_ins(self.file.reservoir)
            function = functions.resolve_function(name, built_in_functions, self._base_directory)
            self._functions[cache_key] = function
            self._pickled_functions[function.name] = function.pickled
        return self._functions[cache_key]

    def _register_data(self, path_setting: object) -> DataReference:
        """Read a data file or directory, whose path is relative to the sweep file."""
        text = str(path_setting)
        if text not in self._data_references:
            unresolved_path = self._base_directory / Path(text).expanduser()
            # Resolve symlinks before "..", but not in the last component, which keys include.
            parent = os.path.realpath(unresolved_path.parent)
            path = Path(os.path.normpath(Path(parent, unresolved_path.name)))
            remaining_bytes = MAX_DATA_BYTES - sum(map(len, self.files.values()))
            with translate_read_errors(path, "the sweep's data"):
                contents = _read_tree(path, remaining_bytes)
            hashes = {name: hashlib.sha256(data).hexdigest() for name, data in contents.items()}
            digest = _compute_key(hashes)
            self.files |= {f"{digest}/{name}": data for name, data in contents.items()}
            self._data_references[text] = DataReference(f"{digest}/{path.name}")
            self._data_paths[f"{digest}/{path.name}"] = path
        return self._data_references[text]


def dry_run(path: StrPath, *, progress: Progress = silent) -> dict[str, Any]:
    """Validate a sweep file, and return its job counts and estimated disk usage."""
    plan = Plan(path, progress)
    stages = Counter(job.stage.value for job in plan.jobs.values())
    return {
        "source": plan.source,
        "name": plan.file.name,
        "jobs": {"open": len(plan.jobs)},
        "stages": {stage: {"open": count} for stage, count in stages.items()},
        "disk_mb": -(-plan.disk_bytes // 1_000_000),
    }


def _read_tree(path: Path, remaining_bytes: int) -> dict[str, bytes]:
    """Read a file, or all files under a directory. An IDX file includes its label file."""
    from rclab_hw.data import idx

    if path.is_dir():
        # Like the data readers, and unlike Path.rglob, glob follows directory symlinks.
        relative_paths = glob("**", root_dir=path, recursive=True)  # noqa: PTH207
        files = [path / name for name in relative_paths if (path / name).is_file()]
    else:
        labels = idx.find_labels_file(path) if idx.is_idx_name(path) else None
        files = [path, labels] if labels else [path]
    if sum(file.stat().st_size for file in files) > remaining_bytes:
        raise ValueError(f"a sweep's data must total at most {MAX_DATA_BYTES >> 30} GB")
    return {file.relative_to(path.parent).as_posix(): file.read_bytes() for file in files}


def _compute_key(*parts: object) -> str:
    text = json.dumps(parts, sort_keys=True, default=vars)
    return hashlib.sha256(text.encode()).hexdigest()[:20]
