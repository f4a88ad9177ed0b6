"""Rows are sorted oldest first for any time format, and gaps and restarts are found."""

from datetime import datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from rclab_hw.data.series import SeriesFile
from rclab_hw.errors import DataError

START = datetime(2022, 3, 1)
EPOCH = datetime(1970, 1, 1)
DAY, HOUR = timedelta(days=1), timedelta(hours=1)


def make_levels(count):
    return np.round(np.sin(np.arange(count) * 1.3) * 9, 3).tolist()


def make_times(period, count, start=START):
    return [start + i * period for i in range(count)]


@pytest.fixture
def read_times(tmp_path):
    def read_times(stamps, header="date", rows=None, limit=None):
        lines = [
            f"{stamp},{v}\n" for stamp, v in zip(stamps, make_levels(len(stamps)), strict=True)
        ]
        lines = lines if rows is None else [lines[row] for row in rows]
        (tmp_path / "a.csv").write_text(f"{header},level\n" * bool(header) + "".join(lines))
        file = SeriesFile(tmp_path / "a.csv")
        return file.read(file.select_default_inputs(1), limit)

    return read_times


def get_break_steps(dataset):
    return [gap.step for gap in dataset.breaks]


def get_values(dataset):
    return dataset[:][:, 0].tolist()


def format_time(time_format, time):
    return time_format(time) if callable(time_format) else time.strftime(time_format)


