"""Partitions of n rows, each given as an (n,) array of group numbers."""

import numpy as np


def rows_by_group(groups: np.ndarray) -> dict[int, np.ndarray]:
    """The row numbers of each group that has any, in the groups' order."""
    order = np.argsort(groups, kind="stable")
    present, starts = np.unique(groups[order], return_index=True)
    return dict(zip(present.tolist(), np.split(order, starts)[1:], strict=True))


def renumbered(groups: np.ndarray) -> np.ndarray:
    """The same groups, numbered from 0 without gaps."""
    return np.unique(groups, return_inverse=True)[1]


def group_means(features: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """(k, d) the mean of the (n, d) features in each of the groups 0 to k - 1, none of which is empty."""
    sizes = np.bincount(groups)
    means = group_sums(features, groups, len(sizes))
    means /= sizes[:, None].astype(features.dtype)
    return means


def group_sums(features: np.ndarray, groups: np.ndarray, count: int, weights: np.ndarray | None = None) -> np.ndarray:
    """(count, d) the sum of the (n, d) features in each group, perhaps weighted. A row of group -1 is in none."""
    from scipy.sparse import csr_array

    order = np.argsort(groups, kind="stable")
    factors = np.ones(len(groups), features.dtype) if weights is None else weights[order]
    starts = np.r_[0, np.bincount(groups + 1, minlength=count + 1).cumsum()]
    return (csr_array((factors, order, starts), shape=(count + 1, len(groups))) @ features)[1:]


def one_hot(groups: np.ndarray, count: int) -> np.ndarray:
    """(n, count). A row whose group is negative is all zeros."""
    return (groups[:, None] == np.arange(count)).astype(np.float32)


def fill_empty(clusters: np.ndarray, misfit: np.ndarray, k: int) -> np.ndarray:
    """Give each empty one of k clusters, in place, the row of the largest ``misfit`` that another can spare."""
    for empty in np.setdiff1d(np.arange(k), clusters):
        can_be_spared = np.bincount(clusters, minlength=k)[clusters] > 1
        clusters[np.where(can_be_spared, misfit, -np.inf).argmax()] = empty
    return clusters
