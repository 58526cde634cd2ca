"""Listing the images and clips below a folder."""

import os
import re
from pathlib import Path

from fac.core.clips import CLIP_SUFFIXES
from fac.core.errors import FacError
from fac.core.files import IMAGE_SUFFIXES
from fac.core.own_folders import is_stores_own
from fac.core.types import Item, Skipped

PHOTO_SUFFIXES = IMAGE_SUFFIXES | CLIP_SUFFIXES
# Where systems, archives, network drives, cameras and photo editors keep previews, snapshots and deleted files.
_LEFT_BY_TOOLS = re.compile(
    r"\..*|__MACOSX|Network Trash Folder|Temporary Items|lost\+found"
    r"|\$RECYCLE\.BIN|RECYCLER|System Volume Information|FOUND\.[0-9]{3}"
    r"|@eaDir|@__thumb|@Recycle|@Recently-Snapshot|#recycle|#snapshot|~snapshot"
    r"|THMBNL|CaptureOne|.*\.lrdata",
    re.IGNORECASE | re.DOTALL,
)


def list_folder(folder: Path) -> tuple[list[Item], list[Skipped]]:
    """Return every image and clip below it, labelled by its top sub-folder, and the folders that would not open."""
    root = folder.resolve()
    items: list[Item] = []
    skipped: list[Skipped] = []

    def visit(directory: Path, ancestors: frozenset[Path]) -> None:
        real = directory.resolve()
        if real in ancestors or is_stores_own(real):  # the first is a link back up the tree
            return
        try:
            entries = [entry for entry in os.scandir(directory) if not _LEFT_BY_TOOLS.fullmatch(entry.name)]
        except OSError as error:
            skipped.append(Skipped(str(directory), error.strerror or str(error)))
            return
        for entry in entries:
            path = Path(entry.path)
            if os.path.isdir(entry):  # noqa: PTH112 - unlike entry.is_dir(), it survives a link to itself
                visit(path, ancestors | {real})
            elif path.suffix.lower() in PHOTO_SUFFIXES:
                parts = path.relative_to(root).parts
                label = parts[0] if len(parts) > 1 else ""
                items.append(Item("/".join(parts), entry.path, str(root), label=label))

    visit(root, frozenset())
    if not items:
        cause = f"cannot open {skipped[0].path}: {skipped[0].reason}" if skipped else f"no images in {folder}"
        raise FacError(f"{cause}; give a folder with JPEG, PNG, HEIC, WebP, TIFF, GIF or BMP files in it or below it")
    return sorted(items, key=lambda item: item.id), skipped
