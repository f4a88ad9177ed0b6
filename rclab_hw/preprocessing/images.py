"""Encoding images as a Boolean network's input words, with what a run keeps of each image."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import prod
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from rclab_hw.arrays import Array, Bytes, Ints
from rclab_hw.data.images import ImageDataset
from rclab_hw.errors import DataError, UsageError
from rclab_hw.preprocessing.augmentation import generate_distorted_copies
from rclab_hw.preprocessing.image_identifiers import SIGNATURES, ImageIdentifiers, compute_digests
from rclab_hw.preprocessing.image_signatures import compute_signatures
from rclab_hw.preprocessing.labels import describe_examples, encode_labels
from rclab_hw.readout.classification.duplicates import group_duplicates, match_signatures
from rclab_hw.reservoirs.base import ImageDesign
from rclab_hw.runs import Run
from rclab_hw.runs.stimulus import Stimulus
from rclab_hw.support.kernels import run_in_parallel
from rclab_hw.support.rows import iterate_slices
from rclab_hw.support.wording import option

MIN_TRAINING_INPUTS = 10
MAX_AUGMENT = 50
IDENTIFIER_COLUMNS = ("image_digests", SIGNATURES)
THUMBNAIL_SIDE = 16

_MAX_FLOAT32_PIXELS = 1 << 14  # With more, a mean next to a half could round to it.


@dataclass(frozen=True)
class ImagePreprocessor:
    """The design fixes the encoding, so nothing is learned from the training images."""

    design: ImageDesign
    augment: int = 0
    """How many distorted copies of each image to add."""

    def transform(self, dataset: ImageDataset) -> Stimulus:
        records = ImageRecords.from_images(self.design, dataset, self.augment)
        if not records.inputs.any():
            raise DataError("Every image is blank at the design's thresholds. Check the data.")
        return records.to_stimulus(**describe_examples(dataset))


@dataclass(frozen=True)
class ImageRecords:
    """Arrays with a row for each record. A run of a user's own words has no pixels or digests."""

    inputs: Bytes
    labels: Array | None
    pixels: Bytes | None = None
    """(records, 256), from `compute_thumbnails`."""
    image_digests: Ints | None = None
    repeats: int = 1
    distorted: Array | None = None
    """Which records are augmented copies, if any are. Each has its original's identifiers."""
    signatures: Array | None = None

    @classmethod
    def from_images(cls, design: ImageDesign, images: ImageDataset, augment: int = 0) -> Self:
        """Encode the images, followed by `augment` distorted copies of them all."""
        if not 0 <= augment <= MAX_AUGMENT:
            raise UsageError(f"{option('augment')} must be from 0 to {MAX_AUGMENT}, not {augment}.")
        if images.labels is None:  # Nothing will be trained or scored.
            if augment:
                raise DataError(
                    f"{option('augment')} requires labelled images, but the data has no labels."
                )
            return cls(images.map_images(design.encode), None)
        records = cls(
            images.map_images(design.encode),
            images.labels,
            images.map_images(compute_thumbnails),
            images.map_images(compute_digests),
            signatures=compute_image_signatures(design, images),
        )
        if not augment:
            return records
        records = records.select_rows(np.tile(np.arange(len(images)), 1 + augment))
        assert records.pixels is not None
        for number, copies in enumerate(generate_distorted_copies(images, augment), 1):
            rows = slice(number * len(images), (number + 1) * len(images))
            records.inputs[rows] = copies.map_images(design.encode)
            records.pixels[rows] = copies.map_images(compute_thumbnails)
        return replace(records, distorted=np.arange(len(records.inputs)) >= len(images))

    @classmethod
    def from_run(cls, run: Run) -> Self:
        columns = map(run.column, ("pixels", "image_digests", "distorted", SIGNATURES))
        pixels, image_digests, flags, signatures = (None if c is None else c[:] for c in columns)
        is_copy = None if flags is None else flags != 0
        return cls(
            run.inputs[:], run.labels, pixels, image_digests, run.repeats, is_copy, signatures
        )

    def to_stimulus(self, **notes: Any) -> Stimulus:
        """Return what to `acquire`, so that the run contains all of these arrays."""
        labels, label_notes = (None, {}) if self.labels is None else encode_labels(self.labels)
        columns = {
            "labels": labels,
            "pixels": self.pixels,
            "image_digests": self.image_digests,
            "distorted": None if self.distorted is None else self.distorted.astype(np.uint8),
            SIGNATURES: self.signatures,
        }
        present_columns = {name: column for name, column in columns.items() if column is not None}
        return Stimulus(self.inputs, present_columns, notes | label_notes)

    def get_identifiers(self) -> dict[str, Array]:
        """Return what a model or a design stores to recognize these images and their duplicates."""
        optional_columns = {"image_digests": self.image_digests, SIGNATURES: self.signatures}
        present_columns = {
            name: rows for name, rows in optional_columns.items() if rows is not None
        }
        return {"input_digests": compute_digests(self.inputs)} | present_columns

    def select_rows(self, rows: Array) -> Self:
        """Return the records that the mask or the indices `rows` select."""
        names = ("inputs", "labels", "pixels", "image_digests", "distorted", "signatures")
        columns = {name: getattr(self, name) for name in names}
        return replace(self, **{name: c[rows] for name, c in columns.items() if c is not None})

    def is_among(self, identifiers: ImageIdentifiers) -> Array:
        """Return, for each record, whether `identifiers` has its image or a near-duplicate."""
        if not identifiers:
            return np.zeros(len(self.inputs), bool)
        # A coarse encoding gives different images the same input, so prefer the image's digest.
        if self.image_digests is not None and "image_digests" in identifiers:
            is_match = np.isin(self.image_digests, identifiers["image_digests"])
        else:
            is_match = np.isin(compute_digests(self.inputs), identifiers["input_digests"])
        if self.signatures is not None and SIGNATURES in identifiers:
            is_match |= match_signatures(self.signatures, identifiers[SIGNATURES])
        return is_match

    def get_original_mask(self) -> Array:
        """Return, for each record, whether it is not an augmented copy."""
        return np.ones(len(self.inputs), bool) if self.distorted is None else ~self.distorted

    def is_truth_table(self) -> bool:
        """Whether a few inputs recur throughout, so that none can be held out."""
        return len(np.unique(self._duplicate_groups)) < MIN_TRAINING_INPUTS

    def compute_groups(self) -> Ints:
        """Return an id for each record. Records with one id must stay in one fold."""
        if self.is_truth_table():
            return np.arange(len(self.inputs)) // self.repeats
        return self._duplicate_groups

    @cached_property
    def _duplicate_groups(self) -> Ints:
        digests = compute_digests(self.inputs) if self.image_digests is None else self.image_digests
        return group_duplicates(digests, self.signatures)


