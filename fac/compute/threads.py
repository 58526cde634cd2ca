"""A usual session's matrices are too small to keep all cores busy, so two jobs with half of them each end sooner."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_pair: ContextVar[ThreadPoolExecutor | None] = ContextVar("pair", default=None)


@contextmanager
def in_halves() -> Iterator[None]:
    """Within it, a matrix product takes half of the threads, and this thread's `side_by_side` runs two jobs at once."""
    half = max(min((own["num_threads"] for own in _blas().info()), default=1) // 2, 1)
    with _blas().limit(limits=half), ThreadPoolExecutor(2) as pool:
        token = _pair.set(pool)
        try:
            yield
        finally:
            _pair.reset(token)


def side_by_side(function: Callable[[T], R], parts: Sequence[T]) -> list[R]:
    return list((pool.map if (pool := _pair.get()) and len(parts) > 1 else map)(function, parts))


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
