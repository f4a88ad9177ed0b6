"""Series as spreadsheets, oscilloscopes, numpy and MATLAB save them."""

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from rclab_hw.data.series import SeriesFile
from rclab_hw.errors import DataError

VALUES = [1.5, -0.25, 1234.5, 3.0, 0.002]
CLEAN = "time,volts\n0,1.5\n1,-0.25\n2,1234.5\n3,3\n4,2e-3\n"
BODY = CLEAN.partition("\n")[2]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SINGLE_COLUMN = "1.5\n-0.25\n1234.5\n3\n2e-3\n"


def make_dated_text(date_format):
    return "day,volts\n" + "".join(
        f"{date_format.format(i + 1)},{v}\n" for i, v in enumerate(VALUES)
    )


VALID_TEXTS = {
    "clean": CLEAN,
    "no header": BODY,
    "no final newline": CLEAN.strip(),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "decimal commas": GERMAN,
    "thousands": GERMAN.replace("1234", "1.234"),
    "quoted thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "quoted decimal commas": '"' + GERMAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "aligned": CLEAN.replace(",", "   "),
    "spaces and decimal commas": GERMAN.replace(";", " "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "titles": "Run 7, bench 2\n2024-05-01\n\n" + CLEAN,
    "units": "time,volts\ns,V\n" + BODY,
    "settings": "Model,DSO1004\nPoints,5\nInterval,1.0\n\ntime,volts\n(s),(V)\n" + BODY,
    "comments": "# time,volts\n" + BODY + "# end\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": "time,volts\n" + BODY.replace("\n", ",\n"),
    "empty rows": CLEAN.replace("\n2", "\n\n,\n2") + "\n\n",
    "all at once": "\ufeffTitle;;\r\n;;\r\ntime;volts;\r\ns;V;\r\n"
    + GERMAN.partition("\n")[2].replace("\n", ";\r\n;;\r\n"),
    "Campbell": "TOA5,CR1000\ntime,volts\nTS,Deg C\n,Avg\n" + BODY,
    "Rigol": "X,volts,Start,Increment,\nSequence,Volt,-6e-3,1e-5\n" + BODY.replace("\n", ",\n"),
    "ISO dates": make_dated_text("2024-01-0{} 12:00"),
    "dotted dates": make_dated_text("0{}.01.2024"),
    "pandas index": ",volts\n" + BODY,
    "one column": SINGLE_COLUMN + "\n",
    "one named column": "Voltage (V)\n" + SINGLE_COLUMN,
    "one column of decimal commas": "volts\n" + SINGLE_COLUMN.replace(".", ","),
    "money": 'n,volts\n0,$1.50\n1,($0.25)\n2,"$1,234.50"\n3,$3\n4,$0.002\n',
    "euros": "n;volts\n0;1,5 €\n1;0,25- €\n2;1.234,5 €\n3;3 €\n4;0,002 €\n",
    "per cent": "n,volts\n" + BODY.replace("\n", "%\n"),
    "typeset minus": CLEAN.replace("-0", "\N{MINUS SIGN}0"),
}
INVALID_TEXTS = {
    "gap": (CLEAN.replace("-0.25", ""), r"row 3, column 2 \(volts\) is empty"),
    "short row": (CLEAN.replace(",-0.25", ""), r"row 3, column 2 \(volts\) is empty"),
    "gap in the first row": (make_dated_text("2024-01-0{}").replace("1.5", ""), "row 2, column 2"),
    "NaN": (CLEAN.replace("1234.5", "NaN"), "row 4, column 2 .* 'NaN'"),
    "NaN first": ("nan\n" + SINGLE_COLUMN, "row 1, column 1 contains 'nan'"),
    "text in the first row": (CLEAN.replace("1.5", "over"), "row 2, column 2 .* 'over'"),
    "text in one column": (
        SINGLE_COLUMN.replace("-0.25", "over"),
        "row 2, column 1 contains 'over'",
    ),
    "empty row in one column": (SINGLE_COLUMN.replace("\n3", "\n\n3"), "row 4, column 1 is empty"),
    "late gap": (SINGLE_COLUMN * 3000 + "\n" + SINGLE_COLUMN, "row 15001, column 1 is empty"),
    "total": (CLEAN + "Total,1238.752\n", "row 7, column 1 .* 'Total'"),
    "unquoted thousands": (
        CLEAN.replace("1234", "1,234"),
        "row 4, column 3 exceeds the column count",
    ),
    "mixed marks": (GERMAN.replace("1234,5", "1234.5"), "row 4, column 2"),
    "one number or two": ("1,5\n2,25\n3,75\n", "one number or two.*`decimal="),
    "decimals or thousands": ("n\tv\n0\t987\n1\t1.234\n2\t1.100\n", "1.234 .*`decimal="),
    "two signals": ("a,b\n1.5,2\n-1,7\n3,0.5\n", r"1 \(a\), 2 \(b\).*`column`"),
    "empty": ("", "no column of plain numbers"),
    "binary": ("\x01\x02\x00\x00", "not text"),
}


def read_values(path, column=(), **options):
    file = SeriesFile(path, **options)
    return file.read(file.find_all(column) or file.select_default_inputs(1))[:][:, 0].tolist()


@pytest.fixture
def write_csv(tmp_path):
    def write_text(text):
        (tmp_path / "data.csv").write_bytes(text.encode())
        return tmp_path / "data.csv"

    return write_text


@pytest.mark.parametrize("text", VALID_TEXTS.values(), ids=VALID_TEXTS)
def test_all_dialects_parse_to_equal_values(write_csv, text):
    assert read_values(write_csv(text)) == VALUES
    if "volts" in text:
        assert read_values(write_csv(text), "volts") == VALUES
        assert "volts" in SeriesFile(write_csv(text)).names


@pytest.mark.parametrize(("text", "message"), INVALID_TEXTS.values(), ids=INVALID_TEXTS)
def test_invalid_text_error_names_the_cause(write_csv, text, message):
    with pytest.raises(DataError, match=message):
        read_values(write_csv(text))


def test_integers_beyond_64_bits_keep_their_magnitude(write_csv):
    assert read_values(write_csv(f"v\n5\n{10**25}\n-7\n"), missing="none") == [5, 1e25, -7]


def test_decimal_option_resolves_ambiguous_commas(write_csv):
    path = write_csv("1,5\n2,25\n3,75\n")
    assert read_values(path, decimal=",") == [1.5, 2.25, 3.75]
    assert read_values(path, 2, decimal=".") == [5, 25, 75]


def test_column_is_selected_by_name_or_number(write_csv):
    path = write_csv("t,CH1 (V),CH2 (V),note\n0,1.5,7,ok\n1,2,,ok\n2,0,9,\n")
    for column in (2, "2", "CH1 (V)", "ch1"):
        assert read_values(path, column) == [1.5, 2, 0]
    with pytest.raises(DataError, match=r"no column CH3.*3 \(CH2 \(V\)\)"):
        read_values(path, "CH3")


def test_limit_counts_samples_and_skips_later_rows(write_csv):
    file = SeriesFile(write_csv(VALID_TEXTS["empty rows"] + "5,\n"))
    assert file.read([1], limit=4)[:][:, 0].tolist() == VALUES[:4]


def test_npy_and_mat_arrays_are_read_or_rejected(tmp_path):
    time, values = np.arange(20.0), np.tile(VALUES, 4)
    for array in (values, values[None], np.c_[time, values], np.array([time, values])):
        np.save(tmp_path / "a.npy", array)
        assert read_values(tmp_path / "a.npy") == values.tolist()
    savemat(tmp_path / "a.mat", {"t": time, "volts": values, "rate": 5, "note": "text"})
    with h5py.File(tmp_path / "b.mat", "w", userblock_size=512) as file:
        file.update(t=time[None], volts=values[None])
    for name in ("a.mat", "b.mat"):
        assert (
            read_values(tmp_path / name) == read_values(tmp_path / name, "volts") == values.tolist()
        )

    np.save(tmp_path / "a.npy", np.c_[time, np.where(time == 6, np.nan, values)])
    with pytest.raises(DataError, match="row 7, column 2 is nan"):
        read_values(tmp_path / "a.npy")
    np.save(tmp_path / "a.npy", np.array([print], object))
    with pytest.raises(DataError):
        read_values(tmp_path / "a.npy")


@given(
    st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=30),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ","), (" ", ".")]),
    st.sampled_from(["", "A title\n", "\ufeff"]),
)
def test_floats_round_trip_in_any_dialect(tmp_path_factory, values, marks, start):
    delimiter, decimal = marks
    rows = [f"{i}{delimiter}" + f"{v:.17e}".replace(".", decimal) for i, v in enumerate(values)]
    path = tmp_path_factory.mktemp("any") / "data.txt"
    path.write_text(f"{start}n{delimiter}v\n" + "\n".join(rows), "utf-8")
    assert read_values(path, "v") == values


