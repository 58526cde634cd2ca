"""Classes too rare to form a cluster. Each waits, as a count and a mean, until it has rows enough."""

import numpy as np

from fac.compute.arrays import slices
from fac.compute.partitions import group_means, one_hot, rows_by_group
from fac.compute.vectors import leave_one_out_cosines
from fac.core.types import State
from fac.methods.novelty.scores import Contest
from fac.methods.protocols import Split
from fac.methods.whitening.projection import Projection, Prototypes, typical_cosine

_MOST_WAITING = 500
_MOST_STRAYS = 2000
# A stray must have this share of the cosine that a true member could expect.
_LEAST_LIKENESS = 0.65
# And this share of the cosine that it has to the nearest row that is no stray.
_ISOLATION = 0.8


def hold_rare(
    state: State,
    rows: np.ndarray,
    view: Projection,
    contest: Contest,
    categories: np.ndarray,
    *,
    margin: float,
    size: int,
) -> Split:
    """Take out of ``categories`` the stray rows that are much more like each other, or like a waiting class.

    A class starts from two rows that are each other's nearest stray, so no single row is ever kept.
    It is announced once it has ``size`` rows, from two sessions or more.
    """
    counts = state.get("counts", np.zeros(0, np.int64))
    means = state.get("means", np.zeros((0, rows.shape[1]), np.float32))
    # The more rows there are, the more of them resemble each other by chance.
    strays = _Strays(contest.rows, contest.known, categories, margin * max(np.log(len(rows) / 20), 1))
    joined = strays.join(np.full(len(strays.rows), -1), view(means), counts)
    pairs = strays.pairs(joined < 0)
    joined[pairs] = len(counts) + np.arange(len(pairs))[:, None]
    means = np.vstack([means, rows[strays.rows[pairs]].mean(1)])
    joined = strays.join(joined, view(means), np.r_[counts, [2] * len(pairs)])

    counts, categories = np.pad(counts, (0, len(pairs))), categories.copy()
    earlier, born = {}, max(len(contest.known.counts), categories.max() + 1)
    for entry, group in rows_by_group(joined).items():
        if entry < 0:
            continue
        before, own = int(counts[entry]), strays.rows[group]
        if before and before + len(own) >= size:
            categories[own], earlier[born], counts[entry] = born, (before, means[entry].copy()), 0
            born += 1
        else:
            means[entry] = (before * means[entry] + rows[own].sum(0)) / (before + len(own))
            categories[own], counts[entry] = -1, before + len(own)
    # The largest stay, and among equals the newest.
    staying = np.sort(np.argsort(counts, kind="stable")[-_MOST_WAITING:])
    staying = staying[counts[staying] > 0]
    return Split(categories, {"counts": counts[staying], "means": means[staying]}, earlier)


class _Strays:
    """The rows whose cosine to their category falls short of the usual by more than the margin."""

    def __init__(self, seen: np.ndarray, known: Prototypes, categories: np.ndarray, margin: float) -> None:
        fit, shortfall = _fit(seen, known, categories)
        self.rows = np.argsort(-shortfall)[: min(int((shortfall > margin).sum()), _MOST_STRAYS)]
        self._seen, self._cohesion = seen[self.rows], float(np.median(known.cohesion))
        # A known class's outliers have neighbours among its ordinary rows, and a rare class's rows have none.
        ordinary, nearest = np.delete(np.arange(len(seen)), self.rows), np.zeros(len(self.rows), np.float32)
        for part in slices(len(ordinary)):
            nearest = np.maximum(nearest, (self._seen @ seen[ordinary[part]].T).max(1))
        needed = np.maximum((fit[self.rows] + margin) / self._cohesion**0.5, _ISOLATION * nearest / self._cohesion)
        self._needed = np.maximum(needed, _LEAST_LIKENESS)[:, None]

    def join(self, joined: np.ndarray, directions: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Give each stray that has no waiting class yet the one that suits it best, if any does."""
        if not len(counts):
            return joined
        advantages = self._advantages(directions, counts)
        return np.where((joined < 0) & (advantages.max(1) > 0), advantages.argmax(1), joined)

    def pairs(self, free: np.ndarray) -> np.ndarray:
        """(pairs, 2): the free strays that suit each other best."""
        if not free.any():
            return np.zeros((0, 2), int)
        between = np.where(free & free[:, None], self._advantages(self._seen, np.ones(1)), -1)
        np.fill_diagonal(between, -1)
        each, best, suited = np.arange(len(free)), between.argmax(1), between.max(1) > 0
        return np.column_stack([each, best])[(each < best) & (best[best] == each) & suited & suited[best]]

    def _advantages(self, directions: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Positive where a stray suits the mean of so few rows as a member might, and better than its category."""
        return self._seen @ directions.T / typical_cosine(self._cohesion, counts) - self._needed


def _fit(seen: np.ndarray, known: Prototypes, categories: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's cosine to its category, known or new, and how far that falls short of the usual there."""
    clusters = categories - len(known.counts)
    old, new = clusters < 0, clusters >= 0
    fit, usual = np.empty((2, len(seen)), np.float32)
    fit[old], usual[old] = (seen[old] * known.directions[categories[old]]).sum(1), known.typical[categories[old]]
    if new.any():
        shares = one_hot(clusters[new], clusters.max() + 1)
        fit[new] = (leave_one_out_cosines(seen[new], shares) * shares).sum(1)
        usual[new] = group_means(fit[new, None], clusters[new])[clusters[new], 0]
    return fit, usual - fit
