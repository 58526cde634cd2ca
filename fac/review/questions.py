"""What to ask a person first: each question is worth the number of images that its answer is expected to put right."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import log, tanh
from operator import mul
from statistics import median
from typing import Literal, get_args

import numpy as np

from fac.review.structure import FREE, Border, Shape, Structure

Kind = Literal["merge", "split", "name", "doubt"]
KINDS = get_args(Kind)

# The log-odds of a mistake for each of its signs, and then their base, as tools/fit_questions.py fits them.
WEIGHTS = {"merge": [-8.8, 6.7, -0.9, -2.3], "split": [6.5, -7.3, -0.5, -0.7], "doubt": [-5.1, -3.1, -0.3]}
_MOVED_RIGHTLY = 0.6  # the net share of a part's images that moving it puts right
_NAMING = 0.3  # for each image: a name finds merges that no sign shows, and gives other categories' strays a home
_DOUBTS_A_CATEGORY, _LEAST_CHANCE = 3, 0.1


@dataclass(frozen=True)
class Candidate:
    kind: Kind
    category: int
    images: np.ndarray  # the one that is asked about, then those that it stands for
    other: int  # the category that it may belong to, or for a split the one that it is in
    signs: tuple[float, ...] = ()
    stake: float = 1  # the images put right if it is a mistake

    @cached_property
    def worth(self) -> float:
        return self.stake * (1 if self.kind == "name" else _chance(self.kind, self.signs))

    @property
    def is_likely(self) -> bool:
        return self.worth >= _LEAST_CHANCE * self.stake


@dataclass(frozen=True)
class Settled:
    """What need not be asked."""

    named: Collection[int]
    junk: Collection[int]
    kept: Collection[int]
    distinct: Collection[frozenset[int]]


class Queue:
    def __init__(self, structure: Structure) -> None:
        self._structure = structure
        self._within: dict[int, tuple[Border, list[Candidate]]] = {}

    def questions(self, settled: Settled) -> list[Candidate]:
        """The most worthwhile first."""
        found = list(_merges(self._structure, settled))
        for category, shape in self._structure.shapes.items():
            if category in settled.junk:
                continue
            if category not in settled.named:
                found.append(Candidate("name", category, shape.showing, category, stake=_NAMING * len(shape.images)))
            if category not in settled.kept:
                border = self._structure.border(category)
                if category not in self._within or self._within[category][0] is not border:
                    self._within[category] = border, list(_splits_and_doubts(category, shape, border))
                found += self._within[category][1]
        return sorted(found, key=lambda candidate: -candidate.worth)


def _splits_and_doubts(category: int, shape: Shape, border: Border) -> Iterator[Candidate]:
    if not len(free := np.flatnonzero(shape.standing == FREE)):
        return
    if (part := shape.part) and len(part.images) > 1:
        signs = part.gap, float(border.margins[np.isin(shape.images, part.images)].mean()), log(len(part.images))
        yield Candidate("split", category, part.images, category, signs, _MOVED_RIGHTLY * len(part.images))
    each = np.c_[border.margins, shape.fit - shape.fit.mean()]
    for place in free[np.argsort(-each[free] @ WEIGHTS["doubt"][:-1])[: min(_DOUBTS_A_CATEGORY, len(each) // 2)]]:
        yield Candidate(
            "doubt", category, shape.images[[place]], int(border.rivals[place]), tuple(each[place].tolist())
        )


def _merges(structure: Structure, settled: Settled) -> Iterator[Candidate]:
    sizes = {category: len(shape.images) for category, shape in structure.shapes.items()}
    pairs = {frozenset({own, other}): gap for own, near in structure.neighbours.items() for other, gap in near}
    room = {own: sum(gap for _, gap in near) / max(len(near), 1) for own, near in structure.neighbours.items()}
    usual = median(sizes.values() or [1])
    for pair, gap in pairs.items():
        # The one that is to join the other comes first.
        own, other = sorted(pair, key=lambda category: (category in settled.named, -category))
        if own in settled.named or own in settled.junk or pair in settled.distinct:
            continue
        smaller = min(sizes[own], sizes[other])
        signs = gap, (room[own] + room[other]) / 2, log(smaller / usual)
        yield Candidate("merge", own, structure.shapes[own].showing, other, signs, smaller)


def _chance(kind: Kind, signs: tuple[float, ...]) -> float:
    return (1 + tanh(sum(map(mul, WEIGHTS[kind], (*signs, 1))) / 2)) / 2
