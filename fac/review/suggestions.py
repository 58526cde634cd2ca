"""The names that a model has suggested. They are kept by image, and so follow the images through merges and runs."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

import msgspec
import numpy as np

from fac.core.files import replacing
from fac.runs.assignments import Assignments
from fac.store.root import Store

_OFFERED = 5  # names for a category


@dataclass(frozen=True)
class Suggestion:
    category: int
    names: list[str]  # the best first
    scores: list[float]  # each one's mean share among the names, over the category's typical photos


@dataclass(frozen=True)
class NameScores:
    model: str = ""
    names: tuple[str, ...] = ()  # the checklist
    images: dict[str, dict[str, float]] = field(
        default_factory=dict
    )  # by hash, the shares of an image's likeliest names

    @classmethod
    def stored(cls, store: Store) -> Self:
        """The file is a cache, so a damaged one counts as none."""
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(store.suggestions_path.read_bytes(), type=cls)
        return cls()

    def save(self, store: Store) -> None:
        with replacing(store.suggestions_path) as temporary:
            temporary.write_bytes(msgspec.json.encode(self))

    def suggestions(self, assignments: Assignments) -> list[Suggestion]:
        """For each category that has no name, is not junk, and holds one of the images."""
        if not self.images:
            return []
        rows = assignments.rows_of(self.images)
        rows = rows[np.isin(assignments.categories[rows], unnamed(assignments))]
        totals: dict[int, Counter[str]] = {}
        for row in rows.tolist():
            totals.setdefault(int(assignments.categories[row]), Counter()).update(
                self.images[assignments.hashes[row].decode()]
            )
        sizes = Counter(assignments.categories[rows].tolist())
        found = []
        for category, total in sorted(totals.items()):
            best = total.most_common(_OFFERED)
            scores = [round(share / sizes[category], 4) for _, share in best]
            found.append(Suggestion(category, [name for name, _ in best], scores))
        return found


def unnamed(assignments: Assignments) -> list[int]:
    return [
        category for category, label in assignments.labels.items() if not label and category not in assignments.junk
    ]
