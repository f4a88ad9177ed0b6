"""Streams on a stateful reservoir must continue from the correct state after any interruption."""

from contextlib import suppress

import h5py
import numpy as np
import pytest

from rclab_hw import acquire, connect
from rclab_hw.device.session import RECOVERABLE_ERRORS
from rclab_hw.errors import LinkError, StateLostError, UsageError
from rclab_hw.reservoirs.ring.model import RingModel
from rclab_hw.reservoirs.ring.presets import preset_design
from rclab_hw.tasks.forecasting import frame_series
from tests.reservoirs.ring import support

# With r = 1 and a small input, a state error never decays, so any wrong state is detected.
DESIGN = preset_design("paper", nodes=5, r=1.0, v=2**-7, loadable=True)
INPUTS = support.generate_random_inputs(DESIGN, 6001)
STATES = RingModel(DESIGN).run(INPUTS)
FAULTS = [f"{fault}_to_{end}" for fault in ("lose", "extra", "flip") for end in ("board", "host")]


def test_single_commands_match_one_stream():
    with connect("mock://", DESIGN) as device:
        device.load(length=1)
        for step in range(20):
            device.program(INPUTS[step : step + 1])
            device.acquire()
            np.testing.assert_array_equal(device.send()[0], STATES[step])
        device.load()
        np.testing.assert_array_equal(device.record(INPUTS[20:]), STATES[20:])


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("predict", [False, True])
@pytest.mark.parametrize("protocol", [1, 2])
def test_stream_matches_model_despite_link_faults(fault, predict, protocol):
    readout = support.generate_random_readout(DESIGN)
    expected = support.compute_expected_outputs(STATES, *readout) if predict else STATES
    fault_count = 0
    for seed in range(4):
        url = f"mock://?{fault}=6e-5&seed={seed}&protocol={protocol}"
        with connect(url, DESIGN, timeout_s=0.2) as device:
            device.load(readout=support.pack_readout_sections(*readout))
            np.testing.assert_array_equal(device.record(INPUTS, predict=predict), expected)
            fault_count += device.counters.faults
    assert fault_count


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("predict", [False, True])
@pytest.mark.parametrize("protocol", [1, 2])
def test_restarts_are_preserved_across_link_faults(fault, predict, protocol):
    restarts = [0, 1, *range(40, 3000, 97), 5999, 6000]
    expected = np.concatenate(
        [RingModel(DESIGN).run(segment) for segment in np.split(INPUTS, restarts)]
    )
    readout = support.generate_random_readout(DESIGN)
    expected = support.compute_expected_outputs(expected, *readout) if predict else expected
    fault_count = 0
    for seed in range(3):
        url = f"mock://?{fault}=6e-5&seed={seed}&protocol={protocol}"
        with connect(url, DESIGN, timeout_s=0.2) as device:
            device.load(readout=support.pack_readout_sections(*readout))
            device.record(INPUTS[:9])  # The state is not zero, so only a restart can be replayed.
            blocks = list(device.blocks(INPUTS, predict=predict, restarts=restarts))
            fault_count += device.counters.faults
        np.testing.assert_array_equal(np.concatenate([b.outputs for b in blocks]), expected)
    assert fault_count


def test_restarts_do_not_split_blocks():
    with connect("mock://", DESIGN) as device:
        assert len(list(device.blocks(INPUTS[:1000], restarts=range(0, 1000, 10)))) <= 2


@pytest.mark.parametrize(
    "restarts",
    [[5, 5], [7, 3], [-1], [len(INPUTS)], [1.5], [[1]]],
    ids=["duplicate", "decreasing", "negative", "past end", "float", "2-D"],
)
def test_blocks_rejects_invalid_restart_indices(restarts):
    with connect("mock://", DESIGN) as device, pytest.raises(UsageError, match="increasing"):
        next(device.blocks(INPUTS, restarts=restarts))


