"""How a run's categories lie beside each other, kept up to date as review moves images between them."""

import numpy as np

from fac.compute.partitions import group_means, renumber_groups
from fac.compute.vectors import l2_normalise
from fac.review.profiles import LABELLED, CategoryProfile, Subcluster, centre_gaps
from fac.review.projection import project
from fac.review.subclusters import subsample, ward_parts
from fac.runs.concluded.assignments import Assignments

_NEIGHBOURS = 4  # of each category: the page lists them, and questions consider no others. Chosen by hand.
_OWN_WEIGHT = 0.1  # of a frame, beside its burst

# Chosen by hand. Too many sub-groups cost a person little, and too few leave them mixed.
_GROUPS_A_PART = 10
_USUAL_PARTS = (2, 8)
_MOST_PARTS = 24

# These bound the time that an answer about many images takes.
_MOST_QUERIES = 8
_MOST_COMPARED = 400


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
    smoothed : (n, d) the same, each drawn toward the mean of its group, which averages out some noise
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
        self.smoothed = _smooth_bursts(self.projected, groups * (categories.max() + 1) + categories)
        self.profiles: dict[int, CategoryProfile] = {}
        self.neighbours: dict[int, list[tuple[int, float]]] = {}
        # Each with the profiles that it was computed from.
        self._margins: dict[int, tuple[list[CategoryProfile], np.ndarray]] = {}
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

    def margins(self, category: int) -> np.ndarray:
        """Return each image's typicality less its cosine to the nearest neighbour's mean, in the profile's order."""
        profiles = [self.profiles[each] for each in (category, *dict(self.neighbours[category]))]
        if category not in self._margins or self._margins[category][0] != profiles:
            cosines = self.projected[profiles[0].images] @ l2_normalise(np.stack([each.mean for each in profiles])).T
            cosines[:, 0] = -1  # so its own mean counts only where it has no neighbour
            self._margins[category] = profiles, profiles[0].typicality - cosines.max(1)
        return self._margins[category][1]

    def display_order(self, category: int, assignments: Assignments) -> np.ndarray:
        """Return the images that stand for a category, its example first. Without features, all of them do."""
        return self.profiles[category].display_order if category in self.profiles else assignments.members(category)

    def is_example(self, image: int) -> bool:
        """Return whether the image, or its burst, is the one that is shown when its category is asked about."""
        profile = self.profiles.get(int(self.categories[image]))
        return profile is not None and self.representatives[image] == profile.display_order[0]

    def is_typical(self, image: int) -> bool:
        """Return whether the image is its category's example, or in the more typical half of it."""
        profile = self.profiles.get(int(self.categories[image]))
        typical = profile.images[: (len(profile.images) + 1) // 2] if profile else ()
        return self.is_example(image) or self.representatives[image] in typical

    def by_typicality(self, category: int) -> np.ndarray:
        """Return all of its images, by the typicality of their groups, and within a group by their own."""
        profile = self.profiles[category]
        members = np.flatnonzero(self.categories == category)
        ranks = np.zeros(len(self.categories), int)
        ranks[profile.images] = np.arange(len(profile.images))
        return members[np.lexsort([-(self.projected[members] @ profile.mean), ranks[self.representatives[members]]])]

    def similarity(self, images: np.ndarray) -> np.ndarray:
        """Return the (n,) greatest cosine of every image to a few of these."""
        return (self.smoothed @ self.smoothed[subsample(images, _MOST_QUERIES)].T).max(1)

    def nearer_to(self, images: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Return the ``others`` that are nearer to the ``images`` than to their own category's mean."""
        if not len(others):
            return others
        chosen = self.projected[subsample(images, _MOST_COMPARED)]
        projected = self.projected[others]
        to_images = (projected @ np.r_[chosen, l2_normalise(chosen.mean(0, keepdims=True))].T).max(1)
        categories, own = np.unique(self.categories[others], return_inverse=True)
        centres = l2_normalise(np.stack([self.profiles[category].mean for category in categories.tolist()]))
        return others[to_images > np.einsum("nd,nd->n", projected, centres[own])]

    def part_to_split(self, category: int) -> np.ndarray:
        """Return the images of the category's most different subcluster. There may be none."""
        return self._with_groups(self.profiles[category].subcluster_to_split() if category in self.profiles else None)

    def part_around(self, image: int) -> np.ndarray:
        """Return the images of the subcluster that this one is in. There may be none."""
        profile, image = self.profiles.get(int(self.categories[image])), int(self.representatives[image])
        if profile and (suspect := profile.suspect_subcluster) and image == suspect.images[0]:
            return self._with_groups(suspect)  # as the question showed it
        return self._with_groups(profile.subcluster_around(image) if profile else None)

    def sub_groups(self, category: int, count: int = 0) -> list[np.ndarray]:
        """Cut a mixed category into parts, for a person to name one by one. A ``count`` of 0 follows from its size."""
        members = np.flatnonzero(self.categories == category)
        if len(members) < 2:
            return [members]
        count = count or int(np.clip(len(self.profiles[category].images) // _GROUPS_A_PART, *_USUAL_PARTS))
        return [members[part] for part in ward_parts(self.projected[members], min(count, _MOST_PARTS))]

    def labelled_with(self, image: int) -> np.ndarray:
        """Return the image, and then the other labelled ones of its group in its category."""
        others = np.flatnonzero(self.representatives == self.representatives[image])
        is_kept = (self.supervision[others] == LABELLED) & (self.categories[others] == self.categories[image])
        return np.r_[image, others[is_kept & (others != image)]]

    def _with_groups(self, subcluster: Subcluster | None) -> np.ndarray:
        """Return its images, and the others of their groups in the same category."""
        if subcluster is None:
            return np.zeros(0, int)
        in_groups = np.isin(self._groups, self._groups[subcluster.images])
        return np.flatnonzero(in_groups & (self.categories == self.categories[subcluster.images[0]]))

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


def _smooth_bursts(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    groups = renumber_groups(groups)
    if groups.max() + 1 == len(groups):
        return rows
    return l2_normalise(_OWN_WEIGHT * rows + l2_normalise(group_means(rows, groups))[groups])


def _first_of_each_group(images: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """They come in the order of the groups."""
    _, firsts = np.unique(groups[images], return_index=True)
    return images[firsts]
