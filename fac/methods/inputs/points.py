"""The rows that are counted and clustered."""

from functools import cached_property
from math import ceil

import numpy as np

from fac.compute.engines import Engine
from fac.compute.neighbours import Neighbours
from fac.compute.vectors import l2_normalise

_MOST_NEIGHBOURS = 40  # bounds the graph's degree; the default reach wants more only in classes of over 200 rows
# A row is smoothed over so many neighbours, and over at most an eighth of a small session. Set by hand.
_SMOOTHED_OVER, _SMOOTHED_SHARE = 5, 8


class Points:
    """A counter and a clusterer are given the same object, and so share one search for neighbours.

    Parameters
    ----------
    features : (n, d), in the metric's projection
    engine : does k-means and neighbour search
    views : (1 + augmented views, n, d) of the same rows, the plain ones first; None where there are only those
    share : of the session that they were taken from, where that is a random sample of it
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
        """Each row's nearest others, after x ← l2_normalise(x + smoothing · the mean of its nearest few).

        That averages out some noise.
        """
        if smoothing not in self._neighbours:
            features = self._smoothed(smoothing) if smoothing else self.normalised
            self._neighbours[smoothing] = nearest_others(features, _MOST_NEIGHBOURS, self.engine)
        return self._neighbours[smoothing]

    def _smoothed(self, smoothing: float) -> np.ndarray:
        from scipy.sparse import csr_array

        features = self.normalised
        nearest = nearest_others(features, min(_SMOOTHED_OVER, ceil(len(self) / _SMOOTHED_SHARE)), self.engine).indices
        count, degree = nearest.shape
        weights = np.full(nearest.size, smoothing / degree, features.dtype)
        pull = csr_array((weights, nearest.ravel(), np.arange(count + 1) * degree), shape=(count, count))
        return l2_normalise(features + pull @ features)


def nearest_others(features: np.ndarray, k: int, engine: Engine) -> Neighbours:
    """The k nearest to each of (n, d) L2-normalised rows, itself left out. Too few rows give fewer columns."""
    indices, cosines = engine.nearest(features, min(k + 1, len(features)))
    # Among copies, a row need not come first in its own list, or appear in it.
    is_self = indices == np.arange(len(features))[:, None]
    others = np.argsort(is_self, axis=1, kind="stable")[:, :-1]
    return Neighbours(np.take_along_axis(indices, others, 1), np.take_along_axis(cosines, others, 1))
