"""Unfinished runs that rclab 0.1.0 wrote are completed with that release's encoding.

Each stored run has 12 rows of the data that a `write_*` function here makes.
"""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

import rclab_hw
from rclab_hw.errors import DataError

STORED = Path(__file__).parents[1] / "stored" / "1"
STORED_ROW_COUNT = 12


def generate_images():
    """Return 40 images with greys up to 240, of which some are much dimmer."""
    index, row, column = np.ogrid[:40, :12, :12]
    patterns = (7 * index + 5 * row + 3 * column * (index % 4 + 1)) % 16
    return np.pad(patterns * (16 - 2 * (index % 5)), [(0, 0), (2, 2), (2, 2)]).astype(np.uint8)


def write_sorted_npz(directory):
    np.savez(directory / "greys.npz", images=generate_images(), labels=np.arange(40) // 14)
    return directory / "greys.npz"


def write_image_files(directory):
    """Dark on white, in different sizes, with zero-padded class names."""
    for index, image in enumerate(generate_images()):
        class_directory = directory / "files" / f"{index % 3:02}"
        class_directory.mkdir(parents=True, exist_ok=True)
        Image.fromarray(255 - image.repeat(1 + index % 2, 1)).save(class_directory / f"{index}.png")
    return directory / "files"


def write_series(directory, dates, values):
    lines = [f"{date},{value}" for date, value in zip(dates, values, strict=True)]
    (directory / "series.csv").write_text("\n".join(["date,level", *lines, ""]))
    return directory / "series.csv"


def write_trend_with_gap(directory):
    steps = np.arange(200)
    dates = np.datetime64("2020-01-01") + steps + 30 * (steps >= 90)
    return write_series(directory, dates, steps + steps % 3)


def write_fill_values(directory):
    steps = np.arange(200)
    values = np.where(steps % 50 == 7, -999, steps * 7 % 23)
    return write_series(directory, np.datetime64("2020-01-01") + steps, values)


CASES = {
    "greys": ("boolean", write_sorted_npz, {"limit": 30}),
    "files": ("boolean", write_image_files, {}),
    "gap": ("ring", write_trend_with_gap, {"horizon": 3}),
    "fill": ("ring", write_fill_values, {}),
}


def copy_stored_run(name, directory):
    return shutil.copy(STORED / f"{name}-unfinished-run.h5", directory / "run.h5")


def resume_run(name, run_path, data_path, **changed_options):
    kind, _, options = CASES[name]
    design = rclab_hw.load_design(STORED / f"{kind}.json")
    stimulus = rclab_hw.load_stimulus(design, data_path, **options | changed_options)
    with rclab_hw.connect("mock://", design) as device:
        return rclab_hw.acquire(device, stimulus, run_path, resume=True, durable=False)


def assert_run_is_completed(run_path, name):
    with h5py.File(STORED / f"{name}-unfinished-run.h5") as stored:
        expected_sha256, expected_row_count = map(stored.attrs.get, ("data_sha256", "planned_rows"))
    with rclab_hw.open_run(run_path, trusted=True) as run:
        assert (run.complete, len(run)) == (True, expected_row_count)
        columns = {key: run.columns[key][:] for key in run.columns.keys() & {"labels", "targets"}}
        assert rclab_hw.Stimulus(run.inputs[:], columns).sha256() == expected_sha256


@pytest.mark.parametrize("name", ["greys", "files", "gap"])
def test_acquire_completes_run_with_original_encoding(name, tmp_path):
    run_path = copy_stored_run(name, tmp_path)
    report = resume_run(name, run_path, CASES[name][1](tmp_path))
    assert report["recorded_now"] == report["records"] - STORED_ROW_COUNT
    assert_run_is_completed(run_path, name)


@pytest.mark.parametrize("name", ["greys", "fill"])
def test_original_command_completes_run(name, tmp_path, rclab):
    kind, write_data, options = CASES[name]
    run_path = copy_stored_run(name, tmp_path)
    flags = [f"--{option}={value}" for option, value in options.items()]
    rclab(
        "acquire", STORED / f"{kind}.json", "--device", "mock://", "--data", write_data(tmp_path),
        "-o", run_path, "--resume", *flags,
    )  # fmt: skip
    assert_run_is_completed(run_path, name)


def test_resume_rejects_changed_image_after_recorded_rows(tmp_path):
    images = generate_images()
    images[20] = images[20].T
    np.savez(tmp_path / "greys.npz", images=images, labels=np.arange(40) // 14)
    with pytest.raises(DataError, match="different data"):
        resume_run("greys", copy_stored_run("greys", tmp_path), tmp_path / "greys.npz")


@pytest.mark.parametrize("option", [{"horizon": 2}, {"train_fraction": 0.5}, {"limit": 150}])
def test_resume_rejects_changed_series_option(option, tmp_path):
    run_path, data_path = copy_stored_run("gap", tmp_path), write_trend_with_gap(tmp_path)
    with pytest.raises(DataError, match="cannot be resumed"):
        resume_run("gap", run_path, data_path, **option)