def compute_image_signatures(design: ImageDesign, images: ImageDataset) -> Array:
    """Return a signature for each of `images`, which were prepared for `design`."""
    return images.map_images(partial(compute_signatures, keeps_brightness=design.keeps_brightness))


def compute_thumbnails(images: Bytes) -> Bytes:
    """Return the raw baseline's features: (count, 256) mean greys on a grid over each image."""
    dtype = np.float32 if prod(images.shape[1:]) <= _MAX_FLOAT32_PIXELS else np.float64
    row_weights, column_weights = (_compute_overlaps(side, dtype) for side in images.shape[1:])
    thumbnails = np.empty((len(images), THUMBNAIL_SIDE, THUMBNAIL_SIDE), np.uint8)

    def downsample_block(rows: slice) -> None:
        thumbnails[rows] = np.rint(row_weights @ images[rows] @ column_weights.T / images[0].size)

    run_in_parallel(downsample_block, iterate_slices(range(len(images)), 512))
    return thumbnails.reshape(len(images), -1)


def _compute_overlaps(pixel_count: int, dtype: DTypeLike) -> Array:
    """Return (cells, pixels) overlaps in sixteenths of a pixel, so that every sum is exact."""
    cell, pixel = np.ogrid[:THUMBNAIL_SIDE, :pixel_count]
    starts = np.maximum(cell * pixel_count, pixel * THUMBNAIL_SIDE)
    ends = np.minimum((cell + 1) * pixel_count, (pixel + 1) * THUMBNAIL_SIDE)
    return np.asarray((ends - starts).clip(0), dtype)
