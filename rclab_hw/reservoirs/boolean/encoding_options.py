"""Applies the options `frame` and `threshold` to a preset's image encoding."""

from collections.abc import Sequence

import numpy as np

from rclab_hw.reservoirs.boolean.encoding import UNUSED, ImageEncoding

PHOTOGRAPH_THRESHOLDS = (64, 128, 192)


def update_encoding(
    encoding: ImageEncoding, frame: str | None, thresholds: Sequence[int] | None
) -> ImageEncoding:
    """Return `encoding` with another `frame` or `thresholds`. Each node keeps its grid cell.

    The frame "image" implies photographs, so its default is PHOTOGRAPH_THRESHOLDS.
    """
    if not thresholds:
        needs_more_thresholds = frame == "image" and len(encoding.thresholds) == 1
        thresholds = PHOTOGRAPH_THRESHOLDS if needs_more_thresholds else encoding.thresholds
    placement = encoding.placement
    if placement and len(thresholds) != len(encoding.thresholds):
        bit_indices, cell_count = np.array(placement), encoding.size**2
        word, node = np.indices(bit_indices.shape)
        planes = (word + node) % len(thresholds)
        placement = np.where(
            bit_indices == UNUSED, UNUSED, planes * cell_count + bit_indices % cell_count
        ).tolist()
    return encoding.replace(
        frame=frame or encoding.frame, thresholds=thresholds, placement=placement
    )
