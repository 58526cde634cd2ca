"""Bringing a model up to date with a review: its statistics, its prototypes and its head."""

from dataclasses import dataclass, replace

import numpy as np

from fac.compute.partitions import group_means
from fac.compute.vectors import l2_normalise
from fac.core.types import State
from fac.learner.model import Model
from fac.methods.memory.gaussians import Gaussians
from fac.methods.presets import Method
from fac.methods.protocols import Context, Revisable

_FEWEST_REPLAYED, _MOST_REPLAYED = 8, 64  # of each category


@dataclass(frozen=True)
class Revision:
    """Categories are given by position: the old ones in the model, and the new ones in ``ids``."""

    ids: tuple[int, ...]
    labels: tuple[str, ...]
    issued: int
    successors: np.ndarray  # (old,) the new category that each went into
    origins: np.ndarray  # (new,) the old category that each continues, or came out of
    # The images of the categories that lost or gained some, as far as their features are at hand:
    rows: np.ndarray  # (n, d)
    units: np.ndarray  # (n,) equal for rows that count as one
    before: np.ndarray  # (n,) the old category that each taught, or -1
    after: np.ndarray  # (n,) the new one


def revise(method: Method, model: Model, revision: Revision, context: Context) -> Model:
    assert model.gaussians is not None
    named = replace(model, ids=revision.ids, labels=revision.labels, issued=revision.issued)
    if isinstance(method.head, Revisable):
        named = replace(named, head=method.head.revise(model.head, revision.origins, np.array(revision.labels) != ""))
    if revision.ids == model.ids and not len(revision.rows):
        return named
    memory, gaussians = method.memory, model.gaussians
    # Taking all of a category's rows out and putting them back leaves no trace of the rank's cap.
    if (revision.before >= 0).any():
        gaussians = memory.remove(gaussians, *_taught(revision, revision.before))
    gaussians = memory.combine(gaussians, revision.successors, len(revision.ids))
    if (revision.after >= 0).any():
        gaussians = memory.update(gaussians, *_taught(revision, revision.after))
    if len(unseen := np.flatnonzero(gaussians.counts == 0)):  # split off, from features that are gone
        gaussians = memory.update(gaussians, model.gaussians.means[revision.origins[unseen]], unseen)

    trainer = dict(model.trainer)
    if "prototypes" in trainer:
        turn = l2_normalise(gaussians.means) - l2_normalise(model.gaussians.means)[revision.origins]
        prototypes = trainer["prototypes"][revision.origins]
        trainer["prototypes"] = prototypes + turn * np.linalg.norm(prototypes, axis=1, keepdims=True)
    context = replace(context.within("review"), prototypes=trainer.get("prototypes"))
    head = named.head if isinstance(method.head, Revisable) else _refitted(method, gaussians, context)
    return replace(named, gaussians=gaussians, trainer=trainer, head=head)


def _taught(revision: Revision, categories: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean row of each burst in each category, and that category."""
    taught = categories >= 0
    pairs, groups = np.unique(np.c_[revision.units, categories][taught], axis=0, return_inverse=True)
    return group_means(revision.rows[taught], groups.ravel()), pairs[:, 1]


def _refitted(method: Method, gaussians: Gaussians, context: Context) -> State:
    """What a head has summed up over the sessions cannot be taken apart, so it starts again from replay."""
    each = int(np.clip(np.median(gaussians.counts), _FEWEST_REPLAYED, _MOST_REPLAYED))
    rows = gaussians.sample(each, context.within("replay").random()).reshape(-1, gaussians.means.shape[1])
    categories = np.arange(len(gaussians.counts)).repeat(each)
    return method.head.fit({}, gaussians, rows, categories, np.zeros(len(rows), bool), context)
