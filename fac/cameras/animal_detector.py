"""The probability that a frame shows an animal, from its pixels. `tools/fit_animal_detector.py` fits the weights."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from fac.cameras.comparison import Comparison, Peaks

# Of two logistic regressions: a weight for each of the `Peaks`, and the intercept.
IN_BURST = (1.8, 0.66, 0.68, -3.75)
AT_SITE = (2.3, 0.17, 0.21, -3.62)

# An animal that stands still differs from the site, but so does a fallen branch or a patch of sun.
_STILL = 0.6  # the most that the site alone can give a frame in which nothing moves
_UNSEEN = 0.2  # the least, where nothing moves in a whole burst and the site is unknown
_COVERED = 0.6  # the least, where the whole frame has changed, as it does when an animal stands at the lens


def animal_probabilities(comparisons: Sequence[Comparison]) -> np.ndarray:
    """Return the (n,) probabilities for the frames of one burst, or for a single frame."""
    by_site = np.array([_estimate_probability(each.at_site, AT_SITE) for each in comparisons])
    by_cover = np.array([_COVERED * each.is_covered for each in comparisons])
    if len(comparisons) == 1:
        return np.maximum(by_site, by_cover)
    by_burst = np.array([_estimate_probability(each.in_burst, IN_BURST) for each in comparisons])
    unseen = _UNSEEN if by_burst.max() < 0.5 else 0
    return np.max([by_burst, by_cover, np.where(np.isnan(by_site), unseen, _STILL * by_site**4)], 0)


def _estimate_probability(peaks: Peaks | None, weights: Sequence[float]) -> float:
    return float("nan") if peaks is None else float(expit(np.dot([*peaks, 1], weights)))
