"""From what the user pointed at to the items of each session, with their classes in the right role."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

from fac.core.errors import FacError, unknown
from fac.core.text import as_name
from fac.core.types import TEST, Item, SessionKey, Skipped
from fac.sources.folders import IMAGE_SUFFIXES, list_folder
from fac.sources.manifest import READERS, manifest_items, read_manifest

ClassRole = Literal["label", "truth", "ignore"]


def is_manifest(source: Path) -> bool:
    return source.is_file() and source.suffix.lower() in READERS


def list_all_photos(source: Path, root: Path | None = None) -> tuple[list[Item], list[Skipped]]:
    """The photos of a source whatever their sessions, and the folders that would not open."""
    if is_manifest(source):
        return manifest_items(source, root), []
    listed, closed = list_photos(source, 0, classes="ignore")
    return listed[0], closed


def list_photos(
    source: Path, session: SessionKey | None, *, classes: ClassRole | None = None, root: Path | None = None
) -> tuple[dict[SessionKey, list[Item]], list[Skipped]]:
    """The photos of a folder, a manifest or a single file by session, and the folders that would not open.

    ``classes`` says what sub-folders, or a manifest's labels, are. By default a manifest's labels
    are labels, and sub-folders are labels in session 0, truth in the test set, and otherwise nothing.
    """
    if not source.exists():
        raise FacError(f"{source} does not exist; check the path")
    if is_manifest(source):
        listed = read_manifest(source, session, root)
        return {key: with_role(items, key, classes or "label") for key, items in listed.items()}, []
    if not source.is_dir() and source.suffix.lower() not in IMAGE_SUFFIXES:
        raise FacError(f"{source} is not a folder, an image or a CSV manifest; for ready-made features use fac import")
    if session is None:
        raise FacError(f"no session is given for {source}; pass --session N (0 for the labelled one) or --test")
    if source.is_dir():
        items, skipped = list_folder(source)
    else:
        path = str(source.parent.resolve() / source.name)
        items, skipped = [Item(source.name, path, path)], []
    usual_role: ClassRole = "label" if session in (0, TEST) else "ignore"
    return {session: with_role(items, session, classes or usual_role)}, skipped


def with_role(items: Sequence[Item], session: SessionKey, role: ClassRole) -> list[Item]:
    """The items with their labels kept, made truth or dropped. The test set has no labels, only truth."""
    if role not in get_args(ClassRole):
        raise unknown("use of classes", role, get_args(ClassRole))
    items = [_with_plain_names(item) for item in items]
    if role == "ignore":
        return [replace(item, label="") for item in items]
    if role == "truth" or session == TEST:
        return [replace(item, label="", truth=item.truth or item.label) for item in items]
    return items


def _with_plain_names(item: Item) -> Item:
    label, truth = as_name(item.label), as_name(item.truth)
    return item if (label, truth) == (item.label, item.truth) else replace(item, label=label, truth=truth)
