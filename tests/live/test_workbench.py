"""The workbench without the GUI. tests/gui covers the same workflows through the GUI."""

import json
import random
import shutil
from contextlib import suppress
from pathlib import Path
from threading import Event

import numpy as np
import pytest

import rclab_hw
from rclab_hw.data.series import SeriesFile
from rclab_hw.live import Data, Recording, Workbench, Worker, feeds, settings
from rclab_hw.live.display import DISPLAYS
from rclab_hw.live.images import create_stroke_encoder
from rclab_hw.live.report import Scores
from rclab_hw.live.state import Readout
from rclab_hw.reservoirs import get_backend
from rclab_hw.reservoirs.ring.presets import preset_design
from rclab_hw.tasks.sequences.shapes import cylinder_bell_funnel

URLS = ("mock://", "mock://?unplug_after=9000", "mock://?flip_to_host=0.0001", "nonsense")


@pytest.fixture(scope="module")
def files(tiny_design, digits, tmp_path_factory):
    """Return (design, data path, run path, model path) for each task."""
    directory, time = tmp_path_factory.mktemp("files"), np.arange(700)
    names = np.array([*"abcdefghij"])[digits.labels[:90]]
    np.savez(directory / "boolean.npz", images=digits.images[:90], labels=names)
    np.save(directory / "ring.npy", np.stack([np.sin(time / 5), np.cos(time / 3)], axis=1))
    x, y = cylinder_bell_funnel(count=15)
    np.savez(directory / "shapes.npz", x_train=x, y_train=y)
    designs = {
        "boolean.npz": tiny_design.replace(readout={"samples": 6}),
        "ring.npy": preset_design(nodes=9, inputs=2, loadable=True),
        "shapes.npz": preset_design(nodes=7, loadable=True),
    }
    task_files = []
    for name, design in designs.items():
        data, run, model = (directory / f"{prefix}{name}" for prefix in ("", "run-", "model-"))
        with rclab_hw.connect("mock://", design) as board:
            rclab_hw.acquire(board, rclab_hw.load_stimulus(design, data), run)
        rclab_hw.train(run).save(model)
        task_files.append((design, data, run, model))
    return task_files


@pytest.mark.parametrize("seed", [0, 1, 15])
def test_random_action_sequences_raise_only_rclab_errors(files, tmp_path, seed):
    rng, frame_types = random.Random(seed), set()

    def tune_parameter():
        design = bench.state.edited_design
        parameter = rng.choice(get_backend(design).get_tunable_parameters(design))
        bench.tune({parameter.name: rng.choice(parameter.choices)})

    def use_matching_data():
        design = bench.state.design
        bench.use_data(Data(files[0 if design.kind == "boolean" else 3 - design.inputs][1]))

    def draw_stroke():
        if bench.state.displayed_design.kind == "boolean":
            bench.streamer.probe_device(create_stroke_encoder([[(0, 0), (1, 3)]]))

    def record_run():
        limit, samples = rng.choice([1, 300]), rng.choice([None, 2])
        recording = Recording(tmp_path / "run.h5", None, limit, samples)
        bench.record(recording, resume=rng.random() < 0.2, force=True)

    with Workbench() as bench:
        actions = [
            *(
                bench.streamer.start,
                bench.streamer.stop,
                bench.single,
                bench.connection.close,
                bench.streamer.close_replay,
            ),
            *(
                bench.streamer.restart_stream,
                tune_parameter,
                draw_stroke,
                record_run,
                *3 * [use_matching_data, bench.poll_components],
            ),
            *3 * [lambda: bench.connect(rng.choice(URLS))],
            lambda: bench.use_design(rng.choice(files)[0]),
            lambda: bench.open_run(rng.choice(files)[2]),
            lambda: bench.open_run(tmp_path / "run.h5"),
            lambda: bench.open_model(rng.choice(files)[3]),
            lambda: bench.streamer.seek_replay(rng.randrange(800)),
            lambda: bench.streamer.send_command(
                rng.choice(["program", "acquire", "send", "reset"])
            ),
            lambda: bench.trainer.set_on_chip(rng.random() < 0.7),
            lambda: bench.streamer.set_repeats(rng.randint(1, 3)),
            lambda: bench.streamer.set_rate_index(rng.randrange(5)),
        ]
        for _ in range(500):
            with suppress(rclab_hw.RclabError):
                rng.choice(actions)()
            if frame := bench.frame():
                assert len({len(column) for column in frame.get_columns().values()}) == 1
                frame_types.add(type(frame))
    assert len(frame_types) == 3


