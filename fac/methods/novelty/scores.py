"""How well the known categories explain a session's rows, and the scores that mark a cluster as a new class."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from fac.compute.blocks import blocks
from fac.compute.partitions import rows_by_group
from fac.compute.vectors import leave_one_out_cosines
from fac.methods.whitening.prototypes import Prototypes, expected_cosine

# These shape the scores, and were chosen on held-out training rows. After a change, fit the weights again.
_DISTINCT_AT = 0.25  # a cluster is wholly distinct once the best category falls this far short of its own mean
_MIN_COSINE = 0.05  # bounds the denominator of the relative shortfall
_MAX_EXCESS = 2


@dataclass(frozen=True)
class KnownFit:
    """A session's rows under a mixture of the known categories: p(x) ∝ Σ share · exp(β cos(x, prototype))."""

    features: np.ndarray  # (n, d), projected
    prototypes: Prototypes
    inverse_temperature: float  # β
    likeliest: np.ndarray  # (n,) each row's most probable category
    cosines: np.ndarray  # (n,) to that category
    log_likelihoods: np.ndarray  # (n,) log p(x), up to a constant

    @classmethod
    def of(cls, features: np.ndarray, prototypes: Prototypes, inverse_temperature: float) -> Self:
        from scipy.special import logsumexp

        log_priors = np.log(prototypes.counts / prototypes.counts.sum()).astype(np.float32)
        likeliest = np.empty(len(features), np.int64)
        log_likelihoods = np.empty(len(features), np.float32)
        for block in blocks(len(features)):
            logits = inverse_temperature * (features[block] @ prototypes.directions.T) + log_priors
            likeliest[block] = logits.argmax(1)
            log_likelihoods[block] = logsumexp(logits, axis=1)
        cosines = np.vecdot(features, prototypes.directions[likeliest])
        return cls(features, prototypes, inverse_temperature, likeliest, cosines, log_likelihoods)

    @property
    def shortfalls(self) -> np.ndarray:
        """The (n,) amounts by which the rows' cosines are below what a member of their category could expect."""
        return self.prototypes.expected_cosines[self.likeliest] - self.cosines


class NoveltyScores(NamedTuple):
    """Four (k,) scores. Each is larger for a cluster that is more likely to be a new class."""

    gain: np.ndarray  # how much nearer its rows are to its mean than each is to its likeliest category
    distinctness: np.ndarray  # from 0, where one category explains them all as well as that mean, to 1
    novelty: np.ndarray  # the session's, so the same for all: its share in clusters · their mean distinctness²
    excess: np.ndarray  # log(its share of the session / its nearest category's share of the earlier rows)


def score_novelty(fit: KnownFit, clusters: np.ndarray, novelty: float | None = None) -> NoveltyScores:
    """Score each of k clusters.

    Parameters
    ----------
    clusters : (n,) from 0 to k - 1, or -1 for a row that is in none
    novelty : the session's novelty score, if an earlier pass has measured it
    """
    k = clusters.max() + 1
    gain, distinctness, novelties, excess = scores = NoveltyScores(*np.zeros((4, k)))
    if not k:
        return scores
    for cluster, rows in rows_by_group(clusters).items():
        if cluster >= 0:
            gain[cluster], distinctness[cluster], excess[cluster] = _score_cluster(fit, rows)

    if novelty is None:
        is_clustered = clusters >= 0
        novelty = is_clustered.mean() * distinctness[clusters[is_clustered]].mean() ** 2
    novelties[:] = novelty
    # Where new clusters outnumber the known categories, each one's share is small for that reason alone.
    excess += novelties * np.log(max(k / len(fit.prototypes), 1))
    return scores


def _score_cluster(fit: KnownFit, rows: np.ndarray) -> tuple[float, float, float]:
    """Compute the gain, distinctness and excess of the cluster with these row numbers."""
    prototypes, features = fit.prototypes, fit.features[rows]
    to_own_mean = leave_one_out_cosines(features, np.ones((len(rows), 1), np.float32)).mean()
    # Each category is judged as if its mean, too, rested on this many rows.
    scales = expected_cosine(prototypes.cohesion, max(len(rows) - 1, 1)) / prototypes.expected_cosines

    likeliest = fit.likeliest[rows]
    gain = to_own_mean - (fit.cosines[rows] * scales[likeliest]).mean()

    to_best_category = (scales * (prototypes.directions @ features.mean(0))).max()
    shortfall = (to_own_mean - to_best_category) / max(to_own_mean, _MIN_COSINE)
    distinctness = np.clip(shortfall / _DISTINCT_AT, 0, 1)

    nearest_category = np.bincount(likeliest).argmax()
    excess = np.log(len(rows) / len(fit.features) * prototypes.counts.sum() / prototypes.counts[nearest_category])
    return gain, distinctness, min(excess, _MAX_EXCESS)
