"""Near-duplicate detection: which examples are rounded copies of one another.

A signature is a fixed-width summary of one example, and of the rounding error that its values
can contain. Signatures are compared by distance, so no rounding boundary separates two copies.
Models and designs store signatures: a change to their layout or to `_hash_indices` needs a new
dataset name.
"""

from typing import NamedTuple, Self

import numpy as np

from rclab_hw.arrays import Array, Floats, Ints
from rclab_hw.support.rows import iterate_slices

PROJECTION_COUNT = 32

_NEIGHBOR_COUNT = 32
_MIN_TOLERANCE_RATIO, _MIN_RESOLUTION_RATIO = 1.5, 1.1
"""Below both ratios, two examples have the same precision, so neither is the other rounded."""


class Signatures(NamedTuple):
    """The fields of a signature array. Each has one row for each example."""

    min_tolerance: Floats
    """The Euclidean distance within which any other example is a duplicate."""
    tolerance: Floats
    """The distance within which an example of higher precision can be this one's original."""
    resolution: Floats
    """A measure of the quantization step that is equal for examples of equal precision."""
    projections: Floats
    """From `project_values`."""
    samples: Floats
    """Single values, at indices that depend only on the example's size. There may be none."""
    sample_tolerances: Floats

    @classmethod
    def from_array(cls, array: Array) -> Self:
        scalars, projections, sample_columns = np.hsplit(
            array.astype(float), [3, 3 + PROJECTION_COUNT]
        )
        min_tolerance, tolerance, resolution = scalars.T
        samples, sample_tolerances = np.hsplit(sample_columns, 2)
        return cls(min_tolerance, tolerance, resolution, projections, samples, sample_tolerances)

    def to_array(self) -> Floats:
        return np.column_stack(self)


def get_signature_width(sample_count: int) -> int:
    return 3 + PROJECTION_COUNT + 2 * sample_count


def project_values(values: Array, value_count: int, first_index: int = 0) -> Floats:
    """Return random projections of each row, which preserve distances to about 12%.

    `values` contains the columns from `first_index` on of examples with `value_count` values. The
    projections of consecutive parts add up. Examples of other sizes get unrelated projections.
    """
    hashes = _hash_indices(first_index + np.arange(values.shape[1]), value_count)
    bits = np.unpackbits(hashes.astype("<u8")[:, None].view(np.uint8), 1, PROJECTION_COUNT)
    signs = 2 * bits.astype(values.dtype) - 1
    return np.asarray(values @ signs / np.sqrt(PROJECTION_COUNT))


def group_duplicates(digests: Ints, signatures: Array | None) -> Ints:
    """Return a group id for each example: the digest of the group's first member.

    Examples with equal `digests` share a group, and so do those whose `signatures` match.
    """
    if signatures is None:
        return digests
    _, first_rows, inverse = np.unique(digests, return_index=True, return_inverse=True)
    components = _find_components(signatures[first_rows])[inverse]
    return np.asarray(digests[np.unique(components, return_index=True)[1]][components])


def match_signatures(signatures: Array, known_signatures: Array) -> Array:
    """Return, for each of `signatures`, whether it is a duplicate of one of `known_signatures`."""
    if not len(signatures) or not len(known_signatures):
        return np.zeros(len(signatures), bool)
    query_signatures, reference_signatures = (
        Signatures.from_array(signatures),
        Signatures.from_array(known_signatures),
    )
    candidates = np.union1d(
        _find_matches(query_signatures, reference_signatures)[1],
        _find_matches(reference_signatures, query_signatures)[0],
    )
    if not len(candidates):
        return np.zeros(len(signatures), bool)
    components = _find_components(np.concatenate([signatures, known_signatures[candidates]]))
    return np.isin(components[: len(signatures)], components[len(signatures) :])


