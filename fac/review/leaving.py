"""How much of its own category an image speaks for: the whole, a subcluster, or only itself."""

import numpy as np

from fac.compute.vectors import l2_normalise
from fac.review.profiles import UNJUDGED, Subcluster
from fac.review.structure import Structure
from fac.review.subclusters import thinned

_LEAST_GAP = 0.15  # at which a subcluster stands apart, as in `centre_gaps`. Chosen by hand.
# These bound the time that an answer takes.
_MOST_COMPARED = 400
_MOST_SEARCHED = 5000  # images of a category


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


def companions(structure: Structure, rows: np.ndarray) -> np.ndarray:
    """What leaves with these images: the subcluster of the most central, if it stands apart and is theirs."""
    rows = rows[structure.categories[rows] >= 0]
    if not len(rows):
        return rows
    projected = structure.projected[rows]
    central = int(rows[(projected @ projected.mean(0)).argmax()])
    profile = structure.profiles[int(structure.categories[central])]
    if len(profile.images) > _MOST_SEARCHED and len(rows) == 1:
        subcluster = profile.suspect_subcluster  # which the queue has found already
    else:
        subcluster = subcluster_of(structure, central, spare_labelled=True)
    if subcluster is None or subcluster.gap < _LEAST_GAP or len(subcluster.images) == 1:
        return rows[:0]
    images = structure.representatives[rows]
    is_theirs = subcluster.is_typical(images[0]) if len(rows) == 1 else np.isin(images, subcluster.images).mean() > 0.5
    return _nearer_to(structure, rows, structure.with_groups(subcluster.images)) if is_theirs else rows[:0]


def _nearer_to(structure: Structure, rows: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Those members of one category that are more like these rows than like any image that is known to belong.

    A subcluster may be a scene or a season, in which that category's own class has been seen too.
    """
    is_known = (structure.supervision != UNJUDGED) & (structure.categories == structure.categories[members[0]])
    is_known[rows] = False
    known = structure.projected[thinned(np.flatnonzero(is_known), _MOST_COMPARED)]
    projected = structure.projected[members]
    to_rows = projected @ l2_normalise(structure.projected[rows].mean(0))
    return members[to_rows > (projected @ known.T).max(1, initial=-1)]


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
