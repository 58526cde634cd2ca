"""Nearest neighbours by inner product. Every search lists a row among its own neighbours."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fac.compute.arrays import Array, to_numpy
from fac.compute.blocks import blocks
from fac.compute.partitions import rows_by_group
from fac.compute.threads import parallel_map

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_PRODUCTS_AT_ONCE = 1 << 24  # 64 MB for each thread
_QUERIES_AT_ONCE = 256
# With 2 √n cells, probing 16 finds about 95% of the true neighbours.
_CELLS_PROBED = 16
# Cells need only be rough: twice the rows and ten rounds find a quarter of a percent more.
_TRAINING_ROWS_PER_CELL, _TRAINING_ROUNDS = 32, 4


class Neighbours(NamedTuple):
    """Each row's k nearest neighbours, nearest first. Both arrays are (n, k)."""

    indices: np.ndarray
    products: np.ndarray  # cosines, where the rows are L2-normalised


def exact_neighbours(queries: np.ndarray, k: int, database: np.ndarray | None = None) -> Neighbours:
    """Find the k nearest rows of the (m, d) ``database``, or else of the queries, to each of the (n, d) queries."""
    indices = np.empty((len(queries), k), np.int64)
    products = np.empty((len(queries), k), queries.dtype)
    searched = queries if database is None else database
    gram = _gram(queries) if database is None and len(queries) ** 2 <= _PRODUCTS_AT_ONCE else None

    def search(block: slice) -> None:
        all_products = queries[block] @ searched.T if gram is None else gram[block]
        indices[block] = _top_k(all_products, k)
        products[block] = np.take_along_axis(all_products, indices[block], 1)

    size = min(_QUERIES_AT_ONCE, max(_PRODUCTS_AT_ONCE // len(searched), 1))
    parallel_map(search, blocks(len(queries), size))
    return Neighbours(indices, products)


def approximate_neighbours(features: np.ndarray, k: int) -> Neighbours:
    """Find each of the (n, d) rows' k nearest rows, searching only the nearest cells of an inverted file.

    Each cell is searched for all its queries in one matrix product. faiss takes them one by one, which is slower.
    """
    import faiss

    count, width = features.shape
    cell_count = int(2 * count**0.5)
    cells = faiss.Kmeans(width, cell_count, niter=_TRAINING_ROUNDS, spherical=True)
    cells.cp.min_points_per_centroid, cells.cp.max_points_per_centroid = 1, _TRAINING_ROWS_PER_CELL
    cells.train(features)
    probed = exact_neighbours(features, min(_CELLS_PROBED, cell_count), cells.centroids).indices
    members = rows_by_group(probed[:, 0])
    indices, products = np.full((count, k), -1), np.full((count, k), -np.inf, np.float32)

    def search(queries: np.ndarray, rows: np.ndarray) -> None:
        found = features[queries] @ features[rows].T
        is_nearer = found.max(1) > products[queries, -1]
        if is_nearer.any():
            queries = queries[is_nearer]
            both = np.hstack([products[queries], found[is_nearer]])
            best = _top_k(both, k)
            before = np.take_along_axis(indices[queries], best.clip(max=k - 1), 1)
            indices[queries] = np.where(best < k, before, rows[(best - k).clip(0)])
            products[queries] = np.take_along_axis(both, best, 1)

    # A row's own cell comes first, after which most of the others have nothing nearer.
    for chosen in (probed[:, :1], probed[:, 1:]):
        for cell, positions in rows_by_group(chosen.ravel()).items():
            if cell not in members:
                continue
            queries = positions // chosen.shape[1]
            for block in blocks(len(queries), _PRODUCTS_AT_ONCE // len(members[cell]) + 1):
                search(queries[block], members[cell])

    is_short = indices[:, -1] < 0  # their cells held fewer than k rows
    if is_short.any():
        indices[is_short], products[is_short] = exact_neighbours(features[is_short], k, features)
    return Neighbours(indices, products)


def torch_neighbours(features: Array, k: int) -> Neighbours:
    """Find the k nearest rows to each row of an (n, d) tensor exactly, on its device."""
    size = max(4 * _PRODUCTS_AT_ONCE // len(features), 1)
    tops = [(features[block] @ features.T).topk(k) for block in blocks(len(features), size)]
    indices = np.vstack([to_numpy(top.indices) for top in tops])
    return Neighbours(indices, np.vstack([to_numpy(top.values) for top in tops]))


def adjacency_matrix(indices: np.ndarray, weights: np.ndarray) -> "csr_array":
    """Build the sparse (n, n) matrix of edges from each row to its neighbours. Both arguments are (n, k)."""
    from scipy.sparse import csr_array

    count, degree = indices.shape
    return csr_array((weights.ravel(), indices.ravel(), np.arange(count + 1) * degree), shape=(count, count))


def _gram(features: np.ndarray) -> np.ndarray:
    """Compute X Xᵀ, multiplying out only the upper triangle."""
    gram = np.empty((len(features), len(features)), features.dtype)

    def fill(block: slice) -> None:
        np.matmul(features[block], features[block.start :].T, out=gram[block, block.start :])
        gram[block.stop :, block] = gram[block, block.stop :].T

    parallel_map(fill, blocks(len(features), _QUERIES_AT_ONCE))
    return gram


def _top_k(values: np.ndarray, k: int) -> np.ndarray:
    """Return the (n, k) columns of each row's k largest values, largest first."""
    columns = _top_k_by_threshold(values, k)
    if columns is not None:
        return columns
    columns = np.sort(np.argpartition(values, -k, 1)[:, -k:])
    order = np.argsort(-np.take_along_axis(values, columns, 1), kind="stable")
    return np.take_along_axis(columns, order, 1)


def _top_k_by_threshold(values: np.ndarray, k: int) -> np.ndarray | None:
    """Compute `_top_k` faster than a partition of whole rows would. Return None for short rows, or many ties.

    Deal a row's values into strides, and take each one's maximum. The k-th largest of those maxima is a
    threshold that at least k values pass, and few more, so only those need sorting.
    """
    count, width = values.shape
    strides = 4 * k + 64  # enough that two of the k largest seldom share one
    depth = width // strides
    if not depth:
        return None
    maxima = values[:, : depth * strides].reshape(count, depth, strides).max(1)
    thresholds = np.partition(maxima, -k, 1)[:, [-k]]
    rows, columns = np.divmod(np.flatnonzero(values >= thresholds), width)
    passed = np.bincount(rows, minlength=count)
    if passed.min() < k or passed.max() > strides:
        return None
    starts = passed.cumsum() - passed
    candidates = np.full((count, passed.max()), np.inf)
    candidates[rows, np.arange(len(rows)) - starts[rows]] = -values[rows, columns]
    return columns[starts[:, None] + np.argsort(candidates, kind="stable")[:, :k]]
