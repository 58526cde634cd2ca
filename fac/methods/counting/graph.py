"""The class count of `graph`."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fac.compute.threads import parallel_map
from fac.core.settings import Count, NonNegative, Positive
from fac.core.types import State
from fac.methods.clustering.graph import GraphSettings, communities
from fac.methods.clustering.merging import merge_fragments, merge_linked
from fac.methods.inputs.points import Points
from fac.methods.protocols import CountEstimate
from fac.methods.seeds import Seed

# Like the default settings, these were chosen on held-out training rows.
_FIRST_CLASS_SIZE = 30  # assumed at the start where no labelled class says better
_LEAST_CLASS_SIZE = 4  # that is ever assumed
_LEAST_CLUSTER_SIZE = 3  # that is counted
_SLOPE = 0.5  # about how fast the count found falls behind the count assumed, in logarithms
_LEAST_DAMPING = 0.3  # of a step, where the anchor gives less
_CUTS_A_ROUND = 2  # whose counts are averaged
_TOLERANCE = 0.04  # the count has converged once a step changes its logarithm by less


@dataclass(frozen=True, kw_only=True)
class GraphCount(GraphSettings):
    """The count that agrees with itself: cut the graph as if for k classes, and about k clusters come out.

    Where classes shade into each other, many counts nearly agree with themselves. The labelled classes'
    size, which would give k₀ classes, then tips the balance. From k = k₀, each round takes a Newton step on

        log(found(k) / k) + anchor · log(k₀ / k) = 0
    """

    needs_labels: ClassVar[bool] = False

    anchor: NonNegative = 0.6  # the pull of the labelled classes' size
    ceiling: Positive = 0.08  # clusters linked more closely than this are one, however large
    rounds: Count = 8  # at most; it stops once the count holds still

    def calibrate(self, points: Points, classes: np.ndarray, seed: Seed) -> State:
        return {"class_size": np.array(len(classes) / len(np.unique(classes)) / points.share)}

    def count(self, state: State, points: Points, seed: Seed) -> CountEstimate:
        if len(points) < _LEAST_CLASS_SIZE:
            return CountEstimate(1)
        random = seed.generator()
        anchor = self.anchor if state else 0
        class_size = state["class_size"] * points.share if state else _FIRST_CLASS_SIZE
        most = len(points) / _LEAST_CLASS_SIZE
        expected = float(np.clip(len(points) / class_size, 1, most))

        k, assumed, found = expected, [], []
        for _ in range(self.rounds):
            assumed.append(k)
            found.append(self._found(points, k, random))
            residual = np.log(found[-1] / k) + anchor * np.log(expected / k)
            k = np.clip(k * np.exp(residual / (_SLOPE + max(anchor, _LEAST_DAMPING))), 1, most)
            has_converged = len(assumed) > 1 and abs(np.log(k / assumed[-1])) <= _TOLERANCE
            if has_converged:
                break

        # Cuts are noisy, so the rounds near the fixed point are averaged; or, without one, the last two thirds.
        is_near = np.abs(np.log(np.divide(assumed, assumed[-1]))) <= 3 * _TOLERANCE
        trusted = np.array(found)[is_near] if has_converged else found[len(found) // 3 :]
        return CountEstimate(round(float(np.mean(trusted))), {"rounds": np.c_[assumed, found]})

    def _found(self, points: Points, assumed: float, random: np.random.Generator) -> float:
        """The mean number of clusters in a few cuts of the graph that suits ``assumed`` classes."""
        features = points.normalised
        graph = self.graph(points, assumed)
        resolution = self.resolution * assumed

        def count_one_cut(random: np.random.Generator) -> int:
            clusters = communities(graph, resolution, random)
            clusters = merge_linked(graph, features, clusters, resolution, self.ceiling, None)
            clusters = merge_fragments(features, clusters, self.separation, 1)
            return max(int((np.bincount(clusters) >= _LEAST_CLUSTER_SIZE).sum()), 1)

        return float(np.mean(parallel_map(count_one_cut, random.spawn(_CUTS_A_ROUND))))
