"""Reading and extending run files of formats 1 and 2.

Format 1 has no row checksums and no build ID. Neither format has a schema.
"""

import hashlib
import json
from collections.abc import Mapping
from functools import cached_property
from itertools import permutations
from typing import Any

import h5py
import numpy as np
from numpy.typing import DTypeLike

from rclab_hw.arrays import Array
from rclab_hw.reservoirs.base import Design
from rclab_hw.runs.migrations.schemas import add_schema
from rclab_hw.support import hdf5
from rclab_hw.support.rows import iterate_slices

Attributes = Mapping[str, Any]

_FORMAT_1_COLUMNS = {"inputs", "labels", "targets"}
_INPUT_DTYPES = ("<i8", "<i4", "<i2", "i1", "<u8", "<u4", "<u2", "u1", ">i2", ">i4")
_MAX_PERMUTED_COLUMNS = 4


def has_row_checksums(attributes: Attributes) -> bool:
    return bool(attributes["format_version"] != 1)


def read_notes(attributes: Attributes) -> dict[str, Any]:
    """Return a run's notes in the current format."""
    notes: dict[str, Any] = json.loads(attributes["notes"])
    return add_schema(notes) if int(attributes["format_version"]) < 3 else notes


def read_build_id(attributes: Attributes, design: Design) -> str:
    """Return a run's build ID. If none is stored, derive a simulated board's, or return ""."""
    if "build" in attributes:
        return str(attributes["build"])
    if attributes["source"] != "board" and attributes["verified"]:
        return design.compute_simulated_build_id(json.loads(attributes["board_model"]))
    return ""


def is_build_compatible(attributes: Attributes, run_build_id: str, board_build_id: str) -> bool:
    """Return whether the IDs match, or the run predates build IDs and has no derived one."""
    predates_build_ids = "build" not in attributes and not run_build_id
    return predates_build_ids or run_build_id == board_build_id


class Format1Verifier:
    """Verifies a run by `data_sha256`, which covers a complete run except for its states."""

    group_rows = 1

    def __init__(self, file: h5py.File, attributes: Attributes) -> None:
        datasets, row_count = hdf5.get_datasets(file), len(file["states"])
        self.names = list(datasets.keys() & _FORMAT_1_COLUMNS)
        self.datasets = {
            name: dataset for name, dataset in datasets.items() if dataset.shape[:1] == (row_count,)
        }
        self._inputs, self._attributes = self.datasets["inputs"], attributes
        self._columns = {
            name: dataset
            for name, dataset in self.datasets.items()
            if name not in ("inputs", "states")
        }

    def find_corruption(self, name: str, start: int, rows: Array) -> str | None:
        if name == "states" or self._is_valid:
            return None
        return " or ".join(f"/{hashed_name}" for hashed_name in ("inputs", *self._columns))

    @cached_property
    def _is_valid(self) -> bool:
        if not self._attributes["complete"] or len(self._columns) > _MAX_PERMUTED_COLUMNS:
            return True
        # The file stores neither the inputs' original dtype nor the column order, and a user may
        # have added columns, so try every combination.
        columns = list(self._columns.values())
        column_counts = range(len(columns), -1, -1)
        orders = [order for count in column_counts for order in permutations(columns, count)]
        for input_dtype in dict.fromkeys((self._inputs.dtype.str, *_INPUT_DTYPES)):
            inputs_digest = hashlib.sha256()
            if not self._hash_dataset(inputs_digest, self._inputs, input_dtype):
                return False
            for order in orders:
                digest = inputs_digest.copy()
                repeats_match = all(
                    self._hash_dataset(digest, column, column.dtype) for column in order
                )
                if repeats_match and digest.hexdigest() == self._attributes["data_sha256"]:
                    return True
        return False

    def _hash_dataset(self, digest: Any, dataset: h5py.Dataset, dtype: DTypeLike) -> bool:
        """Add each input's first repeat to `digest`. Return whether all other repeats equal it."""
        repeats, last_row = int(self._attributes["repeats"]), dataset[:1]
        for block in iterate_slices(range(len(dataset))):
            rows = dataset[block]
            is_first = np.arange(block.start, block.stop) % repeats == 0
            digest.update(rows[is_first].astype(dtype).tobytes())
            previous_rows = np.concatenate([last_row, rows[:-1]], dtype=rows.dtype)
            if rows[~is_first].tobytes() != previous_rows[~is_first].tobytes():
                return False
            last_row = rows[-1:]
        return True
