"""Giving rows their category, confidence and status. Nothing is learnt."""

import numpy as np

from fac.compute.blocks import blocks
from fac.core.types import Assignment
from fac.learner.model import Model
from fac.methods.presets import Method
from fac.methods.protocols import Head

_CONFIDENT_FROM = 0.5  # likelier right than wrong, for a head that sets no threshold of its own
_DISTRUST = np.float32(0.49)  # makes any confidence doubtful
DISSENT = 100  # a row leaves the category of its burst if another is this many times likelier. Set by hand.


def embed_features(method: Method, model: Model, features: np.ndarray) -> np.ndarray:
    """(..., d) features of the model's backbone, after the trainer's layer, if any, and the memory's normalisation."""
    return method.memory.prepare(method.trainer.embed(model.trainer, features))


def classify(method: Method, model: Model, features: np.ndarray) -> Assignment:
    """The likeliest category for each of (n, d) features of the model's backbone."""
    return assign(method.head, model, embed_features(method, model, features))


def predict_probabilities(method: Method, model: Model, features: np.ndarray) -> np.ndarray:
    """(n, C) by the categories' positions, for features as in `classify`."""
    assert model.gaussians is not None
    classifier, embedded = method.head.classifier(model.head, model.gaussians), embed_features(method, model, features)
    return np.vstack([classifier(embedded[block], None).probabilities for block in blocks(len(embedded))])


def assign(
    head: Head,
    model: Model,
    features: np.ndarray,
    pseudo_labels: np.ndarray | None = None,
    may_leave: np.ndarray | None = None,
) -> Assignment:
    """Each row's category id. Its confidence is the head's probability of it, times that category's purity.

    Parameters
    ----------
    features : (n, d), from `embed_features`
    pseudo_labels : (n,) for a session's own rows, the position of each one's category, which it keeps, or -1
    may_leave : (n,) the rows that were given theirs only as members of a burst
    """
    assert model.gaussians is not None
    classifier = head.classifier(model.head, model.gaussians)
    categories = np.full(len(features), -1) if pseudo_labels is None else pseudo_labels.copy()
    confidence = np.empty(len(features), np.float32)
    is_unfamiliar = np.empty(len(features), bool)
    for block in blocks(len(features)):
        prediction = classifier(features[block], None if pseudo_labels is None else pseudo_labels[block])
        probabilities = prediction.probabilities
        rows = np.arange(len(probabilities))
        is_free = categories[block] < 0
        if may_leave is not None:
            is_free |= may_leave[block] & (probabilities.max(1) > DISSENT * probabilities[rows, categories[block]])
        chosen = np.where(is_free, probabilities.argmax(1), categories[block])
        categories[block] = chosen
        confidence[block] = (probabilities * prediction.purity)[rows, chosen]
        is_unfamiliar[block] = prediction.is_unfamiliar
    confidence *= confidence_factor(model)
    status = choose_status(confidence, is_unfamiliar, confidence_threshold(head))
    return Assignment(np.array(model.ids)[categories], confidence, status)


def confidence_threshold(head: Head) -> float:
    return getattr(head, "confident_from", _CONFIDENT_FROM)


def choose_status(confidence: np.ndarray, is_unfamiliar: np.ndarray, threshold: float) -> np.ndarray:
    return np.where(is_unfamiliar, "unfamiliar", np.where(confidence < threshold, "doubtful", "confident"))


def confidence_factor(model: Model) -> np.float32:
    """Less than 1 where the features never vary."""
    assert model.gaussians is not None
    is_constant = model.gaussians.variance < 1e-10 and np.ptp(model.gaussians.means, axis=0).max() < 1e-6
    return _DISTRUST if is_constant else np.float32(1)
