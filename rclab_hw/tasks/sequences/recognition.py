"""Distinguishing labelled sequences from one series, by file names and the first rows."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from rclab_hw.data import npz, roles, splits
from rclab_hw.data.directories import list_visible, walk_files
from rclab_hw.data.idx import is_idx_name
from rclab_hw.data.image_files import is_image_file
from rclab_hw.data.labels import LABEL_NAME, normalize_label
from rclab_hw.data.schema import is_named
from rclab_hw.data.sequences import arrays
from rclab_hw.data.sequences.recordings import is_recording
from rclab_hw.data.sequences.split_files import is_table_file, list_data_entries, list_split_paths
from rclab_hw.data.sequences.ts_format import is_ts_file
from rclab_hw.data.series import SeriesFile
from rclab_hw.data.tables import open_table
from rclab_hw.data.tables.base import Table
from rclab_hw.errors import DataError
from rclab_hw.reservoirs.base import Design
from rclab_hw.runs.options import DataOptions
from rclab_hw.support.files import translate_parse_errors, translate_read_errors
from rclab_hw.tasks import Match

_MIN_SEQUENCE_COLUMNS, _MAX_SERIES_COLUMNS = 8, 20
_INSPECTED_FILES, _INSPECTED_ROWS = 20, 40


def match_sequences(design: Design, data: object, options: DataOptions) -> Match:
    """Return the `Match` for `data`. A table with user-selected columns is one series."""
    provided_options = options.get_provided().keys()
    has_columns = bool(provided_options & {"column", "target", "target_data"})
    if _is_sequence_path(data, inspect_tables=not has_columns):
        return Match.CERTAIN
    if provided_options & {"label", "label_pattern"}:
        return Match.LIKELY
    searched_inputs = (design.searched or {}).get("inputs")
    series_columns = list(map(str, searched_inputs)) if isinstance(searched_inputs, list) else []
    is_likely = not has_columns and _is_likely_sequences(data, series_columns)
    return Match.LIKELY if is_likely else Match.NO


def _is_sequence_path(data: object, inspect_tables: bool) -> bool:
    """Whether `data` is a path in a sequence-only format. False if it is unreadable."""
    if isinstance(data, str | os.PathLike):
        with suppress(DataError), translate_read_errors(data, "data") as path:
            return _has_sequence_format(path, inspect_tables)
    return False


def _is_likely_sequences(data: Any, series_columns: Sequence[str] = ()) -> bool:
    """Whether `data` is likelier to be sequences than one series, which has `series_columns`."""
    with suppress(DataError), translate_parse_errors("the data", "data"):
        if not isinstance(data, str | os.PathLike):
            return arrays.has_sequence_shape(data)
        path = Path(data)
        if path.is_dir():
            has_only_directories = {entry.is_dir() for entry in list_data_entries(path)} == {True}
            # One series is never a directory of splits, so fewer columns are enough.
            return has_only_directories or any(
                _has_labelled_rows(split, _MIN_SEQUENCE_COLUMNS) or _is_likely_sequences(split)
                for split in list_split_paths(path)
            )
        if _has_labelled_rows(path, _MAX_SERIES_COLUMNS, allow_last=not series_columns):
            names = list(filter(is_named, series_columns))
            return not (names and SeriesFile(path).match_names(names))
        is_arff = path.suffix.lower() == ".arff" and splits.has_archive_name(path)
        return is_arff or path.suffix.lower() == ".npz" or arrays.is_stack_file(path)
    return False


def _has_sequence_format(path: Path, inspect_tables: bool) -> bool:
    if path.is_dir():
        if split_paths := list_split_paths(path):
            return _has_sequence_format(split_paths[0], inspect_tables)
        return _has_directories_of_recordings(path)
    if path.suffix.lower() == ".npz":
        return any(re.search("sequences|lengths", name) for name in npz.list_arrays(path))
    if is_ts_file(path):
        return True
    is_archive_table = inspect_tables and splits.has_archive_name(path)
    return is_archive_table and _has_labelled_rows(path, _MIN_SEQUENCE_COLUMNS)


def _has_directories_of_recordings(directory: Path) -> bool:
    entries = list_visible(directory)
    if sum(map(is_recording, entries)) > 1 or any(map(is_idx_name, entries)):
        return False  # Scans, or images, beside some other directories.
    sampled_files = [list(islice(walk_files(e), _INSPECTED_FILES)) for e in entries if e.is_dir()]
    if any(map(is_image_file, chain(entries, *sampled_files))):
        return False
    return sum(any(map(is_recording, files)) for files in sampled_files) > 1


def _has_labelled_rows(path: Path, max_series_columns: int, allow_last: bool = True) -> bool:
    """Whether a wide table has labels in its first column or, if named as a split, in another."""
    if not is_table_file(path):
        return False
    table = open_table(path, None)
    names = [table.get_name(column) for column in range(len(table.aliases))]
    if len(names) <= max_series_columns:
        return False
    named_label = next((c for c, name in enumerate(names) if LABEL_NAME.fullmatch(name)), None)
    first_cells = _read_first_cells(table, 0)
    starts_with_time = _starts_with_time(table, first_cells)
    starts_with_labels = 2 * sum(map(roles.is_label_text, first_cells)) > len(first_cells)
    if starts_with_labels and not named_label and not starts_with_time:
        return True
    # A series of many channels may also end in a column of integers.
    if not (allow_last and splits.get_split_in_name(path)):
        return False
    if any(names) and not roles.find_numbered_columns(names):
        return False
    has_row_numbers = any(names) and roles.IDENTIFIER_NAME.fullmatch(names[0] or "id")
    if starts_with_time and not has_row_numbers:
        return False
    label_column = len(names) - 1 if named_label is None else named_label
    return bool(roles.score_label_column(_read_first_cells(table, label_column)))


def _read_first_cells(table: Table, column: int) -> list[str]:
    rows = islice(table.iterate_cells([column]), _INSPECTED_ROWS)
    return [normalize_label(cell) for (cell,) in rows]


def _starts_with_time(table: Table, first_cells: Sequence[str]) -> bool:
    """Whether the first column never repeats a value and, if it is numeric, is monotonic."""
    if len(set(first_cells)) < len(first_cells):
        return False
    if 0 not in table.numeric_columns:
        return True
    steps = np.diff(table.get_head(0)[:_INSPECTED_ROWS])
    return bool((steps > 0).all() or (steps < 0).all())
