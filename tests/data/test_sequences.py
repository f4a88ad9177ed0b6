"""Reading sequences: every format gives the same ones, and every error names its location."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import wavfile

import rclab_hw
from rclab_hw.data import sequences as sequence_readers
from rclab_hw.data.options import SequenceOptions
from rclab_hw.data.schema import Schema
from rclab_hw.errors import DataError, UsageError

RNG = np.random.default_rng(0)
LENGTHS = [30, 24, 27, 30, 29, 25]
PAIRS = [RNG.integers(-9000, 9000, (length, 2)) / 32768 for length in LENGTHS]
SINGLES = [pair[:, :1] for pair in PAIRS]
NAMES, NUMBERS = ["run", "walk"] * 3, [2, 1] * 3
FRAMES = [pd.DataFrame(pair, columns=["x", "y"]) for pair in PAIRS]
RING = rclab_hw.design("ring", nodes=8)
TS_HEADER = "# Made up.\n@problemName Gaits\n@timeStamps false\n@classLabel true run walk\n@data\n"


def load_sequences(data, input_count, stored_inputs=(), **options):
    stored = Schema(inputs=stored_inputs) if stored_inputs else None
    return sequence_readers.load_sequences(data, input_count, SequenceOptions(**options), stored)


def join_numbers(values, delimiter=","):
    return delimiter.join(map(repr, np.ravel(values).tolist()))


def make_ts_text(sequences=PAIRS):
    rows = zip(sequences, NAMES, strict=False)
    return TS_HEADER + "".join(":".join([*map(join_numbers, s.T), name]) + "\n" for s, name in rows)


def pad_sequences(sequences, fill_value=np.nan):
    return np.array(
        [np.pad(s, ((0, 30 - len(s)), (0, 0)), constant_values=fill_value) for s in sequences]
    )


def make_ucr_text(delimiter="\t", sequences=SINGLES):
    rows = zip(NUMBERS, pad_sequences(sequences), strict=False)
    return "".join(f"{label}{delimiter}{join_numbers(row, delimiter)}\n" for label, row in rows)


def write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def write_class_directories(directory, suffix, write_file):
    for index, (sequence, name) in enumerate(zip(PAIRS, NAMES, strict=True)):
        (directory / name).mkdir(parents=True, exist_ok=True)
        write_file(directory / name / f"{8 + index}{suffix}", sequence)
    return directory


def save_wav(path, sequence, rate_hz=8000):
    wavfile.write(path, rate_hz, (sequence * 32768).astype(np.int16))


def save_csv(path, sequence):
    table = pd.DataFrame({"time": np.arange(len(sequence)) / 50, "x": sequence[:, 0]})
    table["y"] = sequence[:, 1]
    table[["time", "y", "x"] if path.stem == "11" else ["time", "x", "y"]].to_csv(path, index=False)


def assert_sequences_equal(actual, sequences, labels):
    assert actual.lengths.tolist() == list(map(len, sequences))
    for start, sequence in zip(actual.starts, sequences, strict=True):
        np.testing.assert_array_equal(actual.values[start : start + len(sequence)], sequence)
    assert (None if actual.labels is None else actual.labels.tolist()) == labels


def add_other_files(directory, *names):
    for name in names:
        write_text(directory / name, "Something else")
    return directory


def write_npz(directory, **arrays):
    np.savez(directory / "set.npz", **arrays)
    return directory / "set.npz"


TWO_CHANNEL_WRITERS = {
    "ts": lambda directory: write_text(directory / "gaits.ts", make_ts_text()),
    "directory of ts": lambda directory: (
        write_text(directory / "Gaits_TRAIN.ts", make_ts_text()).parent
    ),
    "ts, case and spaces": lambda directory: write_text(
        directory / "gaits.ts",
        make_ts_text().replace("true run", "TRUE sit down run").replace(":run", ":RUN"),
    ),
    "ts beside its copies": lambda directory: add_other_files(
        write_text(directory / "Gaits_TRAIN.ts", make_ts_text()).parent,
        "Gaits_eq_TRAIN.ts",
        "Gaits_TRAIN.arff",
    ),
    "wav beside lists": lambda directory: add_other_files(
        write_class_directories(directory, ".wav", save_wav),
        "testing_list.txt",
        "validation_list.txt",
    ),
    "npz padded": lambda directory: write_npz(directory, X=pad_sequences(PAIRS), y=NAMES),
    "npz with lengths": lambda directory: write_npz(
        directory, x=pad_sequences(PAIRS, 0), y=NAMES, lengths=LENGTHS
    ),
    "npz, channels first": lambda directory: write_npz(
        directory, x_train=pad_sequences(PAIRS).mT, y_train=NAMES
    ),
    "wav": lambda directory: write_class_directories(directory, ".wav", save_wav),
    "wav in splits": lambda directory: (
        write_class_directories(directory / "train", ".WAV", save_wav).parent
    ),
    "csv": lambda directory: (
        write_text(
            write_class_directories(directory, ".csv", save_csv) / "README.txt", "Gaits"
        ).parent
    ),
    "list": lambda directory: (PAIRS, NAMES),
    "lists": lambda directory: ([pair.tolist() for pair in PAIRS], pd.Series(NAMES)),
    "list, channels first": lambda directory: ([pair.T for pair in PAIRS], NAMES),
    "column of arrays": lambda directory: (pd.Series(PAIRS, index=range(1, 7)), NAMES),
    "frames, one reordered": lambda directory: ([*FRAMES[:5], FRAMES[5][["y", "x"]]], NAMES),
    "array": lambda directory: (pad_sequences(PAIRS), np.array(NAMES)),
}


@pytest.mark.parametrize("layout", TWO_CHANNEL_WRITERS)
def test_all_formats_are_detected_and_load_equal_sequences(layout, tmp_path):
    data = TWO_CHANNEL_WRITERS[layout](tmp_path)
    assert_sequences_equal(load_sequences(data, 2), PAIRS, NAMES)
    design = rclab_hw.design("ring", nodes=8, inputs=2)
    assert rclab_hw.load_stimulus(design, data).notes["task"] == "sequences"


HEADER = "label," + ",".join(map(str, range(30))) + "\n"
UCR_TEXTS = {
    "tabs": make_ucr_text(),
    "spaces": "".join(
        f"   {line[0]}.0000000e+00{line[1:]}\n" for line in make_ucr_text("  ").splitlines()
    ),
    "decimal commas": make_ucr_text(";").replace(".", ","),
    "header": "Gaits\n" + HEADER + make_ucr_text(",").replace("nan", ""),
    "row numbers": pd.DataFrame(np.c_[NUMBERS, pad_sequences(SINGLES)[..., 0]])
    .rename(columns={0: "y"})
    .to_csv(),
    "other columns": pd.DataFrame(pad_sequences(SINGLES)[..., 0])
    .assign(subject=7, label=NUMBERS, remark="checked")
    .to_csv(index_label="id"),
    "sorted names": pd.DataFrame(pad_sequences(SINGLES)[..., 0])
    .add_prefix("t")
    .assign(label=NUMBERS)
    .sort_index(axis=1)
    .to_csv(index=False),
    "lags": "label," + "".join(f"t-{30 - i}," for i in range(30))[:-1] + "\n" + make_ucr_text(","),
    "times": "label," + join_numbers(np.arange(30) / 40) + "\n" + make_ucr_text(","),
    "trailing commas": "".join(
        f"{line[2:]},{line[0]},\n" for line in make_ucr_text(",").splitlines()
    ),
    "unpadded": make_ucr_text(",").replace(",nan", ""),
    "labels last": "".join(f"{line[2:]},{line[0]}\n" for line in make_ucr_text(",").splitlines()),
}


@pytest.mark.parametrize("layout", UCR_TEXTS)
def test_table_rows_are_sequences_in_any_layout(layout, tmp_path):
    actual = load_sequences(write_text(tmp_path / "gaits.txt", UCR_TEXTS[layout]), 1)
    assert_sequences_equal(actual, SINGLES, NUMBERS)


@pytest.mark.parametrize("name", ["Gaits_TRAIN.tsv", "gaits.txt"])
def test_wide_table_is_sequences_unless_column_is_selected(name, tmp_path):
    path = write_text(tmp_path / name, make_ucr_text() * 40)
    assert rclab_hw.load_stimulus(RING, path).notes["sequences"] == 240
    assert rclab_hw.load_stimulus(RING, path, column=3).notes["task"] == "series"


@pytest.mark.parametrize("peaks_first", [0, 35, 50])
@pytest.mark.parametrize("file_name", ["", "beats_train.csv"])
def test_labels_in_last_column_need_no_task_option(peaks_first, file_name, tmp_path):
    beats, classes = np.random.default_rng(1).random((60, 30)), np.arange(60) // 20
    beats[:peaks_first, 0], beats[:, -4:] = 1, 0
    for split in ("train", "test"):
        np.savetxt(tmp_path / f"beats_{split}.csv", np.c_[beats, classes], delimiter=",")
    assert rclab_hw.load_stimulus(RING, tmp_path / file_name).notes["task"] == "sequences"
    assert_sequences_equal(
        load_sequences(tmp_path / file_name, 1), beats[..., None], classes.tolist()
    )


def test_split_directory_accepts_short_rows_and_extra_columns(tmp_path):
    table = pd.DataFrame(pad_sequences(SINGLES)[:, :10, 0]).assign(label=NAMES, subject=7)
    for split in ("train", "test"):
        table.to_csv(tmp_path / f"{split}.csv", index=False)
    assert rclab_hw.load_stimulus(RING, tmp_path).notes["sequences"] == 6


@pytest.mark.parametrize("header", [True, False])
def test_wide_series_with_flag_column_is_not_sequences(header, tmp_path):
    table = pd.DataFrame(np.random.default_rng(1).random((60, 30)), np.arange(60) / 50)
    table.assign(label=[0, 1] * 30).to_csv(
        tmp_path / "train.csv", header=header, index_label="time"
    )
    with pytest.raises(DataError, match="Select 1 of them"):
        rclab_hw.load_stimulus(RING, tmp_path / "train.csv")
    with pytest.raises(DataError, match="it is a directory"):
        rclab_hw.load_stimulus(RING, tmp_path)


WIDE = pd.DataFrame(np.random.default_rng(1).random((300, 24))).add_prefix("sensor")
FLAGGED = WIDE.assign(on=[0, 1] * 150)


@pytest.mark.parametrize(
    "table",
    [
        WIDE.assign(target=WIDE["sensor0"]),
        WIDE.assign(count=np.arange(300) * 7 % 101),
        WIDE.assign(date=pd.date_range("2020", periods=300)),
        FLAGGED.set_axis(np.arange(300)[::-1] / 10).reset_index(names="time"),
    ],
    ids=["a target last", "a count last", "a date last", "newest first"],
)
def test_wide_series_named_like_a_split_is_not_sequences(table, tmp_path):
    table.to_csv(tmp_path / "train.csv", index=False)
    with pytest.raises(DataError, match="Select 1 of them"):
        rclab_hw.load_stimulus(RING, tmp_path / "train.csv")


def test_headerless_table_used_in_a_search_stays_a_series(tmp_path):
    FLAGGED.to_csv(path := tmp_path / "train.csv", index=False, header=False)
    design = rclab_hw.search(RING, path, column=3, rounds=0).design
    assert rclab_hw.load_stimulus(design, path).notes["task"] == "series"


def test_table_with_the_searched_column_is_a_series(tmp_path):
    months = np.arange(300)
    table = pd.DataFrame(np.random.default_rng(1).random((300, 24)), 2000 + months // 12)
    table.assign(load=np.sin(months)).to_csv(tmp_path / "wide.csv", index_label="year")
    design = rclab_hw.search(RING, tmp_path / "wide.csv", column="load", rounds=0).design
    assert rclab_hw.load_stimulus(design, tmp_path / "wide.csv").notes["task"] == "series"
    other = write_text(tmp_path / "gaits.txt", make_ucr_text())
    assert rclab_hw.load_stimulus(design, other).notes["task"] == "sequences"


def test_single_column_is_a_series_in_any_container(tmp_path):
    values = RNG.normal(size=(300, 1))
    plain = write_text(tmp_path / "laser.ts", join_numbers(values, "\n"))
    named = write_text(tmp_path / "laser_TRAIN.txt", join_numbers(values, "\n"))
    for data in (plain, named, values, values.tolist(), values[:, 0].tolist()):
        assert rclab_hw.load_stimulus(RING, data).notes["task"] == "series"


@pytest.mark.parametrize(
    "layout", ["ts", "directory of ts", "wav", "csv", "npz with lengths", "ucr"]
)
def test_image_design_rejects_sequences(layout, tmp_path):
    square = "".join(f"{label},{join_numbers(RNG.random(64))}\n" for label in NUMBERS)
    data = TWO_CHANNEL_WRITERS.get(
        layout, lambda directory: write_text(directory / "Square_TRAIN.txt", square)
    )(tmp_path)
    with pytest.raises(UsageError, match=r"contains sequences.*preset='series'"):
        rclab_hw.load_stimulus(rclab_hw.design("boolean"), data)


def test_idx_files_take_precedence_over_csv_subdirectories(tmp_path):
    write_class_directories(tmp_path, ".csv", save_csv)
    header = bytes([0, 0, 8, 3, 0, 0, 0, 2, 0, 0, 0, 8, 0, 0, 0, 8])
    (tmp_path / "train-images-idx3-ubyte").write_bytes(header + bytes(range(0, 256, 2)))
    assert rclab_hw.load_stimulus(rclab_hw.design("boolean"), tmp_path).notes["task"] == "images"


def test_labels_are_unicode_normalized():
    labels = ["caf\xe9", "cafe\u0301"]
    assert load_sequences((SINGLES[:2], labels), 1).labels.tolist() == ["caf\xe9"] * 2


def test_dataframe_rows_are_sequences():
    table = (
        pd.DataFrame(pad_sequences(SINGLES)[..., 0])
        .add_prefix("t")
        .reset_index()
        .sort_index(axis=1)
    )
    assert_sequences_equal(load_sequences(table.assign(label=NAMES), 1), SINGLES, NAMES)
    assert_sequences_equal(load_sequences((table, NAMES), 1), SINGLES, NAMES)


def test_dataframe_channels_are_matched_by_name():
    classifier = rclab_hw.ReservoirClassifier().fit(FRAMES, NAMES)
    np.testing.assert_array_equal(
        classifier.decision_function([frame[["y", "x"]] for frame in FRAMES]),
        classifier.decision_function(PAIRS),
    )
    with pytest.raises(DataError, match="Sequence 1 has the columns x, z; expected x, y"):
        classifier.predict([FRAMES[0], FRAMES[1].rename(columns={"y": "z"})])


def test_renamed_channels_are_not_matched_by_position(tmp_path):
    FRAMES[0].to_csv(path := tmp_path / "new.csv", index=False)
    for data, message in ((path, "new.csv has"), (FRAMES, "Sequence 0 has")):
        with pytest.raises(DataError, match=f"{message} the channels x, y; expected y, z"):
            load_sequences(data, 2, stored_inputs=["y", "z"])
    selected = load_sequences(path, 2, stored_inputs=["y", "z"], column=["y", "x"])
    assert_sequences_equal(selected, [PAIRS[0][:, ::-1]], None)
    FRAMES[0].to_csv(path, index=False, header=False)
    assert_sequences_equal(load_sequences(path, 2, stored_inputs=["y", "z"]), PAIRS[:1], None)


def test_split_and_limit_select_sequences(tmp_path):
    write_text(tmp_path / "Gaits_TRAIN.ts", make_ts_text())
    write_text(tmp_path / "GaitsDimension1_TRAIN.ts", make_ts_text(SINGLES))
    with pytest.raises(DataError, match="no test split"):
        load_sequences(tmp_path, 2, split="test")
    write_text(tmp_path / "Gaits_TEST.ts", make_ts_text(PAIRS[4:]))
    assert_sequences_equal(load_sequences(tmp_path, 2, split="test"), PAIRS[4:], NAMES[:2])
    with pytest.raises(DataError, match="named as train"):
        load_sequences(tmp_path / "Gaits_TRAIN.ts", 2, split="test")
    by_name = load_sequences((PAIRS, sorted(NAMES)), 2, limit=2)
    assert_sequences_equal(by_name, [PAIRS[0], PAIRS[3]], ["run", "walk"])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,?,3:4,5,6:run", "row 12 has no valid value at step 2"),
        ("1,2,inf:4,5,6:run", "row 12 has no valid value at step 3"),
        ("1,2,3:4,5,?:run", "row 12 has no valid value at step 3"),
        ("1,two,3:4,5,6:run", "row 12 contains 'two' at step 2"),
        ("::run", "row 12 is an empty sequence"),
        ("run", "row 12 is an empty sequence"),
        ("1,2,3:run", r"row 12 has 1 channel\(s\); expected 2"),
        ("1,2,3:4,5:run", "row 12 has channels of unequal length"),
        ("1,2,3:4,5,6:hop", "row 12 ends in 'hop', which is not a class"),
        ("1,2,3:4,5", "row 12 ends in '4,5'"),
    ],
)
def test_invalid_ts_row_error_names_the_row(row, message, tmp_path):
    with pytest.raises(DataError, match=f"gaits.ts: {message}"):
        load_sequences(write_text(tmp_path / "gaits.ts", make_ts_text() + row), 2)


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ("", "1\t4\tNaN\t5\n", "row 7 has no valid value at step 2"),
        ("", "1\n", "row 7 is an empty sequence"),
        ("1\n", "", "row 1 is an empty sequence"),
        ("", "\t4\t5\n", "row 7 has no label"),
        ("", "Total\t4\t5\n", "row 7 has the label 'Total'"),
        ("", "0.5\t4\t5\n", "row 7 has the label '0.5'"),
    ],
)
def test_invalid_table_row_error_names_the_row(before, after, message, tmp_path):
    with pytest.raises(DataError, match=f"Gaits_TRAIN.tsv: {message}"):
        load_sequences(
            write_text(tmp_path / "Gaits_TRAIN.tsv", before + make_ucr_text() + after), 1
        )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,x,y\n0,1,2\n1,,3\n2,5,1\n", "row 3, column 2"),
        ("time,x,y\n", "Cannot read"),
        ("time,x\n0,1\n1,7\n2,5\n", "has the columns time, x; expected time, x, y, as in .*8.csv"),
    ],
)
def test_invalid_recording_error_names_the_file(text, message, tmp_path):
    write_text(write_class_directories(tmp_path, ".csv", save_csv) / "run" / "20.csv", text)
    with pytest.raises(DataError, match=message) as error:
        load_sequences(tmp_path, 2)
    assert "20.csv" in str(error.value)


def test_ts_reader_accepts_class_name_with_spaces(tmp_path):
    path = write_text(tmp_path / "gaits.ts", make_ts_text().replace("walk", "walk up"))
    assert_sequences_equal(load_sequences(path, 2), PAIRS, ["run", "walk up"] * 3)


@pytest.mark.parametrize("names", [("test_1", "test_2"), ("bus", "train_ride")])
def test_recordings_with_split_names_are_not_treated_as_splits(names, tmp_path):
    for name, sequence in zip(names, PAIRS, strict=False):
        save_csv(tmp_path / f"{name}.csv", sequence)
    assert_sequences_equal(load_sequences(tmp_path, 2), PAIRS[:2], None)


@pytest.mark.parametrize("first_step", [0, None], ids=["constant", "ADC counts"])
def test_integer_first_step_is_not_the_label(first_step, tmp_path):
    steps, labels = np.random.default_rng(2).integers(4096, size=(20, 30)), np.arange(20) % 2
    steps[:, 0] = steps[:, 0] if first_step is None else first_step
    np.savetxt(tmp_path / "counts.csv", np.c_[steps, labels], "%d", ",")
    assert_sequences_equal(
        load_sequences(tmp_path / "counts.csv", 1), steps[..., None], labels.tolist()
    )


UNREADABLE_WRITERS = {
    "is ARFF": lambda directory: (
        write_text(directory / "Gaits_TRAIN.arff", "@data\n" + make_ucr_text(",")).parent
    ),
    "contains A_TRAIN.ts and B_TRAIN.ts": lambda directory: (
        write_text(directory / "A_TRAIN.ts", make_ts_text())
        and write_text(directory / "B_TRAIN.ts", make_ts_text()).parent
    ),
    "subdirectory of WAV or CSV": lambda directory: write_class_directories(
        directory, ".flac", lambda path, _: path.touch()
    ),
    "'left', 'right'.*inputs=2": lambda directory: write_class_directories(
        directory, ".wav", save_wav
    ),
    "pad sequences of unequal length": lambda directory: write_npz(
        directory, x=np.array(SINGLES, object), y=NAMES
    ),
    "Add lengths_train": lambda directory: write_npz(
        directory, x_train=pad_sequences(SINGLES, 0), lengths_test=LENGTHS
    ),
    "labels in 'column 1' or 'column 32'.*`label`": lambda directory: write_text(
        directory / "subjects.csv",
        "".join(f"{n // 4},{join_numbers(SINGLES[0])},{n % 2}\n" for n in range(12)),
    ),
}


@pytest.mark.parametrize("message", UNREADABLE_WRITERS)
def test_unreadable_dataset_error_names_the_cause(message, tmp_path):
    with pytest.raises(DataError, match=message):
        rclab_hw.load_stimulus(RING, UNREADABLE_WRITERS[message](tmp_path))


def test_recordings_with_different_sample_rates_are_rejected(tmp_path):
    save_wav(
        write_class_directories(tmp_path, ".wav", save_wav) / "run" / "20.wav", PAIRS[0], 16000
    )
    with pytest.raises(DataError, match=r"20.wav has a sample period .*16,000 Hz.*8,000 Hz"):
        load_sequences(tmp_path, 2)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (([[1, 2], [], [3]], [0, 1, 0]), "sequence 1 is an empty"),
        (([[1, np.nan, 2]], [0]), "sequence 0 has no valid value at step 2"),
        (([[1, *[np.nan] * 5000, 2]], [0]), "sequence 0 has no valid value at step 2"),
        (([[1, 2], PAIRS[0]], [0, 1]), "sequence 1 has 2 channel"),
        ((SINGLES, [0, 1]), "6 sequences but 2 labels"),
        (np.zeros((2, 3, 4, 1)), r"shaped \(3, 4, 1\)"),
        (np.zeros((2, 3, 40)), "has 3 channel"),
        ([], "no sequences"),
    ],
)
def test_invalid_array_error_names_the_cause(data, message):
    with pytest.raises(DataError, match=message):
        load_sequences(data, 1)


@pytest.mark.parametrize("missing", ["nan", -200])
def test_missing_option_drops_steps(missing):
    actual = load_sequences([[1, float(missing), 3]], 1, missing=missing)
    assert_sequences_equal(actual, [[[1], [3]]], None)


def test_nested_dataframe_and_npy_stack_equal_a_list(tmp_path):
    nested = pd.DataFrame({f"dim_{c}": [pd.Series(s[:, c]) for s in PAIRS] for c in (0, 1)})
    classifier = rclab_hw.ReservoirClassifier(rclab_hw.design("ring", nodes=8, inputs=2))
    expected = classifier.fit(PAIRS, NAMES).decision_function(PAIRS)
    np.testing.assert_array_equal(classifier.fit(nested, NAMES).decision_function(nested), expected)

    np.save(tmp_path / "stack.npy", np.array([s[:24].T for s in PAIRS]))
    loaded, listed = (
        rclab_hw.load_stimulus(classifier.design, data)
        for data in (tmp_path / "stack.npy", [s[:24] for s in PAIRS])
    )
    assert loaded.notes["task"] == "sequences"
    np.testing.assert_array_equal(loaded.inputs[:], listed.inputs[:])
