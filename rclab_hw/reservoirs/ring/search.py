"""The search over a ring's input spacing, weights, signs and biases."""

import numpy as np

from rclab_hw.readout.blas import limit_blas_threads
from rclab_hw.reservoirs.base import FULL_SCALE
from rclab_hw.reservoirs.ring.design import RingDesign
from rclab_hw.reservoirs.ring.presets import preset_design
from rclab_hw.reservoirs.search import Objective, Search
from rclab_hw.support.progress import Progress

R_VALUES = (0.25, 0.375, 0.5, 0.625, 0.75, 0.875, 0.9375)
V_VALUES = (0.125, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0)
AXES = {"ring weight r": R_VALUES, "input weight v": V_VALUES}
SPACINGS = range(1, 13)

_INITIAL_WEIGHTS = {"clip": ((0.75, 2.0), (0.875, 1.0)), "smooth": ((0.5, 1.0), (0.875, 1.5))}
"""The (r, v) pairs with which each spacing is evaluated."""
_SMOOTH_FAN_IN = 2.25  # Only a neuron with several inputs computes their products.
_MAX_ROUNDS = 500
_OPERATION_BUDGET = 2e10  # Multiplications; about a second.
_NODES_PER_MUTATION = 48


@limit_blas_threads()
def search_ring(
    design: RingDesign,
    objective: Objective,
    rounds: int | None,
    seed: int,
    progress: Progress,
) -> Search:
    """Run a grid search over r and v.

    Unless `rounds` is 0, first search the spacing of the neurons that receive the input, and
    finally evaluate `rounds` random mutations of signs and biases. For a ring without biases, such
    as the paper's, `rounds` defaults to 0.
    """
    if rounds is None:
        budget_rounds = int(
            objective.budget_factor * _OPERATION_BUDGET / (objective.step_count * design.nodes**2)
        )
        rounds = int(np.clip(budget_rounds, 1, _MAX_ROUNDS)) if any(design.biases) else 0
    initial_error = objective.evaluate_design(design)
    for spacing in SPACINGS if rounds else ():
        for r, v in _INITIAL_WEIGHTS[design.activation]:
            objective.evaluate_design(_space_inputs(design, spacing, seed).replace(r=r, v=v))
        progress("Spacing the inputs", spacing, len(SPACINGS))

    surface, base_design = np.empty((len(R_VALUES), len(V_VALUES))), objective.best
    for completed_count, (i, j) in enumerate(np.ndindex(surface.shape), 1):
        surface[i, j] = objective.evaluate_design(base_design.replace(r=R_VALUES[i], v=V_VALUES[j]))
        progress("Trying r and v", completed_count, surface.size)

    rng = np.random.default_rng(seed)
    for completed_count in range(1, rounds + 1):
        objective.evaluate_design(_mutate_neurons(objective.best, rng), is_near_best=True)
        progress("Changing single neurons", completed_count, rounds)
    best_design = objective.best
    parameters = {
        "r": best_design.r,
        "v": best_design.v,
        "driven_nodes": sum(map(any, best_design.signs)),
        "rounds": rounds,
    }
    return Search.from_objective(objective, initial_error, surface, **parameters)


def _space_inputs(design: RingDesign, spacing: int, seed: int) -> RingDesign:
    """Return `design` with new signs and biases at every `spacing`th neuron, and zeros between."""
    fan_in = _SMOOTH_FAN_IN if design.is_smooth else None
    random_design = preset_design(
        nodes=design.nodes, inputs=design.inputs, fan_in=fan_in, tail=0, seed=seed
    )
    has_input = np.arange(design.nodes) % spacing == 0
    signs, biases = (
        np.array(random_design.signs) * has_input[:, None],
        np.array(random_design.biases) * has_input,
    )
    return design.replace(signs=signs.tolist(), biases=biases.tolist())


def _mutate_neurons(design: RingDesign, rng: np.random.Generator) -> RingDesign:
    signs, biases = list(design.signs), list(design.biases)
    for node in rng.integers(design.nodes, size=max(design.nodes // _NODES_PER_MUTATION, 1)):
        if rng.random() < 0.5:
            signs[node] = tuple(rng.integers(-1, 2, design.inputs).tolist())
        else:
            biases[node] = int(rng.integers(-FULL_SCALE, FULL_SCALE))
    return design.replace(signs=signs, biases=biases)
