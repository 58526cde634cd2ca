"""A sidecar for each named photo: where it goes, and which names it gets. The photos are not touched."""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from fac.core.errors import FacError
from fac.core.files import replacing
from fac.core.fingerprints import is_unchanged
from fac.core.text import counted, folded
from fac.core.types import Item, Skipped
from fac.exchange.formats.xmp import UnreadableSidecarError, with_keywords
from fac.exchange.table import Row, Table, has_name

# The keywords' parents. camtrapR reads identifications from the first, and so takes no doubtful guess for one.
_SURE, _DOUBTFUL = "Species", "Species (doubtful)"


def write_sidecars(folder: Path, table: Table, items: Sequence[Item], others: Iterable[Item]) -> Table:
    """``items`` are the rows' own, and ``others`` the images whose sidecars may come to lie in the same folder.

    Nothing is written until every sidecar that is already there has been read.
    """
    photos: dict[str, list[tuple[Item, Row]]] = defaultdict(list)
    for item, row in zip(items, table.rows, strict=True):
        if item.path:
            photos[item.path].append((item, row))
    if not photos:
        raise FacError("these rows have no image files to write sidecars for; leave out --format for a table")
    places = _places(folder.resolve(), [item for item in (*others, *items) if item.path])

    contents, skipped, unnamed = {}, [], 0
    for path, parts in photos.items():
        photo, place = Path(path), places[path]
        keywords = _keywords([row for _, row in parts])
        unnamed += not keywords
        if photo.exists() and not is_unchanged(parts[0][0]):
            skipped.append(Skipped(path, "another photo has taken its place, so it gets no sidecar"))
        elif keywords or place.exists():  # one that has lost its name loses its keyword
            contents[place] = _content(place, photo, keywords)
    if unnamed == len(photos) and not contents:
        raise FacError("none of these photos has a name; name their categories in fac review first")

    for place, content in contents.items():
        _write(place, content)
    notes = [f"no keyword for {counted(unnamed, 'photo')} of junk or of a category without a name"] if unnamed else []
    return replace(table, skipped=table.skipped + skipped, notes=table.notes + notes)


def _keywords(rows: Sequence[Row]) -> dict[str, str]:
    named = [row for row in rows if has_name(row) and row.status != "junk"]
    sure = {row.name for row in named if row.status not in ("doubtful", "unfamiliar")}
    return {row.name: _SURE if row.name in sure else _DOUBTFUL for row in named}


def _places(folder: Path, items: Sequence[Item]) -> dict[str, Path]:
    """By the photo's path. Beside a photo that is within the ``folder``; otherwise at its path within its source.

    If two photos would then share a sidecar, those paths start instead at the folder that holds them all.
    """
    inside = f"{folder}{os.sep}"
    beside = {item.path: item.path for item in items if item.path.startswith(inside)}
    within = {item.path: _within_source(item) for item in items if item.path not in beside}
    if within and (beside or "" in within.values() or len(set(map(folded, within.values()))) < len(within)):
        # A drive's letter becomes a folder, so that photos on two drives have one in common.
        plain = {path: os.sep + path.replace(":", "", 1) if Path(path).drive else path for path in within | beside}
        start = os.path.commonpath([Path(path).parent for path in plain.values()])
        within = {path: os.path.relpath(plain[path], start) for path in within}
    return {path: folder / f"{name}.xmp" for path, name in (within | beside).items()}


def _within_source(item: Item) -> str:
    """Empty for a photo that lies outside it."""
    name = item.id.removesuffix(f"#{item.part}")
    parts = PureWindowsPath(name).parts
    if PureWindowsPath(name).anchor or ".." in parts:
        return ""
    return str(Path(*Path(item.path).parts[-len(parts) :]))  # as the disk spells it, which an id need not


def _content(place: Path, photo: Path, keywords: dict[str, str]) -> bytes:
    """A new sidecar starts from the photo's own, so that copying it over that one loses nothing."""
    candidates = [place, *(Path(f"{stem}.{end}") for stem in (photo, photo.with_suffix("")) for end in ("xmp", "XMP"))]
    earlier = next((path for path in candidates if path.exists()), None)
    try:
        return with_keywords(earlier.read_bytes() if earlier else b"", keywords)
    except (UnreadableSidecarError, OSError) as error:
        reason = getattr(error, "strerror", None) or error
        raise FacError(f"the sidecar {earlier} cannot be read ({reason}); repair it, or move it away") from error


def _write(place: Path, content: bytes) -> None:
    place = place.resolve()
    if place.exists() and place.read_bytes() == content:
        return
    # Only one that holds somebody's earlier work is worth waiting for the disk.
    with replacing(place, durable=place.exists()) as temporary:
        temporary.write_bytes(content)
        if place.exists():
            shutil.copymode(place, temporary)
