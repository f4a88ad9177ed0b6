"""Loading images from files, directories, arrays and DataFrames."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from rclab_hw.arrays import Array, Bytes, Ints, is_dataframe
from rclab_hw.data import idx, npz, splits
from rclab_hw.data.dataset import ExampleDataset
from rclab_hw.data.directories import find_example_files, list_visible
from rclab_hw.data.example_table import ExampleTable
from rclab_hw.data.grey import convert_to_grey, convert_to_stack
from rclab_hw.data.image_files import is_image_file, read_image_file
from rclab_hw.data.labels import convert_labels, select_first_rows
from rclab_hw.data.options import ExampleOptions
from rclab_hw.data.schema import Schema
from rclab_hw.errors import DataError
from rclab_hw.support.files import StrPath, translate_parse_errors, translate_read_errors
from rclab_hw.support.rows import iterate_blocks
from rclab_hw.support.wording import option

_TABLE_NAME = re.compile(r"\.(csv|tsv|txt|dat|data|tra|tes|parquet|xlsx)(\.gz)?$", re.IGNORECASE)


@dataclass(frozen=True)
class ImageDataset(ExampleDataset):
    per_example_fields = ("images", "shapes")

    images: Bytes
    """uint8 (count, height, width)"""
    _: KW_ONLY
    shapes: Ints | None = None
    """(count, 2): each image's own height and width. It lies at the top left of its array."""

    @classmethod
    def from_arrays(
        cls,
        images: Any,
        labels: ArrayLike | None = None,
        *,
        limit: int | None = None,
        keep_brightness: bool = False,
    ) -> Self:
        """Convert arrays of any supported shape, type and range. They may differ in size."""
        is_ragged = _is_ragged(images)
        stack = (
            np.fromiter(map(np.asarray, images), object) if is_ragged else convert_to_stack(images)
        )
        labels = None if labels is None else convert_labels(labels)
        if labels is not None and len(labels) != len(stack):
            raise DataError(f"There are {len(stack)} images but {len(labels)} labels.")
        rows = None if labels is None or limit is None else select_first_rows(labels, limit)
        selection = slice(limit) if rows is None else rows
        if is_ragged:
            grey_images, shapes = _pad_images(stack[selection], keep_brightness)
        else:
            grey_images, shapes = convert_to_grey(stack[selection], keep_brightness), None
        schema = Schema(steps="pixels", label=None if labels is None else "labels")
        labels = None if labels is None else labels[selection]
        return cls(grey_images, shapes=shapes, labels=labels, rows=rows, schema=schema)

    def map_images(self, function: Callable[[Bytes], Array]) -> Array:
        """Apply a `function` of stacks, which sees each image at its own size."""
        if self.shapes is None:
            return function(self.images)
        rows_by_shape = defaultdict(list)
        for row, shape in enumerate(self.shapes.tolist()):
            rows_by_shape[tuple(shape)].append(row)
        parts = [function(self.images[rows, :h, :w]) for (h, w), rows in rows_by_shape.items()]
        return np.concatenate(parts)[np.argsort(np.concatenate(list(rows_by_shape.values())))]


ImageData = StrPath | ImageDataset | ArrayLike | tuple[ArrayLike, ArrayLike]
"""A path, images, (images, labels), or a DataFrame of pixels that may have a column of labels."""


def load_images(
    data: ImageData,
    options: ExampleOptions = ExampleOptions(),  # noqa: B008 (it is frozen)
    *,
    stored: Schema | None = None,
    keep_brightness: bool = False,
) -> ImageDataset:
    """Read IDX files, an .npz or .npy file, a table of pixels, or image files.

    `stored` is the schema of a model's training data.
    """
    splits.validate_split(data, options.split)
    if isinstance(data, ImageDataset):
        return data[: options.limit] if options.limit else data
    source: Any
    source, labels = data if isinstance(data, tuple) and len(data) == 2 else (data, None)
    is_path, schema = isinstance(data, str | os.PathLike), None
    with (
        translate_read_errors(source, "images")
        if is_path
        else translate_parse_errors("the data", "images")
    ):
        if is_path:
            source = _find_split(Path(source), options.split)
            if source.is_dir() or is_image_file(source):
                return _read_image_files(source, options, keep_brightness)
        if is_dataframe(source) or (is_path and _is_table_file(source)):
            source, table_labels, schema = _read_pixel_table(source, options, stored)
            labels = table_labels if labels is None else labels
        else:
            options.validate_unset(
                "label", "ignore", "label_pattern", where="to an array of images"
            )
            if is_path:
                source, labels = _read_arrays(source, options.split or "train")
        images = ImageDataset.from_arrays(
            source, labels, limit=options.limit, keep_brightness=keep_brightness
        )
        return replace(images, schema=schema or images.schema)


