"""The interface that each kind of reservoir implements. See docs/contributing.md."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pydantic import Field

from rclab_hw.errors import DesignError, UsageError
from rclab_hw.reservoirs.base import Core, Design, TunableParameter, compute_design_hash
from rclab_hw.support.frozen_model import FrozenModel
from rclab_hw.support.wording import option

if TYPE_CHECKING:
    from rclab_hw.verilog import CoreGateware


class DesignOptions(FrozenModel):
    """The options that create a design. A kind's subclass adds its own fields.

    Each field is a keyword of `rclab_hw.design`, a flag of `rclab design KIND` with the field's
    description as its help text, and a key of a sweep's [design] table.
    """

    error_type = DesignError

    preset: str = "default"
    nodes: int | None = Field(default=None, description="The number of nodes.")
    seed: int | None = Field(
        default=None, ge=0, description="The seed for the reservoir's random parameters."
    )


@dataclass(frozen=True)
class NodeDescription:
    """The indices of a node's predecessors and successors, and a description of its function."""

    sources: tuple[int, ...]
    followers: tuple[int, ...]
    text: str


DesignT = TypeVar("DesignT", bound=Design)
OptionsT = TypeVar("OptionsT", bound=DesignOptions)


class ReservoirBackend(ABC, Generic[DesignT, OptionsT]):
    """Creates, emulates and describes the designs of one kind of reservoir.

    A subclass may also implement the protocols in `rclab_hw.reservoirs.capabilities`.
    """

    label: str
    """The kind's name in the GUI."""
    description: str
    """One sentence, for `rclab design --help`."""
    design_type: type[DesignT]
    options_type: type[OptionsT]

    def get_presets(self) -> Sequence[str]:
        """Return the valid values of the option `preset`. The GUI starts with the first."""
        return [self.options_type.model_fields["preset"].default]

    def get_forms(self) -> Sequence["ReservoirBackend[Any, Any]"]:
        """Return a backend for each design class of the kind. The field `form` selects one."""
        return [self]

    @abstractmethod
    def create_design(self, options: OptionsT) -> Design:
        """Create a design of any of the kind's forms."""

    @abstractmethod
    def create_emulator(self, design: DesignT, seed: int, url_options: Mapping[str, str]) -> Core:
        """Create the software model. `url_options` are the mock:// options that are the core's."""

    def create_gateware(self, design: DesignT, pair_ns: float | None) -> "CoreGateware[Any]":
        """Describe the Verilog core. A kind that keeps this default runs only on mock://."""
        raise UsageError(
            f"Reservoir kind '{design.kind}' has no gateware: its backend does not implement "
            f"create_gateware. Use {option('device', 'mock://')}."
        )

    def compute_simulated_build_id(self, design: DesignT, board_model: Mapping[str, Any]) -> str:
        """Return the build ID of a simulated board with the parameters `board_model`."""
        return compute_design_hash(design.identity.design_hash.hex()).hex()

    def describe_node(
        self, design: DesignT, node: int, build_id: str, board_model: Mapping[str, Any]
    ) -> NodeDescription:
        """Describe the node with index `node` for the GUI's inspector."""
        return NodeDescription((), (), f"Node {node} of {design.identity.nodes}.")

    def get_tunable_parameters(self, design: DesignT) -> Sequence[TunableParameter]:
        """Return the parameters that the GUI can change while it streams."""
        return ()

    def apply_parameters(self, design: DesignT, values: Mapping[str, float]) -> Design:
        """Return a copy of `design` with `values`, which has every tunable parameter by name."""
        return design.replace(**values)


def validate_preset(preset: str, presets: Collection[str]) -> None:
    """Raise UsageError unless `preset` is one of `presets`."""
    if preset not in presets:
        raise UsageError(
            f"{option('preset', preset)} is unknown; expected one of {', '.join(presets)}."
        )
