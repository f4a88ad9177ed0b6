"""Opening any supported file, directory or in-memory object as a `Table`."""

import os
from collections.abc import Mapping
from pathlib import Path

from rclab_hw.data.tables.arrays import convert_to_table
from rclab_hw.data.tables.base import Table
from rclab_hw.data.tables.binary_files import BINARY_READERS
from rclab_hw.data.tables.labview import read_lvm
from rclab_hw.data.tables.scans import read_scans
from rclab_hw.data.tables.text import TextTable
from rclab_hw.data.tables.workbooks import is_workbook, read_workbook
from rclab_hw.errors import UsageError
from rclab_hw.support.wording import option


def open_tables(data: object, decimal: str | None) -> Mapping[str, Table]:
    """Return the tables by sheet name. Only a workbook has more than one."""
    if decimal not in (None, ".", ","):
        raise UsageError(f"{option('decimal')} is '{decimal}'; expected '.' or ','.")
    if not isinstance(data, str | os.PathLike):
        return {"": convert_to_table(data)}
    path = Path(data)
    if path.is_dir():
        return {"": read_scans(path, lambda file: open_table(file, decimal))}
    if read_binary := BINARY_READERS.get(path.suffix.lower()):
        return {"": read_binary(path)}
    if is_workbook(path):
        return read_workbook(path, decimal)
    is_labview = path.suffix.lower() == ".lvm"
    return {"": read_lvm(path, decimal) if is_labview else TextTable(path, decimal)}


def open_table(data: object, decimal: str | None) -> Table:
    return next(iter(open_tables(data, decimal).values()))
