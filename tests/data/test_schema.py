"""A model checks new data against its schema on every path, and every report shows the schema."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import wavfile

import rclab_hw
from rclab_hw.errors import DataError
from rclab_hw.live.series import DISPLAY
from rclab_hw.live.state import Data, Readout
from rclab_hw.runs.migrations.schemas import add_schema
from rclab_hw.support.units import compute_conversion_factor, normalize_unit

STEPS = np.arange(600)
VOLTS = (np.sin(STEPS / 3) + np.sin(STEPS / 7.7) / 2).round(6)
HEADERS = {
    "units row": "Time,Probe\n({time_unit}),({unit})",
    "unit in name": "Time ({time_unit}),Probe ({unit})",
    "brackets": "Time [{time_unit}],Probe [{unit}]",
    "slash": "Time / {time_unit},Probe / {unit}",
}


def write_trace(path, values, unit, header=HEADERS["units row"], period=1, time_unit="ms"):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = np.c_[np.arange(len(values)) * period, values]
    header = header.format(unit=unit, time_unit=time_unit)
    np.savetxt(path, rows, "%.9g", ",", header=header, comments="", encoding="utf-8")
    return path


def write_classes(directory, seed, factor, unit, period=1):
    for index in range(12):
        noise = np.random.default_rng([seed, index]).normal(size=40)
        name, amplitude = (("weak", 0.1), ("strong", 1))[index % 2]
        write_trace(
            directory / name / f"{index}.csv", noise * amplitude * factor, unit, period=period
        )
    return directory


def predict_on_mock(model, data, **options):
    return rclab_hw.predict(model, data, "mock://", **options)


@pytest.mark.parametrize("header", HEADERS.values(), ids=HEADERS)
def test_forecaster_converts_si_prefixes_and_rejects_other_units(tmp_path, train_model, header):
    model = train_model(write_trace(tmp_path / "a.csv", VOLTS[:300] * 1e3, "mV", header))
    expected = predict_on_mock(
        model, write_trace(tmp_path / "b.csv", VOLTS[300:] * 1e3, "mV", header)
    )
    for unit, factor in (("V", 1), ("µV", 1e6), ("volts", 1)):
        path = write_trace(tmp_path / "c.csv", VOLTS[300:] * factor, unit, header, 1e-3, "s")
        found = predict_on_mock(model, path)
        np.testing.assert_allclose(
            found.columns["predicted"], expected.columns["predicted"], 0, 0.1
        )
        assert list(found.report["schema"]["converted_from"].values()) == [normalize_unit(unit)]
    for unit in ("mA", "MV"):
        with pytest.raises(DataError, match=f"has the unit {unit}; expected mV"):
            predict_on_mock(model, write_trace(tmp_path / "c.csv", VOLTS, unit, header))


def test_classifier_converts_si_prefixes_and_rejects_other_units(tmp_path, train_model):
    model = train_model(write_classes(tmp_path / "train", 0, 1, "V"))
    assert (
        predict_on_mock(model, write_classes(tmp_path / "new", 1, 1e3, "mV")).report["accuracy"]
        == 1
    )
    with pytest.raises(DataError, match="has the unit A; expected V"):
        predict_on_mock(model, write_classes(tmp_path / "amperes", 1, 1, "A"))
    with pytest.raises(DataError, match=r"period of 0\.002 s .*expected 0\.001 s"):
        predict_on_mock(model, write_classes(tmp_path / "slow", 1, 1, "V", period=2))


def test_recordings_are_converted_to_the_units_of_the_first(tmp_path):
    design = rclab_hw.design("ring", nodes=8)
    uniform = rclab_hw.load_stimulus(design, write_classes(tmp_path, 0, 1, "V"))
    volts = pd.read_csv(tmp_path / "weak" / "4.csv", skiprows=[1])["Probe"]
    write_trace(tmp_path / "weak" / "4.csv", volts * 1e3, "mV")
    mixed = rclab_hw.load_stimulus(design, tmp_path)
    np.testing.assert_allclose(mixed.columns["values"][:], uniform.columns["values"][:], 1e-8)


@pytest.mark.parametrize("rate_hz", [8192, 44100])
def test_forecaster_rejects_mismatched_wav_sample_rate(tmp_path, train_model, rate_hz):
    wavfile.write(tmp_path / "a.wav", 8000, VOLTS / 2)
    wavfile.write(tmp_path / "b.wav", rate_hz, VOLTS / 2)
    with pytest.raises(DataError, match=rf"\({rate_hz:,} Hz\); expected .*\(8,000 Hz\)"):
        predict_on_mock(train_model(tmp_path / "a.wav"), tmp_path / "b.wav")


def make_times(kind, period, seed):
    intervals = {
        "regular": np.ones(600),
        "jittered": np.random.default_rng(seed).uniform(0.7, 1.3, 600),
        "random": np.random.default_rng(seed).exponential(size=600),
    }[kind]
    return period * intervals.cumsum()


@pytest.mark.parametrize("kind", ["regular", "jittered", "random"])
@pytest.mark.parametrize("new_name", ["time", "t"])
def test_sample_period_is_checked_for_any_time_column(train_model, kind, new_name):
    model = train_model(pd.DataFrame({"time": make_times(kind, 0.01, 0), "v": VOLTS}))
    same = pd.DataFrame({new_name: make_times(kind, 0.01, 1), "v": VOLTS})
    assert predict_on_mock(model, same).report["steps"] == 600
    for factor in (2, 24, 60):
        other = same.assign(**{new_name: same[new_name] * factor})
        with pytest.raises(DataError, match=f"(?s)sample period of .*`ignore='{new_name}'`"):
            predict_on_mock(model, other)
    assert predict_on_mock(model, other, ignore=new_name).report["steps"] == 600


def make_dated_file(path, frequency, values=VOLTS):
    dates = pd.date_range("2024-01-01", periods=len(values), freq=frequency, name="date")
    pd.Series(values, dates, name="level").to_csv(path)
    return path


@pytest.mark.parametrize("values", [VOLTS, VOLTS[::-1]], ids=["same values", "other values"])
def test_gui_stream_checks_the_sample_period(tmp_path, train_model, values):
    model = train_model(make_dated_file(tmp_path / "hourly.csv", "h"))
    data = Data(make_dated_file(tmp_path / "daily.csv", "D", values))
    with pytest.raises(DataError, match="period of 86,400 s; expected 3,600 s"):
        DISPLAY.load_live_stimulus(model.design, data, Readout(model), None)


def test_gui_stream_converts_units(tmp_path, train_model):
    header = HEADERS["unit in name"]
    model = train_model(write_trace(tmp_path / "a.csv", VOLTS * 1e3, "mV", header))
    data = Data(write_trace(tmp_path / "b.csv", VOLTS, "V", header))
    stimulus = DISPLAY.load_live_stimulus(model.design, data, Readout(model), None)
    np.testing.assert_allclose(stimulus.columns["known"][:][:, 0], VOLTS * 1e3)


def test_recorded_run_is_validated_against_model_schema(tmp_path, train_model):
    hourly = train_model(make_dated_file(tmp_path / "hourly.csv", "h"))
    train_model(make_dated_file(tmp_path / "daily.csv", "D"))
    with pytest.raises(DataError, match=r"run\.h5 has a sample period of 86,400 s"):
        rclab_hw.predict(hourly, tmp_path / "run.h5")
    millivolts = train_model(write_trace(tmp_path / "a.csv", VOLTS, "mV"))
    train_model(write_trace(tmp_path / "b.csv", VOLTS, "V"))
    with pytest.raises(DataError, match="recorded with 'Probe' in V; expected mV"):
        rclab_hw.predict(millivolts, tmp_path / "run.h5")


def test_classifier_estimator_checks_dataframes():
    def make_frames(period_s, name, factor):
        noise = np.random.default_rng(0).normal(size=(20, 40)) * np.resize([0.1, 1], (20, 1))
        return [pd.DataFrame({"time": STEPS[:40] * period_s, name: x * factor}) for x in noise]

    classifier = rclab_hw.ReservoirClassifier().fit(make_frames(0.01, "x (V)", 1), [0, 1] * 10)
    assert (classifier.schema_.inputs, classifier.schema_.time) == (("x (V)",), ("time",))
    assert classifier.predict(make_frames(0.01, "x (mV)", 1e3)).tolist() == [0, 1] * 10
    with pytest.raises(DataError, match=r"period of 0\.02; expected 0\.01"):
        classifier.predict(make_frames(0.02, "x (V)", 1))


def test_regressor_estimator_reads_dataframes_by_role():
    def make_frame(rows, frequency="h", name="v (V)", factor=1):
        dates = pd.date_range("2024", periods=600, freq=frequency)
        return pd.DataFrame({"date": dates, name: VOLTS * factor, "row_1": STEPS})[rows]

    design, train, test = rclab_hw.design("ring", nodes=16), slice(400), slice(400, 599)
    regressor = rclab_hw.ReservoirRegressor(design).fit(make_frame(train), VOLTS[1:401])
    from_array = rclab_hw.ReservoirRegressor(design).fit(VOLTS[train, None], VOLTS[1:401])
    expected = from_array.predict(VOLTS[test, None])
    np.testing.assert_allclose(regressor.predict(make_frame(test)), expected)
    np.testing.assert_allclose(
        regressor.predict(make_frame(test, "h", "v (mV)", 1e3)), expected, 0, 1e-4
    )
    with pytest.raises(DataError, match="period of 86,400 s; expected 3,600 s"):
        regressor.predict(make_frame(test, "D"))
    with pytest.raises(DataError, match="not in the order of 'date'"):
        regressor.predict(make_frame(test)[::-1])


def test_every_command_prints_the_schema(rclab, tmp_path):
    table = pd.DataFrame({"t (ms)": STEPS, "u (V)": VOLTS, "y": np.roll(VOLTS, 2), "note": "ok"})
    table.to_csv(tmp_path / "a.csv", index=False)
    np.save(tmp_path / "states.npy", np.c_[VOLTS**2, VOLTS**3])
    rclab_hw.design("ring", nodes=8).save(tmp_path / "ring.json")
    data, columns = ("--data", "a.csv"), ("--column", "u", "--target", "y")
    expected = "inputs: u (V); targets: y; time: t (ms); ignored: note; sample period: 0.001 s."
    for command in (
        ("acquire", "ring.json", "--device", "mock://", *data, *columns, "-o", "run.h5"),
        ("train", "run.h5", "-o", "model.h5"),
        ("predict", "model.h5", "--device", "mock://", *data),
        ("predict", "model.h5", "run.h5"),
        ("search", "ring.json", *data, *columns, "--rounds", 0, "-o", "best.json"),
        ("fit", "states.npy", *data, *columns),
    ):
        assert f"schema {expected}" in " ".join(rclab(*command).stdout.split())
    schema = json.loads(rclab("train", "run.h5", "--json").stdout)["schema"]
    assert schema["units"] == {"u (V)": "V", "t (ms)": "ms"}


@pytest.mark.parametrize(
    ("notes", "inputs", "period"),
    [
        ({"framing": {"inputs": ["v (mV)"], "targets": ["y"]}, "pace": [60, ""]}, "v (mV)", 60),
        ({"framing": {"inputs": ["v"], "targets": ["v"]}, "pace": [5, "t (ms)"]}, "v", 0.005),
        ({"feeding": {"columns": ["left"], "rate_hz": 8000}}, "left", 1 / 8000),
    ],
    ids=["dated series", "time with a unit", "WAV sequences"],
)
def test_format_2_notes_yield_a_partial_schema(notes, inputs, period):
    schema = add_schema(notes)["schema"]
    assert (schema["inputs"], schema["sample_period"]["value"]) == ([inputs], period)


EXPONENTS = {"n": -9, "µ": -6, "u": -6, "m": -3, "": 0, "k": 3, "G": 9}


@given(*[st.sampled_from(list(EXPONENTS))] * 2, st.sampled_from(["V", "Pa", "m", "m/s^2", "Ω"]))
def test_prefix_conversion_matches_the_exponents(source, target, symbol):
    factor = compute_conversion_factor(*map(normalize_unit, (source + symbol, target + symbol)))
    assert factor == pytest.approx(10.0 ** (EXPONENTS[source] - EXPONENTS[target]))


@pytest.mark.parametrize(
    "units", [("°C", "°F"), ("mm2", "m2"), ("min", "in"), ("dBm", "dB"), ("g", "m/s2"), ("m", "ms")]
)
def test_incompatible_units_have_no_conversion_factor(units):
    assert compute_conversion_factor(*units) is None
