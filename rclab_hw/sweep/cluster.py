"""Starts a local Dask cluster or connects to the user's, and distributes data to its workers."""

import logging
import os
import pickle
import platform
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from ipaddress import ip_address
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import dask.config
from dask.system import CPU_COUNT
from distributed import Client, Nanny, Scheduler, SpecCluster, Worker, WorkerPlugin, get_worker
from distributed.security import Security

from rclab_hw.boards import BOARDS
from rclab_hw.errors import ToolError, UsageError
from rclab_hw.support.wording import option
from rclab_hw.sweep.job_specs import JobContext, run_jobs
from rclab_hw.sweep.jobs import Outcome

MAX_LOCAL_WORKERS = 256
_LOOPBACK = "127.0.0.1"
_WORKER_PRELOAD = """
import signal, sys
sys.stdout = sys.stderr  # Stdout is for the report.
signal.signal(signal.SIGINT, lambda *_: None)  # The coordinator handles Ctrl-C.
"""
_CLIENT_SETTINGS = {"distributed.admin.large-graph-warning-threshold": "1 TB"}
_LOCAL_SETTINGS = {
    # Dask opens an HTTP port even with no dashboard. These settings remove all its routes.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.scheduler.allowed-failures": 1,
    # A worker that dies twice, more than this timeout apart, is not restarted.
    "distributed.deploy.lost-worker-timeout": "10000h",
    # Dask's self-monitoring would use a few percent of the CPU time.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


class ContextPlugin(WorkerPlugin):
    """Copies a sweep's data and functions to every worker, including those that join later."""

    def __init__(self, context: JobContext, files: Mapping[str, bytes]) -> None:
        self._functions, self._data_names = dict(context.functions), list(context.paths)
        self._files = files

    def setup(self, worker: Worker) -> None:
        self._directory = Path(worker.local_directory) / f"rclab-{id(self):x}"
        for name, data in self._files.items():
            path = self._directory / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        self._files = {}
        paths = {name: self._directory / name for name in self._data_names}
        self.context = JobContext(self._functions, paths)

    def teardown(self, worker: Worker) -> None:
        shutil.rmtree(self._directory, ignore_errors=True)


def run_batch(plugin_name: str, pickled_batch: bytes) -> list[Outcome]:
    """Run a batch as a Dask task. It is pickled so that the scheduler does not traverse it."""
    worker = get_worker()
    plugin = worker.plugins[plugin_name]
    assert isinstance(plugin, ContextPlugin)
    worker_name = get_worker_name(worker.name, worker.address)
    return run_jobs(pickle.loads(pickled_batch), plugin.context, worker_name)


def get_worker_name(name: object, address: str) -> str:
    return str(name or address)


def require_secure_address(address: str) -> None:
    """Require loopback or TLS: any client of a scheduler can run code on the cluster."""
    try:
        parts = urlsplit(address if "://" in address else f"tcp://{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not (host and port) or "@" in address or parts.scheme not in ("tcp", "tls"):
        raise UsageError("The scheduler address must be tcp://127.0.0.1:PORT or tls://HOST:PORT.")
    try:
        is_local = ip_address(host).is_loopback
    except ValueError:
        is_local = host == "localhost"
    if parts.scheme != "tls" and not is_local:
        raise UsageError(
            f"{address} is remote and has no TLS, so anyone on the network could run "
            "code on both hosts. Use tls:// (see docs/sweeps.md) or an SSH tunnel."
        )


@contextmanager
def connect_cluster(
    scheduler: str | None, worker_count: int | None, resources: Collection[str | None]
) -> Iterator[Client]:
    """Connect to `scheduler`, or start `worker_count` processes. The first has `resources`."""
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_CLIENT_SETTINGS))
        cluster = scheduler or _start_local_cluster(stack, worker_count or CPU_COUNT, resources)
        try:
            client = Client(cluster, set_as_default=False, timeout=10)
        except (OSError, TypeError, RuntimeError) as error:
            reason = str(error).partition("\n")[0][:200]
            raise ToolError(f"Cannot connect to the scheduler at {scheduler}: {reason}") from None
        with client:
            yield client


def validate_cluster(
    scheduler: str | None, worker_count: int | None, resources: Collection[str | None]
) -> None:
    """Reject a cluster that cannot run the sweep, before any file is written."""
    if scheduler:
        if worker_count is not None:
            raise UsageError(
                f"{option('workers')} applies only to a local cluster. With {option('scheduler')}, "
                "omit it and start the workers manually."
            )
        require_secure_address(scheduler)
        if scheduler.startswith("tls:") and not dask.config.get("distributed.comm.tls.ca-file"):
            raise UsageError(
                "tls:// requires certificates, but Dask's distributed.comm.tls.ca-file is not "
                "set. See docs/sweeps.md."
            )
    elif worker_count is not None and not 1 <= worker_count <= MAX_LOCAL_WORKERS:
        raise UsageError(
            f"{option('workers')} must be from 1 to {MAX_LOCAL_WORKERS}, not {worker_count}."
        )
    elif set(resources) - {None, "board"}:
        for toolchain in (board.create_toolchain() for board in BOARDS.values()):
            compilers = [
                program for program in toolchain.list_programs() if program.role != "programmer"
            ]
            missing_compilers = [program for program in compilers if not program.path]
            if toolchain.name in resources and missing_compilers:
                raise ToolError(
                    f"The sweep has a [build] table. {missing_compilers[0].missing_hint} "
                    f"Or use {option('scheduler')} with a worker that can build."
                )


def _start_local_cluster(
    stack: ExitStack, worker_count: int, resources: Collection[str | None]
) -> SpecCluster:
    temporary_directory = stack.enter_context(
        TemporaryDirectory(prefix="rclab-", ignore_cleanup_errors=True)
    )
    stack.enter_context(
        dask.config.set(_LOCAL_SETTINGS | {"temporary-directory": temporary_directory})
    )
    # Dask sets its workers' thread limits in this process's environment, and does not restore it.
    stack.enter_context(patch.dict(os.environ))
    thread_count = os.environ.get("NUMBA_NUM_THREADS", "1")  # There is one worker per core.
    # Every local user can connect to loopback. The TLS key is sent to the workers over pipes.
    security = Security.temporary()
    network_options: dict[str, Any] = {
        "host": _LOOPBACK,
        "protocol": "tls://",
        "security": security,
    }
    network_options |= {"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"}
    options = network_options | {"nthreads": 1, "memory_limit": 0, "silence_logs": logging.CRITICAL}
    options["env"] = {"NUMBA_NUM_THREADS": thread_count}
    options["preload"] = [_WORKER_PRELOAD]
    worker_resources = {resource: 1 for resource in resources if resource}
    specifications = {
        f"{platform.node()}-{index}": {
            "cls": Nanny,
            "options": options | {"resources": {} if index else worker_resources},
        }
        for index in range(worker_count)
    }
    scheduler = {"cls": Scheduler, "options": network_options | {"port": 0}}
    cluster = SpecCluster(
        specifications, scheduler, security=security, silence_logs=logging.CRITICAL
    )
    stack.enter_context(cluster)
    return cluster
