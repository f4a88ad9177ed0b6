"""A synchronous, deterministic version of the Boolean network: all nodes update at once."""

import numpy as np

from rclab_hw.arrays import Bytes, pack_bits, unpack_bits
from rclab_hw.reservoirs.boolean.design import BooleanDesign


def run_clocked(design: BooleanDesign, initial: Bytes, steps: int) -> Bytes:
    """Return packed states (records, steps, bytes), starting with `initial` (records, bytes)."""
    sources, tables = np.array(design.sources), np.array(design.tables)
    row_weights = 1 << np.arange(design.k)
    states = np.empty((len(initial), steps, design.word_bytes), np.uint8)
    bits = unpack_bits(initial, design.nodes)
    for step in range(steps):
        states[:, step] = pack_bits(bits)
        bits = tables >> (bits[:, sources] @ row_weights) & 1
    return states
