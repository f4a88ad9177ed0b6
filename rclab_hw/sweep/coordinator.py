"""Submits jobs from the job database to Dask, and stores their outcomes."""

import pickle
import shutil
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from time import monotonic, sleep, time
from typing import Any
from uuid import uuid4

from distributed import Client, KilledWorker

from rclab_hw.errors import OutputError, ToolError, UsageError
from rclab_hw.support.files import StrPath, create_atomically
from rclab_hw.support.progress import Progress, silent
from rclab_hw.sweep.cluster import (
    ContextPlugin,
    connect_cluster,
    get_worker_name,
    run_batch,
    validate_cluster,
)
from rclab_hw.sweep.control import read_summary
from rclab_hw.sweep.job_queue import JobQueue
from rclab_hw.sweep.jobs import Outcome, Stage
from rclab_hw.sweep.output_directory import compute_directory_key, open_database
from rclab_hw.sweep.plan import Plan

_HEARTBEAT_INTERVAL_S = 1.0
_POLL_INTERVAL_S = 0.2
_WORKER_RESTART_TIMEOUT_S = 120
_BATCHES_PER_SLOT = 3
_RESOURCE_PRIORITY = 10**9
"""Added to the Dask priority of jobs that need a resource."""
_MAX_BATCH_S, _MAX_BATCH_BYTES, _MAX_BATCH_SIZE = 1.5, 16 << 20, 128


