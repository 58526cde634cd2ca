"""Taking over the decisions of another copy of the project. Each entry is marked with those its author never saw."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fac.core.decisions import HASH_DIGITS, MERGED, CategoryReference, Entry, label_of_key
from fac.core.errors import FacError
from fac.core.progress import Progress
from fac.core.text import counted
from fac.review.log import replay_log
from fac.review.recorder import Outcome
from fac.review.session import ReviewSession
from fac.runs.concluded.history import History
from fac.runs.concluded.upgrade_log import open_log
from fac.store.reviews import find_undone
from fac.store.root import Store


def merge_copy(review: ReviewSession, other: Path, progress: Progress) -> Outcome:
    """The other store is only read. Its decisions on images that this one lacks stay there, as those may be erased."""
    with review.writing() as before:
        history, copy = review.history, Store(other)
        if not copy.spaces():
            raise FacError(f"{other} is not a store; give the folder that holds store.json")
        if copy.folder.resolve() == history.store.folder.resolve():
            raise FacError(f"{other} is this very store; give your colleague's copy")
        here = _hashes(history.store) | set(history.own.hashes.astype(str).tolist())
        if here.isdisjoint(_hashes(copy)):
            raise FacError(f"{other} has none of this project's images, so it is not a copy of it")

        entries, absent = _new_entries(history, copy, here)
        _copy_draws(history, copy, here)
        try:
            for entry in entries:
                history.log.put(entry)
            history.log.save()
        except BaseException:
            review.reopen()
            raise
        undone = find_undone(history.log.headings)
        outcome = replay_log(review, before, [each.number for each in entries if each.number not in undone], progress)
    if absent:
        note = f"their decisions on {counted(absent, 'image')} that this store lacks were left out"
        outcome.notes.insert(0, f"{note}; if you add such images later, merge again")
    return outcome if entries else replace(outcome, entry=None)


def _new_entries(history: History, copy: Store, here: set[str]) -> tuple[list[Entry], int]:
    """Return the entries that this log lacks in whole or in part, and how many of their images are not ``here``."""
    ours, theirs = history.log.entries(), open_log(copy).entries()
    own_by_uid = {entry.uid: entry for entry in ours}
    keys = _match_keys(ours, [entry.restricted(here.__contains__) for entry in theirs])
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
    return taken, len(absent)


def _copy_draws(history: History, copy: Store, here: set[str]) -> None:
    """Take over the audits that were begun in the other copy. Their answers are among the entries about to come."""
    ours = {draw.uid: draw for draw in history.store.draws.read()}
    for draw in copy.draws.read():
        own = ours.get(draw.uid)
        known = {image.hash for image in own.images} if own else set()
        theirs = draw.restricted((here | known).__contains__)
        if known < {image.hash for image in theirs.images}:
            history.store.draws.write(replace(theirs, after_entry=own.after_entry if own else len(history.log)))


def _hashes(store: Store) -> set[str]:
    return {item.hash[:HASH_DIGITS] for space in store.spaces() for item in space.items()}


def _mentioned(entry: Entry) -> set[str]:
    return {content for decision in entry.decisions for content in decision.hashes()}


def _unseen(entry: Entry, numbers_there: Sequence[int]) -> tuple[tuple[int, int], ...]:
    """Return the first and last number of each stretch of our entries that the author of theirs did not know of."""
    there = np.array(numbers_there, int)
    is_unseen = (there == 0) | (there > entry.number)
    for first, last in entry.unseen:
        is_unseen |= (first <= there) & (there <= last)
    edges = np.flatnonzero(np.diff(np.r_[False, is_unseen, False]))
    return tuple(zip((edges[::2] + 1).tolist(), edges[1::2].tolist(), strict=True))


def _match_keys(ours: Sequence[Entry], theirs: Sequence[Entry]) -> dict[str, str]:
    """Map their keys of classes to ours, where each copy gave a key of its own to much the same images."""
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
    unmatched = our_samples.keys() - their_samples.keys() - set(keys.values())
    holders: dict[str, list[str]] = {}
    for key in sorted(unmatched):
        for content in our_samples[key]:
            holders.setdefault(content, []).append(key)
    for key in sorted(their_samples.keys() - keys.keys() - our_samples.keys()):
        sample = their_samples[key]
        for best, _ in Counter(ours for content in sorted(sample) for ours in holders.get(content, ())).most_common(1):
            if best in unmatched and _are_alike(sample, our_samples[best]):
                keys[key] = best
                unmatched.remove(best)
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
