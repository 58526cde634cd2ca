"""Rows divided into categories, and each category into looks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Partition:
    """K categories with J looks, none of them empty. The L given classes come first."""

    looks: np.ndarray  # (m,)
    category_of_look: np.ndarray  # (J,) ascending

    @classmethod
    def of(cls, categories: np.ndarray, looks: np.ndarray) -> Self:
        """From any (m,) numbers. Categories keep their order, and a look that spans two is divided."""
        span = int(looks.max()) + 1
        pairs, numbers = np.unique(categories.astype(np.int64) * span + looks, return_inverse=True)
        return cls(numbers, np.unique(pairs // span, return_inverse=True)[1])

    def __len__(self) -> int:
        return int(self.category_of_look[-1]) + 1

    @cached_property
    def categories(self) -> np.ndarray:
        """(m,)"""
        return self.category_of_look[self.looks]

    @cached_property
    def sizes(self) -> np.ndarray:
        """(K,)"""
        return np.bincount(self.categories)

    def moved(self, rows: np.ndarray, looks: np.ndarray) -> Self:
        """With these rows in those looks."""
        every = self.looks.copy()
        every[rows] = looks
        return self.of(self.category_of_look[every], every)

    def joined(self, sources: np.ndarray, targets: np.ndarray) -> Self:
        """With each source's looks given to its target, which must not be a source itself."""
        successors = np.arange(len(self))
        successors[sources] = targets
        return self.of(successors[self.categories], self.looks)


def cross_table(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """How often each pair of numbers occurs."""
    return np.bincount(rows * shape[1] + columns, minlength=shape[0] * shape[1]).reshape(shape).astype(np.float32)
