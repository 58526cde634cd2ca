"""From images to the model's rows. A burst counts once, and so do copies, whichever batches they came in."""

from dataclasses import dataclass

import numpy as np

from fac.compute.engines import Engine
from fac.compute.partitions import group_means, group_sums, renumber_groups
from fac.compute.vectors import l2_normalise
from fac.methods.mixture.observations import Observations, contexts_of
from fac.methods.protocols import Grouper


@dataclass(frozen=True, kw_only=True)
class ImageTable:
    """n images. All but the features are (n,)."""

    features: np.ndarray  # (n, d) L2-normalised
    labels: np.ndarray  # from 0 to L - 1 where it is labelled, and otherwise -1
    groups: np.ndarray  # equal for the images of one of the user's bursts
    batches: np.ndarray
    sites: np.ndarray  # anything that is equal for one site
    times: np.ndarray  # in seconds, or NaN
    previous: np.ndarray  # the category that each had last time, or -1
    p_animal: np.ndarray | None = None  # the probability that a fixed camera's frame shows an animal, or NaN
    empty: int | None = None  # the label of the frames that do not

    @property
    def at_cameras(self) -> np.ndarray:
        """(n,) whether each is a fixed camera's frame whose `p_animal` is known."""
        return np.zeros(len(self.labels), bool) if self.p_animal is None else ~np.isnan(self.p_animal)


def observe(
    images: ImageTable, grouper: Grouper, engine: Engine, variance: float | None = None
) -> tuple[Observations, np.ndarray]:
    """The rows, and the (n,) row of each image. ``variance`` is that within a class, where there are no labels.

    A burst is averaged before it is compared, or its empty frames would tie it to every other burst of its camera.
    """
    at_cameras = images.at_cameras
    is_empty = at_cameras & (images.labels == images.empty)  # which says nothing of the rest of its burst
    named = _by_label(renumber_groups(2 * images.groups + is_empty), images.labels)
    means = group_means(images.features, named) if named.max() + 1 < len(named) else images.features
    labels = _largest(images.labels, named)
    copies = grouper.group(means, [""] * len(means), _variance_within(means, labels) or variance, engine)
    row_of_image = _by_label(copies, labels)[named]

    firsts = np.unique(row_of_image, return_index=True)[1]
    previous = _largest(images.previous, row_of_image)
    observed = Observations(
        features=l2_normalise(group_means(images.features, row_of_image)) if len(firsts) < len(named) else means,
        labels=_largest(images.labels, row_of_image),
        frames=np.bincount(row_of_image),
        contexts=contexts_of(images.batches[firsts], images.sites[firsts], images.times[firsts]),
        previous=renumber_groups(np.r_[-1, previous])[1:] - 1,
        at_cameras=at_cameras[firsts] if at_cameras.any() else None,
    )
    return observed, row_of_image


def _by_label(groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The groups, numbered by their first members. One with several labels is divided by them."""
    highest = _largest(labels, groups)
    lowest = -_largest(-np.where(labels < 0, highest[groups], labels), groups)
    parts = np.where((lowest < highest)[groups], labels + 1, 0)
    _, firsts, numbers = np.unique(groups * (labels.max() + 2) + parts, return_index=True, return_inverse=True)
    return renumber_groups(firsts)[numbers]


def _largest(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    largest = np.full(groups.max() + 1, values.min())
    np.maximum.at(largest, groups, values)
    return largest


def _variance_within(features: np.ndarray, labels: np.ndarray) -> float:
    """The usual squared distance of a labelled row from its class's mean, or 0 if no class has two."""
    sizes = np.bincount(labels + 1)[1:]
    sums = group_sums(features, labels, len(sizes))
    total = np.vecdot(features, features)[labels >= 0].sum(dtype=np.float64)
    spread = total - (np.vecdot(sums, sums) / sizes).sum()
    return max(float(spread), 0) / max(int((sizes - 1).sum()), 1) if (sizes > 1).any() else 0
