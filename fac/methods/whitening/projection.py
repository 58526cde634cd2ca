"""A linear view of feature space, and the known categories as they look in it."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fac.compute.arrays import HOST, Array, Backend, in_parts, namespace, to_numpy
from fac.compute.vectors import l2_normalise
from fac.methods.memory.gaussians import Gaussians

# A category's cohesion is drawn toward that of the others with the weight of this many rows.
_PRIOR_ROWS = 3


@dataclass(frozen=True)
class Projection:
    centre: np.ndarray  # (d,)
    transform: np.ndarray | None = None  # (d, d)
    backend: Backend = HOST

    def shift(self, rows: np.ndarray) -> Array:
        return self.stretch(self.backend.put(rows - self.centre))

    def stretch(self, offsets: Array) -> Array:
        return offsets if self.transform is None else offsets @ self._transform

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        flat = rows.reshape(-1, rows.shape[-1])
        return in_parts(lambda part: l2_normalise(self.shift(part)), flat).reshape(rows.shape)

    @cached_property
    def _transform(self) -> Array:
        assert self.transform is not None
        return self.backend.put(self.transform)


def whitening(gaussians: Gaussians, shrinkage: float, power: float) -> np.ndarray | None:
    """(W / w + λ)^-power up to a rotation, for the pooled within-category covariance W of mean eigenvalue w.

    λ is ``shrinkage``, raised where W rests on few rows. None where the categories have no spread.
    """
    covariance = gaussians.covariance
    if not (usual := float(covariance.diagonal().mean())) > 1e-12:
        return None
    floor = shrinkage * (1 + len(covariance) / max(gaussians.degrees_of_freedom, 1))
    if power in (0.5, 1):  # a Cholesky factor takes a fifth of the time of eigenvectors
        shrunk = gaussians.backend.put(covariance / usual + floor * np.eye(len(covariance), dtype=np.float32))
        with suppress(namespace(shrunk).linalg.LinAlgError):  # rounding may leave it without one
            root = _inverse_root(shrunk)
            return to_numpy(root.T if power == 0.5 else root.T @ root)
    variances, directions = gaussians.axes
    return (directions * (variances / usual + floor) ** -power).astype(np.float32)


def _inverse_root(matrix: Array) -> Array:
    """The inverse of its Cholesky factor, by halves.

    NumPy would work in float64 and has no triangular solver, and SciPy would start a second pool of threads.
    """
    xp, half = namespace(matrix), len(matrix) // 2
    if half < 32:
        return xp.linalg.inv(xp.linalg.cholesky(matrix))
    inverse = xp.zeros_like(matrix)
    inverse[:half, :half] = top = _inverse_root(matrix[:half, :half])
    below = matrix[half:, :half] @ top.T
    inverse[half:, half:] = bottom = _inverse_root(matrix[half:, half:] - below @ below.T)
    inverse[half:, :half] = -bottom @ below @ top
    return inverse


@dataclass(frozen=True)
class Prototypes:
    """The categories in a view."""

    counts: np.ndarray
    means: np.ndarray  # (categories, d), not of length 1
    radii: np.ndarray  # the root-mean-square length of each one's rows
    cohesion: np.ndarray  # the expected cosine between two of its rows

    @classmethod
    def of(cls, gaussians: Gaussians, view: Projection) -> Self:
        counts, means = gaussians.counts, to_numpy(view.shift(gaussians.means))
        gain = 1.0
        if view.transform is not None:
            stretched = to_numpy(view.stretch(view.backend.put(gaussians.scatter)))
            gain = float((stretched * view.transform).sum() / np.trace(gaussians.scatter))
        noise = gain * (gaussians.spreads + _PRIOR_ROWS * gaussians.variance) / (counts - 1 + _PRIOR_ROWS)
        signal = np.maximum(np.square(means).sum(1) - noise / counts, 1e-3 * noise + 1e-12)
        own = signal / (signal + noise)
        cohesion = (own * (counts - 1) + _PRIOR_ROWS * np.median(own)) / (counts - 1 + _PRIOR_ROWS)
        return cls(counts, means, np.sqrt(signal + noise).astype(np.float32), cohesion.astype(np.float32))

    @cached_property
    def directions(self) -> np.ndarray:
        return l2_normalise(self.means)

    @cached_property
    def typical(self) -> np.ndarray:
        """The cosine to each category's mean that a fresh member can expect."""
        return typical_cosine(self.cohesion, self.counts)


def typical_cosine(cohesion: np.ndarray | float, counts: np.ndarray | float) -> np.ndarray:
    """Between a row and the mean of ``counts`` others, where any two rows have the cosine ``cohesion``."""
    return np.asarray(cohesion / np.sqrt(cohesion + (1 - cohesion) / counts), np.float32)
