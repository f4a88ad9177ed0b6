"""An answer depends on its picture alone, and a score on what the model has not seen."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import balanced_accuracy_score

import rclab_hw
from rclab_hw.arrays import pack_bits
from rclab_hw.data.images import ImageDataset
from rclab_hw.errors import DataError, UsageError
from rclab_hw.preprocessing.images import ImagePreprocessor, compute_thumbnails
from rclab_hw.reservoirs.boolean.networks import random_network
from rclab_hw.reservoirs.boolean.presets import preset_design
from rclab_hw.workflows.analyses.catalogue import analyze
from rclab_hw.workflows.estimators import BitRidgeClassifier, BooleanReservoir
from rclab_hw.workflows.experiments import reproduce

EXACT = "mock://?jitter_ns=0"
SMALL = preset_design("small", samples=8, readout={"samples": 8})


def record_run(path, stimulus, design=SMALL, url=EXACT, **options):
    if isinstance(stimulus, ImageDataset):
        stimulus = ImagePreprocessor(design).transform(stimulus)
    with rclab_hw.connect(url, design) as device:
        rclab_hw.acquire(device, stimulus, path, force=True, durable=False, **options)
    return path


def predict_images(model, images):
    with rclab_hw.connect(EXACT, model.design) as device:
        return model.predict_images(device, images)


def save_image_files(directory, images, labels):
    for index, (image, label) in enumerate(zip(images, labels, strict=True)):
        (directory / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image.astype(np.uint8)).save(directory / str(label) / f"{index}.png")
    return directory


@pytest.fixture(scope="module")
def model(digits, tmp_path_factory):
    directory = tmp_path_factory.mktemp("model")
    rclab_hw.train(record_run(directory / "run.h5", digits[:1000]), folds=0).save(
        directory / "model.h5"
    )
    return rclab_hw.load_model(directory / "model.h5")


@pytest.mark.parametrize("frame", ["moments", "image"])
def test_prediction_is_independent_of_other_images(digits, tmp_path, frame):
    design = SMALL.replace(encoding=SMALL.encoding.replace(frame=frame))
    model = rclab_hw.train(record_run(tmp_path / "run.h5", digits[:600], design), folds=0, ridge=30)
    ours, others = digits[1000:1040], digits[1100:1190]
    directory = save_image_files(tmp_path / "pictures", ours.images * 0.3, ours.labels)
    alone = rclab_hw.predict(model, directory, EXACT)
    assert alone.report["accuracy"] > 0.75

    large = np.pad(others.images[60:].repeat(3, 1).repeat(3, 2), ((0, 0), (0, 0), (9, 20)))
    neighbours = [*others.images[:20], *(255 - others.images[20:60]), *large]
    save_image_files(directory, neighbours, [f"{label}/more" for label in others.labels])
    expected = pd.DataFrame(alone.columns).set_index("file")["score_3"]
    for limit in (None, 25):
        beside = pd.DataFrame(rclab_hw.predict(model, directory, EXACT, limit=limit).columns)
        found = beside[~beside["file"].str.contains("/more/")].set_index("file")["score_3"]
        assert len(found) > 20 and found.equals(expected[found.index])


def test_transform_of_subset_equals_subset_of_transform(digits):
    mixed = np.concatenate([digits.images[:5] * 0.2, 255 - digits.images[5:20]])
    reservoir = BooleanReservoir(SMALL, EXACT)
    assert np.array_equal(reservoir.transform(mixed[2:6]), reservoir.transform(mixed)[2:6])


def test_image_frame_preserves_brightness(tmp_path):
    encoding = {"size": 4, "frame": "image", "thresholds": [60, 160]}
    design = random_network(16, samples=4, encoding=encoding)
    labels = np.arange(90) % 3
    images = np.random.default_rng(0).integers(40, size=(90, 6, 6)) + 100 * labels[:, None, None]
    np.savez(tmp_path / "train.npz", images=images[:60], labels=labels[:60])
    stimulus = rclab_hw.load_stimulus(design, tmp_path / "train.npz")
    rclab_hw.train(record_run(tmp_path / "run.h5", stimulus, design), folds=0).save(
        tmp_path / "m.h5"
    )
    save_image_files(tmp_path / "new", images[61::3], labels[61::3])
    assert rclab_hw.predict(tmp_path / "m.h5", tmp_path / "new", EXACT).report["accuracy"] == 1


def test_predict_reports_missing_classes(digits, tmp_path):
    names = np.array([*(f"0{digit}" for digit in range(9)), "other"])
    model = rclab_hw.train(
        record_run(
            tmp_path / "run.h5",
            ImageDataset.from_arrays(digits.images[:600], names[digits.labels[:600]]),
        ),
        folds=0,
    )
    new = digits[1000:1200][digits.labels[1000:1200] < 9]
    by_name, by_number = (
        predict_images(model, ImageDataset.from_arrays(new.images, labels)).report
        for labels in (names[new.labels], new.labels)
    )
    assert by_name == by_number
    assert by_name["accuracy"] > 0.8
    assert by_name["missing_classes"] == ["other"]


def test_predict_reports_unknown_classes(model, digits):
    new = digits[1000:1200]
    names = np.where(new.labels == 9, "other", new.labels.astype(str))
    prediction = predict_images(model, ImageDataset.from_arrays(new.images, names))
    right = (prediction.columns["predicted"] == new.labels) & (new.labels != 9)
    assert prediction.report["overall_accuracy"] == right.mean() > 0.7
    assert prediction.report["unknown_classes"] == ["other"]


def test_predict_handles_a_distinct_label_for_every_image(model, digits, tmp_path):
    images = ImageDataset(np.resize(digits.images[1000:], (30_000, 8, 8)), labels=np.arange(30_000))
    run = record_run(tmp_path / "run.h5", images)
    assert "29,990 of the data's 30,000" in rclab_hw.predict(model, run).report["note"]
    with pytest.raises(UsageError, match="30,000"):
        rclab_hw.train(run)


def test_limit_on_sorted_data_samples_every_class(model, digits, tmp_path):
    new = digits[1000:][np.argsort(digits.labels[1000:], kind="stable")]
    np.savez(tmp_path / "sorted.npz", images=new.images, labels=new.labels)
    columns = rclab_hw.predict(model, tmp_path / "sorted.npz", EXACT, limit=100).columns
    assert np.bincount(columns["true"]).tolist() == 10 * [10]
    assert np.array_equal(new.labels[columns["record"]], columns["true"])


@pytest.mark.parametrize("own_words", [False, True])
def test_duplicates_with_random_labels_score_at_chance(digits, tmp_path, own_words):
    rng = np.random.default_rng(0)
    copies = ImageDataset(digits.images[:150], labels=rng.integers(2, size=150))[
        rng.permutation(450) % 150
    ]
    stimulus = rclab_hw.Stimulus(SMALL.encode(copies.images), {"labels": copies.labels})
    run = record_run(tmp_path / "run.h5", stimulus if own_words else copies, url="mock://")
    report = rclab_hw.train(run, folds=3).report
    assert ("raw_baseline_accuracy" in report) != own_words
    assert max(value for name, value in report.items() if "accuracy" in name) < 0.65
    assert report["ridge"] > 10  # Copies in the validation data would favour learning by heart.
    for name in ("performance", "record-length", "ensembles"):
        assert analyze(name, [run], ridge=1).table.filter(like="accuracy").max(axis=None) < 0.7


def test_training_on_truth_table_reports_a_caution(tmp_path):
    bits = np.zeros((40, SMALL.words, SMALL.nodes), int)
    bits[:, 0, :2] = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (10, 1))
    stimulus = rclab_hw.Stimulus(pack_bits(bits), {"labels": bits[:, 0, 0]})
    report = rclab_hw.train(record_run(tmp_path / "run.h5", stimulus)).report
    assert report["accuracy"] == 1
    assert "also trained on" in report["caution"]


def test_predict_excludes_each_training_image(model, digits, tmp_path):
    assert "caution" in predict_images(model, digits[900:1:-7]).report
    repeated = record_run(tmp_path / "repeated.h5", digits[1:30], repeats=3)
    assert "caution" in rclab_hw.predict(model, repeated).report
    words = rclab_hw.Stimulus(SMALL.encode(digits.images[5:30]), {"labels": digits.labels[5:30]})
    assert "caution" in rclab_hw.predict(model, record_run(tmp_path / "words.h5", words)).report

    mixed, held_out = (
        predict_images(model, digits[:1200]).report,
        predict_images(model, digits[1000:1200]).report,
    )
    assert (mixed["left_out_as_training_data"], mixed["scored"]) == (1000, 200)
    assert mixed["confusion"] == held_out["confusion"]
    assert "caution" not in mixed


def test_format_1_model_recognizes_its_training_run():
    stored = Path(__file__).parents[2] / "stored" / "1"
    report = rclab_hw.predict(stored / "boolean-model.h5", stored / "boolean-run.h5").report
    assert "caution" in report
    assert "raw_baseline_accuracy" not in report


def test_raw_baseline_matches_scikit_learn(model, digits):
    # On the grid of 16 × 16 each pixel comes four times, which quarters its penalty.
    pixels = digits.images.reshape(-1, 64) / 255
    peer = RidgeClassifier(model.raw_baseline.ridge / 4).fit(pixels[:1000], digits.labels[:1000])
    scores = model.raw_baseline.compute_scores(compute_thumbnails(digits.images)[:, None])
    assert scores == pytest.approx(peer.decision_function(pixels), abs=1e-6)
    report = predict_images(model, digits[1000:]).report
    expected = balanced_accuracy_score(digits.labels[1000:], peer.predict(pixels[1000:]))
    assert report["raw_baseline_accuracy"] == pytest.approx(expected)
    assert report["accuracy"] > expected
    assert "verdict" not in report


def test_thumbnails_equal_area_means():
    images = np.random.default_rng(0).integers(256, size=(3, 28, 9), dtype=np.uint8)
    means = images.repeat(16, 1).repeat(16, 2).reshape(3, 16, 28, 16, 9).mean(axis=(2, 4))
    assert np.array_equal(compute_thumbnails(images), np.rint(means).reshape(3, 256))


def test_verdict_appears_when_raw_baseline_wins(digits, tmp_path):
    coarse = random_network(9, samples=4, encoding={"size": 3})
    report = rclab_hw.train(record_run(tmp_path / "run.h5", digits[:300], coarse), folds=2).report
    assert report["raw_baseline_accuracy"] > report["accuracy"] + 0.2
    assert "adds nothing" in report["verdict"] and "raw pixels" in report["verdict"]


@pytest.mark.parametrize("shape", [pd.DataFrame, pd.Series, lambda y: y[:, None], list])
def test_estimator_accepts_a_column_of_labels(digits, shape):
    records = SMALL.encode(digits.images[:200])
    labels = np.array(list("abcdefghij"), object)[digits.labels[:200]]
    assert BitRidgeClassifier().fit(records, shape(labels)).score(records, labels) > 0.9
    with pytest.raises(UsageError, match="one label"):
        BitRidgeClassifier().fit(records, np.c_[labels, labels])


def test_estimator_keeps_duplicates_in_one_fold():
    rng = np.random.default_rng(0)
    groups = np.arange(450) % 150
    copies, labels = rng.integers(256, size=(150, 4, 8), dtype=np.uint8)[groups], groups % 2
    assert BitRidgeClassifier().fit(copies, labels).readout_.ridge > 10
    jittered = copies ^ pack_bits(rng.random((450, 4, 64)) < 0.002)
    assert BitRidgeClassifier().fit(jittered, labels, groups).readout_.ridge > 10


def test_official_test_excludes_training_images(digits, tmp_path):
    def run_experiment(test):
        train = {"x_train": digits.images[:200], "y_train": digits.labels[:200]}
        np.savez(tmp_path / "set.npz", **train, x_test=test.images, y_test=test.labels)
        return reproduce("mnist", preset="small", seeds=[0], data=tmp_path / "set.npz")

    assert "tested on 50 others" in run_experiment(digits[100:250])["protocol"]
    with pytest.raises(DataError, match="also a training image"):
        run_experiment(digits[100:200])
