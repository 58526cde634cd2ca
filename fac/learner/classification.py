"""Giving rows their category, confidence and status."""

import numpy as np

from fac.compute.arrays import slices
from fac.core.types import Assignment
from fac.learner.model import Model
from fac.methods.presets import Method

_DOUBTFUL_BELOW = 0.5
# A row leaves the category of its burst or group if another is this many times likelier.
_DISSENT = 100


def prepared(method: Method, model: Model, features: np.ndarray) -> np.ndarray:
    """The rows that the parts work on, for features of the model's backbone."""
    return method.memory.prepare(method.trainer.project(model.trainer, features))


def classify(method: Method, model: Model, features: np.ndarray) -> Assignment:
    """Each row's likeliest category. Nothing is learnt."""
    return classify_prepared(method, model, prepared(method, model, features))


def classify_prepared(method: Method, model: Model, rows: np.ndarray) -> Assignment:
    return judge(method, model, rows, None, np.zeros(len(rows), bool))


def judge(
    method: Method, model: Model, rows: np.ndarray, learnt: np.ndarray | None, may_leave: np.ndarray
) -> Assignment:
    """The head's belief in each row's ``learnt`` category, or in its likeliest where it has none.

    The rows that ``may_leave`` were placed as members of a burst or group. ``learnt`` gives positions, not ids.
    """
    assert model.gaussians is not None
    classifier = method.head.classifier(model.head, model.gaussians)
    categories = np.full(len(rows), -1) if learnt is None else learnt.copy()
    confidence, unfamiliar = np.empty(len(rows), np.float32), np.empty(len(rows), bool)
    for part in slices(len(rows)):
        beliefs = classifier(rows[part], None if learnt is None else learnt[part])
        chances, each = beliefs.probabilities, np.arange(len(beliefs.probabilities))
        leaves = may_leave[part] & (chances.max(1) > _DISSENT * chances[each, categories[part]])
        categories[part] = np.where((categories[part] < 0) | leaves, chances.argmax(1), categories[part])
        confidence[part] = chances[each, categories[part]] * beliefs.purity[categories[part]]
        unfamiliar[part] = beliefs.unfamiliar
    status = np.where(confidence < _DOUBTFUL_BELOW, "doubtful", "confident")
    return Assignment(np.array(model.ids)[categories], confidence, np.where(unfamiliar, "unfamiliar", status))
