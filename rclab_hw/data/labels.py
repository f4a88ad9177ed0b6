"""Class labels: converting them, and sampling each class evenly."""

import re
import unicodedata
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from rclab_hw.arrays import Array, Ints
from rclab_hw.errors import DataError

LABEL_NAME = re.compile(r"labels?|class(es)?|targets?|digit|category|y", re.IGNORECASE)
INTEGER = re.compile(r"[-+]?[0-9]{1,19}")

_CANONICAL_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,16}")
_FLOAT = re.compile(r"[-+]?\d+([.,]\d*|([.,]\d*)?e[-+]?\d+)", re.IGNORECASE)
_MAX_STANDARD_DEVIATIONS = 6


@lru_cache(1024)
def normalize_label(text: str) -> str:
    """Return the canonical form of `text`: 3.0 and 3e+00 become 3, while 03 is unchanged."""
    text = unicodedata.normalize("NFKC" if text.isdecimal() else "NFC", text.strip())
    if _FLOAT.fullmatch(text) and (value := float(text.replace(",", "."))).is_integer():
        return str(int(value))
    return text


def convert_labels(labels: ArrayLike) -> Array:
    """Return one int64 or one name for each example, from a list, a column or one-hot rows.

    Names become numbers only if every one round-trips through int, so `01` stays a name.
    """
    values = np.asarray(labels)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    elif values.ndim == 2 and np.isin(values, (0, 1)).all() and (values.sum(axis=1) == 1).all():
        values = values.argmax(axis=1)
    if values.ndim != 1:
        raise DataError(f"The labels have shape {values.shape}; expected one for each example.")
    if values.dtype.kind not in "SUO":
        if not np.isfinite(values).all() or (values != np.rint(values)).any():
            raise DataError("Labels must be integers or names.")
        return values.astype(np.int64)
    for index, label in enumerate(np.asarray(labels, object).ravel()):
        if not isinstance(label, str) and str(label) in ("None", "nan", "<NA>"):
            raise DataError(f"Label {index} is missing. Add the label, or remove that example.")
    if values.dtype.kind == "S":
        values = np.strings.decode(values, errors="surrogateescape")
    names = values.astype(str)
    is_numbered = all(map(_CANONICAL_INTEGER.fullmatch, np.unique(names).tolist()))
    return names.astype(np.int64) if is_numbered else names


def select_first_rows(labels: Array, limit: int) -> Ints:
    """Return the first `limit` rows or, if the classes are not shuffled, the first of each."""
    _, class_indices, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if limit >= len(labels) or _is_shuffled(class_indices, sizes / len(labels), limit):
        return np.arange(min(limit, len(labels)))
    rank_in_class = np.empty(len(labels), np.int64)
    starts = np.repeat(np.cumsum(sizes) - sizes, sizes)
    rank_in_class[np.argsort(class_indices, kind="stable")] = np.arange(len(labels)) - starts
    return np.sort(np.argsort(rank_in_class, kind="stable")[:limit])


def _is_shuffled(class_indices: Ints, fractions: Array, limit: int) -> bool:
    """Whether the class changes as often, and the first rows are as balanced, as by chance."""
    change_count = np.count_nonzero(np.diff(class_indices))
    expected_change_count = len(class_indices) * (1 - fractions @ fractions)
    if change_count < len(fractions) or 4 * change_count < expected_change_count:
        return False
    expected_counts = limit * fractions
    actual_counts = np.bincount(class_indices[:limit], minlength=len(fractions))
    return bool(
        (
            abs(actual_counts - expected_counts)
            < _MAX_STANDARD_DEVIATIONS * np.sqrt(expected_counts + 1)
        ).all()
    )
