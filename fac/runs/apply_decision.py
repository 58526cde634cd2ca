"""Carrying a decision out, in the run that it was made in or in any other. Categories are found by their images."""

from collections.abc import Sequence

import numpy as np

from fac.core.decisions import Decision, Mark
from fac.runs.assignments import Assignments

_SAMPLE = 64


class NotApplicableError(Exception):
    """The message is the reason."""


def mark(assignments: Assignments, category: int, without: np.ndarray | None = None) -> Mark:
    rows = assignments.members(category)
    rows = rows if without is None else np.setdiff1d(rows, without)
    # Hashes are in no order that has a meaning, so the first are a fair sample.
    return Mark(category, assignments.labels[category], len(rows), assignments.hashes_of(rows)[:_SAMPLE])


def apply_decision(assignments: Assignments, decision: Decision, sessions: Sequence[int]) -> None:
    """``sessions`` is how many images each had when it was made. Where it raises, nothing has changed."""
    getattr(_Application(assignments, decision, sessions), decision.action)()


class _Application:
    def __init__(self, assignments: Assignments, decision: Decision, sessions: Sequence[int]) -> None:
        self._assignments, self._decision, self._sessions = assignments, decision, sessions

    def name(self) -> None:
        assignments, name = self._assignments, self._decision.name
        if (category := self._home(self._decision.category)) is not None and assignments.labels[category] == name:
            return
        category = self._counterpart(self._decision.category)
        if name in assignments.labels.values():
            raise NotApplicableError("another category has that name here")
        assignments.rename(category, name)

    def merge(self) -> None:
        assignments, marks = self._assignments, (self._decision.category, self._decision.target)
        category, target = map(self._home, marks)
        if target is None or category != target:
            category, target = map(self._counterpart, marks)
            assignments.merge(category, target)
        # Where this run never told the two apart, neither was recognised when it was named.
        for label in (own.label for own in reversed(marks) if own and own.label):
            if not assignments.labels[target] and assignments.named(label) is None:
                assignments.rename(target, label)

    def distinct(self) -> None:
        pair = frozenset(map(self._counterpart, (self._decision.category, self._decision.target)))
        if len(pair) == 1:
            raise NotApplicableError("the two are one category here")
        self._assignments.distinct.add(pair)

    def junk(self) -> None:
        self._assignments.junk.add(self._counterpart(self._decision.category))

    def keep(self) -> None:
        self._assignments.kept.add(category := self._counterpart(self._decision.category))
        self._assignments.junk.discard(category)

    def discard(self) -> None:
        self._assignments.discard(self._images())

    def move(self) -> None:
        assignments, rows, wanted = self._assignments, self._images(), self._decision.target
        assert wanted is not None
        target = self._home(wanted)
        if wanted.label and (target is None or self._by_name(wanted) != target):
            target = assignments.open(wanted.label, int(assignments.categories[rows[0]]), 0)
        if target is None:
            raise NotApplicableError(f"the images of {_called(wanted)} are in no one category here")
        self._send(rows, target, int(assignments.categories[rows[0]]))

    def split(self) -> None:
        assignments, decision = self._assignments, self._decision
        rows = self._images() if decision.images else np.zeros(0, np.int64)
        leaving = np.r_[rows, assignments.rows_of(decision.followers)]
        source, rest = _majority(assignments.categories[leaving]), self._home(decision.category)
        if source is None and not decision.images:
            raise NotApplicableError("its images are in no one category here")
        target = assignments.named(decision.name) if decision.name else None
        if source is None:
            source = int(assignments.categories[rows[0]])
        elif (
            target is None
            and source != rest
            and self._is_mostly(source, len(leaving))
            and not assignments.labels[source]
        ):
            target = source  # this run has told them apart by itself
            assignments.rename(target, decision.name)
        if target is None:
            if not len(rows) and not len(self._followers(source)):
                raise NotApplicableError("its images have been judged one by one")
            target = assignments.open(decision.name, source, decision.new_id)
        self._send(rows, target, source)
        if rest in assignments.labels and rest != target:
            assignments.distinct.add(frozenset({rest, target}))

    def _send(self, rows: np.ndarray, target: int, source: int) -> None:
        if source != target and len(followers := self._followers(source)):
            self._assignments.move(followers, target, vouched=False)
        self._assignments.move(rows, target, vouched=True)

    def _followers(self, source: int) -> np.ndarray:
        """Only those that are still with the others, and that nobody has judged."""
        assignments, rows = self._assignments, self._assignments.rows_of(self._decision.followers)
        return rows[(assignments.categories[rows] == source) & ~np.isin(assignments.status[rows], ("reviewed", "junk"))]

    def _images(self) -> np.ndarray:
        if not len(rows := self._assignments.rows_of(self._decision.images)):
            raise NotApplicableError("the image is not in this run")
        return rows

    def _by_name(self, wanted: Mark) -> int | None:
        return self._assignments.named(wanted.label) if wanted.label else None

    def _home(self, wanted: Mark | None) -> int | None:
        """The category of that name, or else the one that holds most of those images."""
        assignments = self._assignments
        if wanted is None:
            return None
        if (named := self._by_name(wanted)) is not None:
            return named
        rows = assignments.rows_of(wanted.images)
        is_own = assignments.categories[rows] == wanted.id
        if is_own.any() and len(assignments.hashes_of(rows[is_own])) == len(wanted.images):
            return wanted.id  # whatever copies of them lie elsewhere
        return _majority(assignments.categories[rows])

    def _counterpart(self, wanted: Mark | None) -> int:
        """As `_home`, if it holds little else: what was said of the one is about to be said of all of the other."""
        assert wanted is not None
        if (category := self._home(wanted)) is None:
            fate = (
                "are in no one category here"
                if len(self._assignments.rows_of(wanted.images))
                else "are not in this run"
            )
            raise NotApplicableError(f"the images of {_called(wanted)} {fate}")
        if category != self._by_name(wanted) and (
            self._assignments.labels[category] or not self._is_mostly(category, wanted.size)
        ):
            raise NotApplicableError(
                f"the images of {_called(wanted)} are only part of {self._assignments.name(category)} here"
            )
        return category

    def _is_mostly(self, category: int, images: int) -> bool:
        """Whether so many are over half of it, allowing for the sessions that have grown or come since."""
        assignments = self._assignments
        then = np.pad(self._sessions, (0, len(assignments.starts)))[: len(assignments.starts) - 1]
        shares = np.minimum(then / np.diff(assignments.starts), 1)
        return bool(2 * images > shares[assignments.sessions[assignments.members(category)]].sum())


def _majority(categories: np.ndarray) -> int | None:
    votes = np.bincount(categories, minlength=1)
    return int(votes.argmax()) if 2 * votes.max() > len(categories) else None


def _called(wanted: Mark) -> str:
    return wanted.label or f"the earlier new-{wanted.id}"
