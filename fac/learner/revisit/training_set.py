"""From the categories that the search found to their Gaussians, and to what the head learns from."""

from dataclasses import replace

import numpy as np

from fac.compute.partitions import group_means, renumber_groups
from fac.learner.collection import Collection
from fac.learner.revisit.gather import SearchImages
from fac.learner.session import Session
from fac.methods.memory.gaussians import Gaussians
from fac.methods.mixture.reviser import Conclusion
from fac.methods.protocols import TrainingSet


def make_training_set(
    session: Session,
    collection: Collection,
    gathered: SearchImages,
    found: Conclusion,
    positions: np.ndarray,
    kept: Gaussians | None,
) -> TrainingSet:
    """Add the images to the ``kept`` statistics. ``positions`` has the model's position for each category found."""
    features, categories, is_labelled = _average_bursts(collection, gathered, positions[found.categories])
    gaussians = session.method.memory.update(kept, features, categories, session.engine.backend)
    components = replace(found.components, categories=positions[found.components.categories])
    predictors = {int(positions[category]): row for category, row in found.predictors.items()}
    return TrainingSet(features, categories, is_labelled, gaussians, components=components, predictors=predictors)


def select_changes(
    session: Session, collection: Collection, gathered: SearchImages, found: Conclusion
) -> tuple[SearchImages, Conclusion]:
    """Keep the batch, the earlier bursts that gave images to new categories, and the components of those categories.

    The search saw only a sample of the earlier categories, so nothing else is kept of those.
    """
    known = np.count_nonzero(gathered.classes < session.model.issued)
    numbers, bursts = gathered.numbers, collection.bursts[gathered.numbers]
    has_left = (numbers >= 0) & (found.categories >= known)
    is_kept = (numbers >= collection.starts[-2]) | ((numbers >= 0) & np.isin(bursts, bursts[has_left]))
    return gathered.take(is_kept), replace(
        found,
        categories=found.categories[is_kept],
        confidence=found.confidence[is_kept],
        is_unfamiliar=found.is_unfamiliar[is_kept],
        components=found.components.take((found.components.categories >= known) & ~found.components.are_labelled),
        predictors={category: row for category, row in found.predictors.items() if category >= known},
    )


def _average_bursts(
    collection: Collection, gathered: SearchImages, categories: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the mean of each burst's images in each category, that category, and whether it is labelled.

    Review takes the same means out of the statistics again.
    """
    images, numbers = gathered.images, gathered.numbers
    bursts = np.where(numbers < 0, len(collection) + np.arange(len(numbers)), collection.bursts[numbers])
    _, firsts, groups = np.unique(bursts * (categories.max() + 1) + categories, return_index=True, return_inverse=True)
    if len(firsts) == len(groups):
        return images.features, categories, images.labels >= 0
    groups, firsts = renumber_groups(firsts)[groups], np.sort(firsts)
    return group_means(images.features, groups), categories[firsts], images.labels[firsts] >= 0


def remove_earlier(session: Session, collection: Collection, gathered: SearchImages) -> Gaussians:
    """Take those of the gathered images that the model's statistics hold out of them."""
    model = session.model
    assert model.gaussians is not None
    earlier = gathered.take(gathered.images.previous >= 0)
    if not len(earlier.numbers):
        return model.gaussians
    features, categories, _ = _average_bursts(collection, earlier, np.searchsorted(model.ids, earlier.images.previous))
    return session.method.memory.remove(model.gaussians, features, categories)
