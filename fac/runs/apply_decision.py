"""Applying a decision, in the run that it was made in or in any other. Categories are found by their images."""

from collections.abc import Sequence
from typing import assert_never

import numpy as np

from fac.core.decisions import CategoryReference, Decision
from fac.runs.assignments import Assignments

_SAMPLE_SIZE = 64  # bounds the hashes that a decision stores for each category


class NotApplicableError(Exception):
    """A decision does not hold in this run. The message is the reason."""


def reference_to(assignments: Assignments, category: int, without: np.ndarray | None = None) -> CategoryReference:
    """What a decision keeps of a category, less the rows ``without``, so that any run can find it again."""
    rows = assignments.members(category)
    if without is not None:
        rows = np.setdiff1d(rows, without)
    # Hashes are in no order that has a meaning, so the first are a fair sample.
    sample = assignments.hashes_of(rows)[:_SAMPLE_SIZE]
    return CategoryReference(category, assignments.labels[category], len(rows), sample)


def apply_decision(assignments: Assignments, decision: Decision, sessions: Sequence[int]) -> None:
    """``sessions`` is how many images each had when it was made. Where it raises, nothing has changed."""
    application = _Application(assignments, decision, sessions)
    match decision.action:
        case "name":
            application.name()
        case "merge":
            application.merge()
        case "distinct":
            application.distinct()
        case "junk":
            application.junk()
        case "keep":
            application.keep()
        case "discard":
            application.discard()
        case "move":
            application.move()
        case "split":
            application.split()
        case "follow":
            application.follow()
        case "restore":
            application.restore()
        case _:
            assert_never(decision.action)


