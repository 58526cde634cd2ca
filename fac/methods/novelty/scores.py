"""A session's clusters against the known categories. In ``clusters``, -1 stands for the likeliest of those."""

import numpy as np

from fac.compute.arrays import slices
from fac.compute.partitions import one_hot, rows_by_group
from fac.compute.vectors import leave_one_out_cosines, softmax
from fac.methods.whitening.projection import Prototypes, typical_cosine

SIGNS = ("gain", "distinctness", "novelty", "excess")
# A cluster is wholly distinct once the best single category falls this far short of its own mean.
_DISTINCT_AT = 0.25


class Contest:
    def __init__(self, rows: np.ndarray, known: Prototypes, sharpness: float) -> None:
        self.rows, self.known, self._sharpness = rows, known, sharpness
        priors = np.log(known.counts / known.counts.sum()).astype(np.float32)
        self.likeliest, self._known_logit = np.empty(len(rows), np.int64), np.empty(len(rows), np.float32)
        for part in slices(len(rows)):
            logits = sharpness * (rows[part] @ known.directions.T) + priors
            self.likeliest[part], self._known_logit[part] = logits.argmax(1), _log_sum_exp(logits)
        self._fit = np.vecdot(rows, known.directions[self.likeliest])
        self.shortfall = known.typical[self.likeliest] - self._fit

    def thin(self, clusters: np.ndarray, min_size: int) -> np.ndarray:
        """Take out of the clusters the rows that are almost surely of known categories."""
        return _large(np.where(self._compete(clusters, 0)[1] < 0.97, clusters, -1), min_size)

    def settle(self, clusters: np.ndarray, keep: np.ndarray, conformity: float, min_size: int) -> np.ndarray:
        """Let each row of the clusters to ``keep`` stay or return to the known categories; any other may join one."""
        chosen, returning = self._compete(_kept(clusters, keep), conformity)
        return _large(np.where(returning < 0.5, chosen, -1), min_size)

    def signs(self, clusters: np.ndarray, novelty: float | None = None) -> np.ndarray:
        """(clusters, `SIGNS`): what suggests that each is a new class.

        gain          how much nearer its rows are to its mean than each is to its likeliest category
        distinctness  from 0, where one category explains them all as well as that mean, to 1
        novelty       the share of the session that is in clusters, times their squared mean distinctness
        excess        the logarithm of its share of the session over its rival's share of the past
        """
        known, signs = self.known, np.zeros((clusters.max() + 1, len(SIGNS)))
        for cluster, group in rows_by_group(clusters).items():
            if cluster < 0:
                continue
            own = leave_one_out_cosines(self.rows[group], np.ones((len(group), 1), np.float32)).mean()
            # Each category is judged as if its mean, too, rested on this many rows.
            scales = typical_cosine(known.cohesion, max(len(group) - 1, 1)) / known.typical
            rivals, best = self.likeliest[group], (scales * (known.directions @ self.rows[group].mean(0))).max()
            gain = own - (self._fit[group] * scales[rivals]).mean()
            distinctness = np.clip((own - best) / max(own, 0.05) / _DISTINCT_AT, 0, 1)
            excess = np.log(
                len(group) / len(clusters) * known.counts.sum() / known.counts[np.bincount(rivals).argmax()]
            )
            signs[cluster] = gain, distinctness, 0, min(excess, 2)
        if len(signs):
            clustered = clusters >= 0
            signs[:, 2] = clustered.mean() * signs[clusters[clustered], 1].mean() ** 2 if novelty is None else novelty
            # Where new clusters outnumber the known categories, each one's share is small for that reason alone.
            signs[:, 3] += signs[:, 2] * np.log(max(len(signs) / len(known.counts), 1))
        return signs

    def _compete(self, clusters: np.ndarray, conformity: float) -> tuple[np.ndarray, np.ndarray]:
        """By EM: each row's cluster, its own or else the likeliest, and the chance that it is of a known category."""
        if (count := clusters.max() + 1) == 0:
            return clusters, np.ones(len(clusters))
        shares, returning = one_hot(clusters, count), np.full(len(clusters), 0.5)
        for _ in range(4):
            sizes, share = shares.sum(0) + 1e-3, np.clip(returning.mean(), 1e-3, 0.5)
            logits = self._sharpness * leave_one_out_cosines(self.rows, shares) + np.log(sizes / sizes.sum())
            chosen = np.where(clusters >= 0, clusters, logits.argmax(1))
            odds = self._known_logit - _log_sum_exp(logits) + conformity * np.log(share / (1 - share))
            returning = (1 + np.tanh(odds / 2)) / 2
            shares = one_hot(chosen, count) * (1 - returning[:, None]).astype(np.float32)
        return chosen, returning


def _kept(clusters: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """The clusters to keep, numbered from 0, and -1 for all other rows."""
    return np.append(np.where(keep, np.cumsum(keep) - 1, -1), -1)[clusters]


def _large(clusters: np.ndarray, min_size: int) -> np.ndarray:
    return _kept(clusters, np.bincount(clusters + 1)[1:] >= min_size)


def _log_sum_exp(logits: np.ndarray) -> np.ndarray:
    return logits.max(1) - np.log(softmax(logits).max(1))
