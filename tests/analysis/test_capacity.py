import numpy as np
import pytest
from scipy.signal import lfilter

from rclab_hw.analysis import ranks
from rclab_hw.analysis.capacity import compute_capacities
from rclab_hw.errors import RclabError

STEPS = 4000
DISTRIBUTIONS = {
    "uniform": lambda rng, shape: rng.uniform(-1, 1, shape),
    "gaussian": lambda rng, shape: rng.normal(300, 20, shape),
    "skewed": lambda rng, shape: rng.exponential(size=shape),
    "binary": lambda rng, shape: rng.integers(2, size=shape).astype(float),
}


def generate_inputs(distribution="uniform", channels=1, steps=STEPS, seed=0):
    return DISTRIBUTIONS[distribution](np.random.default_rng(seed), (steps, channels))


def simulate_delay_line(inputs, stages, first_delay=0):
    return np.hstack([np.roll(inputs, first_delay + stage, axis=0) for stage in range(stages)])


def simulate_esn(inputs, nodes, seed, scale=1.0):
    from reservoirpy.nodes import Reservoir

    sparse = {"input_connectivity": 1.0, "rc_connectivity": 0.5}
    return Reservoir(nodes, sr=0.9, input_scaling=scale, bias=0.2, seed=seed, **sparse).run(inputs)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize(("stages", "first_delay"), [(1, 0), (17, 1), (40, 30)])
def test_delay_line_has_unit_linear_capacity_per_stage(distribution, stages, first_delay):
    capacities = compute_capacities(
        simulate_delay_line(inputs := generate_inputs(distribution), stages, first_delay),
        inputs,
        degree=2,
    )
    assert capacities.by_degree.tolist() == [stages, 0]
    assert capacities.by_delay[0, first_delay : first_delay + stages] == pytest.approx(1)
    assert not capacities.truncated_degrees


def test_capacity_is_invariant_to_mixing_scaling_duplicates_and_constant_nodes():
    inputs, rng = generate_inputs(), np.random.default_rng(1)
    mixed = (
        simulate_delay_line(inputs, 8) @ rng.normal(size=(8, 12)) * 10.0 ** rng.integers(-9, 9, 12)
    )
    states = np.hstack([mixed, mixed[:, :3], np.full((STEPS, 2), 0.1)])
    assert compute_capacities(states, inputs).by_degree.tolist() == [8, 0, 0]


def test_polynomial_states_have_capacity_at_their_degree_and_delay():
    a, b = (inputs := generate_inputs(channels=2, steps=20_000)).T
    states = np.stack([a * np.roll(b, 4), np.roll(a, 1) * np.roll(a, 2) * np.roll(b, 3), b**3], 1)
    expected = np.zeros((3, 8))
    # u³ = 3/5 P₁ + 2/5 P₃, whose variances are 3/25 and 4/175 of a total of 1/7.
    expected[1, 4], expected[2, 3], expected[0, 0], expected[2, 0] = 1, 1, 21 / 25, 4 / 25
    assert compute_capacities(states, inputs, delays=8).by_delay == pytest.approx(
        expected, abs=0.01
    )


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_noise_states_add_no_capacity(distribution):
    inputs, noise = generate_inputs(distribution), generate_inputs("gaussian", 150, seed=1)
    assert not compute_capacities(noise, inputs, delays=20).by_delay.any()
    noise[:, :1] += 20 * inputs / inputs.std()  # A signal-to-noise ratio of 1.
    assert compute_capacities(noise, inputs, degree=1).by_degree[0] == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("seed", range(6))
def test_total_capacity_approaches_but_never_exceeds_node_count(seed):
    inputs = generate_inputs(steps=1500, seed=seed)
    leaky = np.hstack([lfilter([1], [1, -pole], inputs, axis=0) for pole in (-0.5, 0.1, 0.3, 0.6)])
    assert 3.95 < compute_capacities(leaky, inputs, degree=2).by_degree.sum() <= 4
    assert (
        4
        < compute_capacities(simulate_esn(inputs, 6, seed, scale=0.1), inputs).by_degree.sum()
        <= 6
    )


