"""The base classes of designs, and the protocol of a core's emulator."""

import hashlib
import json
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
from pydantic import Field, JsonValue

from rclab_hw.arrays import Array, Bytes, Floats, convert_states_to_int16, unpack_bits
from rclab_hw.device.protocol import Configuration, Identity, Layout, Section
from rclab_hw.errors import DesignError
from rclab_hw.support.files import StrPath, write_json
from rclab_hw.support.frozen_model import FrozenModel
from rclab_hw.support.rows import Rows

DESIGN_FORMAT_VERSION = 3
FULL_SCALE = 1 << 15
"""Series samples are sent as int16 fractions of this value."""


class Core(Protocol):
    """Emulates a Verilog core in the simulated board. Like that core, it handles only bytes."""

    memory: dict[Section, bytearray]
    """The sections that configure commands write, initialized as after power-up."""

    def acquire(self, payloads: Bytes, length: int) -> Rows:
        """Process `payloads` (one per row) in order, and return the send reply for each.

        Lazy rows let a core batch several calls. They are read before `memory` changes.
        """

    def predict(self, records: Bytes, length: int) -> Bytes:
        """Return the predict reply for each row of `records`."""

    def reset(self) -> None:
        """Execute the reset command."""

    def shift(self, word: int) -> None:
        """Execute the shift command, whose int16 operand is `word`."""

    def get_parameters(self) -> dict[str, object]:
        """Return the emulator's parameters, as JSON values."""


class Design(FrozenModel):
    """The immutable definition of a reservoir and its input encoding.

    >>> import rclab_hw
    >>> ring = rclab_hw.design("ring", nodes=48)
    >>> ring.replace(r=0.75)
    RingDesign(nodes=48, r=0.75, v=1.5, inputs=1, outputs=1, bits=16, clocks_per_step=1)
    """

    error_type = DesignError
    kind_code: ClassVar[int]
    is_exact: ClassVar[bool] = False
    """Whether every build computes the same states, so that a readout is valid for all builds."""

    kind: str
    loadable: bool = False
    """Whether the host loads tables or weights at run time, without recompiling."""
    searched: dict[str, JsonValue] | None = None
    """The options of the search that produced this design, and signatures of its data."""

    @property
    @abstractmethod
    def identity(self) -> Identity:
        """The identify reply of a board that is built from this design."""

    @staticmethod
    @abstractmethod
    def create_layout(identity: Identity, length: int) -> Layout:
        """Return the payload layout of a board of this kind."""

    @abstractmethod
    def get_configuration(self) -> Configuration:
        """Return the sections that configure a board with the same identity as this design."""

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """Return the design's main parameters by name."""

    def __repr_args__(self) -> list[tuple[str | None, Any]]:
        return list(self.summary().items())

    def create_emulator(self, seed: int, options: Mapping[str, str]) -> Core:
        """Create the emulator. `options` are the mock:// options that are the core's."""
        from rclab_hw.reservoirs import get_backend  # The registry imports this module.

        return get_backend(self).create_emulator(self, seed, options)

    def compute_simulated_build_id(self, board_model: Mapping[str, Any]) -> str:
        """Return `Device.build` of a simulated board with the parameters `board_model`."""
        from rclab_hw.reservoirs import get_backend

        return get_backend(self).compute_simulated_build_id(self, board_model)

    def save(self, path: StrPath, *, force: bool = False) -> None:
        """Write the design as JSON."""
        write_json(path, self.model_dump(mode="json"), DESIGN_FORMAT_VERSION, force)

    def to_json(self) -> str:
        """Serialize the design as run and model files store it."""
        return json.dumps({"format_version": DESIGN_FORMAT_VERSION} | self.model_dump(mode="json"))


class ReadoutCapacity(FrozenModel):
    """The maximum size of a build's on-chip classifier."""

    error_type = DesignError

    samples: int = Field(ge=1, le=256)
    classes: int = Field(default=10, ge=2, le=64)


class ImageDesign(Design):
    """A reservoir that maps each image to a record of packed bits."""

    readout: ReadoutCapacity | None = None

    @property
    @abstractmethod
    def keeps_brightness(self) -> bool:
        """Whether the encoding depends on absolute grey levels, and not only on shape."""

    @abstractmethod
    def encode(self, images: Bytes) -> Bytes:
        """Encode grey images (count, height, width) as the words that `Device.record` takes."""

    @abstractmethod
    def extract_distinct_bits(self, inputs: Bytes) -> Bytes:
        """Return the distinct bits of encoded `inputs`, as records of one sample."""

    def decode_words(self, words: Bytes) -> Floats:
        """Return one encoded image as levels from 0 to 1, for display. By default, its bits."""
        return unpack_bits(words, self.identity.nodes).astype(np.float64)

    def get_encoding_key(self) -> object:
        """Return a value that is equal for designs whose `encode` gives the same words."""
        return self


class SeriesDesign(Design):
    """A reservoir that takes int16 samples, and produces one state per step."""

    readout_bits: ClassVar[int] = 18
    """The width of a weight in the on-chip readout."""

    peak: float = Field(default=0.5, gt=0, le=1)
    """The input encoding: the training sample farthest from the mean becomes ±peak."""

    @property
    @abstractmethod
    def inputs(self) -> int:
        """The number of input samples per step."""

    @property
    def max_state(self) -> int:
        """The value at which `features` saturate."""
        return FULL_SCALE - 1

    def features(self, states: Array) -> Array:
        """Convert states, as a board sends them, to int16 readout features (steps, nodes).

        A Boolean network sends packed bits, and a 1 becomes half of FULL_SCALE.
        """
        return convert_states_to_int16(states, self.identity.nodes)

    def modelled_states(self, inputs: Array) -> Array:
        """Return the emulator's `features` for int16 `inputs` (steps, inputs), after a reset."""
        state_format = self.create_layout(self.identity, 1).state
        payload = np.ascontiguousarray(inputs, "<i2").view(np.uint8).reshape(1, -1)
        reply = self.create_emulator(0, {}).acquire(payload, len(inputs))[:]
        return self.features(reply.view(state_format.dtype).reshape(-1, *state_format.shape))


@dataclass(frozen=True)
class TunableParameter:
    """A design parameter that the GUI can change while it streams."""

    name: str
    label: str
    tooltip: str
    value: float
    choices: Sequence[float]


def compute_design_hash(*compile_time_values: Any) -> bytes:
    """Return an 8-byte hash of the JSON values that are fixed at compile time."""
    return hashlib.sha256(json.dumps(compile_time_values).encode()).digest()[:8]
