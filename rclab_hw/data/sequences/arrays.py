"""Sequences in arrays, lists, and .npz and .npy files."""

from collections.abc import Iterator, Sequence, Sized
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rclab_hw.arrays import Array, is_dataframe
from rclab_hw.data import npz
from rclab_hw.data.labels import convert_labels
from rclab_hw.data.sequences.dataset import Example
from rclab_hw.errors import DataError

_MAX_CHANNELS = 16


def has_sequence_shape(data: Any) -> bool:
    """Whether `data` has a shape that one series, (steps, columns), cannot have."""
    if is_dataframe(data) and data.size:
        return np.ndim(data.iloc[0, 0]) == 1
    if not isinstance(data, list | tuple):
        return getattr(data, "ndim", 0) == 3
    is_column = getattr(data[0], "ndim", 0) == 1 and data[0].dtype == object
    if isinstance(data, tuple) and (is_column or isinstance(data[0], list | tuple)):
        return np.ndim(next(iter(data[0]))) > 0  # A list of sequences, and their labels.
    if np.ndim(data[0]) >= 2:
        return True
    return isinstance(data[0], Sized) and len(set(map(len, data))) > 1


def is_stack_file(path: Path) -> bool:
    """Whether it is an .npy file with three axes, which one series cannot have."""
    return path.suffix.lower() == ".npy" and np.load(path, "r").ndim == 3


def read_npz(path: Path, split: str, channel_count: int | None) -> Iterator[Example]:
    sequences, labels = npz.read_npz(path, split, "sequences")
    lengths = npz.find_array(path, split, ["lengths"])
    if lengths is None and any("lengths" in name for name in npz.list_arrays(path)):
        raise DataError(f"{path} has no lengths array for its {split} split. Add lengths_{split}.")
    return iterate_examples(sequences, labels, path, channel_count, lengths)


def list_labels(labels: Any, sequence_count: int, origin: object) -> list[Any]:
    label_list = [None] * sequence_count if labels is None else convert_labels(labels).tolist()
    if len(label_list) != sequence_count:
        raise DataError(f"{origin} has {sequence_count} sequences but {len(label_list)} labels.")
    return label_list


def iterate_examples(
    sequences: Any, labels: Any, origin: object, channel_count: int | None, lengths: Any = None
) -> Iterator[Example]:
    """Yield each sequence, truncated to `lengths`. `channel_count` is the design's, if known."""
    items = sequences if isinstance(sequences, Sequence) else np.atleast_1d(sequences)
    arrays = [_unnest_channels(np.asarray(sequence)) for sequence in items]
    labels = list_labels(labels, len(arrays), origin)
    if lengths is not None and len(lengths) != len(arrays):
        raise DataError(f"{origin} has {len(arrays)} sequences but {len(lengths)} lengths.")
    is_channels_first = _is_channels_first(arrays, channel_count)
    for index, array in enumerate(arrays):
        describe = partial("{}: sequence {}".format, origin, index)
        if array.ndim not in (1, 2) or array.dtype.kind not in "iufbO":
            raise DataError(
                f"{describe()} is {array.dtype}, shaped {array.shape}; expected real numbers, "
                "shaped (steps,) or (steps, channels)."
            )
        values = array[:, None] if array.ndim == 1 else array.T if is_channels_first else array
        if lengths is not None and lengths[index] not in range(len(values) + 1):
            raise DataError(
                f"{describe()} has {len(values)} steps, but its declared length is "
                f"{lengths[index]}."
            )
        yield Example(
            describe, values[: None if lengths is None else int(lengths[index])], labels[index]
        )


def _is_channels_first(arrays: Sequence[Array], channel_count: int | None) -> bool:
    """Whether only the first axis of `arrays` has a valid length for the channel axis."""
    shapes = np.array([array.shape for array in arrays if array.ndim == 2]).reshape(-1, 2)
    if channel_count is None:
        is_channel_axis = (shapes == shapes[:1]).all(axis=0) & (shapes <= _MAX_CHANNELS).all(axis=0)
        return bool(is_channel_axis[0] and not is_channel_axis[1])
    # Where neither axis matches, the shorter one contains the channels.
    first_axis_score, last_axis_score = zip(
        (shapes == channel_count).sum(axis=0), -shapes.sum(axis=0), strict=True
    )
    return bool(first_axis_score > last_axis_score)


def _unnest_channels(row: Array) -> Array:
    """Convert sktime's nested `row`, which has one channel per cell, to (steps, channels)."""
    is_nested = row.dtype == object and row.ndim == 1 and row.size and np.ndim(row[0]) == 1
    return np.column_stack(list(row)) if is_nested else row
