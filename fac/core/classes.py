"""An image's class in its two roles: a label is supervision, and truth is for evaluation."""

import re
from collections import defaultdict
from collections.abc import Sequence, Set

from fac.core.errors import FacError
from fac.core.text import MISSING, as_name, counted
from fac.core.types import Item

FEWEST_CLASSES = 2  # that anything can be learnt from, since it takes two to have a difference


def true_classes(session: int, items: Sequence[Item]) -> list[str]:
    """Return each image's true class, which is empty where it has none. At least one must have one."""
    names = [item.truth or item.label for item in items]
    if not any(names):
        raise FacError(
            f"session {session} has no true classes; extract or import it again with --truth, or with a truth column"
        )
    return names


def given_labels(items: Sequence[Item], *, supervised: bool) -> list[str]:
    """Return the labels that a method is given. This is the one place where truth can stand in for a label."""
    return [item.label or (item.truth if supervised else "") for item in items]


def require_classes(count: int, needed_by: str, advice: str) -> None:
    """Refuse a first session with so many labelled classes, if those are too few for what is to learn from them."""
    if count < FEWEST_CLASSES:
        raise FacError(
            f"session 0 has {counted(count, 'labelled class')}, and {needed_by} needs {FEWEST_CLASSES}; {advice}"
        )


def check_first_labels(labels: Set[str], source: str) -> None:
    """Refuse a first session whose images all have one label, which is likely to be a slip. "" stands for no label."""
    if 0 < len(labels) < FEWEST_CLASSES and "" not in labels:
        raise FacError(f"{source} gives session 0 only one class, {min(labels)!r}; add another, or pass --unlabelled")


def check_class_names(names: Set[str], earlier: Set[str]) -> list[str]:
    """Warn of class names that may be a missing value, or another spelling of each other or of ``earlier`` ones."""
    notes = [
        f"{name!r} was taken for the name of a class; if it means that there is none, leave those cells empty"
        for name in sorted(names & MISSING)
    ]
    spellings = defaultdict(list)
    for name in sorted((names | earlier) - {""}):
        spellings[_normalise_spelling(name)].append(name)
    if alike := [found for found in spellings.values() if len(found) > 1 and not names.isdisjoint(found)]:
        listed = "; ".join(" and ".join(map(repr, found)) for found in alike[:3])
        more = f"; and {len(alike) - 3:,} more" if len(alike) > 3 else ""
        notes.append(f"names that differ only in spelling are different classes ({listed}{more}); use one spelling")
    return notes


def _normalise_spelling(name: str) -> str:
    """Drop case, separators, and the zeros of a whole number that spreadsheets drop and pandas adds."""
    if number := re.fullmatch(r"0*([0-9]+)([.,]0+)?", name):
        return number[1]
    return re.sub(r"(?<=\S)[\s_-]+(?=\S)", " ", as_name(name).casefold())
