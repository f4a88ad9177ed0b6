"""The raster of a reservoir that has one state per step."""

import numpy as np

from rclab_gui.views.plots import Raster
from rclab_gui.widgets import create_legend_entry
from rclab_hw.arrays import Array

_MID_LEVEL = 128


class StateRaster(Raster):
    def __init__(self) -> None:
        super().__init__("", ("orange", "card", "blue"))
        self.legend = (
            create_legend_entry("■ state –1 ", "orange"),
            create_legend_entry("■ state 1 ", "blue"),
        )

    def show_states(self, states: Array, are_bits: bool, first_step: int, step_count: int) -> None:
        """Show the int16 `states` in the last columns of a raster that is `step_count` wide."""
        levels = np.full((step_count, states.shape[1]), _MID_LEVEL, np.uint8)
        levels[-len(states) :] = ((states > 0) * 127 if are_bits else states >> 8) + _MID_LEVEL
        self.legend[0].setVisible(not are_bits)
        self.show_levels(levels, first_step - 0.5, 1)
