"""What the categories' rows would be like once whitened, from their Gaussians, without reading the rows."""

import numpy as np

from fac.compute.thin import Matrix, ThinMatrix
from fac.methods.memory.gaussians import Gaussians


def row_lengths(means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """(C,) the root mean square of ‖x‖, in categories with these (C, r) means and (C,) total variances."""
    return np.sqrt(np.vecdot(means, means) + variances.clip(1e-12), dtype=np.float32)


def projected_variances(gaussians: Gaussians, matrix: Matrix | None) -> np.ndarray:
    """(C,) the total variance of x @ matrix in each category. A matrix of None changes nothing.

    The map is taken to stretch every category's spread as it does the pooled one.
    """
    variances, scatter = gaussians.spreads / gaussians.counts, gaussians.scatter
    if matrix is None:
        return variances
    if isinstance(scatter, ThinMatrix):
        stretched = np.square(scatter.axes.T @ matrix).sum(1) @ scatter.values
    else:
        stretched = np.vdot(matrix, scatter @ matrix)
    return variances * stretched / max(gaussians.spreads.sum(), 1e-12)
