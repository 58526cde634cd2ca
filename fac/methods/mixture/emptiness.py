"""Whether a fixed camera's frame is empty, by its pixels and by its features."""

import numpy as np

from fac.core.subjects import SURELY_EMPTY
from fac.methods.mixture.network import sigmoid

EMPTY_FROM = 0.6  # the probability from which a frame is called empty, which is the worse mistake if it is wrong

_WEIGHT, _MOST_LOG_ODDS = 0.2, 2.0  # of the mixture's lead; in log-odds


def empty_probability(p_animal: np.ndarray, lead: np.ndarray | float) -> np.ndarray:
    """(n,) from the pixels' ``p_animal`` p, and the ``lead`` of the empty class's logit over every other's.

        log-odds = log((1 - p) / p) + clip(0.2 · lead, ±2)

    The features count for only so much, since at a new camera an animal's crop is often nearest to the empty frames.
    """
    bounded = p_animal.clip(1e-3, 1 - 1e-3)
    log_odds = np.clip(_WEIGHT * lead, -_MOST_LOG_ODDS, _MOST_LOG_ODDS) * (p_animal >= SURELY_EMPTY)
    return sigmoid(np.log((1 - bounded) / bounded) + log_odds)
