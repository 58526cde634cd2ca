"""`fac.relink`: follow photos that have been moved."""

from dataclasses import dataclass, replace
from pathlib import Path

from fac.core.errors import FacError
from fac.core.progress import Progress, silent
from fac.core.text import counted
from fac.core.types import Item, Skipped, StrPath
from fac.sources.hashing import hash_files
from fac.store.removal import is_under
from fac.store.root import DEFAULT_STORE, Store

_OTHER_PHOTO = "it is not the photo that the store has"
_Moved = dict[tuple[str, str, str], Item]  # photos at their new places, by their old path, part and hash


@dataclass(frozen=True)
class Relinking:
    photos: int  # files that are now looked for in the new place
    left: list[Skipped]  # those that are missing there, or differ, by their new paths
    notes: list[str]


def relink(old: StrPath, new: StrPath, *, store: StrPath = DEFAULT_STORE, progress: Progress = silent) -> Relinking:
    """The photos that were under ``old`` are now under ``new``. Each is read, and followed only if it is the same.

    Nothing is embedded or sorted again. Ids, names and verdicts stay as they are.
    """
    root = Store(store)
    root.require_features()
    if not Path(new).exists():
        raise FacError(f"{new} does not exist; give the folder where the photos are now")
    with root.writing():
        sessions = [session for space in root.spaces() for session in space.sessions()]
        tables = [(session, session.items(), session.excluded()) for session in sessions]
        items = [item for _, embedded, excluded in tables for item in (*embedded, *excluded)]
        move = _Move(_spell_as_stored(old, items), str(Path(new).resolve()))
        wanted = [item for item in items if is_under(item.path, [move.old])]
        if not wanted and not any(is_under(item.source, [move.old]) for item in items):
            if any(is_under(item.path or item.source, [move.new]) for item in items):
                return Relinking(0, [], [f"no photo was under {old} any more"])
            raise FacError(f"the store has no photo under {old}; fac status shows where its photos were")

        found, left = _find_moved(wanted, move, progress)
        if wanted and not found and not any(is_under(item.path, [move.new]) for item in items):
            example = f"{left[0].path}: {left[0].reason}"
            raise FacError(f"none of the photos that were under {old} is under {new} ({example})")
        for session, embedded, excluded in tables:
            skipped = [replace(entry, path=move.of(entry.path)) for entry in session.skipped()]
            listings = {
                image: {move.of(source): cells for source, cells in by_source.items()}
                for image, by_source in session.listings().items()
            }
            session.write(_update_paths(embedded, found, move), skipped, _update_paths(excluded, found, move), listings)
    notes = [f"{counted(len(left), 'photo')} could not be followed, and the store keeps the old paths"] if left else []
    return Relinking(len({item.path for item in found.values()}), left, notes)


@dataclass(frozen=True)
class _Move:
    old: str
    new: str

    def of(self, path: str) -> str:
        if not is_under(path, [self.old]):
            return path
        rest = path[len(self.old) :]
        return str(Path(self.new, *rest.split(rest[:1]))) if rest else self.new


def _spell_as_stored(old: StrPath, items: list[Item]) -> str:
    """Spell the old place as the store does. It may be a link to the new one by now, or lie on another system."""
    path = Path(old)
    spellings = [str(path.parent.resolve() / path.name), str(path.resolve()), str(old).rstrip("/\\")]
    stored = {item.path or item.source for item in items}
    return next((each for each in spellings if any(is_under(place, [each]) for place in stored)), spellings[0])


def _find_moved(items: list[Item], move: _Move, progress: Progress) -> tuple[_Moved, list[Skipped]]:
    """Hash the files at their new places. Returns the photos that are there, and those that are not."""
    there = {item.place: replace(item, path=move.of(item.path), stamp="") for item in items}
    hashed, unread = hash_files(list(there.values()), [], progress)
    now, reasons = {item.place: item for item in hashed}, {entry.path: entry.reason for entry in unread}
    found, left = {}, {}
    for item in items:
        moved = now.get(there[item.place].place)
        if moved and moved.hash == item.hash:
            found[*item.place, item.hash] = moved
        elif not item.excluded_as:  # empty frames are often deleted
            path = there[item.place].path
            left[path] = Skipped(path, reasons.get(path, _OTHER_PHOTO))
    return found, list(left.values())


def _update_paths(items: list[Item], found: _Moved, move: _Move) -> list[Item]:
    """Every row of a source moves with it, since bursts are told apart by their sources."""
    followed = []
    for item in items:
        moved = found.get((*item.place, item.hash), item)
        followed.append(replace(item, path=moved.path, stamp=moved.stamp, source=move.of(item.source)))
    return followed
