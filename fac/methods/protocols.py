"""What each kind of part does. A part is a frozen dataclass of its settings, and keeps no state."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from fac.core.digests import random_stream
from fac.core.types import State
from fac.methods.engines import Engine
from fac.methods.gaussians import Gaussians


@dataclass(frozen=True)
class Context:
    """What a part may use beside its arguments."""

    seed: int
    session: int
    engine: Engine
    purpose: tuple[str, ...] = ()

    def within(self, purpose: str) -> Self:
        """The context for one step, whose random numbers no other step affects."""
        return replace(self, purpose=(*self.purpose, purpose))

    def random(self) -> np.random.Generator:
        return random_stream(self.seed, self.session, *self.purpose)


class Clusterer(Protocol):
    def cluster(self, features: np.ndarray, k: int, context: Context) -> np.ndarray:
        """Split (n, d) rows into k groups, none empty. Returns (n,) group numbers from 0."""


class Counter(Protocol):
    def calibrate(self, features: np.ndarray, classes: np.ndarray, clusterer: Clusterer, context: Context) -> State:
        """Learn from the labelled session what `count` needs."""

    def count(self, state: State, features: np.ndarray, clusterer: Clusterer, context: Context) -> int:
        """Estimate how many classes the rows hold."""


class Memory(Protocol):
    def update(self, gaussians: Gaussians | None, features: np.ndarray, categories: np.ndarray) -> Gaussians:
        """Add rows to the statistics of their categories, new or old."""


class Head(Protocol):
    def fit(
        self, previous: State, gaussians: Gaussians, features: np.ndarray, categories: np.ndarray, context: Context
    ) -> State:
        """Learn every category so far, from the statistics and this session's rows."""

    def probabilities(self, state: State, features: np.ndarray) -> np.ndarray:
        """(n, categories), each row summing to 1."""
