"""Data augmentation: randomly distorted copies of images."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rclab_hw.arrays import Bytes, Floats
from rclab_hw.data.images import ImageDataset
from rclab_hw.support.kernels import compile_kernel, run_in_parallel
from rclab_hw.support.rows import iterate_slices

_ROTATION_STD_RAD = 0.1
_SCALE_STD = 0.05
_DISPLACEMENT_STD = 0.025
"""As a fraction of the image's side."""
_KNOT_COUNT = 4
_BLOCK_PIXELS = 1 << 19

_Distortions = tuple[Floats, Floats, Floats]
"""Each image's angle, and for each axis its scale and the displacements of its knots."""


def generate_distorted_copies(images: ImageDataset, copy_count: int) -> Iterator[ImageDataset]:
    return (distort_images(images, seed) for seed in range(copy_count))


def distort_images(images: ImageDataset, seed: int) -> ImageDataset:
    """Rotate, scale and elastically deform each image a little. None is mirrored."""
    rng, (height, width) = np.random.default_rng(seed), images.images.shape[1:]

    def distort_stack(stack: Bytes) -> Bytes:
        output_images = np.zeros((len(stack), height, width), np.uint8)
        row_weights, column_weights = map(_compute_knot_weights, stack.shape[1:])

        def warp_block(job: tuple[slice, _Distortions]) -> None:
            rows, (angles_rad, scales, knots) = job
            originals = np.require(stack[rows], requirements=("C", "W"))
            displacements = row_weights @ knots @ column_weights.T
            _warp_images(originals, angles_rad, scales, displacements, output_images[rows])

        blocks = iterate_slices(range(len(stack)), max(_BLOCK_PIXELS // stack[0].size, 1))
        run_in_parallel(
            warp_block, [(rows, _draw_distortions(rng, len(stack[rows]))) for rows in blocks]
        )
        return output_images

    return replace(images, images=images.map_images(distort_stack))


def _draw_distortions(rng: np.random.Generator, image_count: int) -> _Distortions:
    return (
        rng.normal(0, _ROTATION_STD_RAD, image_count),
        rng.normal(1, _SCALE_STD, (2, image_count)),
        rng.normal(0, _DISPLACEMENT_STD, (2, image_count, _KNOT_COUNT, _KNOT_COUNT)),
    )


@compile_kernel
def _warp_images(
    images: Bytes, angles_rad: Floats, scales: Floats, displacements: Floats, out: Bytes
) -> None:
    """Interpolate each output pixel bilinearly at its source position."""
    image_count, height, width = images.shape
    middle_row, middle_column = (height - 1) / 2, (width - 1) / 2
    for i in range(image_count):
        cos, sin = np.cos(angles_rad[i]), np.sin(angles_rad[i])
        for row in range(height):
            for column in range(width):
                y, x = row - middle_row, column - middle_column
                dy = scales[0, i] * (y * cos + x * sin) + height * displacements[0, i, row, column]
                dx = scales[1, i] * (x * cos - y * sin) + width * displacements[1, i, row, column]
                top, bottom, y_weight = _find_neighbours(middle_row + dy, height)
                left, right, x_weight = _find_neighbours(middle_column + dx, width)
                top_level = (1 - x_weight) * images[i, top, left] + x_weight * images[i, top, right]
                bottom_level = (1 - x_weight) * images[i, bottom, left] + x_weight * images[
                    i, bottom, right
                ]
                out[i, row, column] = int(
                    (1 - y_weight) * top_level + y_weight * bottom_level + 0.5
                )


@compile_kernel
def _find_neighbours(position: float, pixel_count: int) -> tuple[np.uint32, np.uint32, float]:
    """Return the pixels on either side of a clamped position, and the second one's weight."""
    position = min(max(position, 0.0), pixel_count - 1.0)
    next_position = min(position + 1, pixel_count - 1.0)
    return np.uint32(position), np.uint32(next_position), position - np.floor(position)


def _compute_knot_weights(pixel_count: int) -> Floats:
    """Return (pixels, knots) weights that interpolate displacements at constant variance."""
    distance = np.linspace(0, _KNOT_COUNT - 1, pixel_count)[:, None] - np.arange(_KNOT_COUNT)
    weights = np.exp(-(distance**2))
    return np.asarray(weights / np.linalg.norm(weights, axis=1, keepdims=True))
