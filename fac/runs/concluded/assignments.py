"""The category of each image of a run, with the review decisions applied."""

from copy import copy
from dataclasses import replace
from typing import NamedTuple, Self, TypeVar

import numpy as np

from fac.core.text import fold_name
from fac.core.types import Assignment
from fac.learner.assignment_table import RESULT_COLUMNS, Moves
from fac.learner.model import category_name
from fac.runs.concluded.own_assignments import OwnAssignments
from fac.runs.decided.annotations import BY_CATEGORY, Annotations
from fac.runs.decided.disputes import Dispute
from fac.store.runs import IdMap

T = TypeVar("T")


class NextId(NamedTuple):
    """The id for the next category that a person creates."""

    own: int  # as the run's results number the categories
    shown: int


class Assignments(OwnAssignments):
    """The result of `reconcile`. It is never changed afterwards: each decision leads to a new one."""

    def __init__(self, own: OwnAssignments, annotations: Annotations) -> None:
        vars(self).update(vars(own))
        self.annotations = annotations
        self.is_judged = np.zeros(0, bool)  # (N,) whether a person has decided on that very image in review
        self.keys: dict[int, str] = {}  # of the class that each category stands for
        self.next_id = NextId(own.issued, own.issued)
        self.junk: set[int] = set()
        self.confirmed: set[int] = set()  # confirmed as they are
        self.distinct: set[frozenset[int]] = set()
        self.former_names: dict[str, int] = {}  # the category that had each name which was replaced
        self.parents: dict[int, int] = {}  # for each category that review opened, the one that it came out of
        self.disputes: list[Dispute] = []
        # (N,) each, as the newest session left them:
        self.own_categories = own.categories
        self.own_pseudo_labels = own.pseudo_labels
        self.own_confidence = own.confidence
        # (N,) the run's own categories after merges and moves of subclusters, but no decision on a single image
        self.predicted = own.categories

    @property
    def is_supervised(self) -> np.ndarray:
        """(N,) whether each image's category comes from a label or a decision. An annotated category has some."""
        is_supervised = ((self.annotations.levels >= BY_CATEGORY) | (self.given >= 0)) & ~self.is_discarded
        named = (category for category, label in self.labels.items() if label)
        annotated = self.junk.union(self.confirmed, *self.distinct, named)
        return is_supervised | np.isin(self.categories, list(annotated - set(self.categories[is_supervised].tolist())))

    @property
    def is_discarded(self) -> np.ndarray:
        """(N,) whether each image is junk in a category that has other images."""
        return self.annotations.is_discarded & (self.pseudo_labels < 0)

    @property
    def names(self) -> dict[int, str]:
        taken = set(self.labels.values())
        return {category: category_name(category, label, taken) for category, label in self.labels.items()}

    def name(self, category: int) -> str:
        return category_name(category, self.labels[category], self.labels.values())

    def find_by_name(self, name: str) -> int | None:
        """Find the category with this name, or else one whose name differs only in case or typography."""
        wanted = fold_name(name)
        alike = [category for category, label in self.labels.items() if label and fold_name(label) == wanted]
        return min(alike, key=lambda category: self.labels[category] != name, default=None)

    @property
    def disputed_categories(self) -> set[int]:
        """The categories on which two people disagree."""
        keys = (dispute.keys[0] for dispute in self.disputes if not dispute.images and len(dispute.keys) == 1)
        return {self.class_categories[key] for key in keys if key in self.class_categories}

    def disputed_with(self, row: int) -> np.ndarray:
        """Return the sorted rows of the dispute that this image is part of, if there is one."""
        content = self.hashes[row].decode()
        return np.sort(self.rows_of(next((each.images for each in self.disputes if content in each.images), ())))

    def verdicts(self) -> dict[str, tuple[int, str]]:
        """Return, by hash, the category and status of each image that a person has labelled or judged."""
        rows = np.r_[np.flatnonzero(self.given >= 0)[::-1], np.flatnonzero(self.is_judged)]
        verdicts = zip(self.categories[rows].tolist(), self.status[rows].tolist(), strict=True)
        return dict(zip(self.hashes[rows].astype(str).tolist(), verdicts, strict=True))

    def select(self, session: int | None = None) -> Assignment:
        """Copy one session's rows, or all. Every image of a junk category has the status junk."""
        selected = super().select(session)
        return replace(
            selected, status=np.where(np.isin(selected.categories, list(self.junk)), "junk", selected.status)
        )

    def with_labelled_copies(self) -> Self:
        """Extend each image's label to its unlabelled copies. The model does not learn from those."""
        in_order = self.hashes[self.order]
        is_repeat = np.r_[False, in_order[1:] == in_order[:-1]]
        if not is_repeat.any():
            return self
        contents, is_labelled = np.cumsum(~is_repeat), self.given[self.order] >= 0
        originals = np.full(contents[-1] + 1, -1)
        originals[contents[is_labelled][::-1]] = self.order[is_labelled][::-1]
        is_copy = (originals[contents] >= 0) & ~is_labelled
        copies, originals = self.order[is_copy], originals[contents[is_copy]]
        sources = np.arange(len(self.hashes))
        sources[copies] = originals
        twin = copy(self)
        for name in (*RESULT_COLUMNS, "is_judged"):
            setattr(twin, name, getattr(self, name)[sources])
        return twin

    def with_shown_ids(self, id_map: IdMap) -> Self:
        """Translate every category from the results' id to the one that people see."""
        if id_map == IdMap():
            return self
        twin, table = copy(self), np.r_[id_map.shown(self.issued), -1]
        shown = table.tolist()

        def keys_shown(mapping: dict[int, T]) -> dict[int, T]:
            return dict(sorted((shown[category], value) for category, value in mapping.items()))

        def values_shown(mapping: dict[T, int]) -> dict[T, int]:
            return {key: shown[category] for key, category in mapping.items()}

        twin.issued = id_map.issued(self.issued)
        twin.categories, twin.first_categories = table[self.categories], table[self.first_categories]
        twin.pseudo_labels, twin.own_pseudo_labels = table[self.pseudo_labels], table[self.own_pseudo_labels]
        twin.own_categories, twin.predicted = table[self.own_categories], table[self.predicted]
        twin.labels, twin.first_sessions, twin.keys = (
            keys_shown(self.labels),
            keys_shown(self.first_sessions),
            keys_shown(self.keys),
        )
        twin.class_categories, twin.former_names = values_shown(self.class_categories), values_shown(self.former_names)
        twin.merges, twin.parents = keys_shown(values_shown(self.merges)), keys_shown(values_shown(self.parents))
        twin.junk, twin.confirmed = {shown[each] for each in self.junk}, {shown[each] for each in self.confirmed}
        twin.distinct = {frozenset(shown[each] for each in pair) for pair in self.distinct}
        twin.moves = [
            Moves(
                table[moves.sources],
                table[moves.targets],
                [(shown[category], shown[target], images) for category, target, images in moves.merges],
                table[moves.created],
            )
            for moves in self.moves
        ]
        return twin
