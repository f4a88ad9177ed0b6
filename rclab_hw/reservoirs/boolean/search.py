"""The search over a network's truth tables. The wiring is fixed, so one loadable build suffices."""

import numpy as np

from rclab_hw.reservoirs.boolean.design import MAX_K, BooleanDesign
from rclab_hw.reservoirs.boolean.networks import get_max_bias, with_random_tables
from rclab_hw.reservoirs.search import Objective, Search
from rclab_hw.support.progress import Progress

K_VALUES = tuple(range(1, MAX_K + 1))
P_VALUES = (0.25, 0.375, 0.5, 0.625, 0.75)
AXES = {"inputs of a node K": K_VALUES, "bias p": P_VALUES}

_MAX_ROUNDS = 500
_OPERATION_BUDGET = 2.5e13  # Bit products; about two minutes.
_NODES_PER_MUTATION = 64


def search_tables(
    design: BooleanDesign,
    objective: Objective,
    rounds: int | None,
    seed: int,
    progress: Progress,
) -> Search:
    """Evaluate random tables for each K and p, then `rounds` mutations of single tables."""
    if rounds is None:
        rounds = int(
            np.clip(
                _OPERATION_BUDGET / (objective.step_count * objective.feature_count**2),
                1,
                _MAX_ROUNDS,
            )
        )
    initial_error = objective.evaluate_design(design)
    surface = np.full((len(K_VALUES), len(P_VALUES)), np.nan)
    grid_points = [(k, p) for k in K_VALUES[: design.k] for p in P_VALUES if p <= get_max_bias(k)]
    for completed_count, (k, p) in enumerate(grid_points, 1):
        candidate = with_random_tables(design, k, p, seed)
        surface[K_VALUES.index(k), P_VALUES.index(p)] = objective.evaluate_design(candidate)
        progress("Trying K and p", completed_count, len(grid_points))

    rng, k = np.random.default_rng(seed), _count_used_links(objective.best)
    order = np.concatenate([rng.permutation(design.nodes) for _ in range(rounds + 1)])
    batch_size = max(design.nodes // _NODES_PER_MUTATION, 1)
    for completed_count in range(rounds):
        nodes = order[completed_count * batch_size : (completed_count + 1) * batch_size].tolist()
        objective.evaluate_design(_mutate_tables(objective.best, nodes, k, rng), is_near_best=True)
        progress("Changing single tables", completed_count + 1, rounds)
    best_design = objective.best
    changed_count = sum(
        old != new for old, new in zip(design.tables, best_design.tables, strict=True)
    )
    return Search.from_objective(
        objective,
        initial_error,
        surface,
        k=k,
        p=best_design.bias,
        changed_tables=changed_count,
        rounds=rounds,
    )


def _count_used_links(design: BooleanDesign) -> int:
    """Return the smallest K such that every table depends only on its first K inputs."""
    tables = set(design.tables)
    sufficient_k_values = (
        k for k in K_VALUES if all(t == _extend_table(t % (1 << 2**k), k, design.k) for t in tables)
    )
    return next(sufficient_k_values)


def _extend_table(table: int, k: int, link_count: int) -> int:
    """Extend a table of `k` inputs to `link_count` inputs, ignoring the additional ones."""
    return sum(table << (copy * 2**k) for copy in range(2 ** (link_count - k)))


def _mutate_tables(
    design: BooleanDesign, nodes: list[int], k: int, rng: np.random.Generator
) -> BooleanDesign:
    """Flip one or two rows in the tables of `nodes`. Row 0 is kept, so all-zero stays stable."""
    tables = list(design.tables)
    for node in nodes:
        rows = set(rng.integers(1, 2**k, size=2).tolist())
        tables[node] ^= _extend_table(sum(1 << row for row in rows), k, design.k)
    return design.replace(tables=tables, recipe=None)
