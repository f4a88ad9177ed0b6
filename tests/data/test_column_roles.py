"""Each column gets its correct role, or an error names the columns and the option to use."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import rclab_hw
from rclab_hw.data.options import SequenceOptions
from rclab_hw.data.sequences import load_sequences
from rclab_hw.errors import DataError, UsageError

RING = rclab_hw.design("ring", nodes=8)
CLASSES = np.arange(40) % 2
NAMES = np.array(["walk", "run"])[CLASSES]


def make_tones(seed=0, count=40):
    phases = np.random.default_rng(seed).uniform(0, 6, (count, 1))
    return np.sin(phases + np.arange(30) * (0.3 + 0.6 * CLASSES[:count, None])).round(3)


def make_table(**other_columns):
    return pd.DataFrame(make_tones()).add_prefix("t").assign(**other_columns)


def load_table(tmp_path, table, **options):
    table.to_csv(tmp_path / "table.csv", index=False)
    return load_sequences(tmp_path / "table.csv", 1, SequenceOptions(**options))


def predict_on_mock(model, data, **options):
    return rclab_hw.predict(model, data, "mock://", **options)


def test_numbered_column_without_step_prefix_is_ignored(tmp_path):
    sequences = load_table(tmp_path, make_table(label=CLASSES, recording_2024=np.arange(40)))
    assert sequences.values[:].reshape(40, -1).tolist() == make_tones().tolist()
    assert (sequences.schema.steps, sequences.schema.ignored) == ("t0 to t29", ("recording_2024",))


def test_subject_column_is_not_the_label(tmp_path):
    table = make_table(activity=NAMES)
    table.insert(0, "subject", np.arange(40) // 10)
    assert load_table(tmp_path, table).labels.tolist() == NAMES.tolist()
    assert load_table(tmp_path, table, label="subject").labels.tolist() == table.subject.tolist()


@pytest.mark.parametrize("names", [("activity", "room"), ("class", "target")])
def test_ambiguous_label_columns_require_an_option(tmp_path, names):
    table = make_table(**{names[0]: NAMES, names[1]: np.arange(40) // 10})
    with pytest.raises(DataError, match=f"labels in '{names[0]}' or '{names[1]}'.*`label`"):
        load_table(tmp_path, table)
    for options in ({"label": names[0]}, {"ignore": names[1]}):
        assert load_table(tmp_path, table, **options).labels.tolist() == NAMES.tolist()


def test_redundant_class_id_column_requires_no_label_option(tmp_path):
    table = make_table(activity=NAMES, code=CLASSES)
    assert load_table(tmp_path, table).labels.tolist() == NAMES.tolist()


def test_model_reuses_its_label_and_ignored_columns(tmp_path, train_model):
    table = make_table(activity=NAMES, room=np.arange(40) // 10)
    table.to_csv(tmp_path / "train.csv", index=False)
    model = train_model(tmp_path / "train.csv", label="activity")
    table.update(pd.DataFrame(make_tones(seed=1)).add_prefix("t"))
    assert predict_on_mock(model, table).report["accuracy"] == 1
    assert "accuracy" not in predict_on_mock(model, table.drop(columns="activity")).report


@pytest.mark.parametrize("padding", [0, 1], ids=["zeros", "ones"])
def test_padding_of_unlabelled_rows_is_not_a_label(tmp_path, train_model, padding):
    def pad_tones(tones):
        return np.pad(tones, ((0, 0), (0, 1)), constant_values=padding)

    np.savetxt(tmp_path / "beats_train.csv", np.c_[pad_tones(make_tones()), CLASSES], "%.3f", ",")
    np.savetxt(tmp_path / "new.csv", pad_tones(make_tones(1, 10)), "%.3f", ",")
    np.savetxt(
        tmp_path / "one.csv", np.c_[pad_tones(make_tones(1, 10)), CLASSES[:10]][::2], "%.3f", ","
    )
    model = train_model(tmp_path / "beats_train.csv")
    report = predict_on_mock(model, tmp_path / "new.csv").report
    assert (report["predicted"], "accuracy" in report) == (CLASSES[:10].tolist(), False)
    assert predict_on_mock(model, tmp_path / "one.csv").columns["true"].tolist() == [0] * 5


@pytest.mark.parametrize("row_count", [3, 10])
def test_first_adc_count_of_unlabelled_rows_is_not_a_label(tmp_path, train_model, row_count):
    def digitize_tones(tones):
        return np.rint(500 + 200 * tones).astype(int)

    np.savez(tmp_path / "adc.npz", sequences=digitize_tones(make_tones()), labels=CLASSES)
    np.savetxt(tmp_path / "new.csv", digitize_tones(make_tones(1, row_count)), "%d", ",")
    report = predict_on_mock(train_model(tmp_path / "adc.npz"), tmp_path / "new.csv").report
    assert (report["predicted"], "accuracy" in report) == (CLASSES[:row_count].tolist(), False)


def write_recordings(directory, make_columns):
    for index, (tone, name) in enumerate(zip(make_tones(count=12), NAMES, strict=False)):
        (directory / name).mkdir(parents=True, exist_ok=True)
        table = pd.DataFrame(make_columns(index, tone))
        table.to_csv(directory / name / f"{index}.csv", index=False)
    return directory


def test_second_time_column_is_excluded_and_not_suggested(tmp_path):
    def make_columns(index, tone):
        elapsed_s = index + np.arange(30) / 100
        return {"time": 1.7e18 + elapsed_s * 1e9, "seconds_elapsed": elapsed_s, "x": tone}

    write_recordings(tmp_path, make_columns)
    schema = rclab_hw.load_stimulus(RING, tmp_path).notes["schema"]
    assert (schema["inputs"], schema["time"]) == (["x"], ["time", "seconds_elapsed"])
    with pytest.raises(DataError, match=r"'x'; expected 2. Create a design with `inputs=1`.$"):
        rclab_hw.load_stimulus(rclab_hw.design("ring", inputs=2), tmp_path)


def test_constant_channel_is_used_only_if_input_count_requires_it(tmp_path):
    write_recordings(tmp_path, lambda index, tone: {"x": tone, "spare": 0.5})
    assert load_sequences(tmp_path, 2).schema.inputs == ("x", "spare")
    assert load_sequences(tmp_path, 1).schema.ignored == ("spare",)


def test_label_is_read_from_recording_column(tmp_path):
    write_recordings(tmp_path, lambda index, tone: {"x": tone, "gait": index % 3})
    sequences = load_sequences(tmp_path, 1, SequenceOptions(label="gait"))
    indices = [int(Path(file).stem) for file in sequences.files]
    assert sequences.labels.tolist() == [index % 3 for index in indices]
    assert (sequences.schema.inputs, sequences.schema.label) == (("x",), "gait")


@pytest.mark.parametrize("label", ["gait", 2], ids=["by name", "by number"])
def test_model_reuses_the_label_column_of_its_recordings(tmp_path, label):
    write_recordings(tmp_path, lambda index, tone: {"x": tone, "gait": index % 3})
    training = load_sequences(tmp_path, 1, SequenceOptions(label=label))
    labels = load_sequences(tmp_path, 1, stored=training.schema).labels
    assert labels.tolist() == [int(Path(file).stem) % 3 for file in training.files]


def test_labels_are_parsed_from_file_names(rclab, tmp_path):
    (tmp_path / "data").mkdir()
    for index, (tone, name) in enumerate(zip(make_tones(count=12), NAMES, strict=False)):
        pd.DataFrame({"acc": tone}).to_csv(tmp_path / "data" / f"{name}.{index}.csv", index=False)
    RING.save(tmp_path / "ring.json")
    acquire = ("acquire", "ring.json", "--device", "mock://", "--data", "data", "-o", "run.h5")
    assert "--label-pattern" in rclab(*acquire, succeeds=False).stderr
    assert "has no labels" in rclab(*acquire, "--task", "sequences").stderr
    rclab(*acquire, "--label-pattern", r"^(\w+)\.", "--force")
    report = json.loads(rclab("train", "run.h5", "--json").stdout)
    assert (report["classes"], report["schema"]["label"]) == (["run", "walk"], "file name")
    with pytest.raises(DataError, match=r"matches no label in the name of .*run\.1\.csv"):
        rclab_hw.load_stimulus(RING, tmp_path / "data", label_pattern="walk")
    with pytest.raises(UsageError, match="is not valid"):
        rclab_hw.load_stimulus(RING, tmp_path / "data", label_pattern="(")


NOISE = np.random.default_rng(0).normal(size=(300, 4)).round(4)


def test_different_input_column_is_scored_only_with_explicit_target(train_model):
    table = pd.DataFrame({"u_fit": NOISE[:, 0], "u_check": NOISE[:, 1]})
    table = table.assign(y_fit=table.u_fit / 2, y_check=table.u_check / 2)
    model = train_model(table, column="u_fit", target="y_fit", horizon=0)
    report = predict_on_mock(model, table, column="u_check").report
    assert "nmse" not in report
    assert "`target`" in report["caution"]
    assert predict_on_mock(model, table, column="u_check", target="y_check").report["nmse"] < 1e-6
    renamed = pd.DataFrame({"drive": table.u_check, "y_fit": table.y_check})
    assert predict_on_mock(model, renamed, column="drive").report["nmse"] < 1e-6


@pytest.mark.parametrize(
    "column",
    [{"row_2": np.arange(300)}, {"sensor_id": np.arange(300) // 100}, {"x": np.arange(300) / 8}],
    ids=["row index", "identifier", "second time axis"],
)
def test_index_in_any_position_is_not_a_series_input(column):
    table = pd.DataFrame({"level": NOISE[:, 0], **column})
    assert rclab_hw.load_stimulus(RING, table).notes["schema"]["inputs"] == ["level"]
    with pytest.raises(DataError, match=r": 1 \(level\). Create a design with `inputs=1`"):
        rclab_hw.load_stimulus(rclab_hw.design("ring", inputs=2), table)


def test_time_column_option_orders_rows_and_is_reused(train_model):
    table = pd.DataFrame({"level": np.sin(np.arange(300) / 3), "position": np.arange(300) * 2.5})
    shuffled = table.sample(frac=1, random_state=0)
    model = train_model(shuffled, time_column="position")
    assert model.report["nmse"] < 0.01
    assert (
        predict_on_mock(model, shuffled).report["next"]
        == predict_on_mock(model, table).report["next"]
    )


def test_ignore_option_excludes_a_signal():
    table = pd.DataFrame(NOISE[:, :2], columns=["level", "battery"])
    schema = rclab_hw.load_stimulus(RING, table, ignore="battery").notes["schema"]
    assert (schema["inputs"], schema["ignored"]) == (["level"], ["battery"])
    with pytest.raises(DataError, match="no column batery"):
        rclab_hw.load_stimulus(RING, table, ignore="batery")


def test_complex_vector_with_time_column_is_split_into_i_and_q(tmp_path):
    savemat(tmp_path / "iq.mat", {"t": np.arange(300) / 1e3, "iq": NOISE[:, 0] + 1j * NOISE[:, 1]})
    for options in ({}, {"column": "iq"}):
        design = rclab_hw.design("ring", inputs=2)
        stimulus = rclab_hw.load_stimulus(design, tmp_path / "iq.mat", **options)
        assert stimulus.columns["known"][:].tolist() == NOISE[:, :2].tolist()


def write_scans(directory, make_columns):
    directory.mkdir()
    for step in range(60):
        pd.DataFrame(make_columns(step)).to_csv(directory / f"scan_{step + 1}.csv", index=False)
    return directory


def test_scan_settings_and_axes_are_not_states(tmp_path):
    drive = np.random.default_rng(1).uniform(10, 40, 60)

    def make_columns(step):
        return {"bias": 2, "drive": drive[step], "freq": [1, 2, 3, 4], "signal": NOISE[step]}

    fitted = rclab_hw.fit(write_scans(tmp_path / "scans", make_columns), drive, horizon=0)
    assert fitted.states == ["signal_1", "signal_2", "signal_3", "signal_4"]
    assert fitted.report["nmse"] > 0.8


def test_unrelated_file_in_scan_directory_is_ignored_and_reported(tmp_path):
    scans = write_scans(tmp_path / "scans", lambda step: {"freq": range(4), "signal": NOISE[step]})
    (scans / "background_4K.csv").write_text((scans / "scan_1.csv").read_text())
    fitted = rclab_hw.fit(scans, NOISE[:60, 2], horizon=0)
    assert (fitted.report["steps"], fitted.report["nmse"] < 1e-6) == (60, True)
    assert fitted.report["schema"]["ignored"] == ["background_4K.csv"]
    for number in range(5):
        (scans / f"dark_{number}.csv").write_text((scans / "scan_1.csv").read_text())
    with pytest.raises(DataError, match=r"mixes series, such as scan_1\.csv and"):
        rclab_hw.fit(scans, NOISE[:60, 2])


@pytest.mark.parametrize("direction", [1, -1], ids=["ascending", "descending"])
def test_rows_removed_by_dropna_create_a_break(direction):
    table = pd.DataFrame({"level": NOISE[:, 0]})[::direction]
    table.iloc[100:110] = np.nan
    notes = rclab_hw.load_stimulus(RING, table.dropna()).notes
    assert [step for step, _ in notes["breaks"]] == [100]
    assert rclab_hw.load_stimulus(RING, table.dropna().sort_values("level")).notes["breaks"] == []
