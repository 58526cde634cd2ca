"""Taking over what was said in another copy of the project. Its entries join the log, marked with what they missed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fac.core.decisions import HASH_DIGITS, MERGED, CategoryReference, Entry, label_of_key
from fac.core.errors import FacError
from fac.core.text import counted
from fac.runs.history import History
from fac.runs.upgrade_log import open_log
from fac.store.draws import Draw
from fac.store.root import Store


@dataclass(frozen=True)
class Merging:
    entries: list[Entry]  # new to this log, or with more of their images than it had
    draws: list[Draw]  # likewise
    notes: list[str]


def entries_to_merge(history: History, other: Path) -> Merging:
    """The other store is only read. What it says of images that this one lacks is left there, as they may be erased."""
    copy = Store(other)
    if not copy.spaces():
        raise FacError(f"{other} is not a store; give the folder that holds store.json")
    if copy.folder.resolve() == history.store.folder.resolve():
        raise FacError(f"{other} is this very store; give your colleague's copy")
    here = _hashes(history.store) | set(history.placed.hashes.astype(str).tolist())
    if here.isdisjoint(_hashes(copy)):
        raise FacError(f"{other} has none of this project's images, so it is not a copy of it")

    ours, theirs = history.log.entries(), open_log(copy).entries()
    own_by_uid = {entry.uid: entry for entry in ours}
    keys = _our_keys(ours, [entry.restricted(here.__contains__) for entry in theirs])
    their_numbers = {entry.uid: entry.number for entry in theirs}
    numbers_there = [their_numbers.get(entry.uid, 0) for entry in ours]  # of each of our entries, or 0
    numbers_here = {entry.uid: entry.number for entry in ours}
    taken: list[Entry] = []
    absent: set[str] = set()
    for entry in theirs:
        mentioned, own = _mentioned(entry), own_by_uid.get(entry.uid)
        known = _mentioned(own) if own else set()
        kept = (mentioned & here) | known
        absent |= mentioned - kept
        decisions = _with_keys(entry.restricted(kept.__contains__), keys).decisions
        if own is None:
            numbers_here[entry.uid] = len(numbers_there) + 1
            is_same_result = entry.step == history.steps[-1].key  # or else a row's ids would mean other categories
            here_as = replace(
                entry if is_same_result else replace(entry, sheet_rows=(), sheet_subjects=()),
                number=numbers_here[entry.uid],
                source=entry.source.removesuffix(MERGED) + MERGED,
                sessions=entry.sessions[: len(history.steps)],
                decisions=decisions,
                undoes=entry.undoes and numbers_here[theirs[entry.undoes - 1].uid],
                unseen=_unseen(entry, numbers_there),
            )
            taken.append(here_as)
            numbers_there.append(entry.number)
        elif known < mentioned & kept:
            taken.append(replace(own, decisions=decisions))
    note = (
        f"what was said there of {counted(len(absent), 'image')} that this store lacks was left out; "
        "if you add such images later, merge again"
    )
    return Merging(taken, _new_draws(history, copy, here), [note] if absent else [])


def _new_draws(history: History, copy: Store, here: set[str]) -> list[Draw]:
    """An audit that was begun in the other copy. Its answers are among the entries that are about to come."""
    ours, draws = {draw.uid: draw for draw in history.store.draws.read()}, []
    for draw in copy.draws.read():
        own = ours.get(draw.uid)
        known = {image.hash for image in own.images} if own else set()
        theirs = draw.restricted((here | known).__contains__)
        if known < {image.hash for image in theirs.images}:
            draws.append(replace(theirs, after_entry=own.after_entry if own else len(history.log)))
    return draws


def _hashes(store: Store) -> set[str]:
    tables = (session for space in store.spaces() for session in space.sessions())
    return {item.hash[:HASH_DIGITS] for session in tables for item in session.items()}


def _mentioned(entry: Entry) -> set[str]:
    return {content for decision in entry.decisions for content in decision.hashes()}


def _unseen(entry: Entry, numbers_there: Sequence[int]) -> tuple[tuple[int, int], ...]:
    """The runs of our entries that the author of theirs did not know of."""
    there = np.array(numbers_there, int)
    is_unseen = (there == 0) | (there > entry.number)
    for first, last in entry.unseen:
        is_unseen |= (first <= there) & (there <= last)
    edges = np.flatnonzero(np.diff(np.r_[False, is_unseen, False]))
    return tuple(zip((edges[::2] + 1).tolist(), edges[1::2].tolist(), strict=True))


def _our_keys(ours: Sequence[Entry], theirs: Sequence[Entry]) -> dict[str, str]:
    """For their keys of classes that we have under another: each copy gave its own to much the same images."""
    own_by_uid = {entry.uid: entry for entry in ours}
    keys: dict[str, str] = {}
    for entry in (entry for entry in theirs if entry.uid in own_by_uid):
        pairs = zip(_references([entry]), _references([own_by_uid[entry.uid]]), strict=False)
        keys |= {their.key: our.key for their, our in pairs}

    # Each class as it was first mentioned.
    our_samples, their_samples = (
        {each.key: set(each.images) for each in reversed(_references(log)) if not label_of_key(each.key)}
        for log in (ours, theirs)
    )
    spare = our_samples.keys() - their_samples.keys() - set(keys.values())
    holders: dict[str, list[str]] = {}
    for key in sorted(spare):
        for content in our_samples[key]:
            holders.setdefault(content, []).append(key)
    for key in sorted(their_samples.keys() - keys.keys() - our_samples.keys()):
        sample = their_samples[key]
        for best, _ in Counter(ours for content in sorted(sample) for ours in holders.get(content, ())).most_common(1):
            if best in spare and _are_alike(sample, our_samples[best]):
                keys[key] = best
                spare.remove(best)
    return keys


def _are_alike(first: set[str], second: set[str]) -> bool:
    """A sample has the lowest hashes, so two can be compared only as far as both go."""
    highest = min(max(first), max(second))
    return 2 * len(first & second) > sum(content <= highest for content in first | second)


def _references(entries: Sequence[Entry]) -> list[CategoryReference]:
    return [reference for entry in entries for decision in entry.decisions for reference in decision.references]


def _with_keys(entry: Entry, keys: dict[str, str]) -> Entry:
    def ours(reference: CategoryReference) -> CategoryReference:
        key, *aliases = (keys.get(each, each) for each in (reference.key, *reference.aliases))
        return replace(reference, key=key, aliases=tuple(aliases))

    return replace(entry, decisions=tuple(decision.with_references(ours) for decision in entry.decisions))
