"""How far apart sets of images are, corrected for the noise in the mean of a small set."""

import numpy as np

from fac.compute.partitions import group_means

# Both were chosen by hand.
_PRIOR_PAIRS = 3  # a set's cohesion is drawn toward the prior with the weight of this many pairs
_LEAST_COHESION = 1e-3  # bounds the divisor, since the estimate can be zero or negative


def centre_gaps(means: np.ndarray, sizes: np.ndarray, prior_cohesion: float) -> np.ndarray:
    """One minus the cosine between the true centres of sets of L2-normalised rows.

    The mean m of n rows is longer than the centre that they were drawn around, and the more so the
    smaller n is. The centre's squared length is the cohesion c, the expected cosine of two different
    rows. The cosines of the n(n - 1) ordered pairs sum to n²|m|² - n, so with a prior c₀ of weight p

        c = (n²|m|² - n + p c₀) / (n(n - 1) + p)
        gap(a, b) = 1 - m_a · m_b / √(c_a c_b)

    The gap is about 0 for two samples of one class, however small, and may be negative.

    Parameters
    ----------
    means : (k, d) the mean row of each set
    sizes : (k,) how many rows each has
    prior_cohesion : c₀, the cosine expected between two rows of a class

    Returns
    -------
    gaps : (k, k), whose diagonal has no meaning
    """
    pairs = sizes * (sizes - 1.0)
    cosine_sums = np.square(means).sum(1) * np.square(sizes) - sizes
    cohesion = (cosine_sums + _PRIOR_PAIRS * prior_cohesion) / (pairs + _PRIOR_PAIRS)
    centre_lengths = np.sqrt(np.maximum(cohesion, _LEAST_COHESION), dtype=np.float32)
    centres = means / centre_lengths[:, None]
    return 1 - centres @ centres.T


def gap_of_last_cluster(rows: np.ndarray, clusters: np.ndarray, prior_cohesion: float) -> float:
    """The gap from the last of the (n,) ``clusters`` of (n, d) ``rows`` to the nearest other."""
    gaps = centre_gaps(group_means(rows, clusters), np.bincount(clusters), prior_cohesion)
    return float(gaps[-1, :-1].min())
