"""Resuming a run keeps its metadata accurate."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest

from rclab_hw import Stimulus, connect, open_run
from rclab_hw.device.driver import Device
from rclab_hw.errors import DataError
from rclab_hw.reservoirs.boolean.networks import random_network, with_random_tables
from rclab_hw.reservoirs.ring.presets import preset_design
from tests.runs.support import (
    JITTER_FREE_URL,
    overwrite_dataset_bytes,
    record_first_block,
    record_run,
    verify_run_prefix,
)

STORED = Path(__file__).parents[1] / "stored/1"


@pytest.fixture
def path(tmp_path, tiny_design, stimulus):
    """An unfinished run."""
    assert record_first_block(tiny_design, stimulus, tmp_path / "run.h5", repeats=5) < 3000
    return tmp_path / "run.h5"


def test_resume_rejects_changed_experiment(tmp_path, stimulus, monkeypatch):
    design = random_network(13, 3, 0.5, samples=12, encoding={"size": 5})
    for name in ("a.sof", "b.sof"):
        (tmp_path / name).write_text(name)
    stimulus = replace(stimulus, notes={"data": "a.npz", "framing": {"scale": [0.3]}})
    arguments = {"design": design, "stimulus": stimulus, "path": (path := tmp_path / "run.h5")}
    arguments |= {"url": "mock://?seed=1", "bitstream": tmp_path / "a.sof", "repeats": 5}
    record_first_block(**arguments)
    original_bytes = path.read_bytes()
    for change, message in [
        ({"design": with_random_tables(design, 3, 0.5, 1)}, "different design"),
        ({"stimulus": replace(stimulus, inputs=stimulus.inputs[::-1])}, "different data"),
        ({"stimulus": replace(stimulus, columns={"x": np.arange(600)})}, "lacks columns"),
        (
            {"stimulus": replace(stimulus, notes={"framing": {"scale": [0.31]}})},
            "different 'framing'",
        ),
        ({"repeats": 6}, "repeats"),
        ({"url": "mock://?seed=1&placement=7"}, "board parameters"),
        ({"url": "mock://?seed=2"}, "different seed"),
        ({"bitstream": tmp_path / "b.sof"}, "`bitstream`"),
        ({"bitstream": None}, "`bitstream`"),
        ({"basic": True}, "`basic`"),
    ]:
        with pytest.raises(DataError, match=message):
            record_run(**arguments | change, resume=True)
    with monkeypatch.context() as patch, pytest.raises(DataError, match="different build"):
        patch.setattr(Device, "build", "0123456789abcdef")
        record_run(**arguments, resume=True)
    assert path.read_bytes() == original_bytes

    moved_stimulus = replace(stimulus, notes={"data": "b.npz", "framing": {"scale": [0.1 + 0.2]}})
    assert (
        0
        < record_run(**arguments | {"stimulus": moved_stimulus}, resume=True)["recorded_now"]
        < 3000
    )


def test_resume_logs_changed_url_and_version(path, tiny_design, stimulus, monkeypatch):
    row = record_first_block(tiny_design, stimulus, path, repeats=5, resume=True)
    monkeypatch.setattr("rclab_hw.runs.acquisition.__version__", "9.9")
    record_run(
        tiny_design,
        stimulus,
        path,
        url := f"{JITTER_FREE_URL}&rate_mb_s=99",
        repeats=5,
        resume=True,
    )
    with h5py.File(path) as file:
        (entry,) = map(json.loads, file["resumed"])
    assert (entry["row"], entry["url"], entry["versions"]["rclab"]) == (row, url, "9.9")


def test_resume_works_after_log_is_full(path, tiny_design, stimulus, expected_columns):
    record_first_block(tiny_design, stimulus, path, repeats=20, force=True)
    for seed in range(12):
        record_first_block(
            tiny_design, stimulus, path, f"{JITTER_FREE_URL}&seed={seed}", repeats=20, resume=True
        )
    record_run(tiny_design, stimulus, path, repeats=20, resume=True)
    assert verify_run_prefix(path, expected_columns, 20) == 12_000


@pytest.mark.parametrize("name", ["states", "inputs", "labels"])
def test_resume_rejects_corrupt_run(path, tiny_design, stimulus, name):
    overwrite_dataset_bytes(path, name, 200, bytes(100))
    with pytest.raises(DataError, match=f"corrupt in /{name}"):
        record_run(tiny_design, stimulus, path, repeats=5, resume=True)


def test_resume_rejects_run_extended_by_other_program(path, tiny_design, stimulus):
    with h5py.File(path, "r+") as file:
        file.attrs["remark"] = "cold day" * 2000
    with pytest.raises(DataError, match="another program"):
        record_run(tiny_design, stimulus, path, repeats=5, resume=True)


def test_ring_resumes_from_last_recorded_state(tmp_path, monkeypatch):
    design, passed_states, blocks = preset_design(nodes=20), [], Device.blocks
    stimulus = Stimulus(np.random.default_rng(0).integers(-9000, 9000, (5000, 1), np.int16))
    with connect("mock://", design) as device:
        states = device.record(stimulus.inputs)
    saved_rows = record_first_block(design, stimulus, path := tmp_path / "run.h5", "mock://")

    def spy_on_blocks(device, inputs, **options):
        passed_states.append(options["state"])
        return blocks(device, inputs, **options)

    monkeypatch.setattr(Device, "blocks", spy_on_blocks)
    assert (
        record_run(design, stimulus, path, "mock://", resume=True)["recorded_now"]
        == 5000 - saved_rows
        > 0
    )
    with open_run(path) as run:
        assert np.array_equal(run.states, states) and np.array_equal(
            passed_states, [states[saved_rows - 1]]
        )


@pytest.mark.parametrize(
    ("kind", "url", "name"),
    [("boolean", JITTER_FREE_URL, "labels"), ("ring", "mock://", "targets")],
)
def test_format_1_run_is_completed_as_format_1(tmp_path, kind, url, name):
    with open_run(STORED / f"{kind}-run.h5", trusted=True) as complete_run:
        columns = {name: complete_run.column(name)[:], "new": np.arange(len(complete_run))}
        stimulus = Stimulus(complete_run.inputs[:], columns, complete_run.notes | {"new": 1})
        design, states, build = complete_run.design, complete_run.states[:], complete_run.build
    with connect(url, design) as device:
        assert build == device.build != ""

    path = Path(shutil.copy(STORED / f"{kind}-unfinished-run.h5", tmp_path))
    assert record_run(design, stimulus, path, url, resume=True)["recorded_now"] == len(states) - 25
    with open_run(path, trusted=True) as run:
        run.verify()
        assert (run.complete, run.attributes["format_version"]) == (True, 1)
        assert np.array_equal(run.states, states)

    shutil.copy(STORED / path.name, path)
    overwrite_dataset_bytes(path, name, 16, b"\x55")
    with pytest.raises(DataError, match=f"corrupt in /{name}"):
        record_run(design, stimulus, path, url, resume=True)


def test_original_command_completes_format_1_run_of_trend(tmp_path, rclab):
    """The current default would difference this series."""
    shutil.copy(STORED / "trend-unfinished-run.h5", path := tmp_path / "run.h5")
    np.savetxt(tmp_path / "trend.csv", np.arange(200) + np.arange(200) % 3, "%d")
    command = "acquire", STORED / "ring.json", "--device", "mock://", "--data", "trend.csv"
    result = rclab(*command, "-o", path, "--resume", "--difference", succeeds=False)
    assert "no differencing" in result.stderr
    rclab(*command, "-o", path, "--resume")
    with open_run(path, trusted=True) as run, connect("mock://", run.design) as device:
        assert len(run) == 200 and np.array_equal(run.states, device.record(run.inputs))
