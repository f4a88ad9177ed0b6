"""Reading run files."""

from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np

from rclab_hw.arrays import Array
from rclab_hw.data.schema import Schema
from rclab_hw.errors import DataError
from rclab_hw.reservoirs import design_from_json
from rclab_hw.runs.checksums import RowChecksums, RowVerifier
from rclab_hw.runs.column import RunColumn
from rclab_hw.runs.migrations import run_files
from rclab_hw.support import hdf5
from rclab_hw.support.files import StrPath
from rclab_hw.support.wording import option

RUN_FORMAT_VERSION = 3
METADATA_DATASETS = ("checksums", "resumed")
"""The datasets that do not have one row per record."""


class Run:
    """An open run file. Rows are read, and their checksums verified, only as they are indexed.

    - `states`, `inputs` and `targets` (None if absent) have one row per record or step. Index them
      like arrays. `columns` maps the name of every such dataset to its rows.
    - `design` is the reservoir, and `source` and `build` identify the device that ran it.
    - `complete` is False if the recording stopped early, and `verified` is False if the board sent
      no checksums. Each input occupies `repeats` consecutive rows.
    - `schema` gives the roles and units of the data's columns.
    - `notes` is the stimulus's metadata, and `attributes` the file's: see docs/formats.md.

    >>> with rclab_hw.open_run(ring_run) as run:
    ...     run.states[:10].shape, run.states.dtype.name  # (steps, nodes)
    ((10, 50), 'int16')
    """

    def __init__(self, path: StrPath, trusted: bool) -> None:
        self.path = path = Path(path)
        with hdf5.open_file(path, "run", RUN_FORMAT_VERSION, trusted) as file:
            self._file = file
            self.attributes: dict[str, Any] = dict(file.attrs)
            attributes = self.attributes
            self.design = design_from_json(attributes["design"], path)
            self.source: str = attributes["source"]
            self.complete = bool(attributes["complete"])
            self.verified = bool(attributes["verified"])
            """False if the board had only the paper's four commands, and so no checksums."""
            self.build: str = run_files.read_build_id(attributes, self.design)
            """The build ID of the board, or "" if it is unknown."""
            self.repeats = int(attributes["repeats"])
            """The number of consecutive rows for each input."""
            self.notes: dict[str, Any] = run_files.read_notes(attributes)
            """The metadata of the stimulus."""
            self.schema = Schema(**self.notes.get("schema", {}))
            self.columns = self._find_columns(file)
            """Every dataset with a row for each record, by name."""
            self.states, self.inputs = self.columns["states"], self.columns["inputs"]
            self.targets = self.column("targets")

            layout = self.design.create_layout(self.design.identity, int(attributes["length"]))
            for column, row_format in ((self.states, layout.state), (self.inputs, layout.input)):
                if (column.shape[1:], column.dtype) != (row_format.shape, row_format.dtype):
                    raise ValueError(
                        f"its rows are {column.dtype} {column.shape[1:]}; its design requires "
                        f"{row_format.dtype} {row_format.shape}"
                    )
            if self.repeats < 1:
                raise ValueError(f"attribute 'repeats' is {self.repeats}; expected at least 1")

    def __repr__(self) -> str:
        rows = f"{len(self):,} of {self.attributes['planned_rows']:,} rows"
        return f"<Run {self.path.name}: {rows} of {self.design!r}, source={self.source}>"

    def __len__(self) -> int:
        return len(self.states)

    def __fspath__(self) -> str:
        return str(self.path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()

    def validate_has_records(self) -> None:
        """Raise DataError if the run stopped before its first block."""
        if not len(self):
            raise DataError(
                f"{self.path} has no records yet. Complete it with {option('resume', True)}."
            )

    def verify(self) -> None:
        """Read the whole run in constant memory, and raise DataError if any row is corrupt."""
        for column in self.columns.values():
            column.verify()

    def column(self, name: str) -> RunColumn | None:
        """Return the column `name`, with one row per record, or None if it does not exist."""
        return self.columns.get(name)

    @property
    def labels(self) -> Array | None:
        """Each record's class index or class name, or None if the run has no labels."""
        if (column := self.column("labels")) is None:
            return None
        names = self.notes.get("class_names")
        return np.array(names)[column[:]] if names else column[:]

    def _validate_attributes(self, row_count: int) -> None:
        if "metadata_crc32" not in self.attributes:
            raise ValueError("attribute 'metadata_crc32' is missing")
        if self.complete != (row_count == self.attributes["planned_rows"]):
            raise ValueError(
                f"attribute 'complete' is {self.complete}, but it has {row_count} of "
                f"{self.attributes['planned_rows']} rows"
            )

    def _find_columns(self, file: h5py.File) -> dict[str, RunColumn]:
        row_count = len(file["states"])
        verifier: RowVerifier
        if run_files.has_row_checksums(self.attributes):
            verifier = RowChecksums(file)
            self._validate_attributes(row_count)
            datasets = {
                name: dataset
                for name, dataset in hdf5.get_datasets(file).items()
                if name not in METADATA_DATASETS
            }
        else:
            verifier = run_files.Format1Verifier(file, self.attributes)
            datasets = verifier.datasets
        names = [name for name, dataset in datasets.items() if dataset.shape[:1] == (row_count,)]
        if invalid_names := sorted(set(verifier.names) - set(names)):
            raise ValueError(f"datasets {invalid_names} do not have {row_count} rows")
        return {name: RunColumn(self.path, file, name, verifier) for name in names}


def open_run(path: StrPath, *, trusted: bool = False) -> Run:
    """Open a complete or incomplete run file, without loading its rows.

    A file of format version 1, or one that another program has added to, is first tested for
    corruption in a subprocess, which takes 0.1 s. `trusted` skips that test.

    >>> with open_run(ring_run) as run:
    ...     len(run), run.complete
    (1000, True)
    """
    return Run(path, trusted)
