"""Run files stay correct after link faults, SIGKILL and a full disk."""

import multiprocessing
import os
import resource
import shutil
import signal
import time
import tracemalloc
from itertools import count

import numpy as np
import pytest

from rclab_hw import Stimulus, acquire, connect, open_run
from rclab_hw.errors import LinkError, OutputError
from rclab_hw.reservoirs.boolean.core import BooleanCore
from rclab_hw.reservoirs.boolean.networks import random_network
from tests.runs.support import JITTER_FREE_URL, record_run, verify_run_prefix

FAULTS = [f"{kind}_to_{end}" for kind in ("lose", "extra", "flip") for end in ("board", "host")]


def test_run_stores_provenance_and_is_not_overwritten(
    tmp_path, tiny_design, stimulus, expected_columns
):
    record_run(tiny_design, stimulus, path := tmp_path / "run.h5", repeats=3)
    assert verify_run_prefix(path, expected_columns, repeats=3) == 1800
    with open_run(path) as run:
        assert (run.design, run.source, run.attributes["nodes"]) == (tiny_design, "mock", 13)
        assert '"jitter_ns": 0.0' in run.attributes["board_model"]
    with pytest.raises(OutputError, match="`force=True`"):
        record_run(tiny_design, stimulus, path)
    assert record_run(tiny_design, stimulus, path, repeats=3, resume=True)["recorded_now"] == 0


def test_run_is_correct_after_1000_link_faults(tmp_path, tiny_design, stimulus, expected_columns):
    injected_count = stop_count = 0
    for seed in count():
        if injected_count > 1000 and stop_count:
            break
        path, fault = tmp_path / f"{seed}.h5", [*FAULTS, "stall"][seed % 7]
        rate = 2e-3 if fault.endswith("board") else 5e-4
        url = f"{JITTER_FREE_URL}&seed={seed}&{fault}={rate}&stall_s=0.03&short_reads=200"
        url += "&unplug_after=9000" * (seed % 5 == 4)
        try:
            with connect(url, tiny_design, timeout_s=0.02) as device:
                acquire(device, stimulus, path)
                injected_count += device.pipe.faults_injected
        except LinkError as error:
            if path.exists():
                assert f"contains {verify_run_prefix(path, expected_columns)} of 600" in str(error)
                stop_count += 1
            record_run(tiny_design, stimulus, path, resume=True)
        assert verify_run_prefix(path, expected_columns) == 600


def start_child(record_in_child):
    context = multiprocessing.get_context("fork")
    saved_rows = context.Value("q", -1, lock=False)
    child = context.Process(
        target=record_in_child, args=(lambda _, done, __: setattr(saved_rows, "value", done),)
    )
    child.start()
    return child, saved_rows


@pytest.mark.filterwarnings("ignore:.*fork")
def test_run_is_valid_and_resumable_after_sigkill(
    tmp_path, tiny_design, stimulus, expected_columns
):
    repeats, partial_count = 20, 0
    for attempt, delay_s in enumerate(np.random.default_rng(0).uniform(0, 0.05, 50)):
        path = tmp_path / f"{attempt}.h5"

        def record_in_child(progress, path=path):
            url = f"{JITTER_FREE_URL}&rate_mb_s=4"
            record_run(tiny_design, stimulus, path, url, repeats=repeats, progress=progress)

        child, saved_rows = start_child(record_in_child)
        while attempt % 10 and saved_rows.value < 0 and child.is_alive():
            time.sleep(0.001)
        time.sleep(delay_s)
        os.kill(child.pid, signal.SIGKILL)
        child.join()
        row_count = verify_run_prefix(path, expected_columns, repeats) if path.exists() else -1
        assert row_count >= saved_rows.value
        partial_count += 0 < row_count < 600 * repeats
        record_run(tiny_design, stimulus, path, repeats=repeats, resume=True)
        assert verify_run_prefix(path, expected_columns, repeats) == 600 * repeats
    assert partial_count > 5


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("max_file_bytes", [2000, 60_000, 200_000, 333_333])
def test_run_is_valid_and_resumable_after_full_disk(
    tmp_path, tiny_design, stimulus, expected_columns, max_file_bytes
):
    def record_in_child(progress):
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))
        with pytest.raises(OutputError, match="File too large"):
            record_run(tiny_design, stimulus, path, repeats=20, progress=progress)

    path = tmp_path / "run.h5"
    child, saved_rows = start_child(record_in_child)
    child.join()
    assert child.exitcode == 0
    assert (
        verify_run_prefix(path, expected_columns, 20) if path.exists() else -1
    ) == saved_rows.value
    assert saved_rows.value > 0 or max_file_bytes < 300_000
    record_run(tiny_design, stimulus, path, repeats=20, resume=True)
    assert verify_run_prefix(path, expected_columns, 20) == 12_000


def test_acquire_rejects_run_larger_than_free_space(
    tmp_path, tiny_design, stimulus, expected_columns, monkeypatch
):
    def record_with_free_space(free_bytes, **options):
        usage = shutil.disk_usage(tmp_path)._replace(free=free_bytes)
        with monkeypatch.context() as patch:
            patch.setattr(shutil, "disk_usage", lambda _: usage)
            return record_run(tiny_design, stimulus, path, repeats=100, **options)

    path = tmp_path / "new/run.h5"
    row_bytes = 8 + sum(rows[0].nbytes for rows in expected_columns.values())
    with pytest.raises(OutputError, match=r"requires 2\.2 MB, and its disk has 2\.0 MB free"):
        record_with_free_space(2_000_000)
    assert not path.parent.exists()

    with pytest.raises(LinkError):
        record_run(
            tiny_design, stimulus, path, f"{JITTER_FREE_URL}&unplug_after=900000", repeats=100
        )
    missing_bytes = (60_000 - verify_run_prefix(path, expected_columns, 100)) * row_bytes
    assert missing_bytes < 1_800_000
    with pytest.raises(OutputError, match="MB free"):
        record_with_free_space(missing_bytes - 1, resume=True)
    record_with_free_space(missing_bytes + 5000, resume=True)
    assert record_with_free_space(100_000, force=True)["recorded_now"] == 60_000


def test_basic_run_is_marked_unverified(tmp_path, stimulus):
    design = random_network(13, 3, 0.5, samples=12, encoding={"size": 5})
    for basic in (False, True):
        report = record_run(design, stimulus, path := tmp_path / f"{basic}.h5", basic=basic)
        with open_run(path) as run:
            assert report["verified"] is run.verified is (not basic)
        assert ("unverified" in report.get("caution", "")) == basic


def test_peak_memory_is_below_half_of_run_size(tmp_path, monkeypatch):
    monkeypatch.setattr(BooleanCore, "acquire", lambda _, x, n: np.ones((len(x), 64 * n), np.uint8))
    design = random_network(512, samples=200)
    stimulus = Stimulus(np.zeros((1, design.words, 64), np.uint8))
    tracemalloc.start()
    record_run(design, stimulus, path := tmp_path / "run.h5", repeats=8000)
    with open_run(path) as run:
        assert run.states[:, :2].all()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < path.stat().st_size / 2
