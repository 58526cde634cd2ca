"""Updating a model's statistics, proxies and head after review has changed the categories of earlier images."""

from dataclasses import dataclass, replace

import numpy as np

from fac.compute.partitions import group_means
from fac.compute.vectors import l2_normalise
from fac.core.types import State
from fac.learner.model import Model
from fac.methods.memory.gaussians import Gaussians
from fac.methods.protocols import ComponentHead, CorrectableHead, Head, Memory, TrainingSet
from fac.methods.seeds import Seed
from fac.methods.user_parts.trainer import BY_CATEGORY

# A refitted head sees the median category's number of rows from each, within these bounds on its time and noise.
_FEWEST_REPLAYED, _MOST_REPLAYED = 8, 64


@dataclass(frozen=True)
class Corrections:
    """What review has changed. Categories are positions: the old ones in the model, and the new ones in ``ids``."""

    ids: tuple[int, ...]
    labels: tuple[str, ...]
    issued: int
    successors: np.ndarray  # (old,) the new category that each went into
    origins: np.ndarray  # (new,) the old category that each continues, or came out of
    # The n images of the categories that lost or gained some, as far as their features are stored:
    features: np.ndarray  # (n, d), from `embed_features`
    groups: np.ndarray  # (n,) equal for rows that count as one
    before: np.ndarray  # (n,) the old category whose statistics hold each, or -1
    after: np.ndarray  # (n,) the new one


def apply_corrections(memory: Memory, head: Head, model: Model, corrections: Corrections, seed: Seed) -> Model:
    """Return the model with the corrected categories. The head is refitted only if it cannot be edited."""
    assert model.gaussians is not None
    corrected = replace(model, ids=corrections.ids, labels=corrections.labels, issued=corrections.issued)
    has_same_rows = corrections.ids == model.ids and not len(corrections.features)
    if has_same_rows and corrections.labels == model.labels:
        return corrected
    if isinstance(head, CorrectableHead):
        corrected = replace(
            corrected, head=head.apply_corrections(model.head, corrections.origins, np.array(corrections.labels) != "")
        )
    if has_same_rows:
        return corrected

    gaussians = _correct_statistics(memory, model.gaussians, corrections)
    corrected = replace(corrected, gaussians=gaussians)
    if model.trainer:
        turn = l2_normalise(gaussians.means) - l2_normalise(model.gaussians.means)[corrections.origins]
        corrected = replace(corrected, trainer=_correct_trainer(model.trainer, corrections.origins, turn))
    if isinstance(head, CorrectableHead):
        return corrected
    if isinstance(head, ComponentHead):
        has_rows = (corrections.after >= 0).any()
        rows = (
            _average_bursts(corrections, corrections.after)
            if has_rows
            else (gaussians.means[:0], corrections.after[:0])
        )
        return replace(corrected, head=head.recut(model.head, corrections.successors, corrections.origins, *rows))
    return refit_head(head, corrected, seed.child("review"))


def _correct_trainer(state: State, origins: np.ndarray, turn: np.ndarray) -> State:
    """Each category takes the rows of its origin. A direction also makes the (C, d) ``turn`` that the mean has made."""
    corrected = dict(state)
    for name, array in state.items():
        if name in ("prototypes", "replayed"):
            corrected[name] = array[origins] + turn * np.linalg.norm(array[origins], axis=1, keepdims=True)
        elif name == "exemplars" or name.startswith(BY_CATEGORY):
            corrected[name] = array[origins]
    return corrected


def _correct_statistics(memory: Memory, old: Gaussians, corrections: Corrections) -> Gaussians:
    """Taking all of a category's rows out and putting them back leaves no trace of the cap on its rank."""
    gaussians = old
    if (corrections.before >= 0).any():
        gaussians = memory.remove(gaussians, *_average_bursts(corrections, corrections.before))
    gaussians = memory.combine(gaussians, corrections.successors, len(corrections.ids))
    if (corrections.after >= 0).any():
        gaussians = memory.update(gaussians, *_average_bursts(corrections, corrections.after))
    empty = np.flatnonzero(gaussians.counts == 0)  # split off, from features that are gone
    if len(empty):
        gaussians = memory.update(gaussians, old.means[corrections.origins[empty]], empty)
    return gaussians


def _average_bursts(corrections: Corrections, categories: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean row of each group in each category, and that category."""
    has_category = categories >= 0
    pairs, pair_of_row = np.unique(np.c_[corrections.groups, categories][has_category], axis=0, return_inverse=True)
    return group_means(corrections.features[has_category], pair_of_row.ravel()), pairs[:, 1]


def refit_head(head: Head, model: Model, seed: Seed) -> Model:
    """What a head has summed up over the sessions cannot be taken apart, so it starts again from replay."""
    gaussians = model.gaussians
    assert gaussians is not None
    total, width = gaussians.means.shape
    each = int(np.clip(np.median(gaussians.counts), _FEWEST_REPLAYED, _MOST_REPLAYED))
    features = gaussians.sample(each, seed.child("replay").generator()).reshape(-1, width)
    categories = np.arange(total).repeat(each)
    data = TrainingSet(features, categories, np.zeros(len(features), bool), gaussians, model.proxies)
    return replace(model, head=head.fit({}, data, seed))
