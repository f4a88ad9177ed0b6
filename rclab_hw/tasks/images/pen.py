"""Digits drawn with a pen or a mouse: strokes, rendered as images framed like MNIST's."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw
from scipy.interpolate import CubicSpline

from rclab_hw.arrays import Bytes, Floats
from rclab_hw.data.images import ImageDataset
from rclab_hw.tasks.images import sample_digits

SIDE, _GLYPH_SIDE = 28, 20
_TRAINING_SCANS, _PEN_DIGITS = 1200, 10_800
_OVERSAMPLING = 3
_PEN_WIDTH = 2.7

# Glyphs of each digit: points xy on a grid, y downwards. A comma starts a new smooth stroke.
_GLYPHS = (
    ("50 22 15 28 49 77 73 61 40", "40 12 15 18 39 68 74 61 30", "51 30 13 17 49 77 73 51 31"),
    ("40 49", "50 49", "40 49", "23 50, 50 59", "22 40, 40 49, 29 69", "14 60, 60 59"),
    (
        "22 40 61 54 19, 19 79",
        "12 30 61 64 47 19, 19 48 89",
        "21 40 62 56 39 18 26 57 89",
        "11 40 62 47 29 08 26 47 78",
        "10 60, 60 19, 19 79",
        "21 40 52 18, 18 48 87",
    ),
    (
        "21 40 61 53 34, 34 65 67 49 18",
        "11 40 62 34, 34 64 77 49 17",
        "10 70, 70 34, 34 65 68 39 18",
        "20 50 62 24, 24 55 67 49 19",
    ),
    (
        "20 13 15, 15 85, 60 69",
        "50 06, 06 86, 50 59",
        "10 13 25 45 64, 60 69",
        "30 15, 15 45 74, 70 59",
        "20 14, 14 64, 60 69",
    ),
    (
        "20 70, 20 14, 14 44 66 58 39 08",
        "30 80, 30 24, 24 54 76 58 39 18",
        "80 40 22 34 55 67 49 18",
        "21 80, 21 24, 24 55 58 39 17",
        "20 70, 20 24, 24 64 77 59 29",
    ),
    (
        "60 32 15 28 49 77 65 45 17",
        "50 23 17 39 68 76 55 37 49",
        "30 13 17 49 78 75 56 49",
        "71 50 22 16 39 68 65 35 16",
    ),
    ("10 80, 80 39", "10 70, 70 49, 25 75", "13 11, 11 70, 70 59", "11 41 70, 70 54 49"),
    (
        "61 40 21 23 55 67 49 28 26 53 61",
        "44 22 40 62 44, 44 17 49 77 44",
        "60 30 22 45 57 39 27 44 71",
        "44 13 11 40 71 73 44, 44 15 18 49 78 75 44",
    ),
    (
        "61 40 21 13 34 53 61, 61 69",
        "61 40 21 23 44 62, 61 65 58 39 18",
        "71 50 22 24 44 71, 71 39",
        "60 30 12 24 44 63, 60 59",
        "72 50 20 13 35 64 72, 72 76 59 29",
    ),
)


def render_strokes(strokes: Sequence[ArrayLike], pen_width: float = _PEN_WIDTH) -> Bytes:
    """Make a 28 × 28 image of strokes, each (points, xy) with y downwards, of any size."""
    lines = [np.reshape(stroke, (-1, 2)) for stroke in strokes]
    canvas = Image.new("L", (SIDE * _OVERSAMPLING,) * 2)
    if lines:
        points, pen = np.concatenate(lines), ImageDraw.Draw(canvas)
        low, high = points.min(axis=0), points.max(axis=0)
        scale = (_GLYPH_SIDE - pen_width) / ((high - low).max() or 1)
        width = round(pen_width * _OVERSAMPLING)
        for line in lines:
            pixels = (((line - (low + high) / 2) * scale + SIDE / 2) * _OVERSAMPLING).tolist()
            pen.line(pixels, 255, width)
            for point in pixels:  # Round joints and ends.
                pen.circle(point, (width - 1) / 2, 255)
    return np.asarray(canvas.reduce(_OVERSAMPLING))


def generate_pen_digits(count: int, seed: int = 0) -> ImageDataset:
    """Generate digits from the usual glyphs, with random affine transforms, warps and noise."""
    rng = np.random.default_rng(seed)
    glyphs = [[_parse_strokes(glyph) for glyph in variants] for variants in _GLYPHS]
    labels = np.arange(count) % len(glyphs)
    images = np.empty((count, SIDE, SIDE), np.uint8)
    for image, label in zip(images, labels, strict=True):
        affine = np.eye(2) + rng.normal(0, [[0.2, 0.1], [0.2, 0.05]])
        warp = rng.normal(0, 0.7, (2, 2))
        strokes = []
        for points, spline in glyphs[label][rng.integers(len(glyphs[label]))]:
            warped_points = (
                points @ affine + np.sin(points / 2 + rng.normal(0, 0.2) + warp[0] * 9) @ warp
            )
            strokes.append(spline @ (warped_points + rng.normal(0, 0.35, points.shape)))
        image[:] = render_strokes(strokes, rng.uniform(1.9, 3.5))
    return ImageDataset(images, labels=labels)


def _parse_strokes(glyph: str) -> list[tuple[Floats, Floats]]:
    """Return each stroke's control points, and the matrix that interpolates them."""
    strokes = []
    for stroke in glyph.split(","):
        points = np.array([list(point) for point in stroke.split()], float)
        spline = CubicSpline(range(len(points)), np.eye(len(points)), bc_type="natural")
        strokes.append((points, spline(np.linspace(0, len(points) - 1, 2 * len(points) - 1))))
    return strokes


def load_pen_digit_split(split: str) -> ImageDataset:
    """Return digits for a readout that is to classify what a mouse draws.

    Scanned digits alone generalize poorly to those, so the training split adds synthetic ones.
    """
    return _load_scanned_digits()[_TRAINING_SCANS:] if split == "test" else _load_training_digits()


@cache
def _load_scanned_digits() -> ImageDataset:
    """Return scikit-learn's digits, upsampled to the size of drawn ones."""
    digits, margin = sample_digits(), (SIDE - _GLYPH_SIDE) // 2
    size = (_GLYPH_SIDE, _GLYPH_SIDE)
    upsampled_images = np.stack(
        [np.asarray(Image.fromarray(image).resize(size)) for image in digits.images]
    )
    thinned_images = (
        (1.5 * upsampled_images - 90).clip(0, 255).astype(np.uint8)
    )  # Enlarging blurs the strokes.
    return ImageDataset(
        np.pad(thinned_images, ((0, 0), (margin, margin), (margin, margin))), labels=digits.labels
    )


@cache
def _load_training_digits() -> ImageDataset:
    scans, synthetic_digits = (
        _load_scanned_digits()[:_TRAINING_SCANS],
        generate_pen_digits(_PEN_DIGITS),
    )
    assert scans.labels is not None and synthetic_digits.labels is not None
    images = np.concatenate([scans.images, synthetic_digits.images])
    return ImageDataset(images, labels=np.concatenate([scans.labels, synthetic_digits.labels]))
