"""Learning the representation further, for the methods that do."""

from dataclasses import dataclass, replace

import numpy as np

from fac.compute.partitions import group_means
from fac.learner.classification import embed_features
from fac.learner.model import Model
from fac.learner.session import Session
from fac.learner.stages.embed import Embedded
from fac.learner.stages.group import Groups
from fac.learner.stages.propagate_labels import PseudoLabels
from fac.methods.protocols import LearningTrainer, TrainingTask


@dataclass(frozen=True)
class Representation:
    """The session as the model sees it after any training."""

    model: Model  # with the new state of the trainer and of the backbone
    features: np.ndarray  # (n, d) of the rows
    group_features: np.ndarray  # (g, d)
    categories: np.ndarray  # (g,) or -1; a trainer may have redrawn the clusters


def train(session: Session, embedded: Embedded, groups: Groups, pseudo_labels: PseudoLabels) -> Representation:
    """A trainer learns from the first image of each group that has a category."""
    method, model = session.method, session.model
    categories, images = pseudo_labels.categories, embedded.images
    has_category = categories >= 0
    if not isinstance(method.trainer, LearningTrainer) or not has_category.any():
        return Representation(model, embedded.features, groups.features, categories)

    _, first_rows = np.unique(groups.of_row, return_index=True)
    is_clustered = (categories >= len(model.labels)) & (np.array(pseudo_labels.labels)[categories] == "")
    task = TrainingTask(
        images=images.take(embedded.order[first_rows[has_category]]),
        categories=categories[has_category],
        is_clustered=is_clustered[has_category],
        is_labelled=groups.is_labelled[has_category],
        gaussians=model.gaussians,
        clusterer=method.clusterer,
        engine=session.engine,
    )
    trained = method.trainer.train(model.trainer, task, session.seed.child("train"), session.note)
    model = replace(model, trainer=trained.state, backbone=images.network.weights() if images.network else {})

    images = images.with_weights(model.backbone, plain_only=True)
    features = embed_features(method, model, images.features[embedded.order])
    categories = categories.copy()
    categories[has_category] = trained.categories
    return Representation(model, features, group_means(features, groups.of_row), categories)
