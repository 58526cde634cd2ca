"""What a person has named, confirmed or merged stays as it is. A wish to change it becomes a question."""

import numpy as np

from fac.compute.partitions import rows_by_group
from fac.methods.protocols import Division

_LEAST_SHARE = 0.2  # of a category's rows: where fewer leave for a new one, they are strays and no division


def with_protected_kept(
    homes: np.ndarray, categories: np.ndarray, is_protected: np.ndarray, min_size: int
) -> tuple[np.ndarray, list[Division]]:
    """Undo every move of an earlier row into or out of one of the (C,) protected categories.

    A new category that would divide a protected one is not founded, and its rows of the batch go to that one.

    Parameters
    ----------
    homes : (n,) each row's category before the session, or -1 for a row of the batch
    categories : (n,) after it; from C on they are new
    """
    if not is_protected.any():
        return categories, []
    known = len(is_protected)
    is_protected = np.r_[is_protected, np.zeros(max(categories.max() + 1 - known, 0) + 1, bool)]
    is_earlier, kept, divisions = homes >= 0, categories.copy(), []
    sizes = np.bincount(homes[is_earlier], minlength=known)
    for category, rows in rows_by_group(categories).items():
        taken = np.bincount(homes[rows][is_protected[homes[rows]]], minlength=known)
        source = int(taken.argmax())
        if category >= known and taken[source] >= max(min_size, _LEAST_SHARE * sizes[source]):
            kept[rows] = np.where(is_earlier[rows], homes[rows], source)
            divisions.append(Division(source, rows[kept[rows] == source]))
    returns = is_earlier & (is_protected[homes] | is_protected[categories])
    return np.where(returns, homes, kept), divisions


def wished_joins(homes: np.ndarray, categories: np.ndarray, is_protected: np.ndarray) -> list[tuple[int, int]]:
    """Pairs of earlier categories, one or both protected, of which the first lost most of its rows to the second."""
    known, is_earlier = len(is_protected), homes >= 0
    pairs, moved = np.unique(np.c_[homes, categories][is_earlier & (categories < known)], axis=0, return_counts=True)
    is_most = 2 * moved > np.bincount(homes[is_earlier], minlength=known)[pairs[:, 0]]
    is_wished = is_most & (pairs[:, 0] != pairs[:, 1]) & is_protected[pairs].any(1)
    return list(map(tuple, pairs[is_wished].tolist()))
