"""Dividing one category: by k-means with some rows held in place, or by Ward's method into any number of parts."""

import numpy as np

from fac.compute.partitions import one_hot, renumber_groups, rows_by_group
from fac.compute.vectors import l2_normalise, leave_one_out_cosines

# These bound the sample, and so the side of its matrix of cosines.
_MOST_FREE_ROWS = 1000
_MOST_ANCHORS = 200
_MOST_WARD_ROWS = 1500

# The rest were chosen by hand.
_SMOOTHING_NEIGHBOURS = 3
_ROWS_PER_SMOOTHING_NEIGHBOUR = 6  # a small category is smoothed over fewer neighbours
_FIRST_MEMBERS = 4  # the most rows that start a cluster, beside its anchors
_ITERATIONS = 4
_LEAST_COSINE_RATIO = 0.4  # a row's cosine to the new cluster, as a share of that to the nearest other


class AnchoredKMeans:
    """Spherical k-means of one category, in which the rows known to belong (anchors) stay in their clusters.

    A row that is no anchor is free. One free row starts a new cluster, which competes with the anchors'
    clusters for the others. This is done on an evenly spaced sample, in which each row x is smoothed to
    the direction of x + the mean of x and its nearest neighbours. Other rows go to the nearest cluster.

    Parameters
    ----------
    rows : (n, d) L2-normalised
    anchors : (n,) -1 for a free row; anchors with the same number share a cluster. There is at least one.
    """

    def __init__(self, rows: np.ndarray, anchors: np.ndarray) -> None:
        self._rows = rows
        self._anchors = anchors
        held, free = np.flatnonzero(anchors >= 0), np.flatnonzero(anchors < 0)
        self._sampled = np.r_[subsample(held, _MOST_ANCHORS), subsample(free, _MOST_FREE_ROWS)]
        # These three are of the m sampled rows.
        self._is_anchor = anchors[self._sampled] >= 0
        self._smoothed = _smooth(rows[self._sampled])
        self._cosines = self._smoothed @ self._smoothed.T

    def best_start(self) -> int | None:
        """Return the free row that would best serve the others as one more anchor, or None if no row is free.

        With r_i the cosine of row i to its nearest anchor, row j gains Σ_{i ≠ j} max(cos(i, j) - r_i, 0).
        """
        if self._is_anchor.all():
            return None
        to_nearest_anchor = self._cosines[:, self._is_anchor].max(1, keepdims=True)
        improvements = np.maximum(self._cosines - to_nearest_anchor, 0)
        on_itself = 1 - to_nearest_anchor[:, 0]
        gains = improvements.sum(0) - on_itself
        best = np.where(self._is_anchor, -np.inf, gains).argmax()
        return int(self._sampled[best])

    def cluster_from(self, start: int, *, keep_start: bool) -> np.ndarray:
        """Cluster the rows, with a new cluster that begins at the free row ``start``.

        Parameters
        ----------
        start : a row number
        keep_start : whether that row stays in the new cluster however unlike the rest of it it is

        Returns
        -------
        clusters : (n,) numbered from 0 without gaps; the new cluster is the last
        """
        fixed = np.full(len(self._sampled), -1)
        fixed[self._is_anchor] = renumber_groups(self._anchors[self._sampled][self._is_anchor])
        new = fixed.max() + 1
        fixed[self._sampled == start] = new

        members = self._first_members(fixed, start, new + 1)
        for _ in range(_ITERATIONS):
            nearest = leave_one_out_cosines(self._smoothed, members).argmax(1)
            of_sample = np.where(fixed >= 0, fixed, nearest)
            members = one_hot(of_sample, new + 1)

        centres = l2_normalise(members.T @ self._smoothed)
        clusters = (self._rows @ centres.T).argmax(1)
        clusters[(self._anchors >= 0) & (clusters == new)] = 0  # not even an anchor outside the sample may leave
        clusters[self._sampled] = of_sample
        clusters[start] = new
        self._return_unlike_rows(clusters, new, start, keep_start=keep_start)
        return renumber_groups(clusters)

    def _first_members(self, fixed: np.ndarray, start: int, count: int) -> np.ndarray:
        """(m, count) of 0 and 1: each cluster's ``fixed`` rows and the few nearest to them. Clusters may overlap."""
        to_anchors = self._cosines @ one_hot(fixed, count - 1)
        to_start = self._smoothed @ self._rows[start]
        half_a_share = len(fixed) // (2 * count)
        each = int(np.clip(half_a_share, 1, _FIRST_MEMBERS))
        nearest = np.argsort(-np.c_[to_anchors, to_start], 0)[:each]
        members = one_hot(fixed, count)
        members[nearest, np.arange(count)] = 1
        return members

    def _return_unlike_rows(self, clusters: np.ndarray, new: int, start: int, *, keep_start: bool) -> None:
        """In place, move out of the new cluster the rows that only smoothing put there, but never all of it.

        Smoothing draws a lone outlier toward its neighbours, which are nothing like it.
        """
        cosines = leave_one_out_cosines(self._rows, one_hot(clusters, new + 1))
        to_new, to_others = cosines[:, -1], cosines[:, :-1]
        is_new = clusters == new
        leaves = is_new & (to_new < _LEAST_COSINE_RATIO * to_others.max(1))
        if keep_start or leaves.sum() == is_new.sum():
            leaves[start] = False
        clusters[leaves] = to_others[leaves].argmax(1)


def ward_parts(rows: np.ndarray, count: int) -> list[np.ndarray]:
    """Return the row numbers in each of ``count`` parts, the largest part and each one's most typical row first.

    The cuts nest, so that one more part divides one of those before.
    """
    from scipy.cluster.hierarchy import fcluster, ward

    sample = subsample(rows, _MOST_WARD_ROWS)
    clusters = fcluster(ward(sample), count, "maxclust")
    centres = l2_normalise(np.stack([sample[members].mean(0) for members in rows_by_group(clusters).values()]))
    cosines = rows @ centres.T
    typical_first = np.argsort(-cosines.max(1), kind="stable")
    parts = rows_by_group(cosines.argmax(1)[typical_first]).values()
    return sorted((typical_first[members] for members in parts), key=len, reverse=True)


def subsample(rows: np.ndarray, most: int) -> np.ndarray:
    """Return at most so many of them, evenly spaced."""
    return rows[:: len(rows) // most + 1]


def _smooth(rows: np.ndarray) -> np.ndarray:
    neighbours = min(_SMOOTHING_NEIGHBOURS, len(rows) // _ROWS_PER_SMOOTHING_NEIGHBOUR)
    nearest = np.argpartition(-rows @ rows.T, neighbours)[:, : neighbours + 1]  # the row itself is one of them
    return l2_normalise(rows + rows[nearest].mean(1))
