"""Limits BLAS to one thread where more threads are slower."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread. Its threads spin-wait, which slows a fit 20 times under load."""
    with _find_blas_libraries(with_scipy="scipy.linalg" in sys.modules).limit(limits=1):
        yield


@cache
def _find_blas_libraries(with_scipy: bool) -> ThreadpoolController:
    """Scan the loaded libraries. This is slow, so it is repeated only after SciPy adds its BLAS."""
    return ThreadpoolController().select(user_api="blas")
