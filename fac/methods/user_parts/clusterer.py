"""A user's own clusterer: ``cluster(features, k, random)``."""

import numpy as np

from fac.compute.partitions import group_means, renumber_groups
from fac.compute.vectors import l2_normalise
from fac.methods.inputs.points import Points
from fac.methods.protocols import Note
from fac.methods.seeds import Seed
from fac.methods.user_parts.adapter import Adapter


class UserClusterer(Adapter):
    needs = ("cluster",)

    def find(self, points: Points, seed: Seed, note: Note) -> np.ndarray:
        return self.cluster(points, None, seed, note)

    def cluster(self, points: Points, k: int | None, seed: Seed, note: Note) -> np.ndarray:
        """It may give another number of clusters than k. Rows that it calls noise, -1, join the nearest."""
        result = self._call("cluster", points.features.copy(), k, seed.generator())
        found = self._as_integers("cluster", result, len(points))
        is_clustered = found >= 0
        if not is_clustered.any():
            raise self._fault("cluster", "put no row in a cluster")
        assigned = renumber_groups(found[is_clustered])
        centres = l2_normalise(group_means(points.features[is_clustered], assigned))
        clusters = (points.normalised @ centres.T).argmax(1)
        clusters[is_clustered] = assigned
        return clusters