@pytest.mark.parametrize("read_mode", ["states", "predictions", "the last state"])
def test_recovery_resends_only_outstanding_blocks(read_mode):
    inputs, readout = (
        support.generate_random_inputs(DESIGN, 400_000),
        support.generate_random_readout(DESIGN),
    )
    start = len(inputs) - 1 if read_mode == "the last state" else 0

    def run_stream(url):
        with connect(url, DESIGN, timeout_s=0.3) as device:
            device.load(readout=support.pack_readout_sections(*readout))
            blocks = device.blocks(inputs, start=start, predict=read_mode == "predictions")
            return b"".join(block.outputs.tobytes() for block in blocks), device.counters

    (clean, _), (faulty, counters) = run_stream("mock://"), run_stream("mock://?flip_to_board=4e-5")
    assert faulty == clean
    assert counters.faults > 10
    # Replaying from row 0 would send at least 16 times as much.
    assert counters.bytes_written < 5 * inputs.nbytes


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("predict", [False, True])
def test_consecutive_record_calls_recover_from_link_faults(fault, predict):
    readout = support.generate_random_readout(DESIGN)
    expected = support.compute_expected_outputs(STATES, *readout) if predict else STATES
    sizes = np.random.default_rng(0).choice([1, 1, 1, 1, 1, 1, 2, 7, 40], 250)
    segments = np.split(INPUTS, [*sizes.cumsum(), sizes.sum() + 300])[:-1]
    with connect(f"mock://?{fault}=5e-4", DESIGN, timeout_s=0.1) as device:
        device.load(readout=support.pack_readout_sections(*readout))
        outputs = np.concatenate([device.record(segment, predict=predict) for segment in segments])
        assert device.counters.faults
    np.testing.assert_array_equal(outputs, expected[: sizes.sum() + 300])


@pytest.mark.parametrize("seed", range(6))
def test_random_call_sequence_matches_model_or_raises_state_lost(seed):
    rng, model = np.random.default_rng(seed), RingModel(DESIGN)
    readout, designs = support.generate_random_readout(DESIGN), [DESIGN, DESIGN.replace(r=-1.0)]
    verified_count = 0
    url = f"mock://?flip_to_host=1e-3&flip_to_board=2e-4&seed={seed}"
    with connect(url, DESIGN, timeout_s=0.1) as device:
        device.load(length=4, readout=support.pack_readout_sections(*readout))
        for call in rng.choice(
            ["states", "predictions", "predictions", "single commands", "load", "echo"], 150
        ):
            inputs = INPUTS[rng.integers(6000 - 4) :][:4]
            try:
                if call == "load":
                    model.load((design := designs[rng.integers(2)]).pack_weights())
                    device.load(design, length=4, readout=support.pack_readout_sections(*readout))
                elif call == "echo":
                    with suppress(*RECOVERABLE_ERRORS):
                        device.echo(bytes(200))
                elif call == "single commands":
                    device.program(inputs)
                    device.acquire()
                    states = model.run(inputs)
                    if rng.integers(2):
                        np.testing.assert_array_equal(device.send(), states)
                else:
                    outputs, states = (
                        device.record(inputs, predict=call == "predictions"),
                        model.run(inputs),
                    )
                    predictions = support.compute_expected_outputs(states, *readout)
                    np.testing.assert_array_equal(
                        outputs, predictions if call == "predictions" else states
                    )
                    verified_count += 1
            except LinkError as error:
                assert call == "single commands" or isinstance(error, StateLostError)
                device.reset()
                model.state[:] = 0
        assert device.counters.faults and verified_count > 40


@pytest.mark.parametrize("board", ["protocol=2", "protocol=1", "basic=1"])
def test_initial_state_is_restored_and_replay_is_limited_to_protocol_1(board):
    design = DESIGN.replace(loadable=False)
    inputs = INPUTS[: 20 * 256]
    with connect(f"mock://?{board}", design, basic=board == "basic=1", timeout_s=0.5) as device:
        device.record(inputs[:256])
        initial_count = device.counters.bytes_written
        (block,) = device.blocks(inputs, start=19 * 256, state=STATES[19 * 256 - 1])
        replayed = device.counters.bytes_written - initial_count > inputs.nbytes
    np.testing.assert_array_equal(block.outputs, STATES[19 * 256 : 20 * 256])
    assert replayed == (board != "protocol=2")


@pytest.mark.parametrize(
    "state",
    [STATES[:2], STATES[0, :4], STATES[0] / 2, [1 << 15] * 5],
    ids=["two rows", "too short", "float", "overflow"],
)
def test_blocks_rejects_invalid_state(state):
    with connect("mock://", DESIGN) as device, pytest.raises(UsageError, match="one row"):
        next(device.blocks(INPUTS, start=1, state=state))


