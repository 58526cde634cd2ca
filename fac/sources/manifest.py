"""A manifest: a table with a row for each photo, and perhaps its session, class, group and box."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from fac.core.errors import FacError
from fac.core.types import TEST, Item, SessionKey
from fac.sources.boxes import BOX_COLUMNS, read_box
from fac.sources.tables import TableRow, read_table

_COLUMNS = frozenset({"path", "label", "truth", "session", "split", "group"}) | BOX_COLUMNS
# By suffix, what turns a file into rows. Every check of their content is made here, whatever the format.
READERS = {".csv": read_table, ".tsv": read_table, ".txt": read_table}


@dataclass(frozen=True)
class _Entry:
    line: int
    item: Item
    session: SessionKey | None
    split: str

    @property
    def is_test(self) -> bool:
        return TEST in (self.split, self.session)


def read_manifest(manifest: Path, session: SessionKey | None, root: Path | None = None) -> dict[SessionKey, list[Item]]:
    """The images of each session. Relative paths start at ``root``, by default the manifest's folder.

    A given ``session`` picks its rows from a manifest that says where they belong, and takes the
    rows for which it does not.
    """
    entries = _entries(manifest, root)
    has_split = any(entry.split for entry in entries)
    sessions: dict[SessionKey, list[Item]] = {}
    lines: dict[tuple[SessionKey, str, str], int] = {}
    for entry in entries:
        if session == TEST:
            wanted = entry.is_test or (entry.session is None and not has_split)
        else:
            wanted = session is None or entry.session in (None, session)
        if not wanted:
            continue
        key = session if entry.session is None else entry.session
        if entry.is_test:
            key = TEST
        if key is None:
            raise FacError(f"{manifest}, line {entry.line} has no session; add a session column or pass --session N")
        first = lines.setdefault((key, *entry.item.place), entry.line)
        if first != entry.line:
            raise FacError(f"{manifest} lists {entry.item.id} on lines {first} and {entry.line}; delete one of them")
        sessions.setdefault(key, []).append(entry.item)
    if not sessions:
        raise FacError(f"{manifest} lists no images for session {session}; check its session and split columns")
    return sessions


def manifest_items(manifest: Path, root: Path | None = None) -> list[Item]:
    return [entry.item for entry in _entries(manifest, root)]


def _entries(manifest: Path, root: Path | None) -> list[_Entry]:
    source = str(manifest.resolve())
    base = (root or manifest.parent).resolve()
    read = READERS.get(manifest.suffix.lower(), read_table)
    rows = read(manifest, required="path", known=_COLUMNS)
    if not rows:
        raise FacError(f"{manifest} lists no images; add rows to it")
    return [_entry(row, f"{manifest}, line {row.line}", source, base) for row in rows]


def _entry(row: TableRow, place: str, source: str, base: Path) -> _Entry:
    cells = dict.fromkeys(_COLUMNS, "") | row.cells
    if "\n" in cells["path"] or "\n" in cells["label"] + cells["truth"]:
        raise FacError(f"{place} has a path or class that runs over several lines; check its quotation marks")
    path = Path(os.path.normpath(base / cells["path"].replace("\\", "/")))
    box = read_box(cells, place)
    file_id = (path.relative_to(base) if path.is_relative_to(base) else path).as_posix()
    item = Item(
        id=f"{file_id}#{box}" if box else file_id,
        path=str(path),
        source=source,
        label=cells["label"],
        truth=cells["truth"],
        group=cells["group"],
        box=box,
        columns={name: cell for name, cell in cells.items() if name not in _COLUMNS},
    )
    split = cells["split"].lower()
    if split not in ("", "train", TEST):
        raise FacError(f"{place} has the split {cells['split']!r}; write train or test")
    return _Entry(row.line, item, _session(cells["session"], place), split)


def _session(cell: str, place: str) -> SessionKey | None:
    if not cell:
        return None
    if cell.lower() == TEST:
        return TEST
    if number := re.fullmatch(r"([0-9]{1,6})(?:[.,]0{1,2})?", cell):
        return int(number[1])
    raise FacError(f"{place} has the session {cell!r}; write a whole number from 0, or test")
