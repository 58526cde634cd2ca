"""Adding rows to the categories' Gaussians, taking rows out, and merging categories.

All three rest on one identity. Sets of n and m rows, whose means differ by δ, together have the scatter

    S = Sₙ + Sₘ + n m / (n + m) · δᵀδ

Each term has the form AᵀA for a few rows A. So S has that form too, for those rows stacked, and its
leading eigenvectors can be found without a d x d matrix for each category.
"""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from fac.compute.arrays import NUMPY, Array, Backend, namespace, to_numpy
from fac.compute.blocks import blocks
from fac.compute.partitions import rows_by_group
from fac.compute.thin import Matrix, compute_scatter
from fac.compute.threads import parallel_map
from fac.compute.vectors import l2_normalise
from fac.core.settings import Count
from fac.methods.memory.gaussians import Gaussians

# These bound the size of one job.
_ROWS_AT_ONCE = 8192
_CATEGORIES_AT_ONCE = 64


@dataclass(frozen=True, kw_only=True)
class GaussianMemory:
    """Keep each category's count, mean and low-rank sample covariance."""

    rank: Count = 32  # how many principal directions are kept of each covariance
    normalise: bool = True  # whether the features are L2-normalised first

    def prepare(self, features: np.ndarray) -> np.ndarray:
        return l2_normalise(features) if self.normalise else features

    def update(
        self, gaussians: Gaussians | None, features: np.ndarray, categories: np.ndarray, backend: Backend = NUMPY
    ) -> Gaussians:
        grown = self._copy_and_extend(gaussians or Gaussians.empty(features.shape[1]), categories.max() + 1, backend)
        on_backend = backend.put(features)
        xp = namespace(on_backend)
        rows_of = rows_by_group(categories)

        def add_categories(chosen: np.ndarray) -> Matrix:
            """Add the rows of these categories, and return what the (d, d) pooled scatter gains."""
            gains = [_add_rows(grown, category, on_backend[rows_of[category]]) for category in chosen.tolist()]
            return compute_scatter(xp.concat(gains))

        job_count = max(len(features) // _ROWS_AT_ONCE + 1, 2)
        jobs = np.array_split(list(rows_of), min(job_count, len(rows_of)))
        scatter = grown.scatter
        for pair in blocks(len(jobs), 2):
            scatter = scatter + reduce(add, parallel_map(add_categories, jobs[pair]))
        return Gaussians(grown.counts, grown.means, grown.factors, grown.spreads, scatter, backend)

    def remove(self, gaussians: Gaussians, features: np.ndarray, categories: np.ndarray) -> Gaussians:
        """Take rows out. This is exact, except that what remains of a covariance stays in the span of its factor."""
        counts, means = gaussians.counts.copy(), gaussians.means.copy()
        spreads, factors = gaussians.spreads.copy(), gaussians.factors.copy()
        losses = []
        for category, rows in rows_by_group(categories).items():
            before = counts[category]
            after = max(before - len(rows), 0)
            removed_mean = features[rows].mean(0, dtype=np.float64)
            counts[category] = after
            means[category] = (before * means[category] - len(rows) * removed_mean) / after if after else 0

            shift = removed_mean - means[category]
            lost = np.vstack([features[rows] - removed_mean, (after * len(rows) / before) ** 0.5 * shift])
            if after > 1:
                spreads[category] = max(spreads[category] - np.square(lost).sum(), 0)
                factors[category] = _downdate((before - 1) ** 0.5 * factors[category], lost) / (after - 1) ** 0.5
            else:
                spreads[category] = factors[category] = 0
            losses.append(lost.astype(np.float32))
        stacked = np.concatenate(losses)
        return Gaussians(
            counts, means, factors, spreads, gaussians.scatter - compute_scatter(stacked), gaussians.backend
        )

    def combine(self, gaussians: Gaussians, into: np.ndarray, total: int) -> Gaussians:
        counts = np.bincount(into, gaussians.counts, total).astype(np.int64)
        spreads = np.bincount(into, gaussians.spreads, total)
        means = np.zeros((total, *gaussians.means.shape[1:]), np.float32)
        factors = np.zeros((total, *gaussians.factors.shape[1:]), np.float32)
        scatter = gaussians.scatter
        for category, sources in rows_by_group(into).items():
            sources = sources[gaussians.counts[sources] > 0]
            if len(sources) == 1:
                means[category] = gaussians.means[sources[0]]
                factors[category] = gaussians.factors[sources[0]]
            elif len(sources):
                sizes = gaussians.counts[sources]
                means[category] = np.average(gaussians.means[sources], 0, sizes)
                between = np.sqrt(sizes)[:, None] * (gaussians.means[sources] - means[category])
                within = np.sqrt(sizes - 1)[:, None, None] * gaussians.factors[sources]
                factor = _factorise(np.vstack([between, *within]), factors.shape[1])
                factors[category] = factor / (sizes.sum() - 1) ** 0.5
                spreads[category] += np.square(between).sum()
                scatter = scatter + compute_scatter(between)
        return Gaussians(counts, means, factors, spreads, scatter, gaussians.backend)

    def _copy_and_extend(self, gaussians: Gaussians, categories: int, backend: Backend) -> Gaussians:
        """Make a copy to write into, with empty categories added to make up that number."""
        known, width = gaussians.means.shape
        total = max(known, categories)
        grown = Gaussians(
            counts=np.zeros(total, np.int64),
            means=np.zeros((total, width), np.float32),
            factors=np.zeros((total, min(self.rank, width), width), np.float32),
            spreads=np.zeros(total),
            scatter=gaussians.scatter,
            backend=backend,
        )
        grown.counts[:known] = gaussians.counts
        grown.means[:known] = gaussians.means
        grown.spreads[:known] = gaussians.spreads
        parallel_map(
            lambda block: np.copyto(grown.factors[:known][block], gaussians.factors[block]),
            blocks(known, _CATEGORIES_AT_ONCE),
        )
        return grown


def _add_rows(gaussians: Gaussians, category: int, features: Array) -> Array:
    """Add (m, d) rows to one category, in place. Return (m + 1, d) rows A, such that its scatter gains AᵀA."""
    xp, put = namespace(features), gaussians.backend.put
    features = xp.asarray(features, dtype=xp.float64)
    before, added = int(gaussians.counts[category]), len(features)
    after = before + added
    added_mean = features.mean(0)
    shift = added_mean - put(gaussians.means[category])
    gained = xp.concat([features - added_mean, (before * added / after) ** 0.5 * shift[None]])
    stacked = xp.concat([gained, (before - 1) ** 0.5 * put(gaussians.factors[category])]) if before else gained

    rank = gaussians.factors.shape[1]
    gaussians.factors[category] = _factorise(stacked, rank) / max(after - 1, 1) ** 0.5
    gaussians.means[category] += to_numpy(shift) * added / after
    gaussians.spreads[category] += float(xp.linalg.vecdot(gained, gained).sum())
    gaussians.counts[category] = after
    return xp.asarray(gained, dtype=xp.float32)


def _factorise(rows: Array, rank: int) -> np.ndarray:
    """Find the (rank, d) F for which FᵀF is the best approximation of that rank to rowsᵀ rows.

    F holds the leading right singular vectors, each times its singular value. They come from the smaller Gram matrix.
    """
    eigh = namespace(rows).linalg.eigh
    if len(rows) <= rows.shape[1]:
        _, left_vectors = eigh(rows @ rows.T)
        ascending = left_vectors[:, -rank:].T @ rows
    else:
        eigenvalues, right_vectors = eigh(rows.T @ rows)
        ascending = (right_vectors * eigenvalues.clip(0) ** 0.5).T[-rank:]
    factor = np.zeros((rank, rows.shape[1]))
    factor[: len(ascending)] = to_numpy(ascending)[::-1]
    return factor


def _downdate(factor: np.ndarray, lost: np.ndarray) -> np.ndarray:
    """Factorise factorᵀ factor - lostᵀ lost, within the span of ``factor``."""
    _, singular_values, basis = np.linalg.svd(factor, full_matrices=False)
    along = lost @ basis.T
    eigenvalues, rotation = np.linalg.eigh(np.diag(np.square(singular_values)) - along.T @ along)
    return (rotation * np.maximum(eigenvalues, 0) ** 0.5).T[::-1] @ basis
