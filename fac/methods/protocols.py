"""What a part of each role takes and gives, in the order of the pipeline.

A part is a frozen dataclass of its settings. What it must remember between sessions it returns as a
`State`, which the model carries. Throughout, n is the number of rows, d of columns, C of the categories so
far and k of the clusters. Parts know a category by its position, from 0 to C - 1.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple, Protocol, runtime_checkable

import numpy as np

from fac.compute.arrays import NUMPY, Backend
from fac.compute.engines import Engine
from fac.compute.partitions import group_means
from fac.core.errors import FacError
from fac.core.types import State
from fac.methods.inputs.components import Components
from fac.methods.inputs.images import Images
from fac.methods.inputs.points import Points
from fac.methods.memory.gaussians import Gaussians
from fac.methods.memory.replay_cache import ReplayCache
from fac.methods.seeds import Seed
from fac.methods.whitening.projection import Projection
from fac.methods.whitening.prototypes import Prototypes

# Tells the user of something that bears on the result. It is kept with the result, once.
Note = Callable[[str], None]


# grouping/


class Grouper(Protocol):
    def group(self, features: np.ndarray, names: Sequence[str], variance: float | None, engine: Engine) -> np.ndarray:
        """Return (n,) numbers, which are equal for rows that are to count as one.

        ``names`` are the user's groups, or empty. ``variance`` is that within a class, if any has been seen.
        """


# whitening/


class Metric(Protocol):
    def projection(self, gaussians: Gaussians | None, features: np.ndarray) -> Projection:
        """Choose the space in which a session's (n, d) features are compared with each other and the categories."""


# novelty/


@dataclass(frozen=True)
class NoveltyTask:
    """A session's rows, beside the categories so far."""

    features: np.ndarray  # (n, d)
    projection: Projection
    projected: np.ndarray  # (n, d) the features in that projection
    prototypes: Prototypes  # the categories in it
    proxies: np.ndarray | None  # (C, d) the trainer's direction for each category, if there is a trainer
    k: int | None  # the number of new classes, if the user gave it
    device: str  # for torch
    gaussians: Gaussians | None = None  # of the categories, in the features' own space


class PendingClass(NamedTuple):
    """What is left of the rows of earlier sessions that were too few for a category."""

    size: int
    mean: np.ndarray  # (d,)


@dataclass(frozen=True)
class NoveltySplit:
    categories: np.ndarray  # (n,) a known category, a cluster numbered on from C, or -1 for a row to wait
    state: State
    announced: Mapping[int, PendingClass] = field(default_factory=dict)  # by the cluster that each has become


# Called as cluster(mask, k): the counter and the clusterer, on those rows. None has k estimated.
ClusterRows = Callable[[np.ndarray, int | None], np.ndarray]


class Splitter(Protocol):
    def split(self, state: State, task: NoveltyTask, cluster: ClusterRows, seed: Seed, note: Note) -> NoveltySplit:
        """Decide which rows are of known categories, and have the others clustered."""


# counting/


@dataclass(frozen=True)
class CountEstimate:
    k: int | None  # None leaves it to the clusterer
    evidence: State = field(default_factory=dict)  # how it was reached, for the report


class Counter(Protocol):
    needs_labels: ClassVar[bool]  # whether it can count only once calibrated

    def calibrate(self, points: Points, classes: np.ndarray, seed: Seed) -> State:
        """Learn from the labelled session, whose (n,) classes are known, what `count` needs."""

    def count(self, state: State, points: Points, seed: Seed) -> CountEstimate:
        """Estimate how many classes the points hold."""


# clustering/


class Clusterer(Protocol):
    def cluster(self, points: Points, k: int, seed: Seed, note: Note) -> np.ndarray:
        """Return (n,) cluster numbers from 0 to k - 1, with no cluster empty. 1 ≤ k ≤ n, and n may be 1."""


@runtime_checkable
class CountFreeClusterer(Clusterer, Protocol):
    def find(self, points: Points, seed: Seed, note: Note) -> np.ndarray:
        """Divide the points into as many clusters as the points seem to hold."""


# trainers/

Tune = Literal["none", "last-block", "all"]
# These two run a ViT from the photos, under prompts: CODA-Prompt's alone, or the last block under PromptCCD's.
PromptTune = Literal["prefixes", "prompted-block"]


