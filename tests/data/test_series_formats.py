"""Workbooks, WAV, LabVIEW files and directories of scans, written by other libraries or by hand."""

import wave
from datetime import datetime, timedelta

import numpy as np
import pytest
from openpyxl import Workbook
from scipy.io import wavfile

from rclab_hw.data.series import SeriesFile
from rclab_hw.errors import DataError

LEVEL = np.round(np.sin(np.arange(30) * 1.3) * 0.9, 3).tolist()


def read_dataset(path, column=()):
    file = SeriesFile(path)
    return file.read(file.find_all(column) or file.select_default_inputs(1))


def read_values(path, column=()):
    return read_dataset(path, column)[:][:, 0].tolist()


def write_workbook(path, **sheets):
    book = Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_sheet_with_titles_and_descending_dates_is_sorted(tmp_path):
    rows = [[None, datetime(2022, 3, 1) + timedelta(hours=12 * i), v] for i, v in enumerate(LEVEL)]
    header_rows = [['Gauge 7; "east"\nbank'], [], [None, "when", "level"], [None, None, "(m)"]]
    path = write_workbook(
        tmp_path / "a.xlsx", Notes=[["rate", 2], ["gain", 5]], Log=header_rows + rows[::-1]
    )
    assert read_values(path) == read_values(path, "level") == read_values(path, 3) == LEVEL


def test_invalid_cell_error_names_the_sheet_row(tmp_path):
    path = write_workbook(
        tmp_path / "a.xlsx", Log=[[], ["n", "v"], [0, 1.5], [1, "over"], [2, 1], [3, 2]]
    )
    with pytest.raises(DataError, match=r"row 4, column 2 \(v\) contains 'over'"):
        read_dataset(path)


def test_column_option_selects_the_sheet(tmp_path):
    first = [["t", "level"], *enumerate(LEVEL)]
    second = [["t", "level"], *((i, str(-v)) for i, v in enumerate(LEVEL[:20]))]
    path = write_workbook(tmp_path / "a.xlsx", May=first, June=second)
    with pytest.raises(DataError, match=r"level \(May\).*level \(June\).*`column`"):
        read_dataset(path)
    assert read_values(path, "level (May)") == LEVEL
    assert read_values(path, "level (June)") == [-v for v in LEVEL[:20]]
    with pytest.raises(DataError, match="multiple sheets"):
        read_dataset(path, [2, 4])


def test_text_file_with_xls_suffix_is_read_as_text(tmp_path):
    (tmp_path / "a.xls").write_text("level\n" + "\n".join(map(str, LEVEL)))
    assert read_values(tmp_path / "a.xls") == LEVEL


@pytest.mark.parametrize("width", [1, 2, 3, 4])
@pytest.mark.parametrize("channels", [1, 2])
def test_wav_full_scale_is_one_at_any_bit_depth(tmp_path, width, channels):
    full_scale = 1 << (8 * width - 1)
    counts = [round(v * full_scale * sign) for v in LEVEL for sign in (1, -1)[:channels]]
    with wave.open(str(tmp_path / "a.WAV"), "wb") as file:
        file.setparams((channels, width, 8000, 0, "NONE", ""))
        for count in counts:
            is_signed = width > 1
            sample = count if is_signed else count + 128
            file.writeframes(sample.to_bytes(width, "little", signed=is_signed))
    actual = read_values(tmp_path / "a.WAV", "right" if channels == 2 else ())
    assert actual == [count / full_scale for count in counts[channels - 1 :: channels]]


def test_float_wav_is_not_scaled(tmp_path):
    wavfile.write(tmp_path / "a.wav", 8000, np.array(LEVEL))
    assert read_values(tmp_path / "a.wav") == LEVEL


def make_lvm_text(starts_s, has_times):
    text = "LabVIEW Measurement\t\nWriter_Version\t2\nTime\t10:00:00.5\n***End_of_Header***\t\n"
    for segment, start_s in enumerate(starts_s):
        text += f"\t\nChannels\t2\t\t\nSamples\t10\t10\t\nX0\t{start_s}\t{start_s}\t\n"
        text += "Delta_X\t0.5\t0.5\t\n***End_of_Header***\t\t\t\nX_Value\tlevel\tdrive\tComment\n"
        for i, value in enumerate(LEVEL[10 * segment : 10 * segment + 10]):
            time = start_s + i / 2 if has_times else ""
            text += f"{time}\t{value}\t2.000" + "\tvalve 2 open" * (i == 3) + "\n"
    return text


@pytest.mark.parametrize("has_times", [True, False])
@pytest.mark.parametrize(
    "convert_text",
    [
        lambda text: text,
        lambda text: text.replace(".", ",").replace("\n", "\r\n"),
        lambda text: text.replace("\t", ",").replace("Writer_Version,2", "Separator,Comma"),
    ],
)
def test_labview_segments_are_joined_unless_time_restarts(tmp_path, has_times, convert_text):
    (path := tmp_path / "a.lvm").write_bytes(
        convert_text(make_lvm_text([0.0, 5.0, 0.0], has_times)).encode()
    )
    assert SeriesFile(path).list_signals() == [1, 2]
    assert read_values(path, "level") == LEVEL
    assert [restart.step for restart in read_dataset(path, "level").breaks] == [20]


def test_each_scan_file_is_one_step(tmp_path):
    for step, value in enumerate(LEVEL, 1):
        rows = [f"{hertz},{value * hertz!r}\n" for hertz in (1, 2, 4)]
        (tmp_path / f"scan_{step}.txt").write_text("frequency,response\n" + "".join(rows))
    for name in ("README.txt", "._scan_1.txt", "setup_2.png"):
        (tmp_path / name).write_text("not a scan")
    file = SeriesFile(tmp_path)
    assert file.names == ["response_1", "response_2", "response_3"]
    assert file.read(file.list_signals())[:].tolist() == np.outer(LEVEL, [1, 2, 4]).tolist()

    (tmp_path / "scan_7.txt").write_text("frequency,response\n1,0.5\n2,0.7\n")
    with pytest.raises(DataError, match=r"scan_7.txt has 2 × 2 numbers, and scan_1.txt has 3 × 2"):
        SeriesFile(tmp_path)


def test_scan_response_is_never_a_time_column(tmp_path):
    for step in range(20):
        (tmp_path / f"{step}.csv").write_text(f"{20 - step}\n{LEVEL[step]}\n")
    file = SeriesFile(tmp_path)
    assert file.list_signals() == [0, 1]
    assert file.read([1])[:][:, 0].tolist() == LEVEL[:20]
