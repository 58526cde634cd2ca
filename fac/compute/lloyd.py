"""Lloyd's k-means from several starts at once. Only the centres that have moved are compared with the rows again."""

import numpy as np

from fac.compute.arrays import Array, namespace, to_numpy

_MOST_PAIRS = 1 << 25  # of a row and a centre, held at a time


def fits_at_once(rows: int, clusters: int) -> bool:
    return rows * clusters <= _MOST_PAIRS


def lloyd_together(rows: Array, centres: Array, iterations: int) -> tuple[np.ndarray, np.ndarray]:
    """From (n, d) rows and (starts, k, d) centres: (starts, n) clusters, and squared distances to them."""
    step = max(_MOST_PAIRS // (len(rows) * centres.shape[1]), 1)
    ends = [_lloyd(rows, centres[first : first + step], iterations) for first in range(0, len(centres), step)]
    clusters, distances = (np.concatenate([to_numpy(end[part]) for end in ends]) for part in (0, 1))
    return clusters, np.maximum(distances, 0)


def _lloyd(rows: Array, centres: Array, iterations: int) -> tuple[Array, Array]:
    xp, (starts, k, width) = namespace(rows), centres.shape

    def half_distances(means: Array) -> Array:
        """Less half of each row's squared length, which decides nothing."""
        found = -means @ rows.T
        found += xp.linalg.vecdot(means, means)[:, None] / 2
        return found

    # Centres are numbered through all the starts. Ranks find the first nearest, faster than argmin across rows would.
    numbers = xp.arange(starts * k, device=rows.device)
    ranks = xp.asarray(np.arange(k, 0, -1, dtype=np.uint8 if k < 256 else np.int32), device=rows.device)[:, None]
    costs = half_distances(centres.reshape(-1, width))

    def assigned(start: int) -> Array:
        own = costs[start * k : (start + 1) * k]
        return numbers[start * k] + k - xp.asarray(xp.amax((own == xp.amin(own, 0)) * ranks, 0), dtype=xp.int64)

    clusters = xp.stack([assigned(start) for start in range(starts)])
    sums, sizes = xp.zeros_like(centres).reshape(-1, width), xp.zeros_like(costs[:, 0])
    before = xp.full_like(clusters, -1)
    for _ in range(iterations):
        changed = clusters != before
        if not len(moved := xp.unique(xp.concatenate([clusters[changed], before[changed & (before >= 0)]]))):
            break
        movers, owners = changed.any(0), moved // k
        joined, left = (own[:, movers][owners] == moved[:, None] for own in (clusters, before))
        shares = xp.asarray(joined, dtype=rows.dtype) - xp.asarray(left, dtype=rows.dtype)
        sums[moved] += shares @ rows[movers]
        sizes[moved] += shares.sum(1)
        moved = moved[sizes[moved] > 0]  # an empty cluster keeps its centre
        costs[moved] = half_distances(sums[moved] / sizes[moved, None])
        before = clusters + 0
        for start in xp.unique(owners).tolist():
            clusters[start] = assigned(start)
    distances = 2 * xp.amin(costs.reshape(starts, k, -1), 1) + xp.linalg.vecdot(rows, rows)
    return clusters % k, distances
