"""Classifying sequences, from loading to prediction."""

import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

import rclab_hw
from rclab_hw import sweep
from rclab_hw.errors import DataError, LinkError, UsageError
from rclab_hw.live import Data, Workbench
from rclab_hw.readout.classification import pooled
from rclab_hw.readout.classification.pooling import pool_states

RING = rclab_hw.design("ring", nodes=24, inputs=2)
DESIGNS = {"ring": RING, "boolean": rclab_hw.design("boolean", "series", nodes=512, inputs=2)}


def generate_echoes(count, seed=0, steps=(50, 90)):
    """The second channel repeats the first, or its opposite. Alone, each is only noise."""
    rng, labels = np.random.default_rng(seed), np.resize(["opposite", "same"], count)
    noises = [rng.normal(size=rng.integers(*steps)) for _ in labels]
    signs = np.where(labels == "same", 1, -1)
    return [
        np.c_[n, s * n] * [1, 50] + [0, 900] for n, s in zip(noises, signs, strict=True)
    ], labels


def write_ts(path, sequences, labels):
    rows = (
        ":".join([*(",".join(map(repr, channel)) for channel in sequence.T.tolist()), label])
        for sequence, label in zip(sequences, labels, strict=True)
    )
    path.write_text("@classLabel true\n@data\n" + "\n".join(rows))
    return path


def record_run(data, path, design=RING, url="mock://", resume=False, **options):
    with rclab_hw.connect(url, design, timeout_s=None if "rtl" in url else 1) as device:
        stimulus = rclab_hw.load_stimulus(design, data, **options)
        rclab_hw.acquire(device, stimulus, path, resume=resume, durable=False)
    return path


def read_states(path):
    with rclab_hw.open_run(path) as run:
        return run.states[:]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("echoes")
    write_ts(directory / "Echoes_TRAIN.ts", *generate_echoes(30))
    write_ts(directory / "Echoes_TEST.ts", *generate_echoes(40, seed=1))
    return directory


@pytest.fixture(scope="module")
def model(directory, tmp_path_factory):
    return rclab_hw.train(record_run(directory, tmp_path_factory.mktemp("run") / "run.h5"))


@given(st.lists(st.integers(1, 12), min_size=1, max_size=5), st.integers(1, 9))
def test_pooling_matches_numpy_for_any_block_size(lengths, block_rows):
    values = np.random.default_rng(0).integers(-32768, 32768, (sum(lengths), 3))
    blocks = np.split(values, range(block_rows, len(values), block_rows))
    sequences = np.split(values, np.cumsum(lengths)[:-1])
    for found, own in zip(pool_states(blocks, np.array(lengths), 3), sequences, strict=True):
        thirds = [part.mean(0) if len(part) else own[-1] for part in np.array_split(own, 3)]
        change = np.abs(np.diff(own, axis=0)).sum(0) / max(len(own) - 1, 1)
        expected = [own.mean(0), *thirds, own[-1], own.max(0), own.min(0), own.std(0), change]
        np.testing.assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize("width", [4, 40])
def test_readout_and_leave_one_out_error_match_scikit_learn(width):
    rng, labels = np.random.default_rng(0), np.arange(15) % 3
    values = rng.normal(size=(15, width)) + labels[:, None]
    values = (values - values.mean(0)) / values.std(0)
    features, targets = values[:, None, None] * 7 + 3, 2 * np.eye(3)[labels] - 1
    peer = Ridge(2 * (1 + pooled._VARIANCE_FLOOR))
    ours = pooled.fit(features, labels, {"": [0]}, np.arange(15), ridge=2)
    np.testing.assert_allclose(
        ours.compute_scores(features[:, 0]), peer.fit(values, targets).predict(values)
    )
    left_out = [
        peer.fit(np.delete(values, i, 0), np.delete(targets, i, 0)).predict(values[[i]])[0]
        for i in range(15)
    ]
    error = np.mean((1 - left_out * targets).clip(0) ** 2)
    assert pooled.select_hyperparameters(
        features, labels, {"": [0]}, ridge=2
    ).error == pytest.approx(error)


def test_validation_selects_the_informative_view_and_pooling():
    labels = np.arange(2 * pooled.MAX_VALIDATION_RECORDS) % 2
    features = np.random.default_rng(0).normal(size=(len(labels), 2, 2, 3))
    features[:, 1, 0] += labels[:, None]
    choice = pooled.fit(features, labels, {"noise": [1], "signal": [0]}, np.arange(len(labels)))
    assert (choice.view, choice.pooling) == (1, "signal")


def test_validation_samples_several_examples_of_each_of_many_classes():
    labels = np.arange(4000) % 1000
    sizes = np.bincount(labels[pooled.sample_stratified_rows(labels, 500)])
    assert sizes.tolist() == [4] * 125


