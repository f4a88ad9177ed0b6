"""Each sweep blocks on a gate file, so that a fault always occurs while jobs are running."""

import json
from contextlib import ExitStack

import pytest

from rclab_hw import sweep
from tests.sweep.support import (
    PASSWORD,
    get_nonzero_counts,
    get_status_if_started,
    read_calls,
    start_sweep_command,
    wait_until,
    write_logged_sweep,
)

SEED_COUNT, GATE_FROM = 16, 2


@pytest.fixture(scope="module")
def expected_results(tmp_path_factory, shared_scheduler):
    directory = tmp_path_factory.mktemp("expected")
    file = write_logged_sweep(directory, top=f"seeds = {SEED_COUNT}")
    sweep.run_sweep(file, directory / "out", scheduler=shared_scheduler)
    return sweep.load_results(directory / "out")


@pytest.fixture
def start_coordinator(tmp_path):
    file = write_logged_sweep(tmp_path, f"gate_from = {GATE_FROM}", f"seeds = {SEED_COUNT}")
    with ExitStack() as stack:

        def start_command(scheduler, *options, out="out"):
            arguments = "run", file, "-o", tmp_path / out, "--scheduler", scheduler, "--json"
            return stack.enter_context(start_sweep_command(*arguments, *options))

        yield start_command
        (tmp_path / "gate").touch()


def wait_for_blocked_workers(directory):
    return wait_until(lambda: [pid for seed, pid in read_calls(directory) if seed >= GATE_FROM])


def wait_for_success(coordinator):
    report = json.loads(coordinator.communicate()[0])
    assert (coordinator.returncode, get_nonzero_counts(report)) == (
        0,
        {"successful": 3 * SEED_COUNT},
    )
    return report


def test_sweep_survives_killed_and_added_workers(
    tmp_path, cluster, start_coordinator, expected_results
):
    first, coordinator = cluster.add_worker("first"), start_coordinator(cluster.address)
    assert wait_for_blocked_workers(tmp_path) == [first.pid]
    first.kill()
    second = cluster.add_worker("second")
    wait_until(lambda: second.pid in wait_for_blocked_workers(tmp_path))
    third = cluster.add_worker("third")
    wait_until(lambda: third.pid in wait_for_blocked_workers(tmp_path))
    (tmp_path / "gate").touch()
    assert wait_for_success(coordinator)["done_now"] == 3 * SEED_COUNT
    assert sweep.load_results(tmp_path / "out").equals(expected_results)


def test_sweep_resumes_after_the_coordinator_is_killed(
    tmp_path, shared_scheduler, start_coordinator, expected_results
):
    killed = start_coordinator(shared_scheduler)
    wait_for_blocked_workers(tmp_path)
    wait_until(lambda: sweep.status(tmp_path / "out")["jobs"]["successful"])
    killed.kill()
    killed.wait()
    before = sweep.status(tmp_path / "out")
    assert (before["state"], before["jobs"]["running"], before["running"]) == ("stopped", 0, [])
    assert before["jobs"]["open"] + before["jobs"]["successful"] == 3 * SEED_COUNT
    assert before["coordinators"] == 0
    (tmp_path / "gate").touch()
    assert (
        wait_for_success(start_coordinator(shared_scheduler))["done_now"]
        == 3 * SEED_COUNT - before["jobs"]["successful"]
    )
    assert sweep.load_results(tmp_path / "out").equals(expected_results)


def test_two_coordinators_run_each_job_once(
    tmp_path, shared_scheduler, start_coordinator, expected_results, database_url, monkeypatch
):
    """On SQLite they use one output directory. On MariaDB each has its own."""
    options = ("--ledger", database_url) if database_url else ()
    monkeypatch.setenv("RCLAB_LEDGER_PASSWORD", PASSWORD)
    coordinators = [
        start_coordinator(shared_scheduler, *options, out=out)
        for out in ("out", "other" if database_url else "out")
    ]
    wait_until(lambda: (get_status_if_started(tmp_path / "out") or {}).get("coordinators") == 2)
    (tmp_path / "gate").touch()
    assert (
        sum(wait_for_success(coordinator)["done_now"] for coordinator in coordinators)
        == 3 * SEED_COUNT
    )
    assert sorted(seed for seed, _ in read_calls(tmp_path)) == list(range(SEED_COUNT))
    assert sweep.load_results(tmp_path / "out").equals(expected_results)


def test_cancel_terminates_sweep_with_blocked_jobs(
    tmp_path, shared_scheduler, start_coordinator, rclab
):
    coordinator = start_coordinator(shared_scheduler)
    wait_for_blocked_workers(tmp_path)
    cancelled = json.loads(rclab("sweep", "cancel", "out", "--json").stdout)["cancelled_now"]
    report = json.loads(coordinator.communicate()[0])
    assert report["jobs"]["cancelled"] == cancelled >= SEED_COUNT - GATE_FROM
    assert report["jobs"]["open"] == report["jobs"]["running"] == 0


def test_jobs_remain_open_after_scheduler_disconnect(tmp_path, cluster, start_coordinator, capfd):
    coordinator = start_coordinator(cluster.address)
    wait_until(lambda: (get_status_if_started(tmp_path / "out") or {}).get("coordinators"))
    cluster.scheduler.kill()
    assert coordinator.wait() == 1
    assert capfd.readouterr().err.endswith("run the sweep again.\n")
    assert get_nonzero_counts(sweep.status(tmp_path / "out")) == {"open": 3 * SEED_COUNT}
