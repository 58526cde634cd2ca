"""Chooses the images of an audit."""

import secrets
from datetime import UTC, datetime

import numpy as np

from fac.compute.partitions import renumbered
from fac.core.errors import FacError
from fac.runs.concluded.assignments import Assignments
from fac.runs.concluded.history import History
from fac.store.draws import Draw, DrawnImage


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
        images=tuple(map(DrawnImage, hashes, names, renumbered(bursts[chosen]).tolist())),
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
    keys = [random.permutation(count)[renumbered(each)] for each in (np.arange(count), bursts, categories)]
    steps = (random.integers(count) + count * np.arange(size)) // size
    return random.permutation(np.lexsort(keys)[steps])
