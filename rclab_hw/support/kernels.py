"""Numba kernels, and the threads that run them.

Kernels release the GIL and share a thread pool. Numba's `parallel=True` is not used: its default
threading layer aborts when two threads call it, such as a recorder and a trainer.
"""

import os
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, cached_property, update_wrapper
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")

_NUMBA_IMPORT_S = 0.4
_spent_in_numpy_s = 0.0


class _Kernel:
    """A proxy for a numba function, which imports numba only on the first call."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        update_wrapper(self, function)

    def __call__(self, *arguments: Any) -> Any:
        return self._compiled(*arguments)

    @property
    def _numba_type_(self) -> Any:
        """The type that numba looks up when one kernel calls another."""
        return self._compiled._numba_type_

    @cached_property
    def _compiled(self) -> Any:
        import numba

        options = {"nogil": True, "error_model": "numpy", "forceinline": True}
        dispatcher = numba.njit(fastmath={"reassoc", "contract"}, **options)(self._function)
        with suppress(RuntimeError):  # No cache directory is writable.
            dispatcher.enable_caching()
        # Numba also raises if it cannot write a cache file, as on a full disk.
        dispatcher._cache.save_overload = _ignore_os_errors(dispatcher._cache.save_overload)
        return dispatcher


def _ignore_os_errors(function: Callable[..., object]) -> Callable[..., None]:
    def call_function(*arguments: object) -> None:
        with suppress(OSError):
            function(*arguments)

    return call_function


def compile_kernel(function: Function) -> Function:
    """Compile `function` on first use, and cache the machine code on disk if possible.

    Floating-point sums may be reassociated, which enables vectorization. Kernels are inlined into
    each other, which avoids reference counting of their array arguments.
    """
    return cast(Function, _Kernel(function))


def is_numpy_faster(numpy_s: float) -> bool:
    """Return whether a job of about `numpy_s` in NumPy finishes before numba would load.

    The time is cumulative, so many short jobs lose at most one numba import time in total.
    """
    global _spent_in_numpy_s
    _spent_in_numpy_s += numpy_s
    return "numba" not in sys.modules and _spent_in_numpy_s < _NUMBA_IMPORT_S


def get_thread_count() -> int:
    """Return the number of usable cores, or NUMBA_NUM_THREADS if it is set."""
    import numba

    return int(numba.config.NUMBA_NUM_THREADS)


def run_in_parallel(work: Callable[[Item], object], items: Iterable[Item]) -> None:
    """Call `work` on every item, on all cores.

    The calling thread takes part and never waits for a queued task, so calls may be nested.
    """
    jobs = list(items)
    pending_jobs = iter(jobs)

    def run_pending_jobs() -> None:
        try:
            for job in pending_jobs:
                work(job)
        except BaseException:
            jobs.clear()  # Stops the other threads from starting a job.
            raise

    worker_count = min(len(jobs), get_thread_count()) - 1 if len(jobs) > 1 else 0
    futures = [_get_thread_pool(os.getpid()).submit(run_pending_jobs) for _ in range(worker_count)]
    try:
        run_pending_jobs()
    finally:
        for future in futures:
            if not future.cancel():
                future.result()


@cache
def _get_thread_pool(pid: int) -> ThreadPoolExecutor:
    """Return a cached pool, since threads are slow to start. `pid` gives each fork its own."""
    return ThreadPoolExecutor(get_thread_count() - 1, "rclab-kernels")
