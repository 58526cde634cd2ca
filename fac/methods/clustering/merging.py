"""A graph can be cut anywhere, even through one round cloud of rows. This joins such pieces again."""

import numpy as np

from fac.compute.partitions import group_means, renumbered


def join_fragments(rows: np.ndarray, clusters: np.ndarray, separation: float, least: int) -> np.ndarray:
    """Merge clusters whose means are no further apart than cutting a cloud would make them, until ``least`` are left.

    Rows that are neighbours by chance, in D dimensions, have a correlation of a few times 1/√D. So two
    means must differ, beyond sampling noise, by ``separation`` / √D of the variance within clusters.
    """
    means, sizes = group_means(rows, clusters).astype(np.float64), np.bincount(clusters)
    spread = np.vecdot(rows, rows).sum(dtype=np.float64) - sizes @ np.vecdot(means, means)
    variance = max(spread, 0) / max(len(rows) - len(means), 1)
    # The mean squared product of two offsets is variance² / D, for the dimensions that the rows really fill.
    step = -(-len(rows) // 512)
    offsets = rows[::step] - means.astype(rows.dtype)[clusters[::step]]
    products = (offsets @ offsets.T) * (are_apart := clusters[::step, None] != clusters[::step])
    bar = separation * np.sqrt(np.vdot(products, products) / max(np.count_nonzero(are_apart), 1))

    def gaps(own: np.ndarray) -> np.ndarray:
        squares = np.vecdot(means, means) - variance / np.maximum(sizes, 1)
        found = squares[own, None] + squares - 2 * means[own] @ means.T
        return np.where((own[:, None] == np.arange(len(means))) | (sizes == 0), np.inf, found)

    merged = np.arange(len(means))
    distances = gaps(merged)
    for _ in range(len(means) - least):
        kept, gone = np.unravel_index(distances.argmin(), distances.shape)
        if distances[kept, gone] >= bar:
            break
        means[kept] = np.average(means[[kept, gone]], 0, sizes[[kept, gone]])
        sizes[kept], sizes[gone], merged[merged == gone] = sizes[kept] + sizes[gone], 0, kept
        distances[gone] = distances[:, gone] = np.inf
        distances[kept] = distances[:, kept] = gaps(np.array([kept]))[0]
    return renumbered(merged[clusters])
