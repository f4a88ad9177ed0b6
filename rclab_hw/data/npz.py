"""Examples and their labels in an .npz file, under any of the conventional keys."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rclab_hw.arrays import Array
from rclab_hw.data.idx import MAX_DATA_BYTES
from rclab_hw.errors import DataError

_INPUT_KEYS = ("x", "data", "inputs", "arr_0")
_LABEL_KEYS = ("labels", "y", "target", "targets", "arr_1")


def read_npz(path: Path, split: str, array_name: str) -> tuple[Array, Array | None]:
    """Return a split's examples, whose array may be called `array_name`, and its labels."""
    if (inputs := find_array(path, split, (array_name, *_INPUT_KEYS))) is None:
        raise DataError(
            f"{path} has no {split} {array_name} among {', '.join(list_arrays(path))}. "
            f"Name the arrays {array_name} and labels, or x_train, y_train, x_test and y_test."
        )
    return inputs, find_array(path, split, _LABEL_KEYS)


def list_arrays(path: Path) -> dict[str, str]:
    """Return each array's name, by its lower case."""
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_DATA_BYTES:
            raise ValueError("its uncompressed size exceeds the limit of 4 GB")
        names = [name.removesuffix(".npy") for name in archive.namelist()]
    return {name.lower(): name for name in names}


def find_array(path: Path, split: str, keys: Sequence[str]) -> Array | None:
    """Return the first of these arrays that the file has for a split."""
    spellings = [f"{key}_{split}" for key in keys] + [f"{split}_{key}" for key in keys]
    spellings += keys if split == "train" else ()
    names = list_arrays(path)
    with np.load(path) as arrays:
        try:
            return next((arrays[names[key]] for key in spellings if key in names), None)
        except ValueError as error:
            if "allow_pickle" not in str(error):
                raise
            raise DataError(
                f"{path} contains Python objects, which are unsafe to load. Save names with "
                "astype(str), and pad sequences of unequal length with NaN."
            ) from None
