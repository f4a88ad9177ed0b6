"""Named Boolean designs. docs/boolean.md gives their rationale."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rclab_hw.arrays import Floats, Ints
from rclab_hw.errors import DesignError, UsageError
from rclab_hw.reservoirs.backend import validate_preset
from rclab_hw.reservoirs.base import ReadoutCapacity
from rclab_hw.reservoirs.boolean.design import MAX_NODES, BooleanDesign
from rclab_hw.reservoirs.boolean.encoding import ImageEncoding
from rclab_hw.reservoirs.boolean.encoding_options import update_encoding
from rclab_hw.reservoirs.boolean.networks import custom_network, random_network, xor_network
from rclab_hw.reservoirs.boolean.overrides import merge_fields
from rclab_hw.reservoirs.boolean.series.lanes import series_network
from rclab_hw.support.wording import option

_READOUT_SAMPLES = 24
_AND, _OR, _XOR, _A_NOT_B, _B_NOT_A = 0b1000, 0b1110, 0b0110, 0b0010, 0b0100


def create_small_network(nodes: int = 64, seed: int = 0, **fields: Any) -> BooleanDesign:
    """Create a lattice over the image, with link delays as long as the whole input."""
    rng, positions = _create_lattice(nodes, seed)
    size = 2 * round(nodes**0.5)
    # Each node is assigned a block of 2 × 2 cells, and receives one cell per word.
    corners = np.array([[(-1, -1)], [(1, -1)], [(-1, 1)], [(1, 1)]]) / (2 * size)
    placement = _compute_bit_indices(positions + corners, size, plane=0)
    encoding = {"size": size, "thresholds": [80], "frame": "moments", "placement": placement}
    defaults = {
        "encoding": ImageEncoding(**encoding),
        "readout": _create_readout_capacity(_READOUT_SAMPLES, fields),
    }
    return custom_network(
        _sample_neighbours(positions, sigma=0.72 / nodes**0.5, rng=rng),
        rng.choice([_OR, _XOR, _A_NOT_B, _B_NOT_A], nodes),
        delay_pairs=(35, 45),  # 18 and 23 ns: each word is combined with the previous one.
        **merge_fields(defaults, fields),
    )


def create_large_network(nodes: int = 2048, seed: int = 0, **fields: Any) -> BooleanDesign:
    """Create a streamed lattice with many nodes and 12 input words."""
    return _create_streamed_network(nodes, 12, seed, fields)


def create_long_network(nodes: int = 64, seed: int = 0, **fields: Any) -> BooleanDesign:
    """Create a streamed lattice with few nodes and 64 input words."""
    return _create_streamed_network(nodes, 64, seed, fields)


def _create_streamed_network(
    node_count: int, word_count: int, seed: int, fields: dict[str, Any]
) -> BooleanDesign:
    """Create a lattice with one-sample links, whose nodes receive a new pixel at every sample."""
    rng, positions = _create_lattice(node_count, seed)
    size, thresholds = 20, [48, 112, 176]
    sample_positions = positions + rng.normal(0, 0.1, (word_count, node_count, 2))
    placement = _compute_bit_indices(
        sample_positions, size, plane=rng.integers(len(thresholds), size=(word_count, node_count))
    )
    encoding = {"size": size, "thresholds": thresholds, "frame": "moments", "placement": placement}
    defaults = {
        "encoding": ImageEncoding(**encoding),
        "samples": word_count,
        "readout": _create_readout_capacity(word_count, fields),
    }
    return custom_network(
        _sample_neighbours(positions, sigma=0.08, rng=rng),
        rng.choice([_AND, _A_NOT_B, _B_NOT_A], node_count),  # Mostly 0, to offset the ORed input.
        delay_pairs=8,
        **merge_fields(defaults, fields),
    )


def create_starter_network(nodes: int = 64, **changes: Any) -> BooleanDesign:
    """Create the GUI's first design: loadable, with link delays as long as the whole input."""
    fields: dict[str, Any] = {"k": 3, "p": 0.45, "loadable": True}
    fields["readout"] = _create_readout_capacity(_READOUT_SAMPLES, changes)
    fields["encoding"] = ImageEncoding(frame="moments", thresholds=(110,))
    design = random_network(nodes, **merge_fields(fields, changes))
    return design.replace(delay_pairs=[(35, 45, 55, 40)[: design.k]] * nodes)


