"""Laying out the images that the default method concludes from: the batch, and those of the earlier sessions."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fac.compute.blocks import select_rows
from fac.compute.vectors import l2_normalise
from fac.core.subjects import SURELY_EMPTY
from fac.core.text import counted
from fac.learner.collection import Collection
from fac.learner.model import Model
from fac.learner.revisit.scope import Scope
from fac.learner.session import Session
from fac.learner.stages.embed import row_order
from fac.methods.mixture.bursts import ImageTable
from fac.methods.seeds import Seed

_MOST_STAND_INS = 64  # of a category


@dataclass(frozen=True)
class SearchImages:
    """n images, in an order that their features decide."""

    images: ImageTable
    numbers: np.ndarray  # (n,) in the collection, with the batch's after the earlier ones; or -1 for a stand-in
    classes: np.ndarray  # (L,) the id of each labelled class. Those of new labels are from `Model.issued` on.

    def take(self, images: np.ndarray) -> Self:
        columns = {name: column[images] for name, column in vars(self.images).items() if name != "empty"}
        return replace(self, images=replace(self.images, **columns), numbers=self.numbers[images])


def gather(session: Session, collection: Collection, scope: Scope, empty: int) -> SearchImages:
    """Collect the images within the ``scope``, except junk. The ``collection`` ends with the batch.

    Images whose features are gone are replaced by samples from their categories' Gaussians.
    ``empty`` is the id of the class of empty frames, or -1.
    """
    starts, sessions, categories = collection.starts, collection.session_of_image, collection.categories
    is_earlier = sessions < sessions[-1]
    is_wanted = scope.is_included & ((categories >= 0) | ~is_earlier)
    read = {at: collection.sessions[at].read() for at in np.unique(sessions[is_wanted]).tolist()}
    readable = {at: images for at, images in read.items() if images.has_features}
    is_gone = is_wanted & ~np.isin(sessions, list(readable))
    stand_ins, their_ids = _sample_stand_ins(session.model, categories[is_gone], session.seed)
    if len(stand_ins):
        session.note(_lost_features(sessions[is_gone]))

    def of_held(name: str) -> list[np.ndarray]:
        return [
            select_rows(getattr(images, name), is_wanted[starts[at] : starts[at + 1]])
            for at, images in readable.items()
        ]

    (held,) = np.nonzero(is_wanted & ~is_gone)
    parts = of_held("features")
    features = np.vstack([*parts, stand_ins.reshape(-1, parts[-1].shape[1])])
    order = row_order(features)

    def column(of_images: np.ndarray, of_stand_ins: np.ndarray | float | str) -> np.ndarray:
        return np.r_[of_images, np.broadcast_to(of_stand_ins, len(stand_ins))][order]

    groups, sites, times, p_animal = (
        np.concatenate(of_held(name)) for name in ("groups", "sites", "times", "p_animal")
    )
    label_ids = column(np.where(scope.is_supervised[held] | (p_animal < SURELY_EMPTY), categories[held], -1), their_ids)
    classes = np.unique(label_ids[label_ids >= 0])
    table = ImageTable(
        features=features[order],
        labels=np.where(label_ids >= 0, np.searchsorted(classes, label_ids), -1),
        groups=column(starts[sessions[held]] + groups, starts[-1] + np.arange(len(stand_ins))),
        batches=column(sessions[held], 0),
        sites=column(sites, ""),
        times=column(times, np.nan),
        previous=column(np.where(is_earlier, categories, -1)[held], their_ids),
        p_animal=column(p_animal, np.nan),
        empty=int(np.searchsorted(classes, empty)) if empty in classes else None,
    )
    return SearchImages(table, column(held, -1), classes)


def _sample_stand_ins(model: Model, gone: np.ndarray, seed: Seed) -> tuple[np.ndarray, np.ndarray]:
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
