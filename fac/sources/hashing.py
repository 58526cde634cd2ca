"""Content hashes and capture times of photos, which are read only where a file has changed."""

import stat
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from fac.core.fingerprints import content_hash, stamp_of
from fac.core.progress import Progress
from fac.core.types import Item, Skipped
from fac.sources.capture_time import read_capture_time

# All three are round numbers.
_FILES_A_TASK = 64
_MOST_TASKS = 2000  # roughly, for a scheduler to keep track of
_THREADS = 4

Map = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


def hash_files(
    items: Sequence[Item], seen: Iterable[Item], progress: Progress, spread: Map | None = None
) -> tuple[list[Item], list[Skipped]]:
    """Return the items with their content hashes, and the files that cannot be read.

    A ``seen`` file with the same size and times is not read again. ``spread`` stands in for ``map``, to have other
    machines read the files.
    """
    marked = _copy_hashes(seen, items)
    size = _FILES_A_TASK if spread is None else max(_FILES_A_TASK, len(items) // _MOST_TASKS)
    tasks = [marked[start : start + size] for start in range(0, len(items), size)]
    hashed: list[Item] = []
    skipped: list[Skipped] = []
    with ThreadPoolExecutor(_THREADS) as pool, progress("Checking files", len(items), "files") as advance:
        for read, unread in (spread or pool.map)(_hash_task, tasks):
            hashed += read
            skipped += unread
            advance(len(read) + len(unread))
    return hashed, skipped


def hash_listed(items: Sequence[Item], seen: Sequence[Item], progress: Progress) -> list[Item]:
    """Do as `hash_files`, but keep an item whose file is gone as it was seen. Empty frames are often deleted."""
    found = hash_files(items, seen, progress)[0] if items else []
    return _copy_hashes([*seen, *found], items)


def _copy_hashes(seen: Iterable[Item], items: Sequence[Item]) -> list[Item]:
    known = {item.place: item for item in seen}
    copies = []
    for item in items:
        earlier = known.get(item.place)
        copies.append(replace(item, stamp=earlier.stamp, hash=earlier.hash, taken=earlier.taken) if earlier else item)
    return copies


def _hash_task(items: Sequence[Item]) -> tuple[list[Item], list[Skipped]]:
    hashed, skipped = [], []
    for item in items:
        try:
            info = Path(item.path).stat()
            if not stat.S_ISREG(info.st_mode):
                raise OSError("not a regular file")
            if item.stamp != (stamp := stamp_of(info)):
                item = replace(item, stamp=stamp, hash=content_hash(item), taken="")
            hashed.append(item if item.taken else replace(item, taken=read_capture_time(item.path)))
        except OSError as error:
            skipped.append(Skipped(item.path, error.strerror or str(error)))
    return hashed, skipped