DATE_FORMATS = [
    *("%Y-%m-%d", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%d.%m.%y", "%m/%d/%y", "%y-%m-%d"),
    *("%Y.%m.%d", "%Y/%m/%d", "%Y%m%d", "%d-%b-%y", "%d %B %Y", '"%b %d, %Y"', "%b-%d-%Y"),
    *('"%A, %B %d, %Y"', "%d%b%Y", "%d-%b", "%Y年%m月%d日"),
    lambda t: f"{t.month}/{t.day}/{t.year}",
    lambda t: t.strftime("%d. %b %Y").replace("Mar", "März").replace("May", "Mai"),
    lambda t: (t - EPOCH).total_seconds(),
    lambda t: int((t - EPOCH).total_seconds() * 1000),
    lambda t: (t - datetime(1899, 12, 30)).days,
]
TIME_FORMATS = [
    ("time", "%Y-%m-%dT%H:%M:%SZ"),
    ("time", "%Y-%m-%d %H:%M:%S.%f+05:30"),
    ("time", "%m/%d/%Y %I:%M:%S %p"),
    ("time", "%m/%d/%y %I:%M %p EST"),
    ("time", "%d.%m.%Y %H:%M:%S.000 GMT+0100"),
    ("time", "%a %b %d %H:%M:%S %Y"),
    ("", "%d/%m/%Y %H:%M"),
    ("", lambda t: int((t - EPOCH).total_seconds())),
    ("time", "%Y%m%dT%H%M%SZ"),
    ("time", "%Y-%m-%d_%H-%M-%S"),
    ("time", "%Y-%m-%d %I-%p"),
    ("time", "%d/%b/%Y:%H:%M:%S +0000"),
    ("span", "%d.%m.%Y %H:%M - %d.%m.%Y %H:59"),
    ("time", lambda t: pd.Timedelta(t - START)),
    ("", "%Y%m%d %H%M%S"),
    ("", "%m/%d/%Y,%I:%M:%S,%p"),
    ("MESS_DATUM", "%Y%m%d%H"),
    ("created_at", lambda t: int((t - EPOCH).total_seconds())),
    ("stamp", "%Y%m%d%H%M"),
    ("Date,Time", "%d/%m/%Y,%H:%M:%S"),
    ("Date,Time", "%d/%m/%Y,%H.%M.%S"),
    ("Time,Date", "%I:%M %p,%m/%d/%Y"),
    ("<DATE>,<TIME>", "%Y%m%d,%H:%M"),
    ("<DATE>,<TIME>", "%Y%m%d,%H%M%S"),
    ("date,hour", "%Y-%m-%d,%H"),
    ("year,month,day,hour", "%Y,%m,%d,%H"),
    ("YEAR,DOY,HR", "%Y,%j,%H"),
    ("date", lambda t: (t - datetime(1899, 12, 30)) / DAY),
]


@pytest.mark.parametrize("time_format", DATE_FORMATS)
def test_dates_are_sorted_and_gap_is_reported(read_times, time_format):
    days = make_times(DAY, 60) + make_times(DAY, 60, START + 90 * DAY)
    stamps = [format_time(time_format, day) for day in days]
    for rows in (range(120), range(119, -1, -1), np.random.default_rng(0).permutation(120)):
        dataset = read_times(stamps, rows=rows)
        assert get_values(dataset) == make_levels(120)
        assert get_break_steps(dataset) == [60]
        assert dataset.breaks[0].cause.startswith("30 days are missing after 20")
        assert dataset.breaks[0].cause.endswith("-04-29")


@pytest.mark.parametrize(("header", "time_format"), TIME_FORMATS)
def test_time_stamps_are_sorted_and_gap_is_reported(read_times, header, time_format):
    hours = make_times(HOUR, 100) + make_times(HOUR, 100, START + 110 * HOUR)
    dataset = read_times(
        [format_time(time_format, hour) for hour in hours], header, range(199, -1, -1)
    )
    assert get_values(dataset) == make_levels(200)
    assert get_break_steps(dataset) == [100]
    assert dataset.breaks[0].cause.startswith("10 hours are missing")


@pytest.mark.parametrize(
    ("header", "time_format", "period"),
    [
        *(("date", s, "MS") for s in ("%Y-%m", "%b %Y", "%b-%y", "%Y%m", "%YM%m", "%m/%Y")),
        *(("date", s, "MS") for s in ("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y")),
        ("date", "%Y-%m-%d", "ME"),
        ("year,month", "%Y,%m", "MS"),
        ("Year,Month", "%Y,%B", "MS"),
        ("year,quarter", lambda t: f"{t.year},{t.quarter}", "QS"),
        ("year,quarter", lambda t: f"{t.year},Q{t.quarter}", "QS"),
        ("period", lambda t: f"{t.year}Q{t.quarter}", "QS"),
        ("year", "%Y", "YS"),
        ("", "%Y,%m", "MS"),
        ("", "%Y,%m,%d", "D"),
        ("", "%d,%b,%Y", "D"),
        ("decimal date", lambda t: round(t.year + t.month / 12, 3), "MS"),
        ("week", "%G-W%V", "W"),
        ("week", lambda t: t.to_period("W"), "W"),
        ("span", lambda t: f"{t.isoformat()}/{(t + HOUR).isoformat()}", "h"),
        ("Year,Period", lambda t: f"{t.year},Q0{t.quarter}", "QS"),
        ("time", "%H:%M:%S", "10min"),
        ("time", "%M:%S.0", "30s"),
    ],
)
def test_gap_is_found_at_any_sample_period(read_times, header, time_format, period):
    times = pd.date_range("1960-01-01", periods=210, freq=period).delete(range(150, 160))
    dataset = read_times(
        [format_time(time_format, time) for time in times], header, range(199, -1, -1)
    )
    assert get_values(dataset) == make_levels(200)
    assert get_break_steps(dataset) == [150]


DAYS = pd.date_range("2022-03-01", periods=210, name="date")


@pytest.mark.parametrize(
    "index",
    [
        pd.period_range("1800", periods=210, freq="Y"),
        pd.period_range("1800", periods=210, freq="W"),
        pd.timedelta_range(0, periods=210, freq="10ms"),
        pd.timedelta_range(0, periods=210, freq="D"),
        pd.MultiIndex.from_product([["north"], DAYS]),
        pd.MultiIndex.from_product([range(1990, 2008), range(1, 13)], names=["year", "month"])[
            :210
        ],
    ],
)
def test_pandas_index_is_a_time_column(index):
    file = SeriesFile(pd.Series(make_levels(200), index.delete(range(150, 160)))[::-1])
    dataset = file.read(file.select_default_inputs(1))
    assert get_values(dataset) == make_levels(200)
    assert get_break_steps(dataset) == [150]


def test_index_takes_precedence_over_its_source_column():
    table = pd.DataFrame(
        {"date": DAYS.strftime("%d.%m.%y"), "level": make_levels(210)}, dtype=object
    )
    file = SeriesFile(table.set_index(DAYS)[::-1])
    assert get_values(file.read(file.find_all(np.int64(2)))) == make_levels(210)


def test_unnamed_index_does_not_replace_column_named_index():
    file = SeriesFile(pd.DataFrame({"index": make_levels(210)}, DAYS.rename(None))[::-1])
    assert get_values(file.read(file.find_all("index"))) == make_levels(210)


def test_interleaved_series_in_multiindex_are_rejected():
    file = SeriesFile(
        pd.Series(make_levels(420), pd.MultiIndex.from_product([DAYS, ["north", "south"]]))
    )
    with pytest.raises(DataError, match=r"series have the same times.*north"):
        file.read([0])


def test_masked_values_are_missing_values():
    masked = np.ma.masked_array(make_levels(50), np.arange(50) // 5 == 4)
    assert get_break_steps(SeriesFile(masked, missing="nan").read([0])) == [20]
    with pytest.raises(DataError, match="row 21"):
        SeriesFile(masked).read([0])


def test_order_and_limit_count_from_oldest_row(read_times):
    stamps = [day.date() for day in make_times(DAY, 50)]
    assert read_times(stamps).order is None
    dataset = read_times(stamps, rows=range(49, -1, -1), limit=10)
    assert (get_values(dataset), dataset.order) == (make_levels(10), range(49, 39, -1))
    rotated = read_times(stamps, rows=[*range(30, 50), *range(30)], limit=35)
    assert (get_values(rotated), get_break_steps(rotated)) == (make_levels(35), [])
    assert list(rotated.order) == [*range(20, 50), *range(5)]


def test_whole_column_determines_day_month_order(read_times):
    minutes = make_times(timedelta(minutes=5), 4000)  # The 13th is far beyond the first rows.
    for time_format in ("%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"):
        for count in (4000, 900):
            assert (
                get_break_steps(read_times([t.strftime(time_format) for t in minutes[:count]]))
                == []
            )


def test_ambiguous_dates_that_change_row_order_are_rejected(read_times):
    with pytest.raises(DataError, match="day or the month first"):
        read_times(
            ["01/02/2022", "02/01/2022", "03/07/2022", "09/03/2022", "05/12/2022", "11/11/2022"]
        )


def test_invalid_date_within_limit_is_rejected_with_row_number(read_times):
    stamps = [str(day.date()) for day in make_times(DAY, 50)]
    stamps[40] = "2022-02-30"
    with pytest.raises(DataError, match=r"row 42, column 1 \(date\) contains '2022-02-30'"):
        read_times(stamps)
    assert get_values(read_times(stamps, limit=40)) == make_levels(40)


def test_unknown_date_format_is_rejected(read_times):
    with pytest.raises(DataError, match="'9 tammikuuta 2022 klo 5' is not a date"):
        read_times([f"{day} tammikuuta 2022 klo 5" for day in range(9, 0, -1)])


def make_trading_times(hours, minutes=30):
    days = pd.bdate_range("2022-03-01", periods=30).delete(12)
    return [day + timedelta(minutes=m) for day in days for m in range(570, 60 * hours, minutes)]


RNG = np.random.default_rng(0)
BERLIN = pd.date_range("2022-03-20", "2022-11-05", freq="30min", tz="Europe/Berlin")
GAPLESS_TIMES = {
    "weekends and holidays": pd.bdate_range("2022-01-03", periods=200).delete([20, 63, 64, 65]),
    "single missing days": pd.date_range("2022-01-03", periods=99).delete([20, 50]),
    "nights": make_trading_times(16),
    "hourly without weekends": [t for t in make_times(HOUR, 900) if t.weekday() < 5],
    "daylight saving time": BERLIN.tz_localize(None),
    "daylight saving time, hourly": BERLIN[::2].tz_localize(None),
    "daylight saving time with offsets": BERLIN,
    "time zone change": [
        t.replace(tzinfo=timezone(0 * HOUR)).astimezone(timezone(-9 * HOUR * (i > 30)))
        for i, t in enumerate(make_times(HOUR, 60))
    ],
    "single missing sample": np.delete(np.arange(12_000) / 4, 5000),
    "jitter": np.arange(5000) + RNG.uniform(-0.45, 0.45, 5000),
    "events": RNG.exponential(size=5000).cumsum(),
    "rounded stamps": [f"{t:.4g}" for t in range(30_000)],
    "whole seconds": [START + timedelta(seconds=(i + 99) // 100) for i in range(3000)],
    "packets": [START + timedelta(milliseconds=i // 8 * 100 + i % 8) for i in range(800)],
    "constant time": [0] * 50,
}


@pytest.mark.parametrize("stamps", GAPLESS_TIMES.values(), ids=GAPLESS_TIMES)
def test_regular_schedules_and_jitter_have_no_breaks(read_times, stamps):
    dataset = read_times(list(stamps), "time")
    assert (dataset.breaks, dataset.order) == ((), None)


@pytest.mark.parametrize(
    "name", [n for n in GAPLESS_TIMES if n not in ("constant time", "rounded stamps")]
)
def test_gap_is_found_despite_schedules_and_jitter(read_times, name):
    stamps = list(GAPLESS_TIMES[name])
    third = len(stamps) // 3
    assert get_break_steps(read_times(stamps[:third] + stamps[2 * third :], "time")) == [third]


def test_gap_is_found_despite_repeated_time(read_times):
    dataset = read_times([0, 1, 2, 2, *range(3, 50), *range(60, 99)], "time")
    assert [(b.step, b.cause) for b in dataset.breaks] == [
        (51, "10 samples are missing after time 49")
    ]


@pytest.mark.parametrize("header", ["time", "Time (s)", "t", "time_ms", "index", ""])
def test_descending_numeric_time_is_sorted(read_times, header):
    assert get_values(read_times(np.arange(40) / 8, header, range(39, -1, -1))) == make_levels(40)


@pytest.mark.parametrize("header", ["T", "voltage", "Time to failure"])
def test_decreasing_signal_is_not_a_time_column(tmp_path, header):
    rows = [f"{40 - i},{v}\n" for i, v in enumerate(make_levels(40))]
    (tmp_path / "a.csv").write_text(f"{header},level\n" + "".join(rows))
    assert get_values(SeriesFile(tmp_path / "a.csv").read([1])) == make_levels(40)


@pytest.mark.parametrize(
    "stamps",
    [
        [*range(60), *range(40)],
        [*range(100, 160), *range(40)],
        [*range(60), *range(50, 90)],
        [*(np.arange(60) + RNG.uniform(0, 0.2, 60)), *(np.arange(40) + 3.3)],
        [day.date() for day in make_times(DAY, 60) + make_times(DAY, 40)],
        [day.date() for day in make_times(DAY, 60) + make_times(DAY, 40, START - 9 * DAY)],
    ],
)
def test_time_restart_is_a_break(read_times, stamps):
    dataset = read_times(stamps, "time")
    assert (get_values(dataset), get_break_steps(dataset)) == (make_levels(100), [60])
    assert "time goes back from" in dataset.breaks[0].cause
    reversed_dataset = read_times(stamps, "time", range(99, -1, -1))
    assert (get_values(reversed_dataset), get_break_steps(reversed_dataset)) == (
        make_levels(100),
        [60],
    )


def test_out_of_order_rows_are_sorted(read_times):
    days = make_times(DAY, 1200)
    stamps = [day.strftime("%m/%d/%Y") for day in days]
    as_text = sorted(range(1200), key=stamps.__getitem__)
    for rows in (
        as_text,
        [1, 0, *range(2, 1200)],
        [*range(9), 900, *range(9, 900), *range(901, 1200)],
    ):
        dataset = read_times(stamps, rows=rows)
        assert (get_values(dataset), get_break_steps(dataset)) == (make_levels(1200), [])


@pytest.mark.parametrize(("key", "names"), [("city", ["Oslo", "Rome"]), ("sensor_id", [7, 9, 4])])
def test_interleaved_series_are_rejected(tmp_path, key, names):
    rows = [f"{day.date()},{name},{day.day}\n" for day in make_times(DAY, 40) for name in names]
    (tmp_path / "a.csv").write_text(f"date,{key},level\n" + "".join(rows))
    with pytest.raises(DataError, match=f"series have the same times: column 2 has '{names[0]}'"):
        SeriesFile(tmp_path / "a.csv").read([2])


def test_npy_time_column_orders_rows(tmp_path):
    days = np.datetime64("2022-03-01") + np.r_[0:30, 60:90]
    np.save(tmp_path / "a.npy", np.rec.fromarrays([days, make_levels(60)], names="day,level")[::-1])
    np.save(tmp_path / "b.npy", np.c_[days.astype(float), make_levels(60)][::-1])
    for name in ("a.npy", "b.npy"):
        dataset = SeriesFile(tmp_path / name).read([1])
        assert (get_values(dataset), get_break_steps(dataset)) == (make_levels(60), [30])


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(
        st.tuples(st.integers(0, 400), st.integers(1, 30), st.booleans()), min_size=1, max_size=4
    ),
    st.sampled_from([str, lambda n: START + n * HOUR, lambda n: f"{START + n * DAY:%d/%m/%Y}"]),
)
def test_every_row_is_kept_and_time_decreases_only_at_breaks(
    tmp_path_factory, segments, time_format
):
    ticks = [
        n
        for start, count, is_ascending in segments
        for n in range(start, start + count)[:: 1 if is_ascending else -1]
    ]
    path = tmp_path_factory.mktemp("any") / "a.csv"
    path.write_text("time,row\n" + "".join(f"{time_format(n)},{i}\n" for i, n in enumerate(ticks)))
    file = SeriesFile(path)
    try:
        dataset = file.read([1])
    except DataError as error:
        # Only repeated times or ambiguous dates justify an error, and it does not count as a pass.
        if "duplicated and unsorted" in str(error):
            assert len(set(ticks)) < len(ticks)
        else:
            assert "month first" in str(error)
            assert all(int(time_format(tick).split("/")[0]) <= 12 for tick in ticks)
        reject()
    rows = [int(row) for row in get_values(dataset)]
    assert sorted(rows) == list(range(len(ticks)))
    assert rows == list(range(len(ticks)) if dataset.order is None else dataset.order)
    if 0 not in file.list_signals():
        restart_steps = np.flatnonzero(np.diff([ticks[row] for row in rows]) < 0) + 1
        assert set(restart_steps) <= set(get_break_steps(dataset))


@pytest.mark.parametrize("start", [datetime(2022, 3, 1), datetime(1999, 11, 1)])
def test_yymmdd_numbers_are_dates(read_times, start):
    days = make_times(DAY, 90, start) + make_times(DAY, 30, start + 120 * DAY)
    for rows in (range(120), range(119, -1, -1)):
        dataset = read_times([day.strftime("%y%m%d") for day in days], rows=rows)
        assert (get_values(dataset), get_break_steps(dataset)) == (make_levels(120), [90])
