"""Converting images of any type and range to 8-bit grey, each independently of the others."""

from contextlib import suppress
from math import isqrt

import numpy as np
from numpy.typing import ArrayLike

from rclab_hw.arrays import Array, Bytes, Floats
from rclab_hw.errors import DataError
from rclab_hw.support.kernels import run_in_parallel
from rclab_hw.support.rows import iterate_slices

_FULL_SCALES = np.array([1, 16, 255, 1023, 4095, 65535])
"""The standard white levels. 16 is that of the UCI digits."""
_NEARLY_FULL = 0.85
_OVERSHOOT, _UNDERSHOOT = 1.001, 0.05  # Arithmetic may leave white too high, and black too low.
_MIN_FOREGROUND_PIXELS = 3
_NOISE_DEVIATIONS = 7.5  # Median absolute deviations, or five standard deviations.
_MIN_CONTRAST, _MAX_BACKGROUND_LEVEL = 32, 128
_BLOCK_PIXELS = 1 << 19


def convert_to_grey(images: ArrayLike, keep_brightness: bool = False) -> Bytes:
    """Return uint8 images (count, height, width), from colour, flat or grey ones.

    Each is rescaled to 0..255 with its background black, so that only its shape is left.
    With `keep_brightness` it is only scaled, so that the next higher standard white level is 255.
    """
    values = convert_to_stack(images)
    grey = np.empty(values.shape[:3], np.uint8)

    def convert_block(chunk: slice) -> None:
        block = values[chunk].mean(axis=3) if values.ndim == 4 else values[chunk]
        minima, maxima = (
            reduction(block, axis=(1, 2)).astype(float) for reduction in (np.min, np.max)
        )
        if not np.isfinite([minima, maxima]).all():
            raise DataError("The images contain NaN or infinity. Remove or fill those pixels.")
        if keep_brightness:
            grey[chunk] = _rescale_levels(block, *_find_nominal_range(minima, maxima))
        else:
            grey[chunk] = _rescale_levels(block, *_find_contrast_levels(block, minima, maxima))
            _subtract_backgrounds(grey[chunk])

    run_in_parallel(
        convert_block, iterate_slices(range(len(values)), _BLOCK_PIXELS // grey[0].size + 1)
    )
    return grey


def convert_to_stack(images: ArrayLike) -> Array:
    """Return a view shaped (count, height, width), or (count, height, width, colours)."""
    values = np.asarray(images)
    if values.dtype == object:  # From pandas' nullable dtypes.
        with suppress(TypeError, ValueError):
            values = values.astype(float)
    if values.ndim == 2 and isqrt(values.shape[1]) ** 2 == values.shape[1]:
        values = values.reshape(len(values), *2 * [isqrt(values.shape[1])])
    if values.ndim == 4 and values.shape[3] not in (1, 3, 4) and values.shape[1] in (1, 3):
        values = np.moveaxis(values, 1, 3)
    is_colour = values.ndim == 4 and values.shape[3] in (1, 3, 4)
    if not (is_colour or values.ndim == 3) or not values.size or values.dtype.kind not in "buif":
        raise DataError(
            f"The images have dtype {values.dtype} and shape {values.shape}; expected numbers with "
            "shape (count, height, width)."
        )
    return values[..., :3] if is_colour else values


def _rescale_levels(images: Array, black_levels: Floats, white_levels: Floats) -> Array:
    if images.dtype == np.uint8 and (black_levels == 0).all() and (white_levels == 255).all():
        return images
    gains = 255 / np.where(white_levels == black_levels, np.inf, white_levels - black_levels)
    levels: Floats = (images - black_levels[:, None, None]) * gains[:, None, None]
    return np.rint(levels, out=levels).clip(0, 255, out=levels)


def _find_nominal_range(minima: Floats, maxima: Floats) -> tuple[Floats, Floats]:
    """Return the narrowest standard range, from 0 or about 0, that contains each image."""
    magnitude = np.maximum(maxima, -minima)
    index = np.searchsorted(_FULL_SCALES * _OVERSHOOT, magnitude).clip(max=len(_FULL_SCALES) - 1)
    white_levels = np.where(magnitude > _FULL_SCALES[-1], magnitude, _FULL_SCALES[index])
    return np.where(minima < -_UNDERSHOOT * white_levels, -white_levels, 0), white_levels


def _find_contrast_levels(images: Array, minima: Floats, maxima: Floats) -> tuple[Floats, Floats]:
    """Return the level of each image's background, and that of its strongest foreground."""
    minima, maxima = _exclude_outlier_pixels(images, minima, maxima)
    # Border pixels near either end of the range dominate. The foreground often touches the sides
    # and rarely the corners, so the corners get half of the weight.
    corners = images[:, [0, 0, -1, -1], [0, -1, 0, -1]]
    low, high = minima[:, None], maxima[:, None]
    offsets = (part.clip(low, high) - (low + high) / 2 for part in (_get_border(images), corners))
    has_white_background = sum((offset * offset**2).mean(axis=1) for offset in offsets) > 0

    # An image that nearly fills a standard range is assumed to use that range, as in MNIST.
    black_levels, white_levels = _find_nominal_range(minima, maxima)
    fills_range = np.where(has_white_background, maxima == white_levels, minima == black_levels)
    fills_range &= maxima - minima >= _NEARLY_FULL * (white_levels - black_levels)
    minima, maxima = (
        np.where(fills_range, black_levels, minima),
        np.where(fills_range, white_levels, maxima),
    )
    return np.where(has_white_background, maxima, minima), np.where(
        has_white_background, minima, maxima
    )


def _exclude_outlier_pixels(images: Array, minima: Floats, maxima: Floats) -> tuple[Floats, Floats]:
    """Return the bounds without up to two hot or dead pixels, unless the others are all equal."""
    pixels, minima, maxima = images.reshape(len(images), -1), minima.copy(), maxima.copy()
    bright_counts = np.count_nonzero(pixels > (minima + maxima)[:, None] / 2, axis=1)
    minority_counts = np.minimum(bright_counts, pixels.shape[1] - bright_counts)
    for index in np.flatnonzero((minority_counts > 0) & (minority_counts < _MIN_FOREGROUND_PIXELS)):
        sorted_pixels, outlier_count = np.sort(pixels[index]), minority_counts[index]
        inliers = (
            sorted_pixels[:-outlier_count]
            if bright_counts[index] == outlier_count
            else sorted_pixels[outlier_count:]
        )
        if inliers[0] < inliers[-1]:
            minima[index], maxima[index] = inliers[0], inliers[-1]
    return minima, maxima


def _get_border(images: Array) -> Array:
    return np.hstack([images[:, 0], images[:, -1], images[:, :, 0], images[:, :, -1]])


def _subtract_backgrounds(images: Bytes) -> None:
    """Zero each uniform background and its noise, which would otherwise encode as foreground."""
    borders = _get_border(images)
    nonblack_indices = np.flatnonzero(2 * np.count_nonzero(borders, axis=1) > borders.shape[1])
    level = np.median(borders[nonblack_indices], axis=1)
    noise = np.median(np.abs(borders[nonblack_indices] - level[:, None]), axis=1)
    thresholds = level + np.maximum(_NOISE_DEVIATIONS * noise, _MIN_CONTRAST)
    for index, threshold in zip(nonblack_indices, thresholds, strict=True):
        if threshold < _MAX_BACKGROUND_LEVEL:  # Otherwise the border is part of the foreground.
            images[index] = np.rint((images[index] - threshold).clip(0) * (255 / (255 - threshold)))
