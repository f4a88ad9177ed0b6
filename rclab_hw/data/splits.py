"""Finding the training split and the test split of a dataset, by their names."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from rclab_hw.data.directories import list_visible
from rclab_hw.errors import DataError, UsageError
from rclab_hw.support.wording import option

SPLITS = ("train", "test")
_SPLIT_WORDS = {"train": {"train", "training", "tra"}, "test": {"test", "testing", "t10k", "tes"}}


def validate_split(data: object, split: str | None) -> None:
    if split not in (None, *SPLITS):
        raise UsageError(f"{option('split')} must be train or test, not {split}.")
    if split and not isinstance(data, str | os.PathLike):
        raise UsageError(f"Data in memory has no splits. Omit {option('split', split)}.")


def select_split(path: Path, split_paths: dict[str, Path], split: str | None) -> Path:
    """Return one of the splits that `path` contains, by default `train`, or else `path` itself."""
    if split_paths:
        if (split := split or "train") not in split_paths:
            raise DataError(f"{path} has no {split} split. Check {option('split')}.")
        return split_paths[split]
    split_in_name = get_split_in_name(path)
    if split and split_in_name and split != split_in_name:
        raise DataError(
            f"{path} is named as {split_in_name} data, not {split}. Check {option('split')}."
        )
    if split == "test" and not split_in_name:
        raise DataError(f"{path} has no test split. Omit {option('split')} to use all of it.")
    return path


def has_archive_name(path: Path) -> bool:
    """Whether it is named as in the UCR and UEA archives."""
    return path.stem.endswith(("_TRAIN", "_TEST"))


def get_split_in_name(path: Path) -> str | None:
    words = set(re.split(r"[^a-z0-9]+", path.name.lower()))
    matching_splits = [split for split, spellings in _SPLIT_WORDS.items() if words & spellings]
    return matching_splits[0] if len(matching_splits) == 1 else None


def find_split_directories(path: Path) -> dict[str, Path]:
    """Return the subdirectories by split, or {} unless all are splits (train may be a class)."""
    directories = filter(Path.is_dir, list_visible(path))
    split_paths = {
        directory.name.lower().removesuffix("ing"): directory for directory in directories
    }
    return split_paths if split_paths.keys() <= {*SPLITS, "val", "valid", "validation"} else {}


def index_split_files(files: Iterable[Path]) -> dict[str, Path]:
    """Return those of one directory's files that are named as a split."""
    split_paths: dict[str, Path] = {}
    for file in files:
        if (split := get_split_in_name(file)) and split_paths.setdefault(split, file) != file:
            raise DataError(
                f"{file.parent} contains {split_paths[split].name} and {file.name}. Specify one."
            )
    return split_paths
