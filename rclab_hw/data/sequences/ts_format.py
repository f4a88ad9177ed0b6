"""The .ts format of the UEA archive, sktime and aeon."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from rclab_hw.arrays import Floats
from rclab_hw.data.labels import normalize_label
from rclab_hw.data.sequences.dataset import Example
from rclab_hw.data.tables.dialect import is_comment, is_missing
from rclab_hw.data.tables.text import open_lines
from rclab_hw.errors import DataError


def is_ts_file(path: Path) -> bool:
    """Whether `path` has the .ts suffix and an @ header, which other .ts formats lack."""
    return path.suffix.lower() == ".ts" and next(_iterate_lines(path), (0, ""))[1].startswith("@")


def read_ts(path: Path) -> Iterator[Example]:
    """After lines of `@name value`, each line is channel:channel:label, such as 1,2:3,4:walk."""
    lines, enabled_tags = _iterate_lines(path), {}
    for line_number, line in lines:
        name, *words = line.split()
        if name.lower() == "@data":
            break
        if not name.startswith("@"):
            raise DataError(f"{path}: row {line_number} precedes the @data line. Add that line.")
        if words and words[0].lower() == "true":
            enabled_tags[name.lower()] = words[1:]
    if "@timestamps" in enabled_tags:
        raise DataError(
            f"{path} has time stamps, which are not supported. Resample it uniformly and remove "
            "them."
        )
    if "@targetlabel" in enabled_tags:
        raise DataError(
            f"{path} has a regression target for each sequence. Provide class labels instead."
        )
    declared_classes = " ".join(map(normalize_label, enabled_tags.get("@classlabel", ())))
    for line_number, line in lines:
        location, fields, label = f"{path}: row {line_number}", line.split(":"), None
        if "@classlabel" in enabled_tags:
            label = _match_declared_class(normalize_label(fields.pop()), declared_classes, location)
        channels = [_parse_numbers(field.split(","), location) for field in fields]
        if len(set(map(len, channels))) > 1:
            raise DataError(f"{location} has channels of unequal length. Fix or delete the row.")
        yield Example(location.__str__, np.array(channels).T, label)


def _iterate_lines(path: Path) -> Iterator[tuple[int, str]]:
    numbered_lines = (
        (line_number, line.strip()) for line_number, line in enumerate(open_lines(path)(), 1)
    )
    return (
        (line_number, line) for line_number, line in numbered_lines if line and not is_comment(line)
    )


def _match_declared_class(label: str, declared_classes: str, location: str) -> str:
    """Return the header's spelling, since this format ignores case. It may be several words."""
    if label and "," not in label:
        if not declared_classes or f" {label} " in f" {declared_classes} ":
            return label
        if match := re.search(rf"(?<!\S){re.escape(label)}(?!\S)", declared_classes, re.IGNORECASE):
            return match[0]
    raise DataError(
        f"{location} ends in '{label[:20]}', which is not a class in its @classLabel line."
    )


def _parse_numbers(cells: Sequence[str], location: str) -> Floats:
    with suppress(ValueError):
        return np.array(cells, float)
    values = np.full(len(cells), np.nan)
    for step, text in enumerate(map(str.strip, cells)):
        try:
            values[step] = np.nan if is_missing(text) else float(text)
        except ValueError:
            raise DataError(
                f"{location} contains '{text[:40]}' at step {step + 1}, not a number."
            ) from None
    return values
