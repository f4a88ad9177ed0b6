"""Writing CSV files that are safe to open in a spreadsheet."""

import csv
from collections.abc import Mapping
from itertools import chain
from typing import Any, TextIO

import numpy as np
import pandas as pd

from rclab_hw.support.files import StrPath, create_atomically
from rclab_hw.support.rows import copy_rows, iterate_slices

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_BLOCK_ROWS = 1 << 16


def write_csv(path: StrPath, columns: Mapping[str, Any], *, force: bool = False) -> None:
    """Write named columns or a DataFrame. Prefix formula-like text with an apostrophe."""
    arrays = {_escape_cell(name): np.asarray(column) for name, column in columns.items()}
    row_count = max(map(len, arrays.values()), default=0)
    with (
        create_atomically(path, force) as temporary_path,
        temporary_path.open("w", encoding="utf-8", newline="") as file,
    ):
        _append_rows(file, {name: [] for name in arrays}, header=True)
        for block in iterate_slices(range(row_count), _BLOCK_ROWS):
            _append_rows(
                file,
                {name: copy_rows(array, block.start, block.stop) for name, array in arrays.items()},
            )


def _append_rows(file: TextIO, columns: Mapping[object, Any], header: bool = False) -> None:
    texts = {
        name: np.fromiter(map(_escape_cell, column), object)  # A cell may be a list.
        for name, column in columns.items()
        if np.asarray(column).dtype.kind in "UO"
    }
    # csv quotes a carriage return only if the line terminator has one, so force quoting.
    cells = chain(columns if header else (), *texts.values())
    has_carriage_return = any(isinstance(cell, str) and "\r" in cell for cell in cells)
    quoting = csv.QUOTE_NONNUMERIC if has_carriage_return else csv.QUOTE_MINIMAL
    pd.DataFrame({**columns, **texts}).to_csv(file, index=False, header=header, quoting=quoting)


def _escape_cell(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    text = cell.encode(errors="backslashreplace").decode()  # A file's name may not be UTF-8.
    return f"'{text}" if text.lstrip(" ").startswith(_FORMULA_STARTS) else text
