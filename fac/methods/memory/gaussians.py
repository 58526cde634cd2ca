"""One Gaussian a category: all that is kept of a session's rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fac.compute.arrays import HOST, Array, Backend, namespace, slices, to_numpy
from fac.compute.partitions import rows_by_group
from fac.compute.threads import side_by_side
from fac.compute.vectors import l2_normalise
from fac.core.settings import Count

STATISTICS = ("counts", "means", "factors", "spreads", "scatter")
_OFFSETS_AT_ONCE = 8192


@dataclass(frozen=True)
class Gaussians:
    counts: np.ndarray  # (categories,)
    means: np.ndarray  # (categories, d)
    # (categories, rank, d): the covariance's leading eigenvectors, each times the root of its
    # eigenvalue, so that covariance ≈ factor.T @ factor.
    factors: np.ndarray
    spreads: np.ndarray  # (categories,) the summed squared distance of the rows from their mean
    scatter: np.ndarray  # (d, d) the summed outer squares of all rows' offsets from their own category's mean
    backend: Backend = HOST  # where work on them is done; they themselves are NumPy's

    @property
    def degrees_of_freedom(self) -> int:
        """The degrees of freedom of `scatter`."""
        return int(self.counts.sum()) - len(self.counts)

    @property
    def covariance(self) -> np.ndarray:
        """(d, d) pooled within the categories."""
        return self.scatter / max(self.degrees_of_freedom, 1)

    @property
    def variance(self) -> float:
        """The usual squared distance of a row from its category's mean."""
        return self.spreads.sum() / max(self.degrees_of_freedom, 1)

    @property
    def centre(self) -> np.ndarray:
        return np.average(self.means, 0, self.counts).astype(np.float32)

    @property
    def residuals(self) -> np.ndarray:
        """(categories,) the variance that `factors` leave out, spread evenly over the columns."""
        total = self.spreads / np.maximum(self.counts - 1, 1)
        return np.maximum(total - np.einsum("crd,crd->c", self.factors, self.factors), 0) / self.means.shape[1]

    @property
    def variances(self) -> np.ndarray:
        """(categories, d) the diagonal of each covariance."""
        return np.einsum("crd,crd->cd", self.factors, self.factors) + self.residuals[:, None]

    @cached_property
    def axes(self) -> tuple[np.ndarray, np.ndarray]:
        """The eigenvalues and eigenvectors of the pooled within-category covariance."""
        variances, directions = np.linalg.eigh(self.covariance)
        return np.maximum(variances, 0), directions

    @cached_property
    def derived(self) -> dict[str, Any]:
        """For a part to keep what it works out from these statistics, and needs again."""
        return {}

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

    def prepare(self, features: np.ndarray) -> np.ndarray:
        return l2_normalise(features) if self.normalise else features

    def update(
        self, gaussians: Gaussians | None, rows: np.ndarray, categories: np.ndarray, backend: Backend = HOST
    ) -> Gaussians:
        """Sets of n and m rows scatter as each does, plus n·m / (n + m) times the squared step between their means."""
        known, width = 0 if gaussians is None else len(gaussians.counts), rows.shape[1]
        total = max(known, categories.max() + 1)
        counts, spreads = np.zeros(total, np.int64), np.zeros(total)
        means = np.zeros((total, width), np.float32)
        factors = np.zeros((total, min(self.rank, width), width), np.float32)
        if gaussians is not None:
            counts[:known], spreads[:known], means[:known] = gaussians.counts, gaussians.spreads, gaussians.means
            side_by_side(lambda own: np.copyto(factors[:known][own], gaussians.factors[own]), slices(known, 64))
        there, groups = backend.put(rows), rows_by_group(categories)
        xp = namespace(there)

        def learn(category: int) -> Array:
            """Returns offsets whose outer squares the pooled scatter gains."""
            before, size = int(counts[category]), len(groups[category])
            own, after = xp.asarray(there[groups[category]], dtype=xp.float64), before + size
            step = (own_mean := own.mean(0)) - backend.put(means[category])
            added = xp.vstack([own - own_mean, (before * size / after) ** 0.5 * step])
            together = xp.vstack([added, (before - 1) ** 0.5 * backend.put(factors[category])]) if before else added
            factors[category] = _leading(together, factors.shape[1]) / max(after - 1, 1) ** 0.5
            means[category] += to_numpy(step) * size / after
            spreads[category] += float(xp.linalg.vecdot(added, added).sum())
            counts[category] = after
            return xp.asarray(added, dtype=xp.float32)

        def scatter_of(chosen: np.ndarray) -> np.ndarray:
            offsets = xp.vstack([learn(category) for category in chosen.tolist()])
            return to_numpy(offsets.T @ offsets)

        batches = np.array_split(list(groups), min(max(len(rows) // _OFFSETS_AT_ONCE + 1, 2), len(groups)))
        scatter = np.zeros((width, width), np.float32) if gaussians is None else gaussians.scatter
        for pair in slices(len(batches), 2):
            scatter = scatter + sum(side_by_side(scatter_of, batches[pair]))
        return Gaussians(counts, means, factors, spreads, scatter, backend)

    def remove(self, gaussians: Gaussians, rows: np.ndarray, categories: np.ndarray) -> Gaussians:
        """Exact, except that what remains of a covariance is kept along its old eigenvectors."""
        counts, means, spreads = gaussians.counts.copy(), gaussians.means.copy(), gaussians.spreads.copy()
        factors, offsets = gaussians.factors.copy(), []
        for category, group in rows_by_group(categories).items():
            before, own_mean = counts[category], rows[group].mean(0, dtype=np.float64)
            counts[category] = after = max(before - len(group), 0)
            means[category] = (before * means[category] - len(group) * own_mean) / after if after else 0
            step = own_mean - means[category]
            taken = np.vstack([rows[group] - own_mean, (after * len(group) / before) ** 0.5 * step])
            spreads[category] = max(spreads[category] - np.square(taken).sum(), 0) * (after > 1)
            factors[category] = (
                _less((before - 1) ** 0.5 * factors[category], taken) / (after - 1) ** 0.5 if after > 1 else 0
            )
            offsets.append(taken.astype(np.float32))
        stacked = np.concatenate(offsets)
        return Gaussians(counts, means, factors, spreads, gaussians.scatter - stacked.T @ stacked, gaussians.backend)

    def combine(self, gaussians: Gaussians, into: np.ndarray, total: int) -> Gaussians:
        counts, spreads = np.bincount(into, gaussians.counts, total), np.bincount(into, gaussians.spreads, total)
        means, factors = (np.zeros((total, *old.shape[1:]), np.float32) for old in (gaussians.means, gaussians.factors))
        scatter = gaussians.scatter
        for category, group in rows_by_group(into).items():
            sizes = gaussians.counts[group := group[gaussians.counts[group] > 0]]
            if len(group) == 1:
                means[category], factors[category] = gaussians.means[group[0]], gaussians.factors[group[0]]
            elif len(group):
                means[category] = np.average(gaussians.means[group], 0, sizes)
                steps = np.sqrt(sizes)[:, None] * (gaussians.means[group] - means[category])
                together = np.vstack([steps, *(np.sqrt(sizes - 1)[:, None, None] * gaussians.factors[group])])
                factors[category] = _leading(together, factors.shape[1]) / (sizes.sum() - 1) ** 0.5
                spreads[category] += np.square(steps).sum()
                scatter = scatter + (steps.T @ steps).astype(np.float32)
        return Gaussians(counts.astype(np.int64), means, factors, spreads, scatter, gaussians.backend)


def _less(kept: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """A factor of keptᵀkept - takenᵀtaken, within the span of ``kept``."""
    _, lengths, axes = np.linalg.svd(kept, full_matrices=False)
    along = taken @ axes.T
    squares, turns = np.linalg.eigh(np.diag(np.square(lengths)) - along.T @ along)
    return (turns * np.maximum(squares, 0) ** 0.5).T[::-1] @ axes


def _leading(rows: Array, rank: int) -> np.ndarray:
    """(rank, d): the leading right singular vectors, each times its singular value."""
    eigh, found = namespace(rows).linalg.eigh, np.zeros((rank, rows.shape[1]))
    if len(rows) <= rows.shape[1]:
        leading = eigh(rows @ rows.T)[1][:, -rank:].T @ rows
    else:
        squares, directions = eigh(rows.T @ rows)
        leading = (directions * squares.clip(0) ** 0.5).T[-rank:]
    found[: len(leading)] = to_numpy(leading)[::-1]
    return found
