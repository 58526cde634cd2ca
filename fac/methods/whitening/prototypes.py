"""The known categories' prototypes in a projection, computed from their statistics alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fac.compute.arrays import to_numpy
from fac.compute.thin import ThinMatrix
from fac.compute.vectors import l2_normalise
from fac.methods.memory.gaussians import Gaussians
from fac.methods.whitening.projection import Projection

# A category's spread and cohesion are shrunk toward the others' with the weight of so many rows. Set by hand.
_PRIOR_ROWS = 3


@dataclass(frozen=True)
class Prototypes:
    counts: np.ndarray  # (C,)
    means: np.ndarray  # (C, d), not normalised
    radii: np.ndarray  # (C,) the root-mean-square length of a category's rows
    cohesion: np.ndarray  # (C,) the expected cosine between two of its rows

    @classmethod
    def of(cls, gaussians: Gaussians, projection: Projection) -> Self:
        """Project the Gaussians, taking a projected row to be its class's true mean μ plus noise e.

        noise  = E‖e‖²: the category's variance, times the projection's gain tr(Mᵀ S M) / tr(S) on the pooled scatter
        signal = ‖μ‖² = ‖sample mean‖² - noise / count
        radius = √(signal + noise), and cohesion = signal / (signal + noise)
        """
        counts = gaussians.counts
        means = to_numpy(projection.affine(gaussians.means))
        gain = 1.0
        if projection.matrix is not None and isinstance(gaussians.scatter, ThinMatrix):
            variances, axes = gaussians.axes
            gain = float(variances @ np.square(axes.T @ projection.matrix).sum(1) / variances.sum())
        elif projection.matrix is not None:
            mapped = to_numpy(projection.linear(projection.backend.put(np.asarray(gaussians.scatter))))
            gain = float((mapped * np.asarray(projection.matrix)).sum() / np.trace(gaussians.scatter))

        weights = counts - 1 + _PRIOR_ROWS
        noise = gain * (gaussians.spreads + _PRIOR_ROWS * gaussians.variance) / weights
        signal = np.maximum(np.square(means).sum(1) - noise / counts, 1e-3 * noise + 1e-12)
        measured = signal / (signal + noise)
        cohesion = (measured * (counts - 1) + _PRIOR_ROWS * np.median(measured)) / weights
        return cls(counts, means, np.sqrt(signal + noise).astype(np.float32), cohesion.astype(np.float32))

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def directions(self) -> np.ndarray:
        """The (C, d) means, L2-normalised."""
        return l2_normalise(self.means)

    @cached_property
    def expected_cosines(self) -> np.ndarray:
        """The (C,) cosine to each category's mean that a new member can expect."""
        return expected_cosine(self.cohesion, self.counts)


def expected_cosine(cohesion: np.ndarray | float, counts: np.ndarray | float) -> np.ndarray:
    """Compute c / √(c + (1 - c) / m): a row's cosine to the mean of m others, if any two rows have the cosine c."""
    return np.asarray(cohesion / np.sqrt(cohesion + (1 - cohesion) / counts), np.float32)
