from dataclasses import dataclass

import numpy as np

from fac.core.errors import FacError
from fac.core.settings import Count
from fac.core.text import counted
from fac.methods.geometry import distinct_rows, fill_empty, unit
from fac.methods.protocols import Context


@dataclass(frozen=True, kw_only=True)
class KMeans:
    """k-means on unit-length rows: the best of several greedy k-means++ starts."""

    restarts: Count = 10
    iterations: Count = 50

    def cluster(self, features: np.ndarray, k: int, context: Context) -> np.ndarray:
        rows = unit(features)
        if k > (distinct := distinct_rows(rows)):
            raise FacError(f"{k} clusters cannot be made from {counted(distinct, 'distinct image')}; lower --k")
        starts = greedy_seeds(rows, k, self.restarts, context.random())
        tries = (context.engine.lloyd(rows, rows[start], self.iterations) for start in starts)
        clusters, distances = min(tries, key=lambda result: result[1].sum(dtype=np.float64))
        return fill_empty(clusters, distances, k)


def greedy_seeds(rows: np.ndarray, k: int, starts: int, random: np.random.Generator) -> np.ndarray:
    """Row numbers, (starts, k), of greedy k-means++ seeds among (n, d) unit-length rows.

    Each seed is the best of 2 + ln k candidates, drawn in proportion to their squared distance
    from the seeds so far (Arthur and Vassilvitskii, 2007). scikit-learn has the same rule, but
    importing it takes longer than clustering a session, and here all starts share one product.
    """

    def squared_distances(chosen: np.ndarray) -> np.ndarray:
        return np.maximum(2 - 2 * (rows[chosen.ravel()] @ rows.T), 0).reshape(*chosen.shape, len(rows))

    each = np.arange(starts)
    seeds = np.empty((starts, k), np.int64)
    seeds[:, 0] = random.integers(len(rows), size=starts)
    nearest = squared_distances(seeds[:, 0])
    for position in range(1, k):
        cumulative = nearest.cumsum(1, dtype=np.float64)
        draws = random.random((starts, 2 + int(np.log(k)))) * cumulative[:, -1:]
        candidates = np.stack([np.searchsorted(cumulative[start], draws[start]) for start in each])
        with_candidate = np.minimum(nearest[:, None], squared_distances(candidates))
        best = with_candidate.sum(2).argmin(1)
        seeds[:, position], nearest = candidates[each, best], with_candidate[each, best]
    return seeds
