"""Inspecting one node: its description, and the edges of its waveform."""

import numpy as np

from rclab_hw.arrays import Array
from rclab_hw.live.display import Provenance
from rclab_hw.reservoirs import get_backend
from rclab_hw.reservoirs.backend import NodeDescription


def describe_node(provenance: Provenance, node: int) -> NodeDescription:
    design = provenance.design
    return get_backend(design).describe_node(design, node, provenance.build, provenance.board_model)


def find_edges(levels: Array) -> Array:
    """Return the indices at which `levels` has just crossed the midpoint of its range."""
    is_high = levels > (float(levels.min()) + float(levels.max())) / 2
    return np.flatnonzero(is_high[1:] != is_high[:-1]) + 1
