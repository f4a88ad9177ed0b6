"""Compares the ring's RTL with the same reference arithmetic as the emulator."""

import os
from contextlib import closing

import numpy as np
import pytest

from rclab_hw import Device, connect
from rclab_hw.benchmarks.ring import measure_clocks_per_step
from rclab_hw.device import protocol
from rclab_hw.device.connection import open_transport
from rclab_hw.device.protocol import Section
from rclab_hw.reservoirs.ring.design import RingDesign
from rclab_hw.reservoirs.ring.presets import preset_design
from rclab_hw.transport.mock.faults import FaultInjector
from tests.gateware.support import CHECK, exchange_bytes, open_rtl_board
from tests.reservoirs.ring import support

DESIGN_COUNT = int(os.environ.get("RCLAB_RANDOM_RINGS", 12))


def assert_bit_exact(device, design, steps, seed=0):
    inputs, readout = (
        support.generate_random_inputs(design, steps, seed),
        support.generate_random_readout(design, seed),
    )
    states = support.compute_expected_states(design, inputs)
    device.load(
        design, readout=support.pack_readout_sections(*readout), length=min(9, device.layout.length)
    )
    device.reset()
    np.testing.assert_array_equal(device.record(inputs), states)
    device.reset()
    readout_outputs = device.record(inputs, predict=True)
    np.testing.assert_array_equal(
        readout_outputs, support.compute_expected_outputs(states, *readout)
    )
    (tail,) = device.blocks(inputs, start=steps - 3, state=states[-4])
    np.testing.assert_array_equal(tail.outputs, states[-3:])

    assert device.closes_loop == (design.outputs >= design.inputs)
    if device.closes_loop:
        loop = support.generate_random_loop(design, seed)
        free_states = support.compute_expected_free_run(
            design, states[-1], readout, loop, steps // 3
        )
        readout_outputs = device.run_free(len(free_states), support.pack_loop_section(loop))
        np.testing.assert_array_equal(
            readout_outputs, support.compute_expected_outputs(free_states, *readout)
        )
        after = support.compute_expected_states(design, inputs[:2], free_states[-1])
        np.testing.assert_array_equal(device.record(inputs[:2]), after)


@pytest.mark.parametrize("seed", range(DESIGN_COUNT))
@pytest.mark.parametrize("url", ["mock://", "rtl://?link=sync&stalls=0.05"])
def test_random_designs_are_bit_exact(url, seed):
    design = support.create_random_design(seed)
    with connect(url, design) as device:
        assert_bit_exact(device, design, 40, seed)


@pytest.mark.parametrize(
    "changes",
    [
        {"nodes": 1, "inputs": 1, "outputs": 1, "r": -2.0, "v": -2.0, "signs": [[1]]},
        {"nodes": 2, "inputs": 16, "r": 2.0, "v": 2.0, "signs": [[-1] * 16, [1] * 16]},
        {"nodes": 5, "outputs": 16, "multipliers": 40},
        {"nodes": 140, "inputs": 1, "outputs": 1, "multipliers": 1},
        {"nodes": 300, "inputs": 1, "outputs": 1, "multipliers": 266, "loadable": False},
    ],
    ids=["one neuron", "widest sum", "most outputs", "one multiplier", "past the multipliers"],
)
def test_extreme_designs_are_bit_exact(changes):
    design = support.create_random_design(0, bits=16, **changes)
    with connect("rtl://?link=sync", design) as device:
        assert_bit_exact(device, design, 14)


@pytest.mark.parametrize("bits", [4, 9, 16])
def test_smooth_activation_is_bit_exact_when_unsaturated(bits):
    design = preset_design(nodes=6, v=1.0, bits=bits, activation="smooth")
    with connect("rtl://?link=sync", design) as device:
        assert_bit_exact(device, design, 60)


@pytest.mark.parametrize("url", ["mock://", "rtl://?link=sync"])
def test_closed_loop_scales_outputs_of_any_magnitude_and_sign(url):
    # With r = 0 and v = 1 a state equals its input; with zero weights an output is its intercept.
    signs = np.eye(3, dtype=int).tolist()
    design = RingDesign(r=0, v=1, signs=signs, biases=[0] * 3, outputs=3)
    rng, unclipped_count = np.random.default_rng(0), 0
    with connect(url, design) as device:
        for bits in range(1, 32, 2):
            readout_outputs = support.sample_with_extremes(rng, 3, -(2**bits), 2**bits - 1)
            gains, offsets = rng.integers(2 ** (47 - bits), size=3), rng.integers(-9, 9, 3) << 41
            loop = np.column_stack([gains, offsets, [-30000] * 3, [29000] * 3]).tolist()
            readout = np.zeros((3, 3), int), readout_outputs
            device.load(readout=support.pack_readout_sections(*readout))
            device.run_free(1, support.pack_loop_section(loop))
            (words,) = support.compute_expected_free_run(design, np.zeros(3), readout, loop, 1)
            assert device._session.checkpoint.state == words.astype("<i2").tobytes()
            unclipped_count += np.count_nonzero(abs(words) < 29000)
    assert unclipped_count > 30


