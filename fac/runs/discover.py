"""``fac discover``: bring a run up to a session, and say what each one found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fac.core.errors import FacError
from fac.core.progress import Progress, silent
from fac.core.text import session_notes
from fac.core.types import TEST, StrPath, checked_session
from fac.runs.execution import compute_sessions
from fac.runs.findings import Finding, finding
from fac.runs.history import History
from fac.runs.plan import ClassCounts, Request, choose_run, plan_steps
from fac.store.root import DEFAULT_STORE, Store
from fac.store.runs import Run, Step
from fac.store.spaces import Space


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
    review: bool | None = None,
    weights: StrPath | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> Discovery:
    """Run whichever of sessions 0 to ``session`` (by default the newest) are not done, and make that run current.

    ``k`` is the number of new classes in every session, or in each from session 1, and is estimated
    where absent; ``"true"`` counts the true classes. ``supervised`` takes those as labels, for an upper
    bound. Other arguments left out are inherited from the run. One that differs from what a finished
    session used starts a new run, as changed images do; ``notes`` then says so.

    With ``review=False`` the run leaves the review log aside. ``weights`` is where the backbone's own
    checkpoint lies now, if it has moved and the method tunes it.
    """
    request = Request(method, seed, novel_only, settings or {}, k, supervised)
    root = Store(store)
    root.require_features()
    with root.writing():
        base_name = run or root.current_run
        base = root.run(base_name) if base_name else None
        features = root.existing_space(space or (base.space if base else None))
        if weights is not None:
            from fac.extraction.encoders import relocate_weights

            relocate_weights(features, Path(weights))
        finished = base.steps if base and base.space == features.name else ()
        reviewed = (base is None or base.reviewed) if review is None else review
        log = root.reviews.read() if reviewed else []
        steps = plan_steps(request, features, finished, root.results, _last_session(session, features, finished), log)
        planned = Run(features.name, tuple(steps), reviewed)
        name, notes = choose_run(planned, base_name, base, root.runs, run)
        history = History(root, features, log)
        computed = _carry_out(root, features, name, planned, history, device, progress)
        root.make_current(name)
    return _discovery(root, name, planned, history, computed, notes)


def _carry_out(
    store: Store, space: Space, name: str, planned: Run, history: History, device: str, progress: Progress
) -> list[int]:
    """Returns the sessions that had to be computed."""
    missing = [number for number, step in enumerate(planned.steps) if step not in store.results]
    with progress("Discovering", len(missing), "sessions") as advance:

        def ended(number: int) -> None:
            _extend(store, name, replace(planned, steps=planned.steps[: number + 1]))
            advance(1)

        compute_sessions(store, space, history, planned.steps, missing, ended, device, progress)
    _extend(store, name, planned)
    return missing


def _discovery(
    store: Store, name: str, planned: Run, history: History, computed: list[int], notes: list[str]
) -> Discovery:
    steps = planned.steps
    _, whole = store.existing_run(name)
    history.reach(whole.steps, len(whole.steps))
    notes += session_notes(history.session_notes[: len(steps)]) + history.notes()
    findings = [
        finding(store, steps[: number + 1], history.assignments, computed=number in computed)
        for number in range(len(steps))
    ]
    categories = sum(len(finding.new_categories) for finding in findings)
    return Discovery(name, planned.space, steps[-1].method, categories, findings, notes)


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
