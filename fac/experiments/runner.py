"""Running trials: each once, whichever sweep asks for it, and the stages before a head once for all heads."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from fac.compute.dask_workers import connect
from fac.compute.engines import choose_engine
from fac.compute.job_array import ArrayJob
from fac.compute.processes import Failure
from fac.core.errors import FacError
from fac.core.progress import Progress
from fac.evaluation.scoring import Matching
from fac.experiments.dispatch import Pending, run_on_dask, run_on_this_machine
from fac.experiments.grid import PlannedRow, Repeat
from fac.experiments.rows import VariantRow, summarise_trials
from fac.experiments.streams import Stream, read_stream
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
        self, *, jobs: int | None, scheduler: str | None, device: str, fresh: bool, progress: Progress
    ) -> None:
        if jobs is not None and jobs not in range(_MOST_JOBS + 1):
            raise FacError(f"the number of jobs cannot be {jobs!r}; give 0 to {_MOST_JOBS}")
        if scheduler is not None and jobs is not None:
            raise FacError("a scheduler's workers each run a trial at a time; leave out --jobs")
        if scheduler is None and choose_engine(device).device != "cpu" and jobs is None:
            jobs = 1  # more would share one card
        self._jobs, self._scheduler, self._device = jobs, scheduler, device
        self._fresh, self._progress = fresh, progress
        self._streams = cache(self._read_or_cut)

    def read_stored(self, store: Store, space: str | None) -> Stream:
        """Read a space's own sessions."""
        return self._streams(store.folder, space, None, None)

    def run(
        self, rows: Sequence[PlannedRow], matching: Matching, *, probe: bool, shard: ArrayJob | None = None
    ) -> tuple[list[VariantRow], Work]:
        """Run the rows' trials, or only those that fall to a ``shard``, and summarise each row."""
        row_plans = [self._plan(row, matching, probe=probe) for row in rows]
        plans = {plan.key: plan for of_row in row_plans for plan in of_row.values() if isinstance(plan, Plan)}
        if shard:
            share = set(shard.take_share(sorted({plan.shared_key for plan in plans.values()})))
            plans = {key: plan for key, plan in plans.items() if plan.shared_key in share}
            row_plans = [
                {repeat: plan for repeat, plan in of_row.items() if isinstance(plan, Plan) and plan.key in plans}
                for of_row in row_plans
            ]

        results: dict[str, TrialResult | Failure] = {}
        pending: Pending = {}
        for key, plan in plans.items():
            if not self._fresh and (saved := plan.stream.store.trial(key, TrialResult)):
                results[key] = saved
            else:
                pending.setdefault(plan.shared_key, []).append(plan)
        computed = self._compute(pending)
        results |= computed

        summaries = [summarise_trials(row, of_row, results) for row, of_row in zip(rows, row_plans, strict=True)]
        trials = [trial for row in summaries for trial in row.trials]
        errors = [trial.error for trial in trials if trial.error]
        if errors and len(errors) == len(trials):
            raise FacError(f"every trial failed; the first: {errors[0]}")
        return summaries, Work(len(trials), len(computed), len(pending), len(errors))

    def describe_leakage(self, rows: Sequence[PlannedRow]) -> list[str]:
        notes = []
        for row in rows:
            on_data = f"on {row.data}, " if row.data else ""
            notes += [on_data + note for note in self.read_stored(row.store, row.variant.space).notes]
        return list(dict.fromkeys(notes))

    def _plan(self, row: PlannedRow, matching: Matching, *, probe: bool) -> dict[Repeat, Plan | Failure]:
        def stream(class_order: int | None) -> Stream:
            return self._streams(row.store.folder, row.variant.space, row.variant.protocol, class_order)

        # A store that cannot be scored, or not in that class order, ends the sweep. Any other error fails one row.
        self.read_stored(row.store, row.variant.space)
        for repeat in row.repeats:
            if repeat.class_order is not None:
                stream(repeat.class_order)
        try:
            return {
                repeat: plan_trial(row.variant, repeat.seed, stream(repeat.class_order), matching, probe=probe)
                for repeat in row.repeats
            }
        except FacError as error:
            return dict.fromkeys(row.repeats, Failure(str(error)))

    def _compute(self, pending: Pending) -> dict[str, TrialResult | Failure]:
        """Each trial is saved as it ends, so that an interrupted sweep goes on from there."""
        count = sum(map(len, pending.values()))
        results = {}
        with connect(self._scheduler) as workers, self._progress("Sweeping", count, "trials") as advance:
            if workers:
                finished = run_on_dask(pending, self._device, workers)
            else:
                jobs = 0 if count == 1 and self._jobs is None else self._jobs
                finished = run_on_this_machine(pending, self._device, jobs)
            for plan, result in finished:
                if isinstance(result, TrialResult):
                    plan.stream.store.save_trial(plan.key, result)
                results[plan.key] = result
                advance(1)
        return results

    def _read_or_cut(self, folder: Path, space: str | None, protocol: str | None, class_order: int | None) -> Stream:
        if protocol is None and class_order is None:
            store = Store(folder if self._scheduler is None else folder.absolute())
            return read_stream(store, store.existing_space(space))
        stored = self._streams(folder, space, None, None)
        return stored.cut(SplitProtocol.parse(protocol) if protocol else None, class_order)
