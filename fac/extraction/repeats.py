"""An image counts once, so a batch does not take what another session has."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fac.core.text import counted
from fac.core.types import TEST, Item, SessionKey
from fac.extraction.session_changes import ImportResult
from fac.store.spaces import Space


class Sifted(NamedTuple):
    fresh: list[Item]
    notes: list[str]


def without_repeats(
    listed: Sequence[Item], key: SessionKey, tables: Mapping[SessionKey, Sequence[Item]], source: str, *, copies: bool
) -> Sifted:
    """The ``listed`` items, less those that are the very files or rows which another of the ``tables`` has.

    With ``copies``, so are all copies if they make up most of the source, as a card's do that was copied twice. A stray
    copy keeps its row, and so does one that brings a new label.
    """
    own = {item.hash for item in tables.get(key, ())}
    earlier = [(number, item) for number, items in tables.items() if number not in (key, TEST) for item in items]
    holders = {(item.hash, label): number for number, item in reversed(earlier) for label in ("", item.label)}
    places = {_place(item) for _, item in earlier}
    known = [item for item in listed if (item.hash, item.label) in holders and item.hash not in own and key != TEST]
    repeats = known if copies and 2 * len(known) > len(listed) else [item for item in known if _place(item) in places]
    if not repeats:
        return Sifted(list(listed), [])

    holder = holders[repeats[0].hash, repeats[0].label]
    if len(repeats) == len(listed):
        return Sifted([], [f"nothing was added, since the images of {source} are in session {holder} already"])
    passed_over = set(map(id, repeats))
    note = f"passed over {counted(len(repeats), 'image')} that session {holder} or another has already"
    return Sifted([item for item in listed if id(item) not in passed_over], [note])


def nothing_added(space: Space, key: SessionKey, notes: list[str]) -> ImportResult:
    """The session is left as a gap, so that later ones can be sorted."""
    if not space.session(key).folder.exists():
        space.remove_session(key)
    return ImportResult(space.name, str(space.origin()), [], notes)


def _place(item: Item) -> tuple[str, ...]:
    return (item.hash, *item.place) if item.path else (item.hash, item.source, item.id)