def run_sweep(
    file: StrPath,
    out: StrPath,
    *,
    scheduler: str | None = None,
    workers: int | None = None,
    ledger: str | None = None,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Run the unfinished jobs of a sweep file, and return the job counts by status.

    Without a `scheduler` it starts processes, so a script needs `if __name__ == "__main__":`.
    """
    started_s, output_directory = monotonic(), Path(out)
    plan = Plan(file, progress)
    resources = plan.resources.values()
    validate_cluster(scheduler, workers, resources)
    for data_path in plan.context.paths.values():
        if output_directory.resolve().is_relative_to(data_path.resolve()):
            raise UsageError(
                f"{out} is inside the data directory {data_path}. Choose another output directory."
            )
    with open_database(output_directory, ledger, create=True) as database:
        queue = JobQueue(database, plan.key, compute_directory_key(output_directory))
        queue.register_plan(plan.file.name, plan.source, plan.jobs.values())
        success_count = 0
        if unfinished_count := queue.count_unfinished():
            required_bytes = plan.disk_bytes * unfinished_count // len(plan.jobs)
            _require_disk_space(output_directory, required_bytes)
            try:
                with connect_cluster(scheduler, workers, resources) as client:
                    success_count = Coordinator(plan, queue, client, output_directory).run(progress)
            finally:
                queue.unregister_coordinator()
        seconds = monotonic() - started_s
        return read_summary(database) | {"done_now": success_count, "seconds": seconds}


@dataclass
class _Batch:
    """Jobs of one stage, submitted as one task because each Dask task costs milliseconds."""

    task: str
    stage: Stage
    keys: list[str]
    input_bytes: int
    is_isolated: bool
    worker: str | None = None


class Coordinator:
    def __init__(self, plan: Plan, queue: JobQueue, client: Client, output_directory: Path) -> None:
        self._plan, self._queue, self._client = plan, queue, client
        self._output_directory = output_directory
        self._executor = client.get_executor(pure=False)
        self._resources = plan.resources
        self._batches: dict[Future[list[Outcome]], _Batch] = {}
        self._batch_sizes = dict.fromkeys(Stage, 1)
        self._slots: Counter[str | None] = Counter()
        self._suspect_keys: set[str] = set()
        """Unfinished jobs whose worker died. While there are any, the batch size is 1."""
        self._priorities = count(0, -1)
        """Decreasing priorities make Dask keep the plan's order, which minimizes reflashing."""
        self._success_count = 0
        self._last_worker_seen_s = monotonic()

    def run(self, progress: Progress) -> int:
        """Run until no job is open or running. Return the count that succeeded in this call."""
        plugin = ContextPlugin(self._plan.context, self._plan.files)
        self._client.register_plugin(plugin, name=self._queue.coordinator_id)
        try:
            next_heartbeat_s, job_count = 0.0, len(self._plan.jobs)
            while True:
                if monotonic() >= next_heartbeat_s or not self._batches:
                    self._send_heartbeat()
                    next_heartbeat_s = monotonic() + _HEARTBEAT_INTERVAL_S
                    unfinished_count = self._queue.count_unfinished()
                    progress(self._describe_activity(), job_count - unfinished_count, job_count)
                    if not (unfinished_count or self._batches):
                        return self._success_count
                self._submit_batches()
                if self._batches:
                    for future in wait(self._batches, _POLL_INTERVAL_S, FIRST_COMPLETED).done:
                        self._collect_batch(future, self._batches.pop(future))
                else:
                    self._queue.adopt_orphaned_jobs()
                    sleep(_POLL_INTERVAL_S)
        except OSError as error:
            raise ToolError(
                "The connection to the scheduler was lost. Restart it, and run the sweep again."
            ) from error
        finally:
            for future in self._batches:
                future.cancel()
            self._unregister_plugin(self._queue.coordinator_id)

    def _describe_activity(self) -> str:
        for resource in self._resources.values():
            if not self._slots[resource]:
                return "Waiting for a worker" + (f" with {resource}=1" if resource else "")
        return "Jobs"

    def _send_heartbeat(self) -> None:
        """Renew the lease, and refresh the state of workers and batches."""
        if self._client.status != "running":
            raise ConnectionError
        workers = self._client.scheduler_info(n_workers=-1)["workers"]
        worker_names = {
            address: get_worker_name(worker["name"], address) for address, worker in workers.items()
        }
        self._slots = Counter({None: sum(worker["nthreads"] for worker in workers.values())})
        for worker in workers.values():
            self._slots.update({name: int(amount) for name, amount in worker["resources"].items()})
        worker_reports = {
            worker_names[address]: {
                "threads": worker["nthreads"],
                "has": sorted(worker["resources"]),
            }
            for address, worker in workers.items()
        }
        for coordinator_id in self._queue.send_heartbeat(worker_reports):
            self._unregister_plugin(coordinator_id)

        if workers or self._client.cluster is None:
            self._last_worker_seen_s = monotonic()
        elif monotonic() - self._last_worker_seen_s > _WORKER_RESTART_TIMEOUT_S:
            raise ToolError("The local workers exited and did not restart. Run the sweep again.")
        self._suspect_keys = self._queue.filter_unfinished(self._suspect_keys)
        self._refresh_batches(worker_names)

    def _refresh_batches(self, worker_names: Mapping[str, str]) -> None:
        """Drop the batches whose jobs were cancelled, and store the worker of the others."""
        tasks_by_address = self._client.processing().items()
        task_workers = {
            task: worker_names.get(address) for address, tasks in tasks_by_address for task in tasks
        }
        submitted_keys = [key for batch in self._batches.values() for key in batch.keys]
        claimed_keys = self._queue.filter_claimed(submitted_keys)
        for future, batch in list(self._batches.items()):
            if claimed_keys.isdisjoint(batch.keys):
                future.cancel()
                del self._batches[future]
            elif (worker_name := task_workers.get(batch.task)) and worker_name != batch.worker:
                batch.worker = worker_name
                self._queue.set_worker(batch.keys, worker_name)

    def _submit_batches(self) -> None:
        """Submit later stages first, so that results arrive early and few runs stay on disk."""
        for stage, resource in reversed(self._resources.items()):
            in_flight_count = sum(
                self._resources[batch.stage] == resource for batch in self._batches.values()
            )
            queue_depth = 1 if self._suspect_keys else _BATCHES_PER_SLOT
            batch_size = 1 if self._suspect_keys else self._batch_sizes[stage]
            free_slot_count = queue_depth * self._slots[resource] - in_flight_count
            if free_slot_count > 0:
                keys = self._queue.claim_jobs(stage, free_slot_count * batch_size)
                for start in range(0, len(keys), batch_size):
                    self._submit_batch(stage, keys[start : start + batch_size])

    def _submit_batch(self, stage: Stage, keys: list[str]) -> None:
        parent_files = {key: self._read_parent_file(key) for key in keys}
        inputs = {key: file for key, file in parent_files.items() if file is not None}
        if not inputs:
            return
        pickled_batch = pickle.dumps([(self._plan.specs[key], inputs[key]) for key in inputs])
        task_key, is_isolated = f"{stage}-{uuid4().hex}", bool(self._suspect_keys)
        batch = _Batch(task_key, stage, list(inputs), len(pickled_batch), is_isolated)
        resource = self._resources[stage]
        future = self._executor.submit(
            run_batch, self._queue.coordinator_id, pickled_batch,
            key=batch.task, resources={resource: 1} if resource else None,
            priority=next(self._priorities) + bool(resource) * _RESOURCE_PRIORITY,
        )  # fmt: skip
        self._batches[future] = batch

    def _read_parent_file(self, key: str) -> bytes | None:
        if not (parent := self._plan.jobs[key].parent):
            return b""
        try:
            return (self._output_directory / self._plan.jobs[parent].name).read_bytes()
        except FileNotFoundError:
            self._queue.reset_job(parent)
            return None

    def _collect_batch(self, future: Future[list[Outcome]], batch: _Batch) -> None:
        error = None if future.cancelled() else future.exception()
        if future.cancelled() or (isinstance(error, KilledWorker) and not batch.is_isolated):
            self._suspect_keys.update(batch.keys if error else ())
            self._queue.release_jobs(batch.keys)
            return
        if error:
            text = f"{type(error).__name__}: {error}"
            if isinstance(error, KilledWorker):
                text = "The worker died on every attempt, possibly from running out of memory."
            outcomes = [Outcome(batch.worker or "", time(), time(), error=text)] * len(batch.keys)
        else:
            outcomes = future.result()
            self._adjust_batch_size(batch, outcomes)
        self._store_outcomes(dict(zip(batch.keys, outcomes, strict=True)))

    def _store_outcomes(self, outcomes: dict[str, Outcome]) -> None:
        """Write the files before the statuses, so that every successful job has its file."""
        successful_jobs = [self._plan.jobs[key] for key in self._queue.filter_claimed(outcomes)]
        successful_jobs = [job for job in successful_jobs if outcomes[job.key].error is None]
        for job in successful_jobs:
            if job.stage is not Stage.ANALYSIS:
                with create_atomically(
                    self._output_directory / job.name, force=True
                ) as temporary_path:
                    temporary_path.write_bytes(outcomes[job.key].file_contents)
        self._queue.finish_jobs(outcomes, self._plan.file.attempts)
        self._success_count += len(successful_jobs)
        if not self._plan.file.keep_runs:
            runs = {
                job.parent for job in successful_jobs if job.parent and job.stage is Stage.ANALYSIS
            }
            for run in self._queue.filter_fully_analyzed(runs):
                (self._output_directory / self._plan.jobs[run].name).unlink(missing_ok=True)

    def _adjust_batch_size(self, batch: _Batch, outcomes: list[Outcome]) -> None:
        seconds = sum(outcome.finished_s - outcome.started_s for outcome in outcomes)
        output_bytes = sum(len(outcome.file_contents) for outcome in outcomes)
        transferred_bytes = batch.input_bytes + output_bytes
        fraction_of_limit = max(seconds / _MAX_BATCH_S, transferred_bytes / _MAX_BATCH_BYTES)
        target_size = len(outcomes) / fraction_of_limit
        max_size = min(2 * self._batch_sizes[batch.stage], _MAX_BATCH_SIZE)
        self._batch_sizes[batch.stage] = max(1, min(int(target_size), max_size))

    def _unregister_plugin(self, coordinator_id: str) -> None:
        if self._client.status == "running":
            with suppress(ValueError, OSError):  # That coordinator may use another scheduler.
                self._client.unregister_worker_plugin(coordinator_id)


def _require_disk_space(output_directory: Path, required_bytes: int) -> None:
    free_bytes = shutil.disk_usage(output_directory).free
    if required_bytes > free_bytes:
        raise OutputError(
            f"The sweep needs about {required_bytes / 1e9:,.1f} GB, and {output_directory} has "
            f"{free_bytes / 1e9:,.1f} GB free. Use another disk, or set keep_runs = false."
        )
