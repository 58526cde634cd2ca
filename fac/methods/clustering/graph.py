"""A session's k-nearest-neighbour graph, and its communities. A graph is a symmetric sparse (n, n) matrix."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fac.compute.neighbours import Neighbours, adjacency_matrix
from fac.compute.partitions import renumber_groups
from fac.core.settings import NonNegative, Positive
from fac.methods.inputs.points import Points

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Like the default settings, these were chosen on held-out training rows.
_MAX_DEGREE_SHARE = 0.7  # the share of a class's rows that may be one row's neighbours
_REFERENCE_RANK = 3  # from 0: the neighbour with whose cosine those of the further ones are compared
_MIN_AGREEMENT = 0.05  # the factor on an edge that every partition cuts


@dataclass(frozen=True, kw_only=True)
class GraphSettings:
    """The settings that the graph counter and clusterer share. Degree and resolution both follow the class size."""

    resolution: Positive = 0.1  # modularity's resolution per expected class; a larger one gives finer categories
    reach: Positive = 2.7  # a row's number of neighbours, divided by the square root of the class size
    smoothing: NonNegative = 1.0  # how far a row moves toward its nearest neighbours before the graph is built
    gap: Positive = 0.6  # the fall in cosine past which a neighbour is taken to be of another class
    separation: NonNegative = 2.2  # clusters are merged if their means are closer than this many times chance

    def build_graph(self, points: Points, classes: float) -> "csr_array":
        """Build the graph that suits this many classes of equal size."""
        class_size = len(points) / classes
        degree = max(min(self.reach * class_size**0.5, _MAX_DEGREE_SHARE * class_size), 1)
        return _build_neighbour_graph(points.neighbours(self.smoothing), degree, self.gap)


def _build_neighbour_graph(neighbours: Neighbours, degree: float, gap: float) -> "csr_array":
    """Build a graph in which each row shares a weight of 1 among its ``degree`` nearest, and mutual edges add up.

    The neighbour of rank r, from 0, has a weight in proportion to

        min(degree - r, 1) / √(r + 1) · clip(2 - 2 fall / gap, 0.001, 1)

    The first factor lets the last neighbour count in part, so that the graph changes smoothly with the degree.
    ``fall`` is how far its cosine is below the fourth neighbour's: a small class has fewer rows than the degree.
    """
    indices, cosines = neighbours
    columns = min(int(np.ceil(degree)), indices.shape[1])
    ranks = np.arange(columns)
    falls = cosines[:, [min(_REFERENCE_RANK, columns - 1)]] - cosines[:, :columns]
    weights = np.minimum(degree - ranks, 1) / np.sqrt(ranks + 1) * np.clip(2 - 2 * falls / gap, 1e-3, 1)
    weights /= weights.sum(1, keepdims=True)
    directed = adjacency_matrix(indices[:, :columns], weights)
    return (directed + directed.T).tocsr()


def find_communities(graph: "csr_array", resolution: float, random: np.random.Generator) -> np.ndarray:
    """Partition the graph into (n,) communities by Leiden (Traag, Waltman and van Eck, 2019), with modularity."""
    return _leiden(graph, resolution, _draw_seed(random))


def build_consensus_graph(
    graph: "csr_array", resolution: float, random: np.random.Generator, trials: int
) -> "csr_array":
    """Weight each edge by the share of Leiden's partitions that keep its ends together (Poulin and Théberge, 2019).

    The partitions of the resulting graph vary less from run to run.
    """
    consensus = graph.copy()
    starts = np.repeat(np.arange(graph.shape[0]), np.diff(consensus.indptr))
    ends = consensus.indices
    seeds = [_draw_seed(random) for _ in range(trials)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        partitions = pool.map(partial(_leiden, graph, resolution), seeds)
        agreements = sum(partition[starts] == partition[ends] for partition in partitions)
    consensus.data *= _MIN_AGREEMENT + agreements / max(trials, 1)
    return consensus


def _draw_seed(random: np.random.Generator) -> int:
    return int(random.integers(1, 2**62))


def _leiden(graph: "csr_array", resolution: float, seed: int) -> np.ndarray:
    from graspologic_native import leiden_csr

    count = graph.shape[0]
    arrays = (graph.indptr.astype(np.int64), graph.indices.astype(np.int32), graph.data)
    _, community_of = leiden_csr(*arrays, count, resolution=resolution, seed=seed, max_local_moving_iterations=100)
    return renumber_groups(np.array([community_of[row] for row in range(count)]))
