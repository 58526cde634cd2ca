"""The part of a category that one image speaks for.

Each image that a person has vouched for anchors a cell. Another image starts a cell of its own, and
the cells then share the category's rows out as k-means would, with every anchor held in its place.
"""

import numpy as np

from fac.compute.partitions import group_means, one_hot, renumbered
from fac.compute.vectors import l2_normalise, leave_one_out_cosines

_MOST_ROWS, _MOST_ANCHORS = 1000, 200  # that cells are drawn among; the others join the nearest cell
_SMOOTHED_OVER, _FIRST_MEMBERS, _ROUNDS = 3, 4, 3
_LEAST_LIKENESS = 0.4  # to the new cell, as a share of that to the nearest other


class Cells:
    def __init__(self, rows: np.ndarray, anchors: np.ndarray) -> None:
        """(n, d) unit-length rows, and for each -1, or the number that it shares with the other anchors of a cell."""
        self._rows, self._anchors = rows, anchors
        kinds = [(anchors >= 0, _MOST_ANCHORS), (anchors < 0, _MOST_ROWS)]
        self._drawn = np.concatenate([np.flatnonzero(own)[:: own.sum() // most + 1] for own, most in kinds])
        sample = rows[self._drawn]
        nearest = np.argsort(-sample @ sample.T)[:, : min(_SMOOTHED_OVER, len(sample) // 6) + 1]
        self._smoothed = l2_normalise(sample + sample[nearest].mean(1))
        self._cosines, self._held = self._smoothed @ self._smoothed.T, anchors[self._drawn] >= 0

    def loosest(self) -> int | None:
        """The free row that is nearer than any anchor to the most others. None where every row is an anchor."""
        if self._held.all():
            return None
        reach = self._cosines[:, self._held].max(1, keepdims=True)
        gains = np.maximum(self._cosines - reach, 0).sum(0) - (1 - reach[:, 0])
        return int(self._drawn[np.where(self._held, -np.inf, gains).argmax()])

    def around(self, row: int, *, chosen: bool) -> np.ndarray:
        """(n,) each row's cell, where the free ``row`` starts the last. It stays there if a person chose it."""
        seed = self._smoothed @ self._rows[row]
        here = np.flatnonzero(self._drawn == row)
        fixed = np.full(len(self._drawn), -1)
        fixed[self._held] = renumbered(self._anchors[self._drawn][self._held])
        count = fixed.max() + 2
        fixed[here] = count - 1
        pulls = np.c_[self._cosines @ one_hot(fixed, count - 1), seed]
        first = np.argsort(-pulls, 0)[: int(np.clip(len(fixed) // (2 * count), 1, _FIRST_MEMBERS))]
        shares = one_hot(fixed, count)
        shares[first, np.arange(count)] = 1
        for _ in range(_ROUNDS + 1):
            products = self._cosines @ shares
            lengths = (products * shares).sum(0) - 2 * shares * products + shares
            cells = np.where(fixed >= 0, fixed, ((products - shares) / np.sqrt(np.maximum(lengths, 1e-4))).argmax(1))
            shares = one_hot(cells, count)
        every = (self._rows @ l2_normalise(shares.T @ self._smoothed).T).argmax(1)
        every[(self._anchors >= 0) & (every == count - 1)] = 0
        every[self._drawn], every[row] = cells, count - 1
        # Smoothing lends a lone stray the looks of its neighbours, who are nothing like it.
        plain = leave_one_out_cosines(self._rows, one_hot(every, count))
        unlike = (every == count - 1) & (plain[:, -1] < _LEAST_LIKENESS * plain[:, :-1].max(1))
        unlike[row] &= not chosen and unlike.sum() < (every == count - 1).sum()
        every[unlike] = plain[unlike, :-1].argmax(1)
        return renumbered(every)


def gaps(means: np.ndarray, sizes: np.ndarray, usual: float) -> np.ndarray:
    """(k, k): 1 - the cosine between the true centres of groups, from the means of their unit-length rows.

    It is about 0 for two samples of one class, however small. ``usual`` is the cosine between two rows of a class.
    """
    pairs = sizes * (sizes - 1.0)
    cohesion = (np.square(means).sum(1) * np.square(sizes) - sizes + 3 * usual) / (pairs + 3)
    centres = means / np.sqrt(np.maximum(cohesion, 1e-3), dtype=np.float32)[:, None]
    return 1 - centres @ centres.T


def last_gap(rows: np.ndarray, cells: np.ndarray, usual: float) -> float:
    """Between the last cell and the nearest other."""
    return float(gaps(group_means(rows, cells), np.bincount(cells), usual)[-1, :-1].min())
