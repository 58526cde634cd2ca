"""Keeping the categories' ids when a run is computed again, after its images or the backbone have changed."""

from collections.abc import Set
from dataclasses import replace

import numpy as np

from fac.runs.concluded.assignments import Assignments
from fac.runs.concluded.own_assignments import find_majority
from fac.runs.concluded.references import sample_hashes
from fac.store.runs import FormerCategory, IdMap, ResultFiles, Run


def inherit_ids(
    run: Run, before: Run, assignments: Assignments | None, results: ResultFiles, without: Set[str] = frozenset()
) -> Run:
    """Prepare a ``run`` to take over the ids of the one ``before``, whose ``assignments`` people have seen.

    The ids of the sessions that the two share stay as they are. The others are new ones until `restore_ids` is
    called at the run's end. ``without`` are the short hashes of images that are to leave no trace.
    """
    former, first_free = before.former, before.numbers.first_free
    if assignments is not None and not former:
        first_free = max(first_free, assignments.next_id.shown)
        erased = assignments.rows_of(without)
        members = ((category, np.setdiff1d(assignments.members(category), erased)) for category in assignments.labels)
        former = tuple(FormerCategory(each, len(rows), sample_hashes(assignments, rows)) for each, rows in members)
    former = tuple(replace(each, images=tuple(sorted(set(each.images) - without))) for each in former)
    pairs = zip(run.steps, before.steps, strict=False)  # a key covers the steps before it too
    shared = [step for step, other in pairs if step.key == other.key and not step.is_gap]
    issued = results.issued(shared[-1]) if shared else 0
    if before.former:  # it had not ended itself
        issued = min(issued, len(before.numbers.table))
    table = tuple(before.numbers.shown(issued).tolist())
    return replace(run, numbers=IdMap(table, max([first_free, *(each + 1 for each in table)])), former=former)


def restore_ids(run: Run, assignments: Assignments) -> Run:
    """Give each category the id of the largest former one of which it has most of the images."""
    table = dict(enumerate(run.numbers.table))
    offers = []
    for former in run.former:
        now = assignments.categories[assignments.rows_of(former.images)]
        if (category := find_majority(now)) is not None:
            offers.append((former.size * (now == category).sum() / len(former.images), category, former.id))
    taken = set(table.values())
    for _, category, wanted in sorted(offers, reverse=True):
        if category not in table and wanted not in taken:
            table[category] = wanted
            taken.add(wanted)
    existing_first = dict.fromkeys([*assignments.labels, *range(assignments.issued)])
    others = [category for category in existing_first if category not in table]
    first_free = run.numbers.first_free
    table |= {category: first_free + place for place, category in enumerate(others)}
    numbers = IdMap(tuple(table[category] for category in range(len(table))), first_free + len(others))
    is_plain = numbers == IdMap(tuple(range(len(table))), len(table))
    return replace(run, numbers=IdMap() if is_plain else numbers, former=())
