"""A directory with a file for each step, such as the spectra that an analyser saves one by one."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from rclab_hw.arrays import Floats
from rclab_hw.data.tables.arrays import ArrayTable
from rclab_hw.data.tables.base import Table
from rclab_hw.errors import DataError
from rclab_hw.support.files import translate_read_errors
from rclab_hw.support.rows import spool_blocks

_MAX_UNRELATED_FILES = 2


def read_scans(directory: Path, open_table: Callable[[Path], Table]) -> ArrayTable:
    """Return a row for each file, with the file's response columns one after another."""
    files, unrelated_names = _find_scan_files(directory)
    with translate_read_errors(files[0], "a scan"):
        first_table = open_table(files[0])
        shape = first_table.read(first_table.numeric_columns, None, allow_missing=True)[:].shape

    def read_scan(file: Path) -> Floats:
        with translate_read_errors(file, "a scan"):
            table = open_table(file)
            values = table.read(table.numeric_columns, None, allow_missing=True)[:]
        if values.shape != shape:
            raise DataError(
                f"{file} has {len(values)} × {values.shape[1]} numbers, and {files[0].name} has "
                f"{shape[0]} × {shape[1]}. Keep only scans of one shape in the directory."
            )
        return values

    responses = _find_responses(np.array([read_scan(files[i]) for i in (0, len(files) // 2, -1)]))
    rows = (read_scan(file)[:, responses].T.reshape(1, -1) for file in files)
    states = spool_blocks(rows, shape[0] * len(responses))
    names = [first_table.get_name(first_table.numeric_columns[i]) for i in responses]
    if len(set(names)) < len(names) or not any(names):
        names = ["response"]
    scan_table = ArrayTable(dict(zip(names, np.hsplit(states, len(names)), strict=True)))
    scan_table.column_groups, scan_table.ignored_files = [], unrelated_names
    return scan_table


def _find_scan_files(directory: Path) -> tuple[list[Path], list[str]]:
    """Return the numbered files of one family, scan_2 before scan_10, and the other names."""

    def get_family(file: Path) -> tuple[str, str]:
        return re.sub(r"\d+", "", file.suffix.lower()), re.split(r"\d", file.name.casefold())[0]

    def make_sort_key(file: Path) -> list[str | float]:
        parts = re.split(r"(\d+(?:\.\d+)?)", file.name.casefold())
        return [float(part) if i % 2 else part for i, part in enumerate(parts)]

    files = [f for f in directory.iterdir() if f.is_file() and re.match(r"(?![.~]).*\d", f.name)]
    if len(files) < 2:
        raise ValueError("it is a directory without numbered files such as scan_1.txt, scan_2.txt")
    files.sort(key=make_sort_key)
    family, scan_count = Counter(map(get_family, files)).most_common(1)[0]
    scans = [file for file in files if get_family(file) == family]
    unrelated_names = [
        f.name for f in files if get_family(f) != family and get_family(f)[0] == family[0]
    ]
    if len(unrelated_names) > min(_MAX_UNRELATED_FILES, scan_count // 2):
        raise ValueError(
            f"it mixes series, such as {scans[0].name} and {unrelated_names[0]}. Keep one series"
        )
    return scans, unrelated_names


def _find_responses(scans: Floats) -> list[int]:
    """From (scans, points, columns), return the columns that are not swept axes or settings."""
    columns = list(range(scans.shape[2]))
    if scans.shape[1] == 1 or len(columns) == 1:
        return columns
    is_setting = (scans == scans[:, :1]).all(axis=(0, 1))
    is_axis = (scans == scans[0]).all(axis=(0, 1))
    axis_column = int(is_setting.argmin())
    directions = np.sign(np.diff(scans[:, :, axis_column]))
    # A measured axis varies a little from scan to scan, but a lone varying column is the response.
    is_axis[axis_column] |= (directions == directions[0, 0]).all() and (~is_setting).sum() > 1
    return [column for column in columns if not (is_setting | is_axis)[column]] or columns[1:]
