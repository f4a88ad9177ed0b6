"""The row indices of a stream before which the reservoir state is reset."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from rclab_hw.arrays import Array, Ints
from rclab_hw.errors import UsageError


@dataclass(frozen=True)
class Restarts:
    rows: Ints

    @classmethod
    def from_indices(cls, restarts: ArrayLike, row_count: int) -> Self:
        """Validate that `restarts` are strictly increasing indices below `row_count`."""
        values = np.asarray(restarts)
        indices = values.astype(np.int64)
        is_integer_vector = values.ndim == 1 and (values.dtype.kind in "iu" or not values.size)
        if not (is_integer_vector and (np.diff(indices, prepend=-1, append=row_count) > 0).all()):
            raise UsageError(
                f"restarts must be strictly increasing row indices from 0 to {row_count - 1}, not "
                f"{np.array2string(values.ravel(), threshold=6)}."
            )
        return cls(indices)

    def get_offsets(self, start: int, stop: int) -> list[int]:
        """Return the restarts in [`start`, `stop`), as offsets from `start`."""
        start_index, stop_index = self.rows.searchsorted([start, stop])
        offsets: list[int] = (self.rows[start_index:stop_index] - start).tolist()
        return offsets

    def compute_mask(self, start: int, stop: int) -> Array:
        """Return a uint8 for each row in [`start`, `stop`): 1 at a restart, otherwise 0."""
        mask = np.zeros(stop - start, np.uint8)
        mask[self.get_offsets(start, stop)] = 1
        return mask

    def find_latest(self, row_index: int) -> int | None:
        """Return the last restart at or before `row_index`, or None if there is none."""
        count = self.rows.searchsorted(row_index, "right")
        return int(self.rows[count - 1]) if count else None
