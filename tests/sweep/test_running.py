import asyncio
import json
import os
import shutil
import signal
import socket
import sqlite3
import ssl
import sys
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Security, rpc
from distributed.comm.core import FatalCommClosedError

import rclab_hw
from rclab_hw import sweep
from rclab_hw.reservoirs.boolean.networks import random_network
from rclab_hw.sweep.cluster import connect_cluster
from rclab_hw.sweep.job_specs import run_jobs
from rclab_hw.sweep.plan import Plan
from rclab_hw.workflows.analyses.catalogue import analyze
from tests.sweep.support import (
    get_nonzero_counts,
    read_calls,
    start_sweep_command,
    wait_until,
    write_logged_sweep,
    write_sweep,
)

FAKE_TOOL = Path(__file__).parents[1] / "quartus/fake_tool.py"


@pytest.fixture
def run_sweep(tmp_path, shared_scheduler):
    return lambda file: sweep.run_sweep(file, tmp_path / "out", scheduler=shared_scheduler)


def test_results_match_the_analyses_and_only_new_jobs_run(tmp_path, run_sweep):
    file, out = write_sweep(tmp_path, design="k = 3\np = 0.5"), tmp_path / "out"
    estimate = sweep.dry_run(file)
    assert run_sweep(file)["done_now"] == estimate["jobs"]["open"] == 9
    assert run_sweep(file)["done_now"] == 0
    table = sweep.load_results(out)
    for row in table.to_dict("records"):
        design = random_network(16, 3, 0.5, row["seed"])
        expected = analyze(
            "activity", design=design, seed=row["seed"], inputs=4, repeats=2, samples=30
        )
        assert row["dynamics.activity"] == expected.table["activity"][0]
        with rclab_hw.open_run(out / row["run"], trusted=True) as run:
            assert run.design == design

    extended_analyses = "[analyses.dynamics]\n[analyses.activity]"
    assert (
        run_sweep(write_sweep(tmp_path, extended_analyses, "seeds = 4", "k = 3\np = 0.5"))[
            "done_now"
        ]
        == 3 + 4
    )
    assert run_sweep(write_sweep(tmp_path, design="k = 3\np = 0.5"))["done_now"] == 0
    pd.testing.assert_frame_equal(sweep.load_results(out), table)
    for figure in ("fixed-points", "activity", "consistency"):
        sweep.export(out, tmp_path / f"{figure}.svg", figure=figure)
        assert "K = 3" in (tmp_path / f"{figure}.svg").read_text()


def test_deleted_runs_are_recorded_again_for_a_new_analysis(tmp_path, run_sweep):
    top = "seeds = 2\nkeep_runs = false"
    run_sweep(write_sweep(tmp_path, top=top))
    shutil.rmtree(tmp_path / "out/designs")
    report = run_sweep(write_sweep(tmp_path, "[analyses.dynamics]\n[analyses.activity]", top))
    assert (report["done_now"], get_nonzero_counts(report)) == (6, {"successful": 8})
    table = sweep.load_results(tmp_path / "out")
    assert table["activity.activity"].equals(table["dynamics.activity"])
    assert not list((tmp_path / "out/runs").iterdir())


def test_failed_job_is_recorded_after_max_attempts_and_can_be_retried(
    tmp_path, rclab, shared_scheduler
):
    command = "sweep", "run", write_logged_sweep(tmp_path, "fail = [1]"), "-o", "out", "--json"
    command += "--scheduler", shared_scheduler
    assert get_nonzero_counts(json.loads(rclab(*command, succeeds=False).stdout)) == {
        "successful": 8,
        "error": 1,
    }
    assert sorted(seed for seed, _ in read_calls(tmp_path)) == [0, 1, 1, 1, 2]
    assert "on shared: hooks.py, line 16: ValueError: <b>" in rclab("sweep", "status", "out").stdout
    assert sweep.load_results(tmp_path / "out")["status"][1] == "error"
    (tmp_path / "fixed").touch()
    assert json.loads(rclab("sweep", "retry", "out", "--json").stdout)["reopened"] == 1
    assert json.loads(rclab(*command).stdout)["done_now"] == 1


