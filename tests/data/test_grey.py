import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.datasets import load_digits

from rclab_hw.data.grey import convert_to_grey


@pytest.mark.parametrize("keep_brightness", [False, True])
@given(
    arrays(np.uint8, (6, 5, 4)) | arrays(np.float32, (6, 5, 4), elements=st.integers(-900, 70_000))
)
def test_each_image_is_scaled_independently(keep_brightness, images):
    separate = [convert_to_grey(image[None], keep_brightness)[0] for image in images]
    assert np.array_equal(convert_to_grey(images, keep_brightness), separate)


def test_images_in_a_standard_range_keep_their_levels():
    counts = (
        load_digits().images
    )  # Up to 14, 15 or 16, with foreground at the top and bottom edges.
    levels = np.rint(counts * 255 / 16).astype(np.uint8)
    for converted in (counts, levels, 255 - levels, levels / 255, levels.astype(np.uint16) * 257):
        assert np.array_equal(convert_to_grey(converted), levels)


def test_background_is_detected_when_foreground_covers_most_of_border():
    image = np.full((1, 12, 12), 230, np.uint8)
    image[:, :2, :2] = image[:, :2, -2:] = image[:, -2:, :2] = image[:, -2:, -2:] = 0
    assert np.array_equal(convert_to_grey(image), image)
    assert np.array_equal(convert_to_grey(255 - image), image)


@pytest.mark.parametrize("gain", [0.002, 0.3, 7.1])
def test_contrast_is_normalized_at_any_gain(digits, gain):
    full_range = digits.images[digits.images.max(axis=(1, 2)) == 255]
    assert np.abs(convert_to_grey(gain * full_range) - full_range.astype(int)).max() <= 1


def test_keep_brightness_preserves_grey_levels():
    photographs = np.random.default_rng(0).integers(30, size=(3, 6, 6))
    photographs += np.reshape([20, 90, 220], (3, 1, 1))
    for converted in (photographs, photographs / 255, np.stack(3 * [photographs], axis=-1)):
        assert np.array_equal(convert_to_grey(converted, keep_brightness=True), photographs)
