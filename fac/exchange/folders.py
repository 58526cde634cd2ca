"""A folder for each category, of links or copies. The originals are only read."""

import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from itertools import count
from pathlib import Path
from unicodedata import normalize

from fac.core.errors import FacError
from fac.core.progress import Advance, Progress
from fac.core.types import Skipped, StrPath
from fac.exchange.table import Table

_JUNK = "junk"
_LONGEST = 150  # bytes, which leaves room for a number and a suffix within the usual limit of 255


def check_folder(folder: StrPath | None, sources: Iterable[StrPath]) -> None:
    if folder is None:
        return
    path = Path(folder)
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise FacError(f"{folder} is there already, and nothing in it will be replaced; give --folders a new folder")
    if holder := next((source for source in sources if path.resolve().is_relative_to(Path(source).resolve())), None):
        raise FacError(f"{folder} is within {holder}, where it would be read as more photos; choose another place")


def write_folders(table: Table, folder: Path, *, copy: bool, progress: Progress) -> Table:
    """All at once, or not at all. Returns the table, with the files that are no longer there among its skipped."""
    if not any(row.path for row in table.rows):
        raise FacError("these rows have no image files to put into folders; use --out for a table")
    is_there = {row.path: Path(row.path).is_file() for row in table.rows if row.path}
    if not any(is_there.values()):
        raise FacError(
            f"the photos have moved, {next(iter(is_there))} among them; run fac extract on where they are now"
        )
    # Each category's photos. A frame with several boxes goes once into the folder of each.
    groups: dict[tuple[int, str], dict[str, None]] = {}
    for row in table.rows:
        if is_there.get(row.path):
            category = (-1, _JUNK) if row.status == "junk" else (row.category, row.name)
            groups.setdefault(category, {})[row.path] = None

    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix=".", suffix=".partial", dir=folder.parent) as scratch,
        progress("Copying" if copy else "Linking", sum(map(len, groups.values())), "files") as advance,
    ):
        staged = Path(scratch, "folders")
        staged.mkdir()
        folder_names: set[str] = set()
        for (_, name), paths in sorted(groups.items()):
            _fill_folder(staged / _free_name(name, "", folder_names), paths, advance, copy=copy)
        if not folder.exists():
            staged.rename(folder)
        else:  # it may be the working directory
            for category_folder in list(staged.iterdir()):
                category_folder.rename(folder / category_folder.name)
    reason = "no longer there, so left out of the folders"
    gone = [Skipped(path, reason) for path, there in is_there.items() if not there]
    return replace(table, skipped=table.skipped + gone)


def _fill_folder(folder: Path, photos: Iterable[str], advance: Advance, *, copy: bool) -> None:
    folder.mkdir()
    file_names: set[str] = set()
    for photo in map(Path, photos):
        place = folder / _free_name(photo.stem, photo.suffix, file_names)
        if copy:
            shutil.copy2(photo, place)
        else:
            place.symlink_to(photo)
        advance(1)


def _free_name(text: str, suffix: str, taken: set[str]) -> str:
    """One part of a path on any system, not hidden, and unlike the ``taken`` even where case is ignored."""
    from pathvalidate import sanitize_filename

    plain = text.encode(errors="replace").decode().replace("/", "_").replace("\\", "_").lstrip(". ")
    stem = str(sanitize_filename(plain, "_", platform="universal", max_len=_LONGEST)).rstrip(". ") or "_"
    names = (f"{stem} ({number}){suffix}" if number > 1 else stem + suffix for number in count(1))
    name = next(name for name in names if normalize("NFC", name).casefold() not in taken)
    taken.add(normalize("NFC", name).casefold())
    return name
