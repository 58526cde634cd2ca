"""Letting each row choose between a session's clusters and the known categories.

``clusters`` is (n,) throughout, with -1 for a row that is left to the known categories.
"""

import numpy as np

from fac.compute.partitions import group_sums, one_hot
from fac.compute.vectors import leave_one_out_cosines
from fac.methods.novelty.scores import KnownFit

# Set by hand, on held-out training rows.
_ALMOST_SURE = 0.97
_EM_ROUNDS = 4


def drop_known_rows(fit: KnownFit, clusters: np.ndarray, min_size: int) -> np.ndarray:
    """Take out the rows that are almost surely of known categories, and then the clusters that are too small."""
    _, is_known = _run_em(fit, clusters, conformity=0)
    return _drop_small(np.where(is_known < _ALMOST_SURE, clusters, -1), min_size)


def reassign_rows(
    fit: KnownFit, clusters: np.ndarray, is_new: np.ndarray, conformity: float, min_size: int
) -> np.ndarray:
    """Keep the clusters that are (k,) ``is_new``. Their rows may stay or leave, and any other row may join one."""
    chosen, is_known = _run_em(fit, _keep_clusters(clusters, is_new), conformity)
    return _drop_small(np.where(is_known < 0.5, chosen, -1), min_size)


def _run_em(fit: KnownFit, clusters: np.ndarray, conformity: float) -> tuple[np.ndarray, np.ndarray]:
    """Fit a mixture of the clusters by EM, in the same form as the known categories', and compare the two.

        log-odds(known | x) = log p(x | known) - log p(x | clusters) + conformity · log-odds(π)

    π is the share of the session that is known. It is held at ½ or below, so that it only ever draws rows
    toward the clusters. A row counts toward its cluster's mean with the probability that it is not known.

    Returns
    -------
    chosen : (n,) each row's cluster, or the likeliest where it has none
    is_known : (n,) probabilities
    """
    from scipy.special import expit, logsumexp

    k = clusters.max() + 1
    if k == 0:
        return clusters, np.ones(len(clusters))
    chosen, shares = clusters, np.ones(len(clusters), np.float32)
    is_known = np.full(len(clusters), 0.5)
    for _ in range(_EM_ROUNDS):
        memberships = one_hot(chosen, k) * shares[:, None]
        sizes = memberships.sum(0) + 1e-3
        cosines = leave_one_out_cosines(fit.features, memberships, group_sums(fit.features, chosen, k, shares))
        logits = fit.inverse_temperature * cosines + np.log(sizes / sizes.sum())
        chosen = np.where(clusters >= 0, clusters, logits.argmax(1))

        known_share = np.clip(is_known.mean(), 1e-3, 0.5)
        prior_log_odds = conformity * np.log(known_share / (1 - known_share))
        is_known = expit(fit.log_likelihoods - logsumexp(logits, axis=1) + prior_log_odds)
        shares = (1 - is_known).astype(np.float32)
    return chosen, is_known


def _keep_clusters(clusters: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
    """Number the (k,) ``is_kept`` clusters from 0, and give -1 to the rows of the others."""
    numbers = np.where(is_kept, np.cumsum(is_kept) - 1, -1)
    return np.append(numbers, -1)[clusters]


def _drop_small(clusters: np.ndarray, min_size: int) -> np.ndarray:
    sizes = np.bincount(clusters + 1)[1:]
    return _keep_clusters(clusters, sizes >= min_size)
