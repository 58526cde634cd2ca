"""Running trials: each once, whichever sweep asks for it, and each shared stage once for all its heads."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from fac.compute.dask_workers import connected
from fac.compute.engines import choose_engine
from fac.compute.job_array import ArrayJob
from fac.compute.processes import Failure
from fac.core.errors import FacError
from fac.core.progress import Progress
from fac.evaluation.figures import leak_notes
from fac.evaluation.scoring import Matching
from fac.experiments.dispatch import on_cluster, on_this_machine
from fac.experiments.grid import Variant
from fac.experiments.streams import Stream, stored_stream
from fac.experiments.trial import Plan, TrialResult, plan_trial
from fac.sources.protocols import Protocol
from fac.store.root import Store

_MOST_JOBS = 1024


@dataclass(frozen=True)
class Work:
    trials: int
    computed: int  # the others were in the store, or the same as one of these
    stages: int  # computed for those
    failed: int


class TrialRunner:
    def __init__(
        self, store: Store, *, jobs: int | None, scheduler: str | None, device: str, fresh: bool, progress: Progress
    ) -> None:
        if jobs is not None and jobs not in range(1, _MOST_JOBS + 1):
            raise FacError(f"the number of jobs cannot be {jobs!r}; give 1 to {_MOST_JOBS}")
        store.require_features()
        if scheduler is not None and jobs is not None:
            raise FacError("a scheduler's workers each run a trial at a time; leave out --jobs")
        if scheduler is None and choose_engine(device).device != "cpu":
            jobs = jobs or 1  # they would share one card
        self._store = store if scheduler is None else Store(store.folder.absolute())
        self._jobs, self._scheduler, self._device = jobs, scheduler, device
        self._fresh, self._progress = fresh, progress
        self.stream = cache(self._stream)

    def run(
        self,
        variants: Sequence[tuple[Variant, Sequence[int]]],
        matching: Matching,
        *,
        probe: bool,
        shard: ArrayJob | None = None,
    ) -> tuple[list[dict[int, TrialResult | Failure]], Work]:
        """For each variant, what came of each of its seeds; with a ``shard``, of those that fall to it."""
        for variant, _ in variants:
            self.stream(variant.space, None)  # a store that cannot be scored is no one trial's fault
        plans: dict[str, Plan] = {}
        keys: list[Mapping[int, str | Failure]] = []
        for variant, seeds in variants:
            try:
                stream = self.stream(variant.space, variant.protocol)
                own = {seed: plan_trial(variant, seed, stream, probe=probe) for seed in seeds}
            except FacError as error:
                keys.append(dict.fromkeys(seeds, Failure(str(error))))
            else:
                key_of = {seed: plan.trial_key(matching) for seed, plan in own.items()}
                plans |= {key: own[seed] for seed, key in key_of.items()}
                keys.append(key_of)

        if shard:
            mine = set(shard.of(sorted({plan.stage_key() for plan in plans.values()})))
            plans = {key: plan for key, plan in plans.items() if plan.stage_key() in mine}
            keys = [{seed: key for seed, key in own.items() if key in plans} for own in keys]

        results: dict[str, TrialResult | Failure] = {}
        stages: dict[str, dict[str, Plan]] = {}
        for key, plan in plans.items():
            if not self._fresh and (saved := self._store.trial(key, TrialResult)):
                results[key] = saved
            else:
                stages.setdefault(plan.stage_key(), {})[key] = plan
        pending = len(plans) - len(results)
        with connected(self._scheduler) as workers, self._progress("Sweeping", pending, "trials") as advance:
            work = stages, self._store, matching, self._device
            jobs = 1 if pending == 1 and not self._jobs else self._jobs
            for key, result in on_cluster(*work, workers) if workers else on_this_machine(*work, jobs):
                if isinstance(result, TrialResult):
                    self._store.save_trial(key, result)
                results[key] = result
                advance(1)
        ends = [{seed: results[key] if isinstance(key, str) else key for seed, key in own.items()} for own in keys]
        failures = [end for own in ends for end in own.values() if isinstance(end, Failure)]
        if failures and len(failures) == sum(map(len, ends)):
            raise FacError(f"every trial failed; the first: {failures[0].reason}")
        return ends, Work(sum(map(len, ends)), pending, len(stages), len(failures))

    def cautions(self, spaces: Iterable[str | None]) -> list[str]:
        streams = [self.stream(space, None) for space in dict.fromkeys(spaces)]
        return [note for stream in streams for note in leak_notes(stream.space, stream.sessions[0])]

    def _stream(self, space: str | None, protocol: str | None) -> Stream:
        if protocol is None:
            return stored_stream(self._store.existing_space(space))
        return self.stream(space, None).cut(Protocol.parse(protocol))
