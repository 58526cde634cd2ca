"""How the images lie within one category: which are typical of it, and which form a subcluster."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fac.compute.partitions import group_means
from fac.compute.vectors import leave_one_out_cosines
from fac.review.subclusters import AnchoredKMeans

# An image's supervision: whether a label or a review says that it belongs where it is.
# Of a group's images, the one with the highest value represents it.
UNJUDGED = 0
LABELLED = 1
REVIEWED = 2

# For `centre_gaps`. Both were chosen by hand.
_PRIOR_PAIRS = 3  # a set's cohesion is drawn toward the prior with the weight of this many pairs
_LEAST_COHESION = 1e-3  # bounds the divisor, since the estimate can be zero or negative


@dataclass(frozen=True)
class Subcluster:
    """Images that are more like each other than like the rest of their category."""

    images: np.ndarray  # the most typical of them first
    gap: float  # to the nearest cluster of the rest, as in `centre_gaps`


class CategoryProfile:
    """One category, with one image for each of its groups. An image is its row number in the run.

    Parameters
    ----------
    projected : (N, d) L2-normalised rows of the whole run
    images : (n,) those of this category, one for each group
    size : how many it has in all
    supervision : (N,) of the whole run
    prior_cohesion : as in `centre_gaps`

    Attributes
    ----------
    images : (n,) the most typical first; the next two are in this order
    typicality : (n,) each one's cosine to the mean of the others
    supervision : (n,)
    usual_typicality : their mean
    mean : (d,) not of length 1
    """

    def __init__(
        self, projected: np.ndarray, images: np.ndarray, size: int, supervision: np.ndarray, prior_cohesion: float
    ) -> None:
        self._projected = projected
        self.size = size
        self._prior_cohesion = prior_cohesion
        rows = projected[images]
        typicality = leave_one_out_cosines(rows, np.ones((len(images), 1), np.float32))[:, 0]
        order = np.argsort(-typicality, kind="stable")
        self.images = images[order]
        self.typicality = typicality[order]
        self.supervision = supervision[self.images]
        self.usual_typicality = float(typicality.mean())
        self.mean = rows.mean(0)

    @cached_property
    def display_order(self) -> np.ndarray:
        """Its images, the most typical first, but those that are known to belong before the others."""
        return self.images[np.argsort(self.supervision == UNJUDGED, kind="stable")]

    @property
    def is_anchored(self) -> bool:
        """Whether a label or an answer says of any one of its images that it belongs."""
        return bool((self.supervision != UNJUDGED).any())

    @cached_property
    def suspect_subcluster(self) -> Subcluster | None:
        """The subcluster that is likeliest to be of another class than the anchors, or None if no image may leave."""
        return self._furthest_subcluster(self.supervision)

    def subcluster_to_split(self) -> Subcluster | None:
        """Return the same as `suspect_subcluster`, but labelled images may leave too."""
        return self._furthest_subcluster(self._supervision_without_labels())

    def subcluster_around(self, image: int) -> Subcluster | None:
        """Return what would leave with the image, itself included, or None if the category has no other image."""
        position = self.images.tolist().index(image)
        if len(self.images) == 1:
            return None
        supervision = self._supervision_without_labels()
        supervision[position] = UNJUDGED
        kmeans = self._kmeans(supervision, fallback_anchor=1 if position == 0 else 0)
        return self._last_cluster(kmeans.cluster_from(position, keep_start=True))

    def _supervision_without_labels(self) -> np.ndarray:
        return np.where(self.supervision == LABELLED, UNJUDGED, self.supervision)

    def _kmeans(self, supervision: np.ndarray, fallback_anchor: int = 0) -> AnchoredKMeans:
        """The labelled images anchor one cluster together, and each reviewed image anchors another."""
        one_each = 1 + np.arange(len(supervision))
        anchors = np.select([supervision == LABELLED, supervision == REVIEWED], [0, one_each], -1)
        if anchors.max() < 0:
            anchors[fallback_anchor] = 0
        return AnchoredKMeans(self._projected[self.images], anchors)

    def _furthest_subcluster(self, supervision: np.ndarray) -> Subcluster | None:
        kmeans = self._kmeans(supervision)
        start = kmeans.best_start()
        if start is None:
            return None
        return self._last_cluster(kmeans.cluster_from(start, keep_start=False))

    def _last_cluster(self, clusters: np.ndarray) -> Subcluster:
        rows = self._projected[self.images]
        members = np.flatnonzero(clusters == clusters.max())
        order = np.argsort(-rows[members] @ rows[members].mean(0), kind="stable")
        gaps = centre_gaps(group_means(rows, clusters), np.bincount(clusters), self._prior_cohesion)
        return Subcluster(self.images[members[order]], float(gaps[-1, :-1].min()))


def centre_gaps(means: np.ndarray, sizes: np.ndarray, prior_cohesion: float) -> np.ndarray:
    """One minus the cosine between the true centres of sets of L2-normalised rows.

    The mean m of n rows is longer than the centre that they were drawn around, and the more so the
    smaller n is. The centre's squared length is the cohesion c, the expected cosine of two different
    rows. The cosines of the n(n - 1) ordered pairs sum to n²|m|² - n, so with a prior c₀ of weight p

        c = (n²|m|² - n + p c₀) / (n(n - 1) + p)
        gap(a, b) = 1 - m_a · m_b / √(c_a c_b)

    The gap is about 0 for two samples of one class, however small, and may be negative.

    Parameters
    ----------
    means : (k, d) the mean row of each set
    sizes : (k,) how many rows each has
    prior_cohesion : c₀, the cosine expected between two rows of a class

    Returns
    -------
    gaps : (k, k), whose diagonal has no meaning
    """
    pairs = sizes * (sizes - 1.0)
    cosine_sums = np.square(means).sum(1) * np.square(sizes) - sizes
    cohesion = (cosine_sums + _PRIOR_PAIRS * prior_cohesion) / (pairs + _PRIOR_PAIRS)
    centre_lengths = np.sqrt(np.maximum(cohesion, _LEAST_COHESION), dtype=np.float32)
    centres = means / centre_lengths[:, None]
    return 1 - centres @ centres.T
