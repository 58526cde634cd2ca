"""Which category each image of a run is in, by the run's conclusions and by what people have said."""

from copy import copy
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from fac.core.text import folded
from fac.core.types import Assignment
from fac.learner.model import category_name
from fac.learner.placements import Moves
from fac.runs.disputes import Dispute
from fac.runs.placed import Placed
from fac.runs.said import VOUCHED, Said
from fac.store.runs import Numbers


class NextId(NamedTuple):
    """For a category that a person founds."""

    own: int  # as the run's results number the categories
    shown: int


class Assignments(Placed):
    """`impose` fills it in. A decision changes none of it, and leads to another."""

    def __init__(self, placed: Placed, said: Said) -> None:
        vars(self).update(vars(placed))
        self.said = said
        self.is_judged = np.zeros(0, bool)  # whether a person has spoken of each very image in review
        self.keys: dict[int, str] = {}  # of the class that each category stands for
        self.next_id = NextId(placed.issued, placed.issued)
        self.junk: set[int] = set()
        self.kept: set[int] = set()  # said to be right as they are
        self.split_off: set[int] = set()
        self.distinct: set[frozenset[int]] = set()
        self.former: dict[str, int] = {}  # names that were replaced
        self.parents: dict[int, int] = {}  # of the categories that the newest session did not have
        self.disputes: list[Dispute] = []
        # As the newest session left them.
        self.as_placed = placed.categories
        self.as_learnt = placed.taught
        self.confidence_as_placed = placed.confidence
        # `as_placed`, with the merges since and the subclusters that have moved, but no answer about single images.
        self.guessed = placed.categories

    @property
    def is_given(self) -> np.ndarray:
        """Whether each image's category is a label or a person's word. A category that has a name always has such."""
        is_given = ((self.said.levels >= VOUCHED) | (self.given >= 0)) & ~self.is_discarded
        spoken_of = self.junk.union(self.kept, *self.distinct, (each for each, label in self.labels.items() if label))
        return is_given | np.isin(self.categories, list(spoken_of - set(self.categories[is_given].tolist())))

    @property
    def is_discarded(self) -> np.ndarray:
        """Whether each image is junk in a category that has others."""
        return self.said.is_discarded & (self.taught < 0)

    @property
    def names(self) -> dict[int, str]:
        taken = set(self.labels.values())
        return {category: category_name(category, label, taken) for category, label in self.labels.items()}

    def name(self, category: int) -> str:
        return category_name(category, self.labels[category], self.labels.values())

    def named(self, name: str) -> int | None:
        """The category that has this label, or else one whose label differs only as typing does."""
        wanted = folded(name)
        alike = [category for category, label in self.labels.items() if label and folded(label) == wanted]
        return min(alike, key=lambda category: self.labels[category] != name, default=None)

    @property
    def disputed_categories(self) -> set[int]:
        """Those of which two people have said different things."""
        keys = (dispute.keys[0] for dispute in self.disputes if not dispute.images and len(dispute.keys) == 1)
        return {self.homes[key] for key in keys if key in self.homes}

    def disputed_with(self, row: int) -> np.ndarray:
        """The rows of the dispute about images that this one is part of, in order, if there is one."""
        content = self.hashes[row].decode()
        return np.sort(self.rows_of(next((each.images for each in self.disputes if content in each.images), ())))

    def verdicts(self) -> dict[str, tuple[int, str]]:
        """By hash, the category and status of each image that a person has labelled or judged."""
        rows = np.r_[np.flatnonzero(self.given >= 0)[::-1], np.flatnonzero(self.is_judged)]
        verdicts = zip(self.categories[rows].tolist(), self.status[rows].tolist(), strict=True)
        return dict(zip(self.hashes[rows].astype(str).tolist(), verdicts, strict=True))

    def select(self, session: int | None = None) -> Assignment:
        """A copy of one session's rows, or of all. Every image of a junk category has the status junk."""
        selected = super().select(session)
        return replace(
            selected, status=np.where(np.isin(selected.categories, list(self.junk)), "junk", selected.status)
        )

    def with_labelled_copies(self) -> Self:
        """An image's label holds for its copies that came without one. That teaches the model nothing."""
        in_order = self.hashes[self.order]
        is_repeat = np.r_[False, in_order[1:] == in_order[:-1]]
        if not is_repeat.any():
            return self
        contents, is_labelled = np.cumsum(~is_repeat), self.given[self.order] >= 0
        originals = np.full(contents[-1] + 1, -1)
        originals[contents[is_labelled][::-1]] = self.order[is_labelled][::-1]
        is_copy = (originals[contents] >= 0) & ~is_labelled
        copies, originals = self.order[is_copy], originals[contents[is_copy]]
        twin = copy(self)
        for name in ("categories", "confidence", "status", "is_judged"):
            column = getattr(self, name).copy()
            column[copies] = column[originals]
            setattr(twin, name, column)
        return twin

    def renumbered(self, numbers: Numbers) -> Self:
        """With the ids that people see."""
        if numbers == Numbers():
            return self
        twin, table = copy(self), np.r_[numbers.shown(self.issued), -1]
        shown = table.tolist()
        twin.issued = numbers.issued(self.issued)
        for name in ("categories", "first_categories", "taught", "as_placed", "as_learnt", "guessed"):
            setattr(twin, name, table[getattr(self, name)])
        for name in ("labels", "born", "keys"):
            setattr(twin, name, dict(sorted((shown[each], value) for each, value in getattr(self, name).items())))
        for name in ("homes", "former"):
            setattr(twin, name, {text: shown[each] for text, each in getattr(self, name).items()})
        for name in ("joins", "parents"):
            setattr(twin, name, {shown[each]: shown[other] for each, other in getattr(self, name).items()})
        for name in ("junk", "kept", "split_off"):
            setattr(twin, name, {shown[each] for each in getattr(self, name)})
        twin.distinct = {frozenset(shown[each] for each in pair) for pair in self.distinct}
        twin.moves = [
            Moves(
                table[moves.sources],
                table[moves.targets],
                [(shown[category], shown[target], images) for category, target, images in moves.joins],
                table[moves.founded],
            )
            for moves in self.moves
        ]
        return twin
