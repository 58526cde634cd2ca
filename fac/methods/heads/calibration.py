"""Turning a head's scores into probabilities, for heads that have no better way."""

from collections.abc import Callable

import numpy as np

from fac.compute.vectors import softmax
from fac.methods.protocols import Beliefs, Classifier, Context

# From (n, d) rows to (n, categories) scores, of which the highest wins.
Scorer = Callable[[np.ndarray], np.ndarray]

CALIBRATION_ROWS = 512


def softmax_classifier(scorer: Scorer, sharpness: np.ndarray) -> Classifier:
    def beliefs(rows: np.ndarray, learnt: np.ndarray | None) -> Beliefs:
        chances = softmax(sharpness * scorer(rows))
        return Beliefs(chances, np.ones(chances.shape[1], np.float32), np.zeros(len(rows), bool))

    return beliefs


def session_sharpness(scorer: Scorer, rows: np.ndarray, categories: np.ndarray, context: Context) -> np.ndarray:
    checked = context.within("sharpness").random().permutation(len(rows))[:CALIBRATION_ROWS]
    return best_sharpness(scorer(rows[checked]), categories[checked])


def best_sharpness(scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The factor on the scores under which the targets are likeliest. It changes no prediction."""
    # As in Platt scaling, the targets are softened, or separable samples would push it to infinity.
    doubt = 1 / (len(targets) + 2)
    expected = (1 - doubt) * scores[np.arange(len(targets)), targets] + doubt * scores.mean(1)
    top = scores.max(1)

    def loss(factor: float) -> float:
        return (np.log(np.exp(factor * (scores - top[:, None])).sum(1)) + factor * (top - expected)).mean()

    return np.array(min((np.geomspace(0.5, 32, 19) / (scores.std() + 1e-12)).tolist(), key=loss), np.float32)
