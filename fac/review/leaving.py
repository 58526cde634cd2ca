"""How much of its own category an image speaks for: the whole, a subcluster, or only itself."""

import numpy as np

from fac.compute.vectors import l2_normalise
from fac.review.profiles import Subcluster
from fac.review.structure import Structure
from fac.review.subclusters import thinned

_MOST_COMPARED = 400  # bounds the time that an answer takes


def speaks_for_category(structure: Structure, row: int) -> bool:
    if not structure.holds(row):
        return False
    profile = structure.profiles[int(structure.categories[row])]
    image = int(structure.representatives[row])
    return image == profile.display_order[0] or profile.is_typical(image)


def subcluster_of(structure: Structure, row: int, *, spare_labelled: bool) -> Subcluster | None:
    if not structure.holds(row):
        return None
    profile = structure.profiles[int(structure.categories[row])]
    image = int(structure.representatives[row])
    suspect = profile.suspect_subcluster
    if suspect and image == suspect.images[0]:
        return suspect  # as the question showed it
    return profile.subcluster_around(image, spare_labelled=spare_labelled)


def their_like(structure: Structure, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Those ``others`` that are more like these rows than like their own category, which so never leaves as a whole."""
    if not len(others):
        return others
    chosen = structure.projected[thinned(rows, _MOST_COMPARED)]
    projected = structure.projected[others]
    to_rows = (projected @ np.r_[chosen, l2_normalise(chosen.mean(0, keepdims=True))].T).max(1)
    categories, own = np.unique(structure.categories[others], return_inverse=True)
    centres = l2_normalise(np.stack([structure.profiles[category].mean for category in categories.tolist()]))
    return others[to_rows > np.einsum("nd,nd->n", projected, centres[own])]