def _find_components(signature_array: Array) -> Ints:
    """Label the connected components of the graph with an edge from each copy to its original."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    unique_signatures, inverse = np.unique(signature_array, axis=0, return_inverse=True)
    signatures = Signatures.from_array(unique_signatures)
    copies, originals, is_unconditional = _find_matches(signatures, signatures)
    # A coarse example may match several distinct originals. Linking it only to the nearest
    # keeps those in separate groups.
    rounded_pairs = np.flatnonzero(~is_unconditional)
    nearest_pairs = rounded_pairs[np.unique(copies[rounded_pairs], return_index=True)[1]]
    edges = np.concatenate([np.flatnonzero(is_unconditional), nearest_pairs])
    graph = coo_array(
        (np.ones(len(edges)), (copies[edges], originals[edges])), 2 * (len(unique_signatures),)
    )
    components = connected_components(graph, directed=False)[1][inverse]
    # With no tolerance, equal signatures prove nothing: only digests identify such examples.
    is_isolated = signatures.tolerance[inverse] == 0
    components[is_isolated] = len(unique_signatures) + np.arange(is_isolated.sum())
    return np.unique(components, return_inverse=True)[1]


def _find_matches(copies: Signatures, originals: Signatures) -> tuple[Ints, Ints, Array]:
    """Return matching pairs: copy index, original index, and whether within `min_tolerance`.

    The pairs of one copy are in order of increasing distance.
    """
    copy, original, distance = _find_neighbors(copies, originals)
    is_match = distance < copies.tolerance[copy]
    for column in range(copies.samples.shape[1]):
        difference = np.abs(copies.samples[copy, column] - originals.samples[original, column])
        is_match &= difference <= np.maximum(
            copies.sample_tolerances[copy, column], originals.sample_tolerances[original, column]
        )
    tolerances = copies.tolerance[copy], originals.tolerance[original]
    resolutions = np.sort([copies.resolution[copy], originals.resolution[original]], axis=0)
    is_coarser = (tolerances[0] > _MIN_TOLERANCE_RATIO * tolerances[1]) | (
        (tolerances[0] >= tolerances[1]) & (resolutions[1] > _MIN_RESOLUTION_RATIO * resolutions[0])
    )
    is_unconditional = distance < copies.min_tolerance[copy]
    is_match &= (is_coarser | is_unconditional) & (tolerances[1] > 0)
    return copy[is_match], original[is_match], is_unconditional[is_match]


def _find_neighbors(query_signatures: Signatures, indexed: Signatures) -> tuple[Ints, Ints, Floats]:
    """Return (queried index, indexed index, distance) of the nearest pairs within tolerance."""
    from scipy.spatial import KDTree

    # A k-d tree prunes best along the principal axes.
    centered_projections = indexed.projections - indexed.projections.mean(axis=0)
    axes = np.linalg.eigh(centered_projections.T @ centered_projections)[1]
    tree = KDTree(indexed.projections @ axes)
    pair_batches = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]
    # A query takes one distance bound, so similar tolerances are queried together.
    order = np.argsort(query_signatures.tolerance)
    order = order[query_signatures.tolerance[order] > 0]
    for chunk in iterate_slices(range(len(order)), 256):
        rows = order[chunk]
        distances, neighbors = tree.query(
            query_signatures.projections[rows] @ axes,
            _NEIGHBOR_COUNT,
            distance_upper_bound=query_signatures.tolerance[rows[-1]],
        )
        is_found = np.isfinite(distances)
        pair_batches.append((rows[is_found.nonzero()[0]], neighbors[is_found], distances[is_found]))
    queried_rows, indexed_rows, pair_distances = map(
        np.concatenate, zip(*pair_batches, strict=True)
    )
    return queried_rows, indexed_rows, pair_distances


def choose_sample_indices(value_count: int, sample_count: int) -> Ints:
    """Return one pseudo-random index from each of `sample_count` equal parts of an example."""
    stratum_indices = np.arange(sample_count)
    offsets = (_hash_indices(stratum_indices, value_count) % np.uint64(value_count)).astype(
        np.int64
    )
    return (stratum_indices * value_count + offsets) // sample_count


def _hash_indices(indices: Ints, seed: int) -> Array:
    """SplitMix64's output function. Unlike NumPy's generators, it is the same in every version."""
    state = (indices.astype(np.uint64) + np.uint64(seed % 2**32 << 32)) * 0x9E3779B97F4A7C15
    state = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9
    state = (state ^ (state >> 27)) * 0x94D049BB133111EB
    return np.asarray(state ^ (state >> 31))
