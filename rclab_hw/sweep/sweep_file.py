"""The schema of the sweep file, and its expansion into points."""

import tomllib
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Annotated, Any, Self

from pydantic import Field, JsonValue, model_validator

from rclab_hw.boards.board import BuildSettings
from rclab_hw.errors import DataError, UsageError
from rclab_hw.reservoirs import KINDS
from rclab_hw.support.files import (
    MAX_JSON_BYTES,
    StrPath,
    translate_read_errors,
    validate_format_version,
)
from rclab_hw.support.frozen_model import FrozenModel
from rclab_hw.sweep.axes import SECTIONS, Axis, Range, read_axes

SWEEP_FORMAT_VERSION = 1
MAX_JOBS = 1_000_000

Settings = dict[str, JsonValue]


class RecordSettings(FrozenModel):
    """The [record] table."""

    samples: int | None = Field(default=None, ge=1)
    repeats: int = Field(default=1, ge=1)


class PointsOptions(FrozenModel):
    """The keys of a [[points]] table that are not parameters."""

    seeds: Annotated[int, Field(ge=1)] | list[Annotated[int, Field(ge=0)]] = 1
    priority: int = Field(default=0, ge=-1_000_000, le=1_000_000)

    @property
    def seed_values(self) -> Sequence[int]:
        return range(self.seeds) if isinstance(self.seeds, int) else self.seeds


@dataclass(frozen=True)
class Point:
    """One experiment: its swept parameters, and all its settings by section."""

    parameters: dict[str, Any]
    settings: dict[str, dict[str, Any]]
    priority: int


@dataclass(frozen=True)
class PointGroup:
    """The points that differ only in their seed and their randomly drawn parameters."""

    points: list[Point]
    random_parameters: list[str]

    def get_boundary_points(self) -> list[Point]:
        """Return the points to validate: those at the bounds of each random parameter."""
        return [
            select(self.points, key=lambda point: point.parameters[name])
            for name in self.random_parameters
            for select in (min, max)
        ] or self.points[:1]


class SweepFile(PointsOptions):
    """docs/sweeps.md describes each field."""

    name: str = Field(min_length=1, max_length=200)
    reservoir: str
    device: str
    attempts: int = Field(default=3, ge=1, le=100)
    keep_runs: bool = True
    design: Settings = Field(default_factory=dict)
    data: Settings
    record: Settings = Field(default_factory=dict)
    build: BuildSettings | None = None
    analyses: dict[Annotated[str, Field(min_length=1, max_length=64)], Settings] = Field(
        default_factory=dict
    )
    points: list[Settings] = Field(default=[{}], min_length=1)

    @model_validator(mode="after")
    def _validate_fields(self) -> Self:
        if self.reservoir not in KINDS:
            raise ValueError(
                f"reservoir must be one of {', '.join(KINDS)}, not {self.reservoir:.40}"
            )
        if not (self.keep_runs or self.analyses):
            raise ValueError("keep_runs = false requires at least one analysis")
        job_count = self._count_points() * (2 + len(self.analyses))
        if not 1 <= job_count <= MAX_JOBS:
            raise ValueError(f"a sweep must have 1 to {MAX_JOBS:,} jobs, not {job_count:,}")
        return self

    @classmethod
    def load(cls, path: StrPath) -> Self:
        with translate_read_errors(path, "a sweep file") as file:
            if file.stat().st_size > MAX_JSON_BYTES:
                raise DataError(
                    f"{path} exceeds the {MAX_JSON_BYTES >> 20} MB limit of a sweep file."
                )
            fields = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        validate_format_version(path, fields.pop("format_version", 1), SWEEP_FORMAT_VERSION)
        if isinstance(names := fields.get("analyses"), list):
            fields["analyses"] = {str(name): {} for name in names}
        return cls.parse_fields(fields, path)

    def generate_groups(self) -> Iterator[PointGroup]:
        for options, axes in self._read_points_tables():
            grid_axes = {name: axis for name, axis in axes.items() if isinstance(axis, list)}
            ranges = {name: axis for name, axis in axes.items() if isinstance(axis, Range)}
            draws = [
                {name: axis.draw_value(name, seed) for name, axis in ranges.items()}
                | {"seed": seed}
                for seed in options.seed_values
            ]
            for values in product(*grid_axes.values()):
                grid_values = dict(zip(grid_axes, values, strict=True))
                points = [
                    self._create_point(grid_values | draw, options.priority) for draw in draws
                ]
                if points:
                    yield PointGroup(points, list(ranges))

    def _count_points(self) -> int:
        point_count = 0
        for options, axes in self._read_points_tables():
            grid_size = prod(len(axis) for axis in axes.values() if isinstance(axis, list))
            point_count += grid_size * len(options.seed_values)
        return point_count

    def _read_points_tables(self) -> Iterator[tuple[PointsOptions, dict[str, Axis]]]:
        for table in self.points:
            options = {
                name: table.get(name, getattr(self, name)) for name in PointsOptions.model_fields
            }
            parameters = {name: value for name, value in table.items() if name not in options}
            axes = dict(read_axes(parameters))
            if "seed" in self.design or axes.keys() & {"seed", "design.seed"}:
                raise UsageError("seed is not a parameter; use seeds = N or seeds = [A, B]")
            yield PointsOptions(**options), axes

    def _create_point(self, parameters: dict[str, Any], priority: int) -> Point:
        defaults = {"design": self.design, "data": self.data, "record": self.record, "device": {}}
        settings: dict[str, Any] = deepcopy(defaults)
        for name, value in parameters.items():
            _set_parameter(settings, name, value)
        return Point(parameters, settings, priority)


def _set_parameter(settings: dict[str, Any], name: str, value: Any) -> None:
    """Set the dotted `name`. A table is merged into a design field that is already a table."""
    *table_path, key = name.split(".")
    if not table_path or table_path[0] not in SECTIONS:
        table_path.insert(0, "design")
    table = settings
    for table_name in table_path:
        table = table.setdefault(table_name, {})
        if not isinstance(table, dict):
            raise UsageError(f"Cannot set {name}, because {table_name} is not a table.")
    if table_path[0] == "design" and isinstance(value, dict) and isinstance(table.get(key), dict):
        table[key] |= value
    else:
        table[key] = deepcopy(value)
