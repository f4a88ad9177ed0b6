import numpy as np
import pytest

import rclab_hw
from rclab_hw.arrays import pack_bits, unpack_bits
from rclab_hw.errors import RclabError
from rclab_hw.reservoirs.boolean.networks import custom_network
from rclab_hw.workflows.experiments.controls import (
    simulate_feedforward_gates,
    simulate_uncoupled_neurons,
)


def test_feedforward_gates_propagate_a_pulse_through_one_gate_only():
    loop = custom_network([[2], [0], [1]], [0b10] * 3, delay_pairs=10, encoding={"size": 1})
    pulse, ideal_timing = pack_bits([[[1, 0, 0]]]), {"jitter_ns": 0, "spread_ns": 0}
    with rclab_hw.connect("mock://?jitter_ns=0&spread_ns=0", loop) as device:
        device.load(length=4)
        recurrent = unpack_bits(device.record(pulse), 3)[0]
    feedforward = unpack_bits(simulate_feedforward_gates(loop, pulse, 4, ideal_timing), 3)[0]
    assert recurrent.tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 0, 0]]
    assert feedforward.tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 0], [0, 0, 0]]


def test_uncoupled_neuron_depends_on_one_delayed_input():
    ring = rclab_hw.design("ring", "paper", nodes=7, v=1.0)
    inputs = np.random.default_rng(0).integers(-9999, 9999, (50, 1), np.int16)
    states = simulate_uncoupled_neurons(ring, inputs, tap_count=3)
    expected = [
        sign * np.pad(inputs[:, 0], (i % 3, 0))[:50] for i, (sign,) in enumerate(ring.signs)
    ]
    assert np.array_equal(np.vstack([states[:2], states[2:31], states[31:]]).T, expected)


def test_uncoupled_linear_neurons_match_the_linear_baseline():
    report = rclab_hw.reproduce("narma10", nodes=32, seeds=[0], controls=True)
    assert report["no_recurrence_nmse"] == pytest.approx(report["baseline_nmse"], rel=0.1)


@pytest.mark.parametrize(("preset", "options"), [("paper", {}), ("long", {"augment": 1})])
def test_mnist_controls_report_accuracy_without_recurrence(preset, options, digits_file):
    report = rclab_hw.reproduce(
        "mnist", preset=preset, nodes=9, seeds=[0], data=digits_file, controls=True, **options
    )
    assert 0.3 < report["no_recurrence_accuracy"] != report["accuracy"]


def test_paper_protocol_rejects_augment(digits_file):
    with pytest.raises(RclabError, match="`augment` does not apply"):
        rclab_hw.reproduce("mnist", data=digits_file, augment=1)
