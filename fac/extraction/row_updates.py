"""What a stored row takes from a source that lists its image again: the cells that are new in that source.

This is a three-way merge, whose base is what the same source said last time. So an older file that comes again undoes
nothing, and nor does a blank cell in a new one.
"""

from dataclasses import replace
from enum import IntEnum

from fac.core.types import Item
from fac.extraction.matching import is_gone
from fac.sources.formats.camtrap_dp import IDENTIFIED, SEPARATOR
from fac.sources.formats.ecotaxa import CATEGORY_ID, STATUS
from fac.sources.formats.megadetector import DETECTOR_BOX, DETECTOR_MISSED
from fac.store.sessions import Cells, Listings

_ANNOTATION = ("label", STATUS, IDENTIFIED, CATEGORY_ID)  # cells that change together
_DETECTION = ("detector_confidence", DETECTOR_BOX)
_SOURCE_COLUMNS = ("mediaID", "file", *_DETECTION, DETECTOR_MISSED)  # by which an export finds the row's entry


class Rank(IntEnum):
    """Exports write a row's source back. So a package gives way only to another, and a detector's file to no table."""

    USER = 0  # a folder, a table or a file of features
    DETECTOR = 1
    PACKAGE = 2


def rank_source(item: Item) -> Rank:
    if not item.source.lower().endswith((".json", ".zip")):
        return Rank.USER
    return Rank.PACKAGE if "mediaID" in item.columns else Rank.DETECTOR if "file" in item.columns else Rank.USER


def update_row(row: Item, item: Item, listings: Listings, *, is_own_session: bool) -> Item:
    """Return the row as the listed ``item`` changes it, and record in its session's ``listings`` what that says.

    A cell that has been cleared is cleared in the row only where the source is given to the row's own session.
    """
    stored, listed = _list_cells(row), _list_cells(item)
    said = {row.source: stored} | {source: stored | cells for source, cells in listings.get(row.id, {}).items()}
    is_new_source = item.source not in said
    changes = _find_changes(said.get(item.source, {}), listed)
    if not is_own_session:
        changes = {name: cell for name, cell in changes.items() if cell}
    if any(changes.get(name) not in (None, "", stored.get(name)) for name in _ANNOTATION):
        changes |= {name: listed.get(name, "") for name in _ANNOTATION}
    cells = {name: cell for name, cell in (stored | changes).items() if cell or name not in changes}

    said[item.source] = listed
    if len(said) > 1:
        listings[row.id] = {source: _find_changes(cells, earlier) for source, earlier in said.items()}

    label, truth = cells.pop("label", ""), cells.pop("truth", "")
    may_succeed = rank_source(item) >= rank_source(row) and (is_own_session or rank_source(item) > Rank.USER)
    if row.source == item.source or (may_succeed and (is_new_source or changes)):
        row = _move_to_source(row, item)
    elif is_own_session and row.hash == item.hash and row.path != item.path and is_gone(row):
        row = replace(row, path=item.path, stamp=item.stamp)
    return replace(row, label=label, truth=truth, columns=cells | _list_links(row))


def follow_source(row: Item, frame: Item, listings: Listings) -> Item:
    """Return a row whose frame its detector or package lists again, but without the row's animal.

    A detector may have missed the animal. In a package, people's new word on the frame takes the place of the label.
    """
    columns = {name: cell for name, cell in frame.columns.items() if name not in (*_ANNOTATION, *_DETECTION)}
    columns |= {name: cell for name, cell in row.columns.items() if name in _DETECTION}
    names = frame.label or frame.columns.get(IDENTIFIED) or frame.excluded_as
    if rank_source(frame) == Rank.DETECTOR:
        columns[DETECTOR_MISSED] = "yes"
    elif row.label not in names.split(SEPARATOR):
        columns[IDENTIFIED] = names
    item = replace(frame, label="", group="", box=row.box, hash=row.hash, columns=columns)
    return update_row(row, item, listings, is_own_session=False)


def share_cells(row: Item, frame: Item, listings: Listings, *, is_own_session: bool) -> Item:
    """Return the row with the site, time and other columns that a source gives to another row of its frame."""
    columns = {name: cell for name, cell in frame.columns.items() if name not in _ANNOTATION}
    item = replace(frame, label="", truth="", columns=columns)
    updated = update_row(row, item, listings, is_own_session=is_own_session)
    return replace(row, columns=_list_columns(updated) | _list_links(row))


def list_unused_columns(row: Item, item: Item) -> list[str]:
    """List the item's columns that the row did not take when it was updated."""
    return [name for name, cell in _list_columns(item).items() if cell and cell != row.columns.get(name)]


def _move_to_source(row: Item, item: Item) -> Item:
    """The row keeps its id, box and hash, since its features and people's decisions are of those."""
    columns = dict(item.columns)
    if row.box != item.box and rank_source(item):
        columns.setdefault(DETECTOR_BOX, item.box)
    if row.hash == item.hash or row.box != item.box:  # or else it is an object whose image has been saved again
        row = replace(row, path=item.path, stamp=item.stamp, taken=item.taken)
    return replace(row, source=item.source, group=item.group or row.group, columns=columns)


def _list_cells(item: Item) -> Cells:
    return {"label": item.label, "truth": item.truth} | _list_columns(item)


def _list_columns(item: Item) -> Cells:
    return {name: cell for name, cell in item.columns.items() if name not in _SOURCE_COLUMNS}


def _list_links(item: Item) -> Cells:
    return {name: cell for name, cell in item.columns.items() if name in _SOURCE_COLUMNS}


def _find_changes(before: Cells, after: Cells) -> Cells:
    return {name: after.get(name, "") for name in before | after if after.get(name, "") != before.get(name, "")}
