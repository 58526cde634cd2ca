"""A run and the review log, played through together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from fac.core.decisions import Entry
from fac.core.errors import FacError
from fac.core.progress import silent
from fac.core.text import counted
from fac.core.types import Item
from fac.learner.model import Model
from fac.learner.stages.embed import embed_features
from fac.learner.stages.revise import Revision
from fac.methods.presets import Method
from fac.runs.apply_decision import NotApplicableError, apply_decision
from fac.runs.assignments import Assignments
from fac.runs.loader import Loader
from fac.store.reviews import entries_in_force, undoings
from fac.store.root import Store
from fac.store.runs import Step
from fac.store.spaces import Space

_MOST_LOST_TOLD = 5


@dataclass(frozen=True)
class LostDecision:
    """A decision that this run could not take over."""

    entry: int
    position: int  # among the entry's decisions
    reason: str


def pending_entries(log: list[Entry], steps: Sequence[Step]) -> list[Entry]:
    """The entries that apply after the last of ``steps``, and were not applied before it."""
    applied = {number for step in steps for number in step.reviews}
    return [entry for entry in entries_in_force(log) if entry.after < len(steps) and entry.number not in applied]


class History:
    def __init__(self, store: Store, space: Space, log: list[Entry]) -> None:
        self._store, self._space, self.log = store, space, log
        self.assignments = Assignments()
        self.steps: list[Step] = []  # those that have been played
        self.session_notes: list[list[str]] = []  # of each of them
        self.wholly_labelled: list[bool] = []  # each of them, as it was learnt
        self.lost: list[LostDecision] = []
        self.decided = 0  # how many decisions hold
        self._sessions_of_run = 0
        self._items = cache(self._session_items)

    def reach(self, steps: Sequence[Step], sessions: int) -> Self:
        """Go on to the end of so many sessions of a run, and of the review that followed the last of them."""
        self._sessions_of_run = len(steps)
        for session in range(len(self.steps), sessions):
            step = steps[session]
            self.steps.append(step)
            record = self._store.results.record(step)
            self.session_notes.append(record.notes)
            self.wholly_labelled.append(bool((record.placement.status == "labelled").all()))
            self.assignments.add(record.hashes, record.placement, record.amendment, record.labels, record.issued)
            if session + 1 < len(steps):
                self.decide(steps[session + 1].reviews)
            else:
                self.decide([entry.number for entry in pending_entries(self.log, steps)])
        return self

    def decide(self, numbers: Sequence[int]) -> None:
        """Apply these entries of the log."""
        if max(numbers, default=0) > len(self.log):
            raise FacError(
                f"the review log of {self._store.folder} has lost entry {max(numbers)}; restore it from a backup"
            )
        for entry in (self.log[number - 1] for number in numbers):
            for position, decision in enumerate(entry.decisions):
                try:
                    apply_decision(self.assignments, decision, entry.sessions)
                    self.decided += 1
                except NotApplicableError as error:
                    self.lost.append(LostDecision(entry.number, position, str(error)))

    def take_back(self, entry: Entry, before: Assignments) -> None:
        """The entry that was applied last, given the assignments as they were before it."""
        lost = [decision for decision in self.lost if decision.entry != entry.number]
        self.decided -= len(entry.decisions) - (len(self.lost) - len(lost))
        self.assignments, self.lost = before, lost

    def items(self, session: int | None = None) -> list[Item]:
        """The images as the run saw them. Of one that has since left the store, only id and hash remain."""
        sessions = range(len(self.steps)) if session is None else [session]
        return [item for number in sessions for item in self._items(number)]

    def current_labels(self, labels: Sequence[str]) -> list[str]:
        """A labelled class that review has renamed or merged goes on taking the images that bear its old label."""
        assignments = self.assignments
        labelled = set(assignments.categories[assignments.status == "labelled"].tolist())
        in_use = set(assignments.labels.values())
        renamed = {}
        for label, category in assignments.former.items():
            successor = assignments.successor(category)
            if label not in in_use and successor in labelled:
                renamed[label] = assignments.labels[successor]
        return [renamed.get(label) or label for label in labels]

    def revision(self, method: Method, model: Model, device: str) -> Revision:
        """All that has been decided since the newest session's ``model`` was learnt. ``device`` is for its backbone."""
        assignments = self.assignments
        old_position = {category: position for position, category in enumerate(model.ids)}
        new_position = {category: position for position, category in enumerate(assignments.labels)}
        successors = np.array([new_position[assignments.successor(category)] for category in model.ids])
        origins = np.array([old_position[_origin(assignments, category, old_position)] for category in new_position])
        before = _positions(assignments.as_learnt, old_position)
        after = _positions(assignments.taught, new_position)

        # Merges need no rows. Any other change needs all the rows of the categories that lost or gained some.
        if_only_merged = np.r_[successors, -1][before]
        has_moved = if_only_merged != after
        touched = np.setdiff1d(np.r_[if_only_merged[has_moved], after[has_moved]], -1)
        rows = np.flatnonzero(np.isin(if_only_merged, touched) | np.isin(after, touched))
        rows, features = self._features(rows, method, model, device)
        return Revision(
            ids=tuple(assignments.labels),
            labels=tuple(assignments.labels.values()),
            issued=assignments.issued,
            successors=successors,
            origins=origins,
            features=features,
            groups=assignments.groups[rows],
            before=before[rows],
            after=after[rows],
        )

    def _features(self, rows: np.ndarray, method: Method, model: Model, device: str) -> tuple[np.ndarray, np.ndarray]:
        """Those of the rows whose features are still in the store, and the features as the model sees them."""
        if len(rows):
            every = self.items()
            rows = rows[self._space.holds([every[row] for row in rows])]
        if not len(rows):
            return rows, np.zeros((0, 0), np.float32)
        items = [every[row] for row in rows]
        loader = Loader(self._store, self._space, method.trainer.tune, device, silent)
        images = loader.images(items, self._space.features(items)).with_weights(model.backbone)
        return rows, embed_features(method, model, images.features)

    def notes(self) -> list[str]:
        """What a user must know of the decisions that do not hold in this run, or not at this point of it."""
        described = [
            f"“{self.log[lost.entry - 1].decisions[lost.position].text}” does not hold in this run: {lost.reason}"
            for lost in self.lost
        ]
        notes = described[:_MOST_LOST_TOLD]
        if rest := described[_MOST_LOST_TOLD:]:
            notes.append(
                f"fac review log lists {counted(len(rest), 'more decision')} that this run could not take over"
            )
        if later := [entry for entry in entries_in_force(self.log) if entry.after >= len(self.steps)]:
            decisions = sum(len(entry.decisions) for entry in later)
            session = max(entry.after for entry in later)
            if session < self._sessions_of_run:
                notes.append(f"this leaves out {counted(decisions, 'review decision')}, made after a later session")
            else:
                notes.append(
                    f"{counted(decisions, 'review decision')} will apply once this run reaches session {session}"
                )
        undone = undoings(self.log).keys()
        if stale := [session for session, step in enumerate(self.steps) if undone & set(step.reviews)]:
            notes.append(
                f"session {stale[0]} was learnt with a decision that has been undone; fac discover repeats it without"
            )
        return notes

    def _session_items(self, session: int) -> list[Item]:
        present = {(item.id, item.hash): item for item in self._space.session(session).items()}
        images = self._store.results.images(self.steps[session])
        return [present.get(image) or Item(image[0], hash=image[1]) for image in images]


def _positions(categories: np.ndarray, position_of: dict[int, int]) -> np.ndarray:
    """Of each category id. -1 stays -1."""
    table = np.full(max(position_of) + 2, -1)
    table[list(position_of)] = list(position_of.values())
    return table[categories]


def _origin(assignments: Assignments, category: int, known: dict[int, int]) -> int:
    """The known category that it is, or was split off from."""
    while category not in known:
        category = assignments.parents[category]
    return category
