"""VB-CGCD's Gaussians (Dai and Chauhan, 2025): a fit that starts from a broad prior, and is stopped early.

Natural-gradient steps of variational inference take a covariance from the prior σ² I straight toward its rows' S:

    Σ(t) = (1 - t) σ² I + t S

so stopping early is choosing the ``progress`` t, and needs no steps. σ² is the mean variance of a column.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fac.methods.memory.gaussians import Gaussians

_STOPS = 1 - np.geomspace(1, 1e-3, 200)  # the values of t at which the determinants are compared
_PRIOR_ROWS = 3  # for each column; chosen on training rows of CIFAR-100, with 60 and with 400 of a class


def choose_progress(gaussians: Gaussians, given: float | None) -> float:
    """Return the ``given`` t, or else n / (n + 3 d) for the median category's n rows: more rows outweigh the prior."""
    if given is not None:
        return given
    rows = float(np.median(gaussians.counts))
    return rows / (rows + _PRIOR_ROWS * gaussians.means.shape[1])


def prior_variance(gaussians: Gaussians) -> float:
    """Compute σ² from all the rows that the statistics hold."""
    between = gaussians.counts @ np.square(gaussians.means - gaussians.centre).sum(1)
    return max(float(gaussians.spreads.sum() + between) / gaussians.counts.sum() / gaussians.means.shape[1], 1e-12)


@dataclass(frozen=True)
class StoppedGaussians:
    """Gaussians with the covariances Σ(t). Each ``progress`` below is the categories' (C,) t, or one t for all."""

    gaussians: Gaussians
    prior: float  # σ²

    def log_determinants(self, progress: np.ndarray | float) -> np.ndarray:
        """Compute the (C,) log det Σ(t)."""
        floors, gains = self._spectrum(progress)
        return self.gaussians.means.shape[1] * np.log(floors) + np.log1p(gains / floors[:, None]).sum(1)

    def match_progress(self, log_determinant: float, categories: slice = slice(None)) -> float:
        """Find the first t at which these categories' mean log-determinant falls to the given one, or else the last."""
        reached = (t for t in _STOPS if self.log_determinants(t)[categories].mean() <= log_determinant)
        return float(next(reached, _STOPS[-1]))

    def log_densities(self, features: np.ndarray, progress: np.ndarray | float) -> np.ndarray:
        """Compute -(‖x - mean‖² under Σ⁻¹ + log det Σ) / 2 for (n, d) features: (n, C) log-densities, less a constant.

        With Σ = floor · I + t FᵀF, whose factor F has orthogonal rows f, and u = x - mean, that squared
        distance is (‖u‖² - Σ t (u·f)² / (floor + t ‖f‖²)) / floor.
        """
        floors, gains = self._spectrum(progress)
        weights = (np.reshape(progress, (-1, 1)) / (floors[:, None] + gains)).astype(np.float32)
        distances = np.empty((len(features), len(floors)))
        for category, (mean, factor) in enumerate(zip(self.gaussians.means, self.gaussians.factors, strict=True)):
            offsets = features - mean
            rank = self.gaussians.counts[category] - 1
            along = np.square(offsets @ factor[:rank].T) @ weights[category, :rank]
            distances[:, category] = np.vecdot(offsets, offsets) - along
        return (-(distances / floors + self.log_determinants(progress)) / 2).astype(np.float32)

    def _spectrum(self, progress: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """Return the (C,) eigenvalue of Σ in most directions, and the (C, rank) gains on it along the factor."""
        eigenvalues, residuals = self._sample_spectrum
        return (1 - progress) * self.prior + progress * residuals, np.reshape(progress, (-1, 1)) * eigenvalues

    @cached_property
    def _sample_spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        factors = self.gaussians.factors
        return np.vecdot(factors, factors).astype(np.float64), self.gaussians.residuals