def test_ring_stream_restarts_bit_exact_after_state_loss(files):
    design, data, run, _ = files[1]
    with Workbench() as bench, rclab_hw.open_run(run) as reference_run:
        bench.use_design(design)
        bench.use_data(Data(data))
        bench.connect("mock://?flip_to_host=0.00005")
        for _ in range(30):
            bench.single()
            frame = bench.frame()
            assert np.array_equal(frame.states, reference_run.states[: frame.row + 1][-200:])
        assert bench.streamer.get_rates().faults


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"format_version": 1, "design": "{}"}', "None"])
def test_invalid_settings_deserialize_to_default_state(text):
    assert settings.deserialize_state(text).preset == ("boolean", "starter")


def test_deserialized_settings_omit_missing_data_file():
    state = settings.deserialize_state("")
    serialized = settings.serialize_state(
        type(state)(state.design, Data(Path("no-such-file")), repeats=7)
    )
    assert (
        settings.deserialize_state(serialized).data,
        settings.deserialize_state(serialized).repeats,
    ) == (Data("digits"), 7)


def test_readout_is_disabled_on_build_mismatch(files):
    design, _, _, model = files[0]
    with Workbench() as bench:
        bench.open_model(model)
        for url, is_used in (("mock://?seed=2", True), ("mock://?placement=1", False)):
            bench.connect(url)
            assert bool(bench.state.get_readout(design)) == is_used


@pytest.mark.parametrize("action", ["open_model", "resume_run"])
def test_model_or_run_replaces_incompatible_design_and_data(files, tmp_path, action):
    design, data, run, model = files[2]
    path = model if action == "open_model" else shutil.copy(run, tmp_path / "run.h5")
    with Workbench() as bench:
        bench.use_design(design)
        bench.use_data(Data(data))
        bench.use_design(files[1][0])  # This design has two inputs; `design` has one.
        bench.use_data(Data(files[1][1]))
        bench.connect("mock://")
        bench.single()
        getattr(bench, action)(path)
        assert bench.frame().provenance.design == design and bench.state.task == "sequences"


def test_direct_path_score_has_direct_path_label(files, tmp_path):
    design, walk = files[2][0], np.random.default_rng(0).normal(size=2000).cumsum()
    with rclab_hw.connect("mock://", design) as board:
        rclab_hw.acquire(board, rclab_hw.load_stimulus(design, walk), tmp_path / "run.h5")
    for direct, name in ((True, "Direct path alone"), (False, "Reservoir")):
        model = rclab_hw.train(tmp_path / "run.h5", direct=direct)
        assert Scores.from_report(model.report).values[name] == model.report["nmse"]
        assert ("does not use the reservoir" in DISPLAYS["series"].format_summary(model)) == direct


def test_constant_test_split_is_summarized_by_rmse(files, tmp_path):
    design, signal = files[2][0], np.sin(np.arange(2000).clip(max=1400))
    with rclab_hw.connect("mock://", design) as board:
        rclab_hw.acquire(board, rclab_hw.load_stimulus(design, signal), tmp_path / "run.h5")
    model = rclab_hw.train(tmp_path / "run.h5")
    assert f"Test RMSE: {model.report['rmse']:.3g}" in DISPLAYS["series"].format_summary(model)
    assert not Scores.from_report(model.report).values


