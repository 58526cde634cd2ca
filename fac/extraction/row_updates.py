"""What a stored row takes from a source that lists its image again: the cells that are new in that source.

This is a three-way merge, whose base is what the same source said last time. So an older file that comes again undoes
nothing, and nor does a blank cell in a new one.
"""

from dataclasses import replace

from fac.core.types import Item
from fac.sources.formats.camtrap_dp import IDENTIFIED
from fac.sources.formats.ecotaxa import CATEGORY_ID, STATUS
from fac.sources.formats.megadetector import DETECTOR_BOX
from fac.store.sessions import Cells, Listings

_ANNOTATION = ("label", STATUS, IDENTIFIED, CATEGORY_ID)  # cells that change together
_SOURCE_COLUMNS = ("mediaID", "file", "detector_confidence", DETECTOR_BOX)  # by which an export finds the row's entry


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
    may_succeed = rank_source(item) >= rank_source(row) and (is_own_session or rank_source(item) > 0)
    if row.source == item.source or (may_succeed and (is_new_source or changes)):
        row = _move_to_source(row, item)
    links = {name: cell for name, cell in row.columns.items() if name in _SOURCE_COLUMNS}
    return replace(row, label=label, truth=truth, columns=cells | links)


def _move_to_source(row: Item, item: Item) -> Item:
    """The row keeps its id, box and hash, since its features and people's decisions are of those."""
    columns = dict(item.columns)
    if row.box != item.box and rank_source(item):
        columns.setdefault(DETECTOR_BOX, item.box)
    if row.hash == item.hash or row.box != item.box:  # or else it is an object whose image has been saved again
        row = replace(row, path=item.path, stamp=item.stamp, taken=item.taken)
    return replace(row, source=item.source, group=item.group or row.group, columns=columns)


def rank_source(item: Item) -> int:
    """Exports write a row's source back. So a package gives way only to another, and a detector's file to no table."""
    if not item.source.lower().endswith((".json", ".zip")):
        return 0
    return 2 if "mediaID" in item.columns else int("detector_confidence" in item.columns)


def _list_cells(item: Item) -> Cells:
    columns = {name: cell for name, cell in item.columns.items() if name not in _SOURCE_COLUMNS}
    return {"label": item.label, "truth": item.truth} | columns


def _find_changes(before: Cells, after: Cells) -> Cells:
    return {name: after.get(name, "") for name in before | after if after.get(name, "") != before.get(name, "")}
