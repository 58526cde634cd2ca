"""Sending each set of shared stages, and then each of its heads, to a process that runs it."""

import pickle
from collections import deque
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from fac.compute.dask_workers import DaskWorkers
from fac.compute.processes import Failure, attempt, run_jobs
from fac.core.errors import describe_error
from fac.experiments.trial import Plan, SharedStages, TrialResult, run_head, run_shared_stages
from fac.methods.protocols import Head
from fac.methods.user_parts.source import imported_own_modules

Pending = dict[str, list[Plan]]  # by the key of the stages that they share
Finished = Iterator[tuple[Plan, TrialResult | Failure]]


def run_on_this_machine(pending: Pending, device: str, jobs: int | None) -> Finished:
    heads_left = {key: len(plans) for key, plans in pending.items()}
    with TemporaryDirectory(prefix="fac-sweep-") as scratch:
        # A job for shared stages is tagged with their key, and one for a head with its plan.
        queue: deque[tuple[str | Plan, Callable[[], object]]] = deque(
            (key, partial(_save_shared, plans[0], device, Path(scratch, key))) for key, plans in pending.items()
        )
        for tag, result in run_jobs(queue, jobs):
            if isinstance(tag, Plan):
                yield tag, result
                heads_left[tag.shared_key] -= 1
                if not heads_left[tag.shared_key]:
                    Path(scratch, tag.shared_key).unlink()
            elif isinstance(result, Failure):
                yield from ((plan, result) for plan in pending[tag])
            else:
                # Heads go first, so that few shared stages lie on disk at a time.
                for plan in pending[tag]:
                    queue.appendleft((plan, partial(_run_saved, Path(scratch, tag), plan.method.head)))
    _load_shared.cache_clear()


def run_on_dask(pending: Pending, device: str, workers: DaskWorkers) -> Finished:
    import cloudpickle
    from distributed import KilledWorker

    # Dask's own pickling would only name the user's code, which a worker lacks or holds in an older version.
    for module in imported_own_modules():
        cloudpickle.register_pickle_by_value(module)
    trials = {}
    for plans in pending.values():
        shared = workers.submit(_attempt_pickled, cloudpickle.dumps(partial(run_shared_stages, plans[0], device)))
        for plan in plans:
            job = cloudpickle.dumps(partial(run_head, head=plan.method.head))
            trials[workers.submit(_attempt_pickled, job, shared)] = plan

    for future in workers.iter_completed(list(trials)):
        error = future.exception()
        if isinstance(error, KilledWorker):
            yield trials[future], Failure("it killed several workers, perhaps for lack of memory")
        else:
            yield trials[future], Failure(describe_error(error)) if error else future.result()


def _attempt_pickled(job: bytes, *inputs: SharedStages | Failure) -> object:
    for result in inputs:
        if isinstance(result, Failure):
            return result
    return attempt(partial(pickle.loads(job), *inputs))


# Shared stages pass between a sweep's own processes through a private folder. No store holds a pickle.
def _save_shared(plan: Plan, device: str, path: Path) -> None:
    with path.open("wb") as file:
        pickle.dump(run_shared_stages(plan, device), file, pickle.HIGHEST_PROTOCOL)


@lru_cache(1)
def _load_shared(path: Path) -> SharedStages:
    with path.open("rb") as file:
        return pickle.load(file)


def _run_saved(path: Path, head: Head) -> TrialResult:
    return run_head(_load_shared(path), head)
