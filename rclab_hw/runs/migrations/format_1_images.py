"""Images as rclab 0.1.0 encoded them. The arithmetic must stay bit-exact, so none is shared.

It stretched and inverted a whole set at once, resized image files to a common size, took the
first `limit` rows whatever their classes, and read a label such as "01" as a number.
"""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageOps

from rclab_hw.arrays import Array, Bytes
from rclab_hw.data import idx, npz, splits
from rclab_hw.data.directories import find_example_files
from rclab_hw.data.grey import convert_to_stack
from rclab_hw.data.image_files import is_image_file
from rclab_hw.data.labels import convert_labels
from rclab_hw.reservoirs.base import ImageDesign
from rclab_hw.runs.stimulus import DataSource, Stimulus
from rclab_hw.support.files import translate_read_errors
from rclab_hw.support.rows import iterate_slices

_SUFFIXES_ADDED_IN_FORMAT_2 = {".jfif", ".ppm"}
_MAX_SIDE = 128
_NOISE_DEVIATIONS, _MIN_FOREGROUND_LEVEL, _MAX_BACKGROUND_LEVEL = 7.5, 32, 128


def load_stimulus(design: ImageDesign, source: DataSource) -> Stimulus:
    """Read and encode `source`."""
    split, limit = source.options.get("split"), source.options.get("limit")
    with translate_read_errors(source.path, "images"):
        images, labels = _read_images(source.path, split or "train", limit)
        inputs = design.encode(_convert_to_grey(images)[:limit])
    if labels is None:
        return Stimulus(inputs, notes={"split": split})
    values = convert_labels(labels)
    if values.dtype.kind == "U" and all(name.isdecimal() and len(name) < 18 for name in values):
        values = values.astype(np.int64)
    if values.dtype.kind != "U":
        return Stimulus(inputs, {"labels": values[:limit]}, {"split": split})
    names, indices = np.unique(values[:limit], return_inverse=True)
    return Stimulus(inputs, {"labels": indices}, {"split": split, "class_names": names.tolist()})


def _read_images(path: Path, split: str, limit: int | None) -> tuple[Array, ArrayLike | None]:
    if path.suffix.lower() == ".npz":
        return npz.read_npz(path, split, "images")
    if path.suffix.lower() == ".npy":
        return np.load(path, mmap_mode="r"), None
    if is_image_file(path):
        return _read_image_files(path, limit)
    if not path.is_dir():
        labels_path = idx.find_labels_file(path) if idx.is_idx_name(path) else None
    elif images_path := idx.find_idx(path, split, "images"):
        path, labels_path = images_path, idx.find_idx(path, split, "labels")
    else:
        return _read_image_files(splits.find_split_directories(path).get(split, path), limit)
    return idx.read_idx(path), idx.read_idx(labels_path) if labels_path else None


def _read_image_files(path: Path, limit: int | None) -> tuple[Array, ArrayLike | None]:
    def is_supported(file: Path) -> bool:
        return is_image_file(file) and file.suffix.lower() not in _SUFFIXES_ADDED_IN_FORMAT_2

    files, names = find_example_files(path, is_supported, None)
    images = [_read_image_file(file) for file in files[:limit]]
    size = max(image.width for image in images), max(image.height for image in images)
    resized_images = [
        ImageOps.pad(
            image, size, Image.Resampling.BILINEAR, round(np.median(np.asarray(image)[[0, -1]]))
        )
        for image in images
    ]
    return np.stack([np.asarray(image) for image in resized_images]), names[
        :limit
    ] if names else None


def _read_image_file(path: Path) -> Image.Image:
    with translate_read_errors(path, "an image"), Image.open(path) as source_image:
        image = ImageOps.exif_transpose(source_image)
        if image.has_transparency_data:
            grey_and_alpha = np.asarray(image.convert("RGBA").convert("LA"))
            grey, alpha = np.moveaxis(grey_and_alpha / 255, -1, 0)
            if alpha.min() < 0.5 and np.sum(alpha * (grey - 0.5)) > 0:
                grey = 1 - grey
            image = Image.fromarray(np.rint(255 * (1 - alpha * (1 - grey))).astype(np.uint8))
        full_scale = 65535 if image.mode.startswith("I") else 255
        scaled_image = image.convert("F").point(lambda level: level * (255 / full_scale))
        scaled_image.thumbnail((_MAX_SIDE, _MAX_SIDE), Image.Resampling.BOX)
        return scaled_image


def _convert_to_grey(images: Array) -> Bytes:
    values = convert_to_stack(images)
    if values.ndim == 4:
        values = values.mean(axis=3, dtype=np.float32)
    minima, maxima = values.min(axis=(1, 2)).astype(float), values.max(axis=(1, 2)).astype(float)
    rows = minima < maxima if (minima < maxima).any() else slice(None)
    black_level, white_level = (
        np.quantile(minima[rows], 0.1).item(),
        np.quantile(maxima[rows], 0.9).item(),
    )
    if _get_borders(values).mean() > (black_level + white_level) / 2:
        black_level, white_level = white_level, black_level
    gain, grey = 255 / (white_level - black_level or 1), np.empty(values.shape, np.uint8)
    for chunk in iterate_slices(range(len(values))):
        grey[chunk] = np.rint((values[chunk] - black_level) * gain).clip(0, 255)
        _subtract_backgrounds(grey[chunk])
    return grey


def _get_borders(images: Array) -> Array:
    return np.hstack([images[:, 0], images[:, -1], images[:, :, 0], images[:, :, -1]])


def _subtract_backgrounds(images: Bytes) -> None:
    for image, border in zip(images, _get_borders(images), strict=True):
        if 2 * np.count_nonzero(border) <= len(border):
            continue
        level = np.median(border)
        noise = np.median(np.abs(border - level))
        threshold = level + max(_NOISE_DEVIATIONS * noise, _MIN_FOREGROUND_LEVEL)
        if threshold < _MAX_BACKGROUND_LEVEL:
            image[:] = np.rint((image - threshold).clip(0) * (255 / (255 - threshold)))
