"""Yosys maps every configuration of the top level, and removes no node or delay cell."""

import pytest

from rclab_hw.boards.de2_115 import DE2_115
from rclab_hw.quartus.synthesis import synthesise
from rclab_hw.reservoirs.base import ReadoutCapacity
from rclab_hw.reservoirs.boolean.networks import custom_network
from rclab_hw.verilog import LinkSettings

# Constant nodes, nodes that ignore a link, and XORs; 72 inverter pairs in all.
DESIGN = custom_network(
    [[(node + 1) % 8, (node + 2) % 8] for node in range(8)],
    [0b0000, 0b1111, 0b1010, 0b0110] * 2,
    [[1, 2], [3, 4], [5, 6], [7, 8]] * 2,
)


@pytest.mark.parametrize("link", ["async", "sync", "uart"])
@pytest.mark.parametrize("loadable", [False, True])
@pytest.mark.parametrize("readout", [None, ReadoutCapacity(samples=32, classes=2)])
def test_synthesis_keeps_cells_and_matches_estimate(link, loadable, readout):
    design = DESIGN.replace(loadable=loadable, readout=readout)
    mapped, estimated = synthesise(design, LinkSettings(link=link)), DE2_115.estimate(design)
    assert mapped.kept_cells == 2 * 8 + 2 * 72
    assert mapped.ram_blocks == estimated.ram_blocks
    assert mapped.tables <= estimated.cells <= 1.2 * mapped.max_cells
