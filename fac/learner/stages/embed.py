"""From the backbone's features to those that the parts work on."""

from dataclasses import dataclass

import numpy as np

from fac.core.subjects import SURELY_EMPTY
from fac.core.types import is_empty_name
from fac.learner.classification import embed_features
from fac.learner.session import Session
from fac.methods.inputs.images import Images


@dataclass(frozen=True)
class Embedded:
    """A batch's n images as rows, in an order that their features decide."""

    order: np.ndarray  # (n,) where each row's image stood in the batch
    views: np.ndarray  # (1 + augmented views, n, d) the features of each view, the plain one first
    labels: np.ndarray  # (n,)
    presumed: np.ndarray  # (n,) as in `labels_with_empty`
    group_names: list[str]
    images: Images  # in the batch's order, for a trainer

    @property
    def features(self) -> np.ndarray:
        return self.views[0]


def embed(session: Session) -> Embedded:
    model, batch = session.model, session.batch
    order = row_order(batch.images.features)
    images = batch.images.with_weights(model.backbone)
    views = embed_features(session.method, model, images.views[:, order])
    labels, presumed = labels_with_empty(session)
    groups = ["" if presumed[row] else batch.groups[row] for row in order]
    return Embedded(order, views, labels[order], presumed[order], groups, images)


def labels_with_empty(session: Session) -> tuple[np.ndarray, np.ndarray]:
    """(n,) the labels, with one for the frames that show only their scene; and (n,) how sure that is, or else 0."""
    batch = session.batch
    labels = np.array(batch.labels)
    if batch.p_animal is None:
        return labels, np.zeros(len(labels), np.float32)
    is_presumed = (batch.p_animal < SURELY_EMPTY) & (labels == "")
    return np.where(is_presumed, empty_label(session), labels), np.where(is_presumed, 1 - batch.p_animal, 0)


def empty_label(session: Session) -> str:
    """The label of the frames without an animal. One that is already in use comes first."""
    in_use = [*session.model.labels, *sorted(set(session.batch.labels))]
    return next(filter(is_empty_name, in_use), session.batch.empty_label)


def row_order(features: np.ndarray) -> np.ndarray:
    """(n,) so that the order in which the images came matters only for ties."""
    return np.argsort(features.sum(1, dtype=np.float64), kind="stable")
