"""Converting dates that are stored as numbers, in blocks (rows, columns), to seconds since 1970."""

from collections.abc import Sequence

import numpy as np

from rclab_hw.arrays import Floats
from rclab_hw.data.time_index.dates import DAY_S, HOUR_S
from rclab_hw.data.time_index.timeline import is_mostly_monotonic

FIELDS = {
    "year": ("year|yr|yyyy|yy|jahr", 1, 9999),
    "quarter": ("quarter|qtr|q", 1, 4),
    "month": ("month|mon?|mm|monat", 1, 12),
    "day": ("day|dd|dy|tag", 1, 366),
    "day of year": ("doy|day.?of.?year", 1, 366),
    "week": ("week|wk", 0, 53),
    "hour": ("hour|hr|hh|stunde", 0, 24),
    "minute": ("minute|min|mn|mm", 0, 59),
    "second": ("second|sec|ss", 0, 60),
}
"""For each field of a date: the pattern of its column's name, and its lowest and highest value."""
TIME_FIELDS_S = {"hour": HOUR_S, "minute": 60, "second": 1}

_DAY_FIELDS_S = {"day": DAY_S, "day of year": DAY_S, "week": 7 * DAY_S}
_PACKED_BOUNDS = np.array([(1700, 2200), (1, 12), (1, 31), (0, 24), (0, 59), (0, 60)])


def convert_epoch(epoch_offset: float, tick_s: float, block: Floats) -> Floats:
    return np.round((block[:, 0] - epoch_offset) * tick_s, 3 if tick_s == DAY_S else 9)


def combine_fields(fields: Sequence[str], block: Floats) -> Floats:
    values = dict(zip(fields, np.nan_to_num(block).T, strict=True))
    month = values.get("month", 3 * values.get("quarter", np.ones(1)) - 2)
    day_field = next((field for field in _DAY_FIELDS_S if field in values), None)
    if day_field in ("day of year", "week"):
        month = np.ones(1)
    months = (12 * (values["year"] - 1970) + month - 1).astype("datetime64[M]")
    times_s = months.astype("datetime64[s]").astype(float) + combine_time_fields(fields, block)
    if day_field:
        times_s += (values[day_field] - 1) * _DAY_FIELDS_S[day_field]
    return np.where(np.isfinite(block).all(axis=1), times_s, np.nan)


def combine_time_fields(fields: Sequence[str], block: Floats) -> Floats:
    return np.asarray(block @ [TIME_FIELDS_S.get(field, 0) for field in fields])


def unpack_digits(digit_count: int, block: Floats) -> Floats:
    """Convert numbers such as 20220301 or 202203011200. One that is not a date gives NaN."""
    numbers = block.reshape(-1)
    fields = ["year", "month", "day", "hour", "minute", "second"][: digit_count // 2 - 1]
    values = numbers[:, None] // 100.0 ** np.arange(len(fields))[::-1]
    values[:, 1:] %= 100
    low, high = _PACKED_BOUNDS[: len(fields)].T
    is_date = ((values >= low) & (values <= high)).all(axis=1) & (numbers % 1 == 0)
    return combine_fields(fields, np.where(is_date[:, None], values, np.nan))


def unpack_time(has_seconds: bool, block: Floats) -> Floats:
    """Convert times of day such as 930 or, if `has_seconds`, 93000."""
    hhmmss = block[:, 0] * (1 if has_seconds else 100)
    return np.asarray(hhmmss // 10000 * HOUR_S + hhmmss // 100 % 100 * 60 + hhmmss % 100)


def unpack_yymmdd(block: Floats) -> Floats:
    """Convert YYMMDD numbers to seconds, with years from 1969 to 2068, as in `strptime`."""
    return unpack_digits(8, block + np.where(block < 690_000, 20e6, 19e6))


def is_yymmdd(numbers: Floats) -> bool:
    """Whether `numbers` are mostly monotonic YYMMDD dates with a median step under 99 days."""
    steps_s = np.diff(unpack_yymmdd(numbers))
    if numbers.max(initial=0) >= 1e6 or len(steps_s) < 31 or not np.isfinite(steps_s).all():
        return False
    return is_mostly_monotonic(steps_s) and bool(np.median(abs(steps_s)) < 99 * DAY_S)
