"""What the categories' rows would be like once whitened, from their Gaussians, when the rows are not at hand."""

import numpy as np

from fac.compute.thin import Matrix, ThinMatrix
from fac.methods.memory.gaussians import Gaussians


def row_lengths(gaussians: Gaussians, centre: np.ndarray, matrix: Matrix | None) -> np.ndarray:
    """(C,) the root mean square of ‖(x - centre) @ matrix‖ in each category. A matrix of None changes nothing.

    The map is taken to stretch every category's spread as it does the pooled one.
    """
    means, scatter = gaussians.means - centre, gaussians.scatter
    stretch = 1.0
    if matrix is not None:
        means = means @ matrix
        if isinstance(scatter, ThinMatrix):
            stretched = np.square(scatter.axes.T @ matrix).sum(1) @ scatter.values
        else:
            stretched = np.vdot(matrix, scatter @ matrix)
        stretch = stretched / max(gaussians.spreads.sum(), 1e-12)
    variances = stretch * gaussians.spreads / gaussians.counts
    return np.sqrt(np.vecdot(means, means) + variances.clip(1e-12), dtype=np.float32)
