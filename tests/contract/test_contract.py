"""The behaviour required of every board on every transport. Fixtures select both."""

from contextlib import closing
from time import monotonic

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rclab_hw import Device, connect
from rclab_hw.device.connection import open_transport
from rclab_hw.errors import DesignError

TIMEOUT_S = 20  # Behind an adapter, a slow simulation looks like an idle link.


@pytest.fixture
def device(url, reservoir):
    with connect(url, reservoir.design, timeout_s=TIMEOUT_S) as device:
        yield device
        assert device.counters.faults == 0


@pytest.fixture
def transport(url, reservoir):
    """The transport of an idle board that is reset and set to its maximum record length."""
    with connect(url, reservoir.design, timeout_s=TIMEOUT_S) as device:
        yield device.pipe


def write_all(transport, data):
    remaining, deadline_s = memoryview(data), monotonic() + TIMEOUT_S
    while remaining:
        assert monotonic() < deadline_s
        remaining = remaining[transport.write(remaining, 0.05) :]


def generate_payload(reservoir):
    """Return the inputs of one program command."""
    layout = reservoir.design.create_layout(
        reservoir.design.identity, reservoir.design.identity.max_length
    )
    return reservoir.generate_inputs(layout.rows_per_acquire, seed=1)


def test_basic_command_set_returns_record(transport, reservoir):
    inputs = generate_payload(reservoir)
    expected, reply = reservoir.compute_states(inputs).tobytes(), b""
    write_all(transport, b"\x10\x08" + inputs.tobytes() + b"\x01\x02\x10")
    while len(reply) < len(expected):
        chunk = transport.read(7, TIMEOUT_S)
        assert 1 <= len(chunk) <= 7
        reply += chunk
    assert reply == expected
    assert transport.read(100, 0) == transport.read(100, 0.02) == b""


def test_single_commands_return_record_and_echo_returns_data(device, reservoir):
    inputs = generate_payload(reservoir)
    device.program(inputs.tobytes())
    device.acquire()
    assert (
        device.send().tobytes()
        == device.send().tobytes()
        == reservoir.compute_states(inputs).tobytes()
    )
    # All byte values, in more than one USB packet.
    assert device.echo(bytes(range(256)) * 2) == bytes(range(256)) * 2


def test_stream_returns_every_row_once(device, reservoir, scale):
    inputs = reservoir.generate_inputs(reservoir.rows * scale)
    first, second = np.split(inputs, [3])
    states = np.concatenate([device.record(first), device.record(second)])
    assert_array_equal(states, reservoir.compute_states(inputs))
    device.reset()
    assert_array_equal(device.record(first), states[:3])


def test_stream_resumes_from_recorded_state(device, reservoir):
    inputs = reservoir.generate_inputs(9)
    states = reservoir.compute_states(inputs)
    blocks = device.blocks(inputs, start=6, state=states[5])
    assert_array_equal(np.concatenate([block.outputs for block in blocks]), states[6:])


def test_each_restart_resets_state(device, reservoir):
    inputs, restarts = reservoir.generate_inputs(reservoir.rows), [1, 2, 5]
    expected = np.concatenate(
        [reservoir.compute_states(segment) for segment in np.split(inputs, restarts)]
    )
    for start in (0, 7):
        blocks = device.blocks(inputs, start=start, restarts=restarts)
        assert_array_equal(np.concatenate([block.outputs for block in blocks]), expected[start:])


def test_load_applies_design_readout_and_length(device, reservoir):
    inputs = reservoir.generate_inputs(4)
    states = reservoir.compute_states(inputs, reservoir.variant)
    assert not np.array_equal(states, reservoir.compute_states(inputs))
    readout, predictions = reservoir.make_readout(states)
    device.load(reservoir.variant, readout=readout)
    assert device.record(inputs, predict=True).tobytes() == predictions

    device.load(reservoir.variant, length=3)
    device.reset()
    assert_array_equal(device.record(inputs), states if device.layout.stateful else states[:, :3])


def test_closed_loop_runs_until_next_program_command(device, reservoir):
    if not device.closes_loop:
        assert not hasattr(reservoir, "compute_free_run")
        return
    inputs = reservoir.generate_inputs(3)
    initial_states = reservoir.compute_states(inputs)
    loop, states = reservoir.compute_free_run(initial_states[-1], 7)
    readout, predictions = reservoir.make_readout(states)
    device.load(length=4, readout=readout)
    device.record(inputs, predict=True)
    assert device.run_free(7, loop).tobytes() == predictions
    assert_array_equal(device.record(inputs), reservoir.compute_states(inputs, state=states[-1]))


def test_connect_recovers_after_host_crash(url, reservoir, scale):
    """The previous host left unread replies and a partial payload."""
    inputs = reservoir.generate_inputs(3)
    with closing(open_transport(url, reservoir.design)) as transport:
        write_all(transport, b"\x01" + b"\x02" * min(scale, 200) + b"\x08\x55")
        with Device(transport, reservoir.design, timeout_s=TIMEOUT_S / 4) as device:
            assert_array_equal(device.record(inputs), reservoir.compute_states(inputs))


def test_board_reports_identity_and_rejects_other_design(url, reservoir):
    other_design = reservoir.design.replace(loadable=False)
    with pytest.raises(DesignError, match=reservoir.design.identity.design_hash.hex()):
        Device(open_transport(url, reservoir.design), other_design, timeout_s=TIMEOUT_S)
    with Device(open_transport(url, reservoir.design), timeout_s=TIMEOUT_S) as device:
        assert device.identity == reservoir.design.identity
        assert len(bytes.fromhex(device.build)) == 8
        if device.source != "board":
            assert device.build == reservoir.design.compute_simulated_build_id(
                device.pipe.get_parameters()
            )
