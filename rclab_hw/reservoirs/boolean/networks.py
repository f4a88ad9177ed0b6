"""Constructors of Boolean designs. Additional keywords are `BooleanDesign` fields."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rclab_hw.arrays import Array, Ints
from rclab_hw.errors import DesignError
from rclab_hw.reservoirs.boolean.design import (
    MAX_K,
    MAX_NODES,
    PAPER_DELAY_PAIRS,
    BooleanDesign,
    Recipe,
)

_PAPER_BIAS = 0.688
_WIRING_STREAM, _TABLE_STREAM = 0, 1


def custom_network(
    sources: ArrayLike, tables: ArrayLike, delay_pairs: ArrayLike = PAPER_DELAY_PAIRS, **fields: Any
) -> BooleanDesign:
    """Create a network from explicit wiring and truth tables.

    `sources` is (nodes, K). `tables` is (nodes, 2**K) of 0 and 1, or one integer per node.
    `delay_pairs` is one length for all links, or (nodes, K).
    """
    try:
        wiring, rows = np.asarray(sources), np.asarray(tables)
        delays = np.broadcast_to(delay_pairs, wiring.shape)
    except ValueError:
        raise DesignError(
            "sources, tables and delay_pairs must each have one row per node."
        ) from None
    if rows.ndim == 2:
        if rows.shape[1] != 2 ** wiring.shape[-1] or not np.isin(rows, (0, 1)).all():
            raise DesignError(
                f"Each row of tables must have {2 ** wiring.shape[-1]} entries of 0 or 1."
            )
        rows = _pack_tables(rows)
    return BooleanDesign(
        sources=wiring.tolist(), tables=rows.tolist(), delay_pairs=delays.tolist(), **fields
    )


def random_network(
    nodes: int = 64, k: int = 2, p: float | None = None, seed: int = 0, **fields: Any
) -> BooleanDesign:
    """Create the paper's network: in- and out-degree `k`, a fraction `p` of ones, and row 0 at 0.

    `p` defaults to the paper's best, 0.688, or to the maximum of 0.5 for K=1. With `loadable=True`
    every node has four links, of which its table uses the first `k`.
    """
    sources = _generate_wiring(nodes, k, seed, fields.get("loadable", False))
    p = min(_PAPER_BIAS, get_max_bias(k)) if p is None else p
    return with_random_tables(custom_network(sources, np.zeros(nodes, int), **fields), k, p, seed)


def xor_network(nodes: int = 64, k: int = 2, seed: int = 0, **fields: Any) -> BooleanDesign:
    """Create a randomly wired network in which every node is the XOR of its `k` inputs."""
    sources = _generate_wiring(nodes, k, seed, fields.get("loadable", False))
    return custom_network(sources, [create_parity_table(k, sources.shape[1])] * nodes, **fields)


def threshold_network(
    weights: ArrayLike, thresholds: ArrayLike = 0.0, **fields: Any
) -> BooleanDesign:
    """Create the paper's Eq. 1: node i is 1 if sum(weights[i, n] × x[n]) exceeds its threshold."""
    matrix = np.asarray(weights, dtype=float)
    if matrix.ndim != 2 or len(matrix) != matrix.shape[1] or not np.isfinite(matrix).all():
        raise DesignError(
            f"weights must be a square matrix of finite numbers; got shape {matrix.shape}."
        )
    degrees = np.count_nonzero(matrix, axis=1)
    if degrees.max() > MAX_K:
        raise DesignError(
            f"Node {degrees.argmax()} has {degrees.max()} non-zero weights; expected at most "
            f"{MAX_K}, the input count of a LUT."
        )
    k = max(int(degrees.max()), 1)
    sources = np.argsort(matrix == 0, axis=1, kind="stable")[:, :k]
    row_inputs = np.arange(2**k) >> np.arange(k)[:, None] & 1
    sums = np.take_along_axis(matrix, sources, axis=1) @ row_inputs
    return custom_network(sources, sums > np.reshape(thresholds, (-1, 1)), **fields)


def with_random_tables(design: BooleanDesign, k: int, p: float, seed: int) -> BooleanDesign:
    """Return `design` with new random tables over each node's first `k` links.

    A loadable board that is built for `design` runs the result without recompiling.
    """
    if not 1 <= k <= design.k:
        raise DesignError(f"K must be from 1 to {design.k}, the in-degree of the design, not {k}.")
    if not 0 <= p <= get_max_bias(k):
        raise DesignError(
            f"With K={k} and row 0 forced to 0, p must be from 0 to {get_max_bias(k)}, not {p}."
        )
    # An exact count of ones makes p the realized bias, which is what the paper reports.
    free_row_count = design.nodes * (2**k - 1)
    ones = _create_rng(seed, _TABLE_STREAM).permutation(free_row_count) < round(
        p * design.nodes * 2**k
    )
    rows = np.pad(ones.reshape(design.nodes, -1), ((0, 0), (1, 0)))
    tables = _pack_tables(np.tile(rows, 2 ** (design.k - k)))
    return design.replace(tables=tables.tolist(), recipe=Recipe(k=k, p=p, seed=seed))


def create_parity_table(k: int, links: int) -> int:
    """Return the truth table of the XOR of the first `k` of a node's `links` inputs."""
    return sum((row % 2**k).bit_count() % 2 << row for row in range(2**links))


def get_max_bias(k: int) -> float:
    """Return the largest p that leaves row 0 of every table at 0."""
    return 1 - 0.5**k


def _pack_tables(rows: Array) -> Ints:
    return np.asarray(rows.astype(np.int64) @ (1 << np.arange(rows.shape[1])))


def _create_rng(seed: int, stream: int) -> np.random.Generator:
    if seed < 0:
        raise DesignError(f"seed must be at least 0, not {seed}.")
    return np.random.default_rng([seed, stream])


def _generate_wiring(node_count: int, k: int, seed: int, loadable: bool) -> Ints:
    """Return sources (nodes, links): a permutation per input, with no self-loop or duplicate link.

    For a given seed, the wiring for a smaller K is the first columns of that for a larger K.
    """
    if not 1 <= k <= MAX_K:
        raise DesignError(f"K must be from 1 to {MAX_K}, the input count of a LUT, not {k}.")
    link_count = MAX_K if loadable else k
    if not link_count < node_count <= MAX_NODES:
        raise DesignError(
            f"With in-degree {link_count}, nodes must be from {link_count + 1} to {MAX_NODES}, "
            f"not {node_count}."
        )
    rng = _create_rng(seed, _WIRING_STREAM)
    columns = [np.arange(node_count)]
    while len(columns) <= link_count:
        column = rng.permutation(node_count)
        if not np.any(column == columns):
            columns.append(column)
    return np.stack(columns[1:], axis=1)
