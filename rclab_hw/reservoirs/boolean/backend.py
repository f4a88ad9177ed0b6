"""The Boolean network's backends. Methods import their modules lazily, to keep start-up short."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import ConfigDict, Field

from rclab_hw.reservoirs.backend import DesignOptions, NodeDescription, ReservoirBackend
from rclab_hw.reservoirs.base import FULL_SCALE, Core, Design, TunableParameter, compute_design_hash
from rclab_hw.reservoirs.boolean.design import MAX_K, BooleanDesign, NetworkDesign
from rclab_hw.reservoirs.boolean.series.design import BooleanSeriesDesign, SeriesRecipe

if TYPE_CHECKING:
    from rclab_hw.reservoirs.search import Objective, Search
    from rclab_hw.support.progress import Progress
    from rclab_hw.verilog import CoreGateware

NetworkT = TypeVar("NetworkT", bound=NetworkDesign)

_MIN_SEED_CHOICES = 1000


class BooleanOptions(DesignOptions):
    """None selects the preset's value. Extra keys go to `preset_design`, which validates them."""

    model_config = ConfigDict(extra="allow")

    preset: str = "paper"
    k: int | None = Field(default=None, description="Inputs per node, 1 to 4.")
    p: float | None = Field(default=None, description="The fraction of ones in the truth tables.")
    samples: int | None = Field(
        default=None, description="The maximum record length, in 5 ns samples."
    )
    readout_samples: int | None = Field(
        default=None, description="Add or resize an on-chip readout: the samples that it reads."
    )
    classes: int | None = Field(
        default=None, description="Add or resize an on-chip readout: its classes; 10 by default."
    )
    inputs: int | None = Field(
        default=None, description="series: the number of inputs; 1 by default."
    )
    outputs: int | None = Field(
        default=None, description="series: outputs of the on-chip readout; 1 by default."
    )
    frame: str | None = Field(
        default=None, description="How an image is cropped: ink, moments, or image for photographs."
    )
    threshold: list[int] | None = Field(
        default=None, description="A grey level, 1 to 255, for one bit plane. May be repeated."
    )
    loadable: bool | None = Field(
        default=None, description="Load truth tables at run time, without recompiling."
    )


class NetworkBackend(ReservoirBackend[NetworkT, BooleanOptions]):
    """The methods that the image form and the series form share."""

    label = "Boolean"
    description = "An unclocked Boolean network: for images or, with --preset series, for series."
    options_type = BooleanOptions

    def get_presets(self) -> Sequence[str]:
        from rclab_hw.reservoirs.boolean.presets import PRESETS

        return list(PRESETS)

    def get_forms(self) -> Sequence[ReservoirBackend[Any, Any]]:
        return [BooleanImageBackend(), BooleanSeriesBackend()]

    def create_design(self, options: BooleanOptions) -> Design:
        from rclab_hw.reservoirs.boolean.presets import preset_design

        design: Design = preset_design(**dict(options))
        return design

    def compute_simulated_build_id(self, design: NetworkT, board_model: Mapping[str, Any]) -> str:
        from rclab_hw.reservoirs.boolean.physics import compute_fixed_delays

        delays = compute_fixed_delays(design, board_model)
        return compute_design_hash(design.identity.design_hash.hex(), delays).hex()

    def describe_node(
        self, design: NetworkT, node: int, build_id: str, board_model: Mapping[str, Any]
    ) -> NodeDescription:
        from rclab_hw.reservoirs.boolean.node_description import describe_network_node

        return describe_network_node(design, node, build_id, board_model)


