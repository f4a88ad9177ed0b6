import numpy as np
import pytest
from scipy.ndimage import map_coordinates

import rclab_hw
from rclab_hw.data.images import ImageDataset
from rclab_hw.errors import RclabError
from rclab_hw.preprocessing.augmentation import _warp_images, distort_images
from rclab_hw.readout.classification import selection

DESIGN = rclab_hw.design("boolean", "small", samples=8)


def record_run(path, data, **options):
    with rclab_hw.connect("mock://", DESIGN) as board:
        rclab_hw.acquire(board, rclab_hw.load_stimulus(DESIGN, data, **options), path)
    return path


def test_distortion_is_small_and_independent_of_other_images():
    images = np.zeros((400, 30, 40), np.uint8)
    images[::2, 8:14, 24:32], images[1::2] = 255, 200
    copies = distort_images(ImageDataset(images), seed=0).images
    assert (copies[1::2] == 200).all()
    blobs = copies[::2] / copies[::2].sum(axis=(1, 2), keepdims=True)
    centres = np.einsum("nyx,cyx->nc", blobs, np.indices((30, 40)))
    assert centres.mean(axis=0) == pytest.approx([10.5, 27.5], abs=0.5)
    assert ((centres.std(axis=0) > 0.5) & (centres.std(axis=0) < 3)).all()
    assert np.array_equal(distort_images(ImageDataset(images), seed=0).images, copies)


def test_warp_interpolation_matches_scipy():
    rng = np.random.default_rng(0)
    image = rng.integers(256, size=(1, 9, 14), dtype=np.uint8)
    bends, warped = rng.normal(0, 0.3, (2, 1, 9, 14)), np.zeros_like(image)
    _warp_images(image, np.zeros(1), np.ones((2, 1)), bends, warped)
    coordinates = np.indices((9, 14)) + bends[:, 0] * [[[9]], [[14]]]
    assert np.array_equal(
        warped[0], map_coordinates(image[0], coordinates, order=1, mode="nearest")
    )


def test_distortion_preserves_each_image_size():
    images = np.zeros((2, 9, 9), np.uint8)
    images[0], images[1, :4, :6] = 90, 50
    sized = ImageDataset(images, shapes=np.array([[9, 9], [4, 6]]))
    assert np.array_equal(distort_images(sized, seed=0).images, images)


def test_augmented_copies_stay_in_one_fold_and_are_not_scored(digits, tmp_path):
    """With labels drawn at random, only a copy that leaks into training can beat chance."""
    labels = np.random.default_rng(0).integers(2, size=120)
    run = record_run(tmp_path / "run.h5", (digits.images[:120], labels), augment=6)
    model = rclab_hw.train(run, ridge=1, samples=8)
    assert (model.report["records"], model.report["scored"]) == (840, 120)
    assert np.sum(model.report["confusion"]) == 120
    assert model.report["accuracy"] < 0.62
    assert np.sum(rclab_hw.predict(model, run).report["confusion"]) == 120
    assert np.sum(rclab_hw.analyze("digits", [run], samples=8).report["confusion"]) == 120


def test_augmented_copies_do_not_affect_ridge_selection():
    bits, is_copy = np.arange(400) % 2, np.arange(400) >= 100
    noise = np.random.default_rng(0).integers(2, size=400)
    states = np.where(is_copy, noise, bits).astype(np.uint8).reshape(-1, 1, 1)
    blurred = selection.fit(states, bits, groups=np.arange(400) % 100)
    aware = selection.fit(states, bits, groups=np.arange(400) % 100, distorted=is_copy)
    assert aware.ridge < blurred.ridge


def test_augmentation_improves_accuracy_on_few_images(digits, tmp_path):
    large = ImageDataset.from_arrays(
        np.kron(digits.images[:500], np.ones((3, 3))), digits.labels[:500]
    )
    plain, augmented = (
        rclab_hw.train(record_run(tmp_path / f"{n}.h5", large[:50], augment=n), folds=0)
        for n in (0, 10)
    )
    before, after = (rclab_hw.predict(m, large[50:], "mock://").report for m in (plain, augmented))
    assert after["accuracy"] > before["accuracy"]


def test_augment_rejects_invalid_use(digits, digits_file):
    with pytest.raises(RclabError, match="no labels"):
        rclab_hw.load_stimulus(DESIGN, digits.images, augment=1)
    with pytest.raises(RclabError, match="only to training images"):
        rclab_hw.load_stimulus(DESIGN, digits_file, split="test", augment=1)
    with pytest.raises(RclabError, match="from 0 to 50"):
        rclab_hw.load_stimulus(DESIGN, digits, augment=-1)
