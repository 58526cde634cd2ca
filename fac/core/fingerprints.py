"""Whether a photo is still the one that was read."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from fac.core.digests import digest
from fac.core.files import file_digest
from fac.core.types import Item


def stamp_of(info: os.stat_result) -> str:
    return f"{info.st_size}:{info.st_mtime_ns}:{info.st_ctime_ns}"


def content_hash(item: Item) -> str:
    whole = file_digest(Path(item.path))
    return digest(whole, item.part) if item.part else whole


def is_unchanged(item: Item) -> bool:
    """Whether its file is there, and still what was hashed. It is read only if its size or times differ."""
    try:
        info = Path(item.path).stat()
        return stat.S_ISREG(info.st_mode) and (stamp_of(info) == item.stamp or content_hash(item) == item.hash)
    except OSError:
        return False


def seems_unchanged(item: Item) -> bool:
    """Check as `is_unchanged` does, but trust a file that has kept its size and the time of its last edit."""
    with suppress(OSError):
        if stamp_of(Path(item.path).stat()).rpartition(":")[0] == item.stamp.rpartition(":")[0]:
            return True
    return is_unchanged(item)
