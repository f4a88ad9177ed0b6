"""The evidence for a column's role, from its name and its values, for every kind of data.

`time_index.columns` finds the time columns.
"""

import re
from collections import Counter
from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from rclab_hw.arrays import Array, Floats
from rclab_hw.data.labels import INTEGER
from rclab_hw.data.tables.dialect import is_missing
from rclab_hw.data.time_index.timeline import compute_regularity

IDENTIFIER_NAME = re.compile(
    r"((.*[ _.])?([ug]?u?id|row|serial|subject|participant|patient|user|session|trial|recording)"
    r"|unnamed: 0|index|(image|row)id)([ _.]?(\d+|id|index|n[or]\.?|number))?",
    re.IGNORECASE,
)
_DECIMAL = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?"
_NUMBER_OR_MONTH = re.compile(rf"{_DECIMAL}|\b(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)\w*")
_MIN_FAMILY_SIZE = 3
_MIN_EVIDENCE_ROWS = 10
_MAX_SINGLE_EXAMPLE_CLASSES = 26
_MIN_TIME_STAMP = 1e5


class LabelEvidence(IntEnum):
    NONE = 0
    WEAK = 1
    """Class numbers, most of which equal the neighbouring padding or background."""
    INTEGERS = 2
    CLASS_NUMBERS = 3
    NAMES = 4


def is_ramp(head: Floats) -> bool:
    """Whether a column rises in even steps, as a row index, time column or swept input does."""
    if len(head) < 5 or not (head[1:] > head[:-1]).all():
        return False
    return compute_regularity(np.diff(head)) > 0.9


def is_key(name: str, head: Floats) -> bool:
    """Whether a column has an identifier's name, and integers that are unique or rarely change."""
    if len(head) < 5 or not IDENTIFIER_NAME.fullmatch(name) or (head % 1).any():
        return False
    change_count = int(np.count_nonzero(np.diff(head)))
    return len(set(head)) == len(head) or change_count < (len(head) - 1) / 4


def is_possible_sweep(name: str, head: Floats) -> bool:
    """Whether a column is a ramp whose name and values do not mark it as an index or a time."""
    if not is_ramp(head) or IDENTIFIER_NAME.fullmatch(name):
        return False
    return bool(head[0] < _MIN_TIME_STAMP and np.median(np.diff(head)) != 1)


def is_name(text: str) -> bool:
    return not (is_missing(text) or re.fullmatch(_DECIMAL, text, re.IGNORECASE))


def is_label_text(text: str) -> bool:
    return bool(INTEGER.fullmatch(text)) or is_name(text)


def score_label_column(cells: Sequence[str], background: float = np.nan) -> LabelEvidence:
    """Rate normalized `cells` as class labels. `background` is the median of their neighbours."""
    counts = Counter(filter(None, cells))
    integers = sorted(int(text) for text in counts if INTEGER.fullmatch(text))
    is_numbered = (
        len(integers) > 1 and abs(integers[0]) <= 1 and np.ptp(integers) < 2 * len(integers)
    )
    max_class_count = max(0.75 * len(cells), 8)
    if is_numbered:
        max_class_count = max(len(cells) - 1, _MAX_SINGLE_EXAMPLE_CLASSES)
    # One fraction among labels may be a typing error, which must be reported with its row.
    fraction_count = sum(not (is_label_text(text) or is_missing(text)) for text in counts)
    if len(counts) > max_class_count or fraction_count >= min(2, len(counts)):
        return LabelEvidence.NONE
    name_count = sum(count for text, count in counts.items() if is_name(text))
    if 2 * name_count > len(cells) or (not integers and len(counts) > 1):
        return LabelEvidence.NAMES
    is_background = background % 1 == 0 and counts[f"{background:.0f}"] >= 0.8 * len(cells)
    if not integers or is_background:
        return LabelEvidence.WEAK if is_numbered else LabelEvidence.NONE
    return LabelEvidence.CLASS_NUMBERS if is_numbered else LabelEvidence.INTEGERS


