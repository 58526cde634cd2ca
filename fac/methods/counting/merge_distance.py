"""The class count of Freeze and Cluster (its section 4.2 and Algorithm 1)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fac.compute.partitions import rows_by_group
from fac.compute.vectors import distinct_rows, l2_normalise
from fac.core.settings import Count
from fac.core.types import State
from fac.methods.clustering.kmeans import KMeans
from fac.methods.protocols import Context


@dataclass(frozen=True, kw_only=True)
class MergeDistance:
    """Over-cluster by k-means, then merge the closest centres until they lie further apart than classes do.

    The threshold is the smallest at which the labelled session merges down to its true count.
    """

    needs_labels: ClassVar[bool] = True

    overcluster: Count = 3  # sub-clusters for each labelled class

    def calibrate(self, features: np.ndarray, classes: np.ndarray, context: Context) -> State:
        true_count = len(np.unique(classes))
        distances = _overcluster_and_merge(features, self.overcluster * true_count, context)
        needed = len(distances) + 1 - true_count
        return {
            "threshold": np.array(distances[: max(needed, 0)].max(initial=0)),
            "rows_per_subcluster": np.array(len(features) / (len(distances) + 1)),
        }

    def count(self, state: State, features: np.ndarray, context: Context) -> int:
        # Small sub-clusters have noisy centres, so the threshold holds only at the size it was set for.
        subclusters = int(np.ceil(len(features) / state["rows_per_subcluster"]))
        distances = _overcluster_and_merge(features, subclusters, context)
        left = np.arange(len(distances), 0, -1)
        context.evidence["merges"] = np.c_[left, distances, np.full(len(left), state["threshold"])]
        merges = np.append(distances > state["threshold"], True).argmax()
        return int(len(distances) + 1 - merges)


def merge_distances(sums: np.ndarray) -> np.ndarray:
    """The distance bridged by each of the m - 1 greedy merges of m clusters.

    ``sums`` is (m, d): the sum of each cluster's unit-length rows. A centre is that sum scaled to
    length 1, so a loose cluster, whose mean is short, does not seem close to every other.
    """
    sums = sums.astype(np.float64)
    centres, alive = l2_normalise(sums), np.ones(len(sums), bool)
    cosines = centres @ centres.T
    np.fill_diagonal(cosines, -np.inf)
    nearest, each = cosines.argmax(1), np.arange(len(sums))
    bridged = np.empty(len(sums) - 1)
    for step in range(len(bridged)):
        kept = cosines[each, nearest].argmax()
        gone = nearest[kept]
        bridged[step] = cosines[kept, gone]
        sums[kept] += sums[gone]
        centres[kept], alive[gone] = l2_normalise(sums[kept]), False
        cosines[kept] = cosines[:, kept] = np.where(alive & (each != kept), centres @ centres[kept], -np.inf)
        cosines[gone] = cosines[:, gone] = -np.inf
        # A pair that the merge brought closer is found from the merged cluster's own row.
        stale = alive & ((nearest == kept) | (nearest == gone))
        nearest[stale] = cosines[stale].argmax(1)
    return np.sqrt(np.maximum(2 - 2 * bridged, 0))


def _overcluster_and_merge(features: np.ndarray, subclusters: int, context: Context) -> np.ndarray:
    rows = l2_normalise(features)
    clusters = KMeans().cluster(features, min(subclusters, distinct_rows(rows)), context)
    return merge_distances(np.stack([rows[group].sum(0) for group in rows_by_group(clusters).values()]))
