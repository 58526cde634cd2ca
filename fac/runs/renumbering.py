"""Keeping the categories' ids when a run is concluded again, after its images or the backbone have changed."""

from collections.abc import Sequence, Set
from dataclasses import replace

import numpy as np

from fac.runs.assignments import Assignments
from fac.runs.references import sample_of
from fac.store.runs import FormerCategory, Numbers, ResultFiles, Run, Step


def remembering(
    run: Run, before: Run, assignments: Assignments | None, results: ResultFiles, without: Set[str] = frozenset()
) -> Run:
    """The ``run`` that is to take over the ids of the one ``before``, whose ``assignments`` people have seen.

    The ids of the sessions that the two share stay as they are. Until it has ended, no other id is one that has been
    seen. ``without`` are the short hashes of images that are to leave no trace.
    """
    former, first_free = before.former, before.numbers.first_free
    if assignments is not None and not former:
        first_free = max(first_free, assignments.next_id.shown)
        former = tuple(_former(assignments, category, without) for category in assignments.labels)
    former = tuple(replace(each, images=tuple(sorted(set(each.images) - without))) for each in former)
    shared = _shared(run.steps, before.steps)
    issued = results.issued(shared[-1]) if shared else 0
    if before.former:  # it had not ended itself
        issued = min(issued, len(before.numbers.table))
    table = tuple(before.numbers.shown(issued).tolist())
    return replace(run, numbers=Numbers(table, max([first_free, *(each + 1 for each in table)])), former=former)


def with_former_numbers(run: Run, own: Assignments) -> Run:
    """A category takes the id of the largest former one of which it has most of the images."""
    table = dict(enumerate(run.numbers.table))
    offers = []
    for former in run.former:
        votes = np.bincount(own.categories[own.rows_of(former.images)], minlength=1)
        if 2 * votes.max() > votes.sum():
            offers.append((former.size * votes.max() / len(former.images), int(votes.argmax()), former.id))
    taken = set(table.values())
    for _, category, wanted in sorted(offers, reverse=True):
        if category not in table and wanted not in taken:
            table[category] = wanted
            taken.add(wanted)
    others = [category for category in dict.fromkeys([*own.labels, *range(own.issued)]) if category not in table]
    first_free = run.numbers.first_free
    table |= {category: first_free + place for place, category in enumerate(others)}
    numbers = Numbers(tuple(table[category] for category in range(len(table))), first_free + len(others))
    is_plain = numbers == Numbers(tuple(range(len(table))), len(table))
    return replace(run, numbers=Numbers() if is_plain else numbers, former=())


def _former(assignments: Assignments, category: int, without: Set[str]) -> FormerCategory:
    rows = np.setdiff1d(assignments.members(category), assignments.rows_of(without))
    return FormerCategory(category, len(rows), sample_of(assignments, rows))


def _shared(steps: Sequence[Step], others: Sequence[Step]) -> list[Step]:
    """A key covers the steps before it too."""
    return [step for step, other in zip(steps, others, strict=False) if step.key == other.key and not step.is_gap]
