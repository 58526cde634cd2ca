"""Which category each image of a run is in, as the sessions placed it and review then corrected it."""

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from fac.core.decisions import HASH_DIGITS
from fac.core.text import as_name
from fac.core.types import Amendment, Assignment, Placement
from fac.learner.model import category_name
from fac.learner.placements import Placements

_JUDGED = ("reviewed", "junk")


class Assignments(Placements):
    """With the categories' names, and what a person has said of categories and images."""

    def __init__(self) -> None:
        super().__init__()
        self.hashes = np.zeros(0, f"S{HASH_DIGITS}")
        self.is_vouched = np.zeros(0, bool)  # whether it was in its category when a person spoke of that as a whole
        self._has_verdicts = False
        self._before_junk: dict[int, str] = {}  # by row, the status of each image that was discarded
        self.labels: dict[int, str] = {}  # of every category that there is now, in the order of their ids
        self.born: dict[int, int] = {}  # in which session
        self.junk: set[int] = set()
        self.kept: set[int] = set()  # said to be right as they are
        self.distinct: set[frozenset[int]] = set()
        self.former: dict[str, int] = {}  # labels that were replaced
        self.parents: dict[int, int] = {}  # of the categories that were split off
        # `categories` and `taught` as the newest session left them, before any review of it.
        self.as_placed = self.categories
        self.as_learnt = self.taught
        self.confidence_as_placed = self.confidence
        # `as_placed`, with the merges since and the subclusters that have moved, but no answer about single images.
        self.guessed = self.categories

    def add(
        self, hashes: np.ndarray, placed: Placement, amendment: Amendment, labels: Mapping[int, str], issued: int
    ) -> None:
        """Take in the next session, and the categories as it left them."""
        session, start = len(self.starts) - 1, len(self.hashes)
        self.labels = self.labels | dict(labels)
        self.born = dict.fromkeys(labels, session) | self.born
        self.place(placed, amendment, issued)
        self.labels = dict(labels)
        self.hashes = np.r_[self.hashes, hashes.astype(self.hashes.dtype)]
        self.is_vouched = np.r_[self.is_vouched, np.zeros(len(hashes), bool)]
        self.as_placed = self.categories.copy()
        self.as_learnt = self.taught.copy()
        self.confidence_as_placed = self.confidence.copy()
        self.guessed = self.categories.copy()

        if "_rows_by_hash" in vars(self):  # it has been needed already
            self._index(self._rows_by_hash, start)
        self._extend_verdicts_to_copies(start)

    @property
    def is_given(self) -> np.ndarray:
        """Whether each image's category is a label or a person's word. A category that has a name always has such."""
        is_given = (self.is_vouched | np.isin(self.status, ("labelled", "reviewed"))) & ~self.is_discarded
        spoken_of = self.junk.union(self.kept, *self.distinct, (each for each, label in self.labels.items() if label))
        return is_given | np.isin(self.categories, list(spoken_of - set(self.categories[is_given].tolist())))

    @property
    def is_discarded(self) -> np.ndarray:
        """Whether each image is junk in a category that is not."""
        return (self.status == "junk") & (self.taught < 0)

    @property
    def is_judged(self) -> np.ndarray:
        """Whether a person has spoken of each very image in review."""
        return np.isin(self.status, _JUDGED)

    def are_judged(self, rows: np.ndarray) -> np.ndarray:
        return np.isin(self.status[rows], _JUDGED)

    def copy(self) -> Self:
        """One that no decision on this one alters."""
        twin = copy(self)
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray | dict | set) and name != "_rows_by_hash":
                setattr(twin, name, value.copy())
        return twin

    @property
    def names(self) -> dict[int, str]:
        taken = set(self.labels.values())
        return {category: category_name(category, label, taken) for category, label in self.labels.items()}

    def name(self, category: int) -> str:
        return category_name(category, self.labels[category], self.labels.values())

    def named(self, name: str) -> int | None:
        """The category that has this label, or else one whose label differs only as typing does."""
        wanted = _folded(name)
        alike = [category for category, label in self.labels.items() if label and _folded(label) == wanted]
        return min(alike, key=lambda category: self.labels[category] != name, default=None)

    def current_name(self, label: str) -> str:
        """What the category that had this label is called now."""
        return self.labels[self.successor(self.former[label])] or label if label in self.former else label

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

    def verdicts(self, among: np.ndarray | None = None) -> dict[str, tuple[int, str]]:
        """By hash, the category and status of each image that a person has judged, of all rows or ``among`` some."""
        rows = np.flatnonzero(self.is_judged) if among is None else among[self.are_judged(among)]
        return {self.hashes[row].decode(): (int(self.categories[row]), str(self.status[row])) for row in rows.tolist()}

    def select(self, session: int | None = None) -> Assignment:
        """A copy of one session's rows, or of all. Every image of a junk category has the status junk."""
        selected = super().select(session)
        return replace(
            selected, status=np.where(np.isin(selected.categories, list(self.junk)), "junk", selected.status)
        )

    def vouch_for(self, *categories: int) -> None:
        """What a person says of a whole category is about the images that it has now."""
        self.is_vouched |= np.isin(self.categories, categories)

    def rename(self, category: int, label: str) -> None:
        if self.labels[category]:
            self.former[self.labels[category]] = category
        self.labels[category] = label

    def merge(self, category: int, target: int) -> None:
        if label := self.labels[category]:
            self.former[label] = target
            self.labels[target] = self.labels[target] or label
        self.born[target] = min(self.born[target], self.born[category])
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
            self._has_verdicts = True
            judged = rows[(self.status[rows] != "labelled") | (self.categories[rows] != target)]
            self.status[judged] = "reviewed"
            self.confidence[judged] = 1
        else:
            self.status[rows[self.status[rows] == "labelled"]] = "confident"
            self.is_vouched[rows] = False
        self.categories[rows] = self.taught[rows] = target
        self._tidy(sources, target)

    def discard(self, rows: np.ndarray) -> None:
        sources = np.unique(np.r_[self.categories[rows], self.taught[rows]])
        self._has_verdicts = True
        fresh = rows[self.status[rows] != "junk"]
        self._before_junk.update(zip(fresh.tolist(), self.status[fresh].tolist(), strict=True))
        self.status[rows] = "junk"
        self.taught[rows] = -1
        self._tidy(sources, int(self.categories[rows[0]]))

    def restore(self, rows: np.ndarray) -> None:
        """Take back `discard`. A category that was junk because all of its images were is so no longer."""
        rows = rows[self.status[rows] == "junk"]
        for category in np.unique(self.categories[rows]).tolist():
            members = self.members(category)
            if (self.status[members] == "junk").all():
                self.junk.discard(category)
                self.taught[members] = -1
        self.status[rows] = [self._before_junk[row] for row in rows.tolist()]
        self.taught[rows] = self.categories[rows]

    def _extend_verdicts_to_copies(self, start: int) -> None:
        """What a person said of an image holds for its unlabelled copies, from the row ``start`` on."""
        if not self._has_verdicts:
            return
        repeated = self.rows_of(self.hashes[start:].astype(str).tolist())
        for content, (category, status) in self.verdicts(np.sort(repeated[repeated < start])).items():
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
        super().merge(category, successor)
        self.guessed[self.guessed == category] = successor
        self.junk.discard(category)
        pairs = ((pair - {category}) | {successor} if category in pair else pair for pair in self.distinct)
        self.distinct = {pair for pair in pairs if len(pair) == 2}

    @cached_property
    def _rows_by_hash(self) -> dict[str, list[int]]:
        return self._index({}, 0)

    def _index(self, rows: dict[str, list[int]], start: int) -> dict[str, list[int]]:
        for row, content in enumerate(self.hashes[start:].astype(str).tolist(), start):
            rows.setdefault(content, []).append(row)
        return rows


def _folded(name: str) -> str:
    return as_name(name).casefold()
