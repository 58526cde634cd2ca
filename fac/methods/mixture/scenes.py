"""Allowing for the scene in a fixed camera's frames, which makes a known animal look new in another season or place.

The measure is the *relative distance* of some rows from a labelled class: 1 less the cosine between their mean and
that of its labelled rows, before whitening, over the median of the same between two labelled classes. A scene seldom
moves a class so far.
"""

import numpy as np

from fac.compute.partitions import group_sums
from fac.compute.vectors import l2_normalise
from fac.methods.mixture.evidence import Evidence
from fac.methods.mixture.observations import CONTEXTS, Observations
from fac.methods.mixture.partition import Partition, cross_table

_WEIGHT = 6.0  # log-odds
_MOST_DISTANCE, _FEWEST_ROWS = 0.85, 6


def scene_log_odds(evidence: Evidence) -> np.ndarray:
    """(K, L) log-odds that each category is a labelled class: 6 · s · clip(1 - distance, ±1).

    Scenes average out over many sites. So s is the probability that two of its rows are of one fixed camera's site.
    """
    observed = evidence.observed
    if observed.at_cameras is None or observed.classes < 2:
        return np.zeros((evidence.count, max(observed.classes, 1)), np.float32)
    categories, sites = evidence.partition.categories, observed.contexts[CONTEXTS.index("site")]
    counts = cross_table(
        categories[observed.at_cameras], sites[observed.at_cameras], (evidence.count, int(sites.max()) + 1)
    )
    shares = np.square(counts / evidence.sizes[:, None]).sum(1)
    return _WEIGHT * shares[:, None] * (1 - _relative_distances(evidence.raw.sums, observed)).clip(-1, 1)


def split_off_distant_rows(partition: Partition, observed: Observations) -> Partition:
    """A labelled class's unlabelled rows become a category of their own if, taken together, they lie far from it.

    A class with few labels that takes in some rows of a new species is soon made of that species, and draws in more.
    """
    if observed.at_cameras is None or observed.classes < 2 or observed.k is not None:
        return partition
    is_guess = observed.at_cameras & (observed.labels < 0) & (partition.categories < observed.classes)
    classes = np.where(is_guess, partition.categories, -1)
    distances = _relative_distances(group_sums(observed.features, classes, observed.classes), observed).diagonal()
    sizes = np.bincount(classes[is_guess], minlength=observed.classes)
    is_split_off = is_guess & ((distances > _MOST_DISTANCE) & (sizes >= _FEWEST_ROWS))[classes]
    return Partition.of(partition.categories + len(partition) * is_split_off, partition.components)


def _relative_distances(sums: np.ndarray, observed: Observations) -> np.ndarray:
    """(K, L) from the (K, d) sums of some rows."""
    classes = l2_normalise(group_sums(observed.features, observed.labels, observed.classes))
    usual = np.median(1 - (classes @ classes.T)[np.triu_indices(observed.classes, 1)])
    return (1 - l2_normalise(sums) @ classes.T) / (usual + 1e-6)
