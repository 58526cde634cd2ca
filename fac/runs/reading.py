"""The review log as it bears on one state of a run."""

from collections.abc import Collection, Sequence
from copy import copy
from typing import Self

import numpy as np

from fac.core.decisions import CategoryReference, Decision, Entry, key_of_label, label_of_key
from fac.runs.claims import Claim, claims_of
from fac.runs.disputes import ClassDisputes, Dispute, ImageDisputes, Place
from fac.runs.placed import Placed
from fac.runs.said import JUDGED, Said, Verdict


class Reading:
    """``step`` is the key of the newest result in ``placed``."""

    def __init__(self, placed: Placed, step: str) -> None:
        self.placed, self.step = placed, step
        self.said = Said(len(placed.hashes), placed.rows_of)
        self.claims: dict[int, Claim] = {}  # by category
        self.disputes: list[Dispute] = []
        self.suspended: list[Place] = []  # in the whole log
        self.overruled: list[Place] = []  # the verdicts on images that lost a dispute
        self.elsewhere: list[Place] = []  # the decisions that are about none of these images
        self.decided = 0  # how many others there are

    def read(self, entries: Sequence[Entry], learnt: Collection[int], of_classes: ClassDisputes) -> None:
        """``learnt`` are the numbers of those entries that a session has been learnt with."""
        of_images = ImageDisputes()
        self.suspended = sorted(of_classes.suspended)
        first_concurrent = min((first for entry in entries for first, _ in entry.unseen), default=None)
        for entry in entries:
            for position, decision in enumerate(entry.decisions):
                if (entry.number, position) in of_classes.suspended:
                    self._claim(decision, entry)
                    self.said.mention(decision)
                    continue
                verdicts = self.take(decision, entry, position, is_learnt=entry.number in learnt)
                for verdict in verdicts if first_concurrent and entry.number >= first_concurrent else ():
                    of_images.add(entry, position, verdict)
        numbers = {entry.number for entry in entries}
        disputes = of_classes.unsettled(self.said) + of_images.unsettled(self.said)
        self.disputes = [each for each in disputes if all(number in numbers for number, _ in each.places)]
        self.overruled = of_images.overruled(self.said)
        self.said.release(image for dispute in self.disputes for image in dispute.images)

    def take(self, decision: Decision, entry: Entry, position: int, *, is_learnt: bool = False) -> list[Verdict]:
        if self._is_about_these(decision):
            self.decided += 1
        else:
            self.elsewhere.append((entry.number, position))
        self._claim(decision, entry)
        return self.said.apply(decision, entry.sessions, is_learnt=is_learnt)

    def copy(self) -> Self:
        """One that no decision taken into this one changes."""
        twin = copy(self)
        twin.said, twin.claims, twin.elsewhere = self.said.copy(), dict(self.claims), list(self.elsewhere)
        return twin

    def _is_about_these(self, decision: Decision) -> bool:
        placed = self.placed
        if decision.action in ("move", "split", "follow", "discard") or decision.images:
            return bool(len(placed.rows_of(decision.images or decision.followers)))
        return any(
            placed.homes.get(each.key, -1) >= 0
            or label_of_key(each.key) in placed.given_labels
            or len(placed.rows_of(each.images))
            or len(placed.rows_of(each.members))
            for each in decision.references
        )

    def _claim(self, decision: Decision, entry: Entry) -> None:
        """A decision that was made on this very result needs none: its keys say which categories it means."""
        for reference in decision.references if entry.step != self.step else ():
            if label := self._corrected_label(reference):
                self.said.relabel(reference.key, label)
                continue
            if reference.key in self.placed.homes or label_of_key(reference.key) in self.placed.given_labels:
                continue
            for category, claim in claims_of(reference, entry.sessions, self.placed, self.said).items():
                if category not in self.claims or claim.share > self.claims[category].share:
                    self.claims[category] = claim

    def _corrected_label(self, reference: CategoryReference) -> str:
        """For a labelled class whose label no image has any more, the one that its images have instead."""
        label, placed = label_of_key(reference.key), self.placed
        if not label or label in placed.given_labels:
            return ""
        rows = placed.rows_of(reference.images)
        given = placed.given[rows[self.said.levels[rows] < JUDGED]]
        votes = np.bincount(given[given >= 0], minlength=1)
        if 2 * votes.max() <= votes.sum():
            return ""
        instead = placed.given_labels[votes.argmax()]
        return "" if self.said.root(key_of_label(instead)) == self.said.root(reference.key) else instead
