"""What each kind of part does. A part is a frozen dataclass of its settings, and keeps no state."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Protocol, Self, runtime_checkable

import numpy as np

from fac.compute.arrays import HOST, Backend
from fac.compute.engines import Engine
from fac.compute.partitions import group_means
from fac.core.digests import random_stream
from fac.core.types import State
from fac.methods.memory.gaussians import Gaussians
from fac.methods.memory.replay_cache import Shelf
from fac.methods.trainers.images import Images
from fac.methods.whitening.projection import Projection


@dataclass(frozen=True)
class Context:
    """What a part may use beside its arguments."""

    seed: int
    session: int
    engine: Engine
    purpose: tuple[str, ...] = ()
    memo: dict[str, Any] = field(default_factory=dict)  # what two parts of one session would both compute
    notes: list[str] = field(default_factory=list)
    evidence: dict[str, np.ndarray] = field(default_factory=dict)  # how the count was reached, for the report
    prototypes: np.ndarray | None = None  # (categories, d) the trainer's direction for each, if there is a trainer
    views: np.ndarray | None = None  # for a clusterer: (1 + augmented views, n, d) of the rows that it is given
    share: float = 1  # of the session that the part is given, where that is a random sample
    shelf: Shelf | None = None  # for a head, where others learn from the same lessons

    def note(self, text: str) -> None:
        """Tell the user of something that bears on the result. It is kept with the result."""
        if text not in self.notes:
            self.notes.append(text)

    def within(self, purpose: str) -> Self:
        """The context for one step, whose random numbers no other step affects."""
        return replace(self, purpose=(*self.purpose, purpose))

    def random(self) -> np.random.Generator:
        return random_stream(self.seed, self.session, *self.purpose)


class Grouper(Protocol):
    def group(
        self, rows: np.ndarray, groups: Sequence[str], gaussians: Gaussians | None, context: Context
    ) -> np.ndarray:
        """(n,) numbers, equal for rows that are to count as one. ``groups`` are the user's, empty where absent."""


class Metric(Protocol):
    def projection(self, gaussians: Gaussians | None, rows: np.ndarray) -> Projection:
        """The space in which a session's rows are compared with each other and with the known categories."""


# Called as propose(mask, k): k clusters of those rows, or as many as there seem to be for None.
Propose = Callable[[np.ndarray, int | None], np.ndarray]


@dataclass(frozen=True)
class Split:
    categories: np.ndarray  # (n,) a known category, a new one numbered on from those, or -1 for a row to wait
    state: State
    earlier: Mapping[int, tuple[int, np.ndarray]]  # the count and mean of rows that waited for a new category


class Splitter(Protocol):
    def split(
        self,
        state: State,
        rows: np.ndarray,
        gaussians: Gaussians,
        view: Projection,
        propose: Propose,
        k: int | None,
        context: Context,
    ) -> Split:
        """Decide which rows are of known categories, and cluster the others into k new ones."""


class Clusterer(Protocol):
    def cluster(self, features: np.ndarray, k: int, context: Context) -> np.ndarray:
        """Split (n, d) rows into k groups, none empty. Returns (n,) group numbers from 0."""


@runtime_checkable
class Finder(Clusterer, Protocol):
    def find(self, features: np.ndarray, context: Context) -> np.ndarray:
        """As `cluster`, into as many groups as the rows seem to hold."""


class Counter(Protocol):
    needs_labels: ClassVar[bool]  # whether it can count only once calibrated

    def calibrate(self, features: np.ndarray, classes: np.ndarray, context: Context) -> State:
        """Learn from the labelled session what `count` needs."""

    def count(self, state: State, features: np.ndarray, context: Context) -> int | None:
        """Estimate how many classes the rows hold. None leaves that to the clusterer."""


Tune = Literal["none", "last-block", "all"]


@dataclass(frozen=True)
class Task:
    """A sorted session, for a trainer."""

    images: Images
    categories: np.ndarray  # (n,)
    guessed: np.ndarray  # (n,) whether the category is a cluster of this session, which the trainer may redraw
    gaussians: Gaussians | None  # of the sessions before
    clusterer: Clusterer

    def new_means(self, rows: np.ndarray, known: int) -> np.ndarray:
        """The mean of the rows of each category after the first ``known``."""
        is_new = self.categories >= known
        return group_means(rows[is_new], self.categories[is_new] - known) if is_new.any() else rows[:0]


@dataclass(frozen=True)
class Trained:
    state: State  # with "prototypes", as in Context
    categories: np.ndarray


class Trainer(Protocol):
    @property
    def tune(self) -> Tune:
        """How much of the backbone it trains."""

    def project(self, state: State, features: np.ndarray) -> np.ndarray:
        """What becomes of the backbone's features before any other part sees them."""


@runtime_checkable
class Learning(Trainer, Protocol):
    def train(self, state: State, task: Task, context: Context) -> Trained:
        """Learn the representation further. The images' network, if they have one, is changed in place."""


class Memory(Protocol):
    def prepare(self, features: np.ndarray) -> np.ndarray:
        """The rows that the statistics describe, and that every other part is given."""

    def update(
        self, gaussians: Gaussians | None, rows: np.ndarray, categories: np.ndarray, backend: Backend = HOST
    ) -> Gaussians:
        """Add rows to the statistics of their categories, new or old."""

    def remove(self, gaussians: Gaussians, rows: np.ndarray, categories: np.ndarray) -> Gaussians:
        """Undo `update` for these rows. A category may be left with a count of 0."""

    def combine(self, gaussians: Gaussians, into: np.ndarray, total: int) -> Gaussians:
        """The statistics of ``total`` categories, each made of those that go ``into`` it."""


@dataclass(frozen=True)
class Beliefs:
    probabilities: np.ndarray  # (n, categories), each row summing to 1
    purity: np.ndarray  # (categories,) the chance that a row of a category is of that category's main class
    unfamiliar: np.ndarray  # (n,) whether a row is unlike even its likeliest category


# Called as classifier(rows, learnt). For a session's own rows, learnt is the category that each taught, or -1.
Classifier = Callable[[np.ndarray, np.ndarray | None], Beliefs]


class Head(Protocol):
    def fit(
        self,
        previous: State,
        gaussians: Gaussians,
        features: np.ndarray,
        categories: np.ndarray,
        labelled: np.ndarray,
        context: Context,
    ) -> State:
        """Learn every category so far, from the statistics and this session's rows, of which some were labelled."""

    def classifier(self, state: State, gaussians: Gaussians) -> Classifier: ...


@runtime_checkable
class Revisable(Head, Protocol):
    def revise(self, state: State, origins: np.ndarray, named: np.ndarray) -> State:
        """The state for categories that review has redrawn or ``named``, each from the earlier one in ``origins``."""
