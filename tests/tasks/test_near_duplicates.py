"""Rounded copies share a fold and are not scored as new data. Distinct examples stay distinct."""

from dataclasses import replace
from types import SimpleNamespace

import h5py
import numpy as np
import pytest

import rclab_hw
from rclab_hw.errors import DataError
from rclab_hw.live.display import DISPLAYS, Batch
from rclab_hw.reservoirs.boolean.presets import preset_design
from rclab_hw.support import hdf5
from rclab_hw.workflows.classifier import ReservoirClassifier

DEVICE_URL = "mock://"
IMAGE_DESIGN = preset_design("small", samples=8, readout={"samples": 8})
SEQUENCE_DESIGN = rclab_hw.design("ring", nodes=30)


def format_values(values, format_spec):
    return np.vectorize(lambda value: float(format(value, format_spec)))(values)


ROUNDINGS = {
    "float32": lambda values: values.astype(np.float32).astype(float),
    "float16": lambda values: values.astype(np.float16).astype(float),
    "float32_of_2_decimals": lambda values: values.round(2).astype(np.float32).astype(float),
    **{
        format_spec: lambda values, format_spec=format_spec: format_values(values, format_spec)
        for format_spec in (".1f", ".2f", ".3f", ".6f", ".2g", ".3g", ".6g")
    },
}


def generate_sequences(count, seed=0):
    return np.random.default_rng(seed).normal(size=(count, 40))


def generate_images(count, seed=0):
    """Return noise inside a black border, so that no image is inverted."""
    pixels = np.random.default_rng(seed).random((count, 10, 10))
    return np.pad(pixels, [(0, 0), (1, 1), (1, 1)])


@pytest.fixture(scope="module", params=["sequences", "images"])
def task(request):
    if request.param == "images":
        return request.param, IMAGE_DESIGN, generate_images
    return request.param, SEQUENCE_DESIGN, generate_sequences


@pytest.fixture(scope="module")
def model(task, tmp_path_factory):
    _, design, generate_examples = task
    directory = tmp_path_factory.mktemp("model")
    run_path = record_run(directory / "run.h5", design, generate_examples(60))
    rclab_hw.train(run_path, folds=0).save(directory / "model.h5")
    return rclab_hw.load_model(directory / "model.h5")


def attach_labels(examples):
    return examples, np.arange(len(examples)) % 2


def record_run(path, design, examples, **options):
    stimulus = rclab_hw.load_stimulus(design, attach_labels(examples))
    with rclab_hw.connect(DEVICE_URL, design) as device:
        rclab_hw.acquire(device, stimulus, path, durable=False, **options)
    return path


def append_rounded_copies(examples):
    return np.concatenate([examples, *(ROUNDINGS[name](examples) for name in ("float32", ".2f"))])


def test_random_labels_with_rounded_copies_score_at_chance(task, tmp_path):
    _, design, generate_examples = task
    examples = append_rounded_copies(generate_examples(60))
    report = rclab_hw.train(record_run(tmp_path / "run.h5", design, examples)).report
    assert max(value for name, value in report.items() if "accuracy" in name) < 0.68


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_predict_excludes_rounded_training_data_only(task, model, rounding):
    generate_examples = task[2]
    examples = np.concatenate([generate_examples(60), generate_examples(20, seed=1)])
    data = attach_labels(ROUNDINGS[rounding](examples))
    prediction = rclab_hw.predict(model, data, DEVICE_URL)
    assert prediction.report.get("scored") == 20
    assert prediction.columns["training_data"].tolist() == 60 * [True] + 20 * [False]


def test_predict_excludes_originals_of_rounded_training_data(task, tmp_path):
    _, design, generate_examples = task
    run_path = record_run(tmp_path / "run.h5", design, generate_examples(40).round(1))
    model = rclab_hw.train(run_path, folds=0)
    report = rclab_hw.predict(model, attach_labels(generate_examples(60)), DEVICE_URL).report
    assert report.get("left_out_as_training_data") == 40


def test_live_monitor_excludes_rounded_training_data(task, model):
    task_name, design, generate_examples = task
    stimulus = rclab_hw.load_stimulus(design, attach_labels(generate_examples(80).round(2)))
    if task_name == "sequences":
        scaling_notes = stimulus.notes["feeding"] | {
            "centres": model.preprocessor.centres,
            "deviations": model.preprocessor.deviations,
        }
        stimulus = replace(stimulus, notes={**stimulus.notes, "feeding": scaling_notes})
    with rclab_hw.connect(DEVICE_URL, design) as device:
        states = device.record(stimulus.inputs[:])
    readout = SimpleNamespace(model=model)
    monitor = DISPLAYS[task_name].monitor(design, "mock", stimulus, readout)
    frame_count, get_frame = monitor.process_batch(
        Batch(0, stimulus.inputs[:], states), is_scored=True
    )
    frame = get_frame(frame_count - 1)
    assert (frame.excluded_count, frame.confusion.counts.sum()) == (60, 20)


def test_rounded_search_data_is_not_scored(task, tmp_path):
    task_name, design, generate_examples = task
    examples = generate_examples(60)
    search = rclab_hw.search(design, attach_labels(examples), rounds=0)
    search.design.save(tmp_path / "design.json")
    design = rclab_hw.load_design(tmp_path / "design.json")
    report = rclab_hw.train(record_run(tmp_path / "run.h5", design, examples.round(2))).report
    assert report.get("left_out_as_search_data") == search.report[task_name] == 45


def test_search_does_not_count_rounded_copies_as_distinct(task):
    task_name, design, generate_examples = task
    examples = append_rounded_copies(generate_examples(20 if task_name == "images" else 4))
    with pytest.raises(DataError, match="distinct"):
        rclab_hw.search(design, attach_labels(examples), rounds=0)


def test_estimator_is_unaffected_by_float32_copies():
    sequences = generate_sequences(40)
    with_copies = np.concatenate([sequences, ROUNDINGS["float32"](sequences)])
    expected, actual = (
        ReservoirClassifier(SEQUENCE_DESIGN).fit(*attach_labels(examples)).readout_.ridge
        for examples in (sequences, with_copies)
    )
    assert actual == pytest.approx(expected, rel=0.01)


def test_model_without_signatures_predicts_and_excludes_exact_copies(task, model, tmp_path):
    generate_examples = task[2]
    model.save(tmp_path / "model.h5")
    with h5py.File(tmp_path / "model.h5") as file:
        attributes = dict(file.attrs)
        arrays = {name: file[name][()] for name in file if "signatures" not in name}
    hdf5.write_file(tmp_path / "old.h5", arrays, attributes, force=False)
    data = attach_labels(generate_examples(80))
    expected = rclab_hw.predict(model, data, DEVICE_URL).report
    assert rclab_hw.predict(tmp_path / "old.h5", data, DEVICE_URL).report == expected
    assert expected["scored"] == 20


def test_run_without_signatures_resumes(tmp_path):
    stimulus = rclab_hw.load_stimulus(IMAGE_DESIGN, attach_labels(generate_images(20)))
    columns = {name: rows for name, rows in stimulus.columns.items() if "signatures" not in name}
    with rclab_hw.connect(DEVICE_URL, IMAGE_DESIGN) as device:
        rclab_hw.acquire(device, replace(stimulus, columns=columns), tmp_path / "run.h5")
        report = rclab_hw.acquire(device, stimulus, tmp_path / "run.h5", resume=True)
    assert (report["records"], report["recorded_now"]) == (20, 0)
