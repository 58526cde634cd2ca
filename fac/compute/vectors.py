import numpy as np

from fac.compute.arrays import Array, halves, namespace
from fac.compute.threads import side_by_side


def l2_normalise(rows: Array) -> Array:
    """Rows scaled to length 1. A row of zeros stays as it is."""
    # Squares of float32 values can overflow or vanish, so they are summed in float64.
    if isinstance(rows, np.ndarray):
        lengths = np.sqrt(np.einsum("...d,...d->...", rows, rows, dtype=np.float64))[..., None]
    else:
        lengths = rows.double().norm(dim=-1, keepdim=True)
    return rows / namespace(rows).asarray(lengths + (lengths == 0), dtype=rows.dtype)


def softmax(logits: Array) -> Array:
    xp = namespace(logits)
    # Without the floor, tiny weights become subnormal numbers, which slow every later product.
    weights = (logits - xp.amax(logits, -1)[..., None]).clip(-40)
    xp.exp(weights, out=weights)
    weights /= weights.sum(-1)[..., None]
    return weights


def leave_one_out_cosines(rows: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """(n, k): each unit-length row's cosine to the mean of each group, with its own share taken out of that mean."""
    parts = halves(len(rows))
    sums = np.add.reduce(side_by_side(lambda part: shares[part].T @ rows[part], parts))

    def cosines(part: slice) -> np.ndarray:
        products, own = rows[part] @ sums.T, shares[part]
        lengths = np.square(sums).sum(1) - 2 * own * products + np.square(own)
        return (products - own) / np.sqrt(np.maximum(lengths, 1e-4))

    return np.vstack(side_by_side(cosines, parts))


def distinct_rows(rows: np.ndarray) -> int:
    return len({hash(row.tobytes()) for row in rows})
