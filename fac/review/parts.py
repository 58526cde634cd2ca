"""Cutting a mixed category into sub-groups, for a person to name one by one."""

import numpy as np

from fac.compute.partitions import rows_by_group
from fac.compute.vectors import l2_normalise
from fac.review.structure import Structure
from fac.review.subclusters import thinned

# Chosen by hand. Too many cost a person little, and too few leave them mixed.
_GROUPS_A_PART = 10
_USUAL_PARTS = (2, 8)
_MOST_PARTS = 24
_MOST_FITTED = 1500  # images; it bounds the time


def parts_of(structure: Structure, category: int, count: int = 0) -> list[np.ndarray]:
    """Its images by Ward's method, the largest part and each one's most typical image first.

    A ``count`` of 0 follows from its size. The cuts nest, so that one more part divides one of those before.
    """
    from scipy.cluster.hierarchy import fcluster, ward

    members = np.flatnonzero(structure.categories == category)
    if len(members) < 2:
        return [members]
    count = count or int(np.clip(len(structure.profiles[category].images) // _GROUPS_A_PART, *_USUAL_PARTS))
    sample = structure.projected[thinned(members, _MOST_FITTED)]
    clusters = fcluster(ward(sample), min(count, _MOST_PARTS), "maxclust")
    centres = l2_normalise(np.stack([sample[rows].mean(0) for rows in rows_by_group(clusters).values()]))
    cosines = structure.projected[members] @ centres.T
    typical_first = np.argsort(-cosines.max(1), kind="stable")
    parts = rows_by_group(cosines.argmax(1)[typical_first]).values()
    return sorted((members[typical_first[rows]] for rows in parts), key=len, reverse=True)
