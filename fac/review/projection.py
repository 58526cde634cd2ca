"""The projection in which review compares images: the default method's whitening, whatever the run's method."""

from dataclasses import replace

import numpy as np

from fac.compute.partitions import renumber_groups, rows_by_group
from fac.compute.thin import compute_scatter
from fac.methods.memory.gaussians import Gaussians
from fac.methods.memory.low_rank import GaussianMemory
from fac.methods.mixture.search import Search
from fac.methods.whitening.whitened import WhitenedMetric

_MOST_FITTED_ROWS = 20_000  # bounds the time that fitting takes

# The rest were chosen by hand.
_DIRECTIONS_A_CATEGORY = 4  # the leading directions of each category that may be spared from damping
_MOST_LEVERAGE = 0.5  # above this, one category supplies most of the scatter along a direction
_DEFAULT_COHESION = 0.5  # counts as one pair of rows, and so decides only where there are no others


def project(rows: np.ndarray, categories: np.ndarray, fitted_on: np.ndarray) -> tuple[np.ndarray, float]:
    """Whiten rows by the covariance within their categories.

    Parameters
    ----------
    rows : (n, d) L2-normalised features
    categories : (n,)
    fitted_on : the numbers of the rows to fit the projection on. With none, the rows stay as they are.

    Returns
    -------
    projected : (n, d) L2-normalised
    cohesion : the mean cosine between two projected rows of one category
    """
    if not len(fitted_on):
        return rows, _DEFAULT_COHESION
    step = len(fitted_on) // _MOST_FITTED_ROWS + 1
    sample = fitted_on[::step]
    sample_categories = renumber_groups(categories[sample])
    gaussians = GaussianMemory(rank=_DIRECTIONS_A_CATEGORY).update(None, rows[sample], sample_categories)
    projection = WhitenedMetric(shrinkage=Search.shrinkage, power=Search.power).projection(
        _without_private_directions(gaussians), rows[sample]
    )
    projected = projection(rows)

    # The cosines of all ordered pairs among n rows with the sum s add up to |s|² - n.
    sums = [projected[sample[members]].sum(0) for members in rows_by_group(sample_categories).values()]
    cosine_sum = sum(float(total @ total) for total in sums) - len(sample)
    pairs = (gaussians.counts * (gaussians.counts - 1)).sum()
    return projected, (cosine_sum + _DEFAULT_COHESION) / (pairs + 1)


def _without_private_directions(gaussians: Gaussians) -> Gaussians:
    """Take out of the pooled scatter S the directions in which one category alone varies.

    Such a direction may part two classes within that category, so whitening must not damp it. A category's
    scatter is about Σ f fᵀ over its leading directions f. Those are subtracted whose leverage
    fᵀ (S + s I)⁻¹ f is high, where s is the mean eigenvalue of S.
    """
    variances, axes = gaussians.axes
    to_scatter = np.sqrt(gaussians.counts - 1, dtype=np.float32)
    directions = np.vstack(gaussians.factors * to_scatter[:, None, None])  # (categories · rank, d)
    scatter_along_axes = gaussians.degrees_of_freedom * (variances + variances.sum() / len(axes)) + 1e-12
    leverage = (np.square(directions @ axes) / scatter_along_axes).sum(1)
    private = directions[leverage > _MOST_LEVERAGE]
    return replace(gaussians, scatter=gaussians.scatter - compute_scatter(private))
