"""An audit's sample, and its confidence interval. Both allow for the frames of a burst tending to agree."""

import secrets
from datetime import UTC, datetime

import numpy as np

from fac.compute.partitions import renumber_groups
from fac.core.errors import FacError
from fac.runs.concluded.assignments import Assignments
from fac.runs.concluded.history import History
from fac.store.draws import Draw, DrawnImage

_TAIL = 0.025  # on each side of a 95% interval


def draw_sample(history: History, size: int, random: np.random.Generator) -> Draw:
    """Draw ``size`` of the named images that nobody has checked, or all of them if there are no more."""
    assignments = history.assignments
    rows = find_unchecked_rows(assignments)
    if not len(rows):
        raise FacError(
            "there is nothing to audit, since every image that bears a name is labelled or has been checked; "
            "first name some categories in fac review"
        )
    categories, bursts = assignments.categories[rows], number_bursts(history)[rows]
    chosen = sample_systematically(categories, bursts, size, random)
    hashes = assignments.hashes[rows[chosen]].astype(str).tolist()
    names = [assignments.labels[category] for category in categories[chosen].tolist()]
    return Draw(
        uid=secrets.token_hex(8),
        time=datetime.now(UTC).isoformat(timespec="microseconds"),
        session=len(history.steps) - 1,
        after_entry=len(history.log),
        population=len(rows),
        size=len(chosen),
        images=tuple(map(DrawnImage, hashes, names, renumber_groups(bursts[chosen]).tolist())),
    )


def find_unchecked_rows(assignments: Assignments) -> np.ndarray:
    """Find the named and unchecked rows, with the first of any copies. Naming a category checks none of its images."""
    named = [category for category, label in assignments.labels.items() if label and category not in assignments.junk]
    is_checked = assignments.is_judged | np.isin(assignments.status, ("labelled", "reviewed", "junk"))
    rows = np.flatnonzero(np.isin(assignments.categories, named) & ~is_checked)
    return np.sort(rows[np.unique(assignments.hashes[rows], return_index=True)[1]])


def number_bursts(history: History) -> np.ndarray:
    """Give the frames of a burst one number, as (N,). The user's groups count even if the method ignores them."""
    bursts, firsts = history.assignments.groups.copy(), dict[tuple[int, str], int]()
    for row, (session, item) in enumerate(zip(history.assignments.sessions.tolist(), history.items(), strict=True)):
        if item.group:
            bursts[row] = firsts.setdefault((session, item.group), bursts[row])
    return bursts


def sample_systematically(
    categories: np.ndarray, bursts: np.ndarray, size: int, random: np.random.Generator
) -> np.ndarray:
    """Take a systematic sample of n rows, as positions in a random order. Each row has the same chance, size / n.

    The rows are lined up by category and then by burst, both shuffled, and taken at equal steps from a random start.
    So each category gets its share, and a burst that is shorter than a step gives a category at most one frame.
    """
    count = len(categories)
    size = min(size, count)
    keys = [random.permutation(count)[renumber_groups(each)] for each in (np.arange(count), bursts, categories)]
    steps = (random.integers(count) + count * np.arange(size)) // size
    return random.permutation(np.lexsort(keys)[steps])


def confidence_interval(is_right: np.ndarray, bursts: np.ndarray) -> tuple[float, float]:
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

    bursts = renumber_groups(bursts)
    frames, count, share = np.bincount(bursts), len(is_right), is_right.mean()
    least = count**2 / np.square(frames).sum()
    residuals = np.square(np.bincount(bursts, is_right) - share * frames).sum()
    if len(frames) == 1 or not residuals:
        return float(least)
    variance = residuals / count**2 * len(frames) / (len(frames) - 1) * (count - 1) / count
    for_few_bursts = (stdtrit(count - 1, _TAIL) / stdtrit(len(frames) - 1, _TAIL)) ** 2
    return float(np.clip(share * (1 - share) / variance * for_few_bursts, least, count))
