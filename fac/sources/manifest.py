"""A manifest: a table with a row for each photo, and perhaps its session, class, group and box."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from fac.core import limits
from fac.core.clips import is_clip
from fac.core.errors import FacError
from fac.core.types import TEST, Item, SessionKey, Skipped
from fac.sources.boxes import read_box
from fac.sources.formats.megadetector import turn_box_upright
from fac.sources.paths import locate_files
from fac.sources.readers import COLUMNS, TABLE_SUFFIXES, read_rows
from fac.sources.tables import TableRow
from fac.sources.time_columns import standardise_times


class _Entry(NamedTuple):
    line: int
    item: Item
    session: SessionKey | None
    split: str


def read_manifest(
    manifest: Path, session: SessionKey | None, root: Path | None, threshold: float | None
) -> tuple[dict[SessionKey, list[Item]], list[Skipped]]:
    """Return each session's images, and the files to skip. Relative paths start at ``root``, or beside the manifest.

    A given ``session`` picks its rows from a manifest that says where they belong, and takes the
    rows for which it does not.
    """
    _check_length(manifest, session)
    entries, unread = _read_entries(manifest, root, threshold)
    has_split = any(entry.split for entry in entries)
    sessions: dict[SessionKey, list[Item]] = {}
    lines: dict[tuple[SessionKey, str, str], int] = {}
    for line, item, its_session, split in entries:
        is_test = TEST in (split, its_session)
        if session == TEST:
            wanted = is_test or (its_session is None and not has_split)
        else:
            wanted = session is None or its_session in (None, session)
        if not wanted:
            continue
        key = TEST if is_test else session if its_session is None else its_session
        if key is None:
            raise FacError(f"{manifest}, line {line} has no session; pass --session N, or add a session column")
        first = lines.setdefault((key, *item.place), line)
        if first != line:
            raise FacError(f"{manifest} lists {item.id} on lines {first} and {line}; delete one of them")
        sessions.setdefault(key, []).append(item)
    if not sessions:
        raise FacError(f"{manifest} lists no images for session {session}; check its session and split columns")
    return sessions, unread


def list_manifest_items(manifest: Path, root: Path | None, threshold: float | None) -> tuple[list[Item], list[Skipped]]:
    entries, unread = _read_entries(manifest, root, threshold)
    return [entry.item for entry in entries], unread


def _check_length(manifest: Path, session: SessionKey | None) -> None:
    """Refuse a session past the limit as soon as it is passed, and without keeping a row."""
    if manifest.stat().st_size < 2 * limits.MOST_IMAGES or manifest.suffix.lower() not in TABLE_SUFFIXES:
        return
    counts: Counter[SessionKey | None] = Counter()
    for row in read_rows(manifest, None)[0]:
        key = read_session(row.get("session"), f"{manifest}, line {row.line}")
        key = TEST if row.get("split").lower() == TEST else session if key is None else key
        counts[key] += 1
        if key is not None and session in (None, key):
            limits.check_images(key, counts[key], or_more=True)


def _read_entries(manifest: Path, root: Path | None, threshold: float | None) -> tuple[list[_Entry], list[Skipped]]:
    """Return the checked rows, and the files that the manifest itself says cannot be read."""
    listed, folder = read_rows(manifest, threshold, root)
    all_rows = standardise_times(manifest, list(listed))
    rows = [row for row in all_rows if not row.unread]
    unread = [Skipped(row.cells["path"], row.unread) for row in all_rows if row.unread]
    if unread and not rows:
        raise FacError(f"{manifest} lists no image that can be read ({unread[0].path}: {unread[0].reason})")
    if not rows:
        raise FacError(f"{manifest} lists no images; add rows to it")
    files = locate_files([row.cells["path"] for row in rows], (root or folder).resolve(), has_moved=bool(root))
    source = str(manifest.resolve())
    pairs = zip(rows, files, strict=True)
    return [_parse_row(row, f"{manifest}, line {row.line}", source, *file) for row, file in pairs], unread


def _parse_row(row: TableRow, place: str, source: str, file_id: str, path: str) -> _Entry:
    label, truth = row.cells.get("label", ""), row.cells.get("truth", "")
    if "\n" in label + truth or ("\n" in file_id and not Path(path).exists()):
        raise FacError(f"{place} has a path or class that runs over several lines; check its quotation marks")
    box = read_box(row, place)
    # An export has a row for each of a clip's frames, and may come back as a manifest.
    is_numbered = is_clip(path) and re.fullmatch("[0-9]{1,9}", row.get("frame"))
    item = Item(
        id=file_id,
        path=path,
        source=source,
        label=label,
        truth=truth,
        group=row.cells.get("group", ""),
        box=box,
        frame=row.frame or (str(int(row.get("frame"))) if is_numbered else ""),
        excluded_as=row.excluded,
        columns={name: cell for name, cell in row.cells.items() if name not in COLUMNS},
    )
    if row.is_from_megadetector:
        item = turn_box_upright(item)
    if item.part:
        item = replace(item, id=f"{file_id}#{item.part}")
    split = row.get("split")
    if split.lower() not in ("", "train", TEST):
        raise FacError(f"{place} has the split {split!r}; write train or test")
    return _Entry(row.line, item, read_session(row.get("session"), place), split.lower())


def read_session(cell: str, place: str) -> SessionKey | None:
    if not cell:
        return None
    if cell.lower() == TEST:
        return TEST
    if number := re.fullmatch(r"([0-9]{1,6})(?:[.,]0{1,2})?", cell):
        return int(number[1])
    raise FacError(f"{place} has the session {cell!r}; write a whole number from 0, or test")
