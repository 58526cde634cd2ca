"""How newly listed images join the ones that a session already has."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from fac.core.text import numbered_names
from fac.core.types import Item, SessionKey, Skipped
from fac.store.sessions import Listings
from fac.store.spaces import Space


@dataclass(frozen=True)
class SessionChange:
    session: SessionKey
    images: int  # in the session now
    classes: int  # among its labels
    added: int
    changed: int  # in content, class, group or another column
    removed: int
    skipped: list[Skipped]


@dataclass(frozen=True)
class ImportResult:
    """What `extract` or `import_features` did."""

    space: str
    features: str  # what made them
    sessions: list[SessionChange]
    notes: list[str]
    embedded: int = 0  # images that went through the backbone
    hardware: str | None = None


class Draft:
    """A session's table, as a source is changing it. Nothing is written until `write` is called."""

    def __init__(self, space: Space, key: SessionKey) -> None:
        self._space = space
        self.session = space.session(key)
        self.items = self.session.items()
        self.is_touched = False

    @cached_property
    def excluded(self) -> list[Item]:
        return self.session.excluded()

    @cached_property
    def listings(self) -> Listings:
        return self.session.listings()

    def clear(self) -> None:
        self.items, self.excluded, self.listings, self.is_touched = [], [], {}, True

    def write(self) -> SessionChange:
        """The session must have the features of its rows. One that has no row left is removed."""
        session = self.session
        change = describe_change(session.key, session.items(), self.items, [])
        if self.items or self.excluded:
            session.write(self.items, session.skipped(), self.excluded, self.listings)
        else:
            self._space.remove_session(session.key)
        return change


def write_drafts(drafts: Sequence[Draft]) -> list[SessionChange]:
    """Write the other sessions that a source has touched, and return the changes to their images."""
    changes = [draft.write() for draft in drafts if draft.is_touched]
    return [change for change in changes if change.changed or change.removed]


def merge_items(existing: Sequence[Item], listed: Sequence[Item]) -> list[Item]:
    """Return the session with ``listed`` in it. Rows that were there keep their places and ids.

    A listed item takes over the row of its file and box; or the row of its id, if that has the same content
    or came from the same source. Otherwise it is appended, as ``id~2``, ``id~3``… if its id is taken.
    So is one at a path that `find_reused_paths` gives.
    """
    rows = {item.id: item for item in existing}
    reused = find_reused_paths(existing, listed)
    last_at = {item.place: item.id for item in existing if item.path and item.place not in reused}
    same_at = {(item.place, item.hash): item.id for item in existing if item.path}
    own_ids = [same_at.get((item.place, item.hash)) or last_at.get(item.place) for item in listed]
    claimed = set(filter(None, own_ids))

    def is_free_for(item: Item, name: str) -> bool:
        holder = rows.get(name)
        if holder is None:
            return True
        is_successor = holder.source == item.source and item.place not in reused
        return name not in claimed and (holder.hash == item.hash or is_successor)

    for item, own_id in zip(listed, own_ids, strict=True):
        name = own_id or next(name for name in numbered_names(item.id, "~") if is_free_for(item, name))
        rows[name] = item if item.id == name else replace(item, id=name)
        claimed.add(name)
    # A file that was renamed, or moved to another class folder, leaves no row behind.
    appended = {(item.source, item.hash) for item in list(rows.values())[len(existing) :]}
    return [item for item in rows.values() if item.id in claimed or (item.source, item.hash) not in appended]


def find_reused_paths(existing: Sequence[Item], listed: Sequence[Item]) -> set[tuple[str, str]]:
    """Return the places that have other content than before, as on a second memory card.

    That is so if most of their source's photos have changed or gone. A few changes among the others are edits.
    """
    contents = {(item.place, item.hash) for item in existing if item.path}
    places = {place for place, _ in contents}
    changed = {item.place for item in listed if item.place in places and (item.place, item.hash) not in contents}
    unchanged = {item.path for item in listed if (item.place, item.hash) in contents}
    sources = {item.source for item in listed if item.place in changed}
    earlier = {item.path for item in existing if item.path and item.source in sources} | {path for path, _ in changed}
    lost = earlier - unchanged
    return changed if len(lost) > 1 and len(lost) > len(unchanged) else set()


def leave_gap(space: Space, key: SessionKey) -> None:
    """Mark a new session that got no image as removed, so that later ones can be sorted."""
    if not space.session(key).folder.exists():
        space.remove_session(key)


def describe_change(
    session: SessionKey, before: Sequence[Item], after: Sequence[Item], skipped: Sequence[Skipped]
) -> SessionChange:
    old, new = (
        {item.id: (item.hash, item.label, item.truth, item.group, item.columns) for item in items}
        for items in (before, after)
    )
    return SessionChange(
        session,
        images=len(after),
        classes=len({item.label for item in after} - {""}),
        added=len(new.keys() - old.keys()),
        changed=sum(old.get(name, content) != content for name, content in new.items()),
        removed=len(old.keys() - new.keys()),
        skipped=list(skipped),
    )
