"""Recording plans: the options that select the networks to record, and their stimulus."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from itertools import product
from typing import Annotated, Any

import numpy as np
from pydantic import Field, InstanceOf

from rclab_hw.arrays import pack_bits
from rclab_hw.data.images import ImageDataset, load_images
from rclab_hw.data.options import Column, Columns, ExampleOptions
from rclab_hw.device.connection import connect
from rclab_hw.errors import UsageError
from rclab_hw.preprocessing.image_identifiers import SIGNATURES
from rclab_hw.preprocessing.images import ImageRecords
from rclab_hw.reservoirs.boolean import networks
from rclab_hw.reservoirs.boolean.design import MAX_K, BooleanDesign
from rclab_hw.reservoirs.boolean.encoding import UNUSED
from rclab_hw.runs.acquisition import Stimulus
from rclab_hw.support.frozen_model import FrozenModel
from rclab_hw.support.progress import Progress, silent
from rclab_hw.support.wording import option
from rclab_hw.tasks.images import sample_digits
from rclab_hw.workflows.analyses.loaded_run import MAX_STATE_BYTES, LoadedRun

MAX_NETWORKS = 10_000
_MAX_NETWORKS_WITH_RECORD_PROGRESS = 4
_MAX_XOR_NETWORKS = 25


def random_states(design: BooleanDesign, *, inputs: int = 20, seed: int = 0) -> Stimulus:
    """Return `inputs` random initial states. Each is injected for 5 ns, with no later input."""
    if inputs < 1:
        raise UsageError(f"inputs must be 1 or more, not {inputs}.")
    bits = np.random.default_rng(seed).integers(2, size=(inputs, design.nodes))
    words = np.zeros((inputs, design.words, design.word_bytes), np.uint8)
    words[:, 0] = pack_bits(bits)
    return Stimulus(words, notes={"data": "random initial states", "seed": seed})


class RecordingPlan(FrozenModel):
    """Records `networks` seeds for each `k` and `p`. An empty `p` spaces the biases evenly.

    A `design` is recorded unchanged, unless it is loadable and `randomize_tables` is set. It then
    provides the wiring for the random networks.
    """

    device: str = "mock://"
    design: InstanceOf[BooleanDesign] | None = None
    nodes: int = 64
    k: tuple[Annotated[int, Field(ge=1, le=MAX_K)], ...] = Field(default=(2, 3, 4), min_length=1)
    p: tuple[float, ...] = ()
    networks: int = Field(default=1, ge=1, le=MAX_NETWORKS)
    seed: int = Field(default=0, ge=0)
    repeats: int = Field(default=1, ge=1)
    samples: int = Field(default=200, ge=1)
    include_xor: bool = False
    """Whether to add XOR networks for each `k`."""
    randomize_tables: bool = True

    @abstractmethod
    def create_stimulus(self, design: BooleanDesign) -> Stimulus:
        """Return the inputs to record with `design`."""

    def create_designs(self) -> list[BooleanDesign]:
        """Return the networks in recording order."""
        if self.design and not (self.design.loadable and self.randomize_tables):
            return [self.design]
        designs = []
        for k in self.k:
            for p, seed in self._list_biases_and_seeds(k):
                designs.append(self._create_random_network(k, p, seed))
            if self.include_xor:
                xor_count = 1 if self.design else min(self.networks, _MAX_XOR_NETWORKS)
                designs += [self._create_xor_network(k, self.seed + i) for i in range(xor_count)]
        return designs

    def record_runs(self, progress: Progress = silent) -> Iterator[LoadedRun]:
        designs = self.create_designs()
        record_progress = progress if len(designs) <= _MAX_NETWORKS_WITH_RECORD_PROGRESS else silent
        for index, design in enumerate(designs):
            progress("Measuring networks", index, len(designs))
            yield self._record_run(design, record_progress)
        progress("Measuring networks", len(designs), len(designs))

    def _list_biases_and_seeds(self, k: int) -> list[tuple[float, int]]:
        seeds = range(self.seed, self.seed + self.networks)
        if self.p:
            return list(product(self.p, seeds))
        biases = (np.arange(self.networks) + 0.5) / self.networks * networks.get_max_bias(k)
        return list(zip(biases.tolist(), seeds, strict=True))

    def _create_random_network(self, k: int, p: float, seed: int) -> BooleanDesign:
        if self.design:
            return networks.with_random_tables(self.design, k, p, seed)
        return networks.random_network(self.nodes, k, p, seed, samples=self.samples)

    def _create_xor_network(self, k: int, seed: int) -> BooleanDesign:
        if self.design:
            truth_table = networks.create_parity_table(k, self.design.k)
            return self.design.replace(tables=[truth_table] * self.design.nodes, recipe=None)
        return networks.xor_network(self.nodes, k, seed, samples=self.samples)

    def _record_run(self, design: BooleanDesign, progress: Progress) -> LoadedRun:
        sample_count = min(self.samples, design.samples)
        stimulus = self.create_stimulus(design)
        record_count = len(stimulus.inputs) * self.repeats
        if record_count * sample_count * design.word_bytes > MAX_STATE_BYTES:
            raise UsageError(
                f"{record_count:,} records of {sample_count:,} samples exceed the limit of 4 GB "
                f"per network. Reduce the number of inputs or {option('samples')}."
            )
        inputs = stimulus.inputs[:].repeat(self.repeats, axis=0)
        with connect(self.device, design) as device:
            device.load(length=sample_count)
            states = device.record(inputs, progress=progress)
        columns = {
            name: column[:].repeat(self.repeats, axis=0)
            for name, column in stimulus.columns.items()
        }
        labels = columns.get("labels")
        if class_names := stimulus.notes.get("class_names"):
            labels = np.array(class_names)[labels]
        digests, signatures = columns.get("image_digests"), columns.get(SIGNATURES)
        records = ImageRecords(inputs, labels, None, digests, self.repeats, signatures=signatures)
        return LoadedRun(design, device.source, states, records)


class RandomStatePlan(RecordingPlan):
    """Starts each network from `inputs` random states."""

    inputs: int = Field(default=20, ge=1, le=1_000_000)
    repeats: int = Field(default=5, ge=1)

    def create_stimulus(self, design: BooleanDesign) -> Stimulus:
        return random_states(design, inputs=self.inputs, seed=self.seed)


class ImagePlan(RecordingPlan):
    """Records each network on the images in `data`, or on the sample digits if it is None."""

    data: Any = None
    limit: int | None = Field(default=None, ge=1)
    label: Column | None = None
    ignore: Columns = ()
    label_pattern: str | None = None

    @cached_property
    def images(self) -> ImageDataset:
        options = ExampleOptions(
            limit=self.limit, label=self.label, ignore=self.ignore, label_pattern=self.label_pattern
        )
        if self.data is None:
            options.validate_unset(
                "label", "ignore", "label_pattern", where=f"without {option('data')}"
            )
            return sample_digits()[: self.limit]
        keep_brightness = bool(self.design and self.design.encoding.keeps_brightness)
        return load_images(self.data, options, keep_brightness=keep_brightness)

    def create_stimulus(self, design: BooleanDesign) -> Stimulus:
        return ImageRecords.from_images(design, self.images).to_stimulus()


class ImageSizePlan(ImagePlan):
    """Records each network once for each image side length in `size`."""

    size: tuple[Annotated[int, Field(ge=1, le=64)], ...] = (8, 10, 12, 14, 16, 18, 20)

    def create_designs(self) -> list[BooleanDesign]:
        candidates = (
            self._resize_encoding(design, size)
            for design, size in product(super().create_designs(), self.size)
        )
        designs = [design for design in candidates if design]
        if not designs:
            raise UsageError(
                f"No value of {option('size')} in {list(self.size)} fits the design's input words. "
                "Use a smaller size."
            )
        return designs

    def _resize_encoding(self, design: BooleanDesign, size: int) -> BooleanDesign | None:
        """Return None if `size` requires more words than `self.design` has, forcing a rebuild."""
        encoding = design.encoding.replace(size=size, placement=None)
        if self.design:
            if encoding.count_words(design.nodes) > design.words:
                return None
            bit_indices = np.arange(design.words * design.nodes).reshape(design.words, -1)
            placement = np.where(bit_indices < encoding.bit_count, bit_indices, UNUSED)
            encoding = encoding.replace(placement=placement.tolist())
        return design.replace(encoding=encoding)
