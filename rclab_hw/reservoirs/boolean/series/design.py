"""The definition of a Boolean network whose input is a series of samples."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from rclab_hw.arrays import Array
from rclab_hw.device.protocol import MAX_PAYLOAD_BYTES, Identity, Layout, RowFormat
from rclab_hw.errors import DesignError
from rclab_hw.reservoirs.base import FULL_SCALE, SeriesDesign, compute_design_hash
from rclab_hw.reservoirs.boolean.design import NetworkDesign
from rclab_hw.support.frozen_model import FrozenModel
from rclab_hw.support.rows import iterate_slices

MAX_INPUTS = 16
MAX_OUTPUTS = 16
REPLAYED_STEPS = 64
"""The network cannot pause, so the chip replays this many earlier samples before each block."""

_RAM_ROWS = 256  # Limits the steps per block, so that RAM blocks can be configured wide.

Sample = Annotated[int, Field(ge=-FULL_SCALE, lt=FULL_SCALE)]


class SeriesRecipe(FrozenModel):
    """The parameters that generated the network, which the GUI and the search vary."""

    error_type = DesignError

    taps: int = Field(default=8, ge=1, le=16)
    """The nodes per lane: one comparator node, then delayed copies of it."""
    gated: float = Field(default=0.6, ge=0, le=0.95)
    """The fraction of nodes that combine their own comparator with another node's delayed output.
    """
    stride: int = Field(default=1, ge=1, le=3)
    """The delay of a link, in steps."""
    seed: int = Field(default=0, ge=0)
    quantiles: tuple[Annotated[tuple[Sample, ...], Field(min_length=2)], ...] | None = None
    """[input]: ascending values. Each interval between them gets equally many thresholds."""


class BooleanSeriesDesign(NetworkDesign, SeriesDesign):
    """An unclocked network that takes a sample every 5 ns. Comparators convert it to bits."""

    kind_code = 3
    readout_bits = 12

    form: Literal["series"] = "series"
    recipe: SeriesRecipe | None = None
    outputs: int = Field(default=1, ge=0, le=MAX_OUTPUTS)
    """The number of outputs of the on-chip readout. 0 omits the readout."""
    channels: tuple[Annotated[int, Field(ge=0, lt=MAX_INPUTS)], ...]
    """[node]: the index of its comparator's input."""
    thresholds: tuple[Sample, ...]
    senses: tuple[Literal[-1, 0, 1], ...]
    """[node]: 1 forces the node high at or above its threshold, -1 below it, and 0 never."""

    @model_validator(mode="after")
    def _validate_comparators(self) -> Self:
        if not len(self.channels) == len(self.thresholds) == len(self.senses) == self.nodes:
            raise ValueError(
                f"channels, thresholds and senses must each have {self.nodes} entries, not "
                f"{len(self.channels)}, {len(self.thresholds)} and {len(self.senses)}"
            )
        if self.recipe and self.recipe.quantiles and len(self.recipe.quantiles) != self.inputs:
            raise ValueError(
                f"recipe.quantiles must have {self.inputs} rows, one per input, not "
                f"{len(self.recipe.quantiles)}"
            )
        return self

    @cached_property
    def inputs(self) -> int:
        return max(self.channels) + 1

    @cached_property
    def identity(self) -> Identity:
        comparators = (self.channels, self.thresholds, self.senses)
        return Identity(
            self.kind_code,
            self.loadable,
            self.nodes,
            self.inputs,
            self.outputs,
            max_length=min(_RAM_ROWS, MAX_PAYLOAD_BYTES // (2 * self.inputs)),
            design_hash=compute_design_hash(
                (self.outputs, comparators), *self.get_compiled_fields()
            ),
        )

    @staticmethod
    def create_layout(identity: Identity, length: int) -> Layout:
        return Layout(
            input=RowFormat((identity.inputs,), np.dtype("<i2")),
            state=RowFormat((-(-identity.nodes // 8),), np.dtype(np.uint8)),
            prediction=RowFormat((identity.outputs,), np.dtype("<i4")),
            stateful=True,
            length=length,
            replayed_rows=REPLAYED_STEPS,
        )

    def modelled_states(self, inputs: Array) -> Array:
        """Send `inputs` in the chip's longest blocks, since each block replays earlier samples."""
        emulator = self.create_emulator(0, {})
        samples = np.ascontiguousarray(inputs, "<i2")
        blocks = [
            samples[rows] for rows in iterate_slices(range(len(samples)), self.identity.max_length)
        ]
        # Replies are lazy: queueing every block before reading lets the emulator batch them.
        replies = [
            emulator.acquire(block.view(np.uint8).reshape(1, -1), len(block)) for block in blocks
        ]
        states = np.concatenate([reply[:] for reply in replies], axis=1)
        return self.features(states.reshape(-1, self.word_bytes))

    def summary(self) -> dict[str, Any]:
        recipe_fields = (
            self.recipe.model_dump(include={"taps", "gated", "stride"}) if self.recipe else {}
        )
        return {"nodes": self.nodes, "inputs": self.inputs, "outputs": self.outputs} | recipe_fields
