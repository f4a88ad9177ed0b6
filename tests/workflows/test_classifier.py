"""The scikit-learn classifier."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import rclab_hw
from rclab_hw import ReservoirClassifier
from rclab_hw.tasks.sequences.shapes import cylinder_bell_funnel

SHAPES, LABELS = cylinder_bell_funnel(count=60)
UNEQUAL = [shape[: 128 - index % 7] for index, shape in enumerate(SHAPES)]
PAIRS = np.stack([SHAPES, SHAPES[:, ::-1]], axis=2)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_classifier_passes_check_estimator():
    check_estimator(ReservoirClassifier(rclab_hw.design("ring", nodes=20)))


@pytest.mark.parametrize(
    "X",
    [SHAPES, pd.DataFrame(SHAPES), PAIRS, PAIRS.mT, UNEQUAL, pd.Series(UNEQUAL), list(PAIRS)],
    ids=["table", "frame", "channels last", "channels first", "unequal", "column", "list"],
)
def test_classifier_accepts_sequences_in_any_shape(X):
    assert cross_val_score(ReservoirClassifier(), X, LABELS, cv=2, error_score="raise").min() > 0.8


def test_classifier_scores_equal_those_of_a_trained_model(tmp_path):
    design, test_sequences = (
        rclab_hw.design("ring", nodes=20),
        cylinder_bell_funnel(count=5, seed=1)[0],
    )
    with rclab_hw.connect("mock://", design) as device:
        stimulus = rclab_hw.load_stimulus(design, (UNEQUAL, LABELS))
        rclab_hw.acquire(device, stimulus, tmp_path / "run.h5", durable=False)
    prediction = rclab_hw.predict(
        rclab_hw.train(tmp_path / "run.h5", folds=0), test_sequences, "mock://"
    )
    scores = ReservoirClassifier(design).fit(UNEQUAL, LABELS).decision_function(test_sequences)
    np.testing.assert_allclose(scores[:, 0], prediction.columns["score_bell"])


def test_classifier_accepts_images_with_an_image_design(digits):
    classifier = ReservoirClassifier(rclab_hw.design("boolean", "small", samples=16), ridge=100)
    names = np.array(list("jihgfedcba"))[digits.labels]
    classifier.fit(digits.images[:200], names[:200])
    assert classifier.score(digits.images[200:300], names[200:300]) > 0.7


def test_classifier_accepts_colour_mixed_sizes_and_design_file(digits, tmp_path):
    rclab_hw.design("boolean", "small", samples=8).save(tmp_path / "net.json")
    classifier = ReservoirClassifier(tmp_path / "net.json", ridge=100)
    classifier.fit(digits.images[:200, ..., None].repeat(3, axis=3), digits.labels[:200])
    framed = [np.pad(image, index % 3) for index, image in enumerate(digits.images[200:300])]
    assert classifier.score(framed, digits.labels[200:300]) > 0.7