@dataclass(frozen=True)
class TrainingTask:
    """A session's images, with their labels or pseudo-labels."""

    images: Images
    categories: np.ndarray  # (n,)
    is_clustered: np.ndarray  # (n,) whether the category is a cluster of this session, which the trainer may redraw
    is_labelled: np.ndarray  # (n,)
    gaussians: Gaussians | None  # of the sessions before
    clusterer: Clusterer
    engine: Engine

    @property
    def device(self) -> str:
        """The device for torch."""
        return self.engine.device

    def average_new_categories(self, features: np.ndarray, known: int) -> np.ndarray:
        """Compute the mean of the (n, d) features in each category after the first ``known``."""
        is_new = self.categories >= known
        if not is_new.any():
            return features[:0]
        return group_means(features[is_new], self.categories[is_new] - known)

    def cluster_again(self, features: np.ndarray, seed: Seed, note: Note) -> np.ndarray:
        """Return the (n,) categories, with this session's clusters drawn anew on the (n, d) features."""
        categories = self.categories.copy()
        redrawn = np.unique(categories[self.is_clustered])
        if len(redrawn):
            points = Points(features[self.is_clustered], self.engine)
            categories[self.is_clustered] = redrawn[self.clusterer.cluster(points, len(redrawn), seed, note)]
        return categories

    def redraw_categories(self, likeliest: np.ndarray, known: int) -> np.ndarray:
        """Give unlabelled images their (n,) ``likeliest`` categories. A new one that would be empty keeps its own."""
        categories = np.where(self.is_labelled, self.categories, likeliest)
        new = self.categories[self.categories >= known]
        while len(empty := np.setdiff1d(new, categories)):
            categories = np.where(np.isin(self.categories, empty), self.categories, categories)
        return categories


@dataclass(frozen=True)
class Trained:
    state: State  # by category: any (C, d) class weights as "prototypes", means as "replayed", and "exemplars"
    categories: np.ndarray  # (n,)


def require_proxies(proxies: np.ndarray | None, role: str) -> np.ndarray:
    """Refuse to go on without proxies. Whether a user's trainer gives any is known only once it has run."""
    if proxies is None:
        raise FacError(f"this {role} needs class_weights from your trainer; return them, or set another {role}")
    return proxies


class Trainer(Protocol):
    @property
    def tune(self) -> Tune | PromptTune:
        """How much of the backbone it trains."""

    def embed(self, state: State, features: np.ndarray) -> np.ndarray:
        """Transform the backbone's features before any other part sees them."""


@runtime_checkable
class LearningTrainer(Trainer, Protocol):
    def train(self, state: State, task: TrainingTask, seed: Seed, note: Note) -> Trained:
        """Learn the representation further. The images' network, if they have one, is changed in place."""


# memory/


class Memory(Protocol):
    @property
    def rank(self) -> int:
        """The most directions that it keeps of a category."""

    def prepare(self, features: np.ndarray) -> np.ndarray:
        """Return the features as the statistics describe them, and as every other part is given them."""

    def update(
        self, gaussians: Gaussians | None, features: np.ndarray, categories: np.ndarray, backend: Backend = NUMPY
    ) -> Gaussians:
        """Add (n, d) rows to the statistics of their (n,) categories, new or old."""

    def remove(self, gaussians: Gaussians, features: np.ndarray, categories: np.ndarray) -> Gaussians:
        """Undo `update` for these rows. A category may be left with a count of 0."""

    def combine(self, gaussians: Gaussians, into: np.ndarray, total: int) -> Gaussians:
        """Return the statistics of ``total`` categories, each made of those that go ``into`` it."""


# heads/


@dataclass(frozen=True)
class TrainingSet:
    """What a head learns from: this session's rows, and the statistics of all categories, those rows included."""

    features: np.ndarray  # (n, d)
    categories: np.ndarray  # (n,)
    is_labelled: np.ndarray  # (n,) whether the category is a label, not a pseudo-label
    gaussians: Gaussians
    proxies: np.ndarray | None = None  # as in `NoveltyTask`
    replay_cache: ReplayCache | None = None  # where several heads learn from this same set
    components: Components | None = None  # where the method has found them, for some or all of these rows' categories
    predictors: Mapping[int, np.ndarray] = field(default_factory=dict)  # by their categories, as in `confidence`


@dataclass(frozen=True)
class Prediction:
    probabilities: np.ndarray  # (n, C), each row summing to 1
    purity: np.ndarray  # (C,) or (n, 1): the factor that turns a probability into the chance of being right
    is_unfamiliar: np.ndarray  # (n,) whether a row is unlike even its likeliest category


# Called as classifier(features, pseudo_labels). Those give, for each of a session's own rows, the category whose
# statistics hold it, or -1. For other rows they are None.
Classifier = Callable[[np.ndarray, np.ndarray | None], Prediction]


class Head(Protocol):
    def fit(self, previous: State, data: TrainingSet, seed: Seed) -> State:
        """Learn every category so far. ``previous`` is what it returned for the session before, or empty."""

    def classifier(self, state: State, gaussians: Gaussians) -> Classifier: ...


@runtime_checkable
class CorrectableHead(Head, Protocol):
    def apply_corrections(self, state: State, origins: np.ndarray, is_named: np.ndarray) -> State:
        """Update the state for redrawn or named categories, each from the earlier one in ``origins``."""


@runtime_checkable
class ComponentHead(Head, Protocol):
    def recut(
        self, state: State, successors: np.ndarray, origins: np.ndarray, features: np.ndarray, categories: np.ndarray
    ) -> State:
        """Update the state after review, given the (n, d) rows and (n,) categories of those that changed."""
