"""What is kept of the mixture between sessions: its components, in the features' own space."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from fac.compute.arrays import to_numpy
from fac.compute.partitions import group_sums, rows_by_group
from fac.compute.vectors import nearest_means
from fac.core.types import State


@dataclass(frozen=True)
class Components:
    """J small clusters of rows, each within one category."""

    means: np.ndarray  # (J, d)
    sizes: np.ndarray  # (J,)
    categories: np.ndarray  # (J,)
    are_labelled: np.ndarray  # (J,) whether it belongs to the second mixture, that of the labelled rows alone

    @classmethod
    def none(cls, width: int) -> Self:
        return cls(np.zeros((0, width), np.float32), np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, bool))

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    def take(self, components: np.ndarray) -> Self:
        return type(self)(*(column[components] for column in vars(self).values()))

    def with_rows(self, features: np.ndarray, categories: np.ndarray) -> Self:
        """Each of the (n, d) rows joins the nearest component of its category, if that has any."""
        means, sizes = self.means.copy(), self.sizes.copy()
        for category, rows in rows_by_group(categories).items():
            (own,) = np.nonzero((self.categories == category) & ~self.are_labelled)
            if len(own):
                nearest = nearest_means(features[rows], means[own])
                sizes[own] += np.bincount(nearest, minlength=len(own))
                means[own] += group_sums(features[rows] - means[own[nearest]], nearest, len(own)) / sizes[own, None]
        return replace(self, means=means, sizes=sizes)

    def to_state(self) -> State:
        """Half precision halves the largest array of a result. It does not suit features of any scale."""
        means = self.means.astype(np.float16) if np.abs(self.means).max(initial=0) <= 1 else self.means
        return {f"component_{name}": column for name, column in (vars(self) | {"means": means}).items()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        means, *others = (to_numpy(state[f"component_{column.name}"]) for column in fields(cls))
        return cls(means.astype(np.float32), *others)
