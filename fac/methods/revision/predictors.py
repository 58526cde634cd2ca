"""What a category's worth is judged by. None is a raw distance, so that they carry over between kinds of photo.

A category's rival is the next choice of most of its rows.
"""

import numpy as np

from fac.compute.partitions import group_sums, renumbered
from fac.methods.revision.mixture import Mixture
from fac.methods.revision.setting import Setting

_NEIGHBOURS = 4  # categories whose sizes a category's is compared with


def predictors(mixture: Mixture, setting: Setting) -> dict[str, np.ndarray]:
    """Each is (K,)."""
    rivals = mixture.main_rivals
    of_shape = _separation(mixture, rivals) | _margins(mixture, rivals) | _unwhitened(mixture, rivals, setting)
    return of_shape | _sizes(mixture, rivals, setting) | _history(mixture, rivals) | _start(mixture, rivals, setting)


def _separation(mixture: Mixture, rivals: np.ndarray) -> dict[str, np.ndarray]:
    """The cosine of two true means is estimated as the mean cosine across, over the root of both cohesions."""
    counts, scales, each = mixture.counts, np.sqrt(mixture.cohesion), np.arange(len(mixture))
    means = mixture.sums / (np.maximum(counts, 1) * scales)[:, None].astype(np.float32)
    cosines = means @ means.T
    to_rival = cosines[each, rivals]
    anchor_counts = mixture.anchors.counts[rivals]
    to_anchor = np.vecdot(means, mixture.anchors.sums[rivals]) / np.maximum(anchor_counts, 1) / scales[rivals]
    cosines[:, counts < 3] = cosines[each, each] = cosines[each, rivals] = 0
    most = min(_NEIGHBOURS, len(each))
    neighbours = np.argpartition(cosines, -most, 1)[:, -most:]

    relative_cohesion = np.log(mixture.cohesion / np.median(mixture.cohesion[counts > 0]))
    log_sizes = np.log(np.maximum(mixture.sizes, 1))
    return {
        "cosine_to_rival": to_rival,
        "cosine_to_rivals_labels": np.where(anchor_counts > 0, to_anchor, to_rival),
        "cosine_to_next": cosines.max(1),
        "usual_cosine_to_rival": np.full(len(each), np.average(to_rival, weights=counts)),
        "cohesion": relative_cohesion,
        "rivals_cohesion": relative_cohesion[rivals],
        "size_among_neighbours": log_sizes - log_sizes[neighbours].mean(1),
    }


def _margins(mixture: Mixture, rivals: np.ndarray) -> dict[str, np.ndarray]:
    """A row's margin is its cosine to its category, less that to its next choice. A cut class has many near 0."""
    margins = mixture.contenders.cosines - mixture.contenders.rival_cosines
    counts = np.maximum(mixture.counts - mixture.anchors.counts, 1)
    means = mixture.total_of(margins) / counts
    variances = np.maximum(mixture.total_of(np.square(margins)) / counts - np.square(means), 0)
    relative = means / np.sqrt(mixture.cohesion)
    return {
        "margin": relative,
        "rivals_margin": relative[rivals],
        "margin_in_deviations": np.arcsinh(means / np.sqrt(variances + 1e-4)),
    }


def _unwhitened(mixture: Mixture, rivals: np.ndarray, setting: Setting) -> dict[str, np.ndarray]:
    """As in `_separation`. What differs much more before whitening than after it is likely pose or light."""
    categories = np.r_[mixture.categories, setting.ranks(setting.rows.categories[setting.fixed])]
    sums = group_sums(setting.unwhitened, categories, len(mixture))
    counts = np.maximum(np.bincount(categories, minlength=len(mixture)), 1)
    cohesion = ((np.vecdot(sums, sums) - counts) / np.maximum(counts * (counts - 1), 1)).clip(0.02, 1)
    means = sums / (counts * np.sqrt(cohesion))[:, None]
    return {
        "unwhitened_cosine_to_rival": np.vecdot(means, means[rivals]).clip(-1, 1.2),
        "unwhitened_cohesion": np.log(cohesion / np.median(cohesion[mixture.counts > 0])),
    }


def _sizes(mixture: Mixture, rivals: np.ndarray, setting: Setting) -> dict[str, np.ndarray]:
    """All but the last two are logarithms."""
    sizes, anchors = np.maximum(mixture.sizes, 1), mixture.anchors
    is_discovered = ~anchors.is_labelled & (mixture.counts > 0)
    discovered = sizes[is_discovered] if is_discovered.any() else np.ones(1)
    class_sizes = setting.task.class_sizes
    usual = np.median(class_sizes)
    founded = (~anchors.is_old & (mixture.counts > 0)).sum()

    # Were the category part of a labelled rival, that class would have gained this many times the usual rows.
    labelled = anchors.sizes[anchors.is_labelled].sum()
    usual_gain = (sizes[anchors.is_labelled].sum() - labelled) / max(labelled, 1) * anchors.sizes[rivals]
    excess = (sizes + sizes[rivals] - anchors.sizes[rivals] + 1) / (usual_gain + 1)
    return {
        "count": np.log(np.maximum(mixture.counts, 1)),
        "rivals_count": np.log(np.maximum(mixture.counts, 1))[rivals],
        "size": np.log(sizes / usual),
        "size_with_rival": np.log((sizes + sizes[rivals]) / usual),
        "size_among_discovered": np.log(sizes) - np.average(np.log(discovered), weights=discovered),
        "excess": np.where(anchors.is_labelled[rivals], np.log(excess), 0),
        "crowding": np.full(len(sizes), np.log((len(discovered) + 1) / (discovered.sum() / class_sizes.mean() + 1))),
        "over_the_count": np.full(len(sizes), np.log((founded + 3) / (setting.counted + 3))),
        "spread_of_class_sizes": np.full(len(sizes), np.log(class_sizes).std()),
        "labelled_share": np.full(len(sizes), labelled / sizes[anchors.is_labelled].sum() if labelled else 1),
    }


def _history(mixture: Mixture, rivals: np.ndarray) -> dict[str, np.ndarray]:
    """Two parts of one class come in the same sessions: their overlap is the Bhattacharyya coefficient."""
    anchors = mixture.anchors
    shares = mixture.presence / np.maximum(mixture.counts, 1)[:, None]
    in_batch = mixture.presence[:, -1] / mixture.presence[:, -1].sum()
    return {
        "overlap": np.sqrt(shares * shares[rivals]).sum(1),
        "is_old": anchors.is_old,
        "rival_is_old": anchors.is_old[rivals],
        "rival_is_labelled": anchors.is_labelled[rivals],
        "rivals_labelled_share": (anchors.sizes / np.maximum(mixture.sizes, 1))[rivals],
        "batch_in_discovered": np.full(len(mixture), in_batch[~anchors.is_labelled].sum()),
        "batch_in_new": np.full(len(mixture), in_batch[~anchors.is_old].sum()),
    }


def _start(mixture: Mixture, rivals: np.ndarray, setting: Setting) -> dict[str, np.ndarray]:
    """A second opinion: the categories that the rows had before the search."""
    start = renumbered(setting.start)
    shape = len(mixture), start.max() + 1
    table = np.bincount(mixture.categories * shape[1] + start, minlength=shape[0] * shape[1]).reshape(shape)
    shares = table / np.maximum(table.sum(1, keepdims=True), 1)
    return {
        "started_with_rival": np.sqrt(shares * shares[rivals]).sum(1),
        "started_by_itself": np.vecdot(shares, table / table.sum(0)),
    }
