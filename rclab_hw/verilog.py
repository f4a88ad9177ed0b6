"""The interface between a design and its Verilog core, and the generated include files."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

from pydantic import Field

from rclab_hw.errors import UsageError
from rclab_hw.reservoirs import KINDS, get_backend
from rclab_hw.reservoirs.base import Design
from rclab_hw.support.frozen_model import FrozenModel

GATEWARE_DIR = Path(str(files("rclab_gateware")))
TOP_MODULE = "rclab_top"
BUILD_ID_FILE = "build_id.vh"

_LITERAL_BITS = 256  # Tools limit the width of a literal, so tables are concatenations.

DesignT = TypeVar("DesignT", bound=Design)
LinkMode = Literal["async", "sync", "uart"]


class LinkSettings(FrozenModel):
    """The settings of a build's FT232H host interface."""

    link: LinkMode = "async"
    baud: int = Field(default=12_000_000, ge=9600, le=12_000_000)
    """Applies only to the UART link."""


@dataclass(frozen=True)
class Table:
    """An array parameter: entry i is `[i * bits +: bits]`, in two's complement."""

    bits: int
    entries: Sequence[int]


@dataclass(frozen=True)
class Resources:
    """FPGA resource counts."""

    cells: int = 0
    """Logic cells, each with a 4-input look-up table and a register."""
    ram_blocks: int = 0
    multipliers: int = 0
    """18 x 18 multipliers."""

    def __add__(self, other: "Resources") -> "Resources":
        return Resources(
            self.cells + other.cells,
            self.ram_blocks + other.ram_blocks,
            self.multipliers + other.multipliers,
        )


@dataclass(frozen=True)
class Link:
    """An edge of an unclocked network, with its nominal delay."""

    source: int
    delay_ns: float


@dataclass(frozen=True)
class Delays:
    """The timing parameters that RTL simulation applies to a core."""

    overrides: Mapping[str, int]
    """Parameter values for the simulation models, by hierarchical path below the core."""
    settings: dict[str, object]
    """The settings from which `overrides` were computed, as JSON values."""


class CoreGateware(ABC, Generic[DesignT]):
    """The parameters and resource estimate of `<kind>_core.v`. A backend creates it."""

    def __init__(self, design: DesignT, pair_ns: float | None = None) -> None:
        """`pair_ns` is the board's delay per inverter pair. None keeps the design's pair counts."""
        self.design = design
        self.pair_ns = pair_ns

    @property
    def module(self) -> str:
        """The name of the core's Verilog module."""
        return f"{self.design.kind}_core"

    @abstractmethod
    def get_parameters(self) -> Mapping[str, int | Table]:
        """Return the core module's parameters by name."""

    @abstractmethod
    def estimate_resources(self) -> Resources:
        """Estimate the core's resources without synthesis, excluding RAM blocks."""

    def get_ram_shapes(self) -> Sequence[tuple[int, int]]:
        """Return the width and depth of each instance of ram.v."""
        return []

    def count_preserved_cells(self) -> Mapping[str, int]:
        """Return the total cell count of each module that synthesis must not optimize away."""
        return {}

    def get_links(self) -> Sequence[Sequence[Link]]:
        """Return the links of the core's boolean_network.v, if any, indexed [node][input]."""
        return []

    def compute_delays(self, options: Mapping[str, str]) -> Delays:
        """Return the simulated timing. `options` are the rtl:// options that are the core's."""
        if options:
            raise UsageError(
                f"rtl:// has no option '{min(options)}' for kind '{self.design.kind}'. Remove it."
            )
        return Delays({}, {})


def create_core_gateware(design: Design, pair_ns: float | None = None) -> CoreGateware[Any]:
    """Return the `CoreGateware` that the design's backend creates."""
    return get_backend(design).create_gateware(design, pair_ns)


def list_rtl_sources(design: Design) -> list[Path]:
    """Return the portable Verilog and include files, excluding those of other kinds."""
    excluded_prefixes = tuple(f"{kind}_" for kind in KINDS if kind != design.kind)
    sources = sorted((GATEWARE_DIR / "rtl").glob("*.v*"))
    return [source for source in sources if not source.name.startswith(excluded_prefixes)]


def generate_headers(
    design: Design, settings: LinkSettings, build: str = "", pair_ns: float | None = None
) -> dict[str, str]:
    """Return the top level's include files by name. An empty `build` gives a build ID of 0."""
    return {
        "design.vh": _format_design_header(design, settings, pair_ns),
        BUILD_ID_FILE: f"`define RCLAB_BUILD_ID 64'h{build or 0}\n",
    }


def _format_design_header(design: Design, settings: LinkSettings, pair_ns: float | None) -> str:
    """Return the text of design.vh, which contains constants and no logic."""
    identity = design.identity
    parameters = create_core_gateware(design, pair_ns).get_parameters()
    macros = {
        "LINK": f'"{settings.link}"',
        "BAUD": settings.baud,
        "IDENTITY": _format_literal(Table(8, identity.to_bytes())),
        "MAX_LENGTH": identity.max_length,
        "HAS_READOUT": int(identity.outputs > 0),
        "CORE": create_core_gateware(design).module,
        "CORE_PARAMETERS": ",".join(
            f"\n  .{name}({_format_literal(value)})" for name, value in parameters.items()
        ),
    }
    lines = [f"`define RCLAB_{name} {text}".replace("\n", " \\\n") for name, text in macros.items()]
    return "\n".join(["// Written by rclab from a design file. Do not edit.", *lines, ""])


def _format_literal(value: int | Table) -> str:
    if not isinstance(value, Table):
        return str(int(value))
    mask = (1 << value.bits) - 1
    digits = "".join(f"{int(entry) & mask:0{value.bits}b}" for entry in reversed(value.entries))
    chunks = [digits[i : i + _LITERAL_BITS] for i in range(0, len(digits), _LITERAL_BITS)]
    return "{" + ",\n    ".join(f"{len(bits)}'h{int(bits, 2):x}" for bits in chunks) + "}"
