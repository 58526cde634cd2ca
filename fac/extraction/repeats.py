"""An image counts once, so a batch does not take what a session has already. It may bring new labels for it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from fac.core.text import counted
from fac.core.types import TEST, Item, SessionKey
from fac.sources.formats.camtrap_dp import EVENT_TYPE, IDENTIFIED
from fac.sources.formats.ecotaxa import CATEGORY_ID, SEPARATOR, STATUS

Tables = Mapping[SessionKey, Sequence[Item]]  # each session's rows

_ANNOTATION_COLUMNS = (STATUS, CATEGORY_ID, IDENTIFIED)  # which belong with the label


class Intake(NamedTuple):
    """What a source brings to a store."""

    items: list[Item]  # for its own session
    annotated: dict[SessionKey, list[Item]]  # the new rows of the other sessions whose images it annotates
    notes: list[str]  # on the images that those have


def take_new_images(
    listed: Sequence[Item],
    key: SessionKey,
    tables: Tables,
    source: str,
    *,
    annotates: bool,
    drops_copies: bool = True,
    is_ecotaxa: bool = False,
) -> Intake:
    """Separate the images for session ``key`` from those that another session has.

    Parameters
    ----------
    listed : the source's hashed images
    annotates : whether it is a manifest or a file of features, whose labels go to the sessions that have the images.
        In a folder, a copy with a new label gets a row of its own.
    drops_copies : whether to drop all copies if they make up most of the source, as those of a card that was copied
        twice do. A single copy keeps its row.
    """
    others = {number: rows for number, rows in tables.items() if number != key and TEST not in (number, key)}
    own_rows = tables.get(key, [])
    annotated: dict[SessionKey, list[Item]] = {}
    if annotates:
        unknown = {item.hash for item in listed}.difference(row.hash for row in chain(own_rows, *others.values()))
        is_copy = drops_copies and 2 * sum(item.hash in unknown for item in listed) < len(listed)
        matcher = _Matcher(listed, by_content=is_copy, is_ecotaxa=is_ecotaxa)
        listed, annotated = _match_stored_images(listed, matcher, own_rows, others)
    items, notes = _drop_repeats(listed, own_rows, others | annotated, source, drops_copies=drops_copies)
    return Intake(items, annotated, notes)


class _Matcher:
    """Recognises the stored images that a source lists again, whatever it is called now and wherever it lies."""

    def __init__(self, listed: Sequence[Item], *, by_content: bool, is_ecotaxa: bool) -> None:
        self._by_content = by_content
        self._is_ecotaxa = is_ecotaxa
        self._hashes = {item.hash for item in listed}
        self._positions = {name: position for position, item in enumerate(listed) for name in self._identities(item)}

    def pair_up(self, rows: Sequence[Item]) -> Iterator[tuple[int, int]]:
        """Yield each such image's index among the stored ``rows``, and its position in the source."""
        for index, row in enumerate(rows):
            if row.hash not in self._hashes and not self._is_ecotaxa:  # as most are not, in a large store
                continue
            if found := [self._positions[name] for name in self._identities(row) if name in self._positions]:
                yield index, found[0]

    def _identities(self, item: Item) -> Iterator[tuple[str, ...]]:
        """Yield the names that an image is known by, the surest first."""
        yield "location", item.hash, *_locate(item)
        yield "id", item.hash, re.sub(r"~[0-9]+$", "", item.id)  # as it was before `merge_items` made it distinct
        if self._is_ecotaxa and "object_id" in item.columns:
            # That id is unique only within a project, so the image, or the sample and its time, must agree too.
            for object_id in item.columns["object_id"].split(SEPARATOR):
                yield "object", item.hash, object_id
                if item.site:
                    yield "sample", object_id, item.site, item.columns.get("time", "")
        if self._by_content:
            yield "content", item.hash


def _match_stored_images(
    listed: Sequence[Item], matcher: _Matcher, own_rows: Sequence[Item], others: Tables
) -> tuple[list[Item], dict[SessionKey, list[Item]]]:
    """Return the items as the store knows them, so that none gets a second row, and the tables that they annotate."""
    matched = list(listed)
    own_hashes = {row.hash for row in own_rows}
    annotated = {}
    for number, before in others.items():
        rows = list(before)
        for index, position in matcher.pair_up(before):
            rows[index] = _copy_annotation(listed[position], rows[index])
            if rows[index].hash not in own_hashes:
                matched[position] = rows[index]
        if rows != before:
            annotated[number] = rows

    own_locations = set(map(_locate, own_rows))
    for index, position in matcher.pair_up(own_rows):
        row, item = own_rows[index], listed[position]
        if _locate(item) not in own_locations:  # the row follows its image to the new place, or else keeps its own
            matched[position] = replace(item, id=row.id) if row.hash == item.hash else _copy_annotation(item, row)
    return matched, annotated


def _copy_annotation(listed: Item, row: Item) -> Item:
    """A blank undoes nothing, as it may come from an older copy. A person's new status or list of species does."""
    if EVENT_TYPE in listed.columns:  # which keeps a person's picture from being shared
        row = replace(row, columns={**row.columns, EVENT_TYPE: listed.columns[EVENT_TYPE]})
    has_new_cell = any(listed.columns.get(name, "") not in ("", row.columns.get(name)) for name in (STATUS, IDENTIFIED))
    if listed.label in ("", row.label) and not has_new_cell:
        return row
    columns = {name: cell for name, cell in row.columns.items() if name not in _ANNOTATION_COLUMNS}
    columns |= {name: cell for name, cell in listed.columns.items() if name in _ANNOTATION_COLUMNS}
    return replace(row, label=listed.label, columns=columns)


def _drop_repeats(
    listed: Sequence[Item], own_rows: Sequence[Item], others: Tables, source: str, *, drops_copies: bool
) -> tuple[list[Item], list[str]]:
    """Return the items without the very files or rows that the ``others`` have with the same label, and a note."""
    hashes = {item.hash for item in listed} - {row.hash for row in own_rows}
    earlier = [(number, row) for number, rows in others.items() for row in rows if row.hash in hashes]
    holders = {(row.hash, label): number for number, row in reversed(earlier) for label in ("", row.label)}
    repeats = [item for item in listed if (item.hash, item.label) in holders]
    if not drops_copies or 2 * len(repeats) <= len(listed):
        locations = {(row.hash, _locate(row)) for _, row in earlier}
        repeats = [item for item in repeats if (item.hash, _locate(item)) in locations]
    if not repeats:
        return list(listed), []

    holder = holders[repeats[0].hash, repeats[0].label]
    if len(repeats) == len(listed):
        return [], [f"nothing was added, since the images of {source} are in session {holder} already"]
    dropped = set(map(id, repeats))
    note = f"passed over {counted(len(repeats), 'image')} that session {holder} or another has already"
    return [item for item in listed if id(item) not in dropped], [note]


def _locate(item: Item) -> tuple[str, str]:
    """Return a photo's file and its part of that, or the file and id of a row of features."""
    return item.place if item.path else (item.source, item.id)
