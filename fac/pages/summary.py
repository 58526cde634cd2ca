"""What a run's newest session found, in plain words."""

import numpy as np

from fac.core.text import counted, join_with_and
from fac.review.session import ReviewSession
from fac.runs.concluded.assignments import Assignments
from fac.runs.findings import summarise_session

_NAMED_IN_A_SENTENCE = 3


def summarise(review: ReviewSession) -> dict[str, str | list[str]]:
    """Return the page's headline, and the sentences below it."""
    assignments = review.assignments
    session = len(review.history.steps) - 1
    found, newest = summarise_session(review.history, session), assignments.select(session)
    new, labelled = [category.id for category in found.discovered], found.labelled
    sizes = np.bincount(newest.categories, minlength=assignments.issued)
    known = np.setdiff1d(np.flatnonzero(sizes), new).tolist()

    if new:
        brought = counted(len(new), "new labelled class" if labelled == found.images else "new category")
    else:
        brought = "nothing new" if session or labelled < found.images else counted(len(known), "labelled class")

    with_label = f", {labelled:,} with a label" if labelled else ""
    sentences = [f"It has {counted(found.images, 'image')}{with_label}."]
    if new:
        sentences.append(_share(assignments, new, sizes, "new category"))
    if known:
        sentences.append(_share(assignments, known, sizes, "known category"))
    counts = {"junk": int((newest.status == "junk").sum()), "doubtful": found.doubtful, "unfamiliar": found.unfamiliar}
    if remarks := [f"{_are(number)} {status}" for status, number in counts.items() if number]:
        sentences.append(f"{join_with_and(remarks)}.")
    sentences += [f"In earlier sessions, {revision}." for revision in found.revisions]
    if waiting := found.waiting:
        sentences.append(f"{counted(waiting, 'image')} may be of rare kinds that have too few yet to form a category.")
    if skipped := len(review.run.space.session(session).skipped()):
        sentences.append(f"{counted(skipped, 'file')} could not be read.")
    return {"headline": f"Session {session} brought {brought}", "sentences": sentences}


def _share(assignments: Assignments, categories: list[int], sizes: np.ndarray, noun: str) -> str:
    """Say how many images are in these categories. ``sizes`` is indexed by id."""
    categories = sorted(categories, key=lambda category: -sizes[category])
    images = int(sizes[categories].sum())
    largest = [f"{assignments.name(category)} ({sizes[category]:,})" for category in categories[:_NAMED_IN_A_SENTENCE]]
    lead = ", led by" if len(categories) > _NAMED_IN_A_SENTENCE else ":"
    return f"{_are(images)} in {counted(len(categories), noun)}{lead} {join_with_and(largest)}."


def _are(number: int) -> str:
    return f"{number:,} {'is' if number == 1 else 'are'}"
