"""An affine map of the feature space, and the matrix that whitens it."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fac.compute.arrays import NUMPY, Array, Backend, namespace, to_numpy
from fac.compute.blocks import map_rows
from fac.compute.thin import Matrix, ThinMatrix
from fac.compute.vectors import l2_normalise
from fac.methods.memory.gaussians import Gaussians

_MIN_BLOCK = 32  # columns; a matrix whose halves would be smaller is inverted directly


@dataclass(frozen=True)
class Projection:
    """The map x ↦ l2_normalise((x - centre) @ matrix)."""

    centre: np.ndarray  # (d,)
    matrix: Matrix | None = None  # (d, d) or (d, r); None for the identity
    backend: Backend = NUMPY

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """Project (..., d) features."""
        flat = features.reshape(-1, features.shape[-1])
        projected = map_rows(lambda block: l2_normalise(self.affine(block)), flat)
        return projected.reshape(*features.shape[:-1], projected.shape[1])

    def affine(self, features: np.ndarray) -> Array:
        """Compute (x - centre) @ matrix on the backend."""
        return self.linear(self.backend.put(features - self.centre))

    def linear(self, offsets: Array) -> Array:
        """Compute offsets @ matrix, for an array that is on the backend already."""
        return offsets if self.matrix is None else offsets @ self._matrix_on_backend

    @cached_property
    def _matrix_on_backend(self) -> Array:
        assert self.matrix is not None
        return self.matrix if isinstance(self.matrix, ThinMatrix) else self.backend.put(self.matrix)


def whitening_matrix(gaussians: Gaussians, shrinkage: float, power: float) -> Matrix | None:
    """Compute (W / w + λ I)^-power, up to a rotation, which changes no cosine.

    W is the pooled within-category covariance, and w its mean eigenvalue. λ = shrinkage · (1 + d / dof),
    so it is larger where W rests on few degrees of freedom.

    Returns
    -------
    matrix : (d, d), or None where the categories have no spread
    """
    covariance = gaussians.covariance
    width = len(covariance)
    mean_variance = float(covariance.diagonal().mean())
    if not mean_variance > 1e-12:
        return None
    ridge = shrinkage * (1 + width / max(gaussians.degrees_of_freedom, 1))

    if isinstance(covariance, ThinMatrix):
        inverse_root = (covariance / mean_variance).power(-power, ridge)
        return inverse_root if gaussians.backend == NUMPY else np.asarray(inverse_root)
    if power in (0.5, 1):  # a Cholesky factor takes a fifth of the time of eigenvectors
        shrunk = gaussians.backend.put(covariance / mean_variance + ridge * np.eye(width, dtype=np.float32))
        with suppress(namespace(shrunk).linalg.LinAlgError):  # rounding may leave it without one
            root = _inverse_cholesky(shrunk)
            return to_numpy(root.T if power == 0.5 else root.T @ root)
    variances, directions = gaussians.axes
    return (directions * (variances / mean_variance + ridge) ** -power).astype(np.float32)


def _inverse_cholesky(matrix: Array) -> Array:
    """Compute L⁻¹, where matrix = L Lᵀ, by recursion on halves.

    For L = [[A, 0], [B, C]], the inverse is [[A⁻¹, 0], [-C⁻¹ B A⁻¹, C⁻¹]]. NumPy would work in float64 and has no
    triangular solver, and SciPy would start a second pool of threads.
    """
    xp = namespace(matrix)
    half = len(matrix) // 2
    if half < _MIN_BLOCK:
        return xp.linalg.inv(xp.linalg.cholesky(matrix))
    top = _inverse_cholesky(matrix[:half, :half])  # A⁻¹
    below = matrix[half:, :half] @ top.T  # B
    bottom = _inverse_cholesky(matrix[half:, half:] - below @ below.T)  # C⁻¹
    inverse = xp.zeros_like(matrix)
    inverse[:half, :half] = top
    inverse[half:, half:] = bottom
    inverse[half:, :half] = -bottom @ below @ top
    return inverse
