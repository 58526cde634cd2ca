"""An image counts once, so a batch does not take what a session has already. It may bring new labels for it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from fac.core.text import counted
from fac.core.types import Item, SessionKey, advise_replace, session_title
from fac.extraction.matching import is_gone, locate, match_boxes, match_images
from fac.extraction.row_updates import list_unused_columns, rank_source, update_row
from fac.extraction.session_changes import Draft


class Intake(NamedTuple):
    """What a source brings to its own session."""

    items: list[Item]
    repeats: str  # says which images were passed over, if any were
    notes: list[str]
    is_outdated: bool  # whether the store knows all the images that it lists again from a later source
    matched: set[tuple[SessionKey, str]]  # the session and id of each row that it lists again
    corrected: set[str]  # the columns in which those rows keep what a later source said


def take_new_images(
    listed: Sequence[Item],
    own: Draft,
    others: Sequence[Draft],
    source: str,
    *,
    annotates: bool,
    is_ecotaxa: bool = False,
) -> Intake:
    """Separate the images for the session ``own`` from those that the ``others`` have, and update the rows of those.

    ``listed`` are the source's hashed images. A manifest or a file of features ``annotates``: its cells go to the
    sessions that have the images. In a folder, a copy with a new label gets a row of its own, unless the store has
    it as a box, which takes the label.

    Copies are passed over if they make up most of the source, as those of a card that was copied twice do. A single
    copy keeps its row.
    """
    drafts = [*others, own]  # of two matches, the last counts
    rows = [row for draft in drafts for row in draft.items]
    holders = [(draft, index) for draft in drafts for index in range(len(draft.items))]
    unknown = {item.hash for item in listed}.difference(row.hash for row in rows)
    is_copy = annotates and 2 * sum(item.hash in unknown for item in listed) < len(listed)

    def may_have_moved(number: int) -> bool:
        return is_copy or (holders[number][0] is own and is_gone(rows[number]))

    matches = match_images(listed, rows, by_content=may_have_moved, is_ecotaxa=is_ecotaxa) | match_boxes(listed, rows)

    items = list(listed)  # as the store knows them, so that none gets a second row
    own_hashes, own_locations = {row.hash for row in own.items}, set(map(locate, own.items))
    matched_locations = {locate(rows[number]) for number in matches}
    updated = []
    for number, position in sorted(matches.items()):
        (draft, index), row, item = holders[number], rows[number], listed[position]
        is_own, is_same_source = draft is own, row.source == item.source
        if locate(item) != locate(row) and locate(item) in (own_locations if is_own else matched_locations):
            if is_own or is_same_source:
                continue
            item = replace(item, columns={})  # the row is of a copy, which has a site and a time of its own
        is_redrawn = row.box != item.box and not rank_source(item)  # by a person, in their own table
        if is_own and is_same_source and (is_redrawn or (row.hash == item.hash and row.id not in own.listings)):
            continue  # the item replaces the row, in `merge_items`
        if is_own or annotates or (row.hash != item.hash and item.label not in ("", row.label)):
            row = draft.items[index] = update_row(row, item, draft.listings, is_own_session=is_own)
            draft.is_touched = True
            updated.append((draft, row, item))
        elif row.hash == item.hash:
            continue  # a folder's copy, which `_drop_repeats` judges
        if is_own or row.hash not in own_hashes:
            items[position] = row

    items, repeats = _drop_repeats(items, own, others, source)
    is_outdated = bool(updated) and not any(row.source == item.source for _, row, item in updated)
    matched = {(holders[number][0].session.key, rows[number].id) for number in matches}
    corrected = {name for _, row, item in updated for name in list_unused_columns(row, item)}
    return Intake(items, repeats, _note_unused_cells(updated), is_outdated, matched, corrected)


def _drop_repeats(listed: Sequence[Item], own: Draft, others: Sequence[Draft], source: str) -> tuple[list[Item], str]:
    """Return the items without the very files or rows that the ``others`` have with the same label, and say which."""
    hashes = {item.hash for item in listed} - {row.hash for row in own.items}
    earlier = [(draft.session.key, row) for draft in others for row in draft.items if row.hash in hashes]
    holders = {(row.hash, label): number for number, row in reversed(earlier) for label in ("", row.label)}
    repeats = [item for item in listed if (item.hash, item.label) in holders]
    if 2 * len(repeats) <= len(listed):
        locations = {(row.hash, locate(row)) for _, row in earlier}
        repeats = [item for item in repeats if (item.hash, locate(item)) in locations]
    if not repeats:
        return list(listed), ""

    holder = holders[repeats[0].hash, repeats[0].label]
    if len(repeats) == len(listed):
        return [], f"the images of {source} are in session {holder} already"
    dropped = set(map(id, repeats))
    note = f"passed over {counted(len(repeats), 'image')} that session {holder} or another has already"
    return [item for item in listed if id(item) not in dropped], note


def _note_unused_cells(updated: Sequence[tuple[Draft, Item, Item]]) -> list[str]:
    """Tell of the listed labels and boxes that the updated rows did not take."""
    relabelled = [draft.session.key for draft, row, item in updated if item.label not in ("", row.label)]
    boxed = [draft.session.key for draft, row, item in updated if item.box not in ("", row.box)]
    kinds = [(relabelled, "the labels that a later source gave to"), (boxed, "the earlier crops of")]
    return [
        f"{session_title(keys[0])} keeps {what} {counted(keys.count(keys[0]), 'image')}; "
        f"to take this source's, {advise_replace(keys[0])}"
        for keys, what in kinds
        if keys
    ]
