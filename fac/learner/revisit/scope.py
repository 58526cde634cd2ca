"""Choosing which of the earlier images a batch is sorted beside, and which of those may change their category."""

from typing import NamedTuple

import numpy as np

from fac.learner.collection import Collection
from fac.learner.revisit.sample import is_small_batch, sample_earlier
from fac.learner.session import Session
from fac.methods.memory.gaussians import Gaussians


class Scope(NamedTuple):
    is_included: np.ndarray  # (N,) for the images of the collection
    is_supervised: np.ndarray  # (N,) whether it keeps its category
    absent: Gaussians | None = None  # the earlier categories, if the batch is known to have no image of them
    is_sampled: bool = False


def choose_scope(session: Session, collection: Collection, growth: float) -> Scope:
    """The ``collection`` ends with the batch. As a rule, all of it is sorted again."""
    batch, gaussians = session.batch, session.model.gaussians
    start = len(collection) - len(batch.labels)
    is_earlier = np.arange(len(collection)) < start
    everything = np.ones(len(collection), bool)

    # With no class in common, the earlier images bear on the batch through their statistics alone.
    if batch.novel_only and batch.k != 0 and gaussians is not None:
        return Scope(~is_earlier, collection.is_supervised, absent=gaussians)
    # k counts the new classes beside the earlier categories, so those must stay as they are.
    if batch.k is not None:
        return Scope(everything, collection.is_supervised | is_earlier)
    if not any(batch.labels) and is_small_batch(start, len(batch.labels), growth):
        is_fixed, is_unsure = sample_earlier(session, collection)
        return Scope(~is_earlier | is_fixed | is_unsure, collection.is_supervised | is_fixed, is_sampled=True)
    return Scope(everything, collection.is_supervised)
