"""Running jobs in other processes, so that a job that fails, or kills its process, affects no other job."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass
from typing import Any, TypeVar

from fac.core.errors import FacError, describe_error

T = TypeVar("T")

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
# So that workers do not outlive a sweep that was killed.
_IDLE_SECONDS = 120


@dataclass(frozen=True)
class Failure:
    reason: str


def run_jobs(queue: deque[tuple[T, Callable[[], Any]]], workers: int | None) -> Iterator[tuple[T, Any]]:
    """Yield each job's tag with its result or `Failure`, as it ends. The caller may add to the queue meanwhile.

    By default there is a worker for each core. With 0 the jobs run in this process.
    """
    from loky import ProcessPoolExecutor, cpu_count

    if workers is None:
        workers = cpu_count()
    if not workers:
        while queue:
            tag, job = queue.popleft()
            yield tag, attempt(job)
        return

    # One process to an executor: when a process dies, its executor fails every job that it holds.
    variables = dict.fromkeys(_THREAD_VARIABLES, str(max(cpu_count() // workers, 1)))
    variables["LOKY_MAX_MEMORY_LEAK_SIZE"] = "1e15"  # loky would take importing torch for a leak, and restart
    idle: list[ProcessPoolExecutor] = []
    running: dict[Future[Any], tuple[T, ProcessPoolExecutor]] = {}
    try:
        while queue or running:
            while queue and len(running) < workers:
                tag, job = queue.popleft()
                executor = idle.pop() if idle else ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, env=variables)
                running[executor.submit(attempt, job)] = tag, executor
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                tag, executor = running.pop(future)
                error = future.exception()
                if isinstance(error, BrokenExecutor):
                    yield tag, Failure("its process died, perhaps for lack of memory; try fewer --jobs")
                else:
                    idle.append(executor)
                    yield tag, Failure(describe_error(error)) if error else future.result()
    finally:
        for executor in [*idle, *(executor for _, executor in running.values())]:
            executor.shutdown(kill_workers=True)


def attempt(job: Callable[[], T]) -> T | Failure:
    """Run a job, and return a `Failure` instead of raising an exception."""
    try:
        return job()
    except FacError as error:
        return Failure(str(error))
    except Exception as error:  # whatever went wrong with this job, the others are to go on
        return Failure(describe_error(error))
