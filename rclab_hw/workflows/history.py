"""The rows that precede a batch for which a regressor's caller provides no history."""

import warnings

import numpy as np

from rclab_hw.arrays import Floats
from rclab_hw.support.rows import Rows

_HEAD_ROWS = 8
_MAX_STEP_RATIO = 2
"""A continuation's first step is at most this many times the largest of the last training rows."""


class UnknownHistoryWarning(UserWarning):
    """The first predictions of a batch depend on earlier rows that were not provided."""


class TrainingHistory:
    """The first and last training rows, which locate a batch relative to the training data."""

    def __init__(self, rows: Rows, row_count: int) -> None:
        """Keep the last `row_count` of the training `rows`."""
        self._head, self._tail = rows[:_HEAD_ROWS], rows[max(len(rows) - row_count, 0) :]
        self._continuation_head: Floats | None = None

    def get_preceding_rows(self, batch: Rows) -> Floats:
        """Return the training data's last rows if `batch` can follow them, and otherwise none.

        The result depends on `batch` alone. Earlier calls decide only whether this one warns: of
        two batches that start differently, at most one can follow the training data.
        """
        head = batch[:_HEAD_ROWS]
        if _has_same_start(head, self._head):
            return self._tail[:0]
        max_steps = np.abs(np.diff(self._tail, axis=0)).max(axis=0)
        if (np.abs(head[0] - self._tail[-1]) > _MAX_STEP_RATIO * max_steps).any():
            self._warn_unknown_history("X does not continue the training data")
            return self._tail[:0]
        if self._continuation_head is None:
            self._continuation_head = head
        elif not _has_same_start(head, self._continuation_head):
            self._warn_unknown_history(
                "An earlier call already continued the training data, with other rows"
            )
        return self._tail

    def _warn_unknown_history(self, reason: str) -> None:
        warnings.warn(
            f"{reason}, so the first predictions are approximate. Pass the {len(self._tail)} rows "
            "before X as `history`, or predict all rows in one call.",
            UnknownHistoryWarning,
            stacklevel=4,
        )


def _has_same_start(rows: Floats, other_rows: Floats) -> bool:
    return np.array_equal(rows[: len(other_rows)], other_rows[: len(rows)])
