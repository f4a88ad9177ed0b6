"""Files as instruments and other libraries write them."""

import json
import sys
from datetime import timedelta

import h5py
import nptdms
import numpy as np
import pandas as pd
import pytest
import sigmf
from openpyxl import Workbook
from scipy.io import savemat

import rclab_hw
from rclab_hw.data.series import SeriesFile
from rclab_hw.errors import DataError

RNG = np.random.default_rng(0)
IQ = (RNG.normal(size=400) + 1j * RNG.normal(size=400)).astype(np.complex64) / 4
I_AND_Q = np.c_[IQ.real, IQ.imag].tolist()
LEVEL = np.sin(np.arange(200) / 5).round(3)


def read_signals(path, column=(), **options):
    file = SeriesFile(path, **options)
    return file.read(file.find_all(column) or file.list_signals())


def write_mat_73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["capture/iq"] = np.rec.fromarrays([IQ.real[None], IQ.imag[None]], names="real,imag")


def write_sigmf(path):
    IQ.tofile(path.with_suffix(".sigmf-data"))
    info = {"core:datatype": "cf32_le", "core:sample_rate": 2e6}
    recording = sigmf.SigMFFile(data_file=path.with_suffix(".sigmf-data"), global_info=info)
    recording.add_capture(0)
    recording.tofile(path)


IQ_WRITERS = {
    "a.npy": lambda path: np.save(path, IQ),
    "a.mat": lambda path: savemat(path, {"iq": IQ, "rate": 5}),
    "struct.mat": lambda path: savemat(path, {"capture": {"iq": IQ, "note": "text"}}),
    "v73.mat": write_mat_73,
    "a.sigmf-meta": write_sigmf,
}


@pytest.mark.parametrize("name", IQ_WRITERS)
def test_complex_samples_become_i_and_q(tmp_path, name):
    IQ_WRITERS[name](tmp_path / name)
    dataset = read_signals(tmp_path / name)
    assert dataset[:].tolist() == I_AND_Q
    assert [name[-1] for name in dataset.schema.inputs] == ["I", "Q"]


def test_sigmf_sample_period_is_read_from_metadata(tmp_path):
    write_sigmf(tmp_path / "a.sigmf-meta")
    assert read_signals(tmp_path / "a.sigmf-data").schema.sample_period.value == 0.5e-6


@pytest.mark.parametrize("column", ["u", "data.u"])
def test_struct_field_is_a_column(tmp_path, column):
    savemat(tmp_path / "a.mat", {"data": {"u": LEVEL, "y": -LEVEL, "settings": {"gain": 2}}})
    dataset = read_signals(tmp_path / "a.mat", column)
    assert (dataset[:][:, 0].tolist(), dataset.schema.inputs) == (LEVEL.tolist(), ("data.u",))


def test_tdms_gives_values_unit_and_sample_period(tmp_path):
    properties = {"wf_increment": 0.002, "unit_string": "Volts"}
    with nptdms.TdmsWriter(tmp_path / "a.tdms") as writer:
        for segment in np.split(LEVEL, 2):
            writer.write_segment([nptdms.ChannelObject("Rig", "Probe", segment, properties)])
    dataset = read_signals(tmp_path / "a.tdms", "Probe")
    assert dataset[:][:, 0].tolist() == LEVEL.tolist()
    assert (dataset.schema.units, dataset.schema.sample_period.value) == ({"Rig.Probe": "V"}, 0.002)


def test_parquet_is_read_like_its_dataframe(tmp_path):
    table = pd.DataFrame({"level": LEVEL}, pd.date_range("2024", periods=200, freq="h"))
    table[::-1].to_parquet(tmp_path / "a.parquet")
    dataset = read_signals(tmp_path / "a.parquet")
    assert (dataset[:][:, 0].tolist(), dataset.schema.sample_period.value) == (LEVEL.tolist(), 3600)


def test_missing_optional_dependency_error_names_the_extra(tmp_path, monkeypatch):
    (tmp_path / "a.tdms").write_bytes(b"TDSm")
    monkeypatch.setitem(sys.modules, "nptdms", None)
    with pytest.raises(DataError, match=r"requires nptdms.*\[formats\]"):
        SeriesFile(tmp_path / "a.tdms")


def test_unsupported_binary_format_lists_the_supported_ones(tmp_path):
    (tmp_path / "a.wfm").write_bytes(IQ.tobytes())
    with pytest.raises(DataError, match=r"Excel, ODS, WAV, \.npy, .*TDMS, SigMF or Parquet"):
        SeriesFile(tmp_path / "a.wfm")


