"""Lengths, cosines and the softmax."""

import numpy as np

from fac.compute.arrays import Array, namespace
from fac.compute.blocks import parallel_blocks
from fac.compute.threads import parallel_map

# exp(-40) is 4e-18. Much smaller weights, once multiplied, become subnormal numbers, which slow every later product.
_MIN_LOGIT = -40
# A cluster with no other member has no mean left. This makes the cosine to it about 0.
_MIN_SQUARED_NORM = 1e-4


def l2_normalise(vectors: Array) -> Array:
    """Compute x / ‖x‖ along the last axis. A vector of zeros stays as it is."""
    xp = namespace(vectors)
    # Squares of float32 values can overflow or vanish, so they are summed in float64.
    if isinstance(vectors, np.ndarray):  # einsum does so without a float64 copy
        norms = np.sqrt(np.einsum("...d,...d->...", vectors, vectors, dtype=np.float64))[..., None]
    else:
        norms = xp.linalg.vector_norm(xp.astype(vectors, xp.float64), axis=-1, keepdims=True)
    return vectors / xp.asarray(norms + (norms == 0), dtype=vectors.dtype)


def nearest_means(rows: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Find the nearest of the (k, d) means to each of the (n, d) rows, by Euclidean distance."""
    return (rows @ means.T - np.vecdot(means, means) / 2).argmax(1)


def softmax(logits: Array) -> Array:
    """Compute exp(z) / Σ exp(z) along the last axis. No result is exactly 0."""
    xp = namespace(logits)
    weights = (logits - xp.max(logits, axis=-1, keepdims=True)).clip(_MIN_LOGIT)
    xp.exp(weights, out=weights)
    weights /= xp.sum(weights, axis=-1, keepdims=True)
    return weights


def leave_one_out_cosines(features: np.ndarray, memberships: np.ndarray, sums: np.ndarray | None = None) -> np.ndarray:
    """Compute each row's cosine to the mean of each cluster, with its own share taken out of that mean.

    With s = Σᵢ mᵢ xᵢ for a cluster, cos(x, s - m x) = (x·s - m) / √(‖s‖² - 2 m x·s + m²).

    Parameters
    ----------
    features : (n, d), L2-normalised
    memberships : (n, k), each row's share m in each cluster
    sums : (k, d) each cluster's s, if the caller has it already

    Returns
    -------
    cosines : (n, k)
    """
    parts = parallel_blocks(len(features))
    if sums is None:
        sums = np.add.reduce(parallel_map(lambda block: memberships[block].T @ features[block], parts))

    def cosines(block: slice) -> np.ndarray:
        products = features[block] @ sums.T
        shares = memberships[block]
        squared_norms = np.square(sums).sum(1) - 2 * shares * products + np.square(shares)
        return (products - shares) / np.sqrt(np.maximum(squared_norms, _MIN_SQUARED_NORM))

    return np.vstack(parallel_map(cosines, parts))


def count_distinct_rows(features: np.ndarray) -> int:
    """Count the rows, taking exact copies as one."""
    return len({hash(row.tobytes()) for row in features})
