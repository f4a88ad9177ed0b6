"""A readout's weights as sums of powers of two: the tables of the adder trees."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from rclab_hw.codegen.arithmetic import Core
from rclab_hw.reservoirs.ring.design import WORD_BITS
from rclab_hw.verilog import create_core_gateware

_CELLS_PER_OUTPUT = 200  # For the intercept and the queue.
_MAX_SUBTREE_LEVELS = 8
"""Keeps every table row below 65,536 bits, and every generate loop below 5,000 iterations."""
_FEATURES_PER_GROUP = 8
"""Terms of this many consecutive features are summed first, which keeps wires short."""


class Term(NamedTuple):
    """sign × (feature << shift)"""

    sign: int
    shift: int
    feature: int


class Adder(NamedTuple):
    """An adder's operation, and the bits of the total that its sum can set."""

    subtracts: bool
    low: int
    width: int


class Subtree(NamedTuple):
    """The parameters of one export_subtree.v."""

    terms: Sequence[Term]
    adders: Sequence[Adder]
    """[node]; node 0 is unused."""


@dataclass(frozen=True)
class AdderTrees:
    """A tree for each output, all of one depth."""

    levels: int
    terms: Sequence[Sequence[Term]]
    """[output][term]"""
    adders: Sequence[Sequence[Adder]]
    """[output][node]; node n adds nodes 2n and 2n + 1, and node 0 adds node 1 to the intercept."""

    @classmethod
    def from_core(cls, core: Core) -> Self:
        terms = [_list_terms(weights) for weights in core.readout.weights.tolist()]
        levels = (max(2, *map(len, terms)) - 1).bit_length()
        return cls(
            levels, terms, [_compute_adders(core, output_terms, levels) for output_terms in terms]
        )

    @property
    def subtree_levels(self) -> int:
        return min(self.levels, _MAX_SUBTREE_LEVELS)

    @property
    def top_levels(self) -> int:
        """The levels of adders above the subtrees."""
        return self.levels - self.subtree_levels

    def split_subtrees(self) -> Iterator[Subtree]:
        """Yield the 2 ** top_levels subtrees of each output in turn."""
        subtree_count, leaf_count = 1 << self.top_levels, 1 << self.subtree_levels
        for terms, adders in zip(self.terms, self.adders, strict=True):
            for index in range(subtree_count):
                root, nodes = subtree_count + index, [Adder(False, 0, 0)]
                for depth in range(self.subtree_levels):
                    nodes += adders[root << depth : (root + 1) << depth]
                yield Subtree(terms[index * leaf_count : (index + 1) * leaf_count], nodes)

    @property
    def latency_cycles(self) -> int:
        """The clock cycles from accepting a sample to the earliest transfer of its result."""
        return self.levels + 8

    def estimate_cells(self, core: Core) -> int:
        """Estimate the core's 4-input LUTs: one for each bit of each adder."""
        ring_cell_count = (
            create_core_gateware(core.design.replace(outputs=0, loadable=False))
            .estimate_resources()
            .cells
        )
        adder_cell_count = sum(adder.width for tree in self.adders for adder in tree)
        return (
            (ring_cell_count if core.nodes else 0)
            + adder_cell_count
            + _CELLS_PER_OUTPUT * len(self.adders)
        )


def decompose_signed_digits(weight: int) -> Iterator[tuple[int, int]]:
    """Yield the canonical signed digits of `weight`, as (sign, shift).

    >>> list(decompose_signed_digits(7))
    [(-1, 0), (1, 3)]
    """
    shift = 0
    while weight:
        if weight % 2:
            sign = 2 - weight % 4
            yield sign, shift
            weight -= sign
        weight, shift = weight // 2, shift + 1


def _list_terms(weights: Sequence[int]) -> list[Term]:
    """Order terms so that similar shifts are adjacent, which keeps their sums narrow."""

    def get_sort_key(term: Term) -> tuple[int, int]:
        group = term.feature // _FEATURES_PER_GROUP
        return group, -term.shift if group % 2 else term.shift

    terms = [
        Term(*power, i)
        for i, weight in enumerate(weights)
        for power in decompose_signed_digits(weight)
    ]
    return sorted(terms, key=get_sort_key)


def _compute_adders(core: Core, terms: Sequence[Term], levels: int) -> list[Adder]:
    state_padding_bits = WORD_BITS - core.design.bits

    def compute_adder(start: int, size: int) -> Adder:
        leaf_terms = terms[start : start + size]
        if not leaf_terms:
            return Adder(False, 0, 0)
        subtracts = len(leaf_terms) > size // 2 and leaf_terms[0].sign != leaf_terms[size // 2].sign
        low_bit = min(
            term.shift + (state_padding_bits if term.feature < core.nodes else 0)
            for term in leaf_terms
        )
        # The sum lies in [-bound, bound), since a node's first term is never negated.
        bound = sum(1 << (WORD_BITS - 1 + term.shift) for term in leaf_terms)
        return Adder(subtracts, low_bit, (bound - 1).bit_length() + 1 - low_bit)

    adders = [Adder(bool(terms) and terms[0].sign < 0, 0, 0)]
    for level in range(levels, 0, -1):
        adders += [compute_adder(start, 1 << level) for start in range(0, 1 << levels, 1 << level)]
    return adders
