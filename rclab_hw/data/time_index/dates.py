"""Parsing dates and times of day, in common formats, into seconds since 1970."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from rclab_hw.arrays import Floats

HOUR_S, DAY_S = 3600, 86400

TIME_ONLY = "time only"
"""The format of times that count on past midnight, since nothing else gives the date."""
TIME_OF_DAY = "time of day"
_ISO = "ISO8601"
# Each is tried on the result of _normalize_date.
_FORMATS = (
    *("%Y %m %d", "%m %d %Y", "%d %m %Y", "%m %d %y", "%d %m %y", "%y %m %d", "%Y%m%d"),
    *("%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y", "%y %b %d", "%G w %V %u"),
    *("%Y %m", "%m %Y", "%b %Y", "%Y %b", "%b %y", "%y %b", "%b %d", "%d %b", "%m %d", "%d %m"),
)
_MONTHS = {
    "jan": "jan|jän|ene|gen", "feb": "feb|f[eé]v", "mar": "m[aä]r|mrz|mrt", "apr": "a[pvb]r",
    "may": "ma[yig]|mei", "jun": "jun|juin|giu", "jul": "jul|juil|lug", "aug": "aug|ao[uû]|ago",
    "sep": "se[pt]", "oct": "o[cktu]t", "nov": "nov", "dec": "d[eéi]c|dez",
}  # fmt: skip
_TIME = re.compile(
    r"(?:T|_|\b)(?!\d{4}:\d\d:\d\d:)(?:(?P<days>\d+) days?,? )?"
    r"(?P<h>\d+):(?P<m>\d\d?)(?::(?P<s>\d+))?(?:[.,:](?P<fraction>\d+))?"
    r"\s*(?:(?P<half>[AaPp])\.?\s?[Mm]\b\.?)?\s*(?:Z|[A-Z]{2,4}T|UTC|[A-Z]T)?"
    r"\s*(?:(?P<sign>[-+])(?P<zone_h>\d\d?):?(?P<zone_m>\d\d)?\b)?"
)
_ISO_SPAN = re.compile(r"(\d{4}-\d\d-\d\d[^/]*)/\d{4}-")
# Other ways to write a time, and the form of each that _TIME matches.
_TIME_REWRITES = (
    (r"^(\d{8})[T_ -]?(\d\d)(\d\d)(\d\d)?(?!\d)", r"\1 \2:\3:0\4"),  # 20220301T143015
    (r"(?<=\d)[T_ ]+(\d\d?)[-._h](\d\d)(?:[-._](\d\d))?(?=Z?$|\.\d+$)", r" \1:\2:0\3"),  # 14.30.15
    (r"\b(\d\d?)[ -]?([AaPp][Mm])\b", r"\1:00 \2"),  # 2 PM
)
_BLOCK_ROWS = 1 << 14
_CENTURY_S = 36525 * DAY_S
_YEAR_2040_S = 2208988800


def detect_formats(stamps: Sequence[str]) -> list[str]:
    """Return the formats that match the most stamps, provided that they match over half."""
    stamps = [stamp for stamp in stamps if stamp]
    if 2 * sum(bool(re.search(r"\d", stamp)) for stamp in stamps) <= len(stamps):
        return []
    if 2 * sum(bool(_TIME.fullmatch(stamp)) for stamp in stamps) > len(stamps):
        return [TIME_ONLY]
    is_iso = all(re.match(r"\d{4}-\d\d-\d\d", stamp) for stamp in stamps)
    if is_iso and np.isfinite(_parse_dates(stamps, _ISO)).all():
        return [_ISO]
    dates = sorted({_normalize_date(_split_stamp(stamp)[0]) for stamp in stamps})
    match_counts = {
        date_format: int(np.isfinite(_parse_dates(dates, date_format)).sum())
        for date_format in _FORMATS
    }
    best_count = max(match_counts.values())
    return [
        date_format
        for date_format in _FORMATS
        if match_counts[date_format] == best_count and 2 * best_count > len(dates)
    ]


def parse_stamps(stamps: Iterable[str], formats: Sequence[str]) -> Iterator[Floats]:
    """Yield blocks (stamps, formats) of seconds, with NaN where a format does not match."""
    stamps, previous_s = iter(stamps), np.full(len(formats), np.nan)
    while block := list(islice(stamps, _BLOCK_ROWS)):
        if list(formats) == [_ISO]:
            yield _parse_dates(block, _ISO)[:, None]
            continue
        dates, times_s = zip(*map(_split_stamp, block), strict=True)
        distinct_dates, date_indices = np.unique(dates, return_inverse=True)
        words = [_normalize_date(date) for date in distinct_dates.tolist()]
        stamps_s = np.stack(
            [_parse_dates(words, date_format)[date_indices] + times_s for date_format in formats],
            axis=1,
        )
        for i, date_format in enumerate(formats):
            is_valid = np.isfinite(stamps_s[:, i])
            if is_valid.any() and (cycle_s := _get_cycle_s(date_format, block[0])):
                first_time_s = stamps_s[is_valid, i][0]
                if np.isnan(previous_s[i]):
                    previous_s[i] = first_time_s - _CENTURY_S * (first_time_s >= _YEAR_2040_S)
                stamps_s[is_valid, i] = np.unwrap(
                    [previous_s[i], *stamps_s[is_valid, i]], period=cycle_s
                )[1:]
                previous_s[i] = stamps_s[is_valid, i][-1]
        yield stamps_s


def has_year(date_format: str) -> bool:
    """Whether stamps of this format include the year. Other columns date a TIME_OF_DAY."""
    return date_format in (_ISO, TIME_OF_DAY) or bool(re.search("%[YyG]", date_format))


def _get_cycle_s(date_format: str, example: str) -> int | None:
    """Return the wrap-around period of stamps that omit the century, year, day or hour."""
    if date_format == TIME_ONLY and "day" in example:
        return None
    if date_format == TIME_ONLY:
        return HOUR_S if re.fullmatch(r"\d+:\d+[.,]\d+", example) else DAY_S
    if "%y" in date_format:
        return _CENTURY_S
    return None if has_year(date_format) else 366 * DAY_S


def _split_stamp(stamp: str) -> tuple[str, float]:
    """Return the date, and the seconds since its midnight, in UTC if the stamp has an offset."""
    if " - " in stamp and ":" in (start := stamp.partition(" - ")[0]):
        stamp = start  # An interval is indexed by its start.
    if "/" in stamp and (span := _ISO_SPAN.match(stamp)):
        stamp = span[1]
    if ":" not in stamp and len(stamp) > len("2022-03-01"):
        for pattern, replacement in _TIME_REWRITES:
            stamp = re.sub(pattern, replacement, stamp) if ":" not in stamp else stamp
    if not (time := _TIME.search(stamp)):
        return stamp, 0.0
    days, h, m, s, fraction, meridiem, sign, zone_h, zone_m = time.groups()
    if fraction and not s:  # As in 59:58.5.
        h, m, s = "0", h, m
    hours = int(h) % 12 + 12 * (meridiem in "Pp") if meridiem else int(h)
    total_s = hours * HOUR_S + int(m) * 60 + float(f"{s or 0}.{fraction or 0}")
    if days:
        total_s += int(days) * DAY_S
    if sign:
        total_s -= int(f"{sign}1") * (int(zone_h) * HOUR_S + int(zone_m or 0) * 60)
    return f"{stamp[: time.start()]} {stamp[time.end() :]}", total_s


def _normalize_date(date: str) -> str:
    """Return a date's numbers and English month, separated by spaces, without the weekday."""
    date = date.lower().strip()
    if quarter := re.fullmatch(r"(\d{4})\W*q0?([1-4])|q0?([1-4])\W*(\d{4})", date):
        return f"{quarter[1] or quarter[4]} {3 * int(quarter[2] or quarter[3]) - 2}"
    if week := re.fullmatch(r"(\d{4})\W*w(\d\d?)", date):
        return f"{week[1]} w {week[2]} 1"
    words: list[str] = []
    for word in re.findall(r"\d+|[^\W\d]+", date):
        months = [month for month, starts in _MONTHS.items() if re.match(starts, word)]
        words += [word] if word.isdecimal() else months
    return " ".join(words)


def _parse_dates(texts: Sequence[str], date_format: str) -> Floats:
    if date_format in (TIME_ONLY, TIME_OF_DAY):
        return np.where([bool(text) for text in texts], np.nan, 0.0)
    import pandas as pd

    if not has_year(date_format):  # A leap year has every day.
        texts, date_format = [f"{text} 2000" for text in texts], f"{date_format} %Y"
    timestamps = pd.to_datetime(list(texts), format=date_format, errors="coerce", utc=True)
    since_1970 = timestamps.tz_localize(None).to_numpy() - np.datetime64(0, "s")
    return np.asarray(since_1970 / np.timedelta64(1, "s"))
