"""What each session is to take from a source of photos, worked out before anything is written."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fac.backbone.images import why_unreadable
from fac.core.errors import FacError
from fac.core.limits import check_images
from fac.core.progress import Progress
from fac.core.types import PERSON, TEST, Item, SessionKey, Skipped, session_title
from fac.extraction.repeats import take_new_images
from fac.extraction.session_changes import SessionChange, check_classes, describe_change, merge_items
from fac.sources.bursts import group_bursts
from fac.sources.hashing import Map, hash_files, hash_listed
from fac.sources.listing import ClassRole, SourceOptions, has_session_column, is_manifest, list_photos
from fac.sources.readers import TABLE_SUFFIXES, is_ecotaxa
from fac.store.sessions import SessionFiles
from fac.store.spaces import Space


class PhotoListing:
    """The photos that a folder, a manifest or one file names. None of them has been opened yet."""

    def __init__(self, source: Path, key: SessionKey | None, classes: ClassRole | None, options: SourceOptions) -> None:
        # The unlisted are folders and clips that would not open, and files that a manifest rules out.
        listed, self.unlisted = list_photos(source, key, classes=classes, options=options)
        self.source = source
        self.key = key  # None where a manifest is to give the sessions
        self.sessions = {number: [item for item in items if not item.excluded_as] for number, items in listed.items()}
        self.excluded = {number: [item for item in items if item.excluded_as] for number, items in listed.items()}
        for number, items in self.sessions.items():
            check_images(number, len(items))
        self.is_of_class_folders = source.is_dir() and not options.layout
        self.is_ecotaxa = is_ecotaxa(source, next(iter(listed.values()))[0].columns)
        # A user's own folder or table may lack labels by a slip, such as a misnamed column. Another tool's file cannot.
        is_from_tool = self.is_ecotaxa or (is_manifest(source) and source.suffix.lower() not in TABLE_SUFFIXES)
        self.needs_labels = classes == "label" or (classes is None and not is_from_tool)  # in session 0


@dataclass
class PhotoPlan:
    """One session's part of a listing, and the rows that it joins."""

    session: SessionFiles
    listed: list[Item]  # hashed
    unread: list[Skipped]  # listed, but not to be opened
    kept: list[Item]  # rows from before that the listing is merged into
    excluded: list[Item]  # all the frames that the session is to list without features
    failures: dict[str, str] = field(default_factory=dict)  # why an image would not decode, by hash
    notes: list[str] = field(default_factory=list)  # on what other sessions have
    added: str | None = None  # the day on which the session was added, if that was in another space

    @property
    def has_nothing_new(self) -> bool:
        """Whether other sessions have all that was listed. A person who is newly found in a frame is news."""
        return bool(self.notes) and not self.listed and not any(item.excluded_as == PERSON for item in self.excluded)

    def lacking(self) -> list[Item]:
        """Return one item for each image that still needs features."""
        return self.session.shards.lacking(item for item in self.listed if item.hash not in self.failures)

    def rows(self) -> list[Item]:
        """Return the session's table as it will be."""
        return merge_items(self.kept, [item for item in self.listed if item.hash not in self.failures])

    def skipped(self) -> list[Skipped]:
        failed = [Skipped(item.path, self.failures[item.hash]) for item in self.listed if item.hash in self.failures]
        # A photo that has been archived since it was embedded is still in the session.
        archived = {item.path for item in self.kept}
        return [*(entry for entry in self.unread if entry.path not in archived), *failed]

    def write(self, *, forget_skipped: bool) -> SessionChange:
        """Replace the session's table. Files that other sources skipped stay listed, unless ``forget_skipped``."""
        before = self.session.items()
        after = self.rows()
        skipped = self.skipped()
        seen = {entry.path for entry in self.unread} | {item.path for item in self.listed}
        others = [entry for entry in self.session.skipped() if entry.path not in seen and Path(entry.path).exists()]
        all_skipped = skipped if forget_skipped else skipped + others
        self.session.write(after, sorted(all_skipped, key=lambda entry: entry.path), self.excluded, self.added)
        self.session.forget_hashed()
        return describe_change(self.session.key, before, after, skipped)

    def check(self, listing: PhotoListing) -> None:
        """Refuse a source that gives the session nothing, or too few classes. It opens as few files as it can."""
        key, source = self.session.key, listing.source
        # Files that failed before are tried now, so that they alone do not load the backbone.
        failed_before = {entry.path for entry in self.session.skipped()}
        list(self._readable(item for item in self.lacking() if item.path in failed_before))

        check_images(key, len(self.rows()))
        kept_paths = {item.path for item in self.kept}
        has_archived_photos = any(entry.path in kept_paths for entry in self.unread)
        if not listing.sessions[key]:  # a camera was at work, and saw nothing
            if not self.kept and key in (0, TEST):
                raise FacError(f"{source} has no animal, so there is nothing to sort; add it after another batch")
        elif not has_archived_photos and not any(self._readable(self.listed)):
            first = self.skipped()[0]
            raise FacError(
                f"no image of {source} for {session_title(key)} can be read "
                f"({first.path}: {first.reason}); check the files and their paths"
            )
        if key == 0:
            self._check_labels(listing)

    def _check_labels(self, listing: PhotoListing) -> None:
        labels: set[str] = set()
        # The generator sees `labels` grow, so only one readable photo of a class is opened.
        for item in self._readable(row for row in self.rows() if row.label and row.label not in labels):
            labels.add(item.label)
            if len(labels) > 1:
                break
        if not listing.needs_labels:
            return
        # A card's only folder is no class, though a photo lies beside it. A manifest's labels were typed.
        is_partly_labelled = is_manifest(listing.source) and not all(row.label for row in self.rows())
        if not is_partly_labelled:
            check_classes(0, labels, str(listing.source))
        if not labels:
            raise FacError(
                f"{listing.source} has no labels for session 0; put each class in a sub-folder, "
                "give a manifest with a label column, or pass --unlabelled"
            )

    def _readable(self, items: Iterable[Item]) -> Iterator[Item]:
        """Yield the items that have features or decode, and add the others to `failures`."""
        for item in items:
            if item.hash not in self.session.shards and (reason := why_unreadable(item)):
                self.failures[item.hash] = reason
            else:
                yield item


