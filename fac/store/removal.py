"""Taking images out of a store. The intent is written first, so that the next writer finishes what a kill cut short."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from fac.core.decisions import HASH_DIGITS, Entry
from fac.core.files import PARTIAL_SUFFIX
from fac.core.types import Item, SessionKey
from fac.store.backgrounds import background_key
from fac.store.contents import Contents
from fac.store.runs import Run
from fac.store.sessions import SessionFiles
from fac.store.shards import Shards


@dataclass(frozen=True)
class Removal:
    """What is to go: either a session of some spaces, or photos from everywhere."""

    hashes: tuple[str, ...]  # of the images that no session will have
    runs: dict[str, Run]  # those that it changes, as they are to be
    session: SessionKey | None = None
    spaces: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()  # of files and folders, for the files that have no hash
    sites: tuple[str, ...] = ()  # whose backgrounds may hold patches of the photos

    @cached_property
    def hash_set(self) -> frozenset[str]:
        return frozenset(self.hashes)

    def covers(self, item: Item) -> bool:
        return item.hash in self.hash_set or is_under(item.path, self.paths)


def is_under(path: str, places: Collection[str]) -> bool:
    """Whether it is one of these files, or within one of these folders. All are absolute."""
    separator = "\\" if "\\" in path and "/" not in path else "/"
    while path and path not in places:
        path = path.rpartition(separator)[0]
    return bool(path)


def spellings_of(path: Path) -> set[str]:
    """List the absolute paths by which a store may know this file, which may be a link."""
    return {str(path.resolve()), str(path.parent.resolve() / path.name)} - {str(path.parent.resolve() / "..")}


def apply_removal(store: Contents, removal: Removal) -> None:
    """Delete all that the removal covers. Each step may be repeated, and leaves a store that can be read."""
    for name, run in removal.runs.items():
        store.save_run(name, run)
    store.empty_cache("index")
    for path in store.unused_results():
        path.unlink()

    if removal.session is None:
        _erase(store, removal)
    else:
        for name in removal.spaces:
            store.space(name).remove_session(removal.session)
        for entry in store.reviews.read():
            store.reviews.write(_without_session(entry, removal.session))
    _clear_caches(store, removal)


def _erase(store: Contents, removal: Removal) -> None:
    for space in store.spaces():
        for session in space.sessions(with_unlisted=True):
            session.forget_hashed()
            if session.exists and not _erase_rows(session, removal):
                space.remove_session(session.key)
            session.shards.drop(removal.hash_set)
        space.forget_adapted_on(removal.hash_set)
        for site in removal.sites:
            space.backgrounds.forget(background_key(site))

    short = {content[:HASH_DIGITS] for content in removal.hashes}
    for entry in store.reviews.read():
        store.reviews.write(entry.restricted(lambda content: content not in short))
    for draw in store.draws.read():
        store.draws.write(draw.restricted(lambda content: content not in short))
    store.empty_cache("suggestions")
    # What is left of damaged and half-written files cannot be searched.
    half_written = f".*{PARTIAL_SUFFIX}"
    for path in [*store.files("*.damaged"), *store.files(half_written), *store.folder.glob(half_written)]:
        path.unlink(missing_ok=True)


def _erase_rows(session: SessionFiles, removal: Removal) -> bool:
    """Take the photos out of a session's table, and return whether it has any images left."""
    items, excluded = session.items(), session.excluded()
    erased = {item.id for item in (*items, *excluded) if removal.covers(item)}
    left = _rename_bursts([item for item in items if not removal.covers(item)], erased)
    still_excluded = [item for item in excluded if not removal.covers(item)]
    if left or still_excluded:
        skipped = [entry for entry in session.skipped() if not is_under(entry.path, removal.paths)]
        session.write(left, skipped, still_excluded)
    return bool(left or still_excluded)


def _rename_bursts(items: Sequence[Item], erased: Collection[str]) -> list[Item]:
    """A burst is named after its first frame. Name it after the next if that one is erased."""
    names: dict[str, str] = {}
    return [
        replace(item, group=names.setdefault(item.group, item.id)) if item.group in erased and item.path else item
        for item in items
    ]


def _without_session(entry: Entry, session: SessionKey) -> Entry:
    """Rewrite an entry as if that session had never had images, since its number may be given to another."""
    sizes = [size * (number != session) for number, size in enumerate(entry.sessions)]
    while sizes and not sizes[-1]:
        sizes.pop()
    return replace(entry, sessions=tuple(sizes))


def _clear_caches(store: Contents, removal: Removal) -> None:
    for space in store.spaces():
        space.clear_scratch()
        for number in range(1, space.view_count + 1):
            space.view(number).drop(removal.hash_set)
    for folder in store.tokens.glob("*/view-*"):
        Shards(folder, "tokens").drop(removal.hash_set)
    for path in store.thumbnails.glob("*/*.webp"):
        if path.stem.partition("-")[0] in removal.hash_set:
            path.unlink(missing_ok=True)
