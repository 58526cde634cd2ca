"""The review log, applied to the images of one run.

A decision may have been made while looking at another run. The images that it lists go to their class in any case.
`match_categories` decides whether the other images of their categories go with them.
"""

from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from fac.core.decisions import CategoryReference, Decision, Entry, key_of_label, label_of_key
from fac.runs.concluded.own_assignments import OwnAssignments, find_majority
from fac.runs.decided.annotations import FREE, OVER_LABEL, Annotations, Verdict
from fac.runs.decided.disputes import ClassDisputes, DecisionId, Dispute, ImageDisputes

_LEAST_PART = 0.25  # of a reference's images, which a category must have if most of its own came later


class Match(NamedTuple):
    """The annotated class that a category stands for."""

    key: str
    share: float  # of the category's images that the person could have seen, those that were of the class


@dataclass(eq=False)
class AppliedLog:
    own: OwnAssignments
    step: str  # the key of the newest result in those
    annotations: Annotations
    matches: dict[int, Match] = field(default_factory=dict)  # by category
    disputes: list[Dispute] = field(default_factory=list)
    suspended: list[DecisionId] = field(default_factory=list)  # because they are in dispute, in the whole log
    overruled: list[DecisionId] = field(default_factory=list)  # the verdicts on images that lost a dispute
    elsewhere: list[DecisionId] = field(default_factory=list)  # the decisions that are about none of these images
    decision_count: int = 0  # of the others

    def __post_init__(self) -> None:
        self.annotations.attach(self.own.rows_of)

    def apply_entries(self, entries: Sequence[Entry], learnt: Collection[int], class_disputes: ClassDisputes) -> None:
        """Apply entries in order. ``learnt`` are the numbers of those that a session has been learnt with."""
        annotations, image_disputes = self.annotations, ImageDisputes()
        self.suspended = sorted(class_disputes.suspended)
        first_concurrent = min((first for entry in entries for first, _ in entry.unseen), default=None)
        for entry in entries:
            for position, decision in enumerate(entry.decisions):
                if (entry.number, position) in class_disputes.suspended:
                    self._match(decision, entry)
                    annotations.mention(decision)
                    continue
                verdicts = self.apply(decision, entry, position, is_learnt=entry.number in learnt)
                for verdict in verdicts if first_concurrent and entry.number >= first_concurrent else ():
                    image_disputes.add(entry, position, verdict)
        numbers = {entry.number for entry in entries}
        disputes = class_disputes.list_open(annotations) + image_disputes.list_open(annotations)
        self.disputes = [each for each in disputes if all(number in numbers for number, _ in each.decisions)]
        self.overruled = image_disputes.list_overruled(annotations)
        annotations.release(image for dispute in self.disputes for image in dispute.images)

    def apply(self, decision: Decision, entry: Entry, position: int, *, is_learnt: bool = False) -> list[Verdict]:
        if self._concerns_this_run(decision):
            self.decision_count += 1
        else:
            self.elsewhere.append((entry.number, position))
        self._match(decision, entry)
        return self.annotations.apply(decision, entry.sessions, is_learnt=is_learnt)

    def copy(self) -> Self:
        """Make a copy that later decisions leave as it is."""
        twin = copy(self)
        twin.annotations, twin.matches, twin.elsewhere = (
            self.annotations.copy(),
            dict(self.matches),
            list(self.elsewhere),
        )
        return twin

    def _concerns_this_run(self, decision: Decision) -> bool:
        own = self.own
        if decision.action in ("move", "split", "follow", "discard") or decision.images:
            return bool(len(own.rows_of(decision.images or decision.followers)))
        return any(
            own.class_categories.get(each.key, -1) >= 0
            or label_of_key(each.key) in own.given_labels
            or len(own.rows_of(each.images))
            or len(own.rows_of(each.members))
            for each in decision.references
        )

    def _match(self, decision: Decision, entry: Entry) -> None:
        """Find the categories that a decision means. If it was made on this very result, its keys say so already."""
        own = self.own
        for reference in decision.references if entry.step != self.step else ():
            if label := self._corrected_label(reference):
                self.annotations.relabel(reference.key, label)
            elif reference.key not in own.class_categories and label_of_key(reference.key) not in own.given_labels:
                for category, match in match_categories(reference, entry.sessions, own, self.annotations).items():
                    if category not in self.matches or match.share > self.matches[category].share:
                        self.matches[category] = match

    def _corrected_label(self, reference: CategoryReference) -> str:
        """If no image has a labelled class's label any more, return the label that most of its images have now."""
        label, own, annotations = label_of_key(reference.key), self.own, self.annotations
        if not label or label in own.given_labels:
            return ""
        rows = own.rows_of(reference.images)
        given = own.given[rows[annotations.levels[rows] < OVER_LABEL]]
        if (position := find_majority(given[given >= 0])) is None:
            return ""
        instead = own.given_labels[position]
        return "" if annotations.root(key_of_label(instead)) == annotations.root(reference.key) else instead


def match_categories(
    reference: CategoryReference, sizes: tuple[int, ...], own: OwnAssignments, annotations: Annotations
) -> dict[int, Match]:
    """Find the categories that consisted mostly of the reference's images when the sessions had these ``sizes``."""
    sample, members = own.rows_of(reference.images), own.rows_of(reference.members)

    def counts(rows: np.ndarray) -> np.ndarray:
        return np.bincount(own.categories[rows], minlength=own.issued)

    of_class = np.maximum(counts(sample) * max(reference.size / max(len(reference.images), 1), 1), counts(members))
    root = annotations.root(reference.key)
    same_class = [each.position for key, each in annotations.classes.items() if annotations.root(key) == root]
    is_open = (annotations.levels == FREE) | np.isin(annotations.class_of, same_class)
    is_seen = own.were_there(sizes) & is_open
    is_seen[sample] = is_seen[members] = True
    shares = of_class / counts(is_seen).clip(1)
    is_enough = (of_class >= _LEAST_PART * reference.size) | (2 * of_class > counts(is_open))
    matched = np.flatnonzero((shares > 0.5) & is_enough).tolist()
    return {category: Match(reference.key, min(float(shares[category]), 1)) for category in matched}
