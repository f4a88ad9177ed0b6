"""Listing presets, and tuning, resizing and describing designs through their backend."""

from collections.abc import Mapping, Sequence

from rclab_hw import reservoirs
from rclab_hw.live.state import Preset
from rclab_hw.reservoirs import KINDS, get_backend
from rclab_hw.reservoirs.base import Design, SeriesDesign, TunableParameter


def list_presets() -> list[Preset]:
    """Return a (kind, preset name) pair for each preset of each registered kind."""
    return [(kind, name) for kind in KINDS for name in KINDS[kind].get_presets()]


def get_tunable_parameters(design: Design) -> Sequence[TunableParameter]:
    return get_backend(design).get_tunable_parameters(design)


def tune_design(design: Design, values: Mapping[str, float]) -> Design:
    """Return a copy of `design` with the tunable parameters in `values` changed."""
    return get_backend(design).apply_parameters(
        design, _get_parameter_values(design) | dict(values)
    )


def get_adjustable_input_count(design: Design) -> int | None:
    """Return the number of input channels, or None if the design's kind has no such option."""
    has_option = "inputs" in KINDS[design.kind].options_type.model_fields
    return design.inputs if has_option and isinstance(design, SeriesDesign) else None


def resize_design(design: Design, preset: Preset, nodes: int | None, inputs: int | None) -> Design:
    """Regenerate `preset` with `nodes` and `inputs`, keeping the tuned parameters of `design`."""
    old_node_count = design.identity.nodes
    old_input_count = get_adjustable_input_count(design)
    untuned_design = reservoirs.design(*preset, nodes=old_node_count, inputs=old_input_count)
    resized_design = reservoirs.design(
        *preset, nodes=nodes or old_node_count, inputs=inputs or old_input_count
    )
    values = _get_parameter_values(design)
    return (
        resized_design
        if values == _get_parameter_values(untuned_design)
        else tune_design(resized_design, values)
    )


def format_title(design: Design) -> str:
    """Return a one-line description: the kind, the node count and the tunable parameters."""
    settings = [
        f"{parameter.label} {parameter.value:.7g}" for parameter in get_tunable_parameters(design)
    ]
    if isinstance(design, SeriesDesign) and design.inputs > 1:
        settings.insert(0, f"{design.inputs} channels")
    return ", ".join([f"{get_backend(design).label}, {design.identity.nodes:,} nodes", *settings])


def _get_parameter_values(design: Design) -> dict[str, float]:
    return {parameter.name: parameter.value for parameter in get_tunable_parameters(design)}
