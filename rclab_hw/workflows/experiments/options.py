"""The options models of the experiments."""

from collections.abc import Sequence
from dataclasses import dataclass

from rclab_hw.support.files import StrPath

BOOLEAN_SERIES_PRESET = "series"


@dataclass(frozen=True, kw_only=True)
class ExperimentOptions:
    """The options of every experiment. None selects the experiment's default."""

    preset: str = "paper"
    seeds: Sequence[int] | None = None
    nodes: int | None = None
    device: str = "mock://"
    controls: bool = False


@dataclass(frozen=True, kw_only=True)
class MnistOptions(ExperimentOptions):
    data: StrPath | None = None
    augment: int = 0


@dataclass(frozen=True, kw_only=True)
class SantaFeOptions(ExperimentOptions):
    data: StrPath | None = None


@dataclass(frozen=True, kw_only=True)
class ChannelOptions(ExperimentOptions):
    symbols: int = 1_000_000


@dataclass(frozen=True, kw_only=True)
class ParityOptions(ExperimentOptions):
    preset: str = BOOLEAN_SERIES_PRESET


@dataclass(frozen=True, kw_only=True)
class FreeRunOptions(ExperimentOptions):
    preset: str = "tuned"
    nodes: int = 300