def test_data_file_is_cached_until_encoding_changes(files, monkeypatch):
    design, data, run, model = files[1]
    reads, read = [], SeriesFile.read
    monkeypatch.setattr(SeriesFile, "read", lambda *a, **k: reads.append(a) or read(*a, **k))
    with Workbench() as bench, rclab_hw.open_run(run) as reference_run:
        bench.use_design(design)
        bench.use_data(Data(data))
        bench.connect("mock://")
        bench.single()
        bench.tune({"r": 0.5})
        bench.use_design(preset_design(nodes=20, inputs=2))
        bench.open_model(model)
        frame = bench.frame()
        assert len(reads) == 1 and np.isfinite(frame.predictions).all()
        assert np.array_equal(frame.states, reference_run.states[: frame.row + 1][-200:])
        bench.use_design(design.replace(peak=0.1))
        assert len(reads) == 2 and not np.array_equal(bench.frame().states, frame.states)


@pytest.mark.parametrize("replayed", [False, True])
def test_batched_stream_scores_every_sequence(tmp_path, monkeypatch, replayed):
    design, data = preset_design(nodes=12), tmp_path / "shapes.npz"
    (x, y), (x_test, y_test) = (cylinder_bell_funnel(count=30, seed=seed) for seed in (0, 1))
    np.savez(data, x_train=x, y_train=y, x_test=x_test, y_test=y_test)
    with rclab_hw.connect("mock://", design) as board:
        for split in ("train", "test"):
            stimulus = rclab_hw.load_stimulus(design, data, split=split)
            rclab_hw.acquire(board, stimulus, tmp_path / split, durable=False)
    model = rclab_hw.train(tmp_path / "train", folds=0)
    expected = rclab_hw.predict(model, tmp_path / "test")
    monkeypatch.setattr(feeds.RateLimiter, "get_batch_size", lambda limiter: 12)
    monkeypatch.setattr(feeds.RateLimiter, "get_delay_s", lambda limiter: 0)
    with Workbench() as bench:
        bench.use_readout(Readout(model))
        bench.use_data(Data(data))
        bench.connect("mock://")
        if replayed:
            bench.open_run(tmp_path / "test")
            bench.streamer.seek_replay(29)
        bench.streamer.start()
        for _ in range(3):
            bench.poll_components()
        bench.streamer.stop()
        frame = bench.frame()
    assert frame.row == 29 and np.array_equal(frame.values[:, 0], x_test[29])
    assert frame.scores[0] == pytest.approx(expected.columns["score_bell"][29], abs=1e-5)
    assert frame.confusion.counts.tolist() == expected.report["confusion"]


def test_coalesced_calls_drop_stale_values_and_preserve_order():
    worker, is_released, done = Worker(Workbench()), Event(), []
    worker.submit_call(is_released.wait)
    for value in (1, 2, "record", 3, 4, 5):
        if value == "record":
            worker.submit_call(done.append, value)
        else:
            worker.submit_coalesced("slider", done.append, value)
    is_released.set()
    worker.close()
    assert done == [2, "record", 5]


def test_format_1_settings_without_column_roles_load_completely(files):
    (boolean_design, *_), (ring_design, data_path, *_) = files[:2]
    stored = {
        "format_version": 1,
        "design": ring_design.to_json(),
        "file": str(data_path),
        "column": ["column 2", "column 1"],
        "horizon": [3],
        "preset": None,
        "recent": [["data", str(data_path)]],
        "repeats": 2,
        "speed": 3,
        "unfinished": "run.h5",
        "shelved": [boolean_design.to_json(), ["boolean", "paper"]],
    }
    state = settings.deserialize_state(json.dumps(stored))
    assert state.data == Data(data_path, ("column 2", "column 1"), horizon=(3,))
    assert (state.design, state.repeats, state.rate_index) == (ring_design, 2, 3)
    assert state.previous_design == (boolean_design, ("boolean", "paper"))
    assert (state.recent, state.unfinished) == ((("data", data_path),), Path("run.h5"))
