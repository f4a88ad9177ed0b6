"""Matching the labels of new data to a model's classes."""

from collections import defaultdict

import numpy as np

from rclab_hw.arrays import Array
from rclab_hw.data.labels import convert_labels


def match_classes(classes: Array, labels: Array) -> Array:
    """Return `labels` in the format of the matching `classes`. Others are unchanged.

    An IDX file stores only numbers, so the number 7 is also a directory's `07`, unless that could
    mean two classes on either side.
    """
    if "U" not in (classes.dtype.kind, labels.dtype.kind):
        return labels
    names, inverse = np.unique(labels.astype(str), return_inverse=True)
    if classes.dtype.kind != labels.dtype.kind:
        class_names, label_names = _index_by_value(classes.astype(str)), _index_by_value(names)
        name_mapping = {
            label_names[value]: class_names[value]
            for value in class_names.keys() & label_names.keys()
        }
        names = np.array([name_mapping.get(name, name) for name in names.tolist()])
    return (names if classes.dtype.kind == "U" else convert_labels(names))[inverse]


def _index_by_value(names: Array) -> dict[int, str]:
    """Map integer values to decimal `names`, excluding values that have several names."""
    names_by_value = defaultdict(list)
    for name in filter(str.isdecimal, names.tolist()):
        names_by_value[int(name)].append(name)
    return {
        value: matching_names[0]
        for value, matching_names in names_by_value.items()
        if len(matching_names) == 1
    }
