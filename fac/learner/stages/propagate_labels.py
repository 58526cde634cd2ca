"""Turning clusters into categories, and passing the labels of a few rows on to the rest of their clusters.

Below, a place is what `find_clusters` gave a row: a known category, a cluster numbered on from those, or -1.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fac.compute.partitions import group_means, rows_by_group
from fac.compute.vectors import l2_normalise
from fac.learner.stages.find_clusters import Clusters
from fac.learner.stages.group import Groups
from fac.learner.stages.whiten import Whitened
from fac.methods.protocols import WaitingClass


@dataclass(frozen=True)
class PseudoLabels:
    labels: list[str]  # of every category, old and new; empty for one that nobody has named
    categories: np.ndarray  # (g,) of each group, or -1 where it is to teach none
    announced: list[tuple[np.ndarray, WaitingClass]]  # rare classes that have become categories, with their groups


def propagate_labels(known: Sequence[str], groups: Groups, whitened: Whitened, clusters: Clusters) -> PseudoLabels:
    """Each new label claims the place that holds most of its rows.

    A known category without a label takes the label of its strongest claimant. Every other new label starts a
    category, and a cluster's unlabelled rows go to the nearest of its claimants. A cluster without any becomes a
    category without a label. ``known`` is the label of each category so far.
    """
    places, is_labelled = clusters.categories, whitened.labels != ""
    new_labels, label_of = np.unique(whitened.labels[is_labelled], return_inverse=True)
    claimants = _claimants(places[is_labelled], label_of)
    labels, category_of_label = _label_categories(known, new_labels.tolist(), claimants)

    categories = np.where(places < len(known), places, -1)
    categories[is_labelled] = category_of_label[label_of]
    is_mixed = 0 < is_labelled.sum() < len(is_labelled)
    directions = l2_normalise(group_means(whitened.projected[is_labelled], label_of)) if is_mixed else np.zeros(0)
    for place, rows in rows_by_group(places).items():
        unlabelled = rows[~is_labelled[rows]]
        is_cluster = place >= len(known)
        if not len(unlabelled) or place < 0 or (not is_cluster and known[place]):
            continue
        rivals = claimants.get(place, [])
        if is_cluster and not rivals and _is_part_of_a_labelled_class(is_labelled, rows):
            rivals = np.unique(np.searchsorted(new_labels, whitened.labels[rows[is_labelled[rows]]])).tolist()
        if rivals:
            nearest = (whitened.projected[unlabelled] @ directions[rivals].T).argmax(1)
            categories[unlabelled] = category_of_label[rivals][nearest]
        elif is_cluster:
            categories[unlabelled] = len(labels)
            labels.append("")

    of_every_group = groups.categories.copy()
    of_every_group[whitened.groups] = categories
    announced = [(whitened.groups[places == place], waiting) for place, waiting in clusters.announced.items()]
    return PseudoLabels(labels, of_every_group, announced)


def _claimants(places: np.ndarray, label_of: np.ndarray) -> dict[int, list[int]]:
    """By place, the labels that have half of their rows there or more, the one with most rows first.

    ``places`` and ``label_of``, a label's number, are of each labelled row.
    """
    tallies = [np.unique(places[rows], return_counts=True) for rows in rows_by_group(label_of).values()]
    claimants: dict[int, list[int]] = {}
    for label in sorted(range(len(tallies)), key=lambda label: -tallies[label][1].max()):
        where, votes = tallies[label]
        best = np.where(where >= 0, votes, 0).argmax()
        if where[best] >= 0 and 2 * votes[best] >= votes.sum():
            claimants.setdefault(int(where[best]), []).append(label)
    return claimants


def _label_categories(
    known: Sequence[str], new_labels: Sequence[str], claimants: dict[int, list[int]]
) -> tuple[list[str], np.ndarray]:
    """The label of every category, known or started by a new label; and the category of each new label."""
    named = {rivals[0]: place for place, rivals in claimants.items() if place < len(known) and not known[place]}
    labels = list(known)
    category_of_label = np.empty(len(new_labels), np.int64)
    for number, label in enumerate(new_labels):
        if number in named:
            category_of_label[number] = named[number]
            labels[named[number]] = label
        else:
            category_of_label[number] = len(labels)
            labels.append(label)
    return labels, category_of_label


def _is_part_of_a_labelled_class(is_labelled: np.ndarray, rows: np.ndarray) -> bool:
    """Whether a cluster has two labelled rows or more, and at least half of the session's share of them."""
    return bool(is_labelled[rows].mean() >= max(is_labelled.mean() / 2, 2 / len(rows)))
