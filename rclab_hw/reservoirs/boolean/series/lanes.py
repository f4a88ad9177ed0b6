"""The network of the preset `series`. docs/boolean.md gives its rationale."""

from typing import Any

import numpy as np

from rclab_hw.arrays import Array, Ints
from rclab_hw.errors import DesignError
from rclab_hw.reservoirs.base import FULL_SCALE
from rclab_hw.reservoirs.boolean.design import MAX_NODES, PAPER_DELAY_PAIRS, SAMPLE_PERIOD_NS
from rclab_hw.reservoirs.boolean.physics import Physics
from rclab_hw.reservoirs.boolean.series.design import MAX_INPUTS, BooleanSeriesDesign, SeriesRecipe

DEFAULT_NODES = 1024

_EMPTY, _COPY, _NOT = 0b00, 0b10, 0b01
_MAX_GATE_DEPTH = 3
_DEFAULT_QUANTILES = (-1, -0.55, -0.3, -0.13, 0, 0.13, 0.3, 0.55, 1)
"""As fractions of `peak`. They assume that most values lie near the mean."""


def series_network(
    nodes: int = DEFAULT_NODES, inputs: int = 1, peak: float = 0.5, **settings: Any
) -> BooleanSeriesDesign:
    """Create lanes that each delay one comparator bit, and gates that combine it with later bits.

    `settings` are fields of `SeriesRecipe` or of the design.
    """
    if not 1 <= inputs <= MAX_INPUTS or not inputs <= nodes <= MAX_NODES:
        raise DesignError(
            f"A network requires 1 <= inputs <= {MAX_INPUTS} and inputs <= nodes <= {MAX_NODES}, "
            f"not inputs={inputs} and nodes={nodes}."
        )
    recipe = SeriesRecipe(**{k: v for k, v in settings.items() if k in SeriesRecipe.model_fields})
    fields = {k: v for k, v in settings.items() if k not in SeriesRecipe.model_fields}
    rng = np.random.default_rng(recipe.seed)
    lane_count = max(inputs, round(nodes * (1 - recipe.gated) / recipe.taps))
    lane_node_count = min(lane_count * recipe.taps, nodes)
    gate_count = nodes - lane_node_count

    sources, depths = _generate_wiring(nodes, lane_count, lane_node_count, rng)
    copy_node_zeros = np.zeros(lane_node_count - lane_count, np.int64)
    default_quantiles = np.multiply(inputs * [_DEFAULT_QUANTILES], peak * (FULL_SCALE - 1))
    quantiles = recipe.quantiles or default_quantiles.tolist()
    lane_comparators = _assign_comparators(lane_count, quantiles)
    gate_comparators = _assign_comparators(gate_count, quantiles)[:, rng.permutation(gate_count)]
    channels, thresholds = np.hstack(
        [lane_comparators, [copy_node_zeros, copy_node_zeros], gate_comparators]
    ).tolist()
    return BooleanSeriesDesign(
        sources=sources[:, None].tolist(),
        tables=[_EMPTY] * lane_count
        + [_COPY] * len(copy_node_zeros)
        + rng.choice([_COPY, _NOT], gate_count).tolist(),
        delay_pairs=_compute_delay_pairs(
            sources, depths, recipe.stride, fields.get("loadable", False)
        ),
        channels=channels,
        thresholds=thresholds,
        senses=[1] * lane_count
        + copy_node_zeros.tolist()
        + rng.choice([-1, 1], gate_count).tolist(),
        recipe=recipe,
        peak=peak,
        **fields,
    )


def regenerate_network(design: BooleanSeriesDesign, **changes: Any) -> BooleanSeriesDesign:
    """Create the preset at the size of `design`, with `changes` applied to its recipe."""
    fixed_fields = design.model_dump(include={"outputs", "peak", "loadable", "searched"})
    recipe = (design.recipe or SeriesRecipe()).model_dump()
    return series_network(design.nodes, design.inputs, **fixed_fields | recipe | changes)


def _generate_wiring(
    node_count: int, lane_count: int, lane_node_count: int, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Return each node's source, which has a lower index, and its depth in consecutive gates.

    The first node of a lane ignores its link, which is a self-loop.
    """
    sources, depths = np.arange(node_count), np.zeros(node_count, np.int64)
    sources[lane_count:lane_node_count] -= lane_count
    extendable_gates: list[int] = []
    for node in range(lane_node_count, node_count):
        if extendable_gates and rng.random() < 0.5:
            sources[node] = extendable_gates[rng.integers(len(extendable_gates))]
        else:
            sources[node] = rng.integers(lane_node_count)
        depths[node] = depths[sources[node]] + 1
        if depths[node] < _MAX_GATE_DEPTH:
            extendable_gates.append(node)
    return sources, depths


def _assign_comparators(count: int, quantiles: Any) -> Array:
    """Return two rows: round-robin channels, and thresholds evenly spaced over their quantiles."""
    channels, thresholds = np.arange(count) % len(quantiles), np.zeros(count, np.int64)
    for channel, values in enumerate(quantiles):
        indices = np.flatnonzero(channels == channel)
        fractions = (np.arange(len(indices)) + 0.5) / max(len(indices), 1)
        thresholds[indices] = np.ceil(np.interp(fractions, np.linspace(0, 1, len(values)), values))
    return np.array([channels, thresholds])


def _compute_delay_pairs(
    sources: Ints, depths: Ints, stride: int, loadable: bool
) -> list[list[int]]:
    """Return link lengths of about `stride` steps, such that no node switches at a sampling edge.

    A copy switches midway between two samples. A gate propagates the transitions of all gates
    before it, so each consecutive gate switches a quarter of a step later.
    """
    physics = Physics()
    pair_ns = physics.link_delay_ns / PAPER_DELAY_PAIRS
    response_ns = physics.response_ns + loadable * physics.loadable_extra_ns
    step_ns, phase_ns, pair_counts = stride * SAMPLE_PERIOD_NS, np.zeros(len(sources)), []
    for node, (source, depth) in enumerate(zip(sources, depths, strict=True)):
        target_ns = SAMPLE_PERIOD_NS * (depth / (_MAX_GATE_DEPTH + 1) if depth else 0.5)
        pair_count = round((step_ns + target_ns - phase_ns[source] - response_ns) / pair_ns)
        if source != node:
            phase_ns[node] = phase_ns[source] + pair_count * pair_ns + response_ns - step_ns
        pair_counts.append([pair_count])
    return pair_counts
