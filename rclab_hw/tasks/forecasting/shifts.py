"""Detection of targets that are later values of the inputs, which makes a regression a forecast."""

from typing import NamedTuple

import numpy as np

from rclab_hw.preprocessing.series_columns import count_columns
from rclab_hw.support.rows import Rows, iterate_slices

_MAX_HORIZON = 1000
_MIN_ROWS_PER_HORIZON = 10
_RELATIVE_TOLERANCE = float(np.finfo(np.float32).eps)


class Shift(NamedTuple):
    """target[t] = inputs[t + horizon, input_index]"""

    input_index: int
    horizon: int


def find_shifts(inputs: Rows, targets: Rows) -> list[Shift] | None:
    """Return the shift of each target, or None unless every target is an input's later value."""
    shifts = []
    for target_index in range(count_columns(targets)):
        shift = _find_shift(inputs, targets, target_index)
        if shift is None or shift.horizon == 0:
            return None
        shifts.append(shift)
    return shifts


def _find_shift(inputs: Rows, targets: Rows, target_index: int) -> Shift | None:
    """Return the shift with the smallest horizon that holds for all rows."""
    max_horizon = min(len(inputs) // _MIN_ROWS_PER_HORIZON, _MAX_HORIZON)
    first_target = targets[:1][0, target_index]
    is_candidate = np.isclose(inputs[: max_horizon + 1], first_target, _RELATIVE_TOLERANCE, atol=0)
    for horizon, input_index in np.argwhere(is_candidate).tolist():
        if all(
            np.allclose(
                inputs[rows.start + horizon : rows.stop + horizon][:, input_index],
                targets[rows][:, target_index],
                _RELATIVE_TOLERANCE,
                atol=0,
            )
            for rows in iterate_slices(range(len(inputs) - horizon))
        ):
            return Shift(input_index, horizon)
    return None