def plan_sessions(
    space: Space, listing: PhotoListing, spread: Map | None, *, replace: bool, progress: Progress
) -> tuple[list[PhotoPlan], Mapping[SessionKey, list[Item]]]:
    """Hash the listed photos, and make a checked plan for each listed session, in order, with the test set last.

    Also returns the new rows of the other sessions that a manifest changes, by labelling or by dropping their images.
    """
    source = listing.source
    tables = {session.key: session.items() for session in space.sessions()}
    stored = [item for items in tables.values() for item in items]
    may_repeat = bool(tables) and not replace and not has_session_column(source)  # such a manifest moves its rows about
    plans = []
    edited = _drop_from_unlisted_sessions(tables, listing) if listing.key is None else {}
    for key in sorted(listing.sessions, key=lambda key: (key == TEST, key)):
        session = space.session(key)
        listed = listing.sessions[key]
        rows = tables.get(key, [])
        # Of several records of one file the last counts, so the session's own go after the others.
        hashed, unread = hash_files(listed, stored + rows + session.read_hashed(), progress, spread)
        kept = [] if replace else rows
        excluded = _list_excluded(session, listing, progress, replace=replace)
        notes: list[str] = []
        if is_manifest(source):
            kept = _still_listed(kept, source, listed)
        if may_repeat:
            hashed, annotated, notes = take_new_images(
                hashed, key, tables | edited, str(source), annotates=is_manifest(source), is_ecotaxa=listing.is_ecotaxa
            )
            edited |= annotated
            if notes or not listed:
                excluded = _not_excluded_elsewhere(excluded, space, key)
            if not (listed or excluded):
                notes = [f"nothing was added, since another session has the frames of {source} already"]
        hashed = group_bursts(hashed, fixed_camera=space.has_patch_features)
        plans.append(PhotoPlan(session, hashed, listing.unlisted + unread, kept, excluded, notes=notes))

    for plan in plans:
        if plan.listed or not plan.notes:
            plan.check(listing)
    if listing.needs_labels:
        check_classes(0, {item.label for item in edited.get(0, [])}, str(source))
    return plans, edited


def _list_excluded(session: SessionFiles, listing: PhotoListing, progress: Progress, *, replace: bool) -> list[Item]:
    """Return the frames that the session is to list without features. Those of other sources stay."""
    before = session.excluded()
    listed = hash_listed(listing.excluded[session.key], before, progress)
    source = str(listing.source.resolve())
    places, frames = {item.place for item in listed}, set(map(_identify_frame, listed))
    others = [item for item in before if not replace and item.source != source and item.place not in places]
    return [item for item in others if _identify_frame(item) not in frames] + listed


def _not_excluded_elsewhere(excluded: list[Item], space: Space, key: SessionKey) -> list[Item]:
    frames = {_identify_frame(item) for other in space.sessions() if other.key != key for item in other.excluded()}
    return [item for item in excluded if _identify_frame(item) not in frames]


def _identify_frame(item: Item) -> tuple[str, str, str]:
    """Know an excluded frame wherever it lies. One that has been deleted may have no hash."""
    return item.hash or item.path, item.site, item.excluded_as


def _still_listed(rows: Sequence[Item], manifest: Path, listed: Sequence[Item]) -> list[Item]:
    """Return the rows, without those that came from the manifest and have been taken out of it."""
    source = str(manifest.resolve())
    ids = {item.id for item in listed}
    places = {item.place for item in listed}
    return [row for row in rows if row.source != source or row.id in ids or row.place in places]


def _drop_from_unlisted_sessions(
    tables: Mapping[SessionKey, list[Item]], listing: PhotoListing
) -> dict[SessionKey, list[Item]]:
    """Return the rows that are left to the sessions which the manifest once filled, and no longer names."""
    left = {key: _still_listed(rows, listing.source, []) for key, rows in tables.items() if key not in listing.sessions}
    return {key: rows for key, rows in left.items() if rows != tables[key]}
