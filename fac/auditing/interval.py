"""A confidence interval for a proportion, from a sample in which the frames of a burst tend to agree."""

import numpy as np

from fac.compute.partitions import renumbered

_TAIL = 0.025  # on each side of a 95% interval


def interval(is_right: np.ndarray, bursts: np.ndarray) -> tuple[float, float]:
    """The Korn-Graubard interval: Clopper and Pearson's exact one, at the effective sample size.

    With p the share that is right and n* that size, it runs from the 2.5% quantile of Beta(n* p, n* (1 - p) + 1)
    to the 97.5% quantile of Beta(n* p + 1, n* (1 - p)).

    Parameters
    ----------
    is_right : (n,) for each image of the sample, n ≥ 1
    bursts : (n,) equal for the frames of one burst
    """
    from scipy.special import betaincinv

    size = effective_size(is_right, bursts)
    right, wrong = size * is_right.mean(), size * (~is_right).mean()
    low = betaincinv(right, wrong + 1, _TAIL) if right else 0
    high = betaincinv(right + 1, wrong, 1 - _TAIL) if wrong else 1
    return float(low), float(high)


def effective_size(is_right: np.ndarray, bursts: np.ndarray) -> float:
    """How many independent images would tell as much: p (1 - p) / Var(p), with the variance taken between bursts.

    It is at most n. It is at least n² / Σ mᵢ², for bursts of mᵢ frames that are all right or all wrong together,
    which is assumed where the sample cannot show otherwise.
    """
    from scipy.special import stdtrit

    bursts = renumbered(bursts)
    frames, count, share = np.bincount(bursts), len(is_right), is_right.mean()
    least = count**2 / np.square(frames).sum()
    residuals = np.square(np.bincount(bursts, is_right) - share * frames).sum()
    if len(frames) == 1 or not residuals:
        return float(least)
    variance = residuals / count**2 * len(frames) / (len(frames) - 1) * (count - 1) / count
    for_few_bursts = (stdtrit(count - 1, _TAIL) / stdtrit(len(frames) - 1, _TAIL)) ** 2
    return float(np.clip(share * (1 - share) / variance * for_few_bursts, least, count))
