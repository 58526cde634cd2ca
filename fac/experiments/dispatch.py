"""Getting each shared stage, and then each of its heads, to a process that runs it."""

import pickle
from collections import deque
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from fac.compute.dask_workers import DaskWorkers
from fac.compute.processes import Failure, attempt, run_jobs
from fac.core.errors import where_and_what
from fac.evaluation.scoring import Matching
from fac.experiments.trial import Plan, Stage, TrialResult, run_head, run_stage
from fac.methods.presets import Method
from fac.store.root import Store

Stages = dict[str, dict[str, Plan]]  # by the stage's key, then the trial's
Ends = Iterator[tuple[str, TrialResult | Failure]]


def on_this_machine(stages: Stages, store: Store, matching: Matching, device: str, jobs: int | None) -> Ends:
    left = {stage: len(plans) for stage, plans in stages.items()}
    with TemporaryDirectory(prefix="fac-sweep-") as scratch:
        queue: deque[tuple[tuple[str, str | None], Callable[[], object]]] = deque(
            ((stage, None), partial(_save_stage, next(iter(plans.values())), store, device, Path(scratch, stage)))
            for stage, plans in stages.items()
        )
        for (stage, key), result in run_jobs(queue, jobs):
            plans, path = stages[stage], Path(scratch, stage)
            if key:
                yield key, result
                left[stage] -= 1
                if not left[stage]:
                    path.unlink()
            elif isinstance(result, Failure):
                yield from ((key, result) for key in plans)
            else:
                # Heads go first, so that few stages lie on disk at a time.
                queue.extendleft(
                    ((stage, key), partial(_finish, path, plan.method, plan.seed, matching, device))
                    for key, plan in plans.items()
                )
    _load_stage.cache_clear()


def on_cluster(stages: Stages, store: Store, matching: Matching, device: str, workers: DaskWorkers) -> Ends:
    import cloudpickle
    from distributed import KilledWorker

    def sent(function: Callable[..., object], **arguments: object) -> bytes:
        """Dask's own pickling would name a plugin's classes, which no worker can import."""
        return cloudpickle.dumps(partial(function, device=device, **arguments))

    trials = {}
    for plans in stages.values():
        stage = workers.submit(_attempt_sent, sent(run_stage, plan=next(iter(plans.values())), store=store))
        for key, plan in plans.items():
            head = sent(run_head, method=plan.method, seed=plan.seed, matching=matching)
            trials[workers.submit(_attempt_sent, head, stage)] = key
    for future in workers.as_they_end(list(trials)):
        if isinstance(error := future.exception(), KilledWorker):
            yield trials[future], Failure("it killed several workers, perhaps for lack of memory")
        else:
            yield trials[future], Failure(where_and_what(error)) if error else future.result()


def _attempt_sent(job: bytes, *earlier: Stage | Failure) -> object:
    failures = (result for result in earlier if isinstance(result, Failure))
    return next(failures, None) or attempt(partial(pickle.loads(job), *earlier))


# A stage passes between a sweep's own processes through a private folder. No store holds a pickle.
def _save_stage(plan: Plan, store: Store, device: str, path: Path) -> None:
    with path.open("wb") as file:
        pickle.dump(run_stage(plan, store, device), file, pickle.HIGHEST_PROTOCOL)


@lru_cache(1)
def _load_stage(path: Path) -> Stage:
    with path.open("rb") as file:
        return pickle.load(file)


def _finish(path: Path, method: Method, seed: int, matching: Matching, device: str) -> TrialResult:
    return run_head(_load_stage(path), method, seed, matching, device)
