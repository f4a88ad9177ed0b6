"""Encodes images as input words. `reduction` resamples the pixels."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from rclab_hw.arrays import Bytes, Ints, pack_bits
from rclab_hw.errors import DesignError
from rclab_hw.reservoirs.boolean.reduction import reduce_images
from rclab_hw.support.frozen_model import FrozenModel
from rclab_hw.support.kernels import run_in_parallel
from rclab_hw.support.rows import iterate_slices

UNUSED = -1
_BATCH_SIZE = 400  # A batch's bits fit in the CPU cache.


class ImageEncoding(FrozenModel):
    """Reduces an image to a square grid of bits, and assigns those bits to nodes."""

    error_type = DesignError

    size: int = Field(default=16, ge=1, le=64)
    """The grid is size × size."""
    thresholds: tuple[Annotated[int, Field(ge=1, le=255)], ...] = Field(
        default=(128,), min_length=1, max_length=8
    )
    """Each gives one bit plane: 1 where a cell's mean grey level is at least the threshold."""
    frame: Literal["ink", "image", "moments"] = "ink"
    """The region that the grid covers.

    "ink" is the paper's: the square about the centroid that contains all foreground pixels. "image"
    is the whole image. "moments" is a box that is scaled and deskewed by the foreground's second
    moments.
    """
    placement: tuple[tuple[Annotated[int, Field(ge=UNUSED)], ...], ...] | None = None
    """[word][node]: the bit injected there, as (plane × size + column) × size + row, or -1.
    By default the bits fill the words in that order, which gives the paper's vertical strips."""

    @model_validator(mode="after")
    def _validate_placement(self) -> Self:
        if self.placement is not None:
            if not self.placement or len({len(word) for word in self.placement}) != 1:
                raise ValueError("placement must have one or more words of equal length")
            if not 0 <= max(max(word, default=UNUSED) for word in self.placement) < self.bit_count:
                raise ValueError(
                    f"placement must contain bit indices from 0 to {self.bit_count - 1}"
                )
        return self

    @property
    def bit_count(self) -> int:
        return len(self.thresholds) * self.size**2

    @property
    def keeps_brightness(self) -> bool:
        """Whether this encoding is for photographs, whose brightness may indicate the class.

        Other encodings use only shape, so each image is first normalized to a bright foreground on
        black.
        """
        return self.frame == "image" and len(self.thresholds) > 1

    def count_words(self, nodes: int) -> int:
        """Return the number of 5 ns input words per image."""
        return len(self.placement) if self.placement else -(-self.bit_count // nodes)

    def compute_bit_planes(self, images: Bytes) -> Bytes:
        """Reduce grey images (count, height, width) to bits (count, plane, row, column)."""
        grey_levels = reduce_images(images, self.size, self.frame)
        return (grey_levels[:, None] >= np.array(self.thresholds)[:, None, None]).view(np.uint8)

    def encode(self, images: Bytes, nodes: int) -> Bytes:
        """Return the packed input words, shaped (count, words, ceil(nodes / 8))."""
        byte_padding = ((0, 0), (0, -nodes % 8))
        placement = np.pad(self._get_placement(nodes), byte_padding, constant_values=UNUSED)
        words = np.empty((len(images), len(placement), -(-nodes // 8)), np.uint8)

        def encode_batch(batch: slice) -> None:
            # With images on the last axis, one `take` routes a bit for the whole batch.
            bit_rows = (
                self.compute_bit_planes(images[batch])
                .transpose(1, 3, 2, 0)
                .reshape(self.bit_count, -1)
            )
            bit_rows = np.pad(bit_rows, ((0, 1), (0, 0)))  # UNUSED indexes this zero row.
            packed_bytes = bit_rows.take(placement[:, ::8], axis=0)
            for bit in range(1, 8):
                packed_bytes |= (bit_rows * (1 << bit)).take(placement[:, bit::8], axis=0)
            words[batch] = packed_bytes.transpose(2, 0, 1)

        run_in_parallel(encode_batch, iterate_slices(range(len(images)), _BATCH_SIZE))
        return words

    def decode_words(self, words: Bytes, nodes: int) -> Bytes:
        """Return the image (size, size) of one input; each pixel counts the thresholds reached."""
        bits = np.zeros(self.bit_count + 1, np.uint8)
        bits[self._get_placement(nodes)] = np.unpackbits(words, -1, nodes, "little")
        planes = bits[:-1].reshape(-1, self.size, self.size)
        return np.asarray(planes.sum(axis=0, dtype=np.uint8).T)

    def extract_distinct_bits(self, words: Bytes, nodes: int) -> Bytes:
        """Repack inputs (count, words, bytes) as (count, 1, bytes), with each bit of the grid once.

        These are the features of the linear baseline.
        """
        bit_indices, first_indices = np.unique(self._get_placement(nodes), return_index=True)
        word, node = np.divmod(first_indices[bit_indices != UNUSED], nodes)
        return pack_bits(words[:, word, node // 8] >> (node % 8).astype(np.uint8) & 1)[:, None]

    def _get_placement(self, nodes: int) -> Ints:
        if self.placement:
            return np.array(self.placement)
        bit_indices = np.arange(self.count_words(nodes) * nodes).reshape(-1, nodes)
        return np.where(bit_indices < self.bit_count, bit_indices, UNUSED)
