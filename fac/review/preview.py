"""What a person should see before a decision is saved: images that they did not pick, a lost class, a typing slip."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

import numpy as np

from fac.compute.partitions import rows_by_group
from fac.core.decisions import Decision
from fac.core.text import as_name, counted
from fac.review.actions import Action
from fac.review.subclusters import subsample
from fac.runs.concluded.assignments import Assignments

_MOST_MOVES = 8  # pairs of categories
_MOST_SHOWN = 48  # images, over all of them
_SHORTEST_NAME = 3  # letters; shorter ones are codes, which all differ by one


@dataclass(frozen=True)
class Move:
    source: str
    target: str
    size: int
    images: list[int]  # a sample


@dataclass(frozen=True)
class Preview:
    warnings: list[str] = field(default_factory=list)
    size: int = 0  # how many images change their category or name, beside those that were picked
    moves: list[Move] = field(default_factory=list)  # the largest
    has_followers: bool = False  # whether they are all lookalikes, any of which could be spared
    meant: str | None = None  # the name that the one typed may have been meant for
    is_number: bool = False  # whether what was typed is a plain number
    meant_id: int | None = None  # of the category that has that number


def check_spelling(assignments: Assignments, action: Action) -> Preview | None:
    """Ask about a new name that is a number, is one letter off another, or is the beginning of just one other."""
    if not isinstance(action.value, str) or assignments.find_by_name(action.value) is not None:
        return None
    typed = as_name(action.value).casefold()
    if re.fullmatch(r"0|[1-9][0-9]{0,8}", typed):
        return _as_number(assignments, action, int(typed))
    if len(typed) < _SHORTEST_NAME:
        return None
    names = [label for category, label in assignments.labels.items() if label and category != action.category]
    alike = [name for name in names if _is_one_letter_off(typed, name.casefold())]
    begun = [name for name in names if name.casefold().startswith(typed)]
    return Preview(meant=(alike or begun)[0]) if alike or len(begun) == 1 else None


def _as_number(assignments: Assignments, action: Action, number: int) -> Preview | None:
    """Digits and codes are fair names, so only a number that would found a category is always asked about."""
    category = assignments.successor(number)
    if category in assignments.labels and category != action.category:
        return Preview(meant=assignments.name(category), is_number=True, meant_id=category)
    return None if action.action == "name" else Preview(is_number=True)


def _is_one_letter_off(first: str, second: str) -> bool:
    if abs(len(first) - len(second)) > 1:
        return False
    shared = sum(block.size for block in SequenceMatcher(None, first, second).get_matching_blocks())
    return shared >= max(len(first), len(second)) - 1


def preview_decisions(
    before: Assignments, after: Assignments, decisions: Sequence[Decision], is_chosen: np.ndarray
) -> Preview | None:
    """Return None if the ``decisions`` need no second look. ``is_chosen`` is (N,): the images that were picked."""
    renamed = [category for category, label in after.labels.items() if before.labels.get(category, label) != label]
    has_changed = (before.categories != after.categories) | np.isin(after.categories, renamed)
    rows = np.flatnonzero(has_changed & ~is_chosen)
    warnings = list(_warnings(before, decisions))
    if not len(rows) and not warnings:
        return None

    by_pair = rows_by_group(before.categories[rows] * after.issued + after.categories[rows])
    largest = sorted((rows[members] for members in by_pair.values()), key=len, reverse=True)[:_MOST_MOVES]
    moves = []
    for moved in largest:
        source, target = before.name(int(before.categories[moved[0]])), after.name(int(after.categories[moved[0]]))
        shown = subsample(moved, max(_MOST_SHOWN * len(moved) // len(rows), _MOST_MOVES))
        moves.append(Move(source, target, len(moved), shown.tolist()))
    is_about_wholes = any(decision.action in ("name", "merge") for decision in decisions)
    return Preview(warnings, len(rows), moves, has_followers=not is_about_wholes)


def _warnings(before: Assignments, decisions: Sequence[Decision]) -> Iterator[str]:
    """Warn of images that would become junk, and of a named category that would, or would lose its name."""
    for decision in decisions:
        category, target = decision.category, decision.target
        if decision.action == "move" and target and target.id in before.junk:
            yield f"{before.name(target.id)} is marked as junk, and so is every image in it."
        if not category or not category.label:
            continue
        whole = f"{category.label}, with its {counted(category.size, 'image')},"
        merged_into = target if decision.action == "merge" else None
        if decision.action == "junk" or (merged_into and merged_into.id in before.junk):
            yield f"{whole} would be junk, and so would its images in later sessions."
        elif merged_into and merged_into.label:
            yield f"{whole} would no longer be told apart from {merged_into.label}."
