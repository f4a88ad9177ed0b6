"""Named ring designs. docs/ring.md describes them."""

from typing import Any

import numpy as np

from rclab_hw.errors import DesignError
from rclab_hw.reservoirs.backend import validate_preset
from rclab_hw.reservoirs.base import FULL_SCALE
from rclab_hw.reservoirs.ring.design import MAX_INPUTS, MAX_NODES, RingDesign

_TUNED = {"r": 0.875, "v": 1.5, "bias": 1.0, "fan_in": 1.5, "tail": 0.4}
PRESETS: dict[str, dict[str, Any]] = {
    "starter": _TUNED | {"nodes": 100, "loadable": True},
    "paper": {"r": 0.875, "v": 1.0, "peak": 1.0},
    "tuned": _TUNED,
}
_MIN_DELAY_NODES_PER_INPUT = 4


def create_random_ring(
    nodes: int = 200,
    inputs: int = 1,
    *,
    bias: float = 0,
    fan_in: float = MAX_INPUTS,
    tail: float = 0,
    seed: int = 0,
    **fields: Any,
) -> RingDesign:
    """Create a ring with uniformly random signs, and biases uniform within ±`bias`.

    Each neuron connects to `fan_in` inputs on average, because more would saturate it. The last
    fraction `tail` of the ring is a delay line that each input enters once. It stores past inputs
    unclipped, so that the readout can implement a linear filter.
    """
    if not (1 <= nodes <= MAX_NODES and 1 <= inputs <= MAX_INPUTS):
        raise DesignError(
            f"A ring has 1 to {MAX_NODES} nodes and 1 to {MAX_INPUTS} inputs, "
            f"not nodes={nodes} and inputs={inputs}."
        )
    if not (0 <= bias <= 1 and 0 <= tail < 1 and seed >= 0):
        raise DesignError(
            "A ring requires 0 <= bias <= 1, 0 <= tail < 1 and seed >= 0, "
            f"not bias={bias}, tail={tail} and seed={seed}."
        )
    rng = np.random.default_rng(seed)
    signs = rng.choice([-1, 1], (nodes, inputs))
    biases = (rng.uniform(-bias, bias, nodes) * FULL_SCALE).astype(int)
    signs *= rng.random(signs.shape) < fan_in / inputs
    if (tail_length := int(tail * nodes)) >= _MIN_DELAY_NODES_PER_INPUT * inputs:
        signs[-tail_length:], biases[-tail_length:] = 0, 0
        # The inputs enter after a third of the tail, where the recurrent signal has decayed.
        entry_nodes = nodes - (2 * tail_length // 3) * np.arange(inputs, 0, -1) // inputs
        signs[entry_nodes, range(inputs)] = 1
    return RingDesign(signs=signs.tolist(), biases=biases.tolist(), **{"outputs": inputs} | fields)


def preset_design(preset: str = "tuned", **changes: Any) -> RingDesign:
    """Create a preset. `changes` other than None override its `create_random_ring` arguments."""
    validate_preset(preset, PRESETS)
    overrides = {name: value for name, value in changes.items() if value is not None}
    return create_random_ring(**PRESETS[preset] | overrides)
