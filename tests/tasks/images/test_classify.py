import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import rclab_hw
from rclab_hw.data.images import ImageDataset
from rclab_hw.errors import DesignError, UsageError
from rclab_hw.preprocessing.images import ImagePreprocessor
from rclab_hw.readout.classification.chip import ChipClassifier
from rclab_hw.reservoirs.boolean.networks import random_network
from rclab_hw.reservoirs.boolean.presets import PRESETS, preset_design
from rclab_hw.workflows.estimators import BitRidgeClassifier, BooleanReservoir
from rclab_hw.workflows.experiments import mnist, reproduce

EXACT = "mock://?jitter_ns=0"
NAMES = np.array(["=zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"])


def record_run(design, images, path):
    with rclab_hw.connect(EXACT, design) as device:
        rclab_hw.acquire(device, ImagePreprocessor(design).transform(images), path)
    return path


@pytest.fixture(scope="module")
def named_digits(digits):
    return ImageDataset(digits.images, labels=NAMES[digits.labels])


@pytest.fixture(scope="module")
def model(named_digits, tmp_path_factory):
    design = preset_design("small", samples=30, readout={"samples": 16, "classes": 12})
    path = record_run(design, named_digits[:1200], tmp_path_factory.mktemp("run") / "run.h5")
    return rclab_hw.train(path, folds=2)


def test_readout_beats_baseline_that_matches_scikit_learn(model, named_digits):
    assert model.report["accuracy"] > model.report["baseline_accuracy"] > 0.85
    pixels = model.design.encoding.compute_bit_planes(named_digits.images).reshape(
        len(named_digits), -1
    )
    peer = RidgeClassifier(model.baseline.ridge).fit(pixels[:1200], named_digits.labels[:1200])
    inputs = model.design.extract_distinct_bits(model.design.encode(named_digits.images))
    assert np.array_equal(model.baseline.predict(inputs), peer.predict(pixels))


def test_loaded_model_predictions_are_equal_for_run_and_device(model, named_digits, tmp_path):
    model.save(tmp_path / "model")
    loaded = rclab_hw.load_model(tmp_path / "model")
    from_run = rclab_hw.predict(
        loaded, record_run(model.design, named_digits[1200:], tmp_path / "test.h5")
    )
    with rclab_hw.connect(EXACT, model.design) as device:
        live = model.predict_images(device, named_digits[1200:])
    assert loaded.report == model.report
    assert all(np.array_equal(from_run.columns[name], live.columns[name]) for name in live.columns)


def test_on_chip_scores_approximate_floating_point_scores(model, named_digits):
    chip = ChipClassifier.from_classifier(model.readout, 16, 12)
    inputs = model.design.encode(named_digits.images[1200:])
    with rclab_hw.connect(EXACT, model.design) as device:
        device.load(readout=model.chip_configuration())
        states, predictions = device.record(inputs), device.record(inputs, predict=True)
    bits = np.unpackbits(states[:, :16], axis=2, bitorder="little").astype(int)
    scores = np.einsum("rsn,snc->rc", bits, chip.weights) + chip.intercepts
    assert np.array_equal(predictions["scores"], scores.clip(-32768, 32767))
    assert np.array_equal(predictions["index"], scores.argmax(axis=1))
    assert model.compute_scores(predictions) == pytest.approx(
        model.compute_scores(states), abs=0.06
    )


def test_predict_rejects_other_design_and_inapplicable_option(model, named_digits, tmp_path):
    path = record_run(random_network(), named_digits[:20], tmp_path / "other.h5")
    with pytest.raises(DesignError, match="design that differs"):
        rclab_hw.predict(model, path)
    reframed = model.design.replace(encoding=model.design.encoding.replace(frame="image"))
    with pytest.raises(DesignError, match="design that differs"):
        rclab_hw.predict(model, record_run(reframed, named_digits[:20], tmp_path / "reframed.h5"))
    with pytest.raises(UsageError, match="`washout` does not apply"):
        rclab_hw.train(path, washout=5)


@pytest.mark.parametrize("nodes", [7, 100])
@pytest.mark.parametrize("preset", [name for name in PRESETS if name != "series"])
def test_presets_accept_any_node_count(preset, nodes, digits):
    design = preset_design(preset, nodes=nodes, seed=1)
    assert (
        design == preset_design(preset, nodes=nodes, seed=1) != preset_design(preset, nodes=nodes)
    )
    with rclab_hw.connect("mock://", design) as device:
        inputs = design.encode(digits.images[:3])
        assert np.array_equal(device.record(inputs)[:, 0] & inputs[:, 0], inputs[:, 0])


def test_estimators_work_in_a_grid_search(digits):
    pipeline = make_pipeline(
        BooleanReservoir(random_network(samples=12)), BitRidgeClassifier(samples=12)
    )
    search = GridSearchCV(clone(pipeline), {"bitridgeclassifier__ridge": [1e-6, 30]}, cv=2)
    search.fit(digits.images[:900].reshape(900, -1), digits.labels[:900])
    assert search.best_params_ == {"bitridgeclassifier__ridge": 30}
    assert search.score(digits.images[900:], digits.labels[900:]) > 0.8


def test_official_test_split_is_not_used_for_training(digits_file, tmp_path):

    arrays = dict(np.load(digits_file))
    reference = reproduce("mnist", preset="small", seeds=[0], data=digits_file, controls=True)
    for name in (
        "accuracy",
        "on_chip_accuracy",
        "triple_jitter_accuracy",
        "random_features_accuracy",
    ):
        assert reference[name] > 0.8
    np.savez(tmp_path / "shifted.npz", **arrays | {"y_test": (arrays["y_test"] + 1) % 10})
    shifted = reproduce("mnist", preset="small", seeds=[0], data=tmp_path / "shifted.npz")
    assert shifted["accuracy"] < 0.1


def test_predict_warns_when_scoring_training_data(model, named_digits):
    with rclab_hw.connect(EXACT, model.design) as device:
        seen, held_out = (model.predict_images(device, named_digits[i : i + 50]) for i in (0, 1200))
    assert "caution" in seen.report
    assert "caution" not in held_out.report


@pytest.mark.parametrize(
    ("options", "comparable"), [({}, True), ({"nodes": 16}, False), ({"preset": "large"}, False)]
)
def test_paper_accuracy_is_reported_only_for_matching_node_count(
    digits, tmp_path, monkeypatch, options, comparable
):
    monkeypatch.setattr(mnist, "PAPER_IMAGES", 60)
    x, y, data = digits.images, digits.labels, tmp_path / "few.npz"
    np.savez(data, x_train=x[:60], y_train=y[:60], x_test=x[60:80], y_test=y[60:80])
    report = reproduce("mnist", seeds=[0], data=data, **options)
    assert ("paper_accuracy" in report) == comparable
