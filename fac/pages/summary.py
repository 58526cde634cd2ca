"""What a run's newest session found, in plain words."""

from dataclasses import dataclass

import numpy as np

from fac.core.text import counted
from fac.review.session import ReviewSession
from fac.runs.discover import waiting_images

_NAMED_IN_A_SENTENCE = 3


@dataclass(frozen=True)
class Headline:
    headline: str
    sentences: list[str]


def summary(review: ReviewSession) -> Headline:
    assignments, session = review.assignments, len(review.history.steps) - 1
    own = assignments.select(session)
    sizes = np.bincount(own.categories[own.status != "junk"], minlength=assignments.issued)
    present = sorted(np.flatnonzero(sizes).tolist(), key=lambda category: -sizes[category])
    new = [category for category in present if assignments.born[category] == session]
    known = [category for category in present if assignments.born[category] < session]
    doubtful, unfamiliar, junk, labelled = (
        int((own.status == name).sum()) for name in ("doubtful", "unfamiliar", "junk", "labelled")
    )

    def largest(categories: list[int]) -> str:
        return _listed(
            [f"{assignments.name(category)} ({sizes[category]:,})" for category in categories[:_NAMED_IN_A_SENTENCE]]
        )

    def share(categories: list[int], kind: str) -> str:
        lead = ", led by" if categories[_NAMED_IN_A_SENTENCE:] else ":"
        homes = counted(len(categories), f"{kind} category")
        return f"{_are(int(sizes[categories].sum()))} in {homes}{lead} {largest(categories)}."

    images = counted(len(own.status), "image")
    if new and labelled == len(own.status):
        headline = f"Session {session} taught {counted(len(new), 'new class' if session else 'class')}"
    else:
        headline = f"Session {session} brought {counted(len(new), 'new category') if new else 'nothing new'}"
    sentences = [f"It has {images}" + (f", {labelled:,} with a label." if labelled else ".")]
    sentences += [share(categories, kind) for categories, kind in [(new, "new"), (known, "known")] if categories]
    remarks = [(junk, "junk"), (doubtful, "doubtful"), (unfamiliar, "unlike any category")]
    if said := [f"{_are(number)} {what}" for number, what in remarks if number]:
        sentences.append(f"{_listed(said)}.")
    if waiting := waiting_images(review.run.store, review.history.steps):
        sentences.append(f"Rare classes may be building up: {counted(waiting, 'image')} so far, too few to announce.")
    if skipped := len(review.run.space.session(session).skipped()):
        sentences.append(f"{counted(skipped, 'file')} could not be read.")
    return Headline(headline, sentences)


def _are(number: int) -> str:
    return f"{number:,} {'is' if number == 1 else 'are'}"


def _listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
