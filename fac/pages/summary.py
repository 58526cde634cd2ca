"""What a run's newest session found, in plain words."""

from dataclasses import dataclass

import numpy as np

from fac.core.text import counted
from fac.review.session import ReviewSession
from fac.runs.assignments import Assignments
from fac.runs.discover import waiting_images
from fac.runs.revisions import revisions

_NAMED_IN_A_SENTENCE = 3


@dataclass(frozen=True)
class Headline:
    headline: str
    sentences: list[str]


def summary(review: ReviewSession) -> Headline:
    assignments = review.assignments
    session = len(review.history.steps) - 1
    newest = assignments.select(session)
    sizes = np.bincount(newest.categories[newest.status != "junk"], minlength=assignments.issued)
    present = sorted(np.flatnonzero(sizes).tolist(), key=lambda category: -sizes[category])
    new = [category for category in present if assignments.born[category] == session]
    known = [category for category in present if assignments.born[category] < session]
    labelled = int((newest.status == "labelled").sum())

    if not new:
        headline = f"Session {session} brought nothing new"
    elif labelled == len(newest.status):
        headline = f"Session {session} taught {counted(len(new), 'new class' if session else 'class')}"
    else:
        headline = f"Session {session} brought {counted(len(new), 'new category')}"

    with_label = f", {labelled:,} with a label" if labelled else ""
    sentences = [f"It has {counted(len(newest.status), 'image')}{with_label}."]
    if new:
        sentences.append(_share(assignments, new, sizes, "new category"))
    if known:
        sentences.append(_share(assignments, known, sizes, "known category"))
    remarks = []
    for status, words in [("junk", "junk"), ("doubtful", "doubtful"), ("unfamiliar", "unlike any category")]:
        if number := int((newest.status == status).sum()):
            remarks.append(f"{_are(number)} {words}")
    if remarks:
        sentences.append(f"{_listed(remarks)}.")
    sentences += [f"Revised: {revision}." for revision in revisions(assignments, session)]
    if waiting := waiting_images(review.run.store, review.history.steps):
        sentences.append(f"Rare classes may be building up: {counted(waiting, 'image')} so far, too few to announce.")
    if skipped := len(review.run.space.session(session).skipped()):
        sentences.append(f"{counted(skipped, 'file')} could not be read.")
    return Headline(headline, sentences)


def _share(assignments: Assignments, categories: list[int], sizes: np.ndarray, noun: str) -> str:
    """How many images are in these categories, which come largest first. ``sizes`` is indexed by id."""
    images = int(sizes[categories].sum())
    largest = [f"{assignments.name(category)} ({sizes[category]:,})" for category in categories[:_NAMED_IN_A_SENTENCE]]
    lead = ", led by" if len(categories) > _NAMED_IN_A_SENTENCE else ":"
    return f"{_are(images)} in {counted(len(categories), noun)}{lead} {_listed(largest)}."


def _are(number: int) -> str:
    return f"{number:,} {'is' if number == 1 else 'are'}"


def _listed(parts: list[str]) -> str:
    *others, last = parts
    return f"{', '.join(others)} and {last}" if others else last
