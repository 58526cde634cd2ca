"""Classes too rare to form a cluster. Each waits, as a count and a mean, until it has rows enough."""

import numpy as np

from fac.compute.blocks import blocks
from fac.compute.partitions import group_means, one_hot, rows_by_group
from fac.compute.vectors import leave_one_out_cosines
from fac.core.types import State
from fac.methods.protocols import NoveltySplit, NoveltyTask, WaitingClass
from fac.methods.whitening.prototypes import Prototypes, expected_cosine

# These bound the state, and the time of a session.
_MOST_WAITING = 500
_MOST_OUTLIERS = 2000
# These were chosen on held-out training rows. Looser ones announce many false classes.
_LEAST_LIKENESS = 0.65  # an outlier must have this share of the cosine that a true member could expect
_ISOLATION = 0.8  # and this share of the cosine that it has to the nearest ordinary row
_SMALL_SESSION = 20  # rows; the margin grows with the logarithm of a session's size over this


def hold_rare_classes(
    state: State, task: NoveltyTask, categories: np.ndarray, *, margin: float, size: int
) -> NoveltySplit:
    """Take out of the (n,) ``categories`` the outliers that are much more like each other, or like a waiting class.

    A class starts from two rows that are each other's nearest outlier, so no single row is ever kept. It is
    announced once it has ``size`` rows, from two sessions or more. ``state`` holds the waiting classes' (w,)
    ``counts`` and (w, d) ``means``.
    """
    features, project = task.features, task.projection
    counts = state.get("counts", np.zeros(0, np.int64))
    means = state.get("means", np.zeros((0, features.shape[1]), np.float32))
    # The more rows there are, the more of them resemble each other by chance.
    margin = margin * max(np.log(len(features) / _SMALL_SESSION), 1)
    outliers = _Outliers(task.projected, task.prototypes, categories, margin)

    # Outliers join the waiting classes, pairs of the others start new ones, and the rest may then join those.
    joined = outliers.join(np.full(len(outliers.rows), -1), project(means), counts)
    pairs = outliers.pairs(joined < 0)
    joined[pairs] = len(counts) + np.arange(len(pairs))[:, None]
    means = np.vstack([means, features[outliers.rows[pairs]].mean(1)])
    joined = outliers.join(joined, project(means), np.r_[counts, [2] * len(pairs)])

    counts = np.pad(counts, (0, len(pairs)))
    categories = categories.copy()
    first_free = max(len(task.prototypes), categories.max() + 1)
    announced: dict[int, WaitingClass] = {}
    for waiting, positions in rows_by_group(joined).items():
        if waiting < 0:
            continue
        rows = outliers.rows[positions]
        before = int(counts[waiting])
        after = before + len(rows)
        if before and after >= size:
            categories[rows] = category = first_free + len(announced)
            announced[category] = WaitingClass(before, means[waiting].copy())
            counts[waiting] = 0
        else:
            categories[rows] = -1
            means[waiting] = (before * means[waiting] + features[rows].sum(0)) / after
            counts[waiting] = after

    # The largest stay, and among equals the newest.
    staying = np.sort(np.argsort(counts, kind="stable")[-_MOST_WAITING:])
    staying = staying[counts[staying] > 0]
    return NoveltySplit(categories, {"counts": counts[staying], "means": means[staying]}, announced)


class _Outliers:
    """The m rows whose cosine to their category falls short of the usual by more than the margin.

    A row's likeness to a mean is its cosine to it, over the cosine that a true member could expect.
    """

    def __init__(self, projected: np.ndarray, prototypes: Prototypes, categories: np.ndarray, margin: float) -> None:
        cosines, shortfalls = _fit_to_categories(projected, prototypes, categories)
        self.rows = np.argsort(-shortfalls)[: min(int((shortfalls > margin).sum()), _MOST_OUTLIERS)]
        self._projected = projected[self.rows]
        self._cohesion = float(np.median(prototypes.cohesion))

        # A known class's outliers have neighbours among its ordinary rows, and a rare class's rows have none.
        ordinary = np.delete(np.arange(len(projected)), self.rows)
        nearest = np.zeros(len(self.rows), np.float32)
        for block in blocks(len(ordinary)):
            nearest = np.maximum(nearest, (self._projected @ projected[ordinary[block]].T).max(1))

        to_beat_category = (cosines[self.rows] + margin) / self._cohesion**0.5
        to_beat_neighbour = _ISOLATION * nearest / self._cohesion
        self._needed_likeness = np.maximum(np.maximum(to_beat_category, to_beat_neighbour), _LEAST_LIKENESS)

    def join(self, joined: np.ndarray, directions: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """(m,) as ``joined``, where each -1 has become the waiting class that suits the outlier best, if any does."""
        if not len(counts):
            return joined
        advantages = self._advantages(directions, counts)
        return np.where((joined < 0) & (advantages.max(1) > 0), advantages.argmax(1), joined)

    def pairs(self, is_free: np.ndarray) -> np.ndarray:
        """(pairs, 2) the free outliers that suit each other best."""
        if not is_free.any():
            return np.zeros((0, 2), int)
        between = np.where(is_free & is_free[:, None], self._advantages(self._projected, np.ones(1)), -1)
        np.fill_diagonal(between, -1)
        each = np.arange(len(is_free))
        best = between.argmax(1)
        is_suited = between.max(1) > 0
        is_mutual = (best[best] == each) & is_suited & is_suited[best]
        return np.column_stack([each, best])[is_mutual & (each < best)]

    def _advantages(self, directions: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """(m, w) each outlier's likeness to each of w means of so many rows, less the likeness that it needs."""
        likeness = self._projected @ directions.T / expected_cosine(self._cohesion, counts)
        return likeness - self._needed_likeness[:, None]


def _fit_to_categories(
    projected: np.ndarray, prototypes: Prototypes, categories: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(n,) each row's cosine to its category, known or new, and (n,) how far that falls short of the usual there."""
    is_new = categories >= len(prototypes)
    cosines, usual = np.empty((2, len(projected)), np.float32)
    known = categories[~is_new]
    cosines[~is_new] = (projected[~is_new] * prototypes.directions[known]).sum(1)
    usual[~is_new] = prototypes.expected_cosines[known]
    if is_new.any():
        clusters = categories[is_new] - len(prototypes)
        memberships = one_hot(clusters, clusters.max() + 1)
        cosines[is_new] = (leave_one_out_cosines(projected[is_new], memberships) * memberships).sum(1)
        usual[is_new] = group_means(cosines[is_new, None], clusters)[clusters, 0]
    return cosines, usual - cosines
