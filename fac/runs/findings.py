"""What a session found, in numbers and words. The command line and the pages both take their counts from here."""

from dataclasses import dataclass, field
from statistics import median_low

import numpy as np

from fac.core.text import counted
from fac.core.types import Assignment
from fac.learner.model import category_name
from fac.runs.concluded.assignments import Assignments
from fac.runs.concluded.history import History

_FEWEST_MENTIONED = 4  # images in a rare class; pairs form by chance in most sessions
_MOST_DESCRIBED = 5  # created, divided or merged categories of a session; the others are counted


@dataclass(frozen=True)
class Category:
    id: int
    name: str
    images: int  # in this session
    is_labelled: bool = False  # whether any of those came with its label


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

    @property
    def discovered(self) -> list[Category]:
        """The new categories that have images in this session. Session 0's labelled classes count as known."""
        return [each for each in self.new_categories if each.images and (self.session or not each.is_labelled)]


def counted_by(found: Finding) -> str:
    """Say how the number of new categories was reached: "given", "labels" or "estimated"."""
    return "given" if found.k is not None else "labels" if found.labelled == found.images else "estimated"


def size_spread(found: Finding) -> tuple[int, int, int] | None:
    """Return the smallest, median and largest size of the new categories. The median is always the size of one."""
    sizes = [category.images for category in found.new_categories]
    return (min(sizes), median_low(sizes), max(sizes)) if sizes else None


def summarise_session(history: History, session: int, *, computed: bool = False) -> Finding:
    """Sum up one of the sessions that the history has reached."""
    assignments = history.assignments
    assigned = assignments.select(session)
    created = _list_new_categories(assignments, session, assigned)
    return Finding(
        session,
        images=len(assigned.categories),
        labelled=int((assigned.status == "labelled").sum()),
        doubtful=int((assigned.status == "doubtful").sum()),
        unfamiliar=int((assigned.status == "unfamiliar").sum()),
        waiting=_count_in_rare_classes(history, session),
        in_earlier_categories=len(assigned.categories) - sum(category.images for category in created),
        new_categories=created,
        k=history.steps[session].k,
        computed=computed,
        moved=_count_moved(assignments, session),
        revisions=_describe_changes(assignments, session),
    )


def _list_new_categories(assignments: Assignments, session: int, assigned: Assignment) -> list[Category]:
    sizes = np.bincount(assigned.categories, minlength=assignments.issued).tolist()
    created = (each for each in assignments.labels if assignments.first_sessions[each] == session)
    taken = set(assignments.labels.values())
    labelled = set(assigned.categories[assigned.status == "labelled"].tolist())
    return [
        Category(each, category_name(each, assignments.labels[each], taken), sizes[each], each in labelled)
        for each in created
    ]


def _count_in_rare_classes(history: History, session: int) -> int:
    """Count the images so far in rare classes that may yet be announced. The index keeps the count."""
    if session not in history.waiting:
        steps = history.steps[: session + 1]
        has_any = any(step.settings.get("splitter.rare") for step in steps)  # or else no file need be opened
        state = history.store.results.state(steps, "splitter.counts") if has_any else {}
        history.waiting[session] = sum(int(counts[counts >= _FEWEST_MENTIONED].sum()) for counts in state.values())
    return history.waiting[session]


def _count_moved(assignments: Assignments, session: int) -> int:
    moves = assignments.moves[session]
    return len(moves.sources) + sum(images for _, _, images in moves.merges)


def _describe_changes(assignments: Assignments, session: int) -> list[str]:
    """Describe the session's changes to earlier ones: a sentence for each of the largest, and one for the rest."""
    moves = assignments.moves[session]
    taken = set(assignments.labels.values())

    def name(category: int) -> str:
        return category_name(category, assignments.labels.get(category, ""), taken)

    def moved(images: int) -> str:
        return f"{counted(images, 'earlier image')} moved"

    changes = [
        (images, f"{name(category)} was the same kind as {name(target)}; {moved(images)} there")
        for category, target, images in moves.merges
    ]
    is_to_new = np.isin(moves.targets, moves.created)
    for category in np.unique(moves.targets[is_to_new]).tolist():
        sources, sizes = np.unique(moves.sources[moves.targets == category], return_counts=True)
        source, images = int(sources[sizes.argmax()]), int(sizes.sum())
        if images == 1:
            continue
        if 2 * sizes.max() <= images:
            changes.append((images, f"{name(category)} was hidden among other categories; {moved(images)} to it"))
        elif assignments.labels.get(source):
            changes.append((images, f"{name(category)} had been taken for {name(source)}; {moved(images)} to it"))
        else:
            changes.append((images, f"{name(source)} was two kinds; {moved(images)} to {name(category)}"))

    described = sorted(changes, key=lambda change: -change[0])[:_MOST_DESCRIBED]
    sentences = [sentence for _, sentence in described]
    if rest := _count_moved(assignments, session) - sum(images for images, _ in described):
        noun = "other earlier image" if described else "earlier image"
        sentences.append(f"{counted(rest, noun)} moved to a better fit")
    return sentences