def test_tones_are_classified_at_any_amplitude_and_offset(tmp_path):
    def generate_tones(seed):
        rng, labels = np.random.default_rng(seed), np.arange(40) % 2
        waves = np.sin(np.outer(0.5 + 0.3 * labels, np.arange(90)) + rng.uniform(0, 7, (40, 1)))
        return waves * 10 ** rng.uniform(-5, 0, (40, 1)) + rng.normal(size=(40, 1)), labels

    (x, y), (x_test, y_test), design = (
        generate_tones(0),
        generate_tones(1),
        rclab_hw.design("ring", nodes=24),
    )
    x_test[0] = 0.1  # A flat one has no deviation of its own.
    np.savez(data := tmp_path / "tones.npz", x_train=x, y_train=y, x_test=x_test, y_test=y_test)
    model = rclab_hw.train(record_run(data, tmp_path / "run.h5", design))
    assert model.report["standardised"] == "alone"
    model.save(saved := tmp_path / "model.h5")
    sent = rclab_hw.predict(saved, data, "mock://", split="test")
    assert min(sent.report["accuracy"], sent.report["baseline_accuracy"]) > 0.95
    read = rclab_hw.predict(saved, record_run(data, tmp_path / "test.h5", design, split="test"))
    np.testing.assert_allclose(read.columns["score_1"], sent.columns["score_1"])


def test_too_many_sequences_are_rejected_before_recording(model, monkeypatch):
    monkeypatch.setattr("rclab_hw.tasks.sequences.records.MAX_POOLED", 24 * 5)
    with pytest.raises(UsageError, match="24 nodes support at most 5 sequences at a time, not 6"):
        rclab_hw.load_stimulus(RING, generate_echoes(6))
    with pytest.raises(UsageError, match="at most 5 sequences"):
        rclab_hw.predict(model, generate_echoes(6), "mock://")


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_readout_beats_both_baselines_on_delayed_echoes(design, directory, tmp_path):
    model = rclab_hw.train(record_run(directory, tmp_path / "run.h5", design))
    for report in (
        model.report,
        rclab_hw.predict(model, directory, "mock://", split="test").report,
    ):
        assert report["accuracy"] > 0.9 and "verdict" not in report
        assert max(report["baseline_accuracy"], report["raw_baseline_accuracy"]) < 0.8


def test_verdict_appears_when_a_baseline_is_as_accurate(tmp_path):
    sequences, labels = generate_echoes(20)
    shifted = [each + 9 * (label == "same") for each, label in zip(sequences, labels, strict=True)]
    report = rclab_hw.train(record_run((shifted, labels), tmp_path / "run.h5")).report
    assert "adds nothing" in report["verdict"] and "pooled input gets 100.0%" in report["verdict"]


@pytest.mark.parametrize("url", ["mock://", "rtl://?link=sync", "mock://?flip_to_host=3e-4"])
@pytest.mark.parametrize("kind", ["ring", "boolean"])
def test_each_sequence_starts_from_a_cleared_state(kind, url, tmp_path):
    design = rclab_hw.design("ring", "paper", nodes=5, inputs=2, r=1.0, v=0.125)  # Never forgets.
    if kind == "boolean":
        design = rclab_hw.design("boolean", "series", nodes=24, inputs=2)
    data = generate_echoes(3 if "rtl" in url else 100, steps=(1, 20))
    with rclab_hw.open_run(record_run(data, tmp_path / "run.h5", design, url)) as run:
        cuts = np.cumsum(np.repeat(list(map(len, data[0])), 3))[:-1]
        expected = [design.modelled_states(part) for part in np.split(run.inputs[:], cuts)]
        np.testing.assert_array_equal(design.features(run.states[:]), np.concatenate(expected))


@pytest.mark.parametrize(("protocol", "design"), [(1, RING), (2, RING), (2, DESIGNS["boolean"])])
def test_interrupted_run_can_be_trained_on_and_resumed(protocol, design, directory, tmp_path):
    url, path = f"mock://?protocol={protocol}", tmp_path / "run.h5"
    url += "" if design.is_exact else "&jitter_ns=0"
    with pytest.raises(LinkError):
        record_run(directory, path, design, f"{url}&unplug_after=200000")
    report = rclab_hw.train(path, folds=0).report
    assert 1 < report["records"] < 30 and not report["run_complete"]
    record_run(directory, path, design, url, resume=True)
    whole = record_run(directory, tmp_path / "whole.h5", design, url)
    np.testing.assert_array_equal(read_states(path), read_states(whole))


def test_loaded_model_predictions_are_equal_for_data_and_run(model, directory, tmp_path):
    model.save(tmp_path / "model.h5")
    expected = rclab_hw.predict(model, directory, "mock://", split="test").columns["score_same"]
    runs = (
        record_run(directory, tmp_path / "split.h5", split="test"),
        record_run(directory / "Echoes_TEST.ts", tmp_path / "file.h5", limit=9),
    )
    for run in runs:
        scores = rclab_hw.predict(tmp_path / "model.h5", run).columns["score_same"]
        np.testing.assert_allclose(scores, expected[: len(scores)])
    unlabelled = rclab_hw.predict(model, generate_echoes(40, seed=1)[0][::-1], "mock://")
    np.testing.assert_allclose(unlabelled.columns["score_same"], expected[::-1])


