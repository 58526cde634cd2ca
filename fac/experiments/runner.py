"""Running trials: each once, whichever sweep asks for it, and the stages before a head once for all heads."""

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
from fac.experiments.dispatch import Pending, on_dask, on_this_machine
from fac.experiments.grid import Variant
from fac.experiments.streams import Stream, stored_stream
from fac.experiments.trial import Plan, TrialResult, plan_trial
from fac.sources.protocols import SplitProtocol
from fac.store.root import Store

_MOST_JOBS = 1024


@dataclass(frozen=True)
class Work:
    trials: int
    computed: int  # the others were in the store, or the same as one of these
    stages: int  # how often the stages before the head were run for those
    failed: int


class TrialRunner:
    def __init__(
        self, store: Store, *, jobs: int | None, scheduler: str | None, device: str, fresh: bool, progress: Progress
    ) -> None:
        if jobs is not None and jobs not in range(_MOST_JOBS + 1):
            raise FacError(f"the number of jobs cannot be {jobs!r}; give 0 to {_MOST_JOBS}")
        store.require_features()
        if scheduler is not None and jobs is not None:
            raise FacError("a scheduler's workers each run a trial at a time; leave out --jobs")
        if scheduler is None and choose_engine(device).device != "cpu":
            jobs = 1 if jobs is None else jobs  # they would share one card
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
        plans, keys = self._plan(variants, matching, probe=probe)
        if shard:
            its_share = set(shard.of(sorted({plan.shared_key() for plan in plans.values()})))
            plans = {key: plan for key, plan in plans.items() if plan.shared_key() in its_share}
            keys = [{seed: key for seed, key in by_seed.items() if key in plans} for by_seed in keys]

        results: dict[str, TrialResult | Failure] = {}
        pending: Pending = {}
        for key, plan in plans.items():
            if not self._fresh and (saved := self._store.trial(key, TrialResult)):
                results[key] = saved
            else:
                pending.setdefault(plan.shared_key(), {})[key] = plan
        computed = self._compute(pending, matching)
        results |= computed

        by_variant = [
            {seed: results[key] if isinstance(key, str) else key for seed, key in by_seed.items()} for by_seed in keys
        ]
        trials = [result for by_seed in by_variant for result in by_seed.values()]
        failures = [result for result in trials if isinstance(result, Failure)]
        if failures and len(failures) == len(trials):
            raise FacError(f"every trial failed; the first: {failures[0].reason}")
        return by_variant, Work(len(trials), len(computed), len(pending), len(failures))

    def cautions(self, spaces: Iterable[str | None]) -> list[str]:
        streams = [self.stream(space, None) for space in dict.fromkeys(spaces)]
        return [note for stream in streams for note in leak_notes(stream.space, stream.sessions[0])]

    def _plan(
        self, variants: Sequence[tuple[Variant, Sequence[int]]], matching: Matching, *, probe: bool
    ) -> tuple[dict[str, Plan], list[Mapping[int, str | Failure]]]:
        """Each distinct trial by its key; and for each variant and seed, that key or why there is none."""
        plans: dict[str, Plan] = {}
        keys: list[Mapping[int, str | Failure]] = []
        for variant, seeds in variants:
            try:
                stream = self.stream(variant.space, variant.protocol)
                plan_of = {seed: plan_trial(variant, seed, stream, probe=probe) for seed in seeds}
            except FacError as error:
                keys.append(dict.fromkeys(seeds, Failure(str(error))))
            else:
                key_of = {seed: plan.trial_key(matching) for seed, plan in plan_of.items()}
                plans |= {key: plan_of[seed] for seed, key in key_of.items()}
                keys.append(key_of)
        return plans, keys

    def _compute(self, pending: Pending, matching: Matching) -> dict[str, TrialResult | Failure]:
        """Each trial is saved as it ends, so that an interrupted sweep goes on from there."""
        count = sum(map(len, pending.values()))
        results = {}
        with connected(self._scheduler) as workers, self._progress("Sweeping", count, "trials") as advance:
            if workers:
                finished = on_dask(pending, self._store, matching, self._device, workers)
            else:
                jobs = 0 if count == 1 and self._jobs is None else self._jobs
                finished = on_this_machine(pending, self._store, matching, self._device, jobs)
            for key, result in finished:
                if isinstance(result, TrialResult):
                    self._store.save_trial(key, result)
                results[key] = result
                advance(1)
        return results

    def _stream(self, space: str | None, protocol: str | None) -> Stream:
        if protocol is None:
            return stored_stream(self._store.existing_space(space))
        return self.stream(space, None).cut(SplitProtocol.parse(protocol))
