"""Merging a caller's design fields into those of a preset."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rclab_hw.reservoirs.boolean.encoding import UNUSED, ImageEncoding
from rclab_hw.reservoirs.boolean.encoding_options import update_encoding
from rclab_hw.support.frozen_model import FrozenModel


def merge_fields(defaults: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Apply `overrides` to `defaults`.

    A mapping changes only the keys that it names in a nested setting, such as `encoding`.
    An instance of the setting's class replaces the whole setting.
    """
    merged_fields = {**defaults, **overrides}
    for name, default in defaults.items():
        override = overrides.get(name)
        if isinstance(override, Mapping) and isinstance(default, ImageEncoding):
            merged_fields[name] = _merge_encoding(default, override)
        elif isinstance(override, Mapping) and isinstance(default, FrozenModel):
            merged_fields[name] = default.replace(**override)
    return merged_fields


def _merge_encoding(default: ImageEncoding, overrides: Mapping[str, Any]) -> ImageEncoding:
    """Apply `overrides`, and remap an inherited `placement` to the new `size` and `thresholds`."""
    merged_encoding = default.replace(**{"placement": None, **overrides})
    if "placement" in overrides or default.placement is None:
        return merged_encoding
    bit_indices = np.array(update_encoding(default, None, merged_encoding.thresholds).placement)
    plane, cell = np.divmod(bit_indices, default.size**2)
    # Each node keeps its position in the image: it reads the new cell at its old cell's centre.
    centres = (np.array(np.divmod(cell, default.size)) + 0.5) / default.size
    column, row = (centres * merged_encoding.size).astype(int)
    remapped_indices = (plane * merged_encoding.size + column) * merged_encoding.size + row
    return merged_encoding.replace(
        placement=np.where(bit_indices == UNUSED, UNUSED, remapped_indices).tolist()
    )
