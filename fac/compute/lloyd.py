"""Lloyd's iterations of k-means, from several starts at once."""

from typing import Any, NamedTuple

import numpy as np

from fac.compute.arrays import Array, namespace, to_numpy
from fac.compute.blocks import blocks

MOST_PAIRS = 1 << 25  # distances from a row to a centre that are held at a time: 128 MB
PAIRS_PER_BLOCK = 1 << 22  # 16 MB


class KMeansRuns(NamedTuple):
    """The result of k-means from each start. Both arrays are (starts, n)."""

    clusters: np.ndarray
    squared_distances: np.ndarray  # from each row to its centre


def fits_at_once(rows: int, clusters: int) -> bool:
    """Return whether the distances from all rows to one start's centres may be held in memory together."""
    return rows * clusters <= MOST_PAIRS


def batched_lloyd(features: Array, centres: Array, iterations: int) -> KMeansRuns:
    """Run k-means on (n, d) features from (starts, k, d) centres, for many starts at once, on any device."""
    starts_at_once = max(MOST_PAIRS // (len(features) * centres.shape[1]), 1)
    runs = [_lloyd(features, centres[block], iterations) for block in blocks(len(centres), starts_at_once)]
    clusters = np.concatenate([run.clusters for run in runs])
    squared_distances = np.concatenate([run.squared_distances for run in runs])
    return KMeansRuns(clusters, np.maximum(squared_distances, 0))


def blockwise_lloyd(features: Array, centres: Array, iterations: int) -> KMeansRuns:
    """Run k-means like `batched_lloyd`, on torch tensors, for one start and one block of rows at a time."""
    import torch

    parts = features.split(max(PAIRS_PER_BLOCK // centres.shape[1], 1))

    def nearest(means: Array) -> tuple[Array, Array]:
        """Find each row's nearest centre c, and ‖c‖² - 2 x·c for it."""
        lengths = means.square().sum(1)
        found = [torch.addmm(lengths, part, means.T, alpha=-2).min(1) for part in parts]
        return torch.cat([block.indices for block in found]), torch.cat([block.values for block in found])

    runs = []
    for means in centres:
        clusters, costs = nearest(means)
        for _ in range(iterations):
            sizes = torch.bincount(clusters, minlength=len(means))[:, None]
            sums = torch.zeros_like(means).index_add_(0, clusters, features)
            means = torch.where(sizes > 0, sums / sizes, means)  # an empty cluster keeps its centre
            before, (clusters, costs) = clusters, nearest(means)
            if torch.equal(before, clusters):
                break
        runs.append((to_numpy(clusters), to_numpy(costs + features.norm(dim=1).square()).clip(0)))
    return KMeansRuns(*map(np.stack, zip(*runs, strict=True)))


def faiss_lloyd(features: np.ndarray, centres: np.ndarray, iterations: int, gpu: Any = None) -> KMeansRuns:
    """Run k-means like `batched_lloyd`, in faiss, for one start at a time. ``gpu`` is faiss's GPU resources."""
    import faiss

    _, k, width = centres.shape
    clusters, squared_distances = [], []
    for start in centres:
        # The point limits turn off faiss's silent subsampling and its warning about small clusters.
        kmeans = faiss.Kmeans(
            width, k, niter=iterations, min_points_per_centroid=1, max_points_per_centroid=len(features)
        )
        if gpu is not None:
            kmeans.index = faiss.index_cpu_to_gpu(gpu, 0, kmeans.index)
        kmeans.train(features, init_centroids=np.ascontiguousarray(start, np.float32))
        distances, nearest = kmeans.assign(features)
        clusters.append(nearest)
        squared_distances.append(distances)
    return KMeansRuns(np.stack(clusters), np.stack(squared_distances))


def _lloyd(features: Array, centres: Array, iterations: int) -> KMeansRuns:
    """Iterate, and recompute the distances of only those centres that gained or lost a row.

    ‖x - c‖² = ‖x‖² + 2 (‖c‖² / 2 - x·c), and the bracket, a centre's cost, decides alone. Centres are
    numbered through all the starts, so that one product serves them all.
    """
    xp = namespace(features)
    starts, k, width = centres.shape

    def compute_costs(means: Array) -> Array:
        found = -means @ features.T
        found += xp.linalg.vecdot(means, means)[:, None] / 2
        return found

    costs = compute_costs(centres.reshape(-1, width))  # (starts · k, n)
    # The highest rank among the cheapest centres gives the first of them, faster than argmin across rows would.
    ranks = xp.asarray(np.arange(k, 0, -1, dtype=np.uint8 if k < 256 else np.int32), device=features.device)

    def assign(start: int) -> Array:
        block = costs[start * k : (start + 1) * k]
        is_cheapest = block == xp.min(block, axis=0)
        return (start + 1) * k - xp.astype(xp.max(is_cheapest * ranks[:, None], axis=0), xp.int64)

    clusters = xp.stack([assign(start) for start in range(starts)])  # (starts, n)
    before = xp.full_like(clusters, -1)
    sums = xp.zeros_like(centres).reshape(-1, width)
    sizes = xp.zeros_like(costs[:, 0])
    for _ in range(iterations):
        changed = clusters != before
        moved = xp.unique(xp.concat([clusters[changed], before[changed & (before >= 0)]]))
        if not len(moved):
            break
        movers = changed.any(0)  # the rows that changed their cluster in any start
        start_of = moved // k
        joined = clusters[:, movers][start_of] == moved[:, None]
        left = before[:, movers][start_of] == moved[:, None]
        gains = xp.astype(joined, features.dtype) - xp.astype(left, features.dtype)
        sums[moved] += gains @ features[movers]
        sizes[moved] += gains.sum(1)

        moved = moved[sizes[moved] > 0]  # an empty cluster keeps its centre
        costs[moved] = compute_costs(sums[moved] / sizes[moved, None])
        before = xp.asarray(clusters, copy=True)
        for start in xp.unique(start_of).tolist():
            clusters[start] = assign(start)

    squared_distances = 2 * xp.min(costs.reshape(starts, k, -1), axis=1) + xp.linalg.vecdot(features, features)
    return KMeansRuns(to_numpy(clusters % k), to_numpy(squared_distances))
