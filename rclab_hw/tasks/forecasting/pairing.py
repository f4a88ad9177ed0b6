"""Pairing the rows of two files that describe the same steps, by date or by row number."""

from dataclasses import dataclass

import numpy as np

from rclab_hw.arrays import Ints
from rclab_hw.data.dataset import Break, SeriesDataset
from rclab_hw.data.time_index.dates import HOUR_S
from rclab_hw.data.time_index.timeline import GAP_PERIODS
from rclab_hw.errors import DataError
from rclab_hw.support.rows import Order
from rclab_hw.support.wording import option

_MAX_ZONE_OFFSET_S = 14 * HOUR_S


@dataclass(frozen=True)
class RowPairs:
    """For each pair, its step in the response and its step in the data. None keeps every step."""

    response_steps: Order | None
    data_steps: Order | None
    breaks: tuple[Break, ...]
    caution: str = ""


@dataclass(frozen=True)
class RowPairer:
    """Pairs a `response` with the `data` that caused it."""

    response: SeriesDataset
    data: SeriesDataset
    response_name: str
    """For messages: "states" or "targets"."""
    is_scans: bool = False
    """Scans are in order without a time column, and may stop before the data does."""

    def pair_rows(self) -> RowPairs:
        """Pair by date where the dates overlap, or else by row."""
        subjects = f"the {self.response_name} and the data"
        if self.response.dates_s is None or self.data.dates_s is None:
            return self._pair_by_row("")
        response_s, data_s = self.response.dates_s[:], self.data.dates_s[:]
        if response_s.min() > data_s.max() or data_s.min() > response_s.max():
            return self._pair_by_row(
                f"The dates of {subjects} do not overlap, so rows pair by number. "
            )
        period_s = float(np.median(np.diff(data_s))) if len(self.data) > 1 else 0
        if not period_s:
            return self._pair_by_row("Rows have duplicate dates, so they pair by number. ")
        hint = f"the two time bases differ, exclude the dates with {option('ignore')}"
        if len(self.response) == len(self.data):
            lags_s = response_s - data_s
            # A clock may drift, but only a missing row makes the lag jump.
            is_synchronized = (np.abs(np.diff(lags_s)) < period_s / 2).all()
            # A response is often timestamped up to a step after its input.
            is_close = np.abs(lags_s) <= 0.9 * period_s
            if is_close.all() or (is_synchronized and is_close[0]):
                return RowPairs(None, None, self.data.breaks)
            if is_synchronized and abs(lags_s[0]) <= _MAX_ZONE_OFFSET_S:
                raise DataError(
                    f"The dates of {subjects} start {abs(lags_s[0]):,.10g} s apart, with equal row "
                    f"counts. If {hint}. If not, trim both to their common dates."
                )
        starts = response_s.searchsorted(data_s - period_s / 4)
        stops = response_s.searchsorted(data_s + period_s / 4, "right")
        data_steps = np.flatnonzero(stops == starts + 1)
        steps = starts[data_steps]
        consecutive_count = np.count_nonzero((np.diff(steps) == 1) & (np.diff(data_steps) == 1))
        is_ordered = (np.diff(response_s) >= 0).all() and (np.diff(steps) > 0).all()
        if 2 * consecutive_count <= len(steps) or not is_ordered:
            raise DataError(
                f"The dates of {subjects} overlap, but do not match one to one. If {hint}."
            )
        return self._build_pairs(steps, data_steps, f"Rows were matched by date; if {hint}. ")

    def _pair_by_row(self, caution: str) -> RowPairs:
        response, data = self.response, self.data
        if not (
            data.schema.time_source_count and (response.schema.time_source_count or self.is_scans)
        ):
            for name, dataset in ((self.response_name, response), ("data", data)):
                if dataset.order is not None and (np.diff(dataset.order) < 0).any():
                    raise DataError(
                        f"The rows of the {name} are not oldest first, and the other file has no "
                        "time column to show its order. Add one, or sort both oldest first."
                    )
        # With a response for each remaining row, the dropped rows were never applied.
        if response.file_row_count == len(response) == len(data):
            breaks = {gap.step: gap for gap in (*response.breaks, *data.breaks)}
            return RowPairs(None, None, tuple(breaks[s] for s in sorted(breaks)), caution.strip())
        if self.is_scans and response.file_row_count < data.file_row_count:
            caution = f"The {response.file_row_count} scans pair with the first rows of the data. "
        elif response.file_row_count != data.file_row_count:
            raise DataError(
                f"There are {response.file_row_count} rows of {self.response_name} and "
                f"{data.file_row_count} of data. Trim them to the same steps, or add dates to both."
            )
        _, steps, data_steps = np.intersect1d(_rank_rows(response), _rank_rows(data), True, True)
        return self._build_pairs(steps, data_steps, caution)

    def _build_pairs(self, steps: Ints, data_steps: Ints, caution: str) -> RowPairs:
        """Keep the breaks of both files, and add one wherever several rows were unpaired."""
        gaps = np.flatnonzero(np.maximum(np.diff(steps), np.diff(data_steps)) > GAP_PERIODS) + 1
        causes = {int(step): f"rows were unpaired after step {step - 1:,}" for step in gaps}
        for paired_steps, dataset in ((steps, self.response), (data_steps, self.data)):
            causes |= {
                int(paired_steps.searchsorted(gap.step)): gap.cause for gap in dataset.breaks
            }
        breaks = tuple(
            Break(step, causes[step]) for step in sorted(causes) if 0 < step < len(steps)
        )
        if max(len(self.response), len(self.data)) > len(steps):
            caution += (
                f"{len(self.response) - len(steps):,} row(s) of {self.response_name} and "
                f"{len(self.data) - len(steps):,} of data were unpaired, and were dropped."
            )
        return RowPairs(steps, data_steps, breaks, caution.strip())


def _rank_rows(dataset: SeriesDataset) -> Ints:
    """Return each step's rank in time among the file's rows, including the dropped ones."""
    if dataset.order is None or len(dataset) == dataset.file_row_count:
        return np.arange(len(dataset))
    rows = np.asarray(dataset.order)
    ranks = rows if rows[0] <= rows[-1] else dataset.file_row_count - 1 - rows
    if (np.diff(ranks) < 0).any():
        raise DataError("Rows were dropped from an unsorted file. Sort it by time.")
    return ranks
