"""The step from a `Dataset`, in the user's units, to the `Stimulus` that a device takes."""

from typing import Protocol, TypeVar

from rclab_hw.data.dataset import Dataset
from rclab_hw.runs.stimulus import Stimulus

DatasetT = TypeVar("DatasetT", bound=Dataset, contravariant=True)


class Preprocessor(Protocol[DatasetT]):
    """Each implementation has a classmethod `fit`, which sees only training data."""

    def transform(self, dataset: DatasetT) -> Stimulus:
        """Encode `dataset` as the training data was encoded."""
