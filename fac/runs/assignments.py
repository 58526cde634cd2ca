"""Which category each image of a run is in, as the sessions placed it and review then corrected it."""

from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np

from fac.core.decisions import HASH_DIGITS
from fac.core.text import as_name
from fac.core.types import Assignment, Placement
from fac.learner.model import category_name


class Assignments:
    """Bookkeeping alone: it needs no features. A row is an image, numbered through all the sessions."""

    def __init__(self) -> None:
        self.starts = [0]  # the first row of each session, and then the number of rows
        self.hashes = np.zeros(0, f"S{HASH_DIGITS}")
        self.categories = np.zeros(0, np.int64)
        self.taught = np.zeros(0, np.int64)  # the category whose statistics hold the row, or -1
        self.groups = np.zeros(0, np.int64)  # the row's group: equal for rows that count as one
        self.confidence = np.zeros(0, np.float32)
        self.status = np.zeros(0, "U10")
        self.labels: dict[int, str] = {}  # of every category that there is now, in the order of their ids
        self.issued = 0  # the lowest id that has never been used
        self.born: dict[int, int] = {}  # in which session
        self.junk: set[int] = set()
        self.kept: set[int] = set()  # said to be right as they are
        self.distinct: set[frozenset[int]] = set()
        self.former: dict[str, int] = {}  # labels that were replaced
        self.parents: dict[int, int] = {}  # of the categories that were split off
        self._successors: dict[int, int] = {}  # of the categories that are no more
        # `categories` and `taught` as the newest session left them, before any review of it.
        self.as_placed = self.categories
        self.as_learnt = self.taught

    def add(self, hashes: np.ndarray, placed: Placement, labels: Mapping[int, str], issued: int) -> None:
        """Take in the next session, and the categories as it left them."""
        session = len(self.starts) - 1
        start = len(self.hashes)
        self.starts.append(start + len(hashes))
        self.hashes = np.r_[self.hashes, hashes.astype(self.hashes.dtype)]
        self.categories = np.r_[self.categories, placed.categories]
        self.taught = np.r_[self.taught, placed.taught]
        self.groups = np.r_[self.groups, start + placed.units]
        self.confidence = np.r_[self.confidence, placed.confidence]
        self.status = np.r_[self.status, placed.status]
        self.as_placed = self.categories.copy()
        self.as_learnt = self.taught.copy()
        self.labels = dict(labels)
        self.issued = issued
        self.born = dict.fromkeys(labels, session) | self.born
        vars(self).pop("_rows_by_hash", None)
        self._extend_verdicts_to_copies(start)

    @property
    def sizes(self) -> tuple[int, ...]:
        """How many images each session has."""
        return tuple(np.diff(self.starts).tolist())

    @property
    def sessions(self) -> np.ndarray:
        """The session of each row."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @property
    def names(self) -> dict[int, str]:
        return {category: self.name(category) for category in self.labels}

    def name(self, category: int) -> str:
        return category_name(category, self.labels[category])

    def named(self, name: str) -> int | None:
        """The category that has this label, or else one whose label differs only as typing does."""
        wanted = _folded(name)
        alike = [category for category, label in self.labels.items() if label and _folded(label) == wanted]
        return min(alike, key=lambda category: self.labels[category] != name, default=None)

    def successor(self, category: int) -> int:
        """The category that has taken this one's place, or itself while it exists."""
        while category in self._successors:
            category = self._successors[category]
        return category

    def members(self, category: int) -> np.ndarray:
        return np.flatnonzero(self.categories == category)

    def rows_of(self, hashes: Iterable[str]) -> np.ndarray:
        """The images with these hashes, copies included."""
        rows: list[int] = []
        for content in dict.fromkeys(hashes):
            rows += self._rows_by_hash.get(content[:HASH_DIGITS], ())
        return np.array(rows, np.int64)

    def hashes_of(self, rows: np.ndarray) -> tuple[str, ...]:
        return tuple(np.unique(self.hashes[rows]).astype(str).tolist())

    def verdicts(self) -> dict[str, tuple[int, str]]:
        """By hash, the category and status of each image that a person has judged."""
        rows = np.flatnonzero(np.isin(self.status, ("reviewed", "junk")))
        return {self.hashes[row].decode(): (int(self.categories[row]), str(self.status[row])) for row in rows}

    def select(self, session: int | None = None) -> Assignment:
        """A copy of one session's rows, or of all. Every image of a junk category has the status junk."""
        rows = slice(None) if session is None else slice(*self.starts[session : session + 2])
        status = np.where(np.isin(self.categories[rows], list(self.junk)), "junk", self.status[rows])
        return Assignment(self.categories[rows].copy(), self.confidence[rows].copy(), status)

    def rename(self, category: int, label: str) -> None:
        if self.labels[category]:
            self.former[self.labels[category]] = category
        self.labels[category] = label

    def merge(self, category: int, target: int) -> None:
        if label := self.labels[category]:
            self.former[label] = target
            self.labels[target] = self.labels[target] or label
        self.born[target] = min(self.born[target], self.born[category])
        self.categories[self.categories == category] = target
        self._retire(category, target)

    def open(self, label: str, parent: int, wanted: int) -> int:
        """A new category, with the ``wanted`` id unless that has been used."""
        category = max(wanted, self.issued)
        self.issued = category + 1
        self.labels[category] = label
        self.parents[category] = parent
        self.born[category] = len(self.starts) - 2
        return category

    def move(self, rows: np.ndarray, target: int, *, vouched: bool) -> None:
        """``vouched`` is whether a person judged these very images, rather than one that they look like."""
        sources = np.unique(np.r_[self.categories[rows], self.taught[rows]])
        if vouched:
            judged = rows[(self.status[rows] != "labelled") | (self.categories[rows] != target)]
            self.status[judged] = "reviewed"
            self.confidence[judged] = 1
        else:
            self.status[rows[self.status[rows] == "labelled"]] = "confident"
        self.categories[rows] = self.taught[rows] = target
        self._tidy(sources, target)

    def discard(self, rows: np.ndarray) -> None:
        sources = np.unique(np.r_[self.categories[rows], self.taught[rows]])
        self.status[rows] = "junk"
        self.taught[rows] = -1
        self._tidy(sources, int(self.categories[rows[0]]))

    def _extend_verdicts_to_copies(self, start: int) -> None:
        """What a person said of an image holds for its unlabelled copies, from the row ``start`` on."""
        for content, (category, status) in self.verdicts().items():
            copies = self.rows_of([content])
            copies = copies[(copies >= start) & (self.status[copies] != "labelled")]
            if not len(copies):
                continue
            if status == "junk":
                self.discard(copies)
            else:
                self.move(copies, category, vouched=True)

    def _tidy(self, categories: np.ndarray, successor: int) -> None:
        """Every category must have images, and statistics. One that has been emptied gives way to ``successor``."""
        for category in categories[categories >= 0].tolist():
            rows = self.members(category)
            is_junk = self.status[rows] == "junk"
            if not len(rows):
                self._retire(category, successor)
            elif is_junk.all():
                self.junk.add(category)
                self.taught[rows] = category
            elif not (self.taught == category).any():
                self.taught[rows[~is_junk]] = category

    def _retire(self, category: int, successor: int) -> None:
        del self.labels[category]
        self._successors[category] = successor
        self.taught[self.taught == category] = successor
        self.junk.discard(category)
        self.distinct = {(pair - {category}) | {successor} if category in pair else pair for pair in self.distinct}

    @cached_property
    def _rows_by_hash(self) -> dict[str, list[int]]:
        rows: dict[str, list[int]] = {}
        for row, content in enumerate(self.hashes.astype(str).tolist()):
            rows.setdefault(content, []).append(row)
        return rows


def _folded(name: str) -> str:
    return as_name(name).casefold()
