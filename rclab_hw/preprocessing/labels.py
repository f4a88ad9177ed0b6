"""How a run stores the class labels and the schema of its examples."""

from typing import Any

import numpy as np

from rclab_hw.arrays import Array
from rclab_hw.data.dataset import ExampleDataset
from rclab_hw.support.wording import option


def encode_labels(labels: Array) -> tuple[Array, dict[str, Any]]:
    """Return integer labels, and the run's notes that give them any names."""
    if labels.dtype.kind != "U":
        return labels, {}
    names, indices = np.unique(labels, return_inverse=True)
    return indices, {"class_names": names.tolist()}


def describe_examples(examples: ExampleDataset) -> dict[str, Any]:
    """Return a run's notes on its data: the schema, and a caution if there are no labels."""
    notes: dict[str, Any] = {"schema": examples.schema.to_dict()}
    if examples.labels is None:
        label_option = option("label" if examples.files is None else "label_pattern")
        notes["caution"] = (
            "The data has no labels, so its run can be classified but not trained on. "
            f"If it contains labels, select them with {label_option}."
        )
    return notes