def test_loadable_build_runs_any_ring_of_same_size():
    shape = {"nodes": 5, "inputs": 2, "outputs": 1, "bits": 16, "multipliers": 9, "loadable": True}
    shape["activation"] = "clip"
    with connect("rtl://?link=sync", support.create_random_design(0, **shape)) as device:
        for seed in range(1, 10):
            assert_bit_exact(device, support.create_random_design(seed, **shape), 12, seed)


def test_full_blocks_are_bit_exact_without_readout():
    design = support.create_random_design(3, nodes=2, outputs=0, multipliers=266)
    inputs = support.generate_random_inputs(design, 2 * design.identity.max_length + 1)
    with connect("rtl://", design) as device:
        np.testing.assert_array_equal(
            device.record(inputs), support.compute_expected_states(design, inputs)
        )


@pytest.mark.parametrize(("nodes", "clocks"), [(200, 1), (267, 2)])
def test_clocks_per_step_follow_multiplier_count(nodes, clocks):
    assert measure_clocks_per_step(preset_design("paper", nodes=nodes)) == clocks


def test_shift_command_matches_literal_bytes():
    # With r = 1 and zero input, a step shifts each state to the next neuron.
    design = preset_design("paper", nodes=3, r=1.0).replace(biases=[0, 0, 0])
    request = "53 0300  53 0200  53 0180   4c 0100  08 0000  01  02"
    with open_rtl_board(design, "link=sync") as transport:
        assert exchange_bytes(transport, bytes.fromhex(request)).hex(" ", 2) == "0300 0180 0200"


@pytest.mark.parametrize("seed", range(4))
def test_random_command_replies_match_emulator(seed):
    design, rng = support.create_random_design(seed), np.random.default_rng(seed)
    command_factories = [
        lambda: b"\x53" + rng.bytes(2),
        lambda: protocol.encode_set_state(rng.bytes(2 * design.nodes)),
        lambda: protocol.encode_configuration({Section.LOOP: rng.bytes(16 * design.inputs)})[0],
        lambda: (
            protocol.encode_configuration(
                support.pack_readout_sections(*support.generate_random_readout(design))
            )[0]
            + b"\x01"
        ),
        lambda: b"\x08" + rng.bytes(4 * design.inputs),
        *(lambda one=bytes([byte]): one for byte in b"\x01\x01\x02\x02\x10\x42\x4b\x50"),
    ]
    request = protocol.encode_set_length(2) + command_factories[2]() + b"\x01"
    request += b"".join(rng.choice(command_factories)() for _ in range(120)) + CHECK
    with (
        open_rtl_board(design, "link=sync") as transport,
        closing(open_transport("mock://", design)) as model,
    ):
        assert exchange_bytes(transport, request) == exchange_bytes(model, request)


@pytest.mark.parametrize("predict", [False, True])
def test_non_fading_ring_recovers_from_bit_flips_and_key0_reset(predict):
    design = preset_design("paper", nodes=3, r=1.0, v=2**-7)
    inputs, readout = (
        support.generate_random_inputs(design, 700),
        support.generate_random_readout(design),
    )
    states = support.compute_expected_states(design, inputs)
    with open_rtl_board(design, "link=sync") as transport:
        wire, read = FaultInjector(0, 0, 6e-4, seed=[1]), transport.read
        transport.read = lambda *limits: bytes(wire.apply_faults(bytearray(read(*limits))))
        device = Device(transport, design)
        device.load(readout=support.pack_readout_sections(*readout))
        outputs = []
        for part in np.split(inputs, [1, 2, 150, 300, 301, 450, 600]):
            outputs.append(device.record(part, predict=predict))
            if len(part) == 1:
                transport.press_key()
        assert device.counters.faults > 3
        device.close()
    expected = support.compute_expected_outputs(states, *readout) if predict else states
    np.testing.assert_array_equal(np.concatenate(outputs), expected)
