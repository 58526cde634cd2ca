"""A linear view of feature space, and the known categories as they look in it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fac.methods.gaussians import Gaussians
from fac.methods.geometry import unit

# A category's cohesion is drawn toward that of the others with the weight of this many rows.
_PRIOR_ROWS = 3


@dataclass(frozen=True)
class View:
    centre: np.ndarray  # (d,)
    transform: np.ndarray | None = None  # (d, d)

    def shift(self, rows: np.ndarray) -> np.ndarray:
        return self.stretch(rows - self.centre)

    def stretch(self, offsets: np.ndarray) -> np.ndarray:
        return offsets if self.transform is None else offsets @ self.transform

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return unit(self.shift(rows))


def whitening(gaussians: Gaussians, shrinkage: float, power: float) -> np.ndarray | None:
    """(W / w + λ)^-power, for the pooled within-category covariance W of mean eigenvalue w.

    λ is ``shrinkage``, raised where W rests on few rows. None where the categories have no spread.
    """
    variances, directions = gaussians.axes
    if not variances.mean() > 1e-12:
        return None
    floor = shrinkage * (1 + len(variances) / gaussians.freedom)
    return (directions * (variances / variances.mean() + floor) ** -power).astype(np.float32)


@dataclass(frozen=True)
class Known:
    """The categories in a view."""

    counts: np.ndarray
    means: np.ndarray  # (categories, d), not of length 1
    radii: np.ndarray  # the root-mean-square length of each one's rows
    cohesion: np.ndarray  # the expected cosine between two of its rows

    @classmethod
    def of(cls, gaussians: Gaussians, view: View) -> Self:
        counts, means = gaussians.counts, view.shift(gaussians.means)
        gain = 1.0
        if view.transform is not None:
            gain = float(((gaussians.scatter @ view.transform) * view.transform).sum() / np.trace(gaussians.scatter))
        noise = gain * (gaussians.spreads + _PRIOR_ROWS * gaussians.variance) / (counts - 1 + _PRIOR_ROWS)
        signal = np.maximum(np.square(means).sum(1) - noise / counts, 1e-3 * noise + 1e-12)
        own = signal / (signal + noise)
        cohesion = (own * (counts - 1) + _PRIOR_ROWS * np.median(own)) / (counts - 1 + _PRIOR_ROWS)
        return cls(counts, means, np.sqrt(signal + noise).astype(np.float32), cohesion.astype(np.float32))

    @cached_property
    def directions(self) -> np.ndarray:
        return unit(self.means)

    @cached_property
    def typical(self) -> np.ndarray:
        """The cosine to each category's mean that a fresh member can expect."""
        return typical_cosine(self.cohesion, self.counts)


def typical_cosine(cohesion: np.ndarray | float, counts: np.ndarray | float) -> np.ndarray:
    """Between a row and the mean of ``counts`` others, where any two rows have the cosine ``cohesion``."""
    return np.asarray(cohesion / np.sqrt(cohesion + (1 - cohesion) / counts), np.float32)
