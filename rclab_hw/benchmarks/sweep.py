"""A sweep's scheduling overhead and scaling, and its status latency on a large job database."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from rclab_hw.benchmarks import Measurement, measure_wall_time_s
from rclab_hw.sweep.job_queue import JobQueue
from rclab_hw.sweep.job_specs import run_jobs
from rclab_hw.sweep.jobs import Job, Outcome, Stage
from rclab_hw.sweep.output_directory import compute_directory_key, open_database
from rclab_hw.sweep.plan import Plan

_SWEEP = """
name = "Benchmark"
reservoir = "boolean"
device = "mock://"
seeds = {seeds}
data = {{ generator = "random-states", inputs = 20 }}
record = {{ samples = 200, repeats = 5 }}
analyses = ["dynamics"]
points = [{{ k = [2, 3, 4], p = {{ from = 0.0, to = 0.75, random = true }} }}]
"""
_ONE_THREAD = {"NUMBA_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def run_suite(quick: bool) -> Iterator[Measurement]:
    with TemporaryDirectory() as directory:
        yield from _measure_throughput(Path(directory), network_count=12 if quick else 6000)
        yield from _measure_status_latency(
            Path(directory) / "large", job_count=300 if quick else 100_000
        )


def run_sequentially(sweep_path: str, output_directory: str) -> None:
    """Run the same jobs and write the same files, without Dask or a job database."""
    plan = Plan(sweep_path)
    for key, job in plan.jobs.items():
        parent_file = (
            Path(output_directory, plan.jobs[job.parent].name).read_bytes() if job.parent else b""
        )
        (outcome,) = run_jobs([(plan.specs[key], parent_file)], plan.context, "")
        assert outcome.error is None, outcome.error
        if outcome.file_contents:
            Path(output_directory, job.name).parent.mkdir(parents=True, exist_ok=True)
            Path(output_directory, job.name).write_bytes(outcome.file_contents)


def _measure_throughput(directory: Path, network_count: int) -> Iterator[Measurement]:
    """Time whole processes, including the cluster's startup."""
    sweep_path = directory / "sweep.toml"
    sweep_path.write_text(_SWEEP.format(seeds=network_count // 3))
    script = f"import sys, {__name__} as bench; bench.run_sequentially(*sys.argv[1:])"

    def time_process(*arguments: object) -> float:
        with TemporaryDirectory(dir=directory) as output_directory:
            return measure_wall_time_s(lambda: _run_python(*arguments, output_directory), repeats=1)

    sequential_s = time_process("-c", script, sweep_path)
    one_worker_s, two_workers_s = (
        time_process("-m", "rclab_hw", "sweep", "run", sweep_path, "--workers", worker_count, "-o")
        for worker_count in (1, 2)
    )
    title = f"Dynamics sweep of {network_count:,} networks"
    yield Measurement(
        f"{title}, one worker", one_worker_s, "s", peer="a plain loop", peer_value=sequential_s
    )
    yield Measurement(
        f"{title}, two workers", two_workers_s, "s", peer="one worker", peer_value=one_worker_s
    )


def _measure_status_latency(output_directory: Path, job_count: int) -> Iterator[Measurement]:
    from rclab_hw.sweep.page import create_app

    planned_jobs = []
    for point_index in range(-(-job_count // len(Stage))):
        parent, parameters = None, json.dumps({"p": point_index / job_count, "seed": point_index})
        for stage in Stage:
            planned_jobs.append(
                Job(f"{stage[0]}{point_index}", stage, parent, "dynamics", parameters, 0)
            )
            parent = planned_jobs[-1].key
    outcome = Outcome("worker", 0, 1, json.dumps({"source": "mock", "window": 35.0}))
    with open_database(output_directory, create=True) as database:
        queue = JobQueue(database, "plan", compute_directory_key(output_directory))
        queue.register_plan("Benchmark", "mock", planned_jobs)
        for stage in Stage:
            keys = queue.claim_jobs(stage, job_count // 4)
            queue.finish_jobs(dict.fromkeys(keys, outcome), max_attempts=1)
        client = create_app(output_directory).test_client()
        page_s = measure_wall_time_s(lambda: client.get("/"))
    status_s = measure_wall_time_s(
        lambda: _run_python("-m", "rclab_hw", "sweep", "status", output_directory)
    )
    yield Measurement(f"rclab sweep status, {job_count:,} jobs", status_s, "s", source="host")
    yield Measurement(f"Sweep page, {job_count:,} jobs", page_s, "s", source="host")


def _run_python(*arguments: object) -> None:
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, env=os.environ | _ONE_THREAD, check=True, capture_output=True)