def test_data_and_user_modules_are_sent_to_workers(tmp_path, run_sweep):
    series = np.sin(np.arange(800) / 5) ** 3
    np.savetxt(tmp_path / "series.csv", series)
    (tmp_path / "helper.py").write_text(
        "def get_peak(states):\n    return abs(states[:] / 1).max()"
    )
    (tmp_path / "mine.py").write_text(
        "import helper, numpy, rclab_hw\n"
        "def measure_peak(run):\n    return {'word': helper.get_peak(run.states)}\n"
        "def load_horizon_2(design, *, path):\n"
        "    return rclab_hw.load_stimulus(design, path, horizon=2)\n"
    )
    (file := tmp_path / "ring.toml").write_text(
        "name = 'Ring'\nreservoir = 'ring'\ndevice = 'mock://'\ndesign.nodes = 12\n"
        "data.path = 'series.csv'\nanalyses = { train = {}, peak.function = 'mine:measure_peak' }\n"
        "points = [{ data.horizon = 2 }, { data.generator = 'mine:load_horizon_2' }]"
    )
    assert get_nonzero_counts(run_sweep(file)) == {"successful": 7}
    table = sweep.load_results(tmp_path / "out")
    assert table["train.nmse"][0] == table["train.nmse"][1] < 0.1
    assert table["peak.word"].between(1, 32768).all()
    np.savetxt(tmp_path / "series.csv", series[:700])
    assert run_sweep(file)["done_now"] == 6


def test_capacity_matches_the_analysis(tmp_path, run_sweep):
    (file := tmp_path / "capacity.toml").write_text(
        "name = 'Capacity'\nreservoir = 'ring'\ndevice = 'mock://'\ndesign.nodes = 12\n"
        "data = { generator = 'random-drive', steps = 600 }\nanalyses.capacity.degree = 2"
    )
    assert get_nonzero_counts(run_sweep(file)) == {"successful": 3}
    row = sweep.load_results(tmp_path / "out").iloc[0]
    expected = analyze(
        "capacity", design=rclab_hw.design("ring", nodes=12), steps=600, degree=2
    ).report
    assert row["capacity.capacity_by_degree.2"] == expected["capacity_by_degree"]["2"] > 0
    assert row["capacity.generalisation_rank"] == expected["generalisation_rank"]


def test_small_example_runs_on_a_local_cluster(rclab, tmp_path):
    example = Path(__file__).parents[2] / "docs/examples/sweep-small.toml"
    report = json.loads(rclab("sweep", "run", example, "-o", "out", "--json").stdout)
    assert (report["source"], get_nonzero_counts(report)) == ("mock", {"successful": 72})
    written_bytes = sum(file.stat().st_size for file in (tmp_path / "out").rglob("*"))
    assert sweep.dry_run(example)["disk_mb"] == pytest.approx(written_bytes / 1e6, rel=0.2)
    rclab("sweep", "export", "out", "-o", "results.csv")
    table = pd.read_csv(tmp_path / "results.csv")
    assert table["performance.accuracy"].median() > table["performance.baseline_accuracy"].max()
    for options in ({"figure": "performance"}, {"y": "performance.accuracy"}):
        sweep.export(tmp_path / "out", tmp_path / "figure.svg", force=True, **options)
        assert "k = 4" in (tmp_path / "figure.svg").read_text().lower()


def test_local_cluster_binds_loopback_and_survives_worker_crashes(tmp_path):
    file = write_logged_sweep(tmp_path, "gate_from = 0\ndie = [2]", "seeds = 6\nattempts = 1")
    with start_sweep_command("run", file, "-o", tmp_path / "out", "--workers", 1) as coordinator:
        wait_until(lambda: read_calls(tmp_path))
        parent = psutil.Process(coordinator.pid)
        sockets = [s for p in (parent, *parent.children()) for s in p.net_connections("inet")]
        assert {s.laddr.ip for s in sockets} == {"127.0.0.1"}
        (tmp_path / "gate").touch()
        assert (coordinator.communicate()[0].count("Analysing"), coordinator.returncode) == (0, 1)
    report = sweep.status(tmp_path / "out")
    assert get_nonzero_counts(report) == {"successful": 17, "error": 1}
    assert report["errors"][0]["parameters"] == {"seed": 2}
    # Two crashes isolate the job, and two more use up its attempt.
    assert [seed for seed, _ in read_calls(tmp_path)].count(2) <= 4
    assert "died" in report["errors"][0]["error"]


