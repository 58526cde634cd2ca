"""Opening the review log. An entry of format 1 or 2 has only a sample of each category that it refers to.

So the run that the person was looking at is followed session by session, and each such entry is given the images that
it meant there. The entry does not name that run, which is known by having the very categories that it refers to.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from fac.core.decisions import CategoryReference, Decision, Entry
from fac.core.digests import digest
from fac.core.errors import FacError
from fac.runs.concluded.applied_log import match_categories
from fac.runs.concluded.assignments import Assignments
from fac.runs.concluded.history import History
from fac.runs.concluded.own_assignments import find_majority
from fac.runs.concluded.references import reference_to, reference_to_part, reference_to_whole
from fac.runs.decided.log import Log
from fac.store.root import Store
from fac.store.runs import Run


class _Upgrade(NamedTuple):
    log: Log
    strangers: set[int]  # the numbers of the entries that cannot have been made in the run that was followed


def open_log(store: Store) -> Log:
    """Read the log, and upgrade it in memory. If `Log.save` is interrupted, the rest is later upgraded alike."""
    log = Log(store.reviews)
    old = [heading.number for heading in log.headings if not heading.uid]
    if not old:
        return log
    named_runs = sorted(store.runs().items(), key=lambda named: (named[0] != store.current_run, -len(named[1].steps)))
    runs = [run for _, run in named_runs if run.reviewed]
    strangers = []
    for run in runs:
        upgrade = _upgrade_through(store, run, log)
        if not upgrade.strangers or len(runs) == 1:
            return upgrade.log
        strangers.append(upgrade.strangers)
    if not runs:
        return _upgrade_without_run(log)

    for position, numbers in groupby(old, _find_origins(old, strangers).get):
        upgraded = _upgrade_through(store, runs[position or 0], log).log
        for number in numbers:
            log.put(upgraded.entry(number))
    return log


def _find_origins(numbers: list[int], strangers: list[set[int]]) -> dict[int, int]:
    """By entry, the position of the run that it was made in. In doubt, that is the run of the entry before it."""
    likeliest = sorted(range(len(strangers)), key=lambda run: len(strangers[run]))
    origin, origins = likeliest[0], {}
    for number in numbers:
        origin = next((run for run in (origin, *likeliest) if number not in strangers[run]), origin)
        origins[number] = origin
    return origins


def _upgrade_through(store: Store, run: Run, log: Log) -> _Upgrade:
    """Upgrade a copy of the log as if all its entries had been made in this run."""
    history = History(store, store.space(run.space), log.copy())
    strangers = {heading.number for heading in log.headings if heading.decisions and not heading.uid}
    with suppress(FacError):  # a result is lost, and it takes the log to make it again
        for sessions in range(1, len(run.steps) + 1):
            strangers -= _upgrade_due_entries(history.advance(run.steps, sessions))
    return _Upgrade(_upgrade_without_run(history.log), strangers)


def _upgrade_without_run(log: Log) -> Log:
    """Upgrade the entries that are left, whose samples must then stand for their categories."""
    for entry in log.entries():
        if not entry.uid:
            numbered = enumerate(entry.decisions)
            decisions = (_upgrade_decision(decision, entry, position, None) for position, decision in numbered)
            log.put(replace(entry, uid=_uid(entry), decisions=tuple(decisions)))
    return log


def _upgrade_due_entries(history: History) -> set[int]:
    """Upgrade the entries that were made, or taken over, after the history's newest session.

    Returns the numbers of those that may have been made in this run.
    """
    log, applied, is_up_to_date, own = history.log, history.learnt, False, set()
    pending = (
        history.later_steps[0].reviews if history.later_steps else [each.number for each in log.pending(history.steps)]
    )
    taken_later = {number for step in history.later_steps for number in step.reviews}
    in_force = {each.number for each in log.in_force()}
    for entry in log.entries():
        is_undone_here = entry.after < len(history.steps) and entry.number not in in_force | taken_later
        if not entry.uid and entry.decisions and (entry.number in pending or is_undone_here):
            if not is_up_to_date:
                history.reapply_log()
                history.applied_log = history.apply_log(applied)
            if _is_made_in(history.assignments, entry.decisions[0]):
                own.add(entry.number)
            upgraded = replace(entry, uid=_uid(entry), step=history.steps[-1].key)
            log.put(replace(upgraded, decisions=tuple(_upgrade_and_apply(upgraded, history))))
            is_up_to_date = not is_undone_here
        elif entry.number in pending:
            is_up_to_date = False
        if entry.number in pending:
            applied.add(entry.number)
    return own


def _is_made_in(assignments: Assignments, decision: Decision) -> bool:
    """Whether each category that it refers to has that id here, and those images. A split refers to what remains."""
    leaving = (*decision.images, *decision.followers) if decision.action == "split" else ()
    for reference in decision.references:
        members = np.setdiff1d(np.flatnonzero(assignments.categories == reference.id), assignments.rows_of(leaving))
        if len(members) != reference.size or not np.isin(assignments.rows_of(reference.images), members).all():
            return False
    return True


def _upgrade_and_apply(entry: Entry, history: History) -> Iterator[Decision]:
    for position, decision in enumerate(entry.decisions):
        before = history.assignments
        upgraded = _upgrade_decision(decision, entry, position, history)
        history.apply_decision(upgraded, entry, position)
        yield upgraded
        # A category used to be junk from when all of its images were, until one of them was restored.
        for category in sorted(before.junk ^ history.assignments.junk) if decision.action == "discard" else ():
            text = f"Marked {before.name(category)} as junk"
            junk = Decision("junk", text, reference_to_whole(history.assignments, category, unless_labelled=False))
            history.apply_decision(junk, entry, position)
            yield junk


def _upgrade_decision(decision: Decision, entry: Entry, position: int, history: History | None) -> Decision:
    is_about_wholes = decision.action in ("name", "merge", "distinct", "junk", "keep")
    is_inferred = is_about_wholes and bool(decision.images)

    def complete(reference: CategoryReference) -> CategoryReference:
        category = _find_category(reference, entry, history, must_be_all=is_about_wholes) if history else None
        if history is None or category is None:
            key = digest(reference.label or (reference.id, entry.sessions))[:12]
            return replace(reference, key=key, members=reference.images if is_about_wholes else ())
        if not is_about_wholes:
            return replace(reference_to(history.assignments, category), size=reference.size, images=reference.images)
        unless_labelled = decision.action not in ("junk", "keep")
        return reference_to_whole(history.assignments, category, unless_labelled=unless_labelled)

    upgraded = decision.with_references(complete)
    if decision.action in ("move", "split") and history:
        upgraded = replace(upgraded, relabelled=_find_relabelled(history.assignments, decision))
    if is_inferred:
        return replace(upgraded, images=(), is_inferred=True)
    if decision.action == "restore" and not decision.category and history:
        return replace(upgraded, category=_find_junk_category(history.assignments, decision))
    if decision.action != "split":
        return upgraded
    return _upgrade_split(upgraded, f"{_uid(entry)}-{position}", history.assignments if history else None)


def _find_category(reference: CategoryReference, entry: Entry, history: History, *, must_be_all: bool) -> int | None:
    """Find the category of that name, or else the one with most of those images. It may have to hold little else."""
    assignments = history.assignments
    if reference.label and (named := assignments.find_by_name(reference.label)) is not None:
        return named
    category = find_majority(assignments.categories[assignments.rows_of(reference.images)])
    if category is None or not must_be_all:
        return category
    is_all = category in match_categories(reference, entry.sessions, assignments, assignments.annotations)
    return category if is_all and not assignments.labels[category] else None


def _upgrade_split(split: Decision, key: str, assignments: Assignments | None) -> Decision:
    leaving, is_vouched = (*split.images, *split.followers), not split.images
    if assignments is None:
        part = CategoryReference(split.new_id, split.name, len(leaving), tuple(sorted(leaving)[:64]), key)
        return replace(split, target=replace(part, members=leaving if is_vouched else ()))
    rows = assignments.rows_of(leaving)
    part = replace(reference_to_part(assignments, rows, split.name, is_vouched=is_vouched), key=key)
    sources = np.unique(assignments.categories[rows]).tolist()
    is_most = len(sources) == 1 and 2 * len(rows) > len(assignments.members(sources[0]))
    rest = split.category.key if split.category else ""
    if is_most and not assignments.labels[sources[0]] and rest not in ("", assignments.keys[sources[0]]):
        part = replace(part, key=assignments.keys[sources[0]])  # this run has told the two apart by itself
    return replace(split, target=part)


def _find_relabelled(assignments: Assignments, decision: Decision) -> tuple[str, ...]:
    """Followers came from one category. A labelled image elsewhere is listed only because a copy of it was there."""
    rows = assignments.rows_of((*decision.images, *decision.followers))
    source = find_majority(assignments.categories[rows])
    followers = assignments.rows_of(decision.followers)
    followers = followers[assignments.categories[followers] == source]
    return assignments.hashes_of(followers[assignments.status[followers] == "labelled"])


def _find_junk_category(assignments: Assignments, restoring: Decision) -> CategoryReference | None:
    for category in np.unique(assignments.categories[assignments.rows_of(restoring.images)]).tolist():
        if assignments.annotations.is_discarded[assignments.members(category)].all():
            return reference_to(assignments, category)
    return None


def _uid(entry: Entry) -> str:
    """Make an id that is the same in each copy of the project, though each is upgraded by itself."""
    return digest(entry.number, entry.time, entry.source, [decision.text for decision in entry.decisions])[:16]
