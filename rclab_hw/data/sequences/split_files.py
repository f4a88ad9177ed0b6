"""Finding the files or directories that contain the splits of a set of sequences."""

import os
import re
from pathlib import Path

from rclab_hw.data import npz, splits
from rclab_hw.data.directories import list_visible
from rclab_hw.data.sequences.recordings import is_non_data_file
from rclab_hw.support.files import translate_read_errors

_TABLE_SUFFIXES = ("", ".txt", ".tsv", ".csv", ".parquet")
_DERIVED_FILE = re.compile(r"(Dimension\d+|_eq|_nmv)_T")
"""Beside a dataset, the archives keep each channel, and copies with equal lengths or no gaps."""


def find_split(path: Path, split: str | None) -> Path:
    is_npz = path.suffix.lower() == ".npz"
    return path if is_npz else splits.select_split(path, _index_splits(path), split)


def has_test_split(path: Path) -> bool:
    with translate_read_errors(path, "sequences"):
        return "test" in _index_splits(path)


def find_training_split(data: object, split: str | None) -> Path | None:
    """If `data` and `split` name a test split, return the data that contains its training split."""
    if not isinstance(data, str | os.PathLike):
        return None
    path = Path(data)
    if splits.get_split_in_name(path) == "test":
        for test, train in (("test", "train"), ("Test", "Train"), ("TEST", "TRAIN")):
            if test in path.name and path.with_name(path.name.replace(test, train)).exists():
                return path.with_name(path.name.replace(test, train))
    return path if split == "test" and "train" in _index_splits(path) else None


def _index_splits(path: Path) -> dict[str, Path]:
    """Return the path of each split in a directory or an .npz file."""
    if path.suffix.lower() == ".npz":
        return {"test" if "test" in name else "train": path for name in npz.list_arrays(path)}
    return splits.index_split_files(list_split_paths(path)) if path.is_dir() else {}


def is_table_file(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in _TABLE_SUFFIXES


def list_split_paths(directory: Path) -> list[Path]:
    """Return the paths in `directory` that are named as a split, in one file format only."""
    if directories := splits.find_split_directories(directory):
        return list(directories.values())
    files = list(filter(Path.is_file, list_data_entries(directory)))
    for suffix in (".ts", *_TABLE_SUFFIXES, ".arff"):
        split_files = [
            f for f in files if f.suffix.lower() == suffix and splits.get_split_in_name(f)
        ]
        if any(splits.has_archive_name(file) or suffix == ".ts" for file in split_files):
            return [
                file for file in split_files if not _DERIVED_FILE.search(file.name)
            ] or split_files
        # Otherwise train_ride.csv, or test_1.csv and test_2.csv, are recordings like any others.
        is_pair = len(split_files) == len(set(map(splits.get_split_in_name, split_files))) == 2
        if is_pair or len(split_files) == len(files) == 1:
            return split_files
    return []


def list_data_entries(directory: Path) -> list[Path]:
    return [
        entry for entry in list_visible(directory) if entry.is_dir() or not is_non_data_file(entry)
    ]
