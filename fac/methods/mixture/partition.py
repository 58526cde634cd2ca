"""Rows divided into categories, and each category into components."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Partition:
    """K categories with J components, none of them empty. The L labelled classes come first."""

    components: np.ndarray  # (m,)
    category_of_component: np.ndarray  # (J,) ascending

    @classmethod
    def of(cls, categories: np.ndarray, components: np.ndarray) -> Self:
        """From any (m,) numbers. Categories keep their order, and a component that spans two is divided."""
        span = int(components.max()) + 1
        pairs, numbers = np.unique(categories.astype(np.int64) * span + components, return_inverse=True)
        return cls(numbers, np.unique(pairs // span, return_inverse=True)[1])

    def __len__(self) -> int:
        return int(self.category_of_component[-1]) + 1

    @cached_property
    def categories(self) -> np.ndarray:
        """(m,)"""
        return self.category_of_component[self.components]

    @cached_property
    def sizes(self) -> np.ndarray:
        """(K,)"""
        return np.bincount(self.categories)

    def moved(self, rows: np.ndarray, components: np.ndarray) -> Self:
        """With these rows in those components."""
        every = self.components.copy()
        every[rows] = components
        return self.of(self.category_of_component[every], every)

    def merged(self, sources: np.ndarray, targets: np.ndarray) -> Self:
        """With each source's components given to its target, which must not be a source itself."""
        successors = np.arange(len(self))
        successors[sources] = targets
        return self.of(successors[self.categories], self.components)


def cross_table(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """How often each pair of numbers occurs."""
    return np.bincount(rows * shape[1] + columns, minlength=shape[0] * shape[1]).reshape(shape).astype(np.float32)
