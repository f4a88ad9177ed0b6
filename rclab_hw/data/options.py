"""The options that say how to read data. Each kind of data accepts the fields of one class."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rclab_hw.errors import UsageError
from rclab_hw.support.options import reject_options
from rclab_hw.support.wording import option

Column = str | int
"""A name, or a position from 1. In text, "#2" is only a position and "name:2" only a name."""
Columns = Column | Sequence[Column]
Missing = float | str | None
"""The fill value that marks a missing sample, or several separated by spaces; "nan" if only empty
cells do; or "none" if every number is real."""


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    limit: int | None = None
    ignore: Columns = ()
    decimal: str | None = None

    def __post_init__(self) -> None:
        if self.limit is not None and self.limit < 1:
            raise UsageError(f"{option('limit')} must be 1 or more, not {self.limit}.")

    def validate_unset(self, *names: str, where: str) -> None:
        """Raise a UsageError if any of these options is set."""
        reject_options([name for name in names if getattr(self, name) not in (None, (), [])], where)


@dataclass(frozen=True, kw_only=True)
class SignalOptions(TableOptions):
    column: Columns = ()
    time_column: Columns = ()
    missing: Missing = None


@dataclass(frozen=True, kw_only=True)
class SeriesOptions(SignalOptions):
    target: Columns = ()
    target_data: object = None


@dataclass(frozen=True, kw_only=True)
class ExampleOptions(TableOptions):
    split: str | None = None
    label: Column | None = None
    label_pattern: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            re.compile(self.label_pattern or "")
        except re.error as error:
            pattern = option("label_pattern", self.label_pattern)
            raise UsageError(f"{pattern} is not valid: {error}.") from None

    def describe_file_label(self) -> str:
        return "file name" if self.label_pattern else "directory name"


@dataclass(frozen=True, kw_only=True)
class SequenceOptions(SignalOptions, ExampleOptions):
    pass


def list_columns(columns: Columns) -> list[Column]:
    is_one_column = isinstance(columns, str) or not isinstance(columns, Iterable)
    return [columns] if is_one_column else list(columns)  # type: ignore[list-item, arg-type]
