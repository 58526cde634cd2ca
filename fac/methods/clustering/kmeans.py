"""k-means, the clusterer of Freeze and Cluster."""

from dataclasses import dataclass

import numpy as np

from fac.compute.arrays import Array, namespace, to_numpy
from fac.compute.partitions import fill_empty, group_means
from fac.compute.vectors import count_distinct_rows
from fac.core.settings import Count
from fac.methods.inputs.points import Points, check_cluster_count
from fac.methods.protocols import Note
from fac.methods.seeds import Seed

# These bound the time of a large session: the starts are tried on a sample, and only the best goes on to all the rows.
MOST_TRIED = 20_000
_TRIED_PER_CLUSTER = 20
_FINAL_ITERATIONS = 10
_MAX_PRODUCTS = 1 << 24  # 64 MB


@dataclass(frozen=True, kw_only=True)
class KMeans:
    """k-means on L2-normalised rows. Of several greedy k-means++ starts, the one with the least inertia is kept."""

    restarts: Count = 10  # the number of starts
    iterations: Count = 50  # the most iterations of Lloyd's algorithm

    def cluster(self, points: Points, k: int, seed: Seed, note: Note) -> np.ndarray:
        return k_means(points, k, seed.generator(), self.restarts, self.iterations)


def k_means(
    points: Points,
    k: int,
    random: np.random.Generator,
    restarts: int = KMeans.restarts,
    iterations: int = KMeans.iterations,
) -> np.ndarray:
    """Find (n,) clusters, none of them empty, that locally minimise the inertia Σ ‖x - its centre‖²."""
    features, engine = points.normalised, points.engine
    check_cluster_count(k, count_distinct_rows(features))
    size = max(MOST_TRIED, _TRIED_PER_CLUSTER * k)
    is_sampled = len(features) > size
    sample = features[random.choice(len(features), size, replace=False)] if is_sampled else features

    seeds = _seed_centres(engine.backend.put(sample), k, restarts, random)
    runs = engine.lloyd(sample, sample[seeds], iterations)
    best = runs.squared_distances.sum(1, dtype=np.float64).argmin()
    clusters = fill_empty(runs.clusters[best], runs.squared_distances[best], k)
    if not is_sampled:
        return clusters
    final = engine.lloyd(features, group_means(sample, clusters)[None], _FINAL_ITERATIONS)
    return fill_empty(final.clusters[0], final.squared_distances[0], k)


def _seed_centres(features: Array, k: int, starts: int, random: np.random.Generator) -> np.ndarray:
    """Choose the first centres by greedy k-means++ (Arthur and Vassilvitskii, 2007), for several starts at once.

    Each seed is the best of 2 + ln k candidates, drawn in proportion to their squared distance, 2 - 2 cos,
    from the seeds so far. scikit-learn has the same rule, but importing it takes longer than clustering a
    session, and here all starts share one product.

    Parameters
    ----------
    features : (n, d), L2-normalised

    Returns
    -------
    seeds : (starts, k) row numbers
    """
    xp = namespace(features)
    count = len(features)
    tries = 2 + int(np.log(k))
    # Where the candidates are about as many as the rows, one symmetric product serves them all in less time.
    gram = features @ features.T if count**2 <= _MAX_PRODUCTS and count < 3 * starts * k * tries else None

    def cosines_to(rows: np.ndarray) -> Array:
        cosines = features[rows.ravel()] @ features.T if gram is None else gram[rows.ravel()]
        return cosines.reshape(*rows.shape, count)

    each = np.arange(starts)
    seeds = np.empty((starts, k), np.int64)
    seeds[:, 0] = random.integers(count, size=starts)
    nearest = cosines_to(seeds[:, 0])  # (starts, n) each row's cosine to its nearest seed
    for position in range(1, k):
        cumulative = to_numpy((1 - nearest).clip(0)).cumsum(1, dtype=np.float64)
        draws = random.random((starts, tries)) * cumulative[:, -1:]
        candidates = np.stack([np.searchsorted(cumulative[start], draws[start]) for start in each])
        with_candidate = xp.maximum(nearest[:, None], cosines_to(candidates))  # (starts, tries, n)
        best = to_numpy(with_candidate.sum(2).argmax(1))
        seeds[:, position] = candidates[each, best]
        nearest = with_candidate[each, best]
    return seeds
