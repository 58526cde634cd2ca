"""Telling a store's own files from the user's, so that neither is taken for the other."""

from pathlib import Path

HEADER = "store.json"
LOCK, LOCK_MARKER = ".lock", ".writing"  # the second is for a file system without locks
ADDRESS = ".address"  # of the review page, when it was last served
PARTS = ("spaces", "runs", "results", "reviews", "audits")
REMOVAL = "removal.json"  # while one is under way
NAME_LIST = "name-list.json"  # that fac add --names was given
CACHES = ("tokens", "trials", "thumbnails", "suggestions", "index")  # can be deleted
_OWN_NAMES = frozenset({HEADER, LOCK, LOCK_MARKER, ADDRESS, REMOVAL, NAME_LIST, *PARTS, *CACHES})


def is_stores_own(path: Path) -> bool:
    """Whether it is one of the things that a store keeps in its top folder. Users may keep others there."""
    if path.name.lower() not in _OWN_NAMES:
        return False
    return (path.parent / HEADER).is_file() or any(path.parent.glob("spaces/*/space.json"))


def store_holding(path: Path) -> Path | None:
    """Find the store that ``path`` is, or would be, a part of."""
    real = path.resolve()
    return next((place.parent for place in (real, *real.parents) if is_stores_own(place)), None)
