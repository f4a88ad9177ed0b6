import numpy as np
import pytest
from scipy import ndimage

from rclab_hw.arrays import unpack_bits
from rclab_hw.reservoirs.boolean.encoding import ImageEncoding
from rclab_hw.reservoirs.boolean.reduction import reduce_images


@pytest.mark.parametrize("size", [3, 7, 16])
def test_ink_frame_reduction_matches_supersampling(digits, size):
    images = np.pad(digits.images[:5], ((0, 0), (1, 4), (3, 2)))
    for image, grid in zip(images, reduce_images(images, size, "ink"), strict=True):
        centre = np.array(ndimage.center_of_mass(image)) + 0.5
        foreground = np.argwhere(image)
        half = max(*(centre - foreground.min(axis=0)), *(foreground.max(axis=0) + 1 - centre))
        steps = ((np.arange(size * 100) + 0.5) / (size * 100) * 2 - 1) * half
        rows, columns = (np.floor(c + steps).astype(int) + 20 for c in centre)
        fine = np.pad(image, 20)[np.ix_(rows, columns)]
        assert grid == pytest.approx(fine.reshape(size, 100, size, 100).mean(axis=(1, 3)), abs=4)


def test_moments_frame_deskews_slanted_stroke():
    vertical, slanted = np.zeros((2, 1, 28, 28), np.uint8)
    for row in range(4, 24):
        vertical[0, row, 12:16] = slanted[0, row, row - 2 : row + 2] = 255
    assert reduce_images(slanted, 12, "moments") == pytest.approx(
        reduce_images(vertical, 12, "moments"), abs=20
    )


def test_default_placement_encodes_vertical_strips():
    image = np.zeros((1, 16, 16), np.uint8)
    image[0, 3, 9], image[0, 0, 0] = 128, 127
    encoding = ImageEncoding(frame="image")
    words = encoding.encode(image, 64)
    assert np.argwhere(unpack_bits(words[0], 64)).tolist() == [[2, 16 + 3]]
    assert np.argwhere(encoding.decode_words(words[0], 64)).tolist() == [[3, 9]]


@pytest.mark.parametrize("frame", ["ink", "image", "moments"])
def test_encoding_is_zero_only_for_blank_image(frame):
    images = np.zeros((2, 8, 8), np.uint8)
    images[1, 0, 7] = 255
    assert ImageEncoding(frame=frame).encode(images, 50).any(axis=(1, 2)).tolist() == [False, True]


def test_encode_routes_bits_according_to_placement():
    rng = np.random.default_rng(0)
    images = rng.integers(256, size=(900, 3, 3), dtype=np.uint8)
    placement = rng.integers(-1, 18, size=(3, 21))
    encoding = ImageEncoding(
        size=3, thresholds=(60, 170), frame="image", placement=placement.tolist()
    )
    plane, column, row = np.unravel_index(placement.clip(0), (2, 3, 3))
    expected = (images[:, row, column] >= np.array([60, 170])[plane]) & (placement >= 0)
    assert np.array_equal(encoding.encode(images, 21), np.packbits(expected, -1, "little"))
