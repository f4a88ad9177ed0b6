"""Data with a file for each example, labelled by its directory or by its name."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import zip_longest
from pathlib import Path

from rclab_hw.errors import DataError
from rclab_hw.support.wording import option


def is_visible(path: Path) -> bool:
    return not path.name.startswith((".", "__MACOSX"))


def list_visible(directory: Path) -> list[Path]:
    return sorted(filter(is_visible, directory.iterdir()), key=_make_natural_key)


def walk_files(path: Path) -> Iterator[Path]:
    """Yield the files at any depth, in no order."""
    if not path.is_dir():
        yield path
    for entry in filter(is_visible, path.iterdir()) if path.is_dir() else ():
        yield from walk_files(entry)


def find_example_files(
    path: Path, is_example: Callable[[Path], bool], label_pattern: str | None
) -> tuple[list[Path], list[str] | None]:
    """Return the files and their labels. Classes alternate, so a prefix samples all of them."""
    files_by_label: dict[str | None, list[Path]] = defaultdict(list)
    for entry in list_visible(path) if path.is_dir() else [path]:
        for file in sorted(filter(is_example, walk_files(entry)), key=_make_natural_key):
            directory_name = entry.name if entry.is_dir() else None
            label = _match_label(file, label_pattern) if label_pattern else directory_name
            files_by_label[label].append(file)
    if None in files_by_label and len(files_by_label) > 1:
        raise DataError(
            f"{path} contains examples both at the top level ({files_by_label[None][0].name}) and "
            "in subdirectories. Use either one subdirectory per class or only files."
        )
    classes = [[(file, label) for file in files] for label, files in files_by_label.items()]
    pairs = [pair for group in zip_longest(*classes) for pair in group if pair]
    return [file for file, _ in pairs], [label for _, label in pairs if label] or None


def _match_label(file: Path, pattern: str) -> str:
    """Return the first group of `pattern` in the file name, or else the whole match."""
    match = re.search(pattern, file.name)
    if not (match and (label := match[min(1, match.re.groups)])):
        raise DataError(
            f"{option('label_pattern', pattern)} matches no label in the name of {file}."
        )
    return label


def _make_natural_key(path: Path) -> list[str]:
    """Return a natural sort key, which orders 2.png before 10.png."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", str(path))]
