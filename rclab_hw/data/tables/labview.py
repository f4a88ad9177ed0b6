"""LabVIEW measurement files: segments of text, each of which may have its own header."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from rclab_hw.data.tables.dialect import get_cell
from rclab_hw.data.tables.text import LineSource, TextTable, open_lines
from rclab_hw.support.units import normalize_unit

_HEADER_LINES = 40


def read_lvm(path: Path, decimal: str | None) -> TextTable:
    lines = open_lines(path)
    header = "".join(islice(lines(), _HEADER_LINES))
    if not header.startswith("LabVIEW Measurement"):  # Saved with "no headers".
        return TextTable(path, decimal, lines)
    delimiter = "," if re.search(r"^Separator.Comma", header, re.MULTILINE) else "\t"
    # A .lvm file has no thousands separators, so either mark is a decimal mark.
    table = TextTable(path, ".", partial(_join_segments, lines, delimiter))
    if units_row := re.search(r"^Y_Unit_Label.*", header, re.MULTILINE):
        table.units = dict(enumerate(map(normalize_unit, units_row[0].split(delimiter)[1:]), 1))
    return table


def _join_segments(lines: LineSource, delimiter: str) -> Iterator[str]:
    """Yield a line for each of the file's: the names once, timed samples, or else a comment."""
    names: list[str] = []
    timing = {"X0": 0.0, "Delta_X": 1.0}
    is_in_header, sample_index = True, 0
    for line in lines():
        cells = line.rstrip("\n").split(delimiter)
        if cells[0] == "X_Value":
            segment_names = [name for name in cells if name not in ("", "Comment")]
            if names and segment_names != names:
                raise ValueError(
                    "its segments contain different channels. Save each to its own file"
                )
            yield "#\n" if names else "\t".join(segment_names) + "\n"
            names, is_in_header, sample_index = segment_names, False, 0
        elif is_in_header or re.match(r"(?!NaN|Inf)[A-Za-z*]", cells[0]) or not any(cells):
            if cells[0] in timing and get_cell(cells, 1):
                timing[cells[0]] = float(cells[1].replace(",", "."))
            is_in_header = is_in_header or cells[0] == "Channels"
            yield "#\n"
        else:
            cells[0] = cells[0] or repr(timing["X0"] + sample_index * timing["Delta_X"])
            sample_index += 1
            yield "\t".join(get_cell(cells, i) for i in range(len(names))).replace(",", ".") + "\n"
