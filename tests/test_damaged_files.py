"""Reading a corrupted file gives a result or one of rclab's own errors."""

import contextlib
import json
import subprocess

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rclab_hw
from rclab_hw.data.images import load_images
from rclab_hw.errors import DataError, RclabError
from rclab_hw.preprocessing.images import ImagePreprocessor
from rclab_hw.reservoirs.boolean.networks import random_network
from rclab_hw.support import hdf5


@pytest.fixture(scope="module")
def directory(tmp_path_factory, digits):
    directory, subset = tmp_path_factory.mktemp("valid"), digits[:40]
    design = random_network(8, samples=6, encoding={"size": 4}, readout={"samples": 6})
    design.save(directory / "design.json")
    with rclab_hw.connect("mock://", design) as device:
        rclab_hw.acquire(device, ImagePreprocessor(design).transform(subset), directory / "run.h5")
    rclab_hw.train(directory / "run.h5", folds=0).save(directory / "model.h5")
    np.savez_compressed(directory / "images.npz", images=subset.images, labels=subset.labels)
    (directory / "images.idx").write_bytes(
        bytes.fromhex("00000803 00000001 00000002 00000002 00ff1000")
    )
    return directory


READERS = {
    "design.json": lambda path: rclab_hw.connect("mock://", path).close(),
    "run.h5": lambda path: rclab_hw.train(path, folds=0, ridge=1),
    "model.h5": rclab_hw.load_model,
    "images.npz": load_images,
    "images.idx": load_images,
}


@pytest.mark.parametrize("name", READERS)
@settings(max_examples=20)
@given(fraction=st.floats(0, 0.999), byte=st.integers(0, 255), truncate=st.booleans())
def test_corrupted_file_raises_only_rclab_errors(directory, name, fraction, byte, truncate):
    data = bytearray((directory / name).read_bytes())
    offset = (used := np.flatnonzero(data.rstrip()))[int(fraction * len(used))]
    data[offset:] = b"" if truncate else bytes([byte]) + data[offset + 1 :]
    (path := directory / f"damaged-{name}").write_bytes(data)
    with pytest.raises(RclabError) if truncate else contextlib.suppress(RclabError):
        READERS[name](path)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["size", "placement", "samples", "self"]), inner)
    ),
    max_leaves=6,
)


@settings(max_examples=300)
@given(data=st.data(), value=JSON)
def test_invalid_design_field_raises_only_rclab_errors(directory, data, value):
    fields = json.loads((directory / "design.json").read_text())
    fields[data.draw(st.sampled_from([*fields, "self"]))] = value
    (path := directory / "edited.json").write_text(json.dumps(fields))
    with contextlib.suppress(RclabError):
        design = rclab_hw.load_design(path)
        assert len(design.identity.to_bytes()) == 23


def test_corruption_that_crashes_hdf5_raises_data_error(directory, tmp_path, monkeypatch):
    monkeypatch.setattr("rclab_hw.support.hdf5._PROBE_TIMEOUT_S", 3)
    original = (directory / "run.h5").read_bytes()
    bad_type = original.replace(b"started\0\x19\x01", b"started\0\x19\x0f")
    heap = original.index(b"GCOL") + 16
    endless_heap = original[:heap] + bytes(16) + original[heap + 16 :]
    for damaged in (bad_type, endless_heap):
        (tmp_path / "run.h5").write_bytes(damaged)
        with pytest.raises(DataError):
            rclab_hw.open_run(tmp_path / "run.h5")


@pytest.mark.parametrize(
    ("name", "dataset"), [("run.h5", "states"), ("model.h5", "readout_weights")]
)
def test_oversized_dataset_and_newer_version_are_rejected(directory, tmp_path, name, dataset):
    (path := tmp_path / name).write_bytes((directory / name).read_bytes())
    with h5py.File(path, "r+") as file:
        del file[dataset]
        file.create_dataset(dataset, (10**12, 6, 1), "u1", chunks=(10, 6, 1))
    with pytest.raises(DataError, match="declares more data"):
        READERS[name](path)
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(DataError, match="Upgrade rclab"):
        READERS[name](path)


def test_modified_weight_fails_the_checksum(directory, tmp_path):
    data = (directory / "model.h5").read_bytes()
    weight = rclab_hw.load_model(directory / "model.h5").readout.weights.max().tobytes()
    (tmp_path / "model.h5").write_bytes(data.replace(weight, np.float64(7).tobytes()))
    with pytest.raises(DataError):
        rclab_hw.load_model(tmp_path / "model.h5")


def test_open_run_rejects_a_model_file(directory):
    with pytest.raises(DataError, match="it is an rclab model"):
        rclab_hw.open_run(directory / "model.h5")


def test_checksummed_file_opens_without_subprocess_and_detects_changes(tmp_path, monkeypatch):
    def read_file():
        with hdf5.open_file(path, "model", 1) as file, file:
            return file["weights"][:].tolist(), file["scale"][()], file.attrs["settings"]

    attributes = {"content": "rclab model", "format_version": 1, "settings": '{"ridge": 10}'}
    arrays = {"weights": np.array([1.5, 2.5]), "scale": np.float64(3.25)}
    hdf5.write_file(path := tmp_path / "model.h5", arrays, attributes, force=False)
    with monkeypatch.context() as patch:
        patch.delattr(subprocess, "run")
        assert read_file() == ([1.5, 2.5], 3.25, '{"ridge": 10}')
    with h5py.File(path, "r+") as file:
        file.attrs["remark"] = "cold day"
    assert read_file() == ([1.5, 2.5], 3.25, '{"ridge": 10}')
    original = path.read_bytes()
    for old, new in [
        (b": 10", b": 11"),
        *((np.float64(x).tobytes(), bytes(8)) for x in (2.5, 3.25)),
    ]:
        path.write_bytes(original.replace(old, new))
        with pytest.raises(DataError):
            read_file()
