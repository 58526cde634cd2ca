"""Keeping what later sessions need: the categories' statistics and, once, what the counter learns from labels."""

from dataclasses import replace

import numpy as np

from fac.compute.arrays import Backend
from fac.compute.blocks import masked
from fac.compute.engines import Engine
from fac.learner.model import Model
from fac.learner.stages.find_clusters import sample_rows
from fac.learner.stages.group import Groups
from fac.learner.stages.propagate_labels import PseudoLabels
from fac.learner.stages.train import Representation
from fac.learner.stages.whiten import Whitened
from fac.methods.inputs.points import Points
from fac.methods.presets import Method
from fac.methods.protocols import Memory, TrainingSet
from fac.methods.seeds import Seed


def remember(
    memory: Memory,
    model: Model,
    groups: Groups,
    pseudo_labels: PseudoLabels,
    trained: Representation,
    backend: Backend,
) -> tuple[Model, TrainingSet | None]:
    """Add the groups that have a category to its statistics. They are also the head's training set."""
    is_placed = trained.categories >= 0
    if not is_placed.any():
        return model, None
    features = masked(trained.group_features, is_placed)
    categories = trained.categories[is_placed]
    is_labelled = groups.is_labelled[is_placed]

    # The rows that waited for a category are gone, and their mean stands in for each.
    for members, waiting in pseudo_labels.announced:
        category = np.bincount(trained.categories[members]).argmax()
        features = np.vstack([features, np.tile(waiting.mean, (waiting.size, 1))])
        categories = np.r_[categories, np.full(waiting.size, category)]
        is_labelled = np.r_[is_labelled, np.zeros(waiting.size, bool)]

    gaussians = memory.update(model.gaussians, features, categories, backend)
    model = replace(model.with_labels(pseudo_labels.labels), gaussians=gaussians)
    return model, TrainingSet(features, categories, is_labelled, gaussians, model.proxies)


def calibrate_counter(
    method: Method,
    model: Model,
    data: TrainingSet,
    whitened: Whitened,
    trained: Representation,
    engine: Engine,
    seed: Seed,
) -> Model:
    """On the first session, if it has labels, in the projection that later sessions are counted in."""
    if not data.is_labelled.any():
        return model
    if method.trains:
        projected = method.metric.projection(data.gaussians, data.features)(data.features)
    else:
        projected = masked(whitened.projected, trained.categories >= 0)
    seed = seed.child("count")
    rows, share = sample_rows(len(projected), seed)
    points = Points(projected[rows], engine, share=share)
    return replace(model, counter=method.counter.calibrate(points, data.categories[rows], seed))
