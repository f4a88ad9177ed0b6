"""The transport is released on every kind of exit, and when a device is garbage collected."""

import gc
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from time import sleep

import numpy as np
import pytest

from rclab_hw import connect, open_run
from tests.contract.reservoirs import CONTRACT_DIRECTORY, RingReference, open_mock_board
from tests.transport.pseudo_terminal import PseudoTerminal
from tests.transport.virtual_usb import VirtualChip, attach_chips

RING = RingReference()
ROOT = Path(__file__).parents[2]
EXIT_CASES = [
    ("exit", None, 0),
    ("exception", None, 1),
    ("signal", signal.SIGTERM, -signal.SIGTERM),
    ("signal", signal.SIGHUP, -signal.SIGHUP),
    ("own handler", signal.SIGTERM, 7),
]


def run_host(link, exit_mode, signal_number=None, temporary_directory=None):
    """Return the exit status, the stdout lines before and after "ready", and stderr."""
    with subprocess.Popen(
        [sys.executable, "-m", "tests.transport.exiting_host", link, exit_mode],
        cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
        env=os.environ | ({"TMPDIR": str(temporary_directory)} if temporary_directory else {}),
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as host:  # fmt: skip
        before = []
        for line in host.stdout:
            if line == "ready\n":
                break
            before.append(line.strip())
        if signal_number:
            host.send_signal(signal_number)
        after, errors = host.stdout.read().splitlines(), host.stderr.read()
    return host.returncode, before, after, errors


def parse_chip_state(lines):
    return dict(line.split() for line in lines if line.endswith(("True", "False")))


CLAIMED = {"bit_mode": "True", "claimed_by": "True", "kernel_driver": "False"}
RELEASED = {"bit_mode": "False", "claimed_by": "False", "kernel_driver": "True"}


@pytest.mark.parametrize(("exit_mode", "signal_number", "expected_status"), EXIT_CASES)
def test_chip_is_released_on_exit_exception_and_signal(exit_mode, signal_number, expected_status):
    actual_status, before, after, errors = run_host("ftdi", exit_mode, signal_number)
    assert (actual_status, parse_chip_state(before), parse_chip_state(after)) == (
        expected_status,
        CLAIMED,
        RELEASED,
    )
    assert ("own handler" in after) == (exit_mode == "own handler")
    assert errors.count("Traceback") == (exit_mode == "exception")


def test_forked_child_does_not_release_chip():
    status, before, after, _ = run_host("ftdi", "fork")
    assert f"child status {signal.SIGTERM:d}" in before
    assert (status, parse_chip_state(before), parse_chip_state(after)) == (0, CLAIMED, RELEASED)


@pytest.mark.parametrize(
    ("exit_mode", "signal_number", "expected_status"), [EXIT_CASES[0], EXIT_CASES[2]]
)
def test_simulator_process_and_files_are_removed_on_exit(
    tmp_path, exit_mode, signal_number, expected_status
):
    actual_status, (vvp,), _, errors = run_host("rtl", exit_mode, signal_number, tmp_path)
    assert (actual_status, errors, list(tmp_path.iterdir())) == (expected_status, "", [])
    with pytest.raises(ProcessLookupError):
        os.kill(int(vvp.split()[1]), 0)


@pytest.mark.parametrize("collector", [None, "MainThread", "rclab-send"])
def test_collected_device_releases_chip_and_signal_handler(collector):
    handler = signal.getsignal(signal.SIGTERM)
    with attach_chips(chip := VirtualChip(open_mock_board(RING.design), "sync")):
        device = connect("ftdi://?link=sync", RING.design)
        assert chip.bit_mode and chip.claimed_by
        if collector:
            device.cycle = device
        del device
        if collector == "MainThread":
            gc.collect()
        elif collector:
            (collector_thread := threading.Thread(target=gc.collect, name=collector)).start()
            collector_thread.join()
        while collector and chip.handles:  # A transport thread may have collected it first.
            sleep(0.01)
        for thread in threading.enumerate():
            if thread.name == "rclab-close":
                thread.join()
        assert (chip.bit_mode, chip.claimed_by, chip.handles) == (0, None, set())
        connect("ftdi://?link=sync", RING.design).close()
    assert signal.getsignal(signal.SIGTERM) is handler


def test_collected_device_unlocks_serial_port():
    with PseudoTerminal(open_mock_board(RING.design)) as terminal:
        for _ in range(2):
            states = connect(terminal.url, RING.design).record(RING.generate_inputs(3))
            np.testing.assert_array_equal(states, RING.compute_states(RING.generate_inputs(3)))


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGHUP])
def test_acquire_is_resumable_after_sigterm_and_sighup(tmp_path, signal_number):
    np.save(tmp_path / "series.npy", np.sin(np.arange(200_000) / 7))
    command = [sys.executable, "-m", "rclab_hw", "acquire", CONTRACT_DIRECTORY / "ring.json"]
    command += ["--data", tmp_path / "series.npy", "-o", out := tmp_path / "run.h5", "--device"]
    with subprocess.Popen(
        [*command, "mock://?rate_mb_s=0.1"], stderr=subprocess.PIPE, text=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as recorder:  # fmt: skip
        while recorder.poll() is None and not count_rows(out):
            sleep(0.05)
        recorder.send_signal(signal_number)
        assert "Add --resume" in recorder.stderr.read()
    assert recorder.returncode == -signal_number
    assert 0 < count_rows(out) < 199_000
    subprocess.run([*command, "mock://", "--resume"], check=True, capture_output=True)
    with open_run(out) as run:
        np.testing.assert_array_equal(run.states[-3:], RING.compute_states(run.inputs[-40:])[-3:])


def count_rows(path):
    if not path.exists():
        return 0
    with open_run(path) as run:
        return len(run)
