"""The category that a run's sessions have given each image, before the review log is applied."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fac.core.decisions import HASH_DIGITS
from fac.core.types import StoredCorrections, no_rows
from fac.learner.assignment_table import AssignmentTable
from fac.store.runs import SessionRecord


@dataclass(eq=False)
class OwnAssignments(AssignmentTable):
    """The learner's bookkeeping, with the N images' hashes and labels. It follows from the result files alone."""

    hashes: np.ndarray = field(default_factory=lambda: np.zeros(0, f"S{HASH_DIGITS}"))  # (N,)
    given: np.ndarray = field(default_factory=no_rows)  # (N,) each image's position in `given_labels`, or -1
    given_labels: list[str] = field(default_factory=list)
    labels: dict[int, str] = field(default_factory=dict)  # of every category that exists now, in the model's order
    first_sessions: dict[int, int] = field(default_factory=dict)  # the session in which each category began
    class_categories: dict[str, int] = field(default_factory=dict)  # the category of each annotated class, by its key
    left_out: np.ndarray = field(default_factory=no_rows)  # the rows that were junk when the newest session was learnt

    def add(self, record: SessionRecord, corrections: StoredCorrections | None) -> None:
        """Append the next session, after the corrections that it was learnt with."""
        if corrections:
            self._correct(corrections)
        self.first_sessions = dict.fromkeys(record.labels, len(self.starts) - 1) | self.first_sessions
        self.add_session(record.assignment, record.reassignments, record.issued)
        self.labels = dict(record.labels)
        self.hashes = np.r_[self.hashes, record.hashes.astype(self.hashes.dtype)]
        positions = {label: position for position, label in enumerate(self.given_labels)}
        given = [positions.setdefault(label, len(positions)) if label else -1 for label in record.given_labels()]
        self.given, self.given_labels = np.r_[self.given, np.array(given, np.int64)], list(positions)
        vars(self).pop("order", None)

    @property
    def newest(self) -> int:
        """The last session that has images."""
        return self.starts.index(self.starts[-1]) - 1

    @cached_property
    def order(self) -> np.ndarray:
        """(N,) the rows, sorted by their hashes."""
        return np.argsort(self.hashes, kind="stable")

    def members(self, category: int) -> np.ndarray:
        return np.flatnonzero(self.categories == category)

    def rows_of(self, hashes: Iterable[str]) -> np.ndarray:
        """Find the rows of the images with these hashes, copies included."""
        wanted = np.array(list(dict.fromkeys(content[:HASH_DIGITS] for content in hashes)), self.hashes.dtype)
        if not len(wanted):
            return no_rows()
        starts = np.searchsorted(self.hashes, wanted, "left", self.order)
        counts = np.searchsorted(self.hashes, wanted, "right", self.order) - starts
        return self.order[np.repeat(starts - counts.cumsum() + counts, counts) + np.arange(counts.sum())]

    def hashes_of(self, rows: np.ndarray) -> tuple[str, ...]:
        return tuple(np.unique(self.hashes[rows]).astype(str).tolist())

    def were_there(self, sizes: Sequence[int]) -> np.ndarray:
        """(N,) whether each image was there when the sessions had these sizes. A session grows at its end."""
        is_there = np.zeros(len(self.hashes), bool)
        for start, stop, size in zip(self.starts, self.starts[1:], sizes, strict=False):
            is_there[start : min(start + size, stop)] = True
        return is_there

    def _correct(self, corrections: StoredCorrections) -> None:
        self.categories[corrections.rows] = corrections.categories
        self.pseudo_labels[corrections.rows] = corrections.pseudo_labels
        self.left_out = corrections.discarded
        self.first_sessions |= dict.fromkeys(corrections.opened.tolist(), self.newest)
        self.issued = max([self.issued, *(corrections.opened + 1).tolist()])
        for category, target in corrections.merges.tolist():
            self.first_sessions[target] = min(self.first_sessions[target], self.first_sessions[category])
            self.merges[category] = target
        self.class_categories = dict(zip(corrections.keys.tolist(), corrections.class_categories.tolist(), strict=True))


def map_ids(categories: np.ndarray, targets: dict[int, int]) -> np.ndarray:
    """Replace each category by its target. -1 stays -1."""
    table = np.full(max(targets, default=0) + 2, -1)
    table[list(targets)] = list(targets.values())
    return table[categories]


def most_common(ids: np.ndarray) -> int:
    return int(np.bincount(ids).argmax())


def find_majority(ids: np.ndarray) -> int | None:
    """Return the id that makes up more than half of them, if any does."""
    votes = np.bincount(ids, minlength=1)
    return int(votes.argmax()) if 2 * votes.max() > len(ids) else None
