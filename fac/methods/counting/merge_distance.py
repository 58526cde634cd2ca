"""The class count of Freeze and Cluster (its section 4.2 and Algorithm 1)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fac.compute.partitions import rows_by_group
from fac.compute.vectors import count_distinct_rows, l2_normalise
from fac.core.settings import Count
from fac.core.types import State
from fac.methods.clustering.kmeans import KMeans, k_means
from fac.methods.inputs.points import Points
from fac.methods.protocols import CountEstimate
from fac.methods.seeds import Seed

_CALIBRATIONS = 9  # tries of one k-means start each, which together cost as much as a usual k-means


@dataclass(frozen=True, kw_only=True)
class MergeDistance:
    """Over-cluster by k-means, then merge the closest centres until they lie further apart than classes do.

    The threshold is the smallest at which the labelled session merges down to its true count. It depends on one
    merge, and jumps if k-means has made a subcluster of outliers, so the median of several tries is taken.

    Rows are centred on the mean of the labelled rows and the session's. Adaptation spreads the labelled classes
    around zero, while later ones keep a direction in common, so without centring those would seem too close.
    """

    needs_labels: ClassVar[bool] = True

    overcluster: Count = 3  # subclusters for each labelled class

    def calibrate(self, points: Points, classes: np.ndarray, seed: Seed) -> State:
        true_count = len(np.unique(classes))
        # Each of C classes is 1 / C of the mean. Without that share, a lone class would have no direction left.
        centring = 1 - 1 / true_count
        labelled_sum = points.normalised.sum(0)
        origin = centring * labelled_sum / len(points)
        seeds = (seed.child(str(number)) for number in range(_CALIBRATIONS))
        wanted = self.overcluster * true_count
        tries = np.stack([_overcluster_and_merge(points, origin, wanted, each, 1) for each in seeds])
        subclusters = tries.shape[1] + 1
        needed = tries[:, : max(subclusters - true_count, 0)]  # (tries, merges)
        return {
            "threshold": np.array(np.median(needed.max(1, initial=0))),
            "rows_per_subcluster": np.array(len(points) / subclusters),
            "centring": np.array(centring),
            "labelled_sum": labelled_sum,
            "labelled_rows": np.array(len(points)),
        }

    def count(self, state: State, points: Points, seed: Seed) -> CountEstimate:
        # Small subclusters have noisy centres, so the threshold holds only at the size it was set for.
        subclusters = int(np.ceil(len(points) / state["rows_per_subcluster"]))
        distances = _overcluster_and_merge(points, _find_origin(state, points), subclusters, seed)
        merges = np.append(distances > state["threshold"], True).argmax()  # before the first that is too far
        left = np.arange(len(distances), 0, -1)
        evidence = np.c_[left, distances, np.full(len(left), state["threshold"])]
        return CountEstimate(int(len(distances) + 1 - merges), {"merges": evidence})


def merge_distances(sums: np.ndarray) -> np.ndarray:
    """Merge the two clusters with the closest centres, until one is left.

    A centre is the sum of a cluster's rows, L2-normalised, so that a loose cluster, whose mean is short,
    does not seem close to every other.

    Parameters
    ----------
    sums : (m, d), of each cluster's rows

    Returns
    -------
    distances : (m - 1,) the Euclidean distance, √(2 - 2 cos), between the two centres of each merge
    """
    sums = sums.astype(np.float64)
    centres = l2_normalise(sums)
    cosines = centres @ centres.T
    np.fill_diagonal(cosines, -np.inf)
    nearest = cosines.argmax(1)
    each = np.arange(len(sums))
    is_active = np.ones(len(sums), bool)
    merged_cosines = np.empty(len(sums) - 1)
    for step in range(len(merged_cosines)):
        kept = cosines[each, nearest].argmax()
        absorbed = nearest[kept]
        merged_cosines[step] = cosines[kept, absorbed]

        sums[kept] += sums[absorbed]
        centres[kept] = l2_normalise(sums[kept])
        is_active[absorbed] = False
        cosines[kept] = cosines[:, kept] = np.where(is_active & (each != kept), centres @ centres[kept], -np.inf)
        cosines[absorbed] = cosines[:, absorbed] = -np.inf
        # A pair that the merge brought closer is found from the merged cluster's own row.
        is_stale = is_active & ((nearest == kept) | (nearest == absorbed))
        nearest[is_stale] = cosines[is_stale].argmax(1)
    return np.sqrt(np.maximum(2 - 2 * merged_cosines, 0))


def _find_origin(state: State, points: Points) -> np.ndarray:
    """Return the (d,) point on which rows are centred. A threshold of format 1 or 2 was set without centring."""
    if "centring" not in state:
        return np.zeros(points.features.shape[1])
    mean = (state["labelled_sum"] + points.normalised.sum(0)) / (state["labelled_rows"] + len(points))
    return state["centring"] * mean


def _overcluster_and_merge(
    points: Points, origin: np.ndarray, subclusters: int, seed: Seed, restarts: int = KMeans.restarts
) -> np.ndarray:
    """Run k-means, and return the `merge_distances` of its clusters, centred on the (d,) ``origin``."""
    features = points.normalised
    clusters = k_means(points, min(subclusters, count_distinct_rows(features)), seed.generator(), restarts)
    sums = [features[rows].sum(0) - len(rows) * origin for rows in rows_by_group(clusters).values()]
    return merge_distances(np.stack(sums))
