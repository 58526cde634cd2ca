import numpy as np


def unit(rows: np.ndarray) -> np.ndarray:
    """Rows scaled to length 1. A row of zeros stays as it is."""
    # Squares of float32 values can overflow or vanish, so they are summed in float64.
    lengths = np.sqrt(np.einsum("...d,...d->...", rows, rows, dtype=np.float64))[..., None]
    return rows / np.where(lengths > 0, lengths, 1).astype(rows.dtype)


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    weights /= weights.sum(-1, keepdims=True)
    return weights


def members(groups: np.ndarray) -> dict[int, np.ndarray]:
    """The row numbers of each group that has any, in the groups' order."""
    order = np.argsort(groups, kind="stable")
    present, starts = np.unique(groups[order], return_index=True)
    return dict(zip(present.tolist(), np.split(order, starts[1:]), strict=True))


def distinct_rows(rows: np.ndarray) -> int:
    return len({row.tobytes() for row in rows})
