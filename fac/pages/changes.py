"""Making the change that the page has posted, unless the person must see it first."""

from dataclasses import dataclass

import numpy as np

from fac.review.actions import Action
from fac.review.preview import Preview, misspelling, preview_of
from fac.review.recorder import Outcome
from fac.review.session import ReviewSession
from fac.runs.assignments import Assignments


@dataclass(frozen=True)
class Change:
    """An action (as ``order``), the answer to whether two images are the same, or an entry to undo or redo."""

    version: str  # of what the page was showing
    order: Action | None = None
    compared: tuple[int, int, bool] | None = None
    undo: int | None = None
    redo: int | None = None
    shown: int | None = None  # the category that a question was about
    spelt: bool = False  # whether the person has said that the name is meant as typed
    accepted: bool = False  # whether they have seen the preview


def make_change(review: ReviewSession, change: Change) -> Outcome | Preview:
    # An entry's number means the same whatever has happened since, so these two need no version.
    if change.undo is not None:
        return review.undo("page", change.undo)
    if change.redo is not None:
        return review.redo("page", change.redo)
    with review.recording("page", change.version) as recorder:
        if change.order and not change.spelt and (preview := misspelling(review.assignments, change.order)):
            return preview
        if change.order:
            recorder.act(change.order)
        if change.compared:
            first, second, same = change.compared
            recorder.compare(first, second, same=same)
        chosen = _chosen(recorder.before, change)
        if not change.accepted and (
            preview := preview_of(recorder.before, review.assignments, recorder.decisions, chosen)
        ):
            recorder.cancel()
            return preview
    return recorder.outcome


def _chosen(assignments: Assignments, change: Change) -> np.ndarray:
    """(N,) whether the person has picked each image out, alone or with its whole category."""
    order = change.order or Action("")
    whole = change.shown if order.category is None or order.action == "split" else order.category
    is_chosen = assignments.categories == whole
    rows = np.array([*order.images, *(order.followers or ()), *(change.compared or ())[:2]], int)
    is_chosen[assignments.rows_of(assignments.hashes_of(rows))] = True  # a copy is the same photo
    return is_chosen
