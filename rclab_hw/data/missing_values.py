"""Missing values: empty cells, and the fill values, such as -9999, that loggers write."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from rclab_hw.arrays import Array, Floats, Ints
from rclab_hw.data.options import Missing
from rclab_hw.data.tables.base import Table, TableError
from rclab_hw.errors import UsageError
from rclab_hw.support.rows import LazyRows, Order, Rows, iterate_blocks, spool_blocks
from rclab_hw.support.wording import option

_NINES = re.compile(r"-?99+(\.9+)?|-9\.99+|-999\.25")
_OTHER_FILL_VALUES = re.compile(
    r"-[1-9]00+|-([1-8])\1\1+|-127|-3276[78]|-?[\d.]+e\+([2-9]\d|\d{3})"
)
_MIN_DISTINCT_VALUES = 10


@dataclass(frozen=True)
class MissingValues:
    """The parsed option `missing`."""

    fill_values: tuple[float, ...] = ()
    """Rows that contain one are dropped. If there is any, so are rows with an empty cell."""
    accepts_all: bool = False

    @classmethod
    def from_option(cls, missing: Missing) -> Self:
        words = [] if missing is None else str(missing).lower().split()
        if words == ["none"]:
            return cls(accepts_all=True)
        try:
            return cls(tuple(float(word.replace(",", ".")) for word in words))
        except ValueError:
            raise UsageError(
                f"{option('missing')} must be a number, nan or none, not {missing}"
            ) from None

    def is_incomplete(self, block: Floats) -> Array:
        """Which rows of `block` (rows, columns) have a missing value."""
        is_missing = ~np.isfinite(block)
        for value in self.fill_values:  # The file may contain it in single precision.
            is_missing |= np.isclose(block, value, rtol=2e-7, atol=0)
        return np.asarray(is_missing.any(axis=1))

    def find_kept_rows(self, values: Rows, times: Rows, required_count: int) -> Ints | None:
        """Return the complete rows, and any newer ones with the first `required_count` columns."""

        def find_rows(column_count: int | None) -> Iterator[tuple[Ints, Floats]]:
            for start, block in iterate_blocks(values):
                block_times = times[start : start + len(block)]
                is_valid = np.isfinite(block_times) & ~self.is_incomplete(block[:, :column_count])
                yield start + np.flatnonzero(is_valid), block_times[is_valid]

        if not self.fill_values:
            return None
        kept_rows = spool_blocks((rows for rows, _ in find_rows(None)), 1, np.int64)[:, 0]
        if required_count < values[:0].shape[1]:
            newest_time = max(row_times.max(initial=-np.inf) for _, row_times in find_rows(None))
            newer_rows = [
                rows[row_times > newest_time] for rows, row_times in find_rows(required_count)
            ]
            kept_rows = np.union1d(kept_rows, np.concatenate(newer_rows))
        if not len(kept_rows):
            raise TableError("every row has a missing value. Select other columns")
        return None if len(kept_rows) == len(values) else kept_rows

    def mask_optional_columns(self, values: Rows, row_count: int, required_count: int) -> Rows:
        """Return the first rows, with NaN past `required_count` columns wherever one is missing."""

        def read_block(start: int, stop: int) -> Floats:
            block = values[start:stop]
            if self.fill_values and required_count < block.shape[1]:
                block[self.is_incomplete(block[:, required_count:]), required_count:] = np.nan
            return block

        return LazyRows(row_count, read_block)

    def reject_invalid(
        self,
        values: Rows,
        required_count: int,
        table: Table,
        columns: Sequence[int],
        order: Order | None,
    ) -> None:
        """Raise for a value that is not finite, or an extreme that looks like a fill value."""

        def describe_value(step: int, column: int) -> str:
            row_number = table.get_row_number(step if order is None else int(order[step]))
            value = values[step : step + 1][0, column]
            return f"{table.describe_cell(row_number, columns[column])} is {value:.7g}"

        minima, maxima = np.array(np.inf), np.array(-np.inf)
        for start, block in iterate_blocks(values):
            if not (is_finite := np.isfinite(block[:, :required_count])).all():
                step, column = np.argwhere(~is_finite)[0].tolist()
                hint = f"Fix it, or drop such rows with {option('missing', 'nan')}"
                raise TableError(f"{describe_value(start + step, column)}. {hint}")
            minima = np.fmin(minima, np.fmin.reduce(block))
            maxima = np.fmax(maxima, np.fmax.reduce(block))
        for bounds in (minima, maxima) if len(values) and not self.accepts_all else ():
            for column, bound in enumerate(bounds.tolist()):
                if (step := _find_fill_value(values, column, bound)) is not None:
                    fill_text = " ".join(
                        f"{v:.7g}" for v in (*self.fill_values, bound) if np.isfinite(v)
                    )
                    raise TableError(
                        f"{describe_value(step, column)}, which looks like a fill value. Drop such "
                        f"rows with {option('missing', fill_text)}, or keep them with "
                        f"{option('missing', 'none')}"
                    )


def _find_fill_value(values: Rows, column: int, bound: float) -> int | None:
    """Return the first step at a column's `bound`, if that is an outlying fill value."""
    is_nines = bool(_NINES.fullmatch(f"{bound:.7g}"))
    if not (is_nines or _OTHER_FILL_VALUES.fullmatch(f"{bound:.7g}")):
        return None
    steps: list[int] = []
    distinct_values: set[float] = set()
    low, high = np.inf, -np.inf
    for start, block in iterate_blocks(values):
        is_bound = block[:, column] == bound
        steps = [*steps, *(start + np.flatnonzero(is_bound)[:2]).tolist()][:2]
        if len(other_values := block[~is_bound & np.isfinite(block[:, column]), column]):
            low, high = min(low, other_values.min()), max(high, other_values.max())
            if len(distinct_values) < _MIN_DISTINCT_VALUES:
                distinct_values.update(np.unique(other_values)[:_MIN_DISTINCT_VALUES].tolist())
    distance = max(low - bound, bound - high)
    is_outlier = distance > (high - low) * (0.5 if bound < 0 else 2) or bound < 0 <= low
    # A smaller value could be one level of a switched signal, or a single true peak.
    is_obvious = (is_nines and (bound < -99 or bound > 999)) or abs(bound) >= 1e20
    is_likely = (
        len(distinct_values) > 1
        if is_obvious
        else len(steps) > 1 and len(distinct_values) >= _MIN_DISTINCT_VALUES
    )
    return steps[0] if is_outlier and is_likely else None