def test_predict_rejects_run_with_other_scaling_or_task(model, directory, tmp_path):
    with pytest.raises(DataError, match=r"differs .* input scaling"):
        rclab_hw.predict(model, record_run(generate_echoes(9, seed=5), tmp_path / "other.h5"))
    series = record_run(np.concatenate(generate_echoes(9)[0]), tmp_path / "series.h5")
    with pytest.raises(UsageError, match=r"task 'series'; expected .* 'sequences'"):
        rclab_hw.predict(model, series)
    with pytest.raises(UsageError, match=r"task 'sequences'; expected .* 'series'"):
        rclab_hw.predict(rclab_hw.train(series), directory, "mock://")
    with pytest.raises(UsageError, match="only on the host"):
        rclab_hw.predict(model, directory, "mock://", on_chip=True)


def test_duplicates_with_random_labels_score_at_chance(tmp_path):
    sequences, labels = generate_echoes(60, steps=(9, 12))
    labels = np.random.default_rng(1).permutation(labels)
    report = rclab_hw.train(
        record_run((sequences * 3, np.tile(labels, 3)), tmp_path / "r.h5")
    ).report
    assert all(report[name] < 0.7 for name in report if "accuracy" in name)


def test_predict_excludes_training_data_and_counts_unknown_class_as_error(model):
    (seen, seen_labels), (fresh, fresh_labels) = generate_echoes(30), generate_echoes(10, seed=2)
    assert "trained on" in rclab_hw.predict(model, (seen, seen_labels), "mock://").report["caution"]
    labels = [*seen_labels, *fresh_labels[:9], "odd"]
    report = rclab_hw.predict(model, (seen + fresh, labels), "mock://").report
    assert (report["left_out_as_training_data"], report["scored"]) == (30, 10)
    assert (report["unknown_classes"], report["overall_accuracy"]) == (["odd"], 0.9)


def test_search_improves_design_and_its_data_is_not_scored(directory, tmp_path):
    found = rclab_hw.search(rclab_hw.design("ring", nodes=4, inputs=2), directory, rounds=0)
    report = found.report
    assert report["validation_squared_error"] < report["validation_squared_error_before"]
    model = rclab_hw.train(record_run(directory, tmp_path / "run.h5", found.design))
    assert model.report["left_out_as_search_data"] == report["sequences"] == 22
    assert np.sum(model.report["confusion"]) == 8
    other = rclab_hw.train(record_run(directory, tmp_path / "test.h5", found.design, split="test"))
    assert rclab_hw.predict(other, directory, "mock://").report["scored"] == 8
    assert rclab_hw.load_stimulus(found.design, generate_echoes(1, steps=(500, 501))[0][0]).notes[
        "framing"
    ]


def test_memory_does_not_grow_with_the_length_of_a_sequence(tmp_path):
    def measure_peak_bytes(steps):
        data = generate_echoes(4, steps=(steps, steps + 1))
        run = record_run(data, tmp_path / f"{steps}.h5", scale=0.25)
        tracemalloc.start()
        rclab_hw.load_stimulus(RING, data).sha256()
        rclab_hw.train(run, folds=0)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert measure_peak_bytes(120_000) < measure_peak_bytes(40_000) + 400_000


def test_workbench_displays_sequences(model, directory, tmp_path):
    model.save(tmp_path / "model.h5")
    with Workbench() as bench:
        bench.use_design(RING)
        bench.use_data(Data(directory))
        bench.open_model(tmp_path / "model.h5")
        bench.connect("mock://")
        bench.single()
        assert bench.frame().predicted in model.readout.classes
        bench.open_run(record_run(directory, tmp_path / "run.h5", limit=2))
        assert bench.state.replay.rows == 2 and bench.frame().values.shape[1] == 2


def test_sweep_trains_on_sequences(directory, tmp_path):
    (tmp_path / "sweep.toml").write_text(
        f"name = 'Echoes'\nreservoir = 'ring'\ndevice = 'mock://'\n[design]\nnodes = 24\n"
        f"inputs = 2\n[data]\npath = '{directory}'\n[analyses.train]\nfolds = 2"
    )
    sweep.run_sweep(tmp_path / "sweep.toml", tmp_path / "out", workers=1)
    assert sweep.load_results(tmp_path / "out")["train.accuracy"].min() > 0.9


def test_cli_acquires_trains_and_predicts_sequences(rclab, directory, tmp_path):
    RING.save(tmp_path / "ring.json")
    board = ("--device", "mock://", "--data", directory, "--json")
    recorded = rclab("acquire", "ring.json", *board, "--scale", 0.25, "-o", "run.h5")
    counts = [json.loads(recorded.stdout)[key] for key in ("records", "recorded_now", "steps")]
    assert counts == [30, 30, sum(map(len, generate_echoes(30)[0]))]
    assert "raw baseline accuracy" in rclab("train", "run.h5", "-o", "model.h5").stdout
    tested = json.loads(rclab("predict", "model.h5", *board, "--split", "test").stdout)
    assert tested["records"] == 40 and tested["accuracy"] > 0.95
