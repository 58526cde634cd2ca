"""Passing the labels of a few rows on to the rest of their clusters."""

from collections.abc import Sequence

import numpy as np

from fac.compute.arrays import in_parts
from fac.compute.partitions import group_means, rows_by_group
from fac.compute.vectors import l2_normalise
from fac.methods.whitening.projection import Prototypes

# A labelled row speaks for a category only with this share of the cosine that its members have.
_LEAST_FIT = 0.7


def homes(seen: np.ndarray, known: Prototypes) -> np.ndarray:
    """The category that each row is most like, or -1 where it is not like enough."""

    def home(part: np.ndarray) -> np.ndarray:
        cosines = part @ known.directions.T
        best = cosines.argmax(1)
        return np.where(cosines.max(1) >= _LEAST_FIT * known.typical[best], best, -1)

    return in_parts(home, seen)


def claim(
    seen: np.ndarray, found: np.ndarray, labels: np.ndarray, known: Sequence[str]
) -> tuple[list[str], np.ndarray]:
    """The label of every category, old and new, and each row's category.

    ``found`` is what the rows were given without regard to their ``labels``: one of the ``known``
    categories, a cluster numbered on from those, or -1. The labels are new ones, or empty. Each
    claims the place that holds most of its rows. An earlier category without a label takes the
    label of its strongest claimant; a cluster's rows go to the nearest of its claimants.
    """
    names, labelled = list(known), labels != ""
    categories = np.where(found < len(known), found, -1)
    new_labels, numbers = np.unique(labels[labelled], return_inverse=True)
    claimants: dict[int, list[int]] = {}
    guesses = found[labelled]
    places = [np.unique(guesses[group], return_counts=True) for group in rows_by_group(numbers).values()]
    for number in sorted(range(len(places)), key=lambda number: -places[number][1].max()):
        where, votes = places[number]
        if 2 * votes[best := np.where(where >= 0, votes, 0).argmax()] >= votes.sum() and where[best] >= 0:
            claimants.setdefault(int(where[best]), []).append(number)

    renamed = {own[0]: place for place, own in claimants.items() if place < len(known) and not known[place]}
    category_of = np.empty(len(new_labels), np.int64)
    for number, label in enumerate(new_labels.tolist()):
        category_of[number] = renamed.get(number, len(names))
        names[category_of[number] : category_of[number] + 1] = [label]
    categories[labelled] = category_of[numbers]

    directions = l2_normalise(group_means(seen[labelled], numbers)) if 0 < labelled.sum() < len(seen) else seen[:0]
    for place, group in rows_by_group(found).items():
        rest, rivals = group[~labelled[group]], claimants.get(place)
        if not len(rest) or place < 0 or (place < len(known) and known[place]):
            continue
        if (
            rivals is None
            and place >= len(known)
            and labelled[group].mean() >= max(labelled.mean() / 2, 2 / len(group))
        ):
            rivals = np.unique(np.searchsorted(new_labels, labels[group][labelled[group]])).tolist()  # part of a class
        if rivals:
            categories[rest] = category_of[rivals][(seen[rest] @ directions[rivals].T).argmax(1)]
        elif place >= len(known):
            categories[rest] = len(names)
            names.append("")
    return names, categories
