"""Classifying a fixed camera's frames. Its burst says which animal a frame shows, and the frame if it shows one."""

from collections.abc import Sequence

import numpy as np

from fac.compute.blocks import blocks
from fac.compute.partitions import group_sums
from fac.core.groups import item_groups
from fac.core.subjects import read_p_animal
from fac.core.types import Assignment, Item
from fac.learner.classification import (
    DISSENT,
    choose_status,
    classify,
    confidence_factor,
    confidence_threshold,
    embed_features,
)
from fac.learner.model import Model
from fac.methods.mixture.confidence import CONFIDENT_FROM
from fac.methods.mixture.emptiness import EMPTY_FROM, empty_probability
from fac.methods.presets import Method

NO_CATEGORY = -1  # of an empty frame, where the model has no class for those


def classify_images(
    method: Method, model: Model, items: Sequence[Item], features: np.ndarray, empty: int | None
) -> Assignment:
    """As `classify`, but for the frames of fixed cameras as `classify_frames`."""
    guess, p_animal = classify(method, model, features), read_p_animal(items)
    categories, confidence, status = guess.categories, guess.confidence, guess.status.astype("U10")
    if frames := np.flatnonzero(~np.isnan(p_animal)).tolist():
        groups = item_groups([items[row] for row in frames])
        found = classify_frames(method, model, features[frames], groups, p_animal[frames], empty)
        categories[frames], confidence[frames], status[frames] = found.categories, found.confidence, found.status
    return Assignment(categories, confidence, status)


def classify_frames(
    method: Method, model: Model, features: np.ndarray, groups: Sequence[str], p_animal: np.ndarray, empty: int | None
) -> Assignment:
    """For n frames with their (n,) ``groups`` and ``p_animal``. ``empty`` is the id of the empty frames' class."""
    assert model.gaussians is not None
    classifier = method.head.classifier(model.head, model.gaussians)
    _, bursts = np.unique([group or f"\n{row}" for row, group in enumerate(groups)], return_inverse=True)
    weights = (p_animal + np.float32(0.01)) / np.bincount(bursts, p_animal + 0.01)[bursts].astype(np.float32)
    of_frames = embed_features(method, model, features)
    of_bursts = method.memory.prepare(group_sums(of_frames, bursts, bursts.max() + 1, weights))
    ids = np.array(model.ids)
    is_animal = (ids != empty) | (len(ids) == 1)

    def of_block(block: slice) -> Assignment:
        frame, burst = classifier(of_frames[block], None), classifier(of_bursts[bursts[block]], None)
        rows = np.arange(len(frame.probabilities))
        by_frame, by_burst = ((each.probabilities + 1e-12) * is_animal for each in (frame, burst))
        chosen = by_burst.argmax(1)
        leaves = by_frame.max(1) > DISSENT * by_frame[rows, chosen]
        chosen = np.where(leaves, by_frame.argmax(1), chosen)
        right = np.where(leaves, 0.5, (burst.probabilities * burst.purity)[rows, chosen])

        lead = 0 if empty is None else np.log((frame.probabilities @ (ids == empty) + 1e-12) / by_frame.max(1))
        of_empty = empty_probability(p_animal[block], lead)
        is_empty = of_empty > EMPTY_FROM
        categories = np.where(is_empty, NO_CATEGORY if empty is None else empty, ids[chosen])
        confidence = (np.where(is_empty, of_empty, right * (1 - of_empty)) * confidence_factor(model)).astype(
            np.float32
        )
        status = choose_status(confidence, burst.is_unfamiliar & ~is_empty, confidence_threshold(method.head))
        return Assignment(categories, confidence, np.where(is_empty & (of_empty < CONFIDENT_FROM), "doubtful", status))

    parts = [vars(of_block(block)).values() for block in blocks(len(features))]
    return Assignment(*map(np.concatenate, zip(*parts, strict=True)))
