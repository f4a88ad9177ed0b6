"""Reading a run returns the recorded values or raises DataError."""

import json
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

from rclab_hw import Stimulus, open_run
from rclab_hw.errors import DataError, UsageError
from rclab_hw.runs import column
from rclab_hw.runs.stimulus import MAX_COLUMNS
from tests.runs.support import overwrite_dataset_bytes, record_first_block, record_run

STORED = Path(__file__).parents[1] / "stored"
ROWS = 6000


@pytest.fixture(scope="module")
def valid_path(tmp_path_factory, tiny_design, stimulus):
    record_run(tiny_design, stimulus, path := tmp_path_factory.mktemp("run") / "run.h5", repeats=10)
    return path


@pytest.fixture
def path(valid_path, tmp_path):
    return Path(shutil.copy(valid_path, tmp_path))


@pytest.mark.parametrize("run_name", ["new", "2/boolean-run.h5", "2/ring-run.h5"])
def test_checksums_match_documented_format(valid_path, run_name):
    with h5py.File(valid_path if run_name == "new" else STORED / run_name) as file:
        size, rows = file.attrs["rows_per_checksum"], len(file["states"])
        names = json.loads(file.attrs["checked"])
        expected = [
            [zlib.crc32(file[name][start : start + size].tobytes()) for name in names]
            for start in range(0, rows + 1, size)
        ]
        assert [*file["checksums"][:].tolist(), file.attrs["tail_crc32"].tolist()] == expected


@settings(max_examples=300)
@given(
    index=basic_indices((ROWS, 12, 2))
    | st.tuples(st.lists(st.integers(-ROWS, ROWS - 1)), st.slices(12))
    | st.integers(0, 9).map(lambda seed: (np.random.default_rng(seed).random(ROWS) < 0.1, -1))
    | st.tuples(st.slices(ROWS), st.lists(st.integers(0, 11), min_size=1))
)
def test_column_indexing_matches_numpy(valid_path, expected_columns, index):
    expected = expected_columns["states"].repeat(10, axis=0)[index]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(column, "_CHUNK_BYTES", 1)
        with open_run(valid_path) as run:
            np.testing.assert_array_equal(run.states[index], expected, strict=True)


READS = [
    lambda rows: rows[:],
    lambda rows: rows[..., 0],
    lambda rows: rows[:, :1],
    lambda rows: rows[3000],
    lambda rows: rows[::-1000],
    lambda rows: rows[[5, 3000]],
    lambda rows: rows[np.arange(ROWS) == 3000],
    np.asarray,
    list,
]


@pytest.mark.parametrize("name", ["states", "inputs"])
def test_zeroed_page_is_detected_by_every_read_method(path, expected_columns, name):
    overwrite_dataset_bytes(path, name, 3000 * expected_columns[name][0].nbytes, bytes(4096))
    with open_run(path) as run:
        for read in READS:
            with pytest.raises(DataError, match=f"corrupt in /{name}, within rows"):
                read(run.column(name))
        assert np.array_equal(run.column(name)[:1000:10], expected_columns[name][:100])


def read_all_fields(path):
    with open_run(path, trusted=True) as run:
        rows = {name: values[:].tolist() for name, values in run.columns.items()}
        return rows, run.design, run.notes, run.complete, run.build, run.labels.tolist()


def test_corruption_never_yields_wrong_values(path):
    expected, data, rejected_count = read_all_fields(path), path.read_bytes(), 0
    with h5py.File(path) as file:
        first_offset = file["checksums"].id.get_offset()
    pages = [(offset, bytes(4096)) for offset in range(first_offset, len(data) - 4096, 4096)]
    offsets = [*np.random.default_rng(0).integers(first_offset, len(data), 30), len(data) - 1]
    for offset, corruption in pages + [(offset, bytes([data[offset] ^ 4])) for offset in offsets]:
        path.write_bytes(data[:offset] + corruption + data[offset + len(corruption) :])
        try:
            assert read_all_fields(path) == expected
        except DataError:
            rejected_count += 1
    assert rejected_count >= len(pages) + 29


