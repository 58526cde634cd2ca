"""One Gaussian for each category. It is all that the papers' methods keep of a session's rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fac.compute.arrays import NUMPY, Backend
from fac.compute.thin import Matrix, ThinMatrix, compute_scatter

STATISTICS = ("counts", "means", "factors", "spreads", "scatter")  # the fields that are stored


@dataclass(frozen=True)
class Gaussians:
    counts: np.ndarray  # (C,)
    means: np.ndarray  # (C, d)
    # (C, rank, d): the covariance's leading eigenvectors, each times the root of its eigenvalue,
    # so that covariance ≈ factor.T @ factor.
    factors: np.ndarray
    spreads: np.ndarray  # (C,) Σ ‖x - mean‖² over a category's rows
    scatter: Matrix  # (d, d) Σ (x - mean)ᵀ (x - mean) over all rows, each with its own category's mean
    backend: Backend = NUMPY  # where arithmetic on them runs; the arrays themselves stay in NumPy

    @classmethod
    def empty(cls, width: int, backend: Backend = NUMPY) -> Self:
        means, factors = np.zeros((0, width), np.float32), np.zeros((0, 1, width), np.float32)
        return cls(np.zeros(0, np.int64), means, factors, np.zeros(0), compute_scatter(means), backend)

    @property
    def degrees_of_freedom(self) -> int:
        """The degrees of freedom of `scatter`: the number of rows, less one for each category."""
        return int(self.counts.sum()) - len(self.counts)

    @property
    def covariance(self) -> Matrix:
        """The (d, d) pooled within-category covariance."""
        return self.scatter / max(self.degrees_of_freedom, 1)

    @property
    def variance(self) -> float:
        """The mean squared distance of a row from its category's mean, which is the trace of `covariance`."""
        return self.spreads.sum() / max(self.degrees_of_freedom, 1)

    @property
    def centre(self) -> np.ndarray:
        """The (d,) mean of all rows."""
        return np.average(self.means, 0, self.counts).astype(np.float32)

    @property
    def residuals(self) -> np.ndarray:
        """The (C,) variance that `factors` leave out, spread evenly over the columns."""
        total = self.spreads / np.maximum(self.counts - 1, 1)
        kept = np.einsum("crd,crd->c", self.factors, self.factors)
        return np.maximum(total - kept, 0) / self.means.shape[1]

    @property
    def variances(self) -> np.ndarray:
        """The (C, d) diagonals of the categories' covariances."""
        return np.einsum("crd,crd->cd", self.factors, self.factors) + self.residuals[:, None]

    @cached_property
    def axes(self) -> tuple[np.ndarray, np.ndarray]:
        """The (d,) eigenvalues of `covariance`, and its eigenvectors as the columns of a (d, d) matrix.

        A thin covariance has only the eigenvectors that the rows span.
        """
        covariance = self.covariance
        if isinstance(covariance, ThinMatrix):
            return np.maximum(covariance.values, 0), covariance.axes
        variances, directions = np.linalg.eigh(covariance)
        return np.maximum(variances, 0), directions

    @cached_property
    def cache(self) -> dict[str, object]:
        """A place where a part may keep, under its own name, what it has derived from these statistics."""
        return {}

    def sample(self, each: int, random: np.random.Generator, *, ridge: float = 0) -> np.ndarray:
        """Draw (C, each, d) samples from N(mean, factorᵀ factor + ridge · I)."""
        categories, rank, _ = self.factors.shape
        draws = random.standard_normal((categories, each, rank), np.float32) @ self.factors
        draws += self.means[:, None]
        if ridge:
            draws += ridge**0.5 * random.standard_normal(draws.shape, np.float32)
        return draws