class _Application:
    """A method for each of the actions that `Decision` lists."""

    def __init__(self, assignments: Assignments, decision: Decision, sessions: Sequence[int]) -> None:
        self._assignments = assignments
        self._decision = decision
        self._sizes_then = sessions

    def name(self) -> None:
        assignments, decision = self._assignments, self._decision
        category = self._locate(decision.category)
        if category is not None and assignments.labels[category] == decision.name:
            return
        category = self._counterpart(decision.category)
        if assignments.named(decision.name) not in (None, category):
            raise NotApplicableError("another category has that name here")
        assignments.rename(category, decision.name)
        self._vouch_for(category)

    def merge(self) -> None:
        assignments, decision = self._assignments, self._decision
        category = self._locate(decision.category)
        target = self._locate(decision.target)
        if target is None or category != target:
            category = self._counterpart(decision.category)
            target = self._counterpart(decision.target)
            self._vouch_for(category, target)
            assignments.merge(category, target)
        # Where this run never told the two apart, neither was recognised when it was named.
        for reference in (decision.target, decision.category):
            if reference and reference.label and not assignments.labels[target] and self._by_name(reference) is None:
                assignments.rename(target, reference.label)

    def distinct(self) -> None:
        category = self._counterpart(self._decision.category)
        other = self._counterpart(self._decision.target)
        if category == other:
            raise NotApplicableError("the two are one category here")
        self._assignments.distinct.add(frozenset({category, other}))
        self._vouch_for(category, other)

    def junk(self) -> None:
        category = self._counterpart(self._decision.category)
        self._assignments.junk.add(category)
        self._assignments.vouch_for(category)

    def keep(self) -> None:
        category = self._counterpart(self._decision.category)
        self._assignments.kept.add(category)
        self._assignments.vouch_for(category)
        self._assignments.junk.discard(category)

    def discard(self) -> None:
        self._assignments.discard(self._judged_rows())

    def restore(self) -> None:
        if self._decision.category:
            self._assignments.junk.discard(self._counterpart(self._decision.category))
        if self._decision.images:
            self._assignments.restore(self._judged_rows())

    def follow(self) -> None:
        assignments, reference = self._assignments, self._decision.target
        assert reference is not None
        target = self._locate(reference)
        if target is None:
            raise NotApplicableError(f"the images of {_called(reference)} are in no one category here")
        rows = assignments.rows_of(self._decision.followers)
        rows = rows[~assignments.are_judged(rows) & (assignments.status[rows] != "labelled")]
        if len(rows):
            assignments.move(rows, target, vouched=False)

    def move(self) -> None:
        rows = self._judged_rows()
        source = int(self._assignments.categories[rows[0]])
        reference = self._decision.target
        assert reference is not None
        target = self._locate(reference)
        if reference.label and self._by_name(reference) is None:
            target = self._assignments.open(reference.label, source, 0)
        if target is None:
            raise NotApplicableError(f"the images of {_called(reference)} are in no one category here")
        self._send(rows, target, source)

    def split(self) -> None:
        assignments, decision = self._assignments, self._decision
        rows = self._judged_rows() if decision.images else np.zeros(0, np.int64)
        leaving = np.r_[rows, assignments.rows_of(decision.followers)]
        source = _majority(assignments.categories[leaving])
        if source is None and not decision.images:
            raise NotApplicableError("its images are in no one category here")
        rest = self._locate(decision.category)
        target = assignments.named(decision.name) if decision.name else None
        if source is None:
            source = int(assignments.categories[rows[0]])
        elif (
            target is None
            and source != rest
            and self._is_over_half_of(source, len(leaving))
            and not assignments.labels[source]
        ):
            target = source  # this run has told them apart by itself
            assignments.rename(target, decision.name)
        if target is None:
            if not len(rows) and not len(self._followers(source)):
                raise NotApplicableError("its images have been judged one by one")
            target = assignments.open(decision.name, source, decision.new_id)
        self._send(rows, target, source)
        self._vouch_for(target)
        if rest in assignments.labels and rest != target:
            assignments.distinct.add(frozenset({rest, target}))

    def _vouch_for(self, *categories: int) -> None:
        """Unless the decision only follows from an answer about one image. A class that has labels rests on those."""
        assignments = self._assignments
        if not self._decision.images:
            with_labels = assignments.categories[assignments.status == "labelled"]
            assignments.vouch_for(*np.setdiff1d(categories, with_labels).tolist())

    def _send(self, rows: np.ndarray, target: int, source: int) -> None:
        if source != target and len(followers := self._followers(source)):
            self._assignments.guessed[np.r_[followers, rows]] = target
            self._assignments.move(followers, target, vouched=False)
        self._assignments.move(rows, target, vouched=True)

    def _followers(self, source: int) -> np.ndarray:
        """Only those that are still with the others, and that nobody has judged."""
        rows = self._assignments.rows_of(self._decision.followers)
        in_source = self._assignments.categories[rows] == source
        is_judged = self._assignments.are_judged(rows)
        return rows[in_source & ~is_judged]

    def _judged_rows(self) -> np.ndarray:
        rows = self._assignments.rows_of(self._decision.images)
        if not len(rows):
            raise NotApplicableError("the image is not in this run")
        return rows

    def _by_name(self, reference: CategoryReference) -> int | None:
        return self._assignments.named(reference.label) if reference.label else None

    def _locate(self, reference: CategoryReference | None) -> int | None:
        """The category of that name, or else the one that holds most of those images."""
        if reference is None:
            return None
        if (named := self._by_name(reference)) is not None:
            return named
        assignments = self._assignments
        rows = assignments.rows_of(reference.images)
        under_same_id = rows[assignments.categories[rows] == reference.id]
        if len(under_same_id) and len(assignments.hashes_of(under_same_id)) == len(reference.images):
            return reference.id  # whatever copies of them lie elsewhere
        return _majority(assignments.categories[rows])

    def _counterpart(self, reference: CategoryReference | None) -> int:
        """As `_locate`, if it holds little else: what was said of the one is about to be said of all of the other."""
        assert reference is not None
        assignments = self._assignments
        images = f"the images of {_called(reference)}"
        category = self._locate(reference)
        if category is None:
            if len(assignments.rows_of(reference.images)):
                raise NotApplicableError(f"{images} are in no one category here")
            raise NotApplicableError(f"{images} are not in this run")
        if category == self._by_name(reference):
            return category
        rows = assignments.rows_of(reference.images)
        share_seen = len(assignments.hashes_of(rows[assignments.categories[rows] == category])) / len(reference.images)
        is_depleted = 2 * len(assignments.hashes_of(rows)) <= len(reference.images)
        seen = share_seen * reference.size
        if assignments.labels[category] or not self._is_over_half_of(category, seen, is_depleted=is_depleted):
            raise NotApplicableError(f"{images} are only part of {assignments.name(category)} here")
        return category

    def _is_over_half_of(self, category: int, images: float, *, is_depleted: bool = False) -> bool:
        """Whether so many images are over half of the category as it would have been when the decision was made.

        Each member counts for the share of its session that was there then, which for a later session is 0.
        Where most of the images have been removed, sizes do not tell what was there, and each counts in full.
        """
        assignments = self._assignments
        sizes_now = np.diff(assignments.starts)
        sizes_then = np.pad(self._sizes_then, (0, len(sizes_now)))[: len(sizes_now)]
        shares = np.sign(sizes_then) if is_depleted else np.minimum(sizes_then / sizes_now, 1)
        size_then = shares[assignments.sessions[assignments.members(category)]].sum()
        return bool(2 * images > size_then)


def _majority(categories: np.ndarray) -> int | None:
    """The one that makes up over half of them, if any does."""
    votes = np.bincount(categories, minlength=1)
    return int(votes.argmax()) if 2 * votes.max() > len(categories) else None


def _called(reference: CategoryReference) -> str:
    return reference.label or f"the earlier new-{reference.id}"