def test_stream_closed_early_requires_reset_or_state():
    with connect("mock://", DESIGN) as device:
        blocks = device.blocks(INPUTS)
        first_block = next(blocks)
        blocks.close()
        with pytest.raises(StateLostError, match="reset"):
            device.record(INPUTS[first_block.stop :])
        remaining_blocks = device.blocks(
            INPUTS, start=first_block.stop, state=first_block.outputs[-1]
        )
        np.testing.assert_array_equal(list(remaining_blocks)[-1].outputs[-1], STATES[-1])


def test_protocol_1_fault_in_continued_stream_raises_until_reset():
    with connect("mock://?flip_to_host=1e-4&protocol=1", DESIGN) as device:
        row_index = 0
        with pytest.raises(StateLostError, match="reset"):
            while row_index < len(INPUTS):
                segment = slice(row_index, row_index := row_index + 100)
                np.testing.assert_array_equal(device.record(INPUTS[segment]), STATES[segment])
        with pytest.raises(StateLostError):
            device.record(INPUTS[:1])
        device.reset()
        np.testing.assert_array_equal(device.record(INPUTS), STATES)


def test_run_resumed_after_disconnect_matches_model(tmp_path):
    series = frame_series(DESIGN, INPUTS)
    with connect("mock://?unplug_after=30000", DESIGN) as device, pytest.raises(LinkError):
        acquire(device, series.to_stimulus(), tmp_path / "run.h5")
    with connect("mock://", DESIGN) as device:
        report = acquire(device, series.to_stimulus(), tmp_path / "run.h5", resume=True)
    assert 0 < report["recorded_now"] < len(INPUTS)
    with h5py.File(tmp_path / "run.h5") as run_file:
        np.testing.assert_array_equal(run_file["states"], RingModel(DESIGN).run(series.inputs[:]))
        np.testing.assert_array_equal(run_file["targets"][:-1], INPUTS[1:])


@pytest.mark.parametrize("fault", FAULTS)
def test_free_run_recovers_from_link_faults(fault):
    readout, loop = (
        (np.array([[9000, -700, 0, 16384, -5000]]), np.array([77])),
        [[2**33, 0, -9999, 9999]],
    )
    closed_loop_states = support.compute_expected_free_run(DESIGN, STATES[49], readout, loop, 1500)
    assert len(np.unique(closed_loop_states, axis=0)) == len(closed_loop_states)
    rate = 4e-4 if fault.endswith("host") else 3e-3  # Few bytes go to the board.
    with connect(f"mock://?{fault}={rate}", DESIGN, timeout_s=0.05) as device:
        device.load(length=8, readout=support.pack_readout_sections(*readout))
        device.record(INPUTS[:50], predict=True)
        initial_count = device.counters.faults
        predictions = [
            device.run_free(steps, support.pack_loop_section(loop)) for steps in (1, 1300, 199)
        ]
        assert device.counters.faults > initial_count
        next_states = device.record(INPUTS[:3])
    np.testing.assert_array_equal(
        np.vstack(predictions), support.compute_expected_outputs(closed_loop_states, *readout)
    )
    np.testing.assert_array_equal(
        next_states, support.compute_expected_states(DESIGN, INPUTS[:3], closed_loop_states[-1])
    )


def test_free_run_requires_readout_and_closed_loop_support():
    with connect("mock://?protocol=1", DESIGN) as device:
        with pytest.raises(UsageError, match="No readout"):
            device.run_free(5, bytes(16))
        device.load(readout=support.pack_readout_sections(*support.generate_random_readout(DESIGN)))
        with pytest.raises(UsageError, match="does not support closed-loop"):
            device.run_free(5, bytes(16))


@pytest.mark.parametrize("steps", [1, 300])
def test_basic_board_records_series_of_any_length(steps):
    with connect("mock://?basic=1", DESIGN.replace(loadable=False), basic=True) as device:
        np.testing.assert_array_equal(device.record(INPUTS[:steps]), STATES[:steps])
        with pytest.raises(StateLostError, match="reset"):
            device.record(INPUTS[steps:])
        device.reset()
        np.testing.assert_array_equal(device.record(INPUTS[:steps]), STATES[:steps])