def test_capacities_and_kernel_rank_match_rcbench():
    import rcbench

    inputs = generate_inputs(steps=10_000)
    states = simulate_esn(inputs, 20, seed=1, scale=0.5)
    actual = compute_capacities(states, inputs, degree=2, delays=9)
    # RCbench's delays start at 1, so its inputs are advanced by one step.
    peer = rcbench.IPCEvaluator(np.roll(inputs[:, 0], -1), states, max_delay=9, max_degree=2)
    expected = peer.calculate_total_capacity("kbest", modeltype="Linear", train_ratio=0.5)
    curve = [expected["capacity_by_delay"][delay]["linear"] for delay in range(1, 10)]
    assert actual.by_delay[0] == pytest.approx(curve, abs=0.03)
    assert actual.by_degree == pytest.approx(
        list(expected["capacity_by_degree"].values()), rel=0.03
    )
    assert actual.by_degree[1] > 3
    peer = rcbench.KernelRankEvaluator(states - states.mean(axis=0))
    assert ranks.compute_kernel_rank(actual.principal_stds) == peer.run_evaluation()["kernel_rank"]


def test_steps_after_a_gap_are_excluded():
    inputs, is_recorded = generate_inputs(), np.arange(STEPS) % 100 < 50
    states, inputs = simulate_delay_line(inputs, 10)[is_recorded], inputs[is_recorded]
    assert (
        compute_capacities(states, inputs, delays=12, breaks=range(50, 2000, 50)).by_degree[0] == 10
    )
    assert compute_capacities(states, inputs, delays=12).by_degree[0] < 9


def test_truncated_search_is_reported():
    assert compute_capacities(
        simulate_delay_line(inputs := generate_inputs(), 10), inputs, delays=6
    ).truncated_degrees == (1,)


@pytest.mark.parametrize("channels", [1, 2])
def test_delay_line_ranks_match_theory(channels):
    inputs = ranks.random_drive(30 * channels, 2000, channels)
    states = simulate_delay_line(inputs, 30)
    end_steps, random_steps = ranks.find_common_suffixes(inputs, 30 * channels)
    assert 2000 <= random_steps < 2030
    principal_stds = compute_capacities(states, inputs[:random_steps], degree=1).principal_stds
    assert ranks.compute_kernel_rank(principal_stds) == 30 * channels
    assert ranks.compute_generalisation_rank(states, end_steps, principal_stds) == 27 * channels


def test_common_suffixes_occur_in_binary_but_not_continuous_inputs():
    end_steps, random_steps = ranks.find_common_suffixes(inputs := generate_inputs("binary"), 10)
    assert random_steps == STEPS
    assert (
        ranks.compute_generalisation_rank(simulate_delay_line(inputs, 10), end_steps, np.ones(1))
        == 7
    )
    end_steps, random_steps = ranks.find_common_suffixes(generate_inputs(), 10)
    assert (len(end_steps), random_steps) == (0, STEPS)


@pytest.mark.parametrize(
    ("inputs", "stages", "options", "message"),
    [
        (generate_inputs().repeat(2, axis=0), 3, {}, "independent random values"),
        (np.ones((STEPS, 1)), 3, {}, "Input 1 is constant"),
        (generate_inputs(steps=300), 100, {}, "requires 500 steps"),
        (generate_inputs(), 3, {"degree": 0}, "`degree` must be from 1"),
    ],
    ids=["correlated_inputs", "constant_input", "too_few_steps", "zero_degree"],
)
def test_compute_capacities_rejects_invalid_arguments(inputs, stages, options, message):
    with pytest.raises(RclabError, match=message):
        compute_capacities(simulate_delay_line(inputs, stages), inputs, **options)