def _is_ragged(images: Any) -> bool:
    if isinstance(images, list | tuple):
        return len(set(map(np.shape, images))) > 1
    return bool(getattr(images, "ndim", 0) == 1 and images.dtype == object and images.size)


def _is_table_file(path: Path) -> bool:
    return bool(_TABLE_NAME.search(path.name)) and not idx.has_idx_signature(path)


def _read_pixel_table(
    source: object, options: ExampleOptions, stored_schema: Schema | None
) -> tuple[Array, Array | None, Schema]:
    options.validate_unset("label_pattern", where="to a table")
    values, labels, schema = ExampleTable(source, options, is_images=True).read(stored_schema)
    pixels = np.empty(
        (len(values), values[:0].shape[1]), float if is_dataframe(source) else np.float32
    )
    for start, block in iterate_blocks(values):
        pixels[start : start + len(block)] = block
    return pixels, labels, schema


def _pad_images(images: Iterable[Array], keep_brightness: bool) -> tuple[Bytes, Ints]:
    """Convert images of any sizes to one grey stack, and return their shapes too."""
    grey_images = [convert_to_grey(image[None], keep_brightness)[0] for image in images]
    shapes = np.array([grey.shape for grey in grey_images])
    stack = np.zeros((len(grey_images), *shapes.max(axis=0)), np.uint8)
    for padded_image, grey in zip(stack, grey_images, strict=True):
        padded_image[: grey.shape[0], : grey.shape[1]] = grey
    return stack, shapes


def _find_split(path: Path, split: str | None) -> Path:
    """Return the file, or the directory of image files, that contains a split."""
    if not path.is_dir():
        return path if path.suffix.lower() == ".npz" else splits.select_split(path, {}, split)
    if images_file := idx.find_idx(path, split or "train", "images"):
        return images_file
    entries = list_visible(path)
    if any(map(idx.is_idx_name, entries)):
        raise DataError(f"{path} has no {split or 'train'} images. Check {option('split')}.")
    split_paths = splits.find_split_directories(path)
    # Beside image files, train.csv and test.csv would be lists of those files.
    if not any(entry.is_dir() or is_image_file(entry) for entry in entries):
        split_paths = splits.index_split_files(e for e in entries if _TABLE_NAME.search(e.name))
    return splits.select_split(path, split_paths, split)


def _read_arrays(path: Path, split: str) -> tuple[Array, Array | None]:
    if path.suffix.lower() == ".npz":
        return npz.read_npz(path, split, "images")
    if path.suffix.lower() == ".npy":
        values = np.load(path, mmap_mode="r")
        if values.ndim == 2 and len(values) == values.shape[1]:
            raise DataError(
                f"{path} may be one image or multiple flattened images. Save it with three axes."
            )
        return values, None
    labels_file = idx.find_labels_file(path) if idx.is_idx_name(path) else None
    if not labels_file and idx.is_idx_name(path.parent):  # Each file has a directory of its own.
        labels_file = idx.find_idx(path.parent.parent, split, "labels")
    return idx.read_idx(path), idx.read_idx(labels_file) if labels_file else None


def _read_image_files(path: Path, options: ExampleOptions, keep_brightness: bool) -> ImageDataset:
    options.validate_unset("label", "ignore", where="to image files")
    files, names = find_example_files(path, is_image_file, options.label_pattern)
    if not (files := files[: options.limit]):
        raise DataError(
            f"{path} contains no images. Pass a directory of IDX files, an .npz file, "
            "or a directory with a subdirectory of image files for each class."
        )
    images, shapes = _pad_images(map(read_image_file, files), keep_brightness)
    return ImageDataset(
        images,
        shapes=shapes,
        labels=convert_labels(names)[: options.limit] if names else None,
        files=np.array([file.as_posix() for file in files]),
        schema=Schema(steps="pixels", label=options.describe_file_label() if names else None),
    )
