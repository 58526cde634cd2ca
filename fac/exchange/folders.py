"""Writes a folder for each category, of links or copies. The originals are only read."""

import errno
from collections import defaultdict
from collections.abc import Sequence
from itertools import compress, count
from pathlib import Path
from unicodedata import normalize

from fac.core.errors import FacError
from fac.core.files import staged_folder
from fac.core.fingerprints import is_unchanged
from fac.core.progress import Progress
from fac.core.types import Skipped
from fac.exchange.privacy.gate import Gate, note_withheld
from fac.exchange.table import SUGGESTED, Result, Written

_LONGEST_NAME = 150  # bytes, which leaves room for a number and a suffix within the usual limit of 255
_WINDOWS_LACKS_PRIVILEGE = 1314  # ERROR_PRIVILEGE_NOT_HELD
# What a disk without links gives, such as a memory card's exFAT.
_WINDOWS_NO_LINKS = (1, 50)  # ERROR_INVALID_FUNCTION, ERROR_NOT_SUPPORTED
_NO_LINKS = (errno.EPERM, errno.EOPNOTSUPP, errno.ENOTSUP, errno.ENOSYS)


def write_folders(folder: Path, results: Sequence[Result], gate: Gate, *, copy: bool, progress: Progress) -> Written:
    """Write all the folders or none.

    Copies pass the ``gate``. Links hold no picture, and are the user's own view of every photo.
    """
    with_files = [result for result in results if result.item.path]
    if not with_files:
        raise FacError("these rows have no image files to put into folders; use --out for a table")
    items = [result.item for result in with_files]
    is_there = list(map(is_unchanged, items))
    gone = dict.fromkeys(item.path for item, there in zip(items, is_there, strict=True) if not there)
    if not any(is_there):
        raise FacError(
            f"the photos have moved or been replaced, {next(iter(gone))} among them; "
            "if they have moved, run fac relink OLD NEW"
        )
    withheld = {item.path for item in items} - {item.path for item in items if not copy or gate.may_publish(item)}
    written = [result for result in compress(with_files, is_there) if result.item.path not in withheld]
    # Each category's photos. A frame with several boxes goes once into the folder of each.
    photos: dict[tuple[int, str], dict[str, None]] = defaultdict(dict)
    for result in written:
        name = f"{result.name} (suggested)" if result.name_status == SUGGESTED else result.name
        photos[(-1, "junk") if result.status == "junk" else (result.category, name)][result.item.path] = None

    put, total = gate.copy if copy else link, sum(map(len, photos.values()))
    with staged_folder(folder) as staged, progress("Copying" if copy else "Linking", total, "files") as advance:
        folder_names: set[str] = set()
        for (_, name), paths in sorted(photos.items()):
            subfolder, file_names = staged / claim_name(name, "", folder_names), set[str]()
            subfolder.mkdir()
            for photo in map(Path, paths):
                put(photo, subfolder / claim_name(photo.stem, photo.suffix, file_names))
                advance(1)
    return Written(written, note_withheld(withheld), list(map(_explain_missing, gone)))


def _explain_missing(path: str) -> Skipped:
    what = "another photo has taken its place" if Path(path).is_file() else "no longer there"
    return Skipped(path, f"{what}, so left out of the folders")


def link(target: Path, place: Path) -> None:
    """Never fall back on a hard link: an edit to that would change the original, though it looks like a copy."""
    try:
        place.symlink_to(target)
    except OSError as error:
        code = getattr(error, "winerror", None)
        if code == _WINDOWS_LACKS_PRIVILEGE:
            raise FacError("Windows does not let you make links; pass --copy, or turn on Developer Mode") from error
        if code in _WINDOWS_NO_LINKS or error.errno in _NO_LINKS:
            raise FacError(f"links cannot be made on that disk ({error.strerror}); pass --copy") from error
        raise


def claim_name(text: str, suffix: str, taken: set[str]) -> str:
    """Make a file name that is valid on any system, is not hidden and is not ``taken`` in any case, and take it."""
    from pathvalidate import sanitize_filename

    plain = text.encode(errors="replace").decode().replace("/", "_").replace("\\", "_").lstrip(". ")
    stem = str(sanitize_filename(plain, "_", platform="universal", max_len=_LONGEST_NAME)).rstrip(". ") or "_"
    names = (f"{stem} ({number}){suffix}" if number > 1 else stem + suffix for number in count(1))
    name = next(name for name in names if normalize("NFC", name).casefold() not in taken)
    taken.add(normalize("NFC", name).casefold())
    return name
