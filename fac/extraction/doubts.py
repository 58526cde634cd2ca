"""What was taken as it stands, but may not be what the user meant."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from fac.core.classes import name_doubts
from fac.core.groups import item_groups
from fac.core.text import MISSING, counted
from fac.core.types import Item, SessionKey, session_title
from fac.store.spaces import Space

_SPLITS = re.compile(r"train(ing)?|val(id(ation)?)?|test(ing)?|dev|eval|dcim", re.IGNORECASE)
_PREVIEWS = re.compile(r"_?(thumb(nail)?s?|previews?)", re.IGNORECASE)


def session_doubts(space: Space, keys: Iterable[SessionKey]) -> list[str]:
    """On these sessions as they now stand, whichever sources their rows came from."""
    tables = {key: space.session(key).items() for key in keys}
    names = {name for items in tables.values() for item in items for name in (item.label, item.truth)} - {""}
    others = (session for session in space.sessions() if names and session.key not in tables)
    with_classes = (session for session in others if session.summary().labelled or session.summary().with_truth)
    elsewhere = {name for session in with_classes for item in session.items() for name in (item.label, item.truth)}
    notes = name_doubts(names, elsewhere)
    for key, items in tables.items():
        notes += [f"in {session_title(key)}, {note}" for note in (*_conflicting_copies(items), *_reused_groups(items))]
    return notes


def layout_doubts(items: Sequence[Item]) -> list[str]:
    """On a folder whose top sub-folders were taken for classes, though they look like something else."""
    inner: dict[str, set[str]] = defaultdict(set)
    for item in items:
        if item.label or item.truth:
            top, *rest = PurePosixPath(item.id).parts
            inner[top].update(rest[:-1][:1])
    notes = [
        f"the folder {top!r} was taken for a class; if it holds previews, move it away and pass --replace"
        for top in inner
        if _PREVIEWS.fullmatch(top)
    ]
    nested = {top: names for top, names in inner.items() if names}
    shared = set.intersection(*nested.values()) if len(nested) == len(inner) > 1 else set()
    if len(shared) > 1 or any(_SPLITS.fullmatch(top) for top in nested):
        tops = sorted(nested, key=lambda top: (not _SPLITS.fullmatch(top), top))
        notes.append(
            f"the top folders, such as {_some(tops)}, were taken for the classes; if the classes are the folders "
            f"within them, such as {_some(sorted(shared or nested[tops[0]]))}, extract each top folder by itself, "
            "into a new --space or store"
        )
    return notes


def _some(names: Sequence[str]) -> str:
    return " and ".join(map(repr, names[:2]))


def _conflicting_copies(items: Sequence[Item]) -> Iterator[str]:
    first_copies: dict[str, Item] = {}
    conflicts = {}
    for item in items:
        if name := item.label or item.truth:
            first = first_copies.setdefault(item.hash, item)
            if name != (first.label or first.truth):
                conflicts[item.hash] = first, item
    if conflicts:
        one, other = (f"{item.id} ({item.label or item.truth})" for item in next(iter(conflicts.values())))
        yield (
            f"the same image is in two classes ({counted(len(conflicts), 'time')}), such as {one} and {other}; "
            "remove the wrong copy, and pass --replace"
        )


def _reused_groups(items: Sequence[Item]) -> Iterator[str]:
    groups = item_groups(items)
    if missing := sorted({item.group for item in items} & MISSING):
        yield f"the group {missing[0]!r} was taken to mean that there is none"
    if parted := sorted(
        {item.group for item, group in zip(items, groups, strict=True) if group not in ("", item.group)}
    ):
        yield (
            f"{counted(len(parted), 'group name')}, such as {parted[0]!r}, came from several files or sites; "
            "each file and site is taken to have groups of its own"
        )
    folders: dict[str, set[str]] = defaultdict(set)
    for item, group in zip(items, groups, strict=True):
        if group:
            folders[group].add(item.id.rpartition("/")[0])
    spread = sorted(group for group, found in folders.items() if len(found) > 1)
    # A burst may cross into a camera's next folder, but few do.
    if len(spread) > max(1, len(folders) // 10):
        yield (
            f"{counted(len(spread), 'group')}, such as {spread[0].splitlines()[0]!r}, have images in several folders, "
            "and each counts as one image; if each camera numbers its own bursts, add a site column"
        )
