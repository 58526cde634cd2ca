"""`fac.remove`: take a batch out of a store, or erase photos from it, and sort again what is left."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from os import PathLike

from fac.batches.carry_over import carry_names_over
from fac.batches.removal_plan import RemovalPlan, plan_erasure, plan_session_removal
from fac.core.decisions import HASH_DIGITS
from fac.core.errors import FacError
from fac.core.progress import Progress, silent
from fac.core.text import counted
from fac.core.types import StrPath, checked_session
from fac.methods.presets import build_method
from fac.methods.upgrades import upgrade_settings
from fac.runs.computing.renumbering import inherit_ids
from fac.runs.concluded.upgrade_log import open_log
from fac.runs.discover import Discovery, recompute_run
from fac.runs.finished_run import assignments_if_readable
from fac.store.removal import Removal
from fac.store.root import DEFAULT_STORE, Store
from fac.store.runs import Run


@dataclass(frozen=True)
class Removed:
    images: int
    sessions: list[int | str]  # that they were in
    discovery: Discovery | None  # of the current run, where it has been concluded again
    notes: list[str]


def remove(
    paths: StrPath | Sequence[StrPath] = (),
    *,
    session: int | str | None = None,
    store: StrPath = DEFAULT_STORE,
    space: str | None = None,
    confirm: Callable[[str], bool] | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> Removed:
    """Take a ``session`` out, or erase the photos at or under some ``paths``. The photos themselves are not touched.

    Erasing leaves no trace of a photo, or of its copies, in any space, run or cache, or in the review log. Taking a
    session out leaves the log as it is, so the decisions on its photos hold again if they are added again.

    The current run is then sorted again, with its names, verdicts and numbers. ``confirm`` is first asked a question
    in words, and nothing is changed unless it answers True.
    """
    places = [paths] if isinstance(paths, str | PathLike) else list(paths)
    if bool(places) == (session is not None):
        raise FacError("say what to remove: either --session N, or the paths of photos or folders")
    if "" in places:  # as a variable is that was never set. It would be taken for the working folder.
        raise FacError("the path to remove is empty; give that of a photo or folder")
    if places and space:
        raise FacError("photos are erased from every space; leave out --space")
    root = Store(store)
    root.require_features()
    was_interrupted = root.removal_path.exists()
    with root.writing():
        current = root.current_run
        was_interrupted |= bool(current and root.existing_run(current)[1].dropped)
        if session is None:
            plan = plan_erasure(root, places, progress, may_be_gone=was_interrupted)
        else:
            plan = plan_session_removal(root, root.space_in_use(space), checked_session(session))
        cuts = {
            name: cut for name, run in root.runs().items() if (cut := plan.first_affected_step(root, run)) is not None
        }
        if current in cuts:
            _check_can_be_sorted_again(root, root.existing_run(current)[1], cuts[current], plan)
        if confirm and plan.items and not confirm(plan.question()):
            raise FacError("nothing was removed")

        notes = plan.notes(root) + _carry_out(root, plan, cuts)
        discovery = None
        if (current := root.current_run) and root.existing_run(current)[1].dropped:
            try:
                discovery = recompute_run(root, current, device=device, progress=progress)
            except FacError as error:
                notes.append(f"what is left could not be sorted again: {error}")
        if others := [name for name in root.run_names() if name in cuts and name != current]:
            notes.append(
                f"{counted(len(others), 'other run')} ({', '.join(others)}) lost the results that rested on these "
                "images; fac discover --run NAME sorts one again"
            )
    return Removed(len(plan.items), plan.sessions, discovery, notes)


def _carry_out(store: Store, plan: RemovalPlan, cuts: dict[str, int]) -> list[str]:
    if not (plan.items or plan.hashes or plan.paths or cuts):
        return []
    open_log(store).save()  # an entry of an earlier format is read by the current run, which is about to change
    store.draws.read()  # a damaged one must stop the removal before it has begun
    notes = carry_names_over(store, plan, cuts)
    erased = {content[:HASH_DIGITS] for content in plan.hashes} if plan.session is None else set()
    runs = {
        name: _cut_run(store, name, run, cuts.get(name, len(run.steps)), erased)
        for name, run in store.runs().items()
        if name in cuts or run.former
    }
    hashes, spaces = tuple(sorted(plan.hashes)), tuple(plan.spaces)
    store.remove(Removal(hashes, runs, plan.session, spaces, plan.paths, tuple(sorted(plan.sites))))
    for name, run in store.runs().items():
        if not run.computed and not store.space(run.space).numbers():
            store.remove_run(name)
    return notes


def _cut_run(store: Store, name: str, run: Run, first: int, erased: Set[str]) -> Run:
    """Drop a run's results from that step on, but keep their options and the ids that people have seen."""
    while first and run.steps[first - 1].is_gap:
        first -= 1
    return inherit_ids(run.cut_at(first), run, assignments_if_readable(store, name), store.results, erased)


def _check_can_be_sorted_again(store: Store, run: Run, first: int, plan: RemovalPlan) -> None:
    space, step = store.space(run.space), run.steps[first]
    left = [number for number in space.numbers() if number != plan.session]
    is_first = plan.session is not None and bool(left) and left[0] > first
    loses_labels = is_first and not space.session(left[0]).summary().labelled and not step.truth
    if loses_labels and build_method(step.method, upgrade_settings(step.method, step.settings)).counter.needs_labels:
        raise FacError(
            f"the method {step.method} needs labels in its first session, and session {left[0]} has none; "
            "first run fac discover --method revisit, which needs none"
        )
    for number, step in enumerate(run.steps[first:], first):
        table = space.session(number)
        if not (step.is_gap or table.exists or table.is_removed or number == plan.session):
            raise FacError(
                f"session {number} would have to be sorted again, but its features are gone; "
                f"extract it again, or first run fac remove --session {number}"
            )
