"""The description of a board, and the interface of its toolchain."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path
from typing import ClassVar, NamedTuple

from pydantic import Field

from rclab_hw.errors import DesignError
from rclab_hw.reservoirs.base import Design
from rclab_hw.support.progress import Progress
from rclab_hw.support.registry import Registry
from rclab_hw.verilog import LinkSettings, Resources, create_core_gateware, list_rtl_sources

Report = dict[str, object]

_LINK_AND_COMMANDS = Resources(cells=1_300, ram_blocks=2)
_RESOURCE_HINTS = {
    "cells": ("logic cells", "a smaller reservoir"),
    "ram_blocks": ("RAM blocks", "fewer nodes, a shorter record or a smaller readout"),
    "multipliers": ("multipliers", "fewer outputs, or a ring with fewer multipliers"),
}


class BuildSettings(LinkSettings):
    """The options of one build, other than its design."""

    board: str = "de2-115"
    seed: int = Field(default=1, ge=1, lt=1 << 31)
    """The placer's seed. Each seed gives a different placement and different delays."""


class Pin(NamedTuple):
    """The package pin and I/O voltage of a port of rclab_top.v."""

    ball: str
    volts: float = 3.3


class Cable(NamedTuple):
    """The JTAG adapter on a board."""

    title: str
    usb_id: tuple[int, int]
    port: str
    """The silkscreen label of its connector."""


@dataclass(frozen=True)
class Board:
    """The chip, pinout and toolchain of one FPGA board."""

    title: str
    chip: str
    """The part number."""
    capacity: Resources
    ram_widths: Mapping[int, int]
    """The configurations of one RAM block: word width in bits, by depth."""
    pins: Mapping[str, Pin]
    """By port, with each bit of a bus by itself: `LED[0]`."""
    oscillator_mhz: float
    pair_ns: float
    """The delay of an inverter pair; a lower bound if the toolchain trims delay lines."""
    gateware: Sequence[Path]
    """Directories that contain the vendor's primitives and the board's clock."""
    toolchain: str
    """Its name in `TOOLCHAINS`."""
    cable: Cable
    pull_ups: Mapping[str, Pin] = field(default_factory=dict)
    """Pins that rclab_top.v does not use and that must not be low, by name. For the ECP5 only."""
    input_delay_tile: tuple[int, int] = (35, 2)
    """The column and row of a logic tile midway between the FT232H's pads. For the ECP5 only."""

    def create_toolchain(self) -> "Toolchain":
        return TOOLCHAINS[self.toolchain](self)

    def list_sources(self, design: Design) -> list[Path]:
        """Return the Verilog and include files of a build, excluding generated headers."""
        board_sources = [
            file for directory in self.gateware for file in sorted(directory.glob("*.v*"))
        ]
        return list_rtl_sources(design) + board_sources

    def estimate(self, design: Design) -> Resources:
        """Estimate the resources of a complete build, without synthesis."""
        core = create_core_gateware(design, self.pair_ns)
        rams = (self._estimate_ram(width, depth) for width, depth in core.get_ram_shapes())
        return sum(rams, _LINK_AND_COMMANDS + core.estimate_resources())

    def validate_fit(self, design: Design) -> Resources:
        """Return the estimate, or raise DesignError if the chip is too small."""
        required_resources = self.estimate(design)
        for resource, (name, hint) in _RESOURCE_HINTS.items():
            required_count, available_count = (
                getattr(required_resources, resource),
                getattr(self.capacity, resource),
            )
            if required_count > available_count:
                raise DesignError(
                    f"This design requires about {required_count:,} {name}, but the "
                    f"{self.title} has {available_count:,}. Use {hint}."
                )
        return required_resources

    def _estimate_ram(self, width: int, depth: int) -> Resources:
        """Estimate the RAM blocks, and the cells that multiplex banks if `depth` exceeds one."""
        sufficient_depths = [block_depth for block_depth in self.ram_widths if block_depth >= depth]
        block_depth = min(sufficient_depths, default=max(self.ram_widths))
        bank_count = ceil(depth / block_depth)
        return Resources(
            width * (bank_count - 1), bank_count * ceil(width / self.ram_widths[block_depth])
        )


class Program(NamedTuple):
    """An executable that a toolchain requires, as `rclab doctor` reports it."""

    role: str
    path: str | None
    missing_hint: str


class Toolchain(ABC):
    """The programs that compile a project for a board, and load it."""

    name: ClassVar[str]
    """The resource that a sweep's worker declares if it has these programs."""
    output_files: ClassVar[Sequence[str]]
    """The output files that `flash` requires, starting with the bitstream."""

    def __init__(self, board: Board) -> None:
        self.board = board

    @abstractmethod
    def list_programs(self) -> Iterator[Program]: ...

    @abstractmethod
    def generate_project_files(self, design: Design, settings: BuildSettings) -> Mapping[str, str]:
        """Return the text of each tool input other than the Verilog, by file name."""

    @abstractmethod
    def format_compile_instructions(self, directory: Path) -> str:
        """Return instructions for compiling the project in `directory`."""

    @abstractmethod
    def compile(
        self, design: Design, settings: BuildSettings, directory: Path, progress: Progress
    ) -> Report:
        """Generate a bitstream, or raise ToolError if it fails validation."""

    @abstractmethod
    def flash(self, design: Design, directory: Path, cable: str | None) -> Report:
        """Validate the compiled project in `directory`, and load its bitstream."""


TOOLCHAINS: Registry[type[Toolchain]] = Registry(
    "toolchains",
    {"quartus": "rclab_hw.quartus.flow:Quartus", "ecp5": "rclab_hw.boards.ecp5.flow:OpenTools"},
)