@pytest.mark.parametrize(
    ("old", "new", "name"), [(b'"size": 5', b'"size": 4', "design"), (b"=0", b"=1", "url")]
)
def test_modified_attribute_is_detected(path, old, new, name):
    path.write_bytes(path.read_bytes().replace(old, new, 1))
    with pytest.raises(DataError, match=f"its {name} is corrupt"):
        open_run(path)


def test_valid_run_opens_without_subprocess(path, monkeypatch):
    monkeypatch.delattr(subprocess, "run")
    with h5py.File(path) as plain, open_run(path) as run:
        assert len(run) == len(plain["states"]) == ROWS


def test_run_with_user_additions_opens_and_is_still_verified(path):
    rows, *metadata = read_all_fields(path)
    with h5py.File(path, "r+") as file:
        file.attrs["remark"] = "cold day"
        file["kelvin"] = [290.0, 291.0]
        file.create_group("plots")
    assert read_all_fields(path) == (rows, *metadata)
    overwrite_dataset_bytes(path, "labels", 8 * (ROWS - 1), bytes(8))
    with open_run(path) as run, pytest.raises(DataError, match="/labels"):
        run.labels  # noqa: B018


def test_unclosed_run_does_not_crash_at_exit(path):
    keep = "ctypes.pythonapi.Py_IncRef(ctypes.py_object(run))"
    script = f"import ctypes, sys, rclab_hw; run = rclab_hw.open_run(sys.argv[1]); {keep}"
    result = subprocess.run([sys.executable, "-c", script, path], capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")


def test_run_stores_max_columns_and_rejects_invalid_ones(tmp_path, tiny_design, tiny_inputs):
    rng, types = np.random.default_rng(0), ["?", "f2", ">i4", "f8", "u1"]
    columns = {
        f"column {i}, {'ü' * 20}": rng.uniform(0, 9, (600, *[2] * (i % 4))).astype(types[i % 5])
        for i in range(MAX_COLUMNS - 1)
    } | {"labels": np.arange(600) % 2}
    stimulus = Stimulus(tiny_inputs, columns, {"class_names": ["a", "b"]})
    saved_rows = record_first_block(tiny_design, stimulus, path := tmp_path / "run.h5", repeats=2)
    assert saved_rows < 1200
    record_run(tiny_design, stimulus, path, repeats=2, resume=True)
    with open_run(path) as run:
        for name, values in columns.items():
            np.testing.assert_array_equal(run.column(name)[::2], values, strict=True)
        assert (run.labels[:4].tolist(), run.column("absent")) == (["a", "a", "b", "b"], None)
    for name in ("one too many", "states", "checksums", "a/b", ""):
        with pytest.raises(UsageError):
            Stimulus(tiny_inputs, (columns if " " in name else {}) | {name: np.arange(600)})


@pytest.mark.parametrize(
    ("kind", "name"), [("boolean", "labels"), ("boolean", "inputs"), ("ring", "targets")]
)
def test_format_1_detects_corrupt_inputs_labels_and_targets(tmp_path, kind, name):
    path = Path(shutil.copy(STORED / f"1/{kind}-run.h5", tmp_path))
    overwrite_dataset_bytes(path, name, 16, b"\x55")
    with open_run(path, trusted=True) as run, pytest.raises(DataError, match=f"/{name}"):
        run.column(name)[:1]


@pytest.mark.parametrize("kind", ["boolean", "ring"])
def test_stored_format_1_and_2_runs_have_equal_contents(kind):
    with open_run(STORED / f"1/{kind}-run.h5") as old, open_run(STORED / f"2/{kind}-run.h5") as new:
        assert (new.design, new.notes, new.build) == (old.design, old.notes, old.build)
        assert new.columns.keys() == old.columns.keys()
        for name, rows in old.columns.items():
            np.testing.assert_array_equal(new.column(name)[:: new.repeats], rows)
