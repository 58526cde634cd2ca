"""Keeping what later sessions need: the categories' statistics and, once, what the counter learns from labels."""

from dataclasses import replace

import numpy as np

from fac.compute.blocks import select_rows
from fac.core.types import State
from fac.learner.model import Model
from fac.learner.session import Session
from fac.learner.stages.find_clusters import sample_rows
from fac.learner.stages.group import Groups
from fac.learner.stages.propagate_labels import PseudoLabels
from fac.learner.stages.train import Representation
from fac.learner.stages.whiten import Whitened
from fac.methods.inputs.points import Points
from fac.methods.protocols import TrainingSet


def remember(
    session: Session, groups: Groups, pseudo_labels: PseudoLabels, trained: Representation
) -> tuple[Model, TrainingSet | None]:
    """Add the groups that have a category to its statistics. They are also the head's training set."""
    model = trained.model
    has_category = trained.categories >= 0
    if not has_category.any():
        return model, None
    features = select_rows(trained.group_features, has_category)
    categories = trained.categories[has_category]
    is_labelled = groups.is_labelled[has_category]

    # The earlier rows of a rare class are gone, and their mean stands in for each.
    for members, waiting in pseudo_labels.announced:
        category = np.bincount(trained.categories[members]).argmax()
        features = np.vstack([features, np.tile(waiting.mean, (waiting.size, 1))])
        categories = np.r_[categories, np.full(waiting.size, category)]
        is_labelled = np.r_[is_labelled, np.zeros(waiting.size, bool)]

    gaussians = session.method.memory.update(model.gaussians, features, categories, session.engine.backend)
    model = replace(model.with_labels(pseudo_labels.labels), gaussians=gaussians)
    return model, TrainingSet(features, categories, is_labelled, gaussians, model.proxies)


def calibrate_counter(session: Session, whitened: Whitened, trained: Representation, data: TrainingSet | None) -> State:
    """Return the counter's state. It learns from the first session's labels, in the space that later ones count in."""
    method = session.method
    if session.batch.session > 0 or data is None or not data.is_labelled.any():
        return session.model.counter
    if method.trains:
        projected = method.metric.projection(data.gaussians, data.features)(data.features)
    else:
        projected = select_rows(whitened.projected, trained.categories >= 0)
    seed = session.seed.child("count")
    rows, share = sample_rows(len(projected), seed)
    points = Points(projected[rows], session.engine, share=share)
    return method.counter.calibrate(points, data.categories[rows], seed)
