"""Projecting the groups that still need a category into the space where they are compared."""

from dataclasses import dataclass

import numpy as np

from fac.compute.blocks import select_rows
from fac.compute.partitions import renumber_groups
from fac.learner.session import Session
from fac.learner.stages.group import Groups
from fac.methods.whitening.projection import Projection


@dataclass(frozen=True)
class Whitened:
    """The m open groups: those without a label, or with one that no category has yet."""

    groups: np.ndarray  # (m,) their numbers
    labels: np.ndarray  # (m,)
    views: np.ndarray  # (1 + augmented views, m, d) before the projection
    projection: Projection
    projected: np.ndarray  # (m, d) of the plain view


def whiten(session: Session, groups: Groups) -> Whitened:
    is_open = groups.categories < 0
    views = groups.views if is_open.all() else groups.views[:, is_open]
    features, labels = views[0], groups.labels[is_open]
    if not is_open.any():
        return Whitened(np.flatnonzero(is_open), labels, views, Projection(np.zeros(features.shape[1])), features)

    method, gaussians = session.method, session.model.gaussians
    is_labelled = labels != ""
    if gaussians is None and is_labelled.any():  # the first session is whitened by its own labelled classes
        classes = renumber_groups(labels[is_labelled])
        gaussians = method.memory.update(None, select_rows(features, is_labelled), classes, session.engine.backend)
    projection = method.metric.projection(gaussians, features)
    return Whitened(np.flatnonzero(is_open), labels, views, projection, projection(features))
