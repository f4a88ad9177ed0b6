"""Writing run files."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from rclab_hw.arrays import Array
from rclab_hw.device.protocol import RowFormat
from rclab_hw.errors import DataError, OutputError
from rclab_hw.runs import checksums
from rclab_hw.runs.append_only import AppendOnlyFile, Shapes
from rclab_hw.runs.locked_file import ExternalModificationError, LockedFile
from rclab_hw.runs.migrations.run_files import has_row_checksums
from rclab_hw.runs.reader import RUN_FORMAT_VERSION, Run, open_run
from rclab_hw.support.files import replace_atomically, translate_read_errors
from rclab_hw.support.wording import option

_LOG_ENTRY = np.dtype("S512")
_MAX_LOG_ENTRIES = 8
_HEADER_BYTES = 1 << 14  # An upper bound on HDF5's metadata and the log, excluding attribute text.


class RunWriter:
    """Appends blocks to a run file, which stays valid and keeps them even after a crash.

    The caller must hold `lock_for_writing`. The file is recreated unless `existing_run` has rows.
    """

    def __init__(
        self,
        path: Path,
        columns: Mapping[str, RowFormat],
        attributes: Mapping[str, Any],
        planned_rows: int,
        existing_run: Run | None,
        *,
        durable: bool,
    ) -> None:
        self._path, self._planned_rows, self._durable = path, planned_rows, durable
        self.rows = len(existing_run) if existing_run else 0
        self._pending_log: dict[str, Array] = {}
        self._resources = ExitStack()
        if self.rows == planned_rows:
            return
        rows_bytes = (planned_rows - self.rows) * sum(row.nbytes for row in columns.values())
        header_bytes = _HEADER_BYTES + sum(len(str(value)) for value in attributes.values())
        checksum_bytes = 2 * rows_bytes // checksums.GROUP_BYTES * len(columns) * 4

        self._checksummed_names = list(columns)
        self._group_rows = max(1, checksums.GROUP_BYTES // max(r.nbytes for r in columns.values()))
        self._tail: Array = np.zeros(len(columns), checksums.CRC)
        if existing_run and not has_row_checksums(existing_run.attributes):
            self._checksummed_names = []
        elif existing_run:
            self._checksummed_names = json.loads(existing_run.attributes["checked"])
            self._group_rows = int(existing_run.attributes["rows_per_checksum"])
            self._tail = existing_run.attributes["tail_crc32"]
        with self._translate_errors():
            required_bytes = rows_bytes + checksum_bytes + (0 if existing_run else header_bytes)
            _validate_free_space(path, required_bytes, replaces=not existing_run)
            if existing_run:
                with translate_read_errors(path, "a run to resume"):
                    self._layout = AppendOnlyFile.reopen(path, self._plan_shapes(columns))
            else:
                self._layout = self._create_file(self._plan_shapes(columns), attributes)
            self._file = LockedFile(path)
        if existing_run and self._checksummed_names:
            self._log_resume(existing_run.attributes, attributes)
        self._resources.callback(self._file.close)
        if durable:
            self._resources.callback(self._file.sync)

    def append(self, rows: Mapping[str, Array]) -> None:
        """Append the same number of rows to every column."""
        (row_count,) = {len(values) for values in rows.values()}
        mutable_attributes = {"complete": np.array(self.rows + row_count == self._planned_rows)}
        if self._checksummed_names:
            columns = [rows[name] for name in self._checksummed_names]
            table, tail_crcs = checksums.extend_checksums(
                self._tail, self.rows, columns, self._group_rows
            )
            rows, mutable_attributes["tail_crc32"] = (
                {**self._pending_log, "checksums": table, **rows},
                tail_crcs,
            )
        with self._translate_errors():
            self._layout.append(self._file, rows, mutable_attributes, self._durable)
        self.rows, self._pending_log = self.rows + row_count, {}
        self._tail = mutable_attributes.get("tail_crc32", self._tail)

    def verify_file(self) -> None:
        """Read the file back, and raise OutputError unless it contains every appended row."""
        try:
            if self._durable:
                with open_run(self._path) as run:
                    run.verify()
        except DataError as error:
            raise OutputError(f"The run failed verification after writing. {error}") from error
        with self._translate_errors():
            self._file.verify_unmodified(self._layout.page)

    def close(self) -> None:
        with self._translate_errors():
            self._resources.close()

    def _create_file(self, shapes: Shapes, attributes: Mapping[str, Any]) -> AppendOnlyFile:
        mutable_attributes = {"complete": np.array(False), "tail_crc32": self._tail}
        format_attributes = {
            "content": "rclab run",
            "format_version": RUN_FORMAT_VERSION,
            "planned_rows": self._planned_rows,
            "rows_per_checksum": self._group_rows,
            "checked": json.dumps(self._checksummed_names),
        }
        with replace_atomically(self._path) as temporary_path:
            return AppendOnlyFile.create_file(
                temporary_path, shapes, mutable_attributes, {**format_attributes, **attributes}
            )

    def _plan_shapes(self, columns: Mapping[str, RowFormat]) -> Shapes:
        if not self._checksummed_names:
            return {name: (self._planned_rows, row) for name, row in columns.items()}
        group_count = self._planned_rows // self._group_rows
        return {
            "resumed": (_MAX_LOG_ENTRIES, RowFormat((), _LOG_ENTRY)),
            "checksums": (group_count, RowFormat(self._tail.shape, checksums.CRC)),
            **{name: (self._planned_rows, columns[name]) for name in self._checksummed_names},
        }

    def _log_resume(
        self, stored_attributes: Mapping[str, Any], attributes: Mapping[str, Any]
    ) -> None:
        """Queue a `/resumed` entry if the URL or versions differ from `stored_attributes`."""
        entry_count = self._layout.rows["resumed"]
        has_changed = any(
            stored_attributes[name] != attributes[name] for name in ("url", "versions")
        )
        if (has_changed or entry_count) and entry_count < _MAX_LOG_ENTRIES:
            entry = {"row": self.rows, "started": attributes["started"], "url": attributes["url"]}
            entry["versions"] = json.loads(attributes["versions"])
            text = json.dumps(entry)
            if entry_count == _MAX_LOG_ENTRIES - 1 or len(text) > _LOG_ENTRY.itemsize:
                text = json.dumps(entry | {"url": "not kept", "versions": "not kept"})
            self._pending_log = {"resumed": np.array([text], _LOG_ENTRY)}

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except ExternalModificationError as error:
            raise OutputError(
                f"{self._path} was {error} by another program, so recording stopped at row "
                f"{self.rows}. Do not modify a run while it is recorded; retry with "
                f"{option('resume', True)} or {option('force', True)}."
            ) from error
        except OSError as error:
            raise OutputError(
                f"Cannot write {self._path}: {error.strerror}. It contains {self.rows} rows; fix "
                f"the cause, then continue with {option('resume', True)}."
            ) from error


def _validate_free_space(path: Path, required_bytes: int, replaces: bool) -> None:
    existing_directory = next(parent for parent in path.absolute().parents if parent.exists())
    free_bytes = shutil.disk_usage(existing_directory if replaces else path).free
    if replaces and path.exists() and (status := path.lstat()).st_nlink == 1:
        # An incomplete run is sparse, so count allocated blocks. Windows has no st_blocks.
        free_bytes += min(status.st_size, 512 * getattr(status, "st_blocks", status.st_size))
    if required_bytes > free_bytes:
        raise OutputError(
            f"{path} requires {required_bytes / 1e6:,.1f} MB, and its disk has "
            f"{free_bytes / 1e6:,.1f} MB free. Free some space, choose another disk, or record "
            "fewer rows."
        )
