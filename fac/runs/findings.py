"""What a session found, in numbers. The command line and the pages both take their counts from here."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median_low

import numpy as np

from fac.learner.model import category_name
from fac.runs.assignments import Assignments
from fac.runs.revisions import images_moved, revisions
from fac.store.root import Store
from fac.store.runs import Step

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


def counted_by(found: Finding) -> str:
    """How the number of new categories was reached: "given", "labels" or "estimated"."""
    return "given" if found.k is not None else "labels" if found.labelled == found.images else "estimated"


def size_spread(found: Finding) -> tuple[int, int, int] | None:
    """The smallest, median and largest size of the new categories. The median is always the size of one."""
    sizes = [category.images for category in found.new_categories]
    return (min(sizes), median_low(sizes), max(sizes)) if sizes else None


def finding(store: Store, steps: Sequence[Step], assignments: Assignments, *, computed: bool = False) -> Finding:
    """Of the last of ``steps``."""
    session = len(steps) - 1
    assigned = assignments.select(session)
    born = new_categories(assignments, session)
    return Finding(
        session,
        images=len(assigned.categories),
        labelled=int((assigned.status == "labelled").sum()),
        doubtful=int((assigned.status == "doubtful").sum()),
        unfamiliar=int((assigned.status == "unfamiliar").sum()),
        waiting=_waiting_images(store, steps),
        in_earlier_categories=len(assigned.categories) - sum(category.images for category in born),
        new_categories=born,
        k=steps[-1].k,
        computed=computed,
        moved=images_moved(assignments, session),
        revisions=revisions(assignments, session),
    )


def new_categories(assignments: Assignments, session: int) -> list[Category]:
    sizes = np.bincount(assignments.select(session).categories, minlength=assignments.issued).tolist()
    born = (each for each in assignments.labels if assignments.born[each] == session)
    taken = set(assignments.labels.values())
    return [Category(each, category_name(each, assignments.labels[each], taken), sizes[each]) for each in born]


def _waiting_images(store: Store, steps: Sequence[Step]) -> int:
    """How many images so far are in rare classes that may yet be announced."""
    if not any(step.settings.get("splitter.rare") for step in steps):  # which spares opening a file for each session
        return 0
    state = store.results.state(steps, "splitter.counts")
    return sum(int(counts[counts >= _WORTH_A_MENTION].sum()) for counts in state.values())
