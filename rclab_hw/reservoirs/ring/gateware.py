"""Converts a ring design to parameters of ring_core.v."""

from collections.abc import Mapping, Sequence
from math import ceil, log2

from rclab_hw.readout.regression.chip import WEIGHT_BITS
from rclab_hw.reservoirs.base import FULL_SCALE
from rclab_hw.reservoirs.ring.design import WORD_BITS, RingDesign
from rclab_hw.reservoirs.ring.weights import WEIGHTS
from rclab_hw.verilog import CoreGateware, Resources, Table

_CONTROL_CELLS = 400
_LOOP_CELLS_PER_INPUT = 550
_TREE_CELLS_PER_LANE = 37
_DECODER_CELLS_PER_WORD = 4
_MUX_CELLS_PER_BIT = 2 / 3  # A 4:1 multiplexer takes two look-up tables.


class Gateware(CoreGateware[RingDesign]):
    """The parameters and resource estimate of a ring core."""

    def get_parameters(self) -> Mapping[str, int | Table]:
        design = self.design
        return {
            "NODES": design.nodes,
            "INPUTS": design.inputs,
            "OUTPUTS": design.outputs,
            "BITS": design.bits,
            "SUM_BITS": self._compute_sum_bits(),
            "SMOOTH": design.is_smooth,
            "STEPS": design.identity.max_length,
            "SLOTS": design.clocks_per_step,
            "LOADABLE": design.loadable,
            "RING_WEIGHTS": Table(8, design.pack_weights()),
        }

    def estimate_resources(self) -> Resources:
        """Count an adder as one cell per bit, as on a carry chain."""
        design, time_slots = self.design, self.design.clocks_per_step
        lane_count, multiplexed_nodes = (
            ceil(design.nodes / time_slots),
            design.nodes * (time_slots > 1),
        )
        multiplexed_bits = (
            lane_count + multiplexed_nodes
        ) * design.bits + multiplexed_nodes * design.outputs * WEIGHT_BITS
        readout_cells = (
            design.nodes * (WEIGHT_BITS + _DECODER_CELLS_PER_WORD)
            + lane_count * _TREE_CELLS_PER_LANE
        )
        cell_count = (
            _CONTROL_CELLS
            + self._estimate_reservoir_cells()
            + design.outputs * (readout_cells + 150)
        )
        cell_count += round(multiplexed_bits * _MUX_CELLS_PER_BIT)
        if design.outputs >= design.inputs:
            cell_count += design.inputs * _LOOP_CELLS_PER_INPUT
        return Resources(cell_count, multipliers=lane_count * design.outputs)

    def get_ram_shapes(self) -> Sequence[tuple[int, int]]:
        design = self.design
        step_count, time_slots = design.identity.max_length, design.clocks_per_step
        return [
            (WORD_BITS * design.inputs, step_count),
            (WORD_BITS * ceil(design.nodes / time_slots), step_count * time_slots),
            (32 * design.outputs, step_count),
        ]

    def _compute_sum_bits(self) -> int:
        """Return the width of a neuron's largest sum, for any weights that the build can load."""
        design = self.design
        r, v, bias = abs(design.r), abs(design.v), max(map(abs, design.biases)) / FULL_SCALE
        if design.loadable:
            r, v, bias = max(WEIGHTS), max(WEIGHTS), 1
        rounding_error = (2 * design.inputs + 4) / 2 ** (design.bits - 1)  # One LSB per floor.
        return design.bits + max(ceil(log2(r + design.inputs * v + bias + rounding_error)), 1)

    def _estimate_reservoir_cells(self) -> int:
        design, sum_bits = self.design, self._compute_sum_bits()
        activation_cells = design.bits + 5  # Includes the state register.
        if design.is_smooth:  # The gap register, and an AND gate and adder per partial-product bit.
            activation_cells += design.bits + 2 * sum(range(design.bits // 2 + 1, design.bits + 1))
        if design.loadable:
            shift_add_cells = (
                9 * sum_bits
            )  # Per bit, each term takes 3 LUTs to shift and 1 to negate.
            register_cells = design.bits + 2 * design.inputs + _DECODER_CELLS_PER_WORD
            neuron_cells = (
                shift_add_cells
                + sum_bits * (1 + 3 * design.inputs)
                + register_cells
                + activation_cells
            )
            return design.nodes * neuron_cells + design.inputs * shift_add_cells
        adder_count = (
            design.nodes * max(sum(map(bool, WEIGHTS[design.r])) - (design.r > 0), 0)
            + sum(abs(sign) for row in design.signs for sign in row)
            + sum(map(bool, design.biases))
            + 3 * design.inputs
        )
        return adder_count * sum_bits + design.nodes * activation_cells
