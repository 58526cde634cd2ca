"""Replacing each burst by its mean. The stages that follow work on these groups, most of which are one image."""

from dataclasses import dataclass

import numpy as np

from fac.compute.partitions import group_means
from fac.learner.session import Session
from fac.learner.stages.embed import Embedded


@dataclass(frozen=True)
class Groups:
    """g groups of n rows. The rows of a burst that differ in their labels are in different groups."""

    of_row: np.ndarray  # (n,) from 0 to g - 1
    views: np.ndarray  # (1 + augmented views, g, d) the mean features
    labels: np.ndarray  # (g,)
    categories: np.ndarray  # (g,) the known category that the label names, or -1

    @property
    def features(self) -> np.ndarray:
        return self.views[0]

    @property
    def is_labelled(self) -> np.ndarray:
        return self.labels != ""


def group(session: Session, embedded: Embedded) -> Groups:
    model = session.model
    variance = model.gaussians.variance if model.gaussians and model.gaussians.degrees_of_freedom else None
    bursts = session.method.grouper.group(embedded.features, embedded.group_names, variance, session.engine)
    distinct_labels, label_numbers = np.unique(embedded.labels, return_inverse=True)
    pairs, of_row = np.unique(bursts * len(distinct_labels) + label_numbers, return_inverse=True)
    labels = distinct_labels[pairs % len(distinct_labels)]

    if np.array_equal(of_row, np.arange(len(of_row))):
        views = embedded.views
    else:
        views = np.stack([group_means(features, of_row) for features in embedded.views])
    category_of = {label: category for category, label in enumerate(model.labels) if label}
    return Groups(of_row, views, labels, np.array([category_of.get(label, -1) for label in labels.tolist()]))
