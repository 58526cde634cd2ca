"""Content hashes and capture times of photos, which are read only where a file has changed."""

import stat
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from fac.core.fingerprints import content_hash, stamp_of
from fac.core.progress import Progress
from fac.core.types import Item, Skipped
from fac.sources.capture_time import capture_time

# All three are round numbers.
_FILES_A_TASK = 64
_MOST_TASKS = 2000  # roughly, for a scheduler to keep track of
_THREADS = 4

Map = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


def hash_files(
    items: Sequence[Item], seen: Iterable[Item], progress: Progress, spread: Map | None = None
) -> tuple[list[Item], list[Skipped]]:
    """The items with their content hashes. A ``seen`` file with the same size and times is not read again.

    ``spread`` stands in for ``map``, to have other machines read the files.
    """
    known = {item.place: item for item in seen}
    marked = [_as_seen(item, known) for item in items]
    size = _FILES_A_TASK if spread is None else max(_FILES_A_TASK, len(items) // _MOST_TASKS)
    tasks = [marked[start : start + size] for start in range(0, len(items), size)]

    results: list[Item | Skipped] = []
    pool = ThreadPoolExecutor(_THREADS)
    try:
        with progress("Checking files", len(items), "files") as advance:
            for done in (spread or pool.map)(_hash_task, tasks):
                results += done
                advance(len(done))
    finally:
        pool.shutdown(cancel_futures=True)
    hashed = [result for result in results if isinstance(result, Item)]
    skipped = [result for result in results if isinstance(result, Skipped)]
    return hashed, skipped


def hash_listed(items: Sequence[Item], seen: Sequence[Item], progress: Progress) -> list[Item]:
    """As `hash_files`, but an item whose file is gone stays, as it was seen. Empty frames are often deleted."""
    found = hash_files(items, seen, progress)[0] if items else []
    known = {item.place: item for item in [*seen, *found]}
    return [_as_seen(item, known) for item in items]


def _as_seen(item: Item, known: Mapping[tuple[str, str], Item]) -> Item:
    earlier = known.get(item.place)
    return replace(item, stamp=earlier.stamp, hash=earlier.hash, taken=earlier.taken) if earlier else item


def _hash_task(items: Sequence[Item]) -> list[Item | Skipped]:
    return [_hashed(item) for item in items]


def _hashed(item: Item) -> Item | Skipped:
    try:
        info = Path(item.path).stat()
        if not stat.S_ISREG(info.st_mode):
            return Skipped(item.path, "not a regular file")
        stamp = stamp_of(info)
        if item.stamp != stamp:
            item = replace(item, stamp=stamp, hash=content_hash(item), taken="")
        return item if item.taken else replace(item, taken=capture_time(item.path))
    except OSError as error:
        return Skipped(item.path, error.strerror or str(error))
