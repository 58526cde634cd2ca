"""Accuracy where categories have no names: each is matched to at most one class, and the rest are errors."""

from collections.abc import Container, Hashable, Sequence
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

    A row is right where match(its category) is its class. The match is one-to-one, and has the greatest
    overlap (the Hungarian algorithm) on the rows that ``matching`` names.

    Parameters
    ----------
    truth, assigned : for each session, (n_t,) the class and the category of its rows
    test_truth, predicted : (m,) the same for the test set
    matching :
        ``"session"`` matches a category once, in the session of its birth, to a class that no earlier
        category holds (Freeze and Cluster). ``"pooled"`` does so over all sessions after 0 together, so
        that a class may be found late. ``"auto"`` is pooled if any class returns, and otherwise session.
        ``"joint"`` makes one match on the test set itself (the proxy-anchor paper, equation 8).
    """
    if matching not in get_args(Matching):
        raise unknown("matching", matching, get_args(Matching))
    classes = [np.asarray(session) for session in truth]
    categories = [np.asarray(session) for session in assigned]
    test_classes = np.asarray(test_truth)
    test_categories = np.asarray(predicted)
    class_shapes = [rows.shape for rows in (*classes, test_classes)]
    category_shapes = [rows.shape for rows in (*categories, test_categories)]
    if not classes or class_shapes != category_shapes:
        raise FacError("truth and categories differ in length; give one of each for every row of every session")

    new_classes = _find_first_appearances(classes)
    brought_by = [_is_among(test_classes, names) for names in new_classes]  # for each session, a mask of test rows
    is_scored = np.any(brought_by, 0)
    if not is_scored.any():
        raise FacError("no test image is of a class that a session has; name the classes alike in both")

    matching = choose_matching(classes, matching)
    sessions = list(zip(classes, categories, strict=True))
    if matching == "joint":
        rounds = [(test_classes[is_scored], test_categories[is_scored])]
    elif matching == "pooled" and len(sessions) > 1:
        rounds = [sessions[0], (np.concatenate(classes[1:]), np.concatenate(categories[1:]))]
    else:
        rounds = sessions
    match: Match = {}
    for round_classes, round_categories in rounds:
        match |= _match_new_categories(round_classes, round_categories, match)

    right = _is_right(match, test_classes, test_categories)
    is_old = brought_by[0]
    found = [len(born) for born in _find_first_appearances(categories)[1:]]
    true = [len(names) for names in new_classes[1:]]
    return Score(
        last=100 * float(right[is_scored].mean()),
        old=_percent(right[is_old]),
        new=_percent(right[is_scored & ~is_old]),
        by_session=[_percent(right[rows]) for rows in brought_by],
        assigned=[_percent(_is_right(match, *session)) for session in sessions],
        found=found,
        true=true,
        count_error=count_error(found, true),
        matching=matching,
    )


def choose_matching(classes: Sequence[np.ndarray], matching: Matching) -> Matching:
    """Decide what ``"auto"`` means for sessions of these true classes."""
    if matching != "auto":
        return matching
    a_class_returns = sum(len(np.unique(session)) for session in classes) > sum(
        map(len, _find_first_appearances(classes))
    )
    return "pooled" if a_class_returns else "session"


def count_error(found: Sequence[int], true: Sequence[int]) -> float:
    """100 · Σ|found - true| / Σ true, from each session's number of new categories and of new classes."""
    errors = sum(abs(categories - classes) for categories, classes in zip(found, true, strict=True))
    return 100 * errors / max(sum(true), 1)


def forgetting(matrix: Sequence[Sequence[float | None]]) -> float | None:
    """The mean fall of each earlier session's classes from their best accuracy before the last session.

    ``matrix[t][s]`` is a(t, s), the accuracy after session t on the classes that session s brought. With
    T the last session, this is the mean over s < T of max_{s ≤ t < T} a(t, s) - a(T, s). Sessions without
    test rows are left out, and the result is None where that leaves none.
    """
    falls = []
    for session, final in enumerate(matrix[-1][:-1]):
        if final is not None:
            best = max(row[session] or 0 for row in matrix[session:-1])
            falls.append(best - final)
    return sum(falls) / len(falls) if falls else None


def _find_first_appearances(sessions: Sequence[np.ndarray]) -> list[set[Hashable]]:
    """For each session, the values that no earlier one has."""
    appearances: list[set[Hashable]] = []
    for values in sessions:
        appearances.append(set(values.tolist()).difference(*appearances))
    return appearances


def _match_new_categories(truth: np.ndarray, categories: np.ndarray, fixed: Match) -> Match:
    """The best one-to-one match of the categories that ``fixed`` lacks to the classes that it leaves free.

    ``truth`` and ``categories`` are (n,). A category that is left over, or shares no row with its class, gets None.
    """
    from scipy.optimize import linear_sum_assignment

    category_names, category_numbers = np.unique(categories, return_inverse=True)
    class_names, class_numbers = np.unique(truth, return_inverse=True)
    overlap = np.zeros((len(category_names), len(class_names)))
    np.add.at(overlap, (category_numbers, class_numbers), 1)

    is_new = ~_is_among(category_names, fixed.keys())
    is_free = ~_is_among(class_names, set(fixed.values()))
    new_categories = category_names[is_new].tolist()
    free_classes = class_names[is_free].tolist()
    overlap = overlap[is_new][:, is_free]

    match: Match = dict.fromkeys(new_categories)
    for row, column in zip(*linear_sum_assignment(overlap, maximize=True), strict=True):
        if overlap[row, column]:
            match[new_categories[row]] = free_classes[column]
    return match


def _is_among(values: np.ndarray, names: Container[Hashable]) -> np.ndarray:
    """As `np.isin`, but by Python's equality, which never takes a number for a text."""
    return np.fromiter(map(names.__contains__, values.tolist()), bool, len(values))


def _is_right(match: Match, truth: np.ndarray, categories: np.ndarray) -> np.ndarray:
    pairs = zip(categories.tolist(), truth.tolist(), strict=True)
    return np.array([match.get(category) == name for category, name in pairs], bool)


def _percent(right: np.ndarray) -> float | None:
    return 100 * float(right.mean()) if len(right) else None
