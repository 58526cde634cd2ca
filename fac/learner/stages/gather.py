"""Laying out the images that the default method concludes from: the batch, and those of the earlier sessions."""

from dataclasses import dataclass

import numpy as np

from fac.compute.blocks import masked
from fac.compute.vectors import l2_normalise
from fac.core.text import counted
from fac.learner.collection import Collection
from fac.learner.model import Model
from fac.learner.stages.embed import row_order
from fac.methods.mixture.bursts import Sightings
from fac.methods.protocols import Note
from fac.methods.seeds import Seed

_MOST_STAND_INS = 64  # of a category


@dataclass(frozen=True)
class Gathered:
    """n images, in an order that their features decide."""

    sightings: Sightings
    numbers: np.ndarray  # (n,) in the collection, with the batch's after the earlier ones; or -1 for a stand-in
    classes: np.ndarray  # (L,) the id of each given class. Those of new labels are from `Model.issued` on.


def gather(
    model: Model, collection: Collection, is_given: np.ndarray, first_session: int, seed: Seed, note: Note, empty: int
) -> Gathered:
    """The images from ``first_session`` on. The ``collection`` ends with the batch, whose unlabelled images have -1.

    Junk is left out. Images whose features are gone are stood in for by draws from their categories' Gaussians.
    ``empty`` is the id of the class of empty frames, or -1.
    """
    sizes = [len(seen.groups) for seen in collection.sessions]
    starts, sessions = np.cumsum([0, *sizes]), np.repeat(np.arange(len(sizes)), sizes)
    is_wanted = (sessions >= first_session) & ((collection.categories >= 0) | (sessions == len(sizes) - 1))
    is_held = np.array([seen.has_features for seen in collection.sessions])[sessions]
    stand_ins, their_ids = _stand_ins(model, collection.categories[is_wanted & ~is_held], seed)
    if len(stand_ins):
        note(_lost_features(sessions[is_wanted & ~is_held]))

    (held,) = np.nonzero(is_wanted & is_held)
    parts = [
        masked(seen.features, is_wanted[start : start + len(seen.groups)])
        for seen, start in zip(collection.sessions, starts, strict=False)
    ]
    features = np.vstack([*(part for part in parts if part.size), stand_ins.reshape(-1, parts[-1].shape[1])])
    order = row_order(features)

    def column(of_images: np.ndarray, of_stand_ins: np.ndarray | float | str) -> np.ndarray:
        return np.r_[of_images[held], np.broadcast_to(of_stand_ins, len(stand_ins))][order]

    groups, sites, times, presence = (
        np.concatenate([getattr(seen, name) for seen in collection.sessions])
        for name in ("groups", "sites", "times", "presence")
    )
    given = column(np.where(is_given, collection.categories, -1), their_ids)
    classes = np.unique(given[given >= 0])
    sightings = Sightings(
        features=features[order],
        labels=np.where(given >= 0, np.searchsorted(classes, given), -1),
        groups=column(starts[sessions] + groups, starts[-1] + np.arange(len(stand_ins))),
        batches=column(sessions, 0),
        sites=column(sites, ""),
        times=column(times, np.nan),
        previous=column(np.where(sessions < len(sizes) - 1, collection.categories, -1), their_ids),
        presence=column(presence, np.nan),
        empty=int(np.searchsorted(classes, empty)) if empty in classes else None,
    )
    return Gathered(sightings, column(np.arange(len(sessions)), -1), classes)


def _stand_ins(model: Model, gone: np.ndarray, seed: Seed) -> tuple[np.ndarray, np.ndarray]:
    """Rows, and the id of each, for the images with these ids."""
    if not len(gone):
        return np.zeros(0, np.float32), gone
    gaussians, random = model.gaussians, seed.child("stand-ins").generator()
    assert gaussians is not None
    ids, counts = np.unique(gone, return_counts=True)
    positions = np.searchsorted(model.ids, ids)
    counts = np.minimum(counts, gaussians.counts[positions]).clip(1, _MOST_STAND_INS)
    draws = []
    for position, count in zip(positions, counts, strict=True):
        factors = gaussians.factors[position]
        along = random.standard_normal((count, len(factors)), np.float32) @ factors
        rest = np.float32(gaussians.residuals[position] ** 0.5) * random.standard_normal(along.shape, np.float32)
        draws.append(gaussians.means[position] + along + rest)
    return l2_normalise(np.vstack(draws)), ids.repeat(counts)


def _lost_features(sessions: np.ndarray) -> str:
    numbers = np.unique(sessions).tolist()
    where = f"session {numbers[0]}" if len(numbers) == 1 else f"{len(numbers)} sessions, from session {numbers[0]} on,"
    return (
        f"the features of {counted(len(sessions), 'earlier image')} of {where} are gone, so it went on from their "
        "categories' statistics, and will not move those images"
    )
