import numpy as np

from fac.compute.arrays import Array, halves, library
from fac.compute.threads import side_by_side


def unit(rows: Array) -> Array:
    """Rows scaled to length 1. A row of zeros stays as it is."""
    # Squares of float32 values can overflow or vanish, so they are summed in float64.
    if isinstance(rows, np.ndarray):
        lengths = np.sqrt(np.einsum("...d,...d->...", rows, rows, dtype=np.float64))[..., None]
    else:
        lengths = rows.double().norm(dim=-1, keepdim=True)
    return rows / library(rows).asarray(lengths + (lengths == 0), dtype=rows.dtype)


def softmax(logits: Array) -> Array:
    xp = library(logits)
    # Without the floor, tiny weights become subnormal numbers, which slow every later product.
    weights = (logits - xp.amax(logits, -1)[..., None]).clip(-40)
    xp.exp(weights, out=weights)
    weights /= weights.sum(-1)[..., None]
    return weights


def members(groups: np.ndarray) -> dict[int, np.ndarray]:
    """The row numbers of each group that has any, in the groups' order."""
    order = np.argsort(groups, kind="stable")
    present, starts = np.unique(groups[order], return_index=True)
    return dict(zip(present.tolist(), np.split(order, starts)[1:], strict=True))


def renumbered(groups: np.ndarray) -> np.ndarray:
    """The same groups, numbered from 0 without gaps."""
    return np.unique(groups, return_inverse=True)[1]


def group_means(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The mean row of each of the groups 0, 1, …, none of which is empty."""
    from scipy.sparse import csr_array

    sizes = np.bincount(groups)
    member = csr_array((np.ones(len(groups), rows.dtype), np.argsort(groups, kind="stable"), np.r_[0, sizes.cumsum()]))
    means = member @ rows
    means /= sizes[:, None].astype(rows.dtype)
    return means


def cosines_without_self(rows: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """(n, k): each unit-length row's cosine to the mean of each group, with its own share taken out of that mean."""
    parts = halves(len(rows))
    sums = np.add.reduce(side_by_side(lambda part: shares[part].T @ rows[part], parts))

    def cosines(part: slice) -> np.ndarray:
        products, own = rows[part] @ sums.T, shares[part]
        lengths = np.square(sums).sum(1) - 2 * own * products + np.square(own)
        return (products - own) / np.sqrt(np.maximum(lengths, 1e-4))

    return np.vstack(side_by_side(cosines, parts))


def one_hot(groups: np.ndarray, count: int) -> np.ndarray:
    """(n, count). A row whose group is negative is all zeros."""
    return (groups[:, None] == np.arange(count)).astype(np.float32)


def fill_empty(clusters: np.ndarray, misfit: np.ndarray, k: int) -> np.ndarray:
    """Give each empty cluster the worst-fitting row that another cluster can spare."""
    for empty in np.setdiff1d(np.arange(k), clusters):
        spare = np.bincount(clusters, minlength=k)[clusters] > 1
        clusters[np.where(spare, misfit, -np.inf).argmax()] = empty
    return clusters


def distinct_rows(rows: np.ndarray) -> int:
    return len({hash(row.tobytes()) for row in rows})
