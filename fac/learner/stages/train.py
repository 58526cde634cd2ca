"""Learning the representation further, for the methods that do."""

from dataclasses import dataclass, replace

import numpy as np

from fac.compute.engines import Engine
from fac.compute.partitions import group_means
from fac.learner.classification import embed_features
from fac.learner.model import Model
from fac.learner.stages.embed import Embedded
from fac.learner.stages.group import Groups
from fac.learner.stages.propagate_labels import PseudoLabels
from fac.methods.presets import Method
from fac.methods.protocols import LearningTrainer, Note, TrainingTask
from fac.methods.seeds import Seed


@dataclass(frozen=True)
class Representation:
    """The session as the model sees it after any training."""

    features: np.ndarray  # (n, d) of the rows
    group_features: np.ndarray  # (g, d)
    categories: np.ndarray  # (g,) or -1; a trainer may have redrawn the clusters


def train(
    method: Method,
    model: Model,
    embedded: Embedded,
    groups: Groups,
    pseudo_labels: PseudoLabels,
    engine: Engine,
    seed: Seed,
    note: Note,
) -> tuple[Model, Representation]:
    """A trainer learns from the first image of each group that has a category."""
    categories, images = pseudo_labels.categories, embedded.images
    is_placed = categories >= 0
    if not isinstance(method.trainer, LearningTrainer) or not is_placed.any():
        return model, Representation(embedded.features, groups.features, categories)

    _, first_rows = np.unique(groups.of_row, return_index=True)
    is_clustered = (categories >= len(model.labels)) & (np.array(pseudo_labels.labels)[categories] == "")
    task = TrainingTask(
        images=images.take(embedded.order[first_rows[is_placed]]),
        categories=categories[is_placed],
        is_clustered=is_clustered[is_placed],
        is_labelled=groups.is_labelled[is_placed],
        gaussians=model.gaussians,
        clusterer=method.clusterer,
        engine=engine,
    )
    trained = method.trainer.train(model.trainer, task, seed.child("train"), note)
    model = replace(model, trainer=trained.state, backbone=images.network.weights() if images.network else {})

    images = images.with_weights(model.backbone, plain_only=True)
    features = embed_features(method, model, images.features[embedded.order])
    categories = categories.copy()
    categories[is_placed] = trained.categories
    return model, Representation(features, group_means(features, groups.of_row), categories)
