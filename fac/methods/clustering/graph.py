"""A session as a graph of nearest neighbours, and ways to cut it."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fac.compute.partitions import group_means, renumbered
from fac.compute.vectors import l2_normalise
from fac.core.digests import array_digest
from fac.methods.protocols import Context

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MOST_NEIGHBOURS = 40
_SMOOTHED_OVER = 5


def neighbours(rows: np.ndarray, k: int, context: Context) -> tuple[np.ndarray, np.ndarray]:
    """(n, k): the nearest other rows, nearest first, and their cosines. Too few rows give fewer columns."""
    found, cosines = context.engine.nearest(rows, min(k + 1, len(rows)))
    # Among copies, a row need not come first in its own list, or appear in it.
    others = np.argsort(found == np.arange(len(rows))[:, None], axis=1, kind="stable")[:, :-1]
    return np.take_along_axis(found, others, 1), np.take_along_axis(cosines, others, 1)


def smoothed_neighbours(rows: np.ndarray, smoothing: float, context: Context) -> tuple[np.ndarray, np.ndarray]:
    """`neighbours`, after each row has moved toward its own nearest to average out some noise."""
    from scipy.sparse import csr_array

    key = f"neighbours {smoothing} {array_digest(rows @ np.linspace(1, 2, rows.shape[1], dtype=rows.dtype))}"
    if key not in context.memo:
        if smoothing:
            nearest, _ = neighbours(rows, min(_SMOOTHED_OVER, -(-len(rows) // 8)), context)
            count, columns = nearest.shape
            weights = np.full(nearest.size, smoothing / columns, rows.dtype)
            pull = csr_array((weights, nearest.ravel(), np.arange(count + 1) * columns), shape=(count, count))
            rows = l2_normalise(rows + pull @ rows)
        context.memo[key] = neighbours(rows, _MOST_NEIGHBOURS, context)
    return context.memo[key]


def build_graph(nearest: np.ndarray, cosines: np.ndarray, reach: float, gap: float) -> "csr_array":
    """Each row shares one unit of weight among its ``reach`` nearest, by 1/√rank. Mutual edges add up.

    A small class has fewer rows than that, so a neighbour whose cosine is ``gap`` below the fourth's hardly counts.
    """
    from scipy.sparse import csr_array

    count, columns = len(nearest), min(int(np.ceil(reach)), nearest.shape[1])
    ranks, falls = np.arange(columns), cosines[:, [min(3, columns - 1)]] - cosines[:, :columns]
    # The last neighbour counts in part, so that the graph changes smoothly with the reach.
    weights = np.minimum(reach - ranks, 1) / np.sqrt(ranks + 1) * np.clip(2 - 2 * falls / gap, 1e-3, 1)
    weights /= weights.sum(1, keepdims=True)
    edges = (weights.ravel(), nearest[:, :columns].ravel(), np.arange(count + 1) * columns)
    directed = csr_array(edges, shape=(count, count))
    return (directed + directed.T).tocsr()


def communities(graph: "csr_array", resolution: float, random: np.random.Generator) -> np.ndarray:
    """Leiden's partition (Traag, Waltman and van Eck, 2019), by modularity at this resolution."""
    return _leiden(graph, resolution, int(random.integers(1, 2**62)))


def agreed_graph(graph: "csr_array", resolution: float, random: np.random.Generator, trials: int) -> "csr_array":
    """Each edge weighted by the share of cuts that keep it whole (Poulin and Théberge, 2019). Its cuts vary less."""
    agreed = graph.copy()
    starts = np.repeat(np.arange(graph.shape[0]), np.diff(agreed.indptr))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        cuts = pool.map(partial(_leiden, graph, resolution), [int(random.integers(1, 2**62)) for _ in range(trials)])
        agreed.data *= 0.05 + sum(cut[starts] == cut[agreed.indices] for cut in cuts) / max(trials, 1)
    return agreed


def _leiden(graph: "csr_array", resolution: float, seed: int) -> np.ndarray:
    from graspologic_native import leiden_csr

    count, arrays = graph.shape[0], (graph.indptr.astype(np.int64), graph.indices.astype(np.int32), graph.data)
    _, found = leiden_csr(*arrays, count, resolution=resolution, seed=seed, max_local_moving_iterations=100)
    return renumbered(np.array([found[row] for row in range(count)]))


def merge_linked(
    graph: "csr_array", rows: np.ndarray, clusters: np.ndarray, resolution: float, ceiling: float, k: int | None
) -> np.ndarray:
    """Merge the most closely linked clusters until k are left or, for None, until no pair passes its bar.

    A pair's link is the weight between them over the geometric mean of their volumes. Modularity's
    bar for it grows with their size, and so cuts large classes up; here the bar stops at ``ceiling``.
    """
    from scipy.sparse import csr_array

    member = csr_array((np.ones(len(clusters)), (clusters, np.arange(len(clusters)))))
    weights = (member @ graph @ member.T).toarray()
    volumes, merged = weights.sum(1), np.arange(len(weights))
    if k is not None:  # where no edge joins any two clusters, the most alike go first
        directions = l2_normalise(group_means(rows, clusters))
        weights += 1e-9 * (directions @ directions.T + 2).astype(np.float64)
    np.fill_diagonal(weights, 0)
    total = graph.data.sum()

    def strength(own: np.ndarray) -> np.ndarray:
        size = np.sqrt(volumes[own, None] * volumes)
        return weights[own] / size / np.minimum(resolution * size / total, ceiling)

    strengths = strength(merged)
    for _ in range(len(weights) - (k or 1)):
        kept, gone = np.unravel_index(strengths.argmax(), strengths.shape)
        if k is None and strengths[kept, gone] < 1:
            break
        weights[kept] = weights[:, kept] = weights[kept] + weights[gone]
        weights[gone] = weights[:, gone] = weights[kept, kept] = strengths[gone] = strengths[:, gone] = 0
        volumes[kept] += volumes[gone]
        strengths[kept] = strengths[:, kept] = strength(np.array([kept]))[0]
        merged[merged == gone] = kept
    return renumbered(merged[clusters])
