"""Trial changes to a mixture. They are generous: what is not worth keeping is dissolved again."""

import numpy as np

from fac.compute.engines import Engine
from fac.compute.vectors import l2_normalise
from fac.methods.clustering.graph import GraphSettings, communities
from fac.methods.clustering.points import Points
from fac.methods.revision.axes import first_axes
from fac.methods.revision.mixture import Mixture
from fac.methods.whitening.prototypes import expected_cosine

# These were chosen on training rows.
_POOR_FIT = 0.65  # of the cosine that a member of the category can expect
_CLASS_SIZE = 20  # rows, that the graph is cut for; a larger class is put together again from its pieces
_FEW = 8  # but a few rows are cut for up to this many classes, of this many rows each
_FINENESS = 3  # times the resolution that would suit such classes


def misfits(mixture: Mixture) -> np.ndarray:
    """(m,) the rows that fit their category poorly, or have none."""
    expected = expected_cosine(mixture.cohesion, np.maximum(mixture.counts - 1, 1))
    return (mixture.categories < 0) | (mixture.contenders.cosines < _POOR_FIT * expected[mixture.categories])


def with_pieces(mixture: Mixture, chosen: np.ndarray, engine: Engine, random: np.random.Generator) -> Mixture:
    """The (m,) ``chosen`` rows, of whatever sessions, cut into small clusters along their neighbour graph."""
    points, settings = Points(mixture.rows.projected[chosen], engine), GraphSettings()
    expected = max(len(points) / _CLASS_SIZE, min(len(points) / _FEW, _FEW), 1)
    pieces = communities(settings.graph(points, expected), _FINENESS * settings.resolution * expected, random)
    categories = mixture.categories.copy()
    categories[chosen] = len(mixture) + pieces
    return mixture.with_categories(categories)


def with_halves(mixture: Mixture, is_halved: np.ndarray, random: np.random.Generator) -> Mixture:
    """Each of the (K,) chosen categories cut across the first principal axis of its free rows.

    The half that leaves is the one further from the category's anchor or, where it has none, the smaller.
    """
    (rows,) = np.nonzero(is_halved[mixture.categories])
    categories, total = mixture.categories[rows], len(mixture)
    means = mixture.sums / np.maximum(mixture.counts, 1)[:, None].astype(np.float32)
    offsets = mixture.rows.projected[rows] - means[categories]
    axes, along = first_axes(offsets, categories, total, random)

    anchor_counts = mixture.anchors.counts
    toward_anchor = np.vecdot(mixture.anchors.sums - anchor_counts[:, None] * means, axes)
    toward_larger = np.bincount(categories, np.sign(along), total)
    stays = np.where(anchor_counts > 0, toward_anchor, toward_larger) >= 0
    halved = mixture.categories.copy()
    halved[rows] += total * ((along >= 0) != stays[categories])
    return mixture.with_categories(halved)


def with_labels_followed(mixture: Mixture) -> Mixture:
    """A labelled class changes its free rows for those of a cluster that its labelled rows are more like.

    With few labels, the rows of another class can capture a class's mean, while its own form a cluster beside it.
    """
    anchors, free_counts = mixture.anchors, mixture.counts - mixture.anchors.counts
    (classes,) = np.nonzero(anchors.is_labelled & (free_counts >= 3))
    (clusters,) = np.nonzero((free_counts == mixture.counts) & (free_counts >= 3))
    if not len(classes) or not len(clusters):
        return mixture
    # A mean of few rows is noisy, which would lower every cosine to it.
    scales = expected_cosine(float(np.median(mixture.cohesion)), np.maximum(free_counts, 1))
    likeness = l2_normalise(anchors.sums) @ l2_normalise(mixture.sums - anchors.sums).T / scales

    to_clusters = likeness[np.ix_(classes, clusters)]
    best = to_clusters.argmax(1)
    is_mutual = to_clusters.argmax(0)[best] == np.arange(len(classes))
    swaps = is_mutual & (to_clusters.max(1) > likeness[classes, classes])
    if not swaps.any():
        return mixture
    numbers = np.arange(len(mixture))
    numbers[classes[swaps]], numbers[clusters[best[swaps]]] = clusters[best[swaps]], classes[swaps]
    return mixture.with_categories(numbers[mixture.categories])
