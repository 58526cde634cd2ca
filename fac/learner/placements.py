"""Which category each image of every session so far is in, as the newest session sees it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fac.core.types import Amendment, Assignment, Placement, State

_COLUMNS = ("categories", "first_categories", "taught", "groups", "confidence", "status")


@dataclass(frozen=True)
class Moves:
    """The images of earlier sessions that one session moved, not counting those of a category that it joined."""

    sources: np.ndarray  # (m,) the category that each was in
    targets: np.ndarray  # (m,)
    joins: list[tuple[int, int, int]]  # the category that is no more, its successor, and the images that went there
    founded: np.ndarray  # the categories that it founded


class Placements:
    """Bookkeeping alone: it needs no features. A row is an image, numbered through all the sessions."""

    def __init__(self) -> None:
        self.starts = [0]  # the first row of each session, and then the number of rows
        self.categories = np.zeros(0, np.int64)
        self.first_categories = np.zeros(0, np.int64)  # as each row's own session gave them
        self.taught = np.zeros(0, np.int64)  # the category whose statistics hold the row, or -1
        self.groups = np.zeros(0, np.int64)  # the row's group: equal for rows that count as one
        self.confidence = np.zeros(0, np.float32)
        self.status = np.zeros(0, "U10")
        self.issued = 0  # the lowest id that has never been used
        self.moves: list[Moves] = []  # by session
        self.joins: dict[int, int] = {}  # the successor of each category that is no more

    def place(self, placed: Placement, amendment: Amendment, issued: int) -> None:
        """Take in the next session, and what it changed in the earlier ones."""
        self.moves.append(self._amend(amendment, issued))
        self.issued = issued
        start = self.starts[-1]
        self.starts.append(start + len(placed.categories))
        self.categories = np.r_[self.categories, placed.categories]
        self.first_categories = np.r_[self.first_categories, placed.categories]
        self.taught = np.r_[self.taught, placed.taught]
        self.groups = np.r_[self.groups, start + placed.units]
        self.confidence = np.r_[self.confidence, placed.confidence]
        self.status = np.r_[self.status, placed.status]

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
        self.taught[self.taught == category] = target
        self.joins[category] = target

    def to_state(self) -> State:
        """All but `moves`, which only tell of what each session did."""
        joins = np.array(list(self.joins.items()), np.int64).reshape(-1, 2)
        numbers = {"starts": np.array(self.starts), "issued": np.array(self.issued), "joins": joins}
        return {name: getattr(self, name) for name in _COLUMNS} | numbers

    @classmethod
    def from_state(cls, state: State) -> Self:
        placements = cls()
        for name in _COLUMNS:
            setattr(placements, name, state[name].astype(getattr(placements, name).dtype))
        placements.starts, placements.issued = state["starts"].tolist(), int(state["issued"])
        placements.joins = dict(state["joins"].tolist())
        return placements

    def _amend(self, amendment: Amendment, issued: int) -> Moves:
        rows, entries = amendment.rows, np.arange(len(amendment.categories))
        if len(amendment.groups):
            rows, entries = self._rows_of_groups(amendment)
        sources, targets = self.categories[rows], amendment.categories[entries]
        self.categories[rows] = self.taught[rows] = targets
        self.confidence[rows] = amendment.confidence[entries]
        self.status[rows] = amendment.status[entries]

        is_move, joins = sources != targets, []
        for category, target in amendment.joins.tolist():
            went_along = (sources == category) & (targets == target)
            joins.append((category, target, int(went_along.sum() + (self.categories == category).sum())))
            is_move &= ~went_along
            self.merge(category, target)
        return Moves(sources[is_move], targets[is_move], joins, np.arange(self.issued, issued))

    def _rows_of_groups(self, amendment: Amendment) -> tuple[np.ndarray, np.ndarray]:
        """The rows that an amendment of format 2 moves, and its entry for each. It left dissenting frames alone."""
        entry_of_group = np.full(len(self.groups), -1)
        sessions, groups = amendment.groups.T
        entry_of_group[np.array(self.starts)[sessions] + groups] = np.arange(len(groups))
        entries = entry_of_group[self.groups]
        (rows,) = np.nonzero((entries >= 0) & (self.categories == self.taught))
        self.taught[entries >= 0] = amendment.categories[entries[entries >= 0]]
        return rows, entries[rows]
