"""Turning clusters into categories, and passing the labels of a few rows on to the rest of their clusters.

Below, a row's cluster is what `find_clusters` gave it: a known category, a new one numbered on from those, or -1.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fac.compute.partitions import group_means, rows_by_group
from fac.compute.vectors import l2_normalise
from fac.learner.session import Session
from fac.learner.stages.find_clusters import Clusters
from fac.learner.stages.group import Groups
from fac.learner.stages.whiten import Whitened
from fac.methods.protocols import PendingClass


@dataclass(frozen=True)
class PseudoLabels:
    labels: list[str]  # of every category, old and new; empty for one that nobody has named
    categories: np.ndarray  # (g,) of each group, or -1 where it is in none
    announced: list[tuple[np.ndarray, PendingClass]]  # rare classes that have become categories, with their groups


def propagate_labels(session: Session, groups: Groups, whitened: Whitened, clusters: Clusters) -> PseudoLabels:
    """Each new label claims the cluster that holds most of its rows.

    A known category without a label takes the label of its strongest claimant. Every other new label starts a
    category, and a cluster's unlabelled rows go to the nearest of its claimants. A cluster without any becomes a
    category without a label.
    """
    known = session.model.labels
    found, is_labelled = clusters.categories, whitened.labels != ""
    new_labels, label_of = np.unique(whitened.labels[is_labelled], return_inverse=True)
    claimants = _claimants(found[is_labelled], label_of)
    labels, category_of_label = _label_categories(known, new_labels.tolist(), claimants)

    categories = np.where(found < len(known), found, -1)
    categories[is_labelled] = category_of_label[label_of]
    is_mixed = 0 < is_labelled.sum() < len(is_labelled)
    directions = l2_normalise(group_means(whitened.projected[is_labelled], label_of)) if is_mixed else np.zeros(0)
    for cluster, rows in rows_by_group(found).items():
        unlabelled = rows[~is_labelled[rows]]
        is_new = cluster >= len(known)
        if not len(unlabelled) or cluster < 0 or (not is_new and known[cluster]):
            continue
        rivals = claimants.get(cluster, [])
        if is_new and not rivals and _is_part_of_a_labelled_class(is_labelled, rows):
            rivals = np.unique(np.searchsorted(new_labels, whitened.labels[rows[is_labelled[rows]]])).tolist()
        if rivals:
            nearest = (whitened.projected[unlabelled] @ directions[rivals].T).argmax(1)
            categories[unlabelled] = category_of_label[rivals][nearest]
        elif is_new:
            categories[unlabelled] = len(labels)
            labels.append("")

    of_every_group = groups.categories.copy()
    of_every_group[whitened.groups] = categories
    announced = [(whitened.groups[found == cluster], waiting) for cluster, waiting in clusters.announced.items()]
    return PseudoLabels(labels, of_every_group, announced)


def _claimants(found: np.ndarray, label_of: np.ndarray) -> dict[int, list[int]]:
    """By cluster, the labels that have half of their rows there or more, the one with most rows first.

    ``found`` and ``label_of``, a label's number, are of each labelled row.
    """
    tallies = [np.unique(found[rows], return_counts=True) for rows in rows_by_group(label_of).values()]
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
    named = {rivals[0]: cluster for cluster, rivals in claimants.items() if cluster < len(known) and not known[cluster]}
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
