"""Counting and clustering on the neighbour graph. Both of its scales follow the size of a class."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from fac.compute.partitions import fill_empty, one_hot
from fac.compute.threads import side_by_side
from fac.compute.vectors import l2_normalise, leave_one_out_cosines, softmax
from fac.core.errors import FacError
from fac.core.settings import Count, CountOrZero, NonNegative, Positive
from fac.core.text import counted
from fac.core.types import State
from fac.methods.clustering.graph import agreed_graph, build_graph, communities, merge_linked, smoothed_neighbours
from fac.methods.clustering.merging import join_fragments
from fac.methods.protocols import Context

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# A class of this many rows is assumed at the start where no labelled class says better.
_FIRST_GUESS = 30
# About how fast the count found falls behind the count assumed, in logarithms; it sets the step.
_SLOPE = 0.5
# A round averages so many cuts, and the count has settled once a step changes it by less than this share.
_CUTS_A_ROUND, _SETTLED = 2, 0.04


@dataclass(frozen=True, kw_only=True)
class _GraphSettings:
    resolution: Positive = 0.1  # of modularity, for each class expected
    reach: Positive = 2.7  # neighbours, over the root of a class's size
    smoothing: NonNegative = 1.0
    gap: Positive = 0.6  # the fall in cosine past which a neighbour is taken to be of another class
    separation: NonNegative = 2.2  # below it, clusters are pieces of one class; see join_fragments

    def _graph(self, rows: np.ndarray, classes: float, context: Context) -> "csr_array":
        size = len(rows) / classes
        reach = max(min(self.reach * size**0.5, 0.7 * size), 1)
        return build_graph(*smoothed_neighbours(rows, self.smoothing, context), reach, self.gap)


@dataclass(frozen=True, kw_only=True)
class GraphCount(_GraphSettings):
    """The count that agrees with itself: cut the graph as if for k classes, and about k clusters come out.

    Where classes shade into each other, many counts nearly agree with themselves. The labelled
    classes' size then tips the balance.
    """

    needs_labels: ClassVar[bool] = False

    anchor: NonNegative = 0.6  # the pull of the labelled classes' size
    ceiling: Positive = 0.08  # clusters linked more closely than this are one, however large
    rounds: Count = 8  # at most; it stops once the count holds still

    def calibrate(self, features: np.ndarray, classes: np.ndarray, context: Context) -> State:
        return {"class_size": np.array(len(classes) / len(np.unique(classes)) / context.share)}

    def count(self, state: State, features: np.ndarray, context: Context) -> int:
        rows, random = l2_normalise(features), context.random()
        if len(rows) < 4:
            return 1
        anchor = self.anchor if state else 0
        class_size = state["class_size"] * context.share if state else _FIRST_GUESS
        assumed = expected = float(np.clip(len(rows) / class_size, 1, len(rows) / 4))
        tried, counts = [], []
        for _ in range(self.rounds):
            count = partial(self._count, rows, self._graph(rows, assumed, context), self.resolution * assumed)
            tried.append(assumed)
            counts.append(np.mean(side_by_side(count, random.spawn(_CUTS_A_ROUND))))
            pull = np.log(counts[-1] / assumed) + anchor * np.log(expected / assumed)
            assumed = np.clip(assumed * np.exp(pull / (_SLOPE + max(anchor, 0.3))), 1, len(rows) / 4)
            if is_settled := len(tried) > 1 and abs(np.log(assumed / tried[-1])) <= _SETTLED:
                break
        context.evidence["rounds"] = np.c_[tried, counts]
        near = np.abs(np.log(np.divide(tried, tried[-1]))) <= 3 * _SETTLED
        return round(float(np.mean(np.array(counts)[near] if is_settled else counts[len(counts) // 3 :])))

    def _count(self, rows: np.ndarray, graph: "csr_array", resolution: float, random: np.random.Generator) -> int:
        clusters = merge_linked(graph, rows, communities(graph, resolution, random), resolution, self.ceiling, None)
        return max(int((np.bincount(join_fragments(rows, clusters, self.separation, 1)) >= 3).sum()), 1)


@dataclass(frozen=True, kw_only=True)
class Leiden(_GraphSettings):
    """A fine cut that many Leiden runs agree on, merged down to k, then refined by the means and the neighbours."""

    trials: CountOrZero = 6  # cuts that vote on each edge
    fineness: Positive = 1.6  # times the resolution at which about k clusters come out
    ceiling: Positive = 0.05  # the link at which two clusters are merged as readily however large they are
    refinements: CountOrZero = 4
    sharpness: Positive = 30.0  # of the cosines
    votes: NonNegative = 2.0  # the weight of the neighbours

    def cluster(self, features: np.ndarray, k: int, context: Context) -> np.ndarray:
        rows, random = l2_normalise(features), context.random()
        if k > len(rows):
            raise FacError(f"{k} clusters cannot be made from {counted(len(rows), 'distinct image')}; lower --k")
        if k in (1, len(rows)):
            return np.arange(len(rows)) % k
        graph = self._graph(rows, k, context)
        usual = self.resolution * k
        agreed = agreed_graph(graph, resolution := self.fineness * usual, random, self.trials)
        while (clusters := communities(agreed, resolution, random)).max() + 1 < k:
            resolution *= max(1.2, (k / (clusters.max() + 1)) ** 2)
        clusters = join_fragments(rows, clusters, self.separation, k)
        shares = one_hot(merge_linked(graph, rows, clusters, usual, self.ceiling, k), k)
        walk = (graph / graph.sum(1)[:, None]).tocsr().astype(np.float32)
        for _ in range(self.refinements):
            votes = np.log(walk @ shares + 0.02)
            shares = softmax(self.sharpness * leave_one_out_cosines(rows, shares) + self.votes * votes)
        return fill_empty(shares.argmax(1), -shares.max(1), k)
