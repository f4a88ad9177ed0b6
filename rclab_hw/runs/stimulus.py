"""The inputs of a recording, and the columns and metadata stored with its states."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from rclab_hw.arrays import Array
from rclab_hw.device.restarts import Restarts
from rclab_hw.errors import UsageError
from rclab_hw.runs.reader import METADATA_DATASETS
from rclab_hw.support.rows import LazyRows, Rows, iterate_slices

MAX_COLUMNS = 10
"""The headers of all datasets must fit in the run file's first page."""
_RESERVED_NAMES = ("inputs", "states", *METADATA_DATASETS)


@dataclass(frozen=True)
class DataSource:
    """A file or directory of data, and the options of `load_stimulus` that were provided."""

    path: Path
    options: Mapping[str, Any]


@dataclass(frozen=True)
class Stimulus:
    """Encoded inputs, with the columns and metadata to store in the run file.

    `load_stimulus` creates one from data. For your own inputs, pass one row per input: packed words
    (words, bytes) for a Boolean network, or int16 samples (inputs,) for a ring.

    >>> words = np.zeros((100, 4, 8), np.uint8)
    >>> len(Stimulus(words, {"labels": np.arange(100) % 2}).inputs)
    100
    """

    inputs: Rows
    columns: Mapping[str, Rows] = field(default_factory=dict)
    """Numeric arrays by name, such as `labels` or `targets`, with one row per input."""
    notes: Mapping[str, Any] = field(default_factory=dict)
    """JSON values, such as the data's path and scaling."""
    restarts: Sequence[int] | Array = ()
    """Row indices before which the state is reset. The run stores them as the mask `restarts`."""
    record_ends: Array | None = None
    """For records that span several rows, such as sequences: the end index (exclusive) of each."""
    source: DataSource | None = None
    """Set by `load_stimulus`, so that a run of an earlier release can be completed from it."""

    def __post_init__(self) -> None:
        if not len(self.inputs):
            raise UsageError("inputs has 0 rows; expected at least 1.")
        columns = {
            name: np.asarray(column) if isinstance(column, Sequence) else column
            for name, column in self.columns.items()
        }
        if len(self.restarts):
            compute_mask = Restarts.from_indices(self.restarts, len(self.inputs)).compute_mask
            columns["restarts"] = LazyRows(len(self.inputs), compute_mask)
        object.__setattr__(self, "columns", columns)
        if len(columns) > MAX_COLUMNS:
            raise UsageError(
                f"columns has {len(columns)} entries; a run stores at most {MAX_COLUMNS}. Combine "
                "some into wider rows."
            )
        for name, column in columns.items():
            if name in _RESERVED_NAMES or not re.fullmatch(r"(?!\.$)[^/\0]+", name):
                raise UsageError(f"Column name {name!r} is reserved or invalid in HDF5. Rename it.")
            if column[:1].dtype.kind not in "iufb":
                raise UsageError(
                    f"Column {name!r} must be numeric, not {column[:1].dtype}. Put class names in "
                    "notes['class_names']."
                )
            if len(column) != len(self.inputs):
                raise UsageError(
                    f"Column {name!r} has {len(column)} rows; expected {len(self.inputs)}, one per "
                    "input."
                )

    def sha256(self) -> str:
        """Return the SHA-256 of the inputs and columns, which a run stores as `data_sha256`."""
        digest = hashlib.sha256()
        for rows in (self.inputs, *self.columns.values()):
            for block in iterate_slices(range(len(rows))):
                digest.update(rows[block].tobytes())
        return digest.hexdigest()
