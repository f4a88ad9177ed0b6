"""The ring's backend. Methods import their modules lazily, to keep start-up short."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from pydantic import ConfigDict, Field

from rclab_hw.errors import UsageError
from rclab_hw.reservoirs.backend import DesignOptions, NodeDescription, ReservoirBackend
from rclab_hw.reservoirs.base import FULL_SCALE, Core, TunableParameter
from rclab_hw.reservoirs.ring.design import RingDesign
from rclab_hw.reservoirs.ring.weights import WEIGHTS

if TYPE_CHECKING:
    from rclab_hw.reservoirs.capabilities import StepFunction
    from rclab_hw.reservoirs.search import Objective, Search
    from rclab_hw.support.progress import Progress
    from rclab_hw.verilog import CoreGateware


class RingOptions(DesignOptions):
    """None selects the preset's value. Extra keys go to `preset_design`, which validates them."""

    model_config = ConfigDict(extra="allow")

    preset: str = "tuned"
    r: float | None = Field(default=None, description="The recurrent weight, ±2^-a ± 2^-b.")
    v: float | None = Field(default=None, description="The input weight, ±2^-a ± 2^-b.")
    inputs: int | None = Field(default=None, description="The number of inputs; 1 by default.")
    outputs: int | None = Field(
        default=None, description="Outputs of the on-chip readout; by default, one for each input."
    )
    bits: int | None = Field(default=None, description="The state width, 4 to 16 (the default).")
    activation: str | None = Field(
        default=None, description="clip (the default), or smooth, which is better in free runs."
    )
    loadable: bool | None = Field(
        default=None, description="Load weights at run time, without recompiling."
    )


class RingBackend(ReservoirBackend[RingDesign, RingOptions]):
    """Also implements `SupportsSearch`, `SupportsClosedLoop` and `SupportsExport`."""

    label = "Ring"
    description = "A multiplier-less ring, for time series."
    design_type = RingDesign
    options_type = RingOptions

    def get_presets(self) -> Sequence[str]:
        from rclab_hw.reservoirs.ring.presets import PRESETS

        return list(PRESETS)

    def create_design(self, options: RingOptions) -> RingDesign:
        from rclab_hw.reservoirs.ring.presets import preset_design

        return preset_design(**dict(options))

    def create_emulator(
        self, design: RingDesign, seed: int, url_options: Mapping[str, str]
    ) -> Core:
        from rclab_hw.reservoirs.ring.core import RingCore

        if url_options:
            raise UsageError(f"mock:// has no option '{min(url_options)}' for a ring. Remove it.")
        return RingCore(design)

    def create_gateware(self, design: RingDesign, pair_ns: float | None) -> "CoreGateware[Any]":
        from rclab_hw.reservoirs.ring.gateware import Gateware

        return Gateware(design, pair_ns)

    def describe_node(
        self, design: RingDesign, node: int, build_id: str, board_model: Mapping[str, Any]
    ) -> NodeDescription:
        predecessor, successor = (node - 1) % design.nodes, (node + 1) % design.nodes
        terms = [f"{design.r:g} x[{predecessor}]"]
        for input_index, sign in enumerate(design.signs[node]):
            if sign:
                terms.append(f"{sign * design.v:+g} u[{input_index}]")
        terms.append(f"{design.biases[node] / FULL_SCALE:+.4f}")
        equation = f"x[{node}] ← {design.activation}({' '.join(terms)})"
        text = f"{equation}, a step later. Feeds {successor}."
        return NodeDescription((predecessor,), (successor,), text)

    def get_tunable_parameters(self, design: RingDesign) -> Sequence[TunableParameter]:
        v_choices = sorted(weight for weight in WEIGHTS if weight >= 0)
        r_choices = [weight for weight in v_choices if weight <= 1]
        return (
            TunableParameter(
                "r", "Recurrent weight r", "The weight on the previous neuron", design.r, r_choices
            ),
            TunableParameter("v", "Input weight v", "The weight on the input", design.v, v_choices),
        )

    def search(
        self,
        design: RingDesign,
        objective: "Objective",
        rounds: int | None,
        seed: int,
        progress: "Progress",
    ) -> "Search":
        from rclab_hw.reservoirs.ring.search import search_ring

        return search_ring(design, objective, rounds, seed, progress)

    def get_search_axes(self) -> Mapping[str, Sequence[float]]:
        from rclab_hw.reservoirs.ring.search import AXES

        return AXES

    def create_step_function(self, design: RingDesign) -> "StepFunction":
        from rclab_hw.reservoirs.ring.model import RingModel

        return RingModel(design).advance_states

    def convert_to_ring(self, design: RingDesign) -> RingDesign:
        return design


BACKEND = RingBackend()
