"""The options of each job. None stands for the task's default."""

from collections.abc import Sequence
from dataclasses import dataclass

from rclab_hw.data.options import Column, Columns, Missing
from rclab_hw.support.options import Options


@dataclass(frozen=True, kw_only=True)
class DataOptions(Options):
    limit: int | None = None
    split: str | None = None
    column: Columns | None = None
    target: Columns | None = None
    target_data: object = None
    time_column: Columns | None = None
    ignore: Columns | None = None
    label: Column | None = None
    label_pattern: str | None = None
    decimal: str | None = None
    missing: Missing = None


@dataclass(frozen=True, kw_only=True)
class LoadOptions(DataOptions):
    horizon: int | Sequence[int] | None = None
    train_fraction: float | None = None
    difference: bool | None = None
    augment: int | None = None
    scale: float | None = None


@dataclass(frozen=True, kw_only=True)
class SearchOptions(LoadOptions):
    device: str | None = None
    free_run: int | None = None


@dataclass(frozen=True, kw_only=True)
class TrainOptions(Options):
    folds: int | None = None
    ridge: float | None = None
    samples: int | None = None
    solver: str | None = None
    washout: int | None = None
    direct: bool | None = None
    free_run: int | None = None


@dataclass(frozen=True, kw_only=True)
class PredictOptions(DataOptions):
    free_run: int | None = None
    on_chip: bool | None = None
