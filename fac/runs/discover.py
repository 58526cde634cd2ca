"""``fac discover``: bring a run up to a session, and say what each one found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fac.core.errors import FacError
from fac.core.progress import Progress, silent
from fac.core.text import session_notes
from fac.core.types import TEST, StrPath, checked_session
from fac.runs.computing.execution import compute_sessions
from fac.runs.computing.plan import ClassCounts, Planner, Request
from fac.runs.computing.renumbering import inherit_ids, restore_ids
from fac.runs.computing.run_choice import choose_run, has_same_options
from fac.runs.concluded.history import History
from fac.runs.concluded.run_index import load_index, save_index
from fac.runs.concluded.upgrade_log import open_log
from fac.runs.decided.log import Log
from fac.runs.findings import Finding, summarise_session
from fac.runs.finished_run import assignments_if_readable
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
        reviewed = (base is None or base.reviewed) if review is None else review
        history = _open_history(root, base_name, features, reviewed=reviewed)
        inherited = base if base and base.space == features.name else None
        earlier = inherited.all_steps if inherited else ()
        last = _last_session(session, features, earlier)
        planned = Run(features.name, Planner(request, root, features, history.log).plan_steps(earlier, last), reviewed)
        name, notes = choose_run(root, planned, base_name, base, run)
        if name != base_name:
            history = _open_history(root, name, features, reviewed=reviewed)
        before = base_name if name != base_name and inherited and has_same_options(planned, inherited) else None
        result = _complete_run(history, name, planned, before, device, progress)
        root.make_current(name)
    return replace(result, notes=notes + result.notes)


def recompute_run(
    store: Store, name: str, *, space: Space | None = None, device: str = "auto", progress: Progress = silent
) -> Discovery:
    """Bring a run up to date with the images and the log, under its own name and with its options and ids.

    In another ``space`` it is a new run, which goes as far as there are sessions.
    """
    _, base = store.existing_run(name)
    features = space or store.existing_space(base.space)
    history = _open_history(store, name, features, reviewed=base.reviewed)
    earlier = base.cut_at(0).all_steps if space else base.all_steps
    last = max(space.numbers()) if space else len(earlier) - 1
    steps = Planner(Request(), store, features, history.log).plan_steps(earlier, last)
    planned = Run(features.name, steps, base.reviewed)
    new_name = choose_run(store, planned, name, base, None)[0] if space else name
    return _complete_run(history, new_name, planned, name, device, progress)


def _open_history(store: Store, name: str | None, space: Space, *, reviewed: bool) -> History:
    """Return the run's history from its index, or else one that has reached no session yet."""
    run = store.run(name) if name else None
    if name and run and (run.space, run.reviewed) == (space.name, reviewed) and (found := load_index(store, name, run)):
        return found[0]
    log = open_log(store) if reviewed else Log()
    log.save()  # an old entry is read through a run, so it is upgraded on disk before any run changes
    return History(store, space, log)


def _complete_run(
    history: History, name: str, planned: Run, before: str | None, device: str, progress: Progress
) -> Discovery:
    """Compute and save what the plan lacks. ``before`` is the run whose ids it keeps, unless it just continues it."""
    if not planned.computed:
        raise FacError("there is no session to sort; add one with fac add")
    last = max(number for number, step in enumerate(planned.steps) if not step.is_gap)
    store, saved, steps = history.store, history.store.run(name), planned.steps[: last + 1]
    whole = _final_record(store, replace(planned, steps=steps), saved, before)
    missing = [number for number, step in enumerate(steps) if not step.is_gap and step not in store.results]
    if tuple(history.steps) != whole.steps[: len(history.steps)]:
        history = History(store, history.space, history.log)
    with progress("Discovering", len(missing), "sessions") as advance:

        def save_progress(number: int) -> None:
            # The last is saved below, together with its ids.
            if number + 1 < len(steps) and (saved is None or number + 1 >= len(saved.steps)):
                # A run that is to restore former ids remembers its later steps, so that it knows when it has ended.
                so_far = whole.cut_at(number + 1) if whole.former else replace(whole, steps=whole.steps[: number + 1])
                store.save_run(name, so_far)
            advance(1)

        compute_sessions(history, steps, missing, save_progress, device, progress)

    if len(history.steps) < len(whole.steps):
        history.advance(whole.steps, len(whole.steps))
    if whole.former and not whole.dropped:
        whole = restore_ids(whole, history.model_assignments)
    history.id_map = whole.numbers
    history.forget_assignments()
    store.save_run(name, whole)
    sessions = (number for number, step in enumerate(steps) if not step.is_gap)
    findings = [summarise_session(history, number, computed=number in missing) for number in sessions]
    save_index(name, whole, history)  # with what the findings have read
    store.index.save_summaries(table for each in store.spaces() for table in each.sessions())

    notes = session_notes(history.session_notes[: len(steps)]) + history.notes()
    categories = sum(len(finding.new_categories) for finding in findings)
    return Discovery(name, planned.space, steps[-1].method, categories, findings, notes)


def _final_record(store: Store, planned: Run, saved: Run | None, before: str | None) -> Run:
    """Make the record that is saved in the end. A run that has already gone further stays so."""
    keys = [step.key for step in planned.steps]
    if saved and all(step.key == key for step, key in zip(saved.steps, keys, strict=False)):
        steps = max(planned.steps, saved.steps, key=len)
        dropped = saved.dropped[len(steps) - len(saved.steps) :]
        is_gone = all(store.space(saved.space).session(len(steps) + later).is_removed for later in range(len(dropped)))
        return replace(saved, steps=steps, dropped=() if is_gone else dropped)
    if before and (seen := assignments_if_readable(store, before)):  # or else its ids are lost with its results
        return inherit_ids(planned, store.existing_run(before)[1], seen, store.results)
    return planned


def _last_session(session: int | None, space: Space, earlier: Sequence[Step]) -> int:
    if session is None:
        return max([0, len(earlier) - 1, *space.numbers()])
    key = checked_session(session)
    if key == TEST:
        raise FacError("the test set is never learnt from; give a session's number")
    return key
