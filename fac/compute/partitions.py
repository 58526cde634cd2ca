"""Partitions of n rows, each given as an (n,) array of group numbers."""

import numpy as np


def rows_by_group(groups: np.ndarray) -> dict[int, np.ndarray]:
    """Map each group that has rows to their row numbers, in ascending order of group."""
    order = np.argsort(groups, kind="stable")
    present, starts = np.unique(groups[order], return_index=True)
    return dict(zip(present.tolist(), np.split(order, starts)[1:], strict=True))


def renumber_groups(groups: np.ndarray) -> np.ndarray:
    """Number the same groups from 0, in order and without gaps."""
    return np.unique(groups, return_inverse=True)[1]


def group_means(features: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Compute the (k, d) means of the (n, d) features in the groups 0 to k - 1. No group may be empty."""
    sizes = np.bincount(groups)
    means = group_sums(features, groups, len(sizes))
    means /= sizes[:, None].astype(features.dtype)
    return means


def group_sums(features: np.ndarray, groups: np.ndarray, count: int, weights: np.ndarray | None = None) -> np.ndarray:
    """Compute the (count, d) sums of the (n, d) features by group, perhaps weighted. A row of group -1 is left out."""
    from scipy.sparse import csr_array

    order = np.argsort(groups, kind="stable")
    factors = np.ones(len(groups), features.dtype) if weights is None else weights[order]
    starts = np.r_[0, np.bincount(groups + 1, minlength=count + 1).cumsum()]
    return (csr_array((factors, order, starts), shape=(count + 1, len(groups))) @ features)[1:]


def one_hot(groups: np.ndarray, count: int) -> np.ndarray:
    """Encode the groups as an (n, count) matrix. A row whose group is negative is all zeros."""
    return (groups[:, None] == np.arange(count)).astype(np.float32)


def fill_empty(clusters: np.ndarray, costs: np.ndarray, k: int) -> np.ndarray:
    """Give each empty one of k clusters a row, in place: the row of highest cost that its own cluster can spare."""
    for empty in np.setdiff1d(np.arange(k), clusters):
        can_be_spared = np.bincount(clusters, minlength=k)[clusters] > 1
        clusters[np.where(can_be_spared, costs, -np.inf).argmax()] = empty
    return clusters


def assign_by_score(scores: np.ndarray) -> np.ndarray:
    """Assign each row to its best cluster by the (n, k) scores. An empty cluster takes the row that fits worst."""
    return fill_empty(scores.argmax(1), -scores.max(1), scores.shape[1])