def test_sigterm_deletes_the_temporary_directory(tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    file = write_logged_sweep(tmp_path, "gate_from = 0")
    with start_sweep_command("run", file, "-o", tmp_path / "out", "--workers", 1) as coordinator:
        wait_until(lambda: read_calls(tmp_path))
        (cluster_directory,) = (
            p for p in temporary.glob("rclab-*/") if not p.name.startswith("rclab-job-")
        )
        coordinator.terminate()
        (tmp_path / "gate").touch()
        assert coordinator.wait() == -signal.SIGTERM
    assert not cluster_directory.exists()


def test_numpy_keys_are_stored_and_load_from_a_read_only_directory(
    tmp_path, run_sweep, monkeypatch
):
    (tmp_path / "counts.py").write_text(
        "import numpy\ndef count_labels(run):\n"
        "    return {'by_label': {n: 2 * n for n in numpy.arange(3)}}"
    )
    run_sweep(write_sweep(tmp_path, "[analyses.counts]\nfunction = 'counts:count_labels'", top=""))
    out = (tmp_path / "out").rename(tmp_path / "archive #1 é")
    # Root may write anywhere. Like a read-only directory, this stops SQLite creating its log.
    (out / "ledger.sqlite-wal").symlink_to("nowhere/log")
    monkeypatch.setattr(os, "access", lambda path, _: path != out)
    assert list(sweep.load_results(out)["counts.by_label.2"]) == [4]


def test_local_cluster_rejects_other_clients(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.delenv("MKL_NUM_THREADS", raising=False)
    with connect_cluster(None, 1, []) as client:
        assert client.submit(os.getenv, "MKL_NUM_THREADS").result() == "1"
        assert client.submit(abs, -3).result() == 3
        security, (worker,) = client.security, client.scheduler_info()["workers"].values()

        # These trust the cluster's certificate, so a failure means that the cluster rejected them.
        anonymous = ssl.create_default_context(cadata=security.tls_ca_file)
        anonymous.check_hostname = False
        other_security = Security.temporary()
        other_security.tls_ca_file = security.tls_ca_file

        async def request_identity(address, timeout_s=0.3, **arguments):
            async with rpc(address, timeout=timeout_s, connection_args=arguments) as server:
                return await server.identity()

        for address in (client.scheduler.address, worker["nanny"], *client.nthreads()):
            assert address.startswith("tls://127.0.0.1:")
            assert asyncio.run(
                request_identity(address, 60, **security.get_connection_args("client"))
            )["id"]
            for attempt in (
                partial(request_identity, address.replace("tls:", "tcp:")),
                partial(request_identity, address, ssl_context=anonymous),
                partial(request_identity, address, **other_security.get_connection_args("client")),
            ):
                with pytest.raises((OSError, FatalCommClosedError)):
                    asyncio.run(attempt())

        secret = security.tls_client_key.splitlines()[1]
        children = [p for p in psutil.Process().children() if p.status() != psutil.STATUS_ZOMBIE]
        assert children and not any(secret in f"{p.cmdline()}{p.environ()}" for p in children)
        files = [file for file in tmp_path.rglob("*") if file.is_file()]
        assert not any(secret.encode() in file.read_bytes() for file in files)
    assert "MKL_NUM_THREADS" not in os.environ  # The caller's later work keeps all its threads.


def test_results_include_the_rclab_version(tmp_path, run_sweep):
    out = shutil.copytree(Path(__file__).parents[1] / "stored/1/sweep", tmp_path / "old")
    assert set(sweep.load_results(out)["rclab_version"]) == {"0.1.0"}

    run_sweep(write_sweep(tmp_path))
    with closing(sqlite3.connect(tmp_path / "out/ledger.sqlite")) as connection, connection:
        connection.execute(
            "UPDATE rclab_jobs SET result = replace(result, ?, '\"0.0.9\"') "
            "WHERE stage = 'analysis' AND parameters = '{\"seed\": 1}'",
            [json.dumps(current_version := rclab_hw.__version__)],
        )
    table = sweep.load_results(tmp_path / "out")
    assert table["rclab_version"].tolist() == [
        current_version,
        f"0.0.9 and {current_version}",
        current_version,
    ]
    assert "dynamics.rclab_version" not in table


def test_unreachable_scheduler_raises_one_line_error(tmp_path, rclab):
    command = "sweep", "run", write_sweep(tmp_path), "-o", "out", "--scheduler"
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        for scheme, message in (("tcp", "Cannot connect"), ("tls", "certificates")):
            address = f"{scheme}://127.0.0.1:{unlistening_socket.getsockname()[1]}"
            assert message in rclab(*command, address, succeeds=False).stderr.splitlines()[-1]


def test_board_sweep_rejects_a_mock_device(tmp_path, monkeypatch):
    file = write_sweep(tmp_path, top="")
    file.write_text(file.read_text().replace("mock://", f"serial://{tmp_path}/absent"))
    monkeypatch.setenv("RCLAB_DEVICE", "mock://")
    plan = Plan(file)
    design_spec, experiment, _ = plan.specs.values()
    (outcome,) = run_jobs(
        [(experiment, design_spec.create_design().to_json().encode())], plan.context, ""
    )
    assert experiment.resource == "board"
    assert "RCLAB_DEVICE is mock://" in outcome.error


def test_builds_run_on_quartus_workers_and_board_jobs_are_sequential(tmp_path, cluster):
    def create_stub_path(name):
        """Return a PATH with one stub program, which logs each call."""
        (directory := tmp_path / name).mkdir()
        log_statement = (
            f"print('{name}', file=open({str(tmp_path / 'tools.log')!r}, 'a'), flush=True)"
        )
        (directory / name).write_text(
            f"#!{sys.executable}\n{log_statement}\n{FAKE_TOOL.read_text()}"
        )
        (directory / name).chmod(0o755)
        (directory / f"{name}.json").write_text("{}")
        return str(directory)

    cluster.add_worker("compiler", "--resources", "quartus=1", PATH=create_stub_path("quartus_sh"))
    cluster.add_worker(
        "bench", "--resources", "board=1", "--nthreads", 3, PATH=create_stub_path("quartus_pgm")
    )
    rest = "[build]\n[analyses.activity]\n[[points]]\np = [0.1, 0.3, 0.5, 0.7]"
    file = write_sweep(tmp_path, rest, "seeds = 2", "loadable = true")
    report = sweep.run_sweep(file, tmp_path / "out", scheduler=cluster.address)
    assert get_nonzero_counts(report) == {"successful": 2 + 8 + 8}

    tool_calls = (tmp_path / "tools.log").read_text().split()
    assert (tool_calls.count("quartus_sh"), tool_calls.count("quartus_pgm")) == (2, 2)
    jobs = pd.read_sql_table("rclab_jobs", f"sqlite:///{tmp_path}/out/ledger.sqlite")
    assert set(jobs["worker"][jobs["stage"] == "reservoir"]) == {"compiler"}
    board_jobs = jobs[jobs["stage"] == "experiment"].sort_values("started_s")
    assert set(board_jobs["worker"]) == {"bench"}
    assert (
        board_jobs["started_s"].to_numpy()[1:] >= board_jobs["finished_s"].to_numpy()[:-1]
    ).all()
    assert sweep.load_results(tmp_path / "out")["activity.p"].nunique() == 4


def test_boolean_series_recipe_is_swept(tmp_path, run_sweep):
    (file := tmp_path / "sweep.toml").write_text(
        'name = "Lanes"\nreservoir = "boolean"\ndevice = "mock://"\nseeds = 1\n'
        '[design]\npreset = "series"\nnodes = 120\ngated = 0.75\n'
        '[data]\ngenerator = "parity"\nsteps = 1000\n'
        "[analyses.train]\n[[points]]\nstride = [1, 3]\ntaps = [1]\n"
    )
    run_sweep(file)
    nmse = sweep.load_results(tmp_path / "out").set_index("stride")["train.nmse"]
    assert nmse[1] < 0.5 < nmse[3]  # Links of three steps skip two of the four bits.


def test_free_run_is_swept_over_the_activation(tmp_path, run_sweep):
    (file := tmp_path / "sweep.toml").write_text(
        'name = "Free"\nreservoir = "ring"\ndevice = "mock://"\nseeds = 1\n'
        "[design]\nnodes = 60\ninputs = 3\nr = 0.5\n"
        '[data]\ngenerator = "lorenz"\nsteps = 3000\n'
        '[analyses.train]\nfree_run = 200\n[[points]]\nactivation = ["clip", "smooth"]\n'
    )
    run_sweep(file)
    valid = sweep.load_results(tmp_path / "out").set_index("activation")["train.valid_steps"]
    assert valid["smooth"] > valid["clip"]