def test_targets_are_loaded_from_a_second_file(rclab, tmp_path):
    for split, samples in (("train", IQ[:300]), ("test", IQ[::-1])):
        for name, values in (("in", samples), ("out", (0.5 + 0.25j) * samples)):
            table = pd.DataFrame({"I": values.real, "Q": values.imag})
            table.to_csv(tmp_path / f"{split}_{name}.csv", index=False)
    rclab("design", "ring", "--inputs", 2, "--nodes", 8, "-o", "ring.json")
    data = ("--device", "mock://", "--data", "train_in.csv", "--target-data", "train_out.csv")
    rclab("acquire", "ring.json", *data, "-o", "run.h5")
    report = json.loads(rclab("train", "run.h5", "-o", "model.h5", "--json").stdout)
    assert (report["schema"]["targets"], report["nmse"] < 1e-6) == (["target_I", "target_Q"], True)
    test_data = [argument.replace("train", "test") for argument in data]
    assert json.loads(rclab("predict", "model.h5", *test_data, "--json").stdout)["nmse"] < 1e-6
    overwrite = ("-o", "test_out.csv", "--force")
    assert (
        "also an input"
        in rclab("predict", "model.h5", *test_data, *overwrite, succeeds=False).stderr
    )


def test_target_file_requires_matching_dates_or_equal_length():
    design, dates = rclab_hw.design("ring"), pd.date_range("2024", periods=200)
    inputs, targets = pd.Series(LEVEL, dates, name="u"), pd.Series(2 * LEVEL, dates, name="y")
    columns = rclab_hw.load_stimulus(design, inputs, target_data=targets[20:][::-1]).columns
    assert columns["targets"][:].tolist() == (2 * columns["known"][:]).tolist()
    assert len(columns["targets"]) == 180
    with pytest.raises(DataError, match="180 rows of targets and 200 of data"):
        rclab_hw.load_stimulus(design, LEVEL, target_data=LEVEL[20:])


ROWS = "".join(f"{step}\t{value}\n" for step, value in enumerate(LEVEL))
TEXTS = {
    "stray NULs": (f"Time\tProbe\n\0s\t( mV )\n\0{ROWS}", "Probe", {"Probe": "mV", "Time": "s"}),
    "settings rows": (
        f'MIN=0\t-1\nDEC=1\t3\nDEF="Time" t / s\t"Path" s / m\n{ROWS}',
        "Path",
        {"Path s / m": "m", 'DEF="Time" t / s': "s"},
    ),
    "line break in header": (f'n\t"Level\n(m)"\n{ROWS}', "Level", {"Level (m)": "m"}),
}


@pytest.mark.parametrize(("text", "column", "units"), TEXTS.values(), ids=TEXTS)
def test_logger_text_is_parsed_to_numeric_values(tmp_path, text, column, units):
    (tmp_path / "a.txt").write_text(text)
    dataset = read_signals(tmp_path / "a.txt", column)
    assert (dataset[:][:, 0].tolist(), dataset.schema.units) == (LEVEL.tolist(), units)


@pytest.mark.parametrize("cell", ["∞", "-∞", "Infinity"])
def test_over_range_samples_are_missing(tmp_path, cell):
    cells = [cell if 100 <= step < 104 else value for step, value in enumerate(LEVEL)]
    (tmp_path / "a.csv").write_text(
        "t,v\n" + "".join(map("{},{}\n".format, range(200), cells)), "utf-8"
    )
    dataset = read_signals(tmp_path / "a.csv", missing="nan")
    assert (len(dataset), [each.step for each in dataset.breaks]) == (196, [100])


@pytest.mark.parametrize("period_h", [1, 18])
@pytest.mark.parametrize("number_format", ["h:mm:ss", "[h]:mm:ss"])
def test_workbook_elapsed_time_over_24_hours_is_parsed(tmp_path, period_h, number_format):
    book = Workbook()
    book.active.append(["time", "v"])
    for step, value in enumerate(LEVEL):
        book.active.append([timedelta(hours=step * period_h) / timedelta(days=1), value])
        book.active.cell(step + 2, 1).number_format = number_format
    book.save(tmp_path / "a.xlsx")
    dataset = read_signals(tmp_path / "a.xlsx")
    assert (dataset[:][:, 0].tolist(), dataset.breaks) == (LEVEL.tolist(), ())
    assert dataset.schema.sample_period.value == pytest.approx(3600 * period_h)
