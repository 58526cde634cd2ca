"""The changes that a method would have made to protected categories, as questions that are still open."""

from collections.abc import Iterator

import numpy as np

from fac.review.profiles import UNJUDGED
from fac.review.questions import Candidate
from fac.review.structure import Structure
from fac.runs.assignments import Assignments

_CHANCE = 0.8  # that a change which the method wished to make is right. Chosen by hand.


def wished_questions(assignments: Assignments, structure: Structure) -> Iterator[Candidate]:
    yield from _joins(assignments, structure)
    yield from _divisions(assignments, structure)


def _joins(assignments: Assignments, structure: Structure) -> Iterator[Candidate]:
    pairs = {frozenset(map(assignments.successor, pair)) for pair in assignments.joins_to_ask}
    for pair in sorted(pairs - assignments.distinct, key=sorted):
        if len(pair) == 2 and pair <= structure.profiles.keys() - assignments.junk:
            # An unnamed category would join a named one, and otherwise the newer would join the older.
            joining, target = sorted(pair, key=lambda category: (bool(assignments.labels[category]), -category))
            smaller = min(structure.profiles[category].size for category in pair)
            images = structure.profiles[joining].display_order
            yield Candidate("merge", joining, images, target, gain=smaller, chance=_CHANCE)


def _divisions(assignments: Assignments, structure: Structure) -> Iterator[Candidate]:
    """A person who has confirmed a category, merged it, or judged one of the images that would leave, has answered."""
    answered = assignments.junk | assignments.kept | assignments.merged
    for category, groups in assignments.divisions_to_ask.items():
        profile = structure.profiles.get(category)
        if profile is None or category in answered:
            continue
        would_leave = np.isin(assignments.groups[profile.images], groups)
        if 2 * would_leave.sum() < len(groups) or (profile.supervision[would_leave] != UNJUDGED).any():
            continue
        leaving = profile.images[would_leave]
        rows = structure.projected[leaving]
        typical = int(leaving[(rows @ rows.mean(0)).argmax()])
        # What is shown is what an answer would move.
        if subcluster := profile.subcluster_around(typical, spare_labelled=True):
            images = np.r_[typical, subcluster.images[subcluster.images != typical]]
            yield Candidate("split", category, images, category, gain=len(images), chance=_CHANCE)