class BooleanImageBackend(NetworkBackend[BooleanDesign]):
    """Also implements `SupportsSearch`."""

    design_type = BooleanDesign

    def create_emulator(
        self, design: BooleanDesign, seed: int, url_options: Mapping[str, str]
    ) -> Core:
        from rclab_hw.reservoirs.boolean.core import BooleanCore

        return BooleanCore(design, seed, url_options)

    def create_gateware(self, design: BooleanDesign, pair_ns: float | None) -> "CoreGateware[Any]":
        from rclab_hw.reservoirs.boolean.gateware import Gateware

        return Gateware(design, pair_ns)

    def get_tunable_parameters(self, design: BooleanDesign) -> Sequence[TunableParameter]:
        from rclab_hw.reservoirs.boolean.networks import get_max_bias

        recipe = design.recipe
        k, p, seed = (recipe.k, recipe.p, recipe.seed) if recipe else (design.k, design.bias, 0)
        p_choices = [step / 40 for step in range(41) if step / 40 <= get_max_bias(k)]
        return (
            TunableParameter("k", "K", "Inputs per node", k, range(1, MAX_K + 1)),
            TunableParameter("p", "p", "Fraction of ones in the truth tables", p, p_choices),
            _create_seed_parameter(seed, "Random seed of the truth tables"),
        )

    def apply_parameters(self, design: BooleanDesign, values: Mapping[str, float]) -> Design:
        """Keep the input encoding, and keep the wiring if it has enough links for the new K."""
        from rclab_hw.reservoirs.boolean import networks

        k, seed = int(values["k"]), int(values["seed"])
        p = min(values["p"], networks.get_max_bias(k))
        if k <= design.k:
            return networks.with_random_tables(design, k, p, seed)
        fields = design.model_dump(include={"samples", "readout", "encoding", "loadable"})
        return networks.random_network(design.nodes, k, p, seed, **fields)

    def search(
        self,
        design: BooleanDesign,
        objective: "Objective",
        rounds: int | None,
        seed: int,
        progress: "Progress",
    ) -> "Search":
        from rclab_hw.reservoirs.boolean.search import search_tables

        return search_tables(design, objective, rounds, seed, progress)

    def get_search_axes(self) -> Mapping[str, Sequence[float]]:
        from rclab_hw.reservoirs.boolean.search import AXES

        return AXES


class BooleanSeriesBackend(NetworkBackend[BooleanSeriesDesign]):
    """Also implements `SupportsSearch`."""

    design_type = BooleanSeriesDesign

    def create_emulator(
        self, design: BooleanSeriesDesign, seed: int, url_options: Mapping[str, str]
    ) -> Core:
        from rclab_hw.reservoirs.boolean.series.core import BooleanSeriesCore

        return BooleanSeriesCore(design, seed, url_options)

    def create_gateware(
        self, design: BooleanSeriesDesign, pair_ns: float | None
    ) -> "CoreGateware[Any]":
        from rclab_hw.reservoirs.boolean.series.gateware import Gateware

        return Gateware(design, pair_ns)

    def describe_node(
        self, design: BooleanSeriesDesign, node: int, build_id: str, board_model: Mapping[str, Any]
    ) -> NodeDescription:
        description = super().describe_node(design, node, build_id, board_model)
        if not design.senses[node]:
            return description
        operator = "≥" if design.senses[node] > 0 else "<"
        threshold = design.thresholds[node] / FULL_SCALE
        condition = f"u[{design.channels[node]}] {operator} {threshold:.4f}"
        text = f"{description.text} Also 1 while {condition}."
        return NodeDescription(description.sources, description.followers, text)

    def get_tunable_parameters(self, design: BooleanSeriesDesign) -> Sequence[TunableParameter]:
        recipe = design.recipe or SeriesRecipe()
        fractions = [step / 20 for step in range(20)]
        return (
            TunableParameter("taps", "Taps", "Nodes per delay lane", recipe.taps, range(1, 17)),
            TunableParameter(
                "gated", "Gates", "Fraction of nodes with two inputs", recipe.gated, fractions
            ),
            _create_seed_parameter(recipe.seed, "Random seed of the gates"),
        )

    def apply_parameters(self, design: BooleanSeriesDesign, values: Mapping[str, float]) -> Design:
        from rclab_hw.reservoirs.boolean.series.lanes import regenerate_network

        return regenerate_network(design, **values)

    def search(
        self,
        design: BooleanSeriesDesign,
        objective: "Objective",
        rounds: int | None,
        seed: int,
        progress: "Progress",
    ) -> "Search":
        from rclab_hw.reservoirs.boolean.series.search import search_recipes

        return search_recipes(design, objective, rounds, seed, progress)

    def get_search_axes(self) -> Mapping[str, Sequence[float]]:
        from rclab_hw.reservoirs.boolean.series.search import AXES

        return AXES


def _create_seed_parameter(seed: int, tooltip: str) -> TunableParameter:
    return TunableParameter("seed", "Seed", tooltip, seed, range(max(_MIN_SEED_CHOICES, seed + 1)))


BACKEND = BooleanImageBackend()
