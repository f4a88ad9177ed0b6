import numpy as np

from rclab_hw.tasks.images.pen import generate_pen_digits, render_strokes

SEVEN = [np.array([(0, 0), (6, 0), (2, 10)]), np.array([(2, 5), (6, 5)])]


def test_drawing_is_centered_and_scaled_like_mnist():
    image = render_strokes(SEVEN)
    assert np.array_equal(image, render_strokes([32 * stroke + 100 for stroke in SEVEN]))
    rows = np.flatnonzero(image.max(axis=1) > 127)
    assert image.shape == (28, 28) and (rows[0], rows[-1]) == (4, 23)
    assert image[5, 10:18].min() == 255 and not image[22, 16:].any()


def test_empty_drawing_is_blank_and_dot_is_visible():
    assert not render_strokes([]).any()
    assert 4 <= np.count_nonzero(render_strokes([[(3, 3)]])) <= 16


def test_synthetic_digits_are_seeded_balanced_and_distinct():
    digits = generate_pen_digits(200, seed=1)
    assert np.bincount(digits.labels).tolist() == [20] * 10
    assert len({image.tobytes() for image in digits.images}) == 200
    assert np.array_equal(digits.images, generate_pen_digits(200, seed=1).images)
