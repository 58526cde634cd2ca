from dataclasses import dataclass

import numpy as np

from fac.compute.arrays import Array, namespace, to_numpy
from fac.compute.partitions import fill_empty, group_means
from fac.compute.vectors import distinct_rows, l2_normalise
from fac.core.errors import FacError
from fac.core.settings import Count
from fac.core.text import counted
from fac.methods.protocols import Context

# In a larger session the starts are tried on a sample, and only the best goes on to all the rows.
_MOST_TRIED, _TRIED_A_CLUSTER, _FINAL_ITERATIONS = 20_000, 20, 10
_MOST_PRODUCTS = 1 << 24


@dataclass(frozen=True, kw_only=True)
class KMeans:
    """k-means on unit-length rows: the best of several greedy k-means++ starts."""

    restarts: Count = 10
    iterations: Count = 50

    def cluster(self, features: np.ndarray, k: int, context: Context) -> np.ndarray:
        rows, random = l2_normalise(features), context.random()
        if k > (distinct := distinct_rows(rows)):
            raise FacError(f"{k} clusters cannot be made from {counted(distinct, 'distinct image')}; lower --k")
        size = max(_MOST_TRIED, _TRIED_A_CLUSTER * k)
        tried = rows if len(rows) <= size else rows[random.choice(len(rows), size, replace=False)]
        seeds = greedy_seeds(context.engine.backend.put(tried), k, self.restarts, random)
        clusters, distances = context.engine.lloyd(tried, tried[seeds], self.iterations)
        best = distances.sum(1, dtype=np.float64).argmin()
        clusters = fill_empty(clusters[best], distances[best], k)
        if tried is rows:
            return clusters
        (clusters,), (distances,) = context.engine.lloyd(rows, group_means(tried, clusters)[None], _FINAL_ITERATIONS)
        return fill_empty(clusters, distances, k)


def greedy_seeds(rows: Array, k: int, starts: int, random: np.random.Generator) -> np.ndarray:
    """Row numbers, (starts, k), of greedy k-means++ seeds among (n, d) unit-length rows.

    Each seed is the best of 2 + ln k candidates, drawn in proportion to their squared distance
    from the seeds so far (Arthur and Vassilvitskii, 2007). scikit-learn has the same rule, but
    importing it takes longer than clustering a session, and here all starts share one product.
    """

    xp, each, count = namespace(rows), np.arange(starts), 2 + int(np.log(k))
    # Where the candidates are about as many as the rows, one symmetric product serves them all in less time.
    gram = rows @ rows.T if len(rows) ** 2 <= _MOST_PRODUCTS and len(rows) < 3 * starts * k * count else None

    def cosines(chosen: np.ndarray) -> Array:
        found = rows[chosen.ravel()] @ rows.T if gram is None else gram[chosen.ravel()]
        return found.reshape(*chosen.shape, len(rows))

    seeds = np.empty((starts, k), np.int64)
    seeds[:, 0] = random.integers(len(rows), size=starts)
    nearest = cosines(seeds[:, 0])
    for position in range(1, k):
        cumulative = to_numpy((1 - nearest).clip(0)).cumsum(1, dtype=np.float64)
        draws = random.random((starts, count)) * cumulative[:, -1:]
        candidates = np.stack([np.searchsorted(cumulative[start], draws[start]) for start in each])
        with_candidate = xp.maximum(nearest[:, None], cosines(candidates))
        best = to_numpy(with_candidate.sum(2).argmax(1))
        seeds[:, position], nearest = candidates[each, best], with_candidate[each, best]
    return seeds
