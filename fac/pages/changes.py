"""Making the change that the page has posted, unless the person must see it first."""

from dataclasses import dataclass, field, replace
from typing import Annotated

import msgspec
import numpy as np

from fac.core.decisions import Decision
from fac.core.errors import FacError
from fac.review.actions import Action
from fac.review.log import redo_entry, undo_entry
from fac.review.preview import Preview, check_spelling, preview_decisions
from fac.review.recorder import Outcome, recording
from fac.review.session import ReviewSession
from fac.runs.concluded.assignments import Assignments


@dataclass(frozen=True)
class Change:
    """An action (as ``order``), the answer to whether two images are the same, names, or an entry to undo or redo."""

    version: str  # of what the page was showing
    order: Action | None = None
    compared: tuple[int, int, bool] | None = None
    names: tuple[tuple[int, str], ...] = ()  # categories, each with the suggested name that is accepted for it
    undo: int | None = None
    redo: int | None = None
    shown: int | None = None  # the category that a question was about
    spelt: bool = False  # whether the person has said that the name is meant as typed
    accepted: bool = False  # whether they have seen the preview
    # For its entry, so that a page which gets no answer can find out whether it was saved.
    uid: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{16}$")] = field(default="", compare=False)


class ChangeMaker:
    def __init__(self, review: ReviewSession) -> None:
        self._review = review
        self._previewed: dict[Change, list[Decision]] = {}  # the newest, as it will come back if it is accepted

    def make(self, change: Change) -> Outcome | Preview:
        review = self._review
        # An entry's number means the same whatever has happened since, so these two need no version.
        if change.undo is not None:
            return undo_entry(review, "page", change.undo)
        if change.redo is not None:
            return redo_entry(review, "page", change.redo)
        with recording(review, "page", is_previewed=True) as recorder:
            if change.version != review.version:
                raise FacError("the store has changed since this page was drawn, so nothing was done; look again")
            before = review.assignments
            if change.order and not change.spelt and (preview := check_spelling(before, change.order)):
                return preview
            recorder.entry = replace(recorder.entry, uid=change.uid or recorder.entry.uid)
            if change in self._previewed:
                recorder.apply(self._previewed[change])
            elif change.order:
                recorder.act(change.order)
            elif change.compared:
                recorder.compare(*change.compared)
            else:
                for category, name in change.names:
                    recorder.act(Action("name", category, name))
            preview = preview_decisions(before, review.assignments, recorder.decisions, _chosen(before, change))
            if preview and not change.accepted:
                self._previewed = {replace(change, accepted=True): recorder.decisions}
                recorder.cancel()
                return preview
        return recorder.outcome


def _chosen(assignments: Assignments, change: Change) -> np.ndarray:
    """Return whether the person has picked out each of the N images, alone or with its whole category."""
    order = change.order or Action("")
    whole = change.shown if order.category is None or order.action == "split" else order.category
    is_chosen = (assignments.categories == whole) | np.isin(assignments.categories, [each for each, _ in change.names])
    rows = np.array([*order.images, *(order.followers or ()), *(change.compared or ())[:2]], int)
    is_chosen[assignments.rows_of(assignments.hashes_of(rows))] = True  # a copy is the same photo
    return is_chosen
