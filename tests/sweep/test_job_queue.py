import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sql

from rclab_hw import sweep
from rclab_hw.errors import DataError, RclabError, UsageError
from rclab_hw.sweep import database as tables
from rclab_hw.sweep.control import read_overview, read_summary
from rclab_hw.sweep.job_queue import JobQueue, cancel_jobs, retry_jobs
from rclab_hw.sweep.jobs import Job, Outcome, Stage
from rclab_hw.sweep.output_directory import open_database
from tests.sweep.support import PASSWORD, get_nonzero_counts

SUCCESS, FAILURE = Outcome("w", 1, 2, result='{"x": 1}'), Outcome("w", 1, 3, error="Failed: ∑ 🙂")


def create_jobs(points):
    return [
        Job(f"{stage[0]}{point}", stage, parent and f"{parent}{point}", "name", "{}", 0)
        for point in points
        for stage, parent in zip(Stage, (None, "r", "e"), strict=True)
    ]


def register_coordinator(database, points=range(3), directory_key="local"):
    queue = JobQueue(database, f"plan {len(points)}", directory_key)
    queue.register_plan("Test", "mock", create_jobs(points))
    queue.send_heartbeat({})
    return queue


def complete_stage(queue, stage, outcome=SUCCESS, attempts=1):
    keys = queue.claim_jobs(stage, 1000)
    queue.finish_jobs(dict.fromkeys(keys, outcome), attempts)
    return keys


@pytest.fixture
def database(tmp_path, database_url):
    with open_database(tmp_path, database_url, create=True) as database:
        yield database


def test_jobs_are_claimed_in_order_and_after_their_parents(database):
    queue = register_coordinator(database, [2, 0, 1])
    assert queue.claim_jobs(Stage.EXPERIMENT, 9) == []
    assert queue.claim_jobs(Stage.RESERVOIR, 2) == ["r2", "r0"]
    queue.finish_jobs({"r0": SUCCESS}, 1)
    assert queue.claim_jobs(Stage.EXPERIMENT, 9) == ["e0"]
    assert get_nonzero_counts(read_summary(database)) == {"open": 6, "running": 2, "successful": 1}


def test_job_fails_after_max_attempts_and_cancels_its_descendants(database):
    queue = register_coordinator(database, [0])
    assert [complete_stage(queue, Stage.RESERVOIR, FAILURE, 2) for _ in range(3)] == [
        ["r0"],
        ["r0"],
        [],
    ]
    report = read_overview(database)
    assert get_nonzero_counts(report) == {"error": 1, "cancelled": 2}
    (error,) = report["errors"]
    assert (error["error"], error["attempts"], error["seconds"]) == (FAILURE.error, 2, 2)
    assert retry_jobs(database, ["a0"]) == 3
    assert [complete_stage(queue, stage) for stage in Stage] == [["r0"], ["e0"], ["a0"]]
    assert queue.count_unfinished() == 0


def test_outcome_after_cancellation_is_ignored(database):
    queue = register_coordinator(database)
    keys = queue.claim_jobs(Stage.RESERVOIR, 9)
    assert cancel_jobs(database, ["r1"]) == 3
    queue.finish_jobs(dict.fromkeys(keys, SUCCESS), 1)
    assert get_nonzero_counts(read_summary(database)) == {
        "open": 4,
        "successful": 2,
        "cancelled": 3,
    }
    with pytest.raises(UsageError, match="exactly one"):
        cancel_jobs(database, ["e"])


def test_new_plan_keeps_finished_jobs_and_stops_the_old_coordinator(database):
    first = register_coordinator(database)
    complete_stage(first, Stage.RESERVOIR)
    second = register_coordinator(database, [1, 2, 3, 4])
    assert (first.claim_jobs(Stage.EXPERIMENT, 9), first.count_unfinished()) == ([], 0)
    assert complete_stage(second, Stage.RESERVOIR) == ["r3", "r4"]
    assert get_nonzero_counts(read_summary(database)) == {"open": 8, "successful": 4}
    with pytest.raises(UsageError, match="contains the sweep 'Test'"):
        second.register_plan("Another", "mock", create_jobs([0]))


