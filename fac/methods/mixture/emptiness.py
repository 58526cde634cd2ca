"""What the model makes of a fixed camera's frames: whether one is empty, and how much of a category is only scene."""

import numpy as np

from fac.core.subjects import SURELY_EMPTY
from fac.methods.mixture.evidence import Evidence
from fac.methods.mixture.network import sigmoid

EMPTY_FROM = 0.6  # the chance from which a frame is called empty, which is the worse mistake if it is wrong

_WEIGHT, _MOST_SAY = 0.2, 2.0  # of the mixture's lead; in log-odds
_AGAINST_SCENES, _BEYOND_SCENES = 6.0, 1.0


def chance_of_empty(presence: np.ndarray, lead: np.ndarray | float) -> np.ndarray:
    """(n,) from the pixels' ``presence`` p, and the ``lead`` of the empty class's logit over every other's.

        log-odds = log((1 - p) / p) + clip(0.2 · lead, ±2)

    The looks have only so much say, since at a new camera an animal's crop is often nearest to the empty frames.
    """
    bounded = presence.clip(1e-3, 1 - 1e-3)
    say = np.clip(_WEIGHT * lead, -_MOST_SAY, _MOST_SAY) * (presence >= SURELY_EMPTY)
    return sigmoid(np.log((1 - bounded) / bounded) + say)


def against_scenes(evidence: Evidence) -> np.ndarray:
    """(K,) log-odds against each category, since a known animal in another season or at another camera looks new.

    6 · (the share of its rows that are of fixed cameras) · clip(1 - gap / usual gap, 0, 1)

    Its gap is 1 less the cosine to the nearest given class, before whitening. The usual gap is the median one between
    two given classes. So nothing is asked of an animal that is unlike all of them.
    """
    seen, given = evidence.seen, evidence.seen.classes
    if seen.at_cameras is None or given < 2:
        return np.zeros(evidence.count, np.float32)
    means = evidence.raw.sums / np.linalg.norm(evidence.raw.sums, axis=1, keepdims=True)
    gaps = 1 - means @ means[:given].T
    usual = np.median(gaps[np.triu_indices(given, 1)]) + 1e-6
    shares = np.bincount(evidence.partition.categories, seen.at_cameras) / evidence.sizes
    return _AGAINST_SCENES * shares * (_BEYOND_SCENES - gaps.min(1) / usual).clip(0, 1)
