"""Weights that two shifts and an adder implement: ±2^-a ± 2^-b."""

from itertools import combinations_with_replacement

MAX_SHIFT = 7
SHIFT_BITS, NEGATE, PRESENT = 0x07, 0x08, 0x10
"""The bit fields of a term's byte."""

Terms = tuple[int, int]


def get_term_sign(term: int) -> int:
    """Return 1, -1, or 0 if the term's PRESENT bit is clear."""
    return (-1 if term & NEGATE else 1) if term & PRESENT else 0


def _enumerate_weights() -> dict[float, Terms]:
    """Map each weight to its cheapest terms: the fewest terms, then the fewest negations."""
    terms = [0, *range(PRESENT, PRESENT + NEGATE + MAX_SHIFT + 1)]
    pairs = sorted(
        combinations_with_replacement(terms, 2),
        key=lambda pair: (sum(map(bool, pair)), sum(term & NEGATE for term in pair)),
    )
    weights: dict[float, Terms] = {}
    for pair in pairs:
        weights.setdefault(sum(get_term_sign(t) / 2 ** (t & SHIFT_BITS) for t in pair), pair)
    return weights


WEIGHTS = _enumerate_weights()
"""Every representable weight, with the bytes of its two terms."""


def validate_weight(weight: float) -> float:
    """Return `weight`, or raise a ValueError that names the nearest representable values."""
    if weight not in WEIGHTS:
        lower_weight, upper_weight = sorted(
            sorted(WEIGHTS, key=lambda candidate: abs(candidate - weight))[:2]
        )
        raise ValueError(
            f"{weight:g} is not ±2^-a ± 2^-b with shifts up to {MAX_SHIFT}; "
            f"the nearest are {lower_weight} and {upper_weight}"
        )
    return weight
