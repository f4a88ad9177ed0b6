"""Signatures of prepared images, by which their rounded copies are recognized."""

import numpy as np

from rclab_hw.arrays import Array, Bytes, Floats
from rclab_hw.readout.classification.duplicates import (
    Signatures,
    get_signature_width,
    project_values,
)
from rclab_hw.support.rows import iterate_slices

SIGNATURE_DTYPE = np.dtype(("<f2", get_signature_width(sample_count=0)))

_BLOCK_PIXEL_COUNT = 1 << 20
_ONE_DECIMAL_STEP = 25.5
_MAX_STEP = 32
"""In grey levels: one decimal, and some stretching. Coarser levels are taken as exact."""
_MAX_UNCONDITIONAL_STEP = 3
"""Two decimals. Rounding this fine leaves no trace in an image that has few levels anyway."""
_MIN_GRID_LEVELS = 4
_STEP_MARGIN = 0.75  # Conversion to 8 bits rounds again.
_TOLERANCE_PER_STEP = 0.5  # The RMS error of rounding is 0.29 steps.
_MAX_TOLERANCE_PER_DEVIATION = 0.25


def compute_signatures(images: Bytes, keeps_brightness: bool) -> Array:
    """Return a signature for each of a stack of prepared images."""
    signatures = np.empty(len(images), SIGNATURE_DTYPE)
    for chunk in iterate_slices(range(len(images)), _BLOCK_PIXEL_COUNT // images[0].size + 1):
        pixels = images[chunk].reshape(-1, images[0].size)
        signatures[chunk] = _compute_block(pixels, keeps_brightness).to_array()
    return signatures


def _compute_block(pixels: Bytes, keeps_brightness: bool) -> Signatures:
    pixel_count = pixels.shape[1]
    values = pixels.astype(np.float32)
    means = values.mean(axis=1, keepdims=True)
    values -= means
    norms = np.sqrt(np.einsum("ij,ij->i", values, values))
    if keeps_brightness:
        values += means
        scales = np.full(len(pixels), 255 * np.sqrt(pixel_count))
    else:
        # Rounding moves the bounds of the contrast normalization, so gain and offset are ignored.
        scales = np.maximum(norms, 1)
    steps = _estimate_steps(pixels)
    foreground_norms = np.sqrt(np.count_nonzero(pixels, axis=1))  # Black has no rounding error.

    def compute_tolerances(step_levels: Floats) -> Floats:
        tolerances = _TOLERANCE_PER_STEP * (step_levels + _STEP_MARGIN) * foreground_norms
        return np.asarray(np.minimum(tolerances, _MAX_TOLERANCE_PER_DEVIATION * norms) / scales)

    no_samples = np.empty((len(pixels), 0))
    return Signatures(
        min_tolerance=compute_tolerances(np.minimum(steps, _MAX_UNCONDITIONAL_STEP)),
        tolerance=compute_tolerances(steps),
        resolution=steps,
        projections=project_values(values, pixel_count) / scales[:, None],
        samples=no_samples,
        sample_tolerances=no_samples,
    )


def _estimate_steps(pixels: Bytes) -> Floats:
    """Return each image's quantization step, from the gaps between its grey levels.

    Rounding to significant digits is coarse only in the bright half of the range, which is the
    dark half of an inverted image. So each half is measured by itself.
    """
    sorted_pixels = np.sort(pixels, axis=1, kind="stable")
    gaps, levels = np.diff(sorted_pixels, axis=1), sorted_pixels[:, 1:]
    is_bright = levels > sorted_pixels[:, -1:] // 2
    is_dark = ~is_bright & (levels > 0)
    bright_steps, dark_steps = (
        np.where(is_in_half & (gaps > 0), gaps, 255).min(axis=1, initial=255)
        for is_in_half in (is_bright, is_dark)
    )
    # Gaps among a few pixels are wide by chance.
    dark_level_counts = np.count_nonzero(is_dark & (gaps > 0), axis=1)
    has_dark_grid = (dark_level_counts >= _MIN_GRID_LEVELS) & (dark_steps <= _MAX_STEP)
    has_dark_grid &= np.count_nonzero(is_dark, axis=1) >= 2 * dark_level_counts
    steps = np.maximum(bright_steps, dark_steps * has_dark_grid).astype(float)

    is_sparse = steps > _MAX_STEP
    tenths = pixels[is_sparse] / _ONE_DECIMAL_STEP
    has_one_decimal = (np.abs(tenths - tenths.round()) * _ONE_DECIMAL_STEP < 1).all(axis=1)
    has_one_decimal &= steps[is_sparse] < 255
    steps[is_sparse] = np.where(has_one_decimal, _ONE_DECIMAL_STEP, _MAX_UNCONDITIONAL_STEP)
    return np.asarray(steps)