def find_numbered_columns(names: Sequence[str]) -> list[int]:
    """Return the columns of families such as t0, t1, ..., if they are most of the header."""
    all_names, templates = set(names), []
    for name in names:
        # The member at zero has no number among lags (t-1, t) and repeated names (x, x.1).
        has_implied_zero = any(f"{name}{sign}1" in all_names for sign in "-+.")
        templates.append(_NUMBER_OR_MONTH.sub("\0", name.lower() + "+0" * has_implied_zero))
    sizes = Counter(template for template in templates if "\0" in template)
    numbered_columns = [
        c for c, template in enumerate(templates) if sizes[template] >= _MIN_FAMILY_SIZE
    ]
    return numbered_columns if 2 * len(numbered_columns) > len(names) else []


def find_non_step_columns(examples: Floats) -> list[int]:
    """Return the columns of (examples, steps) that look like identifiers or time stamps."""
    columns = np.flatnonzero(np.isfinite(examples).all(axis=0))
    if len(examples) < _MIN_EVIDENCE_ROWS or not len(columns):
        return []
    values = examples[:, columns]
    is_outlier = _find_outlier_columns(values)
    non_steps = []
    for index in np.flatnonzero(is_outlier):
        # A true step is correlated with a neighbour, even if the examples are sorted by it.
        neighbours = [i for i in (index - 1, index + 1) if 0 <= i < len(columns)]
        with np.errstate(all="ignore"):
            correlations = np.corrcoef(values[:, [index, *neighbours]].T).reshape(-1)
        if not (correlations[1 : 1 + len(neighbours)][~is_outlier[neighbours]] > 0.9).any():
            non_steps.append(int(columns[index]))
    return non_steps


def _find_outlier_columns(values: Floats) -> Array:
    """Which columns are sorted, integer or very large, unlike almost all others."""
    steps, medians = np.diff(values, axis=0), np.median(values, axis=0)
    is_varied = (values == medians).mean(axis=0) <= 0.7
    is_sorted = (steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)
    is_integer = (values % 1 == 0).all(axis=0) & (np.abs(values).max(axis=0) > 1)
    is_integer &= is_integer.mean() < 0.25
    median_range = np.ptp(np.quantile(medians, [0.1, 0.9]))
    typical_range = np.quantile(np.ptp(values, axis=0), 0.75) + median_range
    is_large = np.abs(medians - np.median(medians)) > max(1e4 * typical_range, _MIN_TIME_STAMP)
    max_count = np.clip(values.shape[1] // 8, 1, 3)
    criteria = (is_sorted & is_varied, is_integer & is_varied, is_large)
    return np.asarray(
        np.any([criterion & (criterion.sum() <= max_count) for criterion in criteria], axis=0)
    )


def find_identifier_channels(
    sequences: Sequence[Floats], strides: Sequence[int], *, allow_ramps: bool
) -> Array:
    """Which channels only tell sequences apart or, unless `allow_ramps`, count time.

    Each sequence (steps, channels) is sampled at its stride.
    """
    steps = [np.diff(s, axis=0) / stride for s, stride in zip(sequences, strides, strict=True)]
    all_steps = np.vstack(steps)
    if len(all_steps) < _MIN_EVIDENCE_ROWS:
        return np.zeros(all_steps.shape[1], bool)
    is_monotonic = (all_steps >= 0).all(axis=0) | (all_steps <= 0).all(axis=0)
    # A time column has one slope, whereas a signal's slope differs between sequences.
    slopes, mean_step = [s.mean(axis=0) for s in steps if len(s)], np.abs(all_steps.mean(axis=0))
    is_time_column = (all_steps.std(axis=0) < 0.4 * mean_step) & (
        np.std(slopes, 0) < 0.05 * mean_step
    )
    longest_span = np.max([np.ptp(sequence, axis=0) for sequence in sequences], axis=0)
    has_offsets = np.ptp([sequence[0] for sequence in sequences], axis=0) > 3 * longest_span
    return np.asarray(is_monotonic & (has_offsets if allow_ramps else has_offsets | is_time_column))
