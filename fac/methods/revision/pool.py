"""The earlier rows that a method may look at again: a bounded sample of every category's, and those that fit none."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from fac.compute.partitions import renumbered

# What a row is to the reviser. Stores hold these numbers.
PLACED = 0  # it fits its category, and may still move
WAITING = 1  # it fits nothing well, and may turn out to be of a class that is yet to be found
LABELLED = 2  # a person gave its class
SETTLED = 3  # it never moves, though nobody judged that very image

# These suffice to find a row in a store. Its features and its category are there already.
STORED = ("sessions", "groups", "standing", "weights")


@dataclass(frozen=True)
class Pool:
    """p rows, each the mean of one group of a session."""

    sessions: np.ndarray  # (p,)
    groups: np.ndarray  # (p,) its number within the session
    standing: np.ndarray  # (p,) one of the four above
    weights: np.ndarray  # (p,) how many rows it stands for, itself included
    categories: np.ndarray  # (p,) the position of the category whose statistics hold it
    features: np.ndarray  # (p, d)

    @classmethod
    def empty(cls, width: int) -> Self:
        numbers = np.zeros(0, np.int32)
        features = np.zeros((0, width), np.float32)
        return cls(numbers, numbers, numbers.astype(np.int8), np.zeros(0, np.float32), numbers.astype(int), features)

    def __len__(self) -> int:
        return len(self.sessions)

    def __add__(self, other: Self) -> Self:
        pairs = ((getattr(self, column.name), getattr(other, column.name)) for column in fields(self))
        return type(self)(*(np.concatenate([first, second], dtype=first.dtype) for first, second in pairs))

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(*(getattr(self, column.name)[rows] for column in fields(self)))

    @property
    def is_fixed(self) -> np.ndarray:
        return self.standing >= LABELLED

    def narrowed(self, width: int) -> Self:
        """With only so many columns of the features. Without any, the rows can still be kept count of."""
        return replace(self, features=self.features[:, :width])

    @property
    def placed(self) -> Self:
        """The rows that are in a category."""
        return self if (self.categories >= 0).all() else self.take(self.categories >= 0)

    def thinned(self, each: int, total: int) -> Self:
        """At most ``total`` rows, and at most ``each`` of one standing in one category. The largest lose rows first.

        Which rows stay is decided by a fixed lottery over their numbers, so they are an even sample of all sessions.
        They take over the weight of the others.
        """
        strata = renumbered(4 * self.categories + self.standing)
        sizes = np.bincount(strata)
        tickets = _lottery(self.sessions, self.groups)
        order = np.lexsort((tickets, strata))
        ranks = np.empty(len(self), int)
        ranks[order] = np.arange(len(self)) - np.repeat(sizes.cumsum() - sizes, sizes)

        kept = np.sort(np.lexsort((tickets, ranks))[: min(total, int((ranks < each).sum()))])
        if len(kept) == len(self):
            return self
        strata_kept = strata[kept]
        shares = np.bincount(strata, self.weights)[strata_kept] / np.bincount(strata_kept)[strata_kept]
        is_thinned = np.bincount(strata_kept)[strata_kept] < sizes[strata_kept]
        return replace(self.take(kept), weights=np.where(is_thinned, shares, self.weights[kept]).astype(np.float32))


def _lottery(sessions: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """(p,) Fibonacci hashing of each row's number: the multiplier is 2⁶⁴ over the golden ratio."""
    numbers = (sessions.astype(np.uint64) << np.uint64(20)) + groups.astype(np.uint64)
    return numbers * np.uint64(0x9E3779B97F4A7C15)
