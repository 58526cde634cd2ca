"""Two ways to merge clusters that a partition of the graph has split wrongly. Both are greedy, a pair at a time."""

from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from fac.compute.partitions import group_means, renumber_groups
from fac.compute.vectors import l2_normalise

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MAX_SAMPLED = 512  # rows on which chance is measured


def merge_linked(
    graph: "csr_array", features: np.ndarray, clusters: np.ndarray, resolution: float, ceiling: float, k: int | None
) -> np.ndarray:
    """Merge the most closely linked clusters until k are left or, for None, until no pair's strength reaches 1.

    For clusters with the weight w between them, whose volumes have the geometric mean v, in a graph of volume V,

        strength = (w / v) / min(resolution · v / V, ceiling)

    Without the ceiling, a strength above 1 is a gain in modularity. That threshold grows with the clusters' size,
    and so cuts large classes up.

    Parameters
    ----------
    graph : (n, n)
    features : (n, d), which only break ties
    clusters : (n,), as is the result
    """
    from scipy.sparse import csr_array

    membership = csr_array((np.ones(len(clusters)), (clusters, np.arange(len(clusters)))))
    weights = (membership @ graph @ membership.T).toarray()
    volumes = weights.sum(1)
    if k is not None:  # where no edge joins any two clusters, the most similar are merged first
        directions = l2_normalise(group_means(features, clusters))
        weights += 1e-9 * (directions @ directions.T + 2).astype(np.float64)
    np.fill_diagonal(weights, 0)
    total = graph.data.sum()

    def strengths_of(chosen: np.ndarray) -> np.ndarray:
        sizes = np.sqrt(volumes[chosen, None] * volumes)
        return weights[chosen] / sizes / np.minimum(resolution * sizes / total, ceiling)

    merged_into = np.arange(len(weights))
    strengths = strengths_of(merged_into)
    for _ in range(len(weights) - (k or 1)):
        kept, absorbed = np.unravel_index(strengths.argmax(), strengths.shape)
        if k is None and strengths[kept, absorbed] < 1:
            break
        weights[kept] = weights[:, kept] = weights[kept] + weights[absorbed]
        weights[absorbed] = weights[:, absorbed] = weights[kept, kept] = 0
        volumes[kept] += volumes[absorbed]
        strengths[absorbed] = strengths[:, absorbed] = 0
        strengths[kept] = strengths[:, kept] = strengths_of(np.array([kept]))[0]
        merged_into[merged_into == absorbed] = kept
    return renumber_groups(merged_into[clusters])


def merge_fragments(features: np.ndarray, clusters: np.ndarray, separation: float, min_clusters: int) -> np.ndarray:
    """Merge clusters whose means are no further apart than cutting one round cloud would make them.

    A graph can be cut anywhere. Rows that are neighbours by chance, in D dimensions, have a correlation of a
    few times 1/√D. So with σ² the variance within clusters, two clusters of sizes n and m stay apart only if

        ‖mean - other mean‖² - σ² / n - σ² / m  ≥  separation · σ² / √D

    Parameters
    ----------
    features : (n, d)
    clusters : (n,), as is the result
    min_clusters : the number of clusters at which merging stops in any case
    """
    means = group_means(features, clusters).astype(np.float64)
    sizes = np.bincount(clusters)
    spread = np.vecdot(features, features).sum(dtype=np.float64) - sizes @ np.vecdot(means, means)
    variance = max(spread, 0) / max(len(features) - len(means), 1)
    threshold = separation * _estimate_chance_product(features, clusters, means)

    def distances_from(chosen: np.ndarray) -> np.ndarray:
        squared_norms = np.vecdot(means, means) - variance / np.maximum(sizes, 1)
        found = squared_norms[chosen, None] + squared_norms - 2 * means[chosen] @ means.T
        is_self = chosen[:, None] == np.arange(len(means))
        return np.where(is_self | (sizes == 0), np.inf, found)

    merged_into = np.arange(len(means))
    distances = distances_from(merged_into)
    for _ in range(len(means) - min_clusters):
        kept, absorbed = np.unravel_index(distances.argmin(), distances.shape)
        if distances[kept, absorbed] >= threshold:
            break
        means[kept] = np.average(means[[kept, absorbed]], 0, sizes[[kept, absorbed]])
        sizes[kept] += sizes[absorbed]
        sizes[absorbed] = 0
        distances[absorbed] = distances[:, absorbed] = np.inf
        distances[kept] = distances[:, kept] = distances_from(np.array([kept]))[0]
        merged_into[merged_into == absorbed] = kept
    return renumber_groups(merged_into[clusters])


def _estimate_chance_product(features: np.ndarray, clusters: np.ndarray, means: np.ndarray) -> float:
    """Estimate σ² / √D, where D is the number of dimensions that the rows really fill.

    It is the root-mean-square product of the offsets of two rows, of different clusters, from their means.
    """
    step = ceil(len(features) / _MAX_SAMPLED)
    sampled = clusters[::step]
    offsets = features[::step] - means.astype(features.dtype)[sampled]
    in_different_clusters = sampled[:, None] != sampled
    products = (offsets @ offsets.T) * in_different_clusters
    return np.sqrt(np.vdot(products, products) / max(np.count_nonzero(in_different_clusters), 1))
