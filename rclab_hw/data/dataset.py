"""What every reader returns: values in the user's units, with a schema."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

from rclab_hw.arrays import Array, Floats, Ints
from rclab_hw.data.schema import Schema
from rclab_hw.support.rows import Order, Rows, select_columns


@dataclass(frozen=True, kw_only=True)
class Dataset:
    schema: Schema = field(default_factory=Schema)


@dataclass(frozen=True)
class Break:
    """A gap or a restart of the time column, across which nothing is learned or scored."""

    step: int
    """The first step after it, from 0."""
    cause: str
    """A short phrase, such as "30 days are missing after 2022-04-29"."""


@dataclass(frozen=True)
class SeriesDataset(Dataset):
    """One series, oldest step first. Slicing it gives rows of `values`."""

    values: Rows
    """float64 (steps, columns): the schema's inputs, then its targets."""
    breaks: tuple[Break, ...] = ()
    order: Order | None = None
    """The file's data row, from 0, for each step. None if step n is row n."""
    dates_s: Rows | None = None
    """Each step's seconds since 1970, if the file's dates are unambiguous."""
    file_row_count: int = 0
    """How many data rows were read, including those dropped for missing values."""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice) -> Floats:
        return self.values[rows]

    @property
    def inputs(self) -> Rows:
        return select_columns(self.values, range(len(self.schema.inputs)))

    @property
    def targets(self) -> Rows | None:
        start, count = len(self.schema.inputs), len(self.schema.targets)
        return select_columns(self.values, range(start, start + count)) if count else None


@dataclass(frozen=True, kw_only=True)
class ExampleDataset(Dataset):
    """Separate examples, each of which may have a class label."""

    per_example_fields: ClassVar[tuple[str, ...]]
    """The subclass's fields that have a row for each example. The first is never None."""

    labels: Array | None = None
    """Integers or names."""
    files: Array | None = None
    """The path of each example, if each has its own file."""
    rows: Ints | None = None
    """The index of each example in the user's data, if a limit selected among them."""

    def __len__(self) -> int:
        return len(getattr(self, self.per_example_fields[0]))

    def __getitem__(self, selection: slice | Array) -> Self:
        arrays = {
            name: getattr(self, name)
            for name in (*self.per_example_fields, "labels", "files", "rows")
        }
        selected_arrays = {
            name: array[selection] for name, array in arrays.items() if array is not None
        }
        return replace(self, **selected_arrays)
