"""From the backbone's features to those that the parts work on."""

from dataclasses import dataclass

import numpy as np

from fac.core.types import is_empty_name
from fac.learner.batch import Batch
from fac.learner.model import Model
from fac.methods.presets import Method
from fac.methods.trainers.images import Images


@dataclass(frozen=True)
class Embedded:
    """A batch's n images as rows, in an order that their features decide."""

    order: np.ndarray  # (n,) where each row's image stood in the batch
    views: np.ndarray  # (1 + augmented views, n, d) the features of each view, the plain one first
    labels: np.ndarray  # (n,)
    is_presumed: np.ndarray  # (n,) labelled as empty, though by no person
    group_names: list[str]
    images: Images  # in the batch's order, for a trainer

    @property
    def features(self) -> np.ndarray:
        return self.views[0]


def embed(method: Method, model: Model, batch: Batch) -> Embedded:
    order = row_order(batch.images.features)
    images = batch.images.with_weights(model.backbone)
    views = embed_features(method, model, images.views[:, order])
    labels, is_presumed = np.array(batch.labels), np.zeros(len(order), bool)
    if batch.seems_empty is not None:
        is_presumed = batch.seems_empty & (labels == "")
        name = next(filter(is_empty_name, [*model.labels, *sorted(set(batch.labels))]), batch.empty_label)
        labels = np.where(is_presumed, name, labels)
    return Embedded(order, views, labels[order], is_presumed[order], [batch.groups[row] for row in order], images)


def row_order(features: np.ndarray) -> np.ndarray:
    """(n,) so that the order in which the images came matters only for ties."""
    return np.argsort(features.sum(1, dtype=np.float64), kind="stable")


def embed_features(method: Method, model: Model, features: np.ndarray) -> np.ndarray:
    """(..., d) features of the model's backbone, after the trainer's layer, if any, and the memory's normalisation."""
    return method.memory.prepare(method.trainer.embed(model.trainer, features))
