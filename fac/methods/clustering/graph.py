"""A session as a graph of nearest neighbours, and ways to cut it. A graph is a symmetric sparse (n, n) matrix."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fac.compute.neighbours import Neighbours
from fac.compute.partitions import renumbered
from fac.core.settings import NonNegative, Positive
from fac.methods.inputs.points import Points

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Like the default settings, these were chosen on held-out training rows.
_MOST_OF_A_CLASS = 0.7  # the share of a class's rows that one of them may reach
_REFERENCE_RANK = 3  # from 0: the neighbour against whose cosine the further ones are held
_LEAST_AGREEMENT = 0.05  # the weight of an edge that every cut severs


@dataclass(frozen=True, kw_only=True)
class GraphSettings:
    """What the counter and the clusterer on this graph share. Both of its scales follow the size of a class."""

    resolution: Positive = 0.1  # of modularity, for each class expected; a larger one gives finer categories
    reach: Positive = 2.7  # a row's neighbours, over the root of a class's size
    smoothing: NonNegative = 1.0  # how far a row moves toward its nearest before the graph is built
    gap: Positive = 0.6  # the fall in cosine past which a neighbour is taken to be of another class
    separation: NonNegative = 2.2  # clusters whose means are closer than this, in units of chance, are one class

    def graph(self, points: Points, classes: float) -> "csr_array":
        """The graph that suits so many classes of equal size."""
        class_size = len(points) / classes
        degree = max(min(self.reach * class_size**0.5, _MOST_OF_A_CLASS * class_size), 1)
        return neighbour_graph(points.neighbours(self.smoothing), degree, self.gap)


def neighbour_graph(neighbours: Neighbours, degree: float, gap: float) -> "csr_array":
    """Each row shares one unit of weight among its ``degree`` nearest, and mutual edges add up.

    The neighbour of rank r, from 0, weighs

        min(degree - r, 1) / √(r + 1) · clip(2 - 2 fall / gap, 0.001, 1)

    The first factor lets the last neighbour count in part, so that the graph changes smoothly with the degree.
    ``fall`` is how far its cosine is below the fourth neighbour's: a small class has fewer rows than the degree.
    """
    from scipy.sparse import csr_array

    indices, cosines = neighbours
    count = len(indices)
    columns = min(int(np.ceil(degree)), indices.shape[1])
    ranks = np.arange(columns)
    falls = cosines[:, [min(_REFERENCE_RANK, columns - 1)]] - cosines[:, :columns]
    weights = np.minimum(degree - ranks, 1) / np.sqrt(ranks + 1) * np.clip(2 - 2 * falls / gap, 1e-3, 1)
    weights /= weights.sum(1, keepdims=True)
    edges = (weights.ravel(), indices[:, :columns].ravel(), np.arange(count + 1) * columns)
    directed = csr_array(edges, shape=(count, count))
    return (directed + directed.T).tocsr()


def communities(graph: "csr_array", resolution: float, random: np.random.Generator) -> np.ndarray:
    """(n,) Leiden's partition (Traag, Waltman and van Eck, 2019), by modularity at this resolution."""
    return _leiden(graph, resolution, _draw_seed(random))


def consensus_graph(graph: "csr_array", resolution: float, random: np.random.Generator, trials: int) -> "csr_array":
    """Each edge weighted by the share of cuts that keep it whole (Poulin and Théberge, 2019). Its cuts vary less."""
    consensus = graph.copy()
    starts = np.repeat(np.arange(graph.shape[0]), np.diff(consensus.indptr))
    ends = consensus.indices
    seeds = [_draw_seed(random) for _ in range(trials)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        cuts = pool.map(partial(_leiden, graph, resolution), seeds)
        kept_whole = sum(cut[starts] == cut[ends] for cut in cuts)
    consensus.data *= _LEAST_AGREEMENT + kept_whole / max(trials, 1)
    return consensus


def _draw_seed(random: np.random.Generator) -> int:
    return int(random.integers(1, 2**62))


def _leiden(graph: "csr_array", resolution: float, seed: int) -> np.ndarray:
    from graspologic_native import leiden_csr

    count = graph.shape[0]
    arrays = (graph.indptr.astype(np.int64), graph.indices.astype(np.int32), graph.data)
    _, community_of = leiden_csr(*arrays, count, resolution=resolution, seed=seed, max_local_moving_iterations=100)
    return renumbered(np.array([community_of[row] for row in range(count)]))
