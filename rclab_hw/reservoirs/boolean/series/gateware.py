"""Converts a Boolean series design to parameters of boolean_series_core.v."""

from collections.abc import Mapping, Sequence

from rclab_hw.reservoirs.boolean.gateware import NetworkGateware
from rclab_hw.reservoirs.boolean.series.design import REPLAYED_STEPS, BooleanSeriesDesign
from rclab_hw.verilog import Resources, Table


class Gateware(NetworkGateware[BooleanSeriesDesign]):
    """The parameters and resource estimate of the series core."""

    @property
    def module(self) -> str:
        return "boolean_series_core"

    def get_parameters(self) -> Mapping[str, int | Table]:
        design = self.design
        return {
            **super().get_parameters(),
            "CHANNELS": Table(4, design.channels),
            "THRESHOLDS": Table(16, design.thresholds),
            "SENSES": Table(2, design.senses),
            "INPUTS": design.inputs,
            "OUTPUTS": design.outputs,
            "WEIGHT_BITS": design.readout_bits,
            "STEPS": design.identity.max_length,
            "REPLAYED_STEPS": REPLAYED_STEPS,
        }

    def estimate_resources(self) -> Resources:
        design = self.design
        # Per weight bit: a register, an AND gate and an adder bit. The 5 covers adder growth.
        cells_per_output = 300 + design.nodes * (3 * design.readout_bits + 5)
        cell_count = 500 + 200 * design.inputs + self._estimate_network_cells()
        return Resources(cell_count + design.outputs * cells_per_output)

    def get_ram_shapes(self) -> Sequence[tuple[int, int]]:
        design, step_count = self.design, self.design.identity.max_length
        sample_bits = 16 * design.inputs
        ram_shapes = [
            (sample_bits, 2 << (step_count - 1).bit_length()),
            (sample_bits, REPLAYED_STEPS),
        ]
        widths = [design.nodes, 32 * design.outputs]
        return ram_shapes + [(width, 2 * step_count) for width in widths if width]
