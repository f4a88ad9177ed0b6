"""Downsamples grey images to a small grid by area averaging."""

import numpy as np

from rclab_hw.arrays import Bytes, Floats
from rclab_hw.errors import UsageError
from rclab_hw.support.kernels import compile_kernel

_FRAMES = ("image", "ink", "moments")
_HALF_SIDE_IN_DEVIATIONS = 1.9


def reduce_images(images: Bytes, size: int, frame: str) -> Floats:
    """Return (count, size, size) grey levels. A blank image gives zeros."""
    if images.ndim != 3 or images.dtype != np.uint8:
        raise UsageError(
            f"images has dtype {images.dtype} and shape {images.shape}; expected uint8, shaped "
            "(count, height, width). Use convert_to_grey()."
        )
    grids = np.zeros((len(images), size, size))
    _resample_images(np.require(images, requirements=("C", "W")), _FRAMES.index(frame), grids)
    return grids.round(6)  # Rounding error must not put a cell just below an equal threshold.


@compile_kernel
def _resample_images(images: Bytes, crop_mode: int, grids: Floats) -> None:
    size, (height, width) = grids.shape[1], images.shape[1:]
    # Prefix sums along a pixel row: a cell's sum is the difference between its edges.
    pixel_prefix_sums, cell_prefix_sums = np.zeros(width + 2), np.empty(size + 1)
    for index in range(len(images)):
        image, grid = images[index], grids[index]
        if not image.any():
            continue
        centre_x, centre_y, half_width, half_height, slant = _compute_bounding_box(image, crop_mode)
        cell_width, cell_height = 2 * half_width / size, 2 * half_height / size
        for y in range(height):
            top_edge = (y - centre_y + half_height) / cell_height
            bottom_edge = top_edge + 1 / cell_height
            mass = 0
            for x in range(width):
                mass += image[y, x]
                pixel_prefix_sums[x + 1] = mass
            if not mass:
                continue
            left_edge = centre_x - half_width + slant * (y + 0.5 - centre_y)
            for column in range(size + 1):
                edge = min(max(left_edge + column * cell_width, 0.0), width)
                pixel = np.uint32(edge)
                left_sum, right_sum = pixel_prefix_sums[pixel], pixel_prefix_sums[pixel + 1]
                cell_prefix_sums[column] = left_sum + (edge - pixel) * (right_sum - left_sum)
            for row in range(max(0, int(top_edge)), min(size, int(bottom_edge) + 1)):
                fraction = _compute_overlap(top_edge, bottom_edge, row) / cell_width
                for column in range(size):
                    cell_sum = cell_prefix_sums[column + 1] - cell_prefix_sums[column]
                    grid[row, column] += fraction * cell_sum


@compile_kernel
def _compute_overlap(start: float, stop: float, cell: int) -> float:
    return max(0.0, min(stop, cell + 1) - max(start, cell))


@compile_kernel
def _compute_bounding_box(image: Bytes, crop_mode: int) -> tuple[float, float, float, float, float]:
    """Return the centre (x, y), half width, half height and slant of the grid's region."""
    height, width = image.shape
    if crop_mode == 0:
        return width / 2, height / 2, width / 2, height / 2, 0.0

    mass = sum_x = sum_y = sum_xx = sum_xy = sum_yy = 0.0
    left, right, top, bottom = width, 0, height, 0
    for row in range(height):
        for column in range(width):
            grey = image[row, column]
            if grey:
                x, y = column + 0.5, row + 0.5
                mass, sum_x, sum_y = mass + grey, sum_x + grey * x, sum_y + grey * y
                sum_xx, sum_xy = sum_xx + grey * x * x, sum_xy + grey * x * y
                sum_yy += grey * y * y
                left, right = min(left, column), max(right, column + 1)
                top, bottom = min(top, row), max(bottom, row + 1)
    x, y = sum_x / mass, sum_y / mass
    if crop_mode == 1:
        half_side = max(x - left, right - x, y - top, bottom - y)
        return x, y, half_side, half_side, 0.0

    pixel_variance = 1 / 12
    variance_y, covariance = sum_yy / mass - y * y + pixel_variance, sum_xy / mass - x * y
    slant = covariance / variance_y
    variance_x = sum_xx / mass - x * x + pixel_variance - slant * covariance
    half_width = _HALF_SIDE_IN_DEVIATIONS * variance_x**0.5
    half_height = _HALF_SIDE_IN_DEVIATIONS * variance_y**0.5
    # The geometric mean with a square box keeps a digit 1 narrower than a 0.
    half_side = max(half_width, half_height)
    return x, y, (half_width * half_side) ** 0.5, (half_height * half_side) ** 0.5, slant
