from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fac.core.errors import FacError
from fac.core.progress import Progress, silent
from fac.core.text import session_notes
from fac.core.types import TEST, StrPath, checked_session
from fac.runs.assignments import Assignments
from fac.runs.execution import run_steps
from fac.runs.history import History
from fac.runs.plan import ClassCounts, Request, explain_difference, first_difference, name_for, plan_steps
from fac.store.root import DEFAULT_STORE, Store
from fac.store.runs import Run, Step
from fac.store.spaces import Space


@dataclass(frozen=True)
class Category:
    id: int
    name: str
    images: int  # in the session at hand


@dataclass(frozen=True)
class Finding:
    session: int
    images: int
    labelled: int
    doubtful: int
    unfamiliar: int
    waiting: int  # images so far in provisional classes of 4 or more, which are not yet announced
    in_earlier_categories: int
    new_categories: list[Category]
    k: int | None  # as it was given
    computed: bool  # False where the result was already in the store


@dataclass(frozen=True)
class Discovery:
    run: str
    space: str
    method: str
    categories: int
    sessions: list[Finding]
    notes: list[str]


def discover(
    session: int | None = None,
    *,
    store: StrPath = DEFAULT_STORE,
    space: str | None = None,
    run: str | None = None,
    method: str | None = None,
    k: ClassCounts | None = None,
    novel_only: bool | None = None,
    supervised: bool | None = None,
    seed: int | None = None,
    settings: Mapping[str, object] | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> Discovery:
    """Run whichever of sessions 0 to ``session`` (by default the newest) are not done, and make that run current.

    ``k`` is the number of new classes in every session, or in each from session 1, and is estimated
    where absent; ``"true"`` counts the true classes. ``supervised`` takes those as labels, for an upper
    bound. Other arguments left out are inherited from the run. One that differs from what a finished
    session used starts a new run, as changed images do; ``notes`` then says so.
    """
    home = Store(store)
    home.require_features()
    with home.writing():
        name = run or home.current_run
        base = home.run(name) if name else None
        features = home.existing_space(space or (base.space if base else None))
        finished = base.steps if base and base.space == features.name else ()
        request = Request(method, seed, novel_only, settings or {}, k, supervised)
        log = home.reviews.read()
        steps = plan_steps(request, features, finished, _last_session(session, features, finished), log)

        notes = []
        differs = first_difference(steps, finished)
        if name is None or differs is not None or (base and not finished):
            earlier, name = name, name_for(Run(features.name, tuple(steps)), home.runs(), run)
            if base:
                cause = (
                    f"it is on the space {base.space}"
                    if differs is None
                    else explain_difference(differs, steps, finished)
                )
                started = "went back to the run" if home.run(name) else "started a new run,"
                notes.append(f"{started} {name}, and kept {earlier} as it is: {cause}")
        missing = [session for session, step in enumerate(steps) if step not in home.results]
        history = History(home, features, log)
        with progress("Discovering", len(missing), "sessions") as advance:

            def ended(done: int) -> None:
                _extend(home, name, Run(features.name, tuple(steps[: done + 1])))
                advance(1)

            run_steps(home, features, history, steps, missing, ended, device, progress)
        _extend(home, name, Run(features.name, tuple(steps)))
        home.make_current(name)
    whole = home.existing_run(name)[1].steps
    history.reach(whole, len(whole))
    notes += session_notes([home.results.notes(step) for step in steps]) + history.notes()
    findings = [
        _finding(home, steps[: number + 1], history.assignments, number in missing) for number in range(len(steps))
    ]
    return Discovery(
        name, features.name, steps[-1].method, sum(len(finding.new_categories) for finding in findings), findings, notes
    )


def _last_session(session: int | None, space: Space, finished: Sequence[Step]) -> int:
    if session is None:
        return max([0, len(finished) - 1, *(table.key for table in space.sessions() if isinstance(table.key, int))])
    if (key := checked_session(session)) == TEST:
        raise FacError("the test set is never learnt from; give a session's number")
    return int(key)


def _extend(store: Store, name: str, run: Run) -> None:
    if len(run.steps) >= len(saved.steps if (saved := store.run(name)) else ()):
        store.save_run(name, run)


def _finding(store: Store, steps: Sequence[Step], assignments: Assignments, computed: bool) -> Finding:
    session = len(steps) - 1
    assignment = assignments.select(session)
    sizes = np.bincount(assignment.categories, minlength=assignments.issued).tolist()
    born = [
        Category(new, assignments.name(new), sizes[new])
        for new in assignments.labels
        if assignments.born[new] == session
    ]
    return Finding(
        session,
        images=len(assignment.categories),
        labelled=int((assignment.status == "labelled").sum()),
        doubtful=int((assignment.status == "doubtful").sum()),
        unfamiliar=int((assignment.status == "unfamiliar").sum()),
        waiting=waiting_images(store, steps),
        in_earlier_categories=len(assignment.categories) - sum(category.images for category in born),
        new_categories=born,
        k=steps[-1].k,
        computed=computed,
    )


def waiting_images(store: Store, steps: Sequence[Step]) -> int:
    # Pairs form by chance in most sessions, and are not worth a mention.
    return sum(int(counts[counts >= 4].sum()) for counts in store.results.state(steps, "splitter.counts").values())
