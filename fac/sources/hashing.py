import os
import stat
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from fac.core.digests import digest
from fac.core.files import file_digest
from fac.core.progress import Progress
from fac.core.types import Item, Skipped

_FILES_A_TASK = 64


def content_hash(item: Item) -> str:
    whole = file_digest(Path(item.path))
    return digest(whole, item.box) if item.box else whole


def is_unchanged(item: Item) -> bool:
    """Whether its file is there, and still what was hashed."""
    try:
        info = Path(item.path).stat()
        return stat.S_ISREG(info.st_mode) and (_stamp(info) == item.stamp or content_hash(item) == item.hash)
    except OSError:
        return False


def hash_files(items: Sequence[Item], seen: Iterable[Item], progress: Progress) -> tuple[list[Item], list[Skipped]]:
    """The items with their content hashes. A ``seen`` file with the same size and times is not read again."""
    known = {(item.place, item.stamp): item.hash for item in seen}

    def hashed(item: Item) -> Item | Skipped:
        path = Path(item.path)
        try:
            info = path.stat()
            if not stat.S_ISREG(info.st_mode):
                return Skipped(item.path, "not a regular file")
            stamp = _stamp(info)
            return replace(item, stamp=stamp, hash=known.get((item.place, stamp)) or content_hash(item))
        except OSError as error:
            return Skipped(item.path, error.strerror or str(error))

    results: list[Item | Skipped] = []
    tasks = [items[start : start + _FILES_A_TASK] for start in range(0, len(items), _FILES_A_TASK)]
    with progress("Checking files", len(items), "files") as advance, ThreadPoolExecutor(4) as pool:
        for done in pool.map(lambda task: [hashed(item) for item in task], tasks):
            results += done
            advance(len(done))
    return [r for r in results if isinstance(r, Item)], [r for r in results if isinstance(r, Skipped)]


def _stamp(info: os.stat_result) -> str:
    return f"{info.st_size}:{info.st_mtime_ns}:{info.st_ctime_ns}"
