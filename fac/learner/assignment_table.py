"""Which category each image of every session so far is in, as the newest session sees it."""

from dataclasses import dataclass, field, fields
from typing import Self

import numpy as np

from fac.core.types import Assignment, Reassignments, SessionAssignment, State, no_rows

# The columns that are given to users. Whatever adds, copies or reassigns a row goes through all of them.
RESULT_COLUMNS = tuple(each.name for each in fields(Assignment))
_COLUMNS = (*RESULT_COLUMNS, "first_categories", "pseudo_labels", "groups")
_STORED_AS = {"pseudo_labels": "taught"}


@dataclass(frozen=True)
class Moves:
    """The images of earlier sessions that one session moved, not counting those of a category that it joined."""

    sources: np.ndarray  # (m,) the category that each was in
    targets: np.ndarray  # (m,)
    merges: list[tuple[int, int, int]]  # the category that is no more, its successor, and the images that went there
    created: np.ndarray  # the categories that it created


@dataclass(eq=False)
class AssignmentTable:
    """Bookkeeping alone: it needs no features. A row is an image, numbered through all the sessions."""

    # (N,) each. The first three are those of `Assignment`.
    categories: np.ndarray = field(default_factory=no_rows)
    confidence: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    status: np.ndarray = field(default_factory=lambda: np.zeros(0, "U10"))
    first_categories: np.ndarray = field(default_factory=no_rows)  # as each row's own session gave them
    pseudo_labels: np.ndarray = field(default_factory=no_rows)  # the category whose statistics hold the row, or -1
    groups: np.ndarray = field(default_factory=no_rows)  # equal for rows that count as one

    starts: list[int] = field(default_factory=lambda: [0])  # each session's first row, and then the number of rows
    issued: int = 0  # the lowest id that has never been used
    moves: list[Moves] = field(default_factory=list)  # by session
    merges: dict[int, int] = field(default_factory=dict)  # the successor of each category that is no more

    def add_session(self, assignment: SessionAssignment, reassignments: Reassignments, issued: int) -> None:
        """Take in the next session, and what it changed in the earlier ones."""
        self.moves.append(self._reassign(reassignments, issued))
        self.issued = issued
        start = self.starts[-1]
        self.starts.append(start + len(assignment.categories))
        added = vars(assignment) | {"first_categories": assignment.categories, "groups": start + assignment.groups}
        for name in _COLUMNS:
            setattr(self, name, np.r_[getattr(self, name), added[name]])

    def add_gap(self) -> None:
        """Take in a session without images."""
        self.moves.append(self._reassign(Reassignments(), self.issued))
        self.starts.append(self.starts[-1])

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
        while category in self.merges:
            category = self.merges[category]
        return category

    def successors(self, categories: np.ndarray) -> np.ndarray:
        distinct, positions = np.unique(categories, return_inverse=True)
        return np.array([self.successor(category) for category in distinct.tolist()])[positions]

    def select(self, session: int | None = None) -> Assignment:
        """A copy of one session's rows, or of all."""
        rows = slice(None) if session is None else slice(*self.starts[session : session + 2])
        return Assignment(*(getattr(self, name)[rows].copy() for name in RESULT_COLUMNS))

    def merge(self, category: int, target: int) -> None:
        self.categories[self.categories == category] = target
        self.pseudo_labels[self.pseudo_labels == category] = target
        self.merges[category] = target

    def to_state(self) -> State:
        """All but `moves`, which only tell of what each session did."""
        merges = np.array(list(self.merges.items()), np.int64).reshape(-1, 2)
        numbers = {"starts": np.array(self.starts), "issued": np.array(self.issued), "joins": merges}
        return {_STORED_AS.get(name, name): getattr(self, name) for name in _COLUMNS} | numbers

    @classmethod
    def from_state(cls, state: State) -> Self:
        table = cls()
        for name in _COLUMNS:
            setattr(table, name, state[_STORED_AS.get(name, name)].astype(getattr(table, name).dtype))
        table.starts, table.issued = state["starts"].tolist(), int(state["issued"])
        table.merges = dict(state["joins"].tolist())
        return table

    def _reassign(self, reassignments: Reassignments, issued: int) -> Moves:
        rows, entries = reassignments.rows, np.arange(len(reassignments.categories))
        if len(reassignments.groups):
            rows, entries = self._rows_of_groups(reassignments)
        sources, targets = self.categories[rows], reassignments.categories[entries]
        for name in RESULT_COLUMNS:
            getattr(self, name)[rows] = getattr(reassignments, name)[entries]
        self.pseudo_labels[rows] = targets

        is_move, merges = sources != targets, []
        for category, target in reassignments.merges.tolist():
            went_along = (sources == category) & (targets == target)
            merges.append((category, target, int(went_along.sum() + (self.categories == category).sum())))
            is_move &= ~went_along
            self.merge(category, target)
        return Moves(sources[is_move], targets[is_move], merges, np.arange(self.issued, issued))

    def _rows_of_groups(self, reassignments: Reassignments) -> tuple[np.ndarray, np.ndarray]:
        """The rows that format 2's reassignments move, and the entry for each. A frame that left its burst stays."""
        entry_of_group = np.full(len(self.groups), -1)
        sessions, groups = reassignments.groups.T
        entry_of_group[np.array(self.starts)[sessions] + groups] = np.arange(len(groups))
        entries = entry_of_group[self.groups]
        (rows,) = np.nonzero((entries >= 0) & (self.categories == self.pseudo_labels))
        self.pseudo_labels[entries >= 0] = reassignments.categories[entries[entries >= 0]]
        return rows, entries[rows]
