import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rclab_hw.analysis import dynamics
from rclab_hw.arrays import pack_bits, unpack_bits
from rclab_hw.errors import DataError
from rclab_hw.reservoirs.boolean.clocked import run_clocked
from rclab_hw.reservoirs.boolean.networks import custom_network, random_network


def test_critical_biases_invert_critical_k():
    assert dynamics.compute_critical_k([0.5, 0.1, 0]) == pytest.approx([2, 50 / 9, np.inf])
    assert dynamics.compute_critical_biases(1) == ()
    assert dynamics.compute_critical_k(dynamics.compute_critical_biases(4)) == pytest.approx([4, 4])


@given(st.integers(1, 130), st.integers(0, 99))
def test_metrics_of_packed_states_match_unpacked_bits(nodes, seed):
    bits = np.random.default_rng(seed).random((6, 8, nodes)) < 0.3
    states, by_input = pack_bits(bits), bits.reshape(2, 3, 8, nodes)
    assert dynamics.compute_mean_activity(states, nodes) == pytest.approx(bits[:, 6:].mean())
    assert dynamics.compute_node_activity(states, nodes) == pytest.approx(
        bits[:, 6:].mean(axis=(0, 1))
    )
    same, different = dynamics.distances(states, 3, nodes)
    assert same == pytest.approx(np.diff(by_input, axis=1).mean(axis=(0, 1, 3)))
    assert different == pytest.approx((by_input[0] != by_input[1]).mean(axis=(0, 2)))


def test_fixed_point_requires_minimum_duration():
    states = np.zeros((5, 50, 1), np.uint8)
    states[1, :7], states[2, 29], states[3, 30], states[4, ::3] = 1, 1, 1, 1
    np.testing.assert_equal(dynamics.compute_settling_times(states), [0, 7, 30, np.nan, np.nan])


def test_node_that_changes_only_with_its_input_is_stuck():
    inputs = np.zeros((2, 4, 1), np.uint8)
    inputs[:, 0] = 0b0001
    states = np.full((2, 5, 1), 0b0010, np.uint8)
    states[:, 0] |= 0b0001
    states[1, 1] |= 0b0100
    assert dynamics.find_stuck_nodes(states, inputs, 4).tolist() == [True, True, False, True]


def test_window_is_the_intersection_of_the_envelope_fits():
    time = np.arange(100)
    # The running maximum of a rising line is that line a sample earlier.
    same, different = 0.5 * (time - 1) / 40, np.where(time % 3 == 1, 0.5, 0)
    window = dynamics.consistency_window(same, different)
    assert window.samples == pytest.approx(40)
    assert window.extrapolated
    assert not window.beyond_record
    assert dynamics.consistency_window(same[:30], different[:30]).beyond_record
    assert not dynamics.consistency_window(4 * same, different).extrapolated
    assert dynamics.count_separable_samples(same, different) == 39


@pytest.mark.parametrize("sample_count", [21, 200])
@pytest.mark.parametrize("convergence_sample", [3, 6, 15])
def test_window_ignores_samples_after_convergence(convergence_sample, sample_count):
    # The envelope of a falling line is that line delayed by one sample.
    different = (0.5 - 0.5 * (np.arange(sample_count) + 1) / convergence_sample).clip(0)
    window = dynamics.consistency_window(np.zeros(sample_count), different)
    assert window.samples == pytest.approx(convergence_sample, abs=0.5)


def test_window_is_infinite_without_noise_and_zero_without_activity():
    zeros, halves = np.zeros(50), np.full(50, 0.5)
    assert dynamics.consistency_window(zeros, halves).samples == np.inf
    assert dynamics.count_separable_samples(zeros, halves) == 50
    assert dynamics.consistency_window(zeros, zeros).samples == 0


def test_metrics_reject_too_few_repeats_or_samples():
    with pytest.raises(DataError, match="`repeats`"):
        dynamics.distances(np.zeros((4, 30, 1), np.uint8), 1, 8)
    with pytest.raises(DataError, match="21 samples"):
        dynamics.compute_settling_times(np.zeros((4, 10, 1), np.uint8))


def test_clocked_xor_ring_generates_pascals_triangle_modulo_two():
    sources = [[node, (node - 1) % 5] for node in range(5)]
    states = run_clocked(custom_network(sources, [0b0110] * 5), np.array([[1]], np.uint8), 5)
    assert states.ravel().tolist() == [0b1, 0b11, 0b101, 0b1111, 0b10001]


def test_clocked_network_matches_autonomous_network_with_equal_delays():
    design = random_network(21, 3, 0.5, encoding={"size": 1})
    initial = pack_bits(np.random.default_rng(0).integers(2, size=(9, 21)))
    ideal = {"link_delay_ns": "14.7", "spread_ns": "0", "jitter_ns": "0"}
    autonomous = design.create_emulator(0, ideal).acquire(initial, 30).reshape(9, 30, -1)
    clocked = run_clocked(design, initial, 10)
    assert unpack_bits(clocked[:, -1], 21).any()
    np.testing.assert_equal(clocked, autonomous[:, ::3])
