"""The counter of the method `graph`."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fac.compute.threads import parallel_map
from fac.core.settings import Count, NonNegative, Positive
from fac.core.types import State
from fac.methods.clustering.graph import GraphSettings, find_communities
from fac.methods.clustering.merging import merge_fragments, merge_linked
from fac.methods.inputs.points import Points
from fac.methods.protocols import CountEstimate
from fac.methods.seeds import Seed

# Like the default settings, these were chosen on held-out training rows.
_FIRST_CLASS_SIZE = 30  # assumed in the first round if there are no labelled classes
_MIN_CLASS_SIZE = 4  # no smaller size is assumed
_MIN_CLUSTER_SIZE = 3  # a smaller cluster is not counted
_SLOPE = 0.5  # about how fast the count found falls behind the count assumed, in logarithms
_MIN_DAMPING = 0.3  # damps a step if the anchor is weaker than this
_PARTITIONS_PER_ROUND = 2  # their counts are averaged
_TOLERANCE = 0.04  # the count has converged once a step changes its logarithm by less


@dataclass(frozen=True, kw_only=True)
class GraphCount(GraphSettings):
    """Find a fixed point: the k for which partitioning the graph as if for k classes gives about k clusters.

    Where classes shade into each other, many counts are nearly fixed points. The labelled classes' size,
    which would give k₀ classes, then acts as a prior. From k = k₀, each round takes a Newton step on

        log(found(k) / k) + anchor · log(k₀ / k) = 0
    """

    needs_labels: ClassVar[bool] = False

    anchor: NonNegative = 0.6  # the weight of the prior from the labelled classes' size
    ceiling: Positive = 0.08  # the link strength at which clusters merge however large they are
    rounds: Count = 8  # the most rounds; it stops once the count converges

    def calibrate(self, points: Points, classes: np.ndarray, seed: Seed) -> State:
        return {"class_size": np.array(len(classes) / len(np.unique(classes)) / points.share)}

    def count(self, state: State, points: Points, seed: Seed) -> CountEstimate:
        if len(points) < _MIN_CLASS_SIZE:
            return CountEstimate(1)
        random = seed.generator()
        anchor = self.anchor if state else 0
        class_size = state["class_size"] * points.share if state else _FIRST_CLASS_SIZE
        max_count = len(points) / _MIN_CLASS_SIZE
        expected = float(np.clip(len(points) / class_size, 1, max_count))

        k, assumed, found = expected, [], []
        for _ in range(self.rounds):
            assumed.append(k)
            found.append(self._count_clusters(points, k, random))
            residual = np.log(found[-1] / k) + anchor * np.log(expected / k)
            k = np.clip(k * np.exp(residual / (_SLOPE + max(anchor, _MIN_DAMPING))), 1, max_count)
            has_converged = len(assumed) > 1 and abs(np.log(k / assumed[-1])) <= _TOLERANCE
            if has_converged:
                break

        # Partitions are noisy, so the rounds near the fixed point are averaged; or, without one, the last two thirds.
        is_near = np.abs(np.log(np.divide(assumed, assumed[-1]))) <= 3 * _TOLERANCE
        trusted = np.array(found)[is_near] if has_converged else found[len(found) // 3 :]
        return CountEstimate(round(float(np.mean(trusted))), {"rounds": np.c_[assumed, found]})

    def _count_clusters(self, points: Points, assumed: float, random: np.random.Generator) -> float:
        """Average the number of clusters over a few partitions of the graph that suits ``assumed`` classes."""
        features = points.normalised
        graph = self.build_graph(points, assumed)
        resolution = self.resolution * assumed

        def count_once(random: np.random.Generator) -> int:
            clusters = find_communities(graph, resolution, random)
            clusters = merge_linked(graph, features, clusters, resolution, self.ceiling, None)
            clusters = merge_fragments(features, clusters, self.separation, 1)
            return max(int((np.bincount(clusters) >= _MIN_CLUSTER_SIZE).sum()), 1)

        return float(np.mean(parallel_map(count_once, random.spawn(_PARTITIONS_PER_ROUND))))
