"""Fine classes beside coarse ones, such as models of cars among other things."""

from dataclasses import replace
from math import ceil

import numpy as np

from fac.compute.partitions import group_sums, renumbered
from fac.compute.vectors import l2_normalise
from fac.methods.protocols import RevisionTask
from fac.methods.revision.axes import principal_axes
from fac.methods.revision.shifts import Blindness

# These were chosen on training rows.
_FEWEST_MEMBERS = 6  # clusters in a family
_MOST_KNOWN_MEMBERS = 1
_CORE, _FRINGE = 0.4, 0.15  # cosines to the family's axis: of those that make it one, and of any member
_MOST_OF_A_BATCH = 0.8
_DAMPING = 0.7  # not all, so that the family stays apart from the rest
_AXES = 8  # of a family, which are evened out to the last one
_MOST_MEASURED, _MOST_ROWS = 512, 4096  # categories and rows that axes are found from


def with_families_recounted(
    task: RevisionTask, blindness: Blindness, random: np.random.Generator
) -> tuple[RevisionTask, Blindness]:
    """A family of new clusters that no known category belongs to is counted again by itself.

    One resolution for a whole batch lumps the classes of a family where they are smaller than the others. If most
    of the batch is such a family, it may hold another.

    Its members also point nearly one way, that of "car", say. The ``blindness`` that is returned damps that.
    """
    batch, known = task.batch, task.gaussians.means
    (rows,) = np.nonzero(batch.categories >= len(known))
    rows = rows[~task.is_labelled[batch.categories[rows]]]
    for outsiders in [known, known[:0]] if len(known) else [known]:
        clusters = renumbered(task.batch.categories[rows])
        is_member = _family(
            group_sums(batch.features[rows], clusters, clusters.max(initial=-1) + 1), clusters, outsiders
        )
        if is_member.any():
            centre = outsiders.mean(0) if len(outsiders) else batch.features[rows].mean(0)
            blindness = _blind_to_family(blindness, batch.features[rows[is_member]], centre, random)
            task = _recounted(task, rows[is_member], blindness)
        if is_member.sum() <= _MOST_OF_A_BATCH * len(rows):
            break
    return task, blindness


def _family(sums: np.ndarray, clusters: np.ndarray, known: np.ndarray) -> np.ndarray:
    """(n,) the rows whose clusters point one way, where the (C, d) known means do not.

    That way is the first principal axis of the clusters' means, seen from the centre of the known ones or else
    from their own. ``sums`` is (k, d), and ``clusters`` (n,).
    """
    if len(sums) < _FEWEST_MEMBERS:
        return np.zeros(len(clusters), bool)
    means = sums / np.bincount(clusters)[:, None].astype(np.float32)
    directions = l2_normalise(np.vstack([means, known]) - (known if len(known) else means).mean(0))
    sample = directions[: len(means) : ceil(len(means) / _MOST_MEASURED)]
    cosines = directions @ l2_normalise(np.linalg.eigh(sample @ sample.T)[1][:, -1] @ sample)
    of_new, of_known = np.split(cosines * np.sign(np.sum(cosines[: len(means)] ** 3)), [len(means)])
    is_family = (of_new >= _CORE).sum() >= _FEWEST_MEMBERS and (of_known >= _CORE).sum() <= _MOST_KNOWN_MEMBERS
    return (of_new >= _FRINGE)[clusters] & is_family


def _blind_to_family(
    blindness: Blindness, features: np.ndarray, centre: np.ndarray, random: np.random.Generator
) -> Blindness:
    """Damps the way that its (n, d) rows point from the centre, and their own principal axes.

    No known class has shown how such things vary, and their largest differences are often of pose or colour.
    """
    mean = features.mean(0)
    blindness = blindness.damping(mean - centre, _DAMPING)
    axes, variances = principal_axes((features - mean)[:: ceil(len(features) / _MOST_ROWS)], _AXES, random)
    for axis, variance in zip(axes[:-1], variances[:-1], strict=True):
        blindness = blindness.damping(axis, 1 - np.sqrt(variances[-1] / (variance + 1e-30)))
    return blindness


def _recounted(task: RevisionTask, rows: np.ndarray, blindness: Blindness) -> RevisionTask:
    """The finer of the two partitions stands. If its clusters are small, its rows are weighted up to the usual size."""
    batch, gaussians = task.batch, task.gaussians
    features = blindness(batch.features[rows])
    projection = task.metric.projection(gaussians if len(gaussians.counts) else None, features)
    found = task.cluster_alone(replace(projection, centre=features.mean(0))(features))

    before = np.unique(batch.categories[rows])
    further = max(found.max() + 1 - len(before), 0)
    categories, weights = batch.categories.copy(), batch.weights.copy()
    if further:
        categories[rows] = np.r_[before, len(task.is_labelled) + np.arange(further)][found]
    weights[rows] = np.maximum(weights[rows], np.median(task.class_sizes) * (len(before) + further) / len(rows))
    recounted = replace(batch, categories=categories, weights=weights)
    return replace(task, batch=recounted, is_labelled=np.pad(task.is_labelled, (0, further)))
