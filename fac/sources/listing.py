"""From what the user pointed at to the items of each session, with their classes in the right role."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Literal, get_args

from fac.core.clips import is_clip, spaced_frames
from fac.core.errors import FacError, unknown
from fac.core.text import as_name
from fac.core.types import TEST, Item, SessionKey, Skipped, StrPath
from fac.sources.folders import PHOTO_SUFFIXES, list_folder
from fac.sources.levels import apply_layout, find_classes
from fac.sources.manifest import list_manifest_items, read_manifest
from fac.sources.readers import MANIFEST_SUFFIXES, TABLE_SUFFIXES, check_no_threshold, read_rows

ClassRole = Literal["label", "truth", "ignore"]
_ROWS_LOOKED_AT = 1000  # a round number


@dataclass(frozen=True)
class SourceOptions:
    """The options ``--root``, ``--layout`` and ``--threshold``."""

    root: StrPath | None = None
    layout: str | None = None
    threshold: float | None = None

    def __post_init__(self) -> None:
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise FacError(f"the threshold cannot be {self.threshold}; give a number from 0 to 1")

    @property
    def folder(self) -> Path | None:
        return None if self.root is None else Path(self.root)


_NO_OPTIONS = SourceOptions()


def is_manifest(source: Path) -> bool:
    return source.is_file() and source.suffix.lower() in MANIFEST_SUFFIXES


def has_session_column(source: Path) -> bool:
    """Whether it is a manifest that says which session each image is in."""
    if not source.is_file() or source.suffix.lower() not in TABLE_SUFFIXES:
        return False
    return any(row.cells.get("session") for row in islice(read_rows(source, None)[0], _ROWS_LOOKED_AT))


def list_all_photos(source: Path, options: SourceOptions = _NO_OPTIONS) -> tuple[list[Item], list[Skipped]]:
    """Return the photos of a source whatever their sessions, and what could not be listed."""
    if is_manifest(source):
        items, skipped = list_manifest_items(source, options.folder, options.threshold)
        return _complete(items, options, skipped), skipped
    listed, skipped = list_photos(source, 0, classes=None if options.layout else "ignore", options=options)
    return listed[0], skipped


def list_photos(
    source: Path, session: SessionKey | None, *, classes: ClassRole | None = None, options: SourceOptions = _NO_OPTIONS
) -> tuple[dict[SessionKey, list[Item]], list[Skipped]]:
    """Return the photos of a folder, a manifest or a single file by session, and what could not be listed.

    ``classes`` says what sub-folders, or a manifest's labels, are. By default a manifest's labels and a layout's
    are labels, and other sub-folders are labels in session 0, truth in the test set, and otherwise nothing.
    """
    if not source.exists():
        raise FacError(f"{source} does not exist; check the path")
    role = classes or "label"
    if is_manifest(source):
        listed, skipped = read_manifest(source, session, options.folder, options.threshold)
    else:
        items, skipped = _list_files(source, options)
        if session is None:
            raise FacError(f"no session is given for {source}; pass --session N (0 for the labelled one) or --test")
        listed = {session: apply_role(items, 0, "ignore") if options.layout else items}
        if not (classes or options.layout or session in (0, TEST)):
            role = "ignore"
        if source.is_dir() and role != "ignore" and not options.layout:
            listed = {session: find_classes(items, source)}
    return {key: apply_role(_complete(items, options, skipped), key, role) for key, items in listed.items()}, skipped


def _list_files(source: Path, options: SourceOptions) -> tuple[list[Item], list[Skipped]]:
    check_no_threshold(source, options.threshold)
    if source.is_dir():
        return list_folder(source)
    if source.suffix.lower() not in PHOTO_SUFFIXES:
        raise FacError(f"{source} is not a folder, an image or a manifest; for ready-made features use fac import")
    path = str(source.parent.resolve() / source.name)
    return [Item(source.name, path, path)], []


def _complete(items: list[Item], options: SourceOptions, skipped: list[Skipped]) -> list[Item]:
    """Apply the layout, and turn each clip into a group of frames. Clips that do not open join the ``skipped``."""
    if options.layout is not None:
        items = apply_layout(items, options.layout)
    completed = []
    for item in items:
        if not is_clip(item.path) or item.excluded_as:
            completed.append(item)
            continue
        try:
            completed += _list_frames(item)
        except Exception as error:  # FFmpeg's errors are of many kinds
            skipped.append(Skipped(item.path, getattr(error, "strerror", None) or str(error)))
    if not completed:
        raise FacError(f"no image can be read ({skipped[-1].path}: {skipped[-1].reason})")
    return completed


def _list_frames(clip: Item) -> list[Item]:
    if clip.frame:  # a detector has chosen it
        return [clip]
    name = clip.id.removesuffix(f"#{clip.part}")
    frames = [replace(clip, frame=str(number), group=clip.group or clip.id) for number in spaced_frames(clip.path)]
    return [replace(frame, id=f"{name}#{frame.part}") for frame in frames]


def apply_role(items: Sequence[Item], session: SessionKey, role: ClassRole) -> list[Item]:
    """Keep the items' labels, make them truth, or drop them. The test set has no labels, only truth."""
    if role not in get_args(ClassRole):
        raise unknown("use of classes", role, get_args(ClassRole))
    result = []
    for item in items:
        label, truth = "" if role == "ignore" else as_name(item.label), as_name(item.truth)
        if role == "truth" or session == TEST:
            label, truth = "", truth or label
        result.append(item if (label, truth) == (item.label, item.truth) else replace(item, label=label, truth=truth))
    return result
