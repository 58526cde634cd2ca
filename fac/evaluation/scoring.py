"""Accuracy where categories have no names: each is matched to at most one class, and the rest are errors."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from fac.core.errors import FacError, unknown

Matching = Literal["auto", "session", "pooled", "joint"]
Match = dict[Hashable, Hashable]  # category to class, or to None where it has none


@dataclass(frozen=True)
class Score:
    """Accuracies are percentages of the test rows whose class has been in a session; None where there are none."""

    last: float
    old: float | None  # on the classes of session 0
    new: float | None  # on all the others
    by_session: list[float | None]  # on the classes that each session brought
    assigned: list[float | None]  # of the categories that each session's own rows were given
    found: list[int]  # categories born in each of sessions 1, 2, …
    true: list[int]  # classes that first appeared in each of them
    count_error: float  # 100 · Σ|found - true| / Σ true
    matching: Matching


def score(
    truth: Sequence[ArrayLike],
    assigned: Sequence[ArrayLike],
    test_truth: ArrayLike,
    predicted: ArrayLike,
    *,
    matching: Matching = "auto",
) -> Score:
    """Score the categories ``predicted`` for a test set, given each session's ``truth`` and ``assigned`` categories.

    ``"session"`` matches a category once, in the session of its birth, to a class that no earlier
    category holds (Freeze and Cluster). ``"pooled"`` does so over all sessions after 0 together, so
    that a class may be found late. ``"auto"`` is pooled if any class returns, and otherwise session.
    ``"joint"`` makes one match on the test set itself (the proxy-anchor paper).
    """
    if matching not in get_args(Matching):
        raise unknown("matching", matching, get_args(Matching))
    classes, categories = [np.asarray(row) for row in truth], [np.asarray(row) for row in assigned]
    wanted, given = np.asarray(test_truth), np.asarray(predicted)
    if not classes or [row.shape for row in (*classes, wanted)] != [row.shape for row in (*categories, given)]:
        raise FacError("truth and categories differ in length; give one of each for every row of every session")
    arrivals = _arrivals(classes)
    brought = [np.array([name in group for name in wanted.tolist()], bool) for group in arrivals]
    if not (seen := np.any(brought, 0)).any():
        raise FacError("no test image is of a class that a session has; name the classes alike in both")
    if matching == "auto":
        matching = "pooled" if sum(len(np.unique(row)) for row in classes) > sum(map(len, arrivals)) else "session"

    rounds = list(zip(classes, categories, strict=True))
    if matching == "pooled" and rounds[1:]:
        rounds[1:] = [(np.concatenate(classes[1:]), np.concatenate(categories[1:]))]
    match: Match = {}
    for round_truth, round_categories in [(wanted[seen], given[seen])] if matching == "joint" else rounds:
        match |= _match_newcomers(round_truth, round_categories, match)

    right = _right(match, wanted, given)
    found, true = ([len(group) for group in groups[1:]] for groups in (_arrivals(categories), arrivals))
    return Score(
        last=100 * float(right[seen].mean()),
        old=_percent(right[brought[0]]),
        new=_percent(right[seen & ~brought[0]]),
        by_session=[_percent(right[rows]) for rows in brought],
        assigned=[_percent(_right(match, *pair)) for pair in zip(classes, categories, strict=True)],
        found=found,
        true=true,
        count_error=count_error(found, true),
        matching=matching,
    )


def count_error(found: Sequence[int], true: Sequence[int]) -> float:
    return 100 * sum(abs(one - other) for one, other in zip(found, true, strict=True)) / max(sum(true), 1)


def forgetting(matrix: Sequence[Sequence[float | None]]) -> float | None:
    """The mean fall of each earlier session's classes from their best accuracy before the last session."""
    falls = [
        max(row[session] or 0 for row in matrix[session:-1]) - final
        for session, final in enumerate(matrix[-1][:-1])
        if final is not None
    ]
    return sum(falls) / len(falls) if falls else None


def _arrivals(sessions: Sequence[np.ndarray]) -> list[set[Hashable]]:
    """The values that first appear in each session."""
    arrivals: list[set[Hashable]] = []
    for values in sessions:
        arrivals.append(set(values.tolist()).difference(*arrivals))
    return arrivals


def _match_newcomers(truth: np.ndarray, categories: np.ndarray, fixed: Match) -> Match:
    """The best one-to-one match of the categories that ``fixed`` lacks to the classes that it leaves free."""
    from scipy.optimize import linear_sum_assignment

    names, rows = np.unique(categories, return_inverse=True)
    classes, columns = np.unique(truth, return_inverse=True)
    overlap = np.zeros((len(names), len(classes)))
    np.add.at(overlap, (rows, columns), 1)
    held = set(fixed.values())
    is_born = np.array([name not in fixed for name in names.tolist()], bool)
    is_free = np.array([name not in held for name in classes.tolist()], bool)
    born, free, overlap = names[is_born].tolist(), classes[is_free].tolist(), overlap[is_born][:, is_free]
    pairs = zip(*linear_sum_assignment(overlap, maximize=True), strict=True)
    return dict.fromkeys(born) | {born[row]: free[column] for row, column in pairs if overlap[row, column]}


def _right(match: Match, truth: np.ndarray, categories: np.ndarray) -> np.ndarray:
    pairs = zip(categories.tolist(), truth.tolist(), strict=True)
    return np.array([match.get(category) == name for category, name in pairs], bool)


def _percent(right: np.ndarray) -> float | None:
    return 100 * float(right.mean()) if len(right) else None
