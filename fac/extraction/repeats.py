"""An image counts once, so a batch does not take what a session has already. It may bring new labels for it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from fac.core.text import counted
from fac.core.types import TEST, Item, SessionKey
from fac.sources.formats.ecotaxa import CATEGORY_ID, SEPARATOR, STATUS

Tables = Mapping[SessionKey, Sequence[Item]]  # each session's rows


def drop_repeats(
    listed: Sequence[Item], key: SessionKey, tables: Tables, source: str, *, copies: bool
) -> tuple[list[Item], list[str]]:
    """Return the items for session ``key`` without the very files or rows that another session has, and a note.

    With ``copies``, all copies are dropped if they make up most of the source, as those of a card that was copied
    twice do. A single copy keeps its row, and so does one that brings a new label.
    """
    own = {item.hash for item in tables.get(key, ())}
    earlier = [(number, item) for number, items in tables.items() if number not in (key, TEST) for item in items]
    holders = {(item.hash, label): number for number, item in reversed(earlier) for label in ("", item.label)}
    places = {_place(item) for _, item in earlier}
    known = [item for item in listed if (item.hash, item.label) in holders and item.hash not in own and key != TEST]
    repeats = known if copies and 2 * len(known) > len(listed) else [item for item in known if _place(item) in places]
    if not repeats:
        return list(listed), []

    holder = holders[repeats[0].hash, repeats[0].label]
    if len(repeats) == len(listed):
        return [], [f"nothing was added, since the images of {source} are in session {holder} already"]
    dropped = set(map(id, repeats))
    note = f"passed over {counted(len(repeats), 'image')} that session {holder} or another has already"
    return [item for item in listed if id(item) not in dropped], [note]


def match_stored_images(
    listed: Sequence[Item], key: SessionKey, tables: Tables, *, is_ecotaxa: bool
) -> tuple[list[Item], dict[SessionKey, list[Item]]]:
    """Find the stored images that a manifest for session ``key`` lists again, whatever the manifest is called now.

    Returns the items as the store knows them, so that `drop_repeats` and `merge_items` add no second row for them,
    and the new rows of the other sessions whose images the manifest annotates.
    """
    positions = {name: position for position, item in enumerate(listed) for name in _identities(item, is_ecotaxa)}

    def pair_up(rows: Sequence[Item]) -> Iterator[tuple[int, int]]:
        """Yield each stored image's index among the rows, and its position in the manifest."""
        for index, row in enumerate(rows):
            if found := [positions[name] for name in _identities(row, is_ecotaxa) if name in positions]:
                yield index, found[0]

    matched = list(listed)
    own_rows = tables.get(key, [])
    own_hashes = {row.hash for row in own_rows}
    changed = {}
    for number in [number for number in tables if number != key and TEST not in (number, key)]:
        rows = list(tables[number])
        for index, position in pair_up(tables[number]):
            rows[index] = _copy_annotation(listed[position], rows[index])
            if rows[index].hash not in own_hashes:
                matched[position] = rows[index]
        if rows != tables[number]:
            changed[number] = rows

    for index, position in pair_up(own_rows):
        row, item = own_rows[index], listed[position]
        if row.place != item.place:  # the row follows its image to the new place, or else keeps the one that it has
            matched[position] = replace(item, id=row.id) if row.hash == item.hash else _copy_annotation(item, row)
    return matched, changed


def _identities(item: Item, is_ecotaxa: bool) -> list[tuple[str, ...]]:
    """Any manifest names an image by its file, and EcoTaxa also by its object's id.

    That id is unique only within a project, so the image, or the sample and its time, must agree too.
    """
    identities = [_place(item)]
    if is_ecotaxa and "object_id" in item.columns:
        for object_id in item.columns["object_id"].split(SEPARATOR):
            identities.append((object_id, item.hash))
            if item.site:
                identities.append((object_id, item.site, item.columns.get("time", "")))
    return identities


def _copy_annotation(listed: Item, row: Item) -> Item:
    """A blank undoes nothing, as it may come from an older copy. A person's new status in EcoTaxa does."""
    if listed.label in ("", row.label) and listed.columns.get(STATUS, "") in ("", row.columns.get(STATUS)):
        return row
    columns = {name: cell for name, cell in row.columns.items() if name not in (STATUS, CATEGORY_ID)}
    columns |= {name: cell for name, cell in listed.columns.items() if name in (STATUS, CATEGORY_ID)}
    return replace(row, label=listed.label, columns=columns)


def _place(item: Item) -> tuple[str, ...]:
    return (item.hash, *item.place) if item.path else (item.hash, item.source, item.id)
