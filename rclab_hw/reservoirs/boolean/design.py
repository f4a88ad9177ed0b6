"""The definition of a Boolean network."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from rclab_hw.arrays import Bytes, Floats
from rclab_hw.device.protocol import (
    MAX_PAYLOAD_BYTES,
    Configuration,
    Identity,
    Layout,
    RowFormat,
    Section,
)
from rclab_hw.errors import DesignError
from rclab_hw.reservoirs.base import Design, ImageDesign, compute_design_hash
from rclab_hw.reservoirs.boolean.encoding import ImageEncoding
from rclab_hw.support.frozen_model import FrozenModel

MAX_NODES = 16384
MAX_K = 4
MAX_SAMPLES = 16384
MAX_RECORD_BYTES = 1 << 20
MAX_DELAY_PAIRS = 200
PAPER_DELAY_PAIRS = 25
PAPER_PAIR_NS = 0.512
SAMPLE_PERIOD_NS = 5.0


class Recipe(FrozenModel):
    """The parameters that generated the tables. They are only metadata."""

    error_type = DesignError

    k: int
    p: float
    seed: int


class NetworkDesign(Design):
    """An unclocked network of look-up tables joined by delay lines, for any input encoding."""

    kind: Literal["boolean"] = "boolean"
    sources: tuple[tuple[int, ...], ...] = Field(min_length=1, max_length=MAX_NODES)
    """[node][input]: the index of each link's source node."""
    tables: tuple[int, ...]
    """[node]: bit r is the output for the input pattern r, with input 0 as the lowest bit."""
    delay_pairs: tuple[tuple[Annotated[int, Field(ge=1, le=MAX_DELAY_PAIRS)], ...], ...]
    """[node][input]: the inverter pairs in each link."""

    @model_validator(mode="after")
    def _validate_network(self) -> Self:
        node_count, k = self.nodes, self.k
        if not 1 <= k <= MAX_K or any(len(row) != k for row in self.sources):
            raise ValueError(
                f"all rows of sources must have the same length, from 1 to {MAX_K}, not "
                f"{sorted(set(map(len, self.sources)))}"
            )
        if not all(0 <= source < node_count for row in self.sources for source in row):
            raise ValueError(f"sources must be node indices from 0 to {node_count - 1}")
        if [len(row) for row in self.delay_pairs] != [k] * node_count:
            raise ValueError(f"delay_pairs must have the shape of sources, ({node_count}, {k})")
        if len(self.tables) != node_count or not all(0 <= t < 1 << 2**k for t in self.tables):
            raise ValueError(f"tables must have {node_count} integers from 0 to {(1 << 2**k) - 1}")
        return self

    @property
    def nodes(self) -> int:
        return len(self.sources)

    @property
    def k(self) -> int:
        """The number of links into each node. A table may ignore some of them."""
        return len(self.sources[0])

    @property
    def word_bytes(self) -> int:
        return -(-self.nodes // 8)

    def get_compiled_fields(self) -> tuple[object, ...]:
        """Return the fields that are fixed at compile time, as JSON values."""
        return self.sources, self.delay_pairs, None if self.loadable else self.tables

    def get_configuration(self) -> Configuration:
        if not self.loadable:
            return {}
        return {Section.RESERVOIR: np.array(self.tables, "<u2").tobytes()}


class BooleanDesign(NetworkDesign, ImageDesign):
    """An unclocked network whose input is an image, encoded as a few words of bits."""

    kind_code = 1

    recipe: Recipe | None = None
    samples: int = Field(default=200, ge=1, le=MAX_SAMPLES)
    """The maximum and default record length."""
    encoding: ImageEncoding = ImageEncoding()

    @model_validator(mode="after")
    def _validate_dimensions(self) -> Self:
        node_count = self.nodes
        if self.encoding.placement and len(self.encoding.placement[0]) != node_count:
            raise ValueError(
                f"each word of encoding.placement must have {node_count} entries, not "
                f"{len(self.encoding.placement[0])}"
            )
        if self.words * self.word_bytes > MAX_PAYLOAD_BYTES:
            raise ValueError(
                f"an input exceeds {MAX_PAYLOAD_BYTES} bytes; reduce encoding.size "
                f"from {self.encoding.size}"
            )
        if self.samples * self.word_bytes > MAX_RECORD_BYTES:
            raise ValueError(
                f"a record exceeds {MAX_RECORD_BYTES} bytes; reduce samples from {self.samples}"
            )
        if self.readout and self.readout.samples > self.samples:
            raise ValueError(
                f"readout.samples is {self.readout.samples}; "
                f"expected at most the record's samples ({self.samples})"
            )
        if self.readout and self.readout.samples * self.word_bytes * self.readout.classes > 1 << 21:
            raise ValueError(
                "the readout exceeds 16 MB of weights; reduce readout.samples "
                f"from {self.readout.samples}"
            )
        return self

    @property
    def words(self) -> int:
        return self.encoding.count_words(self.nodes)

    @property
    def bias(self) -> float:
        """The fraction of ones in all truth tables: the realized value of the paper's p."""
        return sum(table.bit_count() for table in self.tables) / (self.nodes << self.k)

    @cached_property
    def identity(self) -> Identity:
        geometry = (self.words, self.samples, self.readout and self.readout.model_dump())
        return Identity(
            self.kind_code,
            self.loadable,
            self.nodes,
            inputs=self.words,
            outputs=self.readout.classes if self.readout else 0,
            max_length=self.samples,
            design_hash=compute_design_hash(geometry, *self.get_compiled_fields()),
        )

    @staticmethod
    def create_layout(identity: Identity, length: int) -> Layout:
        word_bytes, byte = -(-identity.nodes // 8), np.dtype(np.uint8)
        prediction_dtype = np.dtype([("index", "u1"), ("scores", "<i2", (identity.outputs,))])
        return Layout(
            input=RowFormat((identity.inputs, word_bytes), byte),
            state=RowFormat((length, word_bytes), byte),
            prediction=RowFormat((), prediction_dtype),
            stateful=False,
            length=length,
        )

    def summary(self) -> dict[str, Any]:
        network = {"nodes": self.nodes, "links_per_node": self.k, "p": self.bias}
        return network | {"words": self.words, "samples": self.samples}

    @property
    def keeps_brightness(self) -> bool:
        return self.encoding.keeps_brightness

    def encode(self, images: Bytes) -> Bytes:
        return self.encoding.encode(images, self.nodes)

    def decode_words(self, words: Bytes) -> Floats:
        return self.encoding.decode_words(words, self.nodes) / len(self.encoding.thresholds)

    def get_encoding_key(self) -> object:
        return self.encoding, self.nodes

    def extract_distinct_bits(self, inputs: Bytes) -> Bytes:
        return self.encoding.extract_distinct_bits(inputs, self.nodes)
