"""What to ask a person first: questions are ranked by how many images their answers are expected to put right.

`Beliefs` chooses and scores the questions "what is this image?". For "are these two the same?" and "is this label
right?", the expected gain is the images that the answer is about, times P(mistake) = sigmoid(w · predictors + b).
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from math import log, tanh
from statistics import median
from typing import Literal, get_args

import numpy as np

from fac.review.beliefs import Beliefs
from fac.review.profiles import LABELLED, UNJUDGED, CategoryProfile
from fac.review.structure import Structure
from fac.review.suspect_labels import suspect_labels
from fac.runs.concluded.assignments import Assignments
from fac.runs.decided.annotations import BY_IMAGE
from fac.runs.decided.disputes import Dispute

Kind = Literal["merge", "split", "name", "doubt", "label"]
KINDS = get_args(Kind)

# w and then b, by logistic regression in tools/fit_questions.py. Above each are its predictors.
WEIGHTS = {
    # The gap between the two; their mean gap to their neighbours; log(the smaller's size / the median size).
    "merge": [-9.2, 6.7, -0.9, -2.2],
    # The subcluster's gap to the rest; its images' mean margin; log(its size).
    "split": [6.7, -7.3, -0.2, -1.4],
    # Those of a `SuspectLabel`, fitted by tools/bench_labels.py.
    "label": [6.2, 10.0, 8.1, -4.3, -2.8],
}

# The rest were chosen by hand.
_SPLIT_GAIN = 0.3  # for each image of a subcluster: the net share of them that moving it puts right
_NAME_GAIN = 0.6  # for each image of a category: the share of them that are of its most typical one's class
_LABEL_GAIN = 3.0  # images beside its own burst, since a wrong label draws others after it
_MOST_DOUBTS = 100
_LEAST_CHANCE = 0.1  # of a mistake, below which nobody is asked
_LEAST_CHANCE_OF_LABEL = 0.5  # higher, since a person has looked at the image before


@dataclass(frozen=True)
class Candidate:
    """A question that could be asked."""

    kind: Kind
    category: int
    images: np.ndarray  # the one that is asked about, then those that it stands for
    other: int  # the category that it may belong to, or for a split the one that it is in
    predictors: tuple[float, ...] = ()  # as in WEIGHTS
    gain: float = 1  # how many images the answer puts right, if there is a mistake
    chance: float | None = None  # P(mistake), where it does not follow from the predictors
    disagreement: str = ""  # in words, where two people have answered differently
    is_comparison: bool = False  # whether it asks "are these two the same?", and not "what is this?"

    @cached_property
    def expected_gain(self) -> float:
        if self.chance is not None:
            return self.gain * self.chance
        log_odds = sum(weight * value for weight, value in zip(WEIGHTS[self.kind], (*self.predictors, 1), strict=True))
        return self.gain * ((1 + tanh(log_odds / 2)) / 2)  # the sigmoid, in a form that cannot overflow

    @property
    def is_likely(self) -> bool:
        return self.expected_gain >= (_LEAST_CHANCE_OF_LABEL if self.kind == "label" else _LEAST_CHANCE) * self.gain


@dataclass(frozen=True)
class Decided:
    """The categories, and pairs of them, that need not be asked about."""

    named: Collection[int]
    junk: Collection[int]
    confirmed: Collection[int]
    distinct: Collection[frozenset[int]]


def list_questions(structure: Structure, assignments: Assignments, most: int) -> list[Candidate]:
    """Return those that are likely enough, the most useful first. At ``most`` so many are about unlabelled images."""
    named = {category for category, label in assignments.labels.items() if label}
    decided = Decided(named, assignments.junk, assignments.confirmed, assignments.distinct)
    found = [question for question in list_category_questions(structure, decided) if question.is_likely]
    found += list_suspect_labels(structure, assignments)
    for image, rival, chance, gain in islice(Beliefs(structure, assignments).doubts(), min(most, _MOST_DOUBTS)):
        category = int(structure.categories[image])
        found.append(Candidate("doubt", category, np.array([image]), rival, gain=gain / chance, chance=chance))
    found.sort(key=lambda question: -question.expected_gain)

    first = [_about_dispute(structure, assignments, dispute) for dispute in assignments.disputes]
    asked = {int(question.images[0]) for question in first}
    return first + list(_drop_repeats([question for question in found if int(question.images[0]) not in asked]))


def list_suspect_labels(structure: Structure, assignments: Assignments) -> list[Candidate]:
    """Return the questions about labels that are likely enough to be wrong."""
    is_checked, closed = assignments.annotations.levels == BY_IMAGE, assignments.junk | assignments.confirmed
    return [question for question in list_label_questions(structure, is_checked, closed) if question.is_likely]


def _drop_repeats(questions: list[Candidate]) -> Iterator[Candidate]:
    """Ask only once what an image is, though it may be doubtful and also stand for a subcluster."""
    asked: set[int] = set()
    for question in questions:
        if question.is_comparison:
            yield question
        elif (image := int(question.images[0])) not in asked:
            asked.add(image)
            yield question


def _about_dispute(structure: Structure, assignments: Assignments, dispute: Dispute) -> Candidate:
    """Two people have disagreed, about some images or about a whole category."""
    sides = list(dispute.sides)
    for side, key in enumerate(dispute.keys if dispute.images else ()):
        category = assignments.class_categories.get(key)
        sides[side] = sides[side] or ("a category of its own" if category is None else assignments.name(category))
    words = f"one person says {', and another '.join(sides)}"

    categories = [assignments.class_categories[key] for key in dispute.keys if key in assignments.class_categories]
    if len(rows := np.sort(assignments.rows_of(dispute.images))):
        category = int(assignments.categories[rows[0]])
        rival = next((each for each in categories if each != category), category)
        return Candidate("doubt", category, rows, rival, gain=len(rows), chance=1, disagreement=words)
    category, other = categories[0], categories[-1]
    images, size = structure.display_order(category, assignments), len(assignments.members(category))
    question = Candidate("name", category, images, other, gain=size, chance=1, disagreement=words)
    return replace(question, kind="merge", is_comparison=True) if len(categories) > 1 else question


def list_category_questions(structure: Structure, decided: Decided) -> Iterator[Candidate]:
    """Once a named category has a labelled or judged image, `Beliefs` finds what does not belong with that."""
    yield from _merges(structure, decided)
    for category, profile in structure.profiles.items():
        if category in decided.junk:
            continue
        if category not in decided.named:
            yield Candidate("name", category, profile.display_order, category, gain=_NAME_GAIN * profile.size, chance=1)
        if category not in decided.confirmed and not (category in decided.named and profile.is_anchored):
            yield from _splits(category, profile, structure.margins(category), is_named=category in decided.named)


def list_label_questions(structure: Structure, is_checked: np.ndarray, closed: Collection[int]) -> Iterator[Candidate]:
    """Is this label right? The question is about the labelled frames of a burst together.

    Each label that a person has confirmed moves the others down the queue: the features may not tell the classes apart.
    """
    confirmed = len(np.unique(structure.representatives[is_checked & (structure.supervision == LABELLED)]))
    for suspect in suspect_labels(structure, is_checked, closed):
        burst = structure.labelled_with(suspect.image)
        category, gain = int(structure.categories[suspect.image]), len(burst) + _LABEL_GAIN / (1 + confirmed)
        yield Candidate("label", category, burst, suspect.rival, suspect.predictors, gain)


def _splits(category: int, profile: CategoryProfile, margins: np.ndarray, *, is_named: bool) -> Iterator[Candidate]:
    """Is the most different subcluster of another class? One image alone is left to `Beliefs`.

    In a named category the question is what the subcluster is, since it would otherwise leave without a name.
    """
    if not (profile.supervision == UNJUDGED).any():
        return
    subcluster = profile.suspect_subcluster
    if subcluster is None or len(subcluster.images) <= 1:
        return
    size = len(subcluster.images)
    mean_margin = float(margins[np.isin(profile.images, subcluster.images)].mean())
    predictors = subcluster.gap, mean_margin, log(size)
    gain = _SPLIT_GAIN * size * profile.size / len(profile.images)
    yield Candidate("split", category, subcluster.images, category, predictors, gain, is_comparison=not is_named)


def _merges(structure: Structure, decided: Decided) -> Iterator[Candidate]:
    """Are these two neighbours one class?"""
    sizes = {category: len(profile.images) for category, profile in structure.profiles.items()}
    median_size = median(sizes.values() or [1])
    pair_gaps: dict[frozenset[int], float] = {}
    mean_gaps: dict[int, float] = {}
    for category, neighbours in structure.neighbours.items():
        mean_gaps[category] = sum(gap for _, gap in neighbours) / max(len(neighbours), 1)
        for neighbour, gap in neighbours:
            pair_gaps[frozenset({category, neighbour})] = gap

    for pair, gap in pair_gaps.items():
        # The unnamed is merged into the named, the unchecked into the checked, and otherwise the newer into the older.
        source, target = sorted(
            pair, key=lambda each: (each in decided.named, structure.profiles[each].is_anchored, -each)
        )
        is_checked = source in decided.named and structure.profiles[source].is_anchored
        if is_checked or source in decided.junk or pair in decided.distinct:
            continue
        smaller = min(sizes[source], sizes[target])
        predictors = gap, (mean_gaps[source] + mean_gaps[target]) / 2, log(smaller / median_size)
        gain = min(structure.profiles[source].size, structure.profiles[target].size)
        images = structure.profiles[source].display_order
        yield Candidate("merge", source, images, target, predictors, gain, is_comparison=True)
