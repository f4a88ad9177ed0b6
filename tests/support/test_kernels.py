import multiprocessing
import os
import subprocess
import sys
import threading

import pytest

from rclab_hw.support import kernels
from rclab_hw.support.kernels import run_in_parallel

KERNEL_PROGRAM = """
import resource, sys
from rclab_hw.support.kernels import compile_kernel

@compile_kernel
def double_value(value):
    return 2 * value

@compile_kernel
def add_doubled(value):
    return value + double_value(value)

if sys.argv[1] == "full disk":
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
print(add_doubled(14))
"""


@pytest.fixture(autouse=True)
def _two_threads(monkeypatch):
    monkeypatch.setattr(kernels, "get_thread_count", lambda: 2)


def run_on_two_threads(work=lambda: None):
    barrier = threading.Barrier(2, timeout=100)
    run_in_parallel(lambda _: (barrier.wait(), work()), range(2))


def test_nested_parallel_calls_run_each_job_once():
    completed = []
    run_in_parallel(
        lambda i: run_in_parallel(lambda j: completed.append(20 * i + j), range(20)), range(20)
    )
    assert sorted(completed) == list(range(400))


def test_worker_thread_exception_propagates_to_caller():
    caller = threading.current_thread()
    with pytest.raises(ZeroDivisionError):
        run_on_two_threads(lambda: 1 / (threading.current_thread() is caller))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_process_creates_new_thread_pool():
    run_on_two_threads()
    child = multiprocessing.get_context("fork").Process(target=run_on_two_threads)
    child.start()
    child.join()
    assert child.exitcode == 0


@pytest.mark.parametrize("cache_state", ["writable", "no directory", "full disk"])
def test_kernel_runs_and_is_cached_if_possible(tmp_path, cache_state):
    (tmp_path / "program.py").write_text(KERNEL_PROGRAM)
    if cache_state == "no directory":  # Unlike permissions, a file also blocks root.
        (tmp_path / "__pycache__").touch()
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "__pycache__" / "user")}
    environment.pop("NUMBA_CACHE_DIR", None)
    command = [sys.executable, "program.py", cache_state]
    assert subprocess.check_output(command, cwd=tmp_path, env=environment) == b"42\n"
    assert any(tmp_path.rglob("*.nbc")) == (cache_state == "writable")
