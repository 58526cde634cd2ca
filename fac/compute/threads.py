"""Running two jobs at once. A usual session's matrices are too small for one product to keep all cores busy."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Lock
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("pool", default=None)
_halving = Lock()


@contextmanager
def _halve_blas_threads() -> Iterator[None]:
    """Halve BLAS's threads. Their number is global, so only one thread at a time halves it, and later restores it."""
    with ExitStack() as undo:
        if _halving.acquire(blocking=False):
            undo.callback(_halving.release)
            threads = min((library["num_threads"] for library in _blas().info()), default=1)
            undo.enter_context(_blas().limit(limits=max(threads // 2, 1)))
        yield


@contextmanager
def split_threads() -> Iterator[None]:
    """Give each matrix product half of the threads, and let this thread's `parallel_map` run two jobs at once."""
    with _halve_blas_threads(), ThreadPoolExecutor(1) as pool:
        token = _pool.set(pool)
        try:
            yield
        finally:
            _pool.reset(token)


def parallel_map(function: Callable[[T], R], jobs: Sequence[T]) -> list[R]:
    """Apply a function to each job: two at a time within `split_threads`, and otherwise one by one."""
    pool = _pool.get()
    if pool is None or len(jobs) < 2:
        return [function(job) for job in jobs]
    # The other thread starts at the second job. This one does the first, and then takes over jobs from the end.
    futures = [pool.submit(function, job) for job in jobs[1:]]
    try:
        first = function(jobs[0])
        last: list[R] = []
        while futures and futures[-1].cancel():
            last.insert(0, function(jobs[len(futures)]))
            futures.pop()
        return [first, *(future.result() for future in futures), *last]
    finally:
        for future in futures:
            future.cancel()


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
