"""Sequences of unequal length, validated and concatenated."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self
from unicodedata import normalize

import numpy as np

from rclab_hw.arrays import Floats, Ints
from rclab_hw.data.dataset import ExampleDataset
from rclab_hw.data.labels import convert_labels, select_first_rows
from rclab_hw.data.missing_values import MissingValues
from rclab_hw.errors import DataError
from rclab_hw.support.rows import Rows, iterate_slices, select_rows, spool_blocks, wrap_mapped
from rclab_hw.support.wording import option

_MAX_VALUE = 1e100  # Its square can still be summed.


class Example(NamedTuple):
    """One sequence as a reader found it."""

    describe: Callable[[], str]
    """Returns where the user finds it, such as "walks.ts: row 12"."""
    values: Rows
    """(steps, channels), with NaN for missing values."""
    label: object = None


@dataclass(frozen=True)
class SequenceDataset(ExampleDataset):
    per_example_fields = ("starts", "lengths")

    values: Rows
    """float64 (steps, channels), of which each sequence is a segment."""
    starts: Ints
    lengths: Ints

    @classmethod
    def from_examples(
        cls, examples: Iterable[Example], origin: object, missing: MissingValues
    ) -> Self:
        """Validate every example, and keep the values on disk."""
        lengths: list[int] = []
        labels: list[object] = []
        channel_counts: list[int] = []

        def iterate_values() -> Iterator[Floats]:
            for example in examples:
                lengths.append(0)
                label = example.label  # macOS stores the accents of a directory's name separately.
                labels.append(normalize("NFC", label) if isinstance(label, str) else label)
                for block in _iterate_valid_blocks(example, missing):
                    channel_counts[:] = channel_counts or block.shape[1:]
                    if block.shape[1] != channel_counts[0]:
                        raise DataError(
                            f"{example.describe()} has {block.shape[1]} channel(s); expected "
                            f"{channel_counts[0]}, as in the first sequence."
                        )
                    lengths[-1] += len(block)
                    yield block
                if not lengths[-1]:
                    raise DataError(
                        f"{example.describe()} is an empty sequence. Fill or delete it."
                    )

        values = spool_blocks(iterate_values(), 1)
        if not lengths:
            raise DataError(f"{origin} contains no sequences. Check that it was saved completely.")
        return cls(
            wrap_mapped(values.reshape(-1, channel_counts[0])),
            np.cumsum(lengths) - lengths,
            np.array(lengths),
            labels=None if labels[0] is None else convert_labels(np.array(labels)),
        )

    @property
    def channel_count(self) -> int:
        return int(self.values[:0].shape[1])

    def get_steps(self, indices: Ints) -> Floats:
        """Return `values[indices]`, with shape `(*indices.shape, channel_count)`."""
        if indices.size and np.ptp(indices) < indices.size:  # A dense range needs only one read.
            start = indices.min()
            return np.asarray(self.values[start : indices.max() + 1][indices - start])
        step_values = select_rows(self.values, indices.ravel())[:]
        return step_values.reshape(*indices.shape, step_values.shape[1])

    def take_first(self, limit: int | None) -> Self:
        """Return the first `limit` or, if the classes are not shuffled, the first of each."""
        if limit is None or limit >= len(self):
            return self
        rows = np.arange(limit) if self.labels is None else select_first_rows(self.labels, limit)
        return replace(self[rows], rows=rows if self.rows is None else self.rows[rows])


def _iterate_valid_blocks(example: Example, missing: MissingValues) -> Iterator[Floats]:
    """Yield blocks of steps, without the empty steps that pad the end of a short sequence."""
    padding_start: int | None = None
    for rows in iterate_slices(range(len(example.values))):
        block = np.asarray(example.values[rows], float)
        if missing.fill_values:
            block = block[~missing.is_incomplete(block)]
        if padding_start is None and (np.abs(block) < _MAX_VALUE).all():
            yield block
            continue
        is_valid = (np.abs(block) < _MAX_VALUE).all(axis=1)
        valid_count = int(is_valid.argmin()) if padding_start is None else 0
        padding_start = rows.start + valid_count if padding_start is None else padding_start
        if not np.isnan(block[valid_count:]).all():
            raise DataError(
                f"{example.describe()} has no valid value at step {padding_start + 1}. "
                f"Provide a value, or drop such steps with {option('missing', 'nan')}."
            )
        if valid_count:
            yield block[:valid_count]
