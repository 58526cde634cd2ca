"""Bringing a model up to date after earlier rows have changed their category: its statistics, proxies and head.

A `Revision` says what review has changed.
"""

from dataclasses import replace

import numpy as np

from fac.compute.partitions import group_means
from fac.compute.vectors import l2_normalise
from fac.core.types import State
from fac.learner.batch import Revision
from fac.learner.model import Model
from fac.methods.memory.gaussians import Gaussians
from fac.methods.protocols import Head, HeadOfLooks, Memory, RevisableHead, TrainingSet
from fac.methods.seeds import Seed
from fac.methods.user_parts.trainer import BY_CATEGORY

# A refitted head sees the median category's number of rows from each, within these bounds on its time and noise.
_FEWEST_REPLAYED, _MOST_REPLAYED = 8, 64


def revise(memory: Memory, head: Head, model: Model, revision: Revision, seed: Seed) -> Model:
    assert model.gaussians is not None
    revised = replace(model, ids=revision.ids, labels=revision.labels, issued=revision.issued)
    has_same_rows = revision.ids == model.ids and not len(revision.features)
    if has_same_rows and revision.labels == model.labels:
        return revised
    if isinstance(head, RevisableHead):
        revised = replace(revised, head=head.revise(model.head, revision.origins, np.array(revision.labels) != ""))
    if has_same_rows:
        return revised

    gaussians = _revised_statistics(memory, model.gaussians, revision)
    revised = replace(revised, gaussians=gaussians)
    if model.trainer:
        turn = l2_normalise(gaussians.means) - l2_normalise(model.gaussians.means)[revision.origins]
        revised = replace(revised, trainer=_revised_trainer(model.trainer, revision.origins, turn))
    if isinstance(head, RevisableHead):
        return revised
    if isinstance(head, HeadOfLooks):
        rows = (
            _as_taught(revision, revision.after)
            if (revision.after >= 0).any()
            else (gaussians.means[:0], revision.after[:0])
        )
        return replace(revised, head=head.redrawn(model.head, revision.successors, revision.origins, *rows))
    return with_new_head(head, revised, seed.child("review"))


def _revised_trainer(state: State, origins: np.ndarray, turn: np.ndarray) -> State:
    """Each category takes the rows of its origin. A direction also makes the (C, d) ``turn`` that the mean has made."""
    revised = dict(state)
    for name, array in state.items():
        if name in ("prototypes", "replayed"):
            revised[name] = array[origins] + turn * np.linalg.norm(array[origins], axis=1, keepdims=True)
        elif name == "exemplars" or name.startswith(BY_CATEGORY):
            revised[name] = array[origins]
    return revised


def _revised_statistics(memory: Memory, old: Gaussians, revision: Revision) -> Gaussians:
    """Taking all of a category's rows out and putting them back leaves no trace of the cap on its rank."""
    gaussians = old
    if (revision.before >= 0).any():
        gaussians = memory.remove(gaussians, *_as_taught(revision, revision.before))
    gaussians = memory.combine(gaussians, revision.successors, len(revision.ids))
    if (revision.after >= 0).any():
        gaussians = memory.update(gaussians, *_as_taught(revision, revision.after))
    empty = np.flatnonzero(gaussians.counts == 0)  # split off, from features that are gone
    if len(empty):
        gaussians = memory.update(gaussians, old.means[revision.origins[empty]], empty)
    return gaussians


def _as_taught(revision: Revision, categories: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean row of each group in each category, and that category."""
    is_taught = categories >= 0
    pairs, pair_of_row = np.unique(np.c_[revision.groups, categories][is_taught], axis=0, return_inverse=True)
    return group_means(revision.features[is_taught], pair_of_row.ravel()), pairs[:, 1]


def with_new_head(head: Head, model: Model, seed: Seed) -> Model:
    """What a head has summed up over the sessions cannot be taken apart, so it starts again from replay."""
    gaussians = model.gaussians
    assert gaussians is not None
    total, width = gaussians.means.shape
    each = int(np.clip(np.median(gaussians.counts), _FEWEST_REPLAYED, _MOST_REPLAYED))
    features = gaussians.sample(each, seed.child("replay").generator()).reshape(-1, width)
    categories = np.arange(total).repeat(each)
    data = TrainingSet(features, categories, np.zeros(len(features), bool), gaussians, model.proxies)
    return replace(model, head=head.fit({}, data, seed))
