"""The definition of a ring reservoir."""

from functools import cached_property
from math import ceil
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from rclab_hw.device.protocol import (
    MAX_PAYLOAD_BYTES,
    Configuration,
    Identity,
    Layout,
    RowFormat,
    Section,
)
from rclab_hw.reservoirs.base import FULL_SCALE, SeriesDesign, compute_design_hash
from rclab_hw.reservoirs.ring.weights import WEIGHTS, validate_weight

MAX_NODES = 4096
MAX_INPUTS = 16
MAX_OUTPUTS = 16
MAX_MULTIPLIERS = 266
WORD_BITS = 16

_RAM_ROWS = 256  # Limits the steps per block, so that RAM blocks can be configured wide.

Weight = Annotated[float, AfterValidator(validate_weight)]
Word = Annotated[int, Field(ge=-FULL_SCALE, lt=FULL_SCALE)]


class RingDesign(SeriesDesign):
    """A cycle of neurons: x[i] becomes activation(r x[i-1] + v (signs[i] · u) + biases[i])."""

    kind_code = 2
    is_exact = True

    kind: Literal["ring"] = "ring"
    r: Weight
    v: Weight
    activation: Literal["clip", "smooth"] = "clip"
    """clip limits the sum to ±1. smooth gives c - c|c|/4, where c is the sum limited to ±2."""
    bits: int = Field(default=WORD_BITS, ge=4, le=WORD_BITS)
    """The state width. A neuron uses the top `bits` bits of each 16-bit word."""
    outputs: int = Field(default=1, ge=0, le=MAX_OUTPUTS)
    """The number of outputs of the on-chip readout. 0 omits the readout."""
    multipliers: int = Field(default=MAX_MULTIPLIERS, ge=1, le=MAX_MULTIPLIERS)
    """The maximum number of 18 x 18 multipliers for the readout."""
    signs: tuple[tuple[Literal[-1, 0, 1], ...], ...] = Field(min_length=1, max_length=MAX_NODES)
    """[node][input]"""
    biases: tuple[Word, ...]

    @model_validator(mode="after")
    def _validate_dimensions(self) -> Self:
        if not 1 <= self.inputs <= MAX_INPUTS or {len(row) for row in self.signs} != {self.inputs}:
            raise ValueError(f"all rows of signs must have the same length, from 1 to {MAX_INPUTS}")
        if len(self.biases) != self.nodes:
            raise ValueError(
                f"biases has {len(self.biases)} entries; expected {self.nodes}, like signs"
            )
        if self.multipliers < self.outputs:
            raise ValueError(
                f"multipliers is {self.multipliers}; expected at least outputs ({self.outputs})"
            )
        if self.is_smooth and self.nodes < 2:
            raise ValueError(f"activation 'smooth' requires at least 2 nodes, not {self.nodes}")
        return self

    @property
    def is_smooth(self) -> bool:
        return self.activation == "smooth"

    @property
    def nodes(self) -> int:
        return len(self.signs)

    @property
    def inputs(self) -> int:
        return len(self.signs[0])

    @property
    def max_state(self) -> int:
        return FULL_SCALE - (1 << (WORD_BITS - self.bits))

    @property
    def clocks_per_step(self) -> int:
        """The number of neurons that time-share a multiplier; at least 2 for a smooth ring."""
        time_slots = ceil(self.nodes / (self.multipliers // max(self.outputs, 1)))
        return max(time_slots, 2) if self.is_smooth else time_slots

    @cached_property
    def identity(self) -> Identity:
        geometry: list[object] = [self.nodes, self.inputs, self.outputs, self.bits]
        geometry.append(self.clocks_per_step)
        if self.is_smooth:  # Omitted for clip, so that existing builds keep their hash.
            geometry.append(self.activation)
        return Identity(
            self.kind_code,
            self.loadable,
            self.nodes,
            self.inputs,
            self.outputs,
            max_length=min(
                max(_RAM_ROWS // self.clocks_per_step, 2), MAX_PAYLOAD_BYTES // (2 * self.inputs)
            ),
            design_hash=compute_design_hash(
                geometry, None if self.loadable else self.pack_weights().hex()
            ),
        )

    @staticmethod
    def create_layout(identity: Identity, length: int) -> Layout:
        return Layout(
            input=RowFormat((identity.inputs,), np.dtype("<i2")),
            state=RowFormat((identity.nodes,), np.dtype("<i2")),
            prediction=RowFormat((identity.outputs,), np.dtype("<i4")),
            stateful=True,
            length=length,
            closes_loop=identity.outputs >= identity.inputs,
        )

    def pack_weights(self) -> bytes:
        """Pack the reservoir section: the terms of r and of v, then biases, then signs."""
        terms = bytes([*WEIGHTS[self.r], *WEIGHTS[self.v]])
        return terms + np.array(self.biases, "<i2").tobytes() + np.array(self.signs, "i1").tobytes()

    def get_configuration(self) -> Configuration:
        return {Section.RESERVOIR: self.pack_weights()} if self.loadable else {}

    def summary(self) -> dict[str, Any]:
        field_names = ("nodes", "r", "v", "inputs", "outputs", "bits", "clocks_per_step")
        summary = {name: getattr(self, name) for name in field_names}
        return summary | ({"activation": self.activation} if self.is_smooth else {})