@pytest.mark.parametrize("cause", ["lease_expired", "process_exited"])
def test_dead_coordinator_jobs_reopen_and_its_outcomes_are_ignored(database, cause):
    dead, alive = register_coordinator(database), register_coordinator(database)
    keys = dead.claim_jobs(Stage.RESERVOIR, 9)
    assert alive.send_heartbeat({}) == []
    with subprocess.Popen([sys.executable, "-c", ""]) as exited_process:
        change = (
            {"heard_s": 0, "host": "remote"}
            if cause == "lease_expired"
            else {"pid": exited_process.pid}
        )
    with database.begin_write() as connection:
        connection.execute(
            tables.coordinators.update().filter_by(coordinator=dead.coordinator_id), change
        )
    assert alive.send_heartbeat({}) == [dead.coordinator_id]
    assert alive.claim_jobs(Stage.RESERVOIR, 9) == keys
    dead.finish_jobs(dict.fromkeys(keys, FAILURE), 1)
    assert alive.filter_claimed(keys) == set(keys)


def test_jobs_keep_directory_affinity_until_coordinator_exits(database):
    local, remote = (
        register_coordinator(database),
        register_coordinator(database, directory_key="remote"),
    )
    complete_stage(remote, Stage.RESERVOIR)
    local.adopt_orphaned_jobs()
    assert local.claim_jobs(Stage.EXPERIMENT, 1) == []
    remote.unregister_coordinator()
    local.adopt_orphaned_jobs()
    assert local.claim_jobs(Stage.EXPERIMENT, 1) == ["e0"]
    local.reset_job("r0")
    assert complete_stage(local, Stage.EXPERIMENT) == ["e1", "e2"]
    assert [complete_stage(local, stage) for stage in Stage][:2] == [["r0"], ["e0"]]


def test_concurrent_coordinators_never_claim_the_same_job(tmp_path, database_url):
    def run_coordinator(_):
        with open_database(tmp_path, database_url, create=True) as database:
            queue, claimed_keys = register_coordinator(database, range(200)), []
            while keys := queue.claim_jobs(Stage.RESERVOIR, 3):
                claimed_keys += keys
            return claimed_keys

    with ThreadPoolExecutor(4) as pool:
        claimed_keys = [key for keys in pool.map(run_coordinator, range(4)) for key in keys]
    assert sorted(claimed_keys) == sorted(f"r{point}" for point in range(200))


def test_jobs_are_inserted_only_after_indexes_are_created(tmp_path, mariadb):
    url, statements, index_started = mariadb(), [], threading.Event()

    def delay_index_creation(connection, cursor, statement, *rest):
        if statement.startswith("CREATE INDEX"):
            index_started.set()
            time.sleep(0.3)
        statements.append(" ".join(statement.split()[:3]))

    def run_coordinator():
        with open_database(tmp_path, url, create=True) as database:
            register_coordinator(database)

    sql.event.listen(sql.Engine, "before_cursor_execute", delay_index_creation)
    try:
        with ThreadPoolExecutor() as pool:
            first = pool.submit(run_coordinator)
            assert index_started.wait(60)
            run_coordinator()
            first.result()
    finally:
        sql.event.remove(sql.Engine, "before_cursor_execute", delay_index_creation)
    later_statements = statements[statements.index("INSERT INTO rclab_jobs") :]
    assert not [statement for statement in later_statements if statement.startswith("CREATE")]


def test_newer_database_format_is_rejected(database, tmp_path, database_url):
    with database.begin_write() as connection:
        connection.execute(tables.sweep.update().values(format_version=2))
    with pytest.raises(DataError, match="Upgrade rclab"):
        sweep.status(tmp_path, ledger=database_url)


def test_password_appears_in_no_error_or_manifest(tmp_path, mariadb, monkeypatch):
    url = mariadb()
    in_query = url.replace(f":{PASSWORD}", "") + f"?password={PASSWORD}"
    for name, password_url in (("a", url), ("b", in_query)):
        with open_database(tmp_path / name, password_url, create=True) as database:
            register_coordinator(database)
        assert PASSWORD not in (tmp_path / name / "sweep.json").read_text()
    with pytest.raises(DataError, match="RCLAB_LEDGER_PASSWORD"):
        sweep.status(tmp_path / "a")
    monkeypatch.setenv("RCLAB_LEDGER_PASSWORD", PASSWORD)
    assert get_nonzero_counts(sweep.status(tmp_path / "a")) == {"open": 9}

    for invalid_url in (url + "x", url.replace("@", "x@"), url.replace("lab:", "lab:@"), url[8:]):
        with (
            pytest.raises(RclabError) as raised,
            open_database(tmp_path / "c", invalid_url, create=True),
        ):
            pass
        assert PASSWORD not in str(raised.value)
        assert raised.value.__cause__ is None
