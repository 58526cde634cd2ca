"""The clusterer of `graph`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fac.compute.partitions import fill_empty, one_hot
from fac.compute.vectors import leave_one_out_cosines, softmax
from fac.core.errors import FacError
from fac.core.settings import CountOrZero, NonNegative, Positive
from fac.core.text import counted
from fac.methods.clustering.graph import GraphSettings, communities, consensus_graph
from fac.methods.clustering.merging import merge_fragments, merge_linked
from fac.methods.inputs.points import Points
from fac.methods.protocols import Note
from fac.methods.seeds import Seed

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_LEAST_GROWTH = 1.2  # of the resolution, after a cut with too few clusters; it bounds the number of cuts
_LEAST_VOTE = 0.02  # so that a row can join a cluster that none of its neighbours is in. Set by hand.


@dataclass(frozen=True, kw_only=True)
class Leiden(GraphSettings):
    """A fine cut that many Leiden runs agree on, merged down to k, then refined by the means and the neighbours."""

    trials: CountOrZero = 6  # cuts that vote on each edge
    fineness: Positive = 1.6  # times the resolution at which about k clusters come out
    ceiling: Positive = 0.05  # the link at which two clusters are merged as readily however large they are
    refinements: CountOrZero = 4  # rounds in which rows move between the clusters
    sharpness: Positive = 30.0  # the inverse temperature of the cosines in those rounds
    votes: NonNegative = 2.0  # the weight of the neighbours in them

    def cluster(self, points: Points, k: int, seed: Seed, note: Note) -> np.ndarray:
        count = len(points)
        if k > count:
            raise FacError(f"{k} clusters cannot be made from {counted(count, 'distinct image')}; lower --k")
        if k in (1, count):
            return np.arange(count) % k
        features = points.normalised
        graph = self.graph(points, k)
        resolution = self.resolution * k
        clusters = self._fine_cut(graph, self.fineness * resolution, k, seed.generator())
        clusters = merge_fragments(features, clusters, self.separation, k)
        clusters = merge_linked(graph, features, clusters, resolution, self.ceiling, k)
        return self._refined(graph, features, clusters, k)

    def _fine_cut(self, graph: "csr_array", resolution: float, k: int, random: np.random.Generator) -> np.ndarray:
        """(n,) at least k clusters. Their number grows about as the root of the resolution."""
        consensus = consensus_graph(graph, resolution, random, self.trials)
        while True:
            clusters = communities(consensus, resolution, random)
            found = clusters.max() + 1
            if found >= k:
                return clusters
            resolution *= max(_LEAST_GROWTH, (k / found) ** 2)

    def _refined(self, graph: "csr_array", features: np.ndarray, clusters: np.ndarray, k: int) -> np.ndarray:
        """Repeat M ← softmax(sharpness · cos + votes · log(P M + 0.02)).

        M is the (n, k) memberships, cos the leave-one-out cosines to their means, and P the graph's random walk.
        """
        memberships = one_hot(clusters, k)
        walk = (graph / graph.sum(1)[:, None]).tocsr().astype(np.float32)
        for _ in range(self.refinements):
            votes = np.log(walk @ memberships + _LEAST_VOTE)
            cosines = leave_one_out_cosines(features, memberships)
            memberships = softmax(self.sharpness * cosines + self.votes * votes)
        return fill_empty(memberships.argmax(1), -memberships.max(1), k)
