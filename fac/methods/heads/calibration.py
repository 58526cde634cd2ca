"""Temperature scaling: turning a head's scores into probabilities, for heads that have no better way.

The inverse temperature is stored under the name "sharpness".
"""

from collections.abc import Callable

import numpy as np

from fac.compute.arrays import Array, namespace
from fac.compute.vectors import softmax
from fac.methods.protocols import Classifier, Prediction, TrainingSet
from fac.methods.seeds import Seed

# From (n, d) features to (n, C) scores, of which the highest wins.
Scorer = Callable[[Array], Array]

CALIBRATION_ROWS = 512  # enough to fit one number
# The inverse temperatures that are tried, for scores of deviation 1: three to each doubling.
_CANDIDATES = np.geomspace(0.5, 32, 19)


def softmax_classifier(scorer: Scorer, inverse_temperature: np.ndarray) -> Classifier:
    """Make a classifier that takes the softmax of the scores. It calls every category pure, and no row unfamiliar."""

    def classify(features: Array, pseudo_labels: np.ndarray | None) -> Prediction:
        xp = namespace(features)
        probabilities = softmax(inverse_temperature * scorer(features))
        is_unfamiliar = xp.zeros(features.shape[0], dtype=xp.bool)
        return Prediction(probabilities, np.ones(probabilities.shape[1], np.float32), is_unfamiliar)

    return classify


def calibrate_on_session(scorer: Scorer, data: TrainingSet, seed: Seed) -> np.ndarray:
    """Fit the inverse temperature on a sample of the head's own training rows, which makes it optimistic."""
    rows = seed.child("sharpness").generator().permutation(len(data.features))[:CALIBRATION_ROWS]
    return fit_inverse_temperature(scorer(data.features[rows]), data.categories[rows])


def fit_inverse_temperature(scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Find the β that maximises the likelihood of the (n,) targets under softmax(β · scores), for (n, C) scores.

    As in Platt scaling, the targets are smoothed, by 1 / (n + 2), or separable samples would push it to infinity.
    """
    smoothing = 1 / (len(targets) + 2)
    target_scores = (1 - smoothing) * scores[np.arange(len(targets)), targets] + smoothing * scores.mean(1)
    top = scores.max(1)
    below_top = scores - top[:, None]

    def cross_entropy(beta: float) -> float:
        return (np.log(np.exp(beta * below_top).sum(1)) + beta * (top - target_scores)).mean()

    candidates = _CANDIDATES / (scores.std() + 1e-12)
    return np.array(min(candidates.tolist(), key=cross_entropy), np.float32)
