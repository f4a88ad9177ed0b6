"""The routed delays that a build stores, so that a simulated board can model its bitstream."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, JsonValue

from rclab_hw.errors import DataError, DesignError
from rclab_hw.reservoirs.base import Design
from rclab_hw.support.files import StrPath, read_json, write_json
from rclab_hw.support.frozen_model import FrozenModel

ROUTED_FILE = "routed.json"
_FORMAT_VERSION = 1

Delay = Annotated[float, Field(ge=0, le=1000)]


class RoutedBuild(FrozenModel):
    """A build's ID and report, and the delays in ns of its unclocked network, if any.

    The delays are the router's typical values, not measurements.
    """

    error_type = DataError

    build: str = Field(pattern="^[0-9a-f]{16}$")
    design_hash: str
    report: dict[str, JsonValue] = Field(default_factory=dict)
    link_ns: tuple[tuple[Delay, ...], ...] = ()
    """[node][input]: from the source's output to the node's, excluding `response_ns`."""
    response_ns: tuple[Delay, ...] = ()
    """[node]: through the node's look-up table and OR gate."""
    injection_ns: tuple[Delay, ...] = ()
    """[node]: from the clock edge that injects a bit to the node's output."""
    enable_ns: tuple[Delay, ...] = ()
    """[node]: from the clock edge that enables the network to the node's output."""
    sampling_ns: tuple[Delay, ...] = ()
    """[node]: how long before a clock edge the output is sampled."""
    table_ns: Delay = 0
    """The delay of a look-up table, which also filters out shorter pulses."""

    @classmethod
    def load(cls, directory: StrPath, design: Design) -> Self:
        """Read the file in a project `directory`, which must have been built for `design`."""
        if not (path := Path(directory, ROUTED_FILE)).is_file():
            raise DataError(
                f"{directory} contains no routed build. Pass the directory of a finished ULX3S "
                "build; Quartus builds do not store their delays."
            )
        routed_build = cls.parse_fields(read_json(path, "a routed build", _FORMAT_VERSION), path)
        if routed_build.design_hash != design.identity.design_hash.hex():
            raise DesignError(
                f"{directory} was built for design hash {routed_build.design_hash:.40}; expected "
                f"{design.identity.design_hash.hex()}. Build the design first."
            )
        return routed_build

    def get_emulator_options(self, directory: str) -> dict[str, str]:
        """Return the mock:// options that apply this build's delays."""
        return {"build": directory} if self.link_ns else {}

    def save(self, directory: StrPath) -> None:
        fields = self.model_dump(mode="json")
        write_json(Path(directory, ROUTED_FILE), fields, _FORMAT_VERSION, force=True)
