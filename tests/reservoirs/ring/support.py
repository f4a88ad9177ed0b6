"""Random rings, and a reference implementation of docs/ring.md in Python integers."""

import numpy as np

from rclab_hw.device.protocol import Section
from rclab_hw.reservoirs.ring.design import RingDesign
from rclab_hw.reservoirs.ring.weights import WEIGHTS

LOW, HIGH = -32768, 32767


def create_random_design(seed, **changes):
    rng = np.random.default_rng(seed)
    nodes, inputs = (
        changes.pop("nodes", rng.integers(1, 12)),
        changes.pop("inputs", rng.integers(1, 4)),
    )
    outputs = int(rng.integers(1, 4))
    r, v = rng.choice(list(WEIGHTS), 2)
    fields = {
        "r": r,
        "v": v,
        "bits": int(rng.choice([4, 7, 12, 15, 16, 16, 16])),
        "outputs": outputs,
        "multipliers": int(rng.choice([outputs, 7, 266])),
        "loadable": bool(rng.integers(2)),
        "signs": rng.integers(-1, 2, (nodes, inputs)).tolist(),
        "biases": sample_with_extremes(rng, nodes).tolist(),
    }
    if nodes > 1 and seed % 2:
        fields["activation"] = "smooth"
    return RingDesign(**fields | changes)


def sample_with_extremes(rng, shape, low=LOW, high=HIGH):
    """Return values of varied magnitude, a quarter of them equal to `low` or `high`."""
    values = rng.integers(low, high + 1, shape) >> rng.integers(0, 4, shape)
    return np.where(rng.random(shape) < 0.25, rng.choice([low, high], shape), values)


def generate_random_inputs(design, steps, seed=0):
    return sample_with_extremes(np.random.default_rng(seed), (steps, design.inputs)).astype(
        np.int16
    )


def generate_random_readout(design, seed=0):
    rng = np.random.default_rng(seed)
    weights = sample_with_extremes(rng, (design.outputs, design.nodes), -(2**17), 2**17 - 1)
    return weights, sample_with_extremes(rng, design.outputs, -(2**31), 2**31 - 1)


def pack_readout_sections(weights, intercepts):
    return {
        Section.WEIGHTS: weights.astype("<i4").tobytes(),
        Section.INTERCEPTS: intercepts.astype("<i4").tobytes(),
    }


def compute_expected_states(design, inputs, state=None):
    unit, limit = 2 ** (16 - design.bits), 2 ** (design.bits - 1)

    def multiply_weight(weight, word):
        terms = [term for term in WEIGHTS[weight] if term]
        return sum((-1 if term & 8 else 1) * (word // 2 ** (term & 7)) for term in terms)

    def apply_activation(total):
        if design.activation == "clip":
            return min(max(total, -limit), limit - 1)
        gap = max(2 * limit + total if total < 0 else 2 * limit - 1 - total, 0)
        low = gap % 2 ** (design.bits // 2)
        square = (gap**2 - low**2 + 2 * limit) // (4 * limit)
        return square - limit if total < 0 else limit - 1 - square

    state, states = [0] * design.nodes if state is None else (state // unit).tolist(), []
    for sample in inputs.tolist():
        input_terms = [multiply_weight(design.v, word // unit) for word in sample]
        sums = [
            multiply_weight(design.r, state[i - 1])
            + sum(
                sign * input_term
                for sign, input_term in zip(design.signs[i], input_terms, strict=True)
            )
            + design.biases[i] // unit
            for i in range(design.nodes)
        ]
        state = [apply_activation(total) for total in sums]
        states.append([word * unit for word in state])
    return np.array(states)


def compute_expected_outputs(states, weights, intercepts):
    exact = states.astype(object) @ weights.T.astype(object) // 2**14 + intercepts.astype(object)
    return ((exact + 2**31) % 2**32 - 2**31).astype(np.int64)


def generate_random_loop(design, seed=0):
    """Return rows of gain, offset, low and high that often keep a random readout in range."""
    rng, count = np.random.default_rng(seed), design.inputs
    gains = rng.integers(2**47, 2**48, count) >> rng.choice([0, 20, 23, 31, 32], count)
    lows, highs = (
        sample_with_extremes(rng, count, LOW, 3000),
        sample_with_extremes(rng, count, -3000, HIGH),
    )
    return np.column_stack([gains, rng.integers(-(2**47), 2**47, count) >> 2, lows, highs]).tolist()


def pack_loop_section(loop):
    return b"".join(
        (number % 256**size).to_bytes(size, "little")
        for row in loop
        for number, size in zip(row, (6, 6, 2, 2), strict=True)
    )


def compute_expected_free_run(design, state, readout, loop, steps):
    """Return the `steps` closed-loop states that follow `state`."""
    states = [np.asarray(state, np.int64)]
    for _ in range(steps):
        (outputs,) = compute_expected_outputs(states[-1][None], *readout).tolist()
        words = [
            min(max((output * gain + offset) // 2**32, low), high)
            for output, (gain, offset, low, high) in zip(outputs, loop, strict=False)
        ]
        states.append(compute_expected_states(design, np.array([words]), states[-1])[0])
    return np.array(states[1:])