PRESETS: dict[str, Callable[..., Any]] = {
    "starter": create_starter_network,
    "paper": random_network,
    "xor": xor_network,
    "small": create_small_network,
    "long": create_long_network,
    "large": create_large_network,
    "series": series_network,
}
_FIXED_OPTIONS = {"xor": {"p"}, "small": {"k", "p"}, "long": {"k", "p"}, "large": {"k", "p"}}
_IMAGE_OPTIONS = ["k", "p", "samples", "readout_samples", "classes", "frame", "threshold"]
_SERIES_OPTIONS = ["inputs", "outputs", "taps", "gated", "stride"]


def preset_design(
    preset: str = "paper",
    *,
    readout_samples: int | None = None,
    classes: int | None = None,
    frame: str | None = None,
    threshold: Sequence[int] | None = None,
    **changes: Any,
) -> Any:
    """Create a preset, overridden by `changes` (nodes, k, p, seed, any field) that are not None.

    A dict for `encoding` or `readout` is merged into the preset's. `readout_samples` and `classes`
    resize its on-chip readout, or add one. The preset "series" gives a `BooleanSeriesDesign`, and
    the others a `BooleanDesign`.
    """
    validate_preset(preset, PRESETS)
    overrides = {name: value for name, value in changes.items() if value is not None}
    sizes = {"readout_samples": readout_samples, "classes": classes}
    _validate_form_options(preset, overrides | sizes | {"frame": frame, "threshold": threshold})
    if fixed_options := sorted(_FIXED_OPTIONS.get(preset, set()) & set(overrides)):
        raise UsageError(
            f"Preset {preset} fixes {option(fixed_options[0])}. "
            f"Use {option('preset', 'paper')} to vary it."
        )
    design = PRESETS[preset](**overrides)
    if frame or threshold:
        design = design.replace(encoding=update_encoding(design.encoding, frame, threshold))
    if readout_samples is None and classes is None:
        return design
    capacity = design.readout or _create_readout_capacity(
        _READOUT_SAMPLES, {"samples": design.samples}
    )
    sizes = {"samples": readout_samples, "classes": classes}
    provided_sizes = {name: size for name, size in sizes.items() if size is not None}
    return design.replace(readout=capacity.replace(**provided_sizes))


def _validate_form_options(preset: str, settings: dict[str, Any]) -> None:
    """Raise UsageError for an image option with the preset "series", or the reverse."""
    names, data_kind, valid_preset = _SERIES_OPTIONS, "series", "series"
    if preset == "series":
        names, data_kind, valid_preset = _IMAGE_OPTIONS, "images", "paper"
    if invalid_options := [name for name in names if settings.get(name) is not None]:
        raise UsageError(
            f"{option(invalid_options[0])} applies only to a network for {data_kind}. Omit it, "
            f"or use {option('preset', valid_preset)}."
        )


def _create_readout_capacity(samples: int, fields: dict[str, Any]) -> ReadoutCapacity:
    """Return a capacity of `samples`, limited to the record length in `fields`."""
    return ReadoutCapacity(samples=max(1, min(samples, fields.get("samples", samples))))


def _create_lattice(node_count: int, seed: int) -> tuple[np.random.Generator, Floats]:
    """Return a generator, and positions (x, y) of a random subset of a unit square lattice."""
    if not 3 <= node_count <= MAX_NODES or seed < 0:
        raise DesignError(
            f"nodes must be from 3 to {MAX_NODES} and seed at least 0, not nodes={node_count} and "
            f"seed={seed}."
        )
    rng, side = np.random.default_rng(seed), int(np.ceil(node_count**0.5))
    cells = np.sort(rng.permutation(side**2)[:node_count])
    return rng, (np.stack(np.divmod(cells, side), axis=1) + 0.5) / side


def _sample_neighbours(positions: Floats, sigma: float, rng: np.random.Generator) -> Ints:
    """Sample two sources for each node, weighted by a Gaussian of their distance."""
    sources = np.empty((len(positions), 2), np.int64)
    for node, position in enumerate(positions):
        cost = ((positions - position) ** 2).sum(axis=1) / (2 * sigma**2) - rng.gumbel(
            size=len(positions)
        )
        cost[node] = np.inf
        sources[node] = np.argpartition(cost, (0, 1))[:2]
    return sources


def _compute_bit_indices(positions: Floats, size: int, plane: Ints | int) -> list[list[int]]:
    column, row = np.moveaxis((positions * size).astype(int).clip(0, size - 1), -1, 0)
    bit_indices: list[list[int]] = ((plane * size + column) * size + row).tolist()
    return bit_indices
