"""One Gaussian a category: all that is kept of a session's rows."""

from dataclasses import dataclass

import numpy as np

from fac.core.settings import Count
from fac.methods.geometry import members, unit


@dataclass(frozen=True)
class Gaussians:
    counts: np.ndarray  # (categories,)
    means: np.ndarray  # (categories, d)
    # (categories, rank, d): the covariance's leading eigenvectors, each times the root of its
    # eigenvalue, so that covariance ≈ factor.T @ factor.
    factors: np.ndarray

    def sample(self, each: int, random: np.random.Generator, *, ridge: float = 0) -> np.ndarray:
        """(categories, each, d) draws, with ``ridge`` added to the diagonal of every covariance."""
        categories, rank, _ = self.factors.shape
        draws = random.standard_normal((categories, each, rank), np.float32) @ self.factors
        draws += self.means[:, None]
        if ridge:
            draws += ridge**0.5 * random.standard_normal(draws.shape, np.float32)
        return draws


@dataclass(frozen=True, kw_only=True)
class GaussianMemory:
    """Each category's count, mean and low-rank sample covariance."""

    rank: Count = 32
    normalise: bool = True  # describe the rows scaled to length 1

    def update(self, gaussians: Gaussians | None, features: np.ndarray, categories: np.ndarray) -> Gaussians:
        rows, width = unit(features) if self.normalise else features, features.shape[1]
        known = 0 if gaussians is None else len(gaussians.counts)
        total = max(known, categories.max() + 1)
        counts, means = np.zeros(total, np.int64), np.zeros((total, width), np.float32)
        factors = np.zeros((total, min(self.rank, width), width), np.float32)
        if gaussians is not None:
            counts[:known], means[:known], factors[:known] = gaussians.counts, gaussians.means, gaussians.factors
        for category, group in members(categories).items():
            means[category], factors[category] = add_rows(
                counts[category], means[category], factors[category], rows[group]
            )
            counts[category] += len(group)
        return Gaussians(counts, means, factors)


def add_rows(count: int, mean: np.ndarray, factor: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and covariance factor of ``count`` earlier rows together with (n, d) new ones.

    The joint scatter is the two scatters plus count·n / (count + n) times the outer square of the
    step between the means. The result is exact while the factor's rank can hold it.
    """
    total, own_mean = count + len(rows), rows.mean(0, dtype=np.float64)
    step, spread = own_mean - mean, rows - own_mean
    if count:
        spread = np.vstack([spread, (count - 1) ** 0.5 * factor, (count * len(rows) / total) ** 0.5 * step])
    _, lengths, directions = np.linalg.svd(spread, full_matrices=False)
    leading = (lengths[:, None] * directions)[: len(factor)] / max(total - 1, 1) ** 0.5
    return mean + step * len(rows) / total, np.pad(leading, [(0, len(factor) - len(leading)), (0, 0)])
