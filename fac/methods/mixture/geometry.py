"""Cosines between categories, corrected for their sizes, and the labelled classes as a reference for them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from fac.methods.mixture.mixture import cohesions

_MOST_COSINE = 1.2  # an estimate between two small clusters of one class can pass 1


@dataclass(frozen=True)
class Geometry:
    """Of K categories, from the (K, r) sums of their L2-normalised rows."""

    sums: np.ndarray
    sizes: np.ndarray

    @cached_property
    def cohesions(self) -> np.ndarray:
        return cohesions(self.sums, self.sizes)

    @cached_property
    def cosines(self) -> np.ndarray:
        """(K, K) estimates of those between the true means, with -1 on the diagonal."""
        cosines = np.minimum(self._directions @ self._directions.T, _MOST_COSINE)
        np.fill_diagonal(cosines, -1)
        return cosines

    def between(self, these: np.ndarray, those: np.ndarray) -> np.ndarray:
        """As `cosines`, for some pairs alone."""
        return np.minimum(np.vecdot(self._directions[these], self._directions[those]), _MOST_COSINE)

    def scales(self) -> tuple[float, float]:
        """The usual cohesion, and the usual cosine to the nearest other category. Zeros without two categories."""
        if len(self.sizes) < 2:
            return 0, 0
        return float(np.median(self.cohesions)), float(np.median(self.cosines.max(1)))

    @cached_property
    def _directions(self) -> np.ndarray:
        """A true mean's length is the root of the cohesion. The mean of a few rows is longer."""
        return self.sums / (self.sizes * np.sqrt(self.cohesions))[:, None]


class Reference(NamedTuple):
    """What is usual among the labelled classes. "Raw" is before centring and whitening."""

    exists: bool  # whether there are two
    size: float
    size_spread: float  # the deviation of the logarithms of their sizes
    cohesion: float
    nearest: float
    raw_cohesion: float
    raw_nearest: float

    @classmethod
    def of(cls, whitened: Geometry, raw: Geometry) -> Self:
        sizes = raw.sizes
        size, spread = (float(np.median(sizes)), float(np.log(sizes).std())) if len(sizes) else (1, 1)
        return cls(len(sizes) > 1, size, spread, *whitened.scales(), *raw.scales())


def log_gap(cosines: np.ndarray | float) -> np.ndarray:
    """log(1 - cos), in which features that are all alike compare with others."""
    return np.log(np.maximum(1 - cosines, 0) + 0.002)
