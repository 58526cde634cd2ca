"""How a run's categories lie beside each other, kept up to date as review moves images between them."""

from dataclasses import dataclass

import numpy as np

from fac.compute.partitions import group_means, renumbered
from fac.compute.vectors import l2_normalise
from fac.review.gaps import centre_gaps
from fac.review.profiles import LABELLED, CategoryProfile
from fac.review.projection import project

_NEIGHBOURS = 4  # of each category: the page lists them, and questions consider no others. Chosen by hand.
_OWN_WEIGHT = 0.1  # of a frame, beside its burst


@dataclass(frozen=True)
class Margins:
    """How a category's n images, in the order of its profile, stand to the neighbouring categories."""

    rivals: np.ndarray  # (n,) the neighbour that each is most like
    values: np.ndarray  # (n,) its typicality, less its cosine to that neighbour's mean


class Structure:
    """The profile and the neighbours of every category. It has none until the first `update`.

    Parameters
    ----------
    features : (n, d) as cached; a row of zeros is an image whose features are gone
    categories : (n,) those that the projection is fitted on, once
    groups : (n,) equal for rows that count as one, such as a burst's

    Attributes
    ----------
    has_features : (n,)
    projected : (n, d) L2-normalised
    in_bursts : (n, d) the same, each drawn toward the mean of its group, which averages out some noise
    cohesion : the mean cosine between two of those in one category
    categories, supervision : (n,) as last updated, with the category -1 for an image that it does not hold
    representatives : (n,) for each image that it holds, the one of its group that its category's profile has
    profiles : by category, in the order of their ids
    neighbours : by category, the nearest others and the gap to each, nearest first
    """

    def __init__(self, features: np.ndarray, categories: np.ndarray, groups: np.ndarray) -> None:
        self._groups = groups
        self.has_features = features.any(1)
        fitted_on = _first_of_each_group(np.flatnonzero(self.has_features), groups)
        self.projected, self.cohesion = project(l2_normalise(features), categories, fitted_on)
        self.in_bursts = _drawn_to_bursts(self.projected, groups * (categories.max() + 1) + categories)
        self.profiles: dict[int, CategoryProfile] = {}
        self.neighbours: dict[int, list[tuple[int, float]]] = {}
        # Each with the profiles that it was computed from.
        self._margins: dict[int, tuple[list[CategoryProfile], Margins]] = {}
        self.categories = np.full(len(features), -1)
        self.representatives = np.arange(len(features))
        self.supervision = np.zeros(len(features), int)

    def update(self, categories: np.ndarray, supervision: np.ndarray) -> None:
        """Follow the images to their (n,) ``categories``, -1 for none. Only what has changed is profiled again."""
        categories = np.where(self.has_features, categories, -1)
        changed = (categories != self.categories) | (supervision != self.supervision)
        touched = np.setdiff1d(np.r_[categories[changed], self.categories[changed]], -1)
        if not len(touched):
            return
        self.categories = categories
        self.supervision = supervision.copy()
        for category in touched.tolist():
            self.profiles.pop(category, None)
            members = np.flatnonzero(categories == category)
            if len(members):
                judged_first = members[np.argsort(-supervision[members], kind="stable")]
                images = _first_of_each_group(judged_first, self._groups)
                self.representatives[members] = images[np.searchsorted(self._groups[images], self._groups[members])]
                self.profiles[category] = CategoryProfile(
                    self.projected, images, len(members), supervision, self.cohesion
                )
        self.profiles = dict(sorted(self.profiles.items()))
        self.neighbours = self._find_neighbours()

    def margins(self, category: int) -> Margins:
        """The same object for as long as neither the category nor a neighbour changes."""
        profile = self.profiles[category]
        compared = [category, *(neighbour for neighbour, _ in self.neighbours[category])]
        profiles = [self.profiles[each] for each in compared]
        if category not in self._margins or self._margins[category][0] != profiles:
            centres = l2_normalise(np.stack([each.mean for each in profiles]))
            cosines = self.projected[profile.images] @ centres.T
            cosines[:, 0] = -1  # so a category is its own rival only where there is no other
            rivals = np.array(compared)[cosines.argmax(1)]
            self._margins[category] = profiles, Margins(rivals, profile.typicality - cosines.max(1))
        return self._margins[category][1]

    def holds(self, image: int) -> bool:
        """Whether the image has features, and is in a category."""
        return bool(self.categories[image] >= 0)

    def by_likeness(self, category: int) -> np.ndarray:
        """All of its images, by the typicality of their groups, and within a group by their own."""
        profile = self.profiles[category]
        members = np.flatnonzero(self.categories == category)
        ranks = np.zeros(len(self.categories), int)
        ranks[profile.images] = np.arange(len(profile.images))
        return members[np.lexsort([-(self.projected[members] @ profile.mean), ranks[self.representatives[members]]])]

    def with_groups(self, images: np.ndarray) -> np.ndarray:
        """The images, which are of one category, and the rest of their groups in it."""
        in_groups = np.isin(self._groups, self._groups[images])
        in_category = self.categories == self.categories[images[0]]
        return np.flatnonzero(in_groups & in_category)

    def labelled_with(self, image: int) -> np.ndarray:
        """The image, and then the other labelled ones of its group in its category."""
        others = np.flatnonzero(self.representatives == self.representatives[image])
        is_kept = (self.supervision[others] == LABELLED) & (self.categories[others] == self.categories[image])
        return np.r_[image, others[is_kept & (others != image)]]

    def _find_neighbours(self) -> dict[int, list[tuple[int, float]]]:
        if not self.profiles:
            return {}
        ids = np.array(list(self.profiles))
        means = np.stack([profile.mean for profile in self.profiles.values()])
        sizes = np.array([len(profile.images) for profile in self.profiles.values()])
        gaps = centre_gaps(means, sizes, self.cohesion)
        np.fill_diagonal(gaps, np.inf)
        count = min(_NEIGHBOURS, len(ids) - 1)
        nearest = np.argpartition(gaps, count)[:, :count]
        nearest = np.take_along_axis(nearest, np.take_along_axis(gaps, nearest, 1).argsort(), 1)
        nearest_ids = ids[nearest].tolist()
        nearest_gaps = np.take_along_axis(gaps, nearest, 1).tolist()
        return {
            category: list(zip(nearest_ids[position], nearest_gaps[position], strict=True))
            for position, category in enumerate(self.profiles)
        }


def _drawn_to_bursts(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    groups = renumbered(groups)
    if groups.max() + 1 == len(groups):
        return rows
    return l2_normalise(_OWN_WEIGHT * rows + l2_normalise(group_means(rows, groups))[groups])


def _first_of_each_group(images: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """In the order of the groups."""
    _, firsts = np.unique(groups[images], return_index=True)
    return images[firsts]
