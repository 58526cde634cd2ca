"""``fac discover``: bring a run up to a session, and say what each one found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from fac.core.errors import FacError
from fac.core.progress import Progress, silent
from fac.core.text import session_notes
from fac.core.types import TEST, StrPath, checked_session
from fac.runs.assignments import Assignments
from fac.runs.execution import compute_sessions
from fac.runs.history import History
from fac.runs.plan import ClassCounts, Request, choose_run, plan_steps
from fac.runs.revisions import images_moved, revisions
from fac.store.root import DEFAULT_STORE, Store
from fac.store.runs import Run, Step
from fac.store.spaces import Space

_WORTH_A_MENTION = 4  # images in a rare class; pairs form by chance in most sessions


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
    waiting: int  # images so far in rare classes of 4 or more, which are not yet announced
    in_earlier_categories: int
    new_categories: list[Category]
    k: int | None  # as it was given
    computed: bool  # False where the result was already in the store
    moved: int = 0  # images of earlier sessions to which it gave another category
    revisions: list[str] = field(default_factory=list)  # what it changed in earlier sessions, in words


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
    request = Request(method, seed, novel_only, settings or {}, k, supervised)
    return _discover(Store(store), request, session, space, run, device, progress)


def _discover(
    store: Store,
    request: Request,
    session: int | None,
    space_name: str | None,
    run_name: str | None,
    device: str,
    progress: Progress,
) -> Discovery:
    store.require_features()
    with store.writing():
        base_name = run_name or store.current_run
        base = store.run(base_name) if base_name else None
        space = store.existing_space(space_name or (base.space if base else None))
        finished = base.steps if base and base.space == space.name else ()
        log = store.reviews.read()
        steps = plan_steps(request, space, finished, _last_session(session, space, finished), log)
        planned = Run(space.name, tuple(steps))
        name, notes = choose_run(planned, base_name, base, store.runs, run_name)

        missing = [number for number, step in enumerate(steps) if step not in store.results]
        history = History(store, space, log)
        with progress("Discovering", len(missing), "sessions") as advance:

            def ended(number: int) -> None:
                _extend(store, name, Run(space.name, planned.steps[: number + 1]))
                advance(1)

            compute_sessions(store, space, history, steps, missing, ended, device, progress)
        _extend(store, name, planned)
        store.make_current(name)

    _, whole = store.existing_run(name)
    history.reach(whole.steps, len(whole.steps))
    notes += session_notes([store.results.notes(step) for step in steps]) + history.notes()
    findings = [
        _finding(store, steps[: number + 1], history.assignments, computed=number in missing)
        for number in range(len(steps))
    ]
    categories = sum(len(finding.new_categories) for finding in findings)
    return Discovery(name, space.name, steps[-1].method, categories, findings, notes)


def _last_session(session: int | None, space: Space, finished: Sequence[Step]) -> int:
    if session is None:
        stored = [table.key for table in space.sessions() if isinstance(table.key, int)]
        return max(0, len(finished) - 1, *stored)
    key = checked_session(session)
    if key == TEST:
        raise FacError("the test set is never learnt from; give a session's number")
    return int(key)


def _extend(store: Store, name: str, run: Run) -> None:
    """Save the run, unless it has already gone further."""
    saved = store.run(name)
    if saved is None or len(run.steps) >= len(saved.steps):
        store.save_run(name, run)


def _finding(store: Store, steps: Sequence[Step], assignments: Assignments, *, computed: bool) -> Finding:
    """Of the last of ``steps``."""
    session = len(steps) - 1
    assigned = assignments.select(session)
    sizes = np.bincount(assigned.categories, minlength=assignments.issued).tolist()
    born = [
        Category(category, assignments.name(category), sizes[category])
        for category in assignments.labels
        if assignments.born[category] == session
    ]
    return Finding(
        session,
        images=len(assigned.categories),
        labelled=int((assigned.status == "labelled").sum()),
        doubtful=int((assigned.status == "doubtful").sum()),
        unfamiliar=int((assigned.status == "unfamiliar").sum()),
        waiting=waiting_images(store, steps),
        in_earlier_categories=len(assigned.categories) - sum(category.images for category in born),
        new_categories=born,
        k=steps[-1].k,
        computed=computed,
        moved=images_moved(assignments, session),
        revisions=revisions(assignments, session),
    )


def waiting_images(store: Store, steps: Sequence[Step]) -> int:
    """How many images so far are in rare classes that may yet be announced."""
    state = store.results.state(steps, "splitter.counts")
    return sum(int(counts[counts >= _WORTH_A_MENTION].sum()) for counts in state.values())
