"""Which category each image of every session so far is in, as the newest session sees it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fac.core.types import Assignment, Reassignments, SessionAssignment, State

_COLUMNS = ("categories", "first_categories", "pseudo_labels", "groups", "confidence", "status")
_STORED_AS = {"pseudo_labels": "taught"}


@dataclass(frozen=True)
class Moves:
    """The images of earlier sessions that one session moved, not counting those of a category that it joined."""

    sources: np.ndarray  # (m,) the category that each was in
    targets: np.ndarray  # (m,)
    joins: list[tuple[int, int, int]]  # the category that is no more, its successor, and the images that went there
    created: np.ndarray  # the categories that it created


class AssignmentTable:
    """Bookkeeping alone: it needs no features. A row is an image, numbered through all the sessions."""

    def __init__(self) -> None:
        self.starts = [0]  # the first row of each session, and then the number of rows
        self.categories = np.zeros(0, np.int64)
        self.first_categories = np.zeros(0, np.int64)  # as each row's own session gave them
        self.pseudo_labels = np.zeros(0, np.int64)  # the category whose statistics hold the row, or -1
        self.groups = np.zeros(0, np.int64)  # the row's group: equal for rows that count as one
        self.confidence = np.zeros(0, np.float32)
        self.status = np.zeros(0, "U10")
        self.issued = 0  # the lowest id that has never been used
        self.moves: list[Moves] = []  # by session
        self.joins: dict[int, int] = {}  # the successor of each category that is no more

    def add_session(self, assignment: SessionAssignment, reassignments: Reassignments, issued: int) -> None:
        """Take in the next session, and what it changed in the earlier ones."""
        self.moves.append(self._reassign(reassignments, issued))
        self.issued = issued
        start = self.starts[-1]
        self.starts.append(start + len(assignment.categories))
        self.categories = np.r_[self.categories, assignment.categories]
        self.first_categories = np.r_[self.first_categories, assignment.categories]
        self.pseudo_labels = np.r_[self.pseudo_labels, assignment.pseudo_labels]
        self.groups = np.r_[self.groups, start + assignment.groups]
        self.confidence = np.r_[self.confidence, assignment.confidence]
        self.status = np.r_[self.status, assignment.status]

    @property
    def sizes(self) -> tuple[int, ...]:
        """How many images each session has."""
        return tuple(np.diff(self.starts).tolist())

    @property
    def sessions(self) -> np.ndarray:
        """The session of each row."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def successor(self, category: int) -> int:
        """The category that has taken this one's place, or itself while it exists."""
        while category in self.joins:
            category = self.joins[category]
        return category

    def successors(self, categories: np.ndarray) -> np.ndarray:
        distinct, positions = np.unique(categories, return_inverse=True)
        return np.array([self.successor(category) for category in distinct.tolist()])[positions]

    def select(self, session: int | None = None) -> Assignment:
        """A copy of one session's rows, or of all."""
        rows = slice(None) if session is None else slice(*self.starts[session : session + 2])
        return Assignment(self.categories[rows].copy(), self.confidence[rows].copy(), self.status[rows].copy())

    def merge(self, category: int, target: int) -> None:
        self.categories[self.categories == category] = target
        self.pseudo_labels[self.pseudo_labels == category] = target
        self.joins[category] = target

    def to_state(self) -> State:
        """All but `moves`, which only tell of what each session did."""
        joins = np.array(list(self.joins.items()), np.int64).reshape(-1, 2)
        numbers = {"starts": np.array(self.starts), "issued": np.array(self.issued), "joins": joins}
        return {_STORED_AS.get(name, name): getattr(self, name) for name in _COLUMNS} | numbers

    @classmethod
    def from_state(cls, state: State) -> Self:
        table = cls()
        for name in _COLUMNS:
            setattr(table, name, state[_STORED_AS.get(name, name)].astype(getattr(table, name).dtype))
        table.starts, table.issued = state["starts"].tolist(), int(state["issued"])
        table.joins = dict(state["joins"].tolist())
        return table

    def _reassign(self, reassignments: Reassignments, issued: int) -> Moves:
        rows, entries = reassignments.rows, np.arange(len(reassignments.categories))
        if len(reassignments.groups):
            rows, entries = self._rows_of_groups(reassignments)
        sources, targets = self.categories[rows], reassignments.categories[entries]
        self.categories[rows] = self.pseudo_labels[rows] = targets
        self.confidence[rows] = reassignments.confidence[entries]
        self.status[rows] = reassignments.status[entries]

        is_move, joins = sources != targets, []
        for category, target in reassignments.joins.tolist():
            went_along = (sources == category) & (targets == target)
            joins.append((category, target, int(went_along.sum() + (self.categories == category).sum())))
            is_move &= ~went_along
            self.merge(category, target)
        return Moves(sources[is_move], targets[is_move], joins, np.arange(self.issued, issued))

    def _rows_of_groups(self, reassignments: Reassignments) -> tuple[np.ndarray, np.ndarray]:
        """The rows that format 2's reassignments move, and the entry for each. A frame that left its burst stays."""
        entry_of_group = np.full(len(self.groups), -1)
        sessions, groups = reassignments.groups.T
        entry_of_group[np.array(self.starts)[sessions] + groups] = np.arange(len(groups))
        entries = entry_of_group[self.groups]
        (rows,) = np.nonzero((entries >= 0) & (self.categories == self.pseudo_labels))
        self.pseudo_labels[entries >= 0] = reassignments.categories[entries[entries >= 0]]
        return rows, entries[rows]
