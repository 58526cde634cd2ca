"""The rows that are counted and clustered."""

from functools import cached_property
from math import ceil

import numpy as np

from fac.compute.engines import Engine
from fac.compute.neighbours import Neighbours, adjacency_matrix
from fac.compute.vectors import l2_normalise
from fac.core.errors import FacError
from fac.core.text import counted

_MAX_NEIGHBOURS = 40  # bounds the graph's degree; the default reach wants more only in classes of over 200 rows
# A row is smoothed over so many neighbours, and over at most an eighth of a small session. Set by hand.
_SMOOTHING_NEIGHBOURS = 5
_MIN_ROWS_PER_NEIGHBOUR = 8


class Points:
    """The rows to count and cluster. A counter and a clusterer are given the same object, and share its neighbours.

    Parameters
    ----------
    features : (n, d), in the metric's projection
    engine : runs k-means and the neighbour search
    views : (1 + augmented views, n, d) of the same rows, the plain view first; None if there is no other
    share : the fraction of the session that the rows make up, if they are a random sample of it
    """

    def __init__(self, features: np.ndarray, engine: Engine, views: np.ndarray | None = None, share: float = 1) -> None:
        self.features = features
        self.engine = engine
        self.views = features[None] if views is None else views
        self.share = share
        self._neighbours: dict[float, Neighbours] = {}

    def __len__(self) -> int:
        return len(self.features)

    @cached_property
    def normalised(self) -> np.ndarray:
        return l2_normalise(self.features)

    def neighbours(self, smoothing: float) -> Neighbours:
        """Find each row's nearest other rows, after a smoothing step that averages out some noise.

        The step is x ← l2_normalise(x + smoothing · the mean of its few nearest neighbours).
        """
        if smoothing not in self._neighbours:
            features = self._smooth(smoothing) if smoothing else self.normalised
            self._neighbours[smoothing] = find_neighbours(features, _MAX_NEIGHBOURS, self.engine)
        return self._neighbours[smoothing]

    def _smooth(self, smoothing: float) -> np.ndarray:
        features = self.normalised
        k = min(_SMOOTHING_NEIGHBOURS, ceil(len(self) / _MIN_ROWS_PER_NEIGHBOUR))
        nearest = find_neighbours(features, k, self.engine).indices
        weights = np.full(nearest.shape, smoothing / nearest.shape[1], features.dtype)
        return l2_normalise(features + adjacency_matrix(nearest, weights) @ features)


def find_neighbours(features: np.ndarray, k: int, engine: Engine) -> Neighbours:
    """Find the k nearest other rows to each of (n, d) L2-normalised rows. With n ≤ k, there are only n - 1 columns."""
    indices, cosines = engine.nearest(features, min(k + 1, len(features)))
    # Among copies, a row need not come first in its own list, or appear in it.
    is_self = indices == np.arange(len(features))[:, None]
    others = np.argsort(is_self, axis=1, kind="stable")[:, :-1]
    return Neighbours(np.take_along_axis(indices, others, 1), np.take_along_axis(cosines, others, 1))


def check_cluster_count(k: int, images: int, noun: str = "distinct image") -> None:
    """Refuse to make more clusters than there are images."""
    if k > images:
        raise FacError(f"{k} clusters cannot be made from {counted(images, noun)}; lower --k")
