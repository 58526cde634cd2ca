"""Whether a fixed camera's frame is empty, by its pixels and by its looks."""

import numpy as np

from fac.core.subjects import SURELY_EMPTY
from fac.methods.mixture.network import sigmoid

EMPTY_FROM = 0.6  # the chance from which a frame is called empty, which is the worse mistake if it is wrong

_WEIGHT, _MOST_SAY = 0.2, 2.0  # of the mixture's lead; in log-odds


def chance_of_empty(presence: np.ndarray, lead: np.ndarray | float) -> np.ndarray:
    """(n,) from the pixels' ``presence`` p, and the ``lead`` of the empty class's logit over every other's.

        log-odds = log((1 - p) / p) + clip(0.2 · lead, ±2)

    The looks have only so much say, since at a new camera an animal's crop is often nearest to the empty frames.
    """
    bounded = presence.clip(1e-3, 1 - 1e-3)
    say = np.clip(_WEIGHT * lead, -_MOST_SAY, _MOST_SAY) * (presence >= SURELY_EMPTY)
    return sigmoid(np.log((1 - bounded) / bounded) + say)