@given(st.text('0123456789,;.\t \n\n"e-#a', max_size=60))
def test_random_text_returns_finite_values_or_raises_data_error(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("any") / "data.txt"
    path.write_text(text)
    try:
        assert np.isfinite(read_values(path)).all()
    except DataError as error:
        assert "data.txt" in str(error)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("name", ["Höhe", "T (°C)", "µV", "Größe €", "año – é"])
def test_names_are_decoded_in_any_supported_encoding(tmp_path, encoding, name):
    (path := tmp_path / "a.csv").write_bytes(CLEAN.replace("volts", name).encode(encoding))
    assert SeriesFile(path).names == ["time", name]
    assert read_values(path, name) == VALUES


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_non_ascii_bytes_at_or_past_the_sample_end_are_decoded(tmp_path, encoding):
    path = tmp_path / "a.csv"
    path.write_bytes(("v,note\n" + "1.5,ok\n" * 20_000 + "2.5,gelöscht\n").encode(encoding))
    assert read_values(path, "v") == [1.5] * 20_000 + [2.5]
    for padding in ("", " "):
        path.write_bytes((f"Höhe,x{padding}\n" + f"1.5,{'ö' * 999} \n" * 70).encode(encoding))
        assert read_values(path, "Höhe") == [1.5] * 70


def test_duplicate_names_are_disambiguated(write_csv):
    file = SeriesFile(write_csv("t,V,V\n0,1,7\n1,3,8\n2,2,6\n"))
    assert file.names == ["t", "V (1)", "V (2)"]
    assert file.match_names(["V (1)"]) == file.find_all("V (1)") == [1]
    assert file.match_names(["V (2)"]) == file.find_all("v (2)") == [2]
    assert file.match_names(["V", "V"]) == [1, 2]
    for search_column in (lambda: file.find_column("V"), lambda: file.match_names(["V"])):
        with pytest.raises(DataError, match=r"'V \(1\)' or 'V \(2\)'"):
            search_column()
    assert len(set(SeriesFile(write_csv("V,V,V (1)\n1,2,3\n")).names)) == 3


def test_stored_name_with_replacement_character_is_matched(write_csv):
    file = SeriesFile(write_csv("Höhe,Wärme\n1,7\n3,8\n2,6\n"))
    assert file.match_names(["W\ufffdrme"]) == [1]
    assert file.match_names(["Druck"]) is None


def test_number_that_is_also_a_column_name_is_ambiguous(write_csv):
    file = SeriesFile(write_csv("x-axis,1,2\nsecond,Volt,Volt\n0,5,2\n1,7,1\n2,6,3\n"))
    with pytest.raises(DataError, match=r"'#2' for the number, or name:2"):
        file.find_column("2")
    assert file.find_all(["#2", 2, "name:2", "1", "3"]) == [1, 1, 2, 1, 2]


@pytest.mark.parametrize(
    ("header", "name"),
    [
        ("# Readings taken daily\n#   gauge water\n# year id level m\n", "column 3"),
        ("# Lake Huron Levels\n# year id level m\n", "column 3"),
        ("# Readings taken daily\n", "column 3"),
        ("# Readings taken daily\n# year id level\n# ----\n", "level"),
        ("year id level\n(a) (m)\n", "level"),
    ],
)
def test_prose_comment_is_not_a_header(write_csv, header, name):
    assert SeriesFile(write_csv(header + "1900 7 5.5\n1901 7 2.5\n")).names[2] == name


def test_non_numeric_columns_are_listed(write_csv, tmp_path):
    text = "day,empty,a,\n2024-01-01,nan,1,\n2024-01-02,nan,3,\n2024-01-03,nan,2,\n"
    assert SeriesFile(write_csv(text)).list_non_numeric() == [1]
    np.save(tmp_path / "a.npy", np.c_[VALUES * 4, [np.nan] * 20])
    assert SeriesFile(tmp_path / "a.npy").list_non_numeric() == [1]


@pytest.mark.parametrize("unit", ["mbar", "degrees", "degree_C", "percent", "millivolts"])
def test_spelled_out_unit_is_not_the_column_name(tmp_path, unit):
    (tmp_path / "a.csv").write_text(f"time,probe\ns,{unit}\n0,1.5\n1,2.5\n2,0.5\n")
    assert SeriesFile(tmp_path / "a.csv").names == ["time", "probe"]


@pytest.mark.parametrize(
    ("header", "names", "second"),
    [
        ("t,V,V\ns,mV,kV", ["t", "V (mV)", "V (kV)"], "V (2)"),
        ("rig,left,right\ntime,level,level", ["time", "left", "right"], "level (2)"),
        ("time,east,west\ns,V,V\n[Data],,", ["time", "east", "west"], "west"),
    ],
)
def test_unit_and_comment_rows_do_not_replace_column_names(tmp_path, header, names, second):
    (tmp_path / "a.csv").write_text(f"{header}\n0,1.5,3.5\n1,2.5,0.5\n2,0.5,1.5\n")
    file = SeriesFile(tmp_path / "a.csv")
    assert (file.names, file.find_column(second)) == (names, 2)


def make_prices(*tickers):
    """As yfinance gives them, newest first. Each ticker's Close is VALUES times its position."""
    columns = {
        (price, ticker): np.multiply(VALUES, factor) + (price != "Close")
        for price in ("Close", "High")
        for factor, ticker in enumerate(tickers, 1)
    }
    table = pd.DataFrame(columns, pd.date_range("2024-01-01", periods=5, name="Date"))
    return table.rename_axis(columns=["Price", "Ticker"])[::-1]


@pytest.mark.parametrize("is_file", [True, False])
@pytest.mark.parametrize("ticker", ["AAPL", "GE", "7203.T"])
def test_multi_level_header_names_each_column(tmp_path, is_file, ticker):
    one, two = make_prices(ticker), make_prices("MMM", ticker)
    tables = [one, one.swaplevel(axis=1), two, two.swaplevel(axis=1)]
    for i, table in enumerate(tables if is_file else ()):
        tables[i] = tmp_path / f"{i}.csv"
        table.to_csv(tables[i])
    one, swapped, two, by_ticker = tables
    for table in (one, swapped):
        assert sorted(SeriesFile(table).names) == ["Close", "Date", "High"]
        assert read_values(table, "Close") == VALUES
    doubled = [2 * value for value in VALUES]
    assert (
        read_values(two, f"Close ({ticker})")
        == read_values(by_ticker, f"{ticker} (Close)")
        == doubled
    )
    with pytest.raises(DataError, match=rf"Use 'Close \(MMM\)' or 'Close \({ticker}\)'"):
        read_values(two, "Close")
    file = SeriesFile(one)
    assert file.match_names([f"Close ({ticker})"]) == file.find_all("Close")
