"""A folder for each category, of links or copies. The originals are only read."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from unicodedata import normalize

from fac.core.errors import FacError
from fac.core.files import staged_folder
from fac.core.fingerprints import is_unchanged
from fac.core.progress import Advance, Progress
from fac.core.types import Item, Skipped
from fac.exchange.links import link
from fac.exchange.privacy.gate import Gate, withheld_notes
from fac.exchange.table import Table, is_suggested

_JUNK = "junk"
_LONGEST = 150  # bytes, which leaves room for a number and a suffix within the usual limit of 255


def write_folders(
    table: Table, items: Sequence[Item], folder: Path, gate: Gate, *, copy: bool, progress: Progress
) -> Table:
    """All at once, or not at all. ``items`` are the rows' own, and say which photo each path held.

    Copies pass the ``gate``. Links hold no picture, and are the user's own view of every photo.
    Returns the table, with the photos that are no longer there among its skipped.
    """
    if not any(row.path for row in table.rows):
        raise FacError("these rows have no image files to put into folders; use --out for a table")
    is_there = [bool(item.path) and is_unchanged(item) for item in items]
    gone = dict.fromkeys(item.path for item, there in zip(items, is_there, strict=True) if item.path and not there)
    if not any(is_there):
        raise FacError(
            f"the photos have moved or been replaced, {next(iter(gone))} among them; "
            "if they have moved, run fac relink OLD NEW"
        )
    withheld = {item.path for item in items} - {item.path for item in items if not copy or gate.may_publish(item)}
    # Each category's photos. A frame with several boxes goes once into the folder of each.
    groups: dict[tuple[int, str], dict[str, None]] = {}
    for row, there in zip(table.rows, is_there, strict=True):
        if there and row.path not in withheld:
            name = f"{row.name} (suggested)" if is_suggested(row) else row.name
            category = (-1, _JUNK) if row.status == "junk" else (row.category, name)
            groups.setdefault(category, {})[row.path] = None

    total = sum(map(len, groups.values()))
    with staged_folder(folder) as staged, progress("Copying" if copy else "Linking", total, "files") as advance:
        folder_names: set[str] = set()
        for (_, name), paths in sorted(groups.items()):
            _fill_folder(staged / free_name(name, "", folder_names), paths, gate.copy if copy else link, advance)
    skipped = table.skipped + [_left_out(path) for path in gone]
    return replace(table, skipped=skipped, notes=table.notes + withheld_notes(withheld))


def _left_out(path: str) -> Skipped:
    what = "another photo has taken its place" if Path(path).is_file() else "no longer there"
    return Skipped(path, f"{what}, so left out of the folders")


def _fill_folder(folder: Path, photos: Iterable[str], put: Callable[[Path, Path], None], advance: Advance) -> None:
    folder.mkdir()
    file_names: set[str] = set()
    for photo in map(Path, photos):
        put(photo, folder / free_name(photo.stem, photo.suffix, file_names))
        advance(1)


def free_name(text: str, suffix: str, taken: set[str]) -> str:
    """One part of a path on any system, not hidden, and unlike the ``taken`` even where case is ignored."""
    from pathvalidate import sanitize_filename

    plain = text.encode(errors="replace").decode().replace("/", "_").replace("\\", "_").lstrip(". ")
    stem = str(sanitize_filename(plain, "_", platform="universal", max_len=_LONGEST)).rstrip(". ") or "_"
    names = (f"{stem} ({number}){suffix}" if number > 1 else stem + suffix for number in count(1))
    name = next(name for name in names if normalize("NFC", name).casefold() not in taken)
    taken.add(normalize("NFC", name).casefold())
    return name
