"""The clusterer of the method `graph`: Leiden's communities, merged down to k and refined."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fac.compute.partitions import assign_by_score, one_hot
from fac.compute.vectors import leave_one_out_cosines, softmax
from fac.core.settings import CountOrZero, NonNegative, Positive
from fac.methods.clustering.graph import GraphSettings, build_consensus_graph, find_communities
from fac.methods.clustering.merging import merge_fragments, merge_linked
from fac.methods.inputs.points import Points, check_cluster_count
from fac.methods.protocols import Note
from fac.methods.seeds import Seed

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MIN_GROWTH = 1.2  # the factor on the resolution after a partition with too few clusters
_MIN_VOTE = 0.02  # so that a row can join a cluster that none of its neighbours is in. Set by hand.


@dataclass(frozen=True, kw_only=True)
class Leiden(GraphSettings):
    """Over-cluster by the consensus of several Leiden runs, merge down to k, and refine by means and neighbours."""

    trials: CountOrZero = 6  # the number of Leiden runs in the consensus
    fineness: Positive = 1.6  # a factor on the resolution at which about k clusters come out
    ceiling: Positive = 0.05  # the link strength at which clusters merge however large they are
    refinements: CountOrZero = 4  # rounds in which rows move between the clusters
    sharpness: Positive = 30.0  # the inverse temperature of the cosines in those rounds
    votes: NonNegative = 2.0  # the weight of the neighbours' votes in those rounds

    def cluster(self, points: Points, k: int, seed: Seed, note: Note) -> np.ndarray:
        count = len(points)
        check_cluster_count(k, count)
        if k in (1, count):
            return np.arange(count) % k
        features = points.normalised
        graph = self.build_graph(points, k)
        resolution = self.resolution * k
        clusters = self._overcluster(graph, self.fineness * resolution, k, seed.generator())
        clusters = merge_fragments(features, clusters, self.separation, k)
        clusters = merge_linked(graph, features, clusters, resolution, self.ceiling, k)
        return self._refine(graph, features, clusters, k)

    def _overcluster(self, graph: "csr_array", resolution: float, k: int, random: np.random.Generator) -> np.ndarray:
        """Find at least k communities. Their number grows about as the square root of the resolution."""
        consensus = build_consensus_graph(graph, resolution, random, self.trials)
        while True:
            clusters = find_communities(consensus, resolution, random)
            found = clusters.max() + 1
            if found >= k:
                return clusters
            resolution *= max(_MIN_GROWTH, (k / found) ** 2)

    def _refine(self, graph: "csr_array", features: np.ndarray, clusters: np.ndarray, k: int) -> np.ndarray:
        """Move rows between the clusters by repeating M ← softmax(sharpness · cos + votes · log(P M + 0.02)).

        M is the (n, k) memberships, cos the leave-one-out cosines to their means, and P the graph's random walk.
        """
        memberships = one_hot(clusters, k)
        walk = (graph / graph.sum(1)[:, None]).tocsr().astype(np.float32)
        for _ in range(self.refinements):
            votes = np.log(walk @ memberships + _MIN_VOTE)
            cosines = leave_one_out_cosines(features, memberships)
            memberships = softmax(self.sharpness * cosines + self.votes * votes)
        return assign_by_score(memberships)
