"""Labels that look wrong: an image that is more like another category than like the others that bear its label.

Its own category's mean and images are taken without it and its burst. The chance that the label is wrong is

    sigmoid(w · predictors + b)

Means find an image that is far from its class, and nearest neighbours spare one that shows a rare view of it.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from fac.compute.partitions import rows_by_group
from fac.compute.vectors import l2_normalise
from fac.review.profiles import LABELLED, CategoryProfile
from fac.review.structure import Structure
from fac.review.subclusters import subsample

_NEAREST = 3  # images of each of the two categories, whose cosines are averaged
_LEAST_BURSTS = 4  # in a category; with fewer, nothing shows what it usually looks like

# These bound the time that an answer takes.
_MOST_SCREENED = 1000  # labelled images, the least typical of their categories
_MOST_COMPARED = 500  # images of a category


@dataclass(frozen=True)
class SuspectLabel:
    image: int  # it stands for its burst
    rival: int  # the category that it is most like, beside its own
    # How much nearer it is to the rival's mean than to its own; the same for the nearest images; how far its cosine
    # to its own category's mean falls short of what is usual there; and the same for the rival.
    predictors: tuple[float, ...]


def suspect_labels(structure: Structure, is_checked: np.ndarray, closed: Collection[int]) -> Iterator[SuspectLabel]:
    """Yield the labelled images that are nearer to another category's mean than to their own.

    ``is_checked`` is (N,): whether a person has looked at each in review. Nothing is asked of a ``closed`` category.
    """
    profiles = structure.profiles
    doubted = [each for category, each in profiles.items() if category not in closed and _has_labels_to_check(each)]
    if not doubted or len(profiles) == 1:
        return
    images = np.concatenate([each.images for each in doubted])
    typicality = np.concatenate([each.typicality for each in doubted])
    shortfall = np.concatenate([each.usual_typicality - each.typicality for each in doubted])
    is_open = (structure.supervision[images] == LABELLED) & ~np.isin(images, structure.representatives[is_checked])
    screened = np.flatnonzero(is_open)[np.argsort(-shortfall[is_open], kind="stable")[:_MOST_SCREENED]]
    images, typicality, shortfall = images[screened], typicality[screened], shortfall[screened]

    among = np.array(list(profiles))
    cosines = structure.projected[images] @ l2_normalise(np.stack([each.mean for each in profiles.values()])).T
    cosines[structure.categories[images, None] == among] = -1
    is_nearer = cosines.max(1) > typicality
    images, typicality, shortfall, cosines = (each[is_nearer] for each in (images, typicality, shortfall, cosines))
    rivals, to_rival = among[cosines.argmax(1)], cosines.max(1)
    lead = _to_nearest(structure, images, rivals) - _to_nearest(structure, images, structure.categories[images])
    rival_shortfall = np.array([profiles[rival].usual_typicality for rival in rivals.tolist()]) - to_rival
    predictors = np.c_[to_rival - typicality, lead, shortfall, rival_shortfall]
    for image, rival, its_predictors in zip(images.tolist(), rivals.tolist(), predictors.tolist(), strict=True):
        yield SuspectLabel(image, rival, tuple(its_predictors))


def _has_labels_to_check(profile: CategoryProfile) -> bool:
    return len(profile.images) >= _LEAST_BURSTS and bool((profile.supervision == LABELLED).any())


def _to_nearest(structure: Structure, images: np.ndarray, categories: np.ndarray) -> np.ndarray:
    """Return the (n,) mean cosine of each image to the nearest others in the category that is given for it."""
    means = np.zeros(len(images))
    for category, positions in rows_by_group(categories).items():
        others = subsample(structure.profiles[category].images, _MOST_COMPARED)
        cosines = structure.projected[images[positions]] @ structure.projected[others].T
        cosines[images[positions, None] == others] = -1
        means[positions] = np.sort(cosines)[:, -_NEAREST:].mean(1)
    return means
