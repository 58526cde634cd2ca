"""What each session is to take from a source of photos, worked out before anything is written."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fac.backbone.images import why_unreadable
from fac.compute.dask_workers import DaskWorkers
from fac.core.errors import FacError
from fac.core.limits import check_images
from fac.core.patch_features import with_subjects
from fac.core.progress import Progress
from fac.core.types import TEST, Item, SessionKey, Skipped, distinct_images, session_title
from fac.extraction.repeats import without_repeats
from fac.extraction.session_changes import SessionChange, check_classes, describe_change, merge_items
from fac.sources.bursts import with_bursts
from fac.sources.hashing import hash_files, hash_listed
from fac.sources.listing import ClassRole, SourceOptions, is_manifest, list_photos, names_sessions
from fac.store.sessions import Session
from fac.store.spaces import Space

_READ_AT_ONCE = 16_384  # a round number that bounds the features in memory


@dataclass(frozen=True)
class PhotoListing:
    """The photos that a folder, a manifest or one file names. None of them has been opened yet."""

    source: Path
    sessions: Mapping[SessionKey, list[Item]]
    apart: Mapping[SessionKey, list[Item]]  # frames that are not to be embedded
    unlisted: list[Skipped]  # folders and clips that would not open, and files that a manifest rules out
    needs_labels: bool  # in session 0


@dataclass
class PhotoPlan:
    """One session's part of a listing, and the rows that it joins."""

    session: Session
    listed: list[Item]  # hashed
    unread: list[Skipped]  # listed, but not to be opened
    kept: list[Item]  # rows from before that the listing is merged into
    apart: list[Item]  # all that the session is to list without features
    failures: dict[str, str] = field(default_factory=dict)  # why an image would not decode, by hash
    notes: list[str] = field(default_factory=list)  # on what other sessions have
    added: str | None = None  # the day on which it was, if that was in another space
    is_empty_card: bool = False  # whether all that was listed is kept apart

    @property
    def has_nothing_new(self) -> bool:
        """Whether other sessions have all that was listed."""
        return bool(self.notes) and not self.listed

    def lacking(self) -> list[Item]:
        """One item for each content that still needs features."""
        shards = self.session.shards
        return distinct_images(
            item for item in self.listed if item.hash not in shards and item.hash not in self.failures
        )

    def retry_skipped(self) -> None:
        """Note which files that were skipped before still fail, so that they alone load no backbone."""
        skipped = {entry.path for entry in self.session.skipped()}
        for item in self.lacking():
            if item.path in skipped and (reason := why_unreadable(item)):
                self.failures[item.hash] = reason

    def rows(self) -> list[Item]:
        """The session's table as it will be."""
        return merge_items(self.kept, [item for item in self.listed if item.hash not in self.failures])

    def check(self, source: Path, *, needs_labels: bool) -> None:
        """Refuse a source that gives the session nothing, or too few classes. Opens as few files as it can."""
        check_images(self.session.key, len(self.rows()))
        kept_paths = {item.path for item in self.kept}
        has_archived_photos = any(entry.path in kept_paths for entry in self.unread)
        if self.is_empty_card:  # a camera was at work, and saw nothing
            if not self.kept and self.session.key in (0, TEST):
                raise FacError(f"{source} has no animal, so there is nothing to sort; add it after another batch")
        elif not has_archived_photos and not any(self._readable(self.listed)):
            first = self.skipped()[0]
            raise FacError(
                f"no image of {source} for {session_title(self.session.key)} can be read "
                f"({first.path}: {first.reason}); check the files and their paths"
            )
        if self.session.key == 0:
            self._check_labels(source, needs_labels=needs_labels)

    def _check_labels(self, source: Path, *, needs_labels: bool) -> None:
        labels: set[str] = set()
        # The generator sees `labels` grow, so only one readable photo of a class is opened.
        for item in self._readable(row for row in self.rows() if row.label and row.label not in labels):
            labels.add(item.label)
            if len(labels) > 1:
                break
        check_classes(0, labels, str(source))
        if needs_labels and not labels:
            raise FacError(
                f"{source} has no labels for session 0; put each class in a sub-folder, "
                "give a manifest with a label column, or pass --unlabelled"
            )

    def skipped(self) -> list[Skipped]:
        failed = [Skipped(item.path, self.failures[item.hash]) for item in self.listed if item.hash in self.failures]
        # A photo that has been archived since it was embedded is still in the session.
        archived = {item.path for item in self.kept}
        return [*(entry for entry in self.unread if entry.path not in archived), *failed]

    def note_subjects(self) -> None:
        """Give the listed frames the boxes that their patch features hold."""
        embedded = [item for item in self.listed if item.hash not in self.failures]
        self.listed = [item for item in self.listed if item.hash in self.failures]
        for start in range(0, len(embedded), _READ_AT_ONCE):
            part = embedded[start : start + _READ_AT_ONCE]
            self.listed += with_subjects(part, self.session.features(part))

    def write(self, *, forget_skipped: bool) -> SessionChange:
        """Replace the session's table. Files that other sources skipped stay listed, unless ``forget_skipped``."""
        before = self.session.items()
        after = self.rows()
        skipped = self.skipped()
        seen = {entry.path for entry in self.unread} | {item.path for item in self.listed}
        others = [entry for entry in self.session.skipped() if entry.path not in seen and Path(entry.path).exists()]
        all_skipped = skipped if forget_skipped else skipped + others
        self.session.write(after, sorted(all_skipped, key=lambda entry: entry.path), self.apart, self.added)
        self.session.forget_hashed()
        return describe_change(self.session.key, before, after, skipped)

    def _readable(self, items: Iterable[Item]) -> Iterator[Item]:
        """Those that have features or decode. The others are added to `failures`."""
        for item in items:
            if item.hash not in self.session.shards and (reason := why_unreadable(item)):
                self.failures[item.hash] = reason
            else:
                yield item


def list_source(
    source: Path, session: SessionKey | None, classes: ClassRole | None, options: SourceOptions
) -> PhotoListing:
    listed, unlisted = list_photos(source, session, classes=classes, options=options)
    sessions = {key: [item for item in items if not item.apart] for key, items in listed.items()}
    apart = {key: [item for item in items if item.apart] for key, items in listed.items()}
    for key, items in sessions.items():
        check_images(key, len(items))
    return PhotoListing(source, sessions, apart, unlisted, needs_labels=classes in (None, "label"))


def plan_sessions(
    space: Space,
    listing: PhotoListing,
    workers: DaskWorkers | None,
    *,
    replace: bool,
    progress: Progress,
) -> list[PhotoPlan]:
    """Hash the listed photos, and make a checked plan for each session, in order, with the test set last."""
    tables = {session.key: session.items() for session in space.sessions()}
    stored = [item for items in tables.values() for item in items]
    may_repeat = bool(tables) and not names_sessions(listing.source)  # such a manifest moves its rows about
    plans = []
    for key in sorted(listing.sessions, key=lambda key: (key == TEST, key)):
        session = space.session(key)
        listed = listing.sessions[key]
        rows = tables.get(key, [])
        # Of several records of one file the last counts, so the session's own go after the others.
        hashed_before = stored + rows + session.hashed_ahead()
        hashed, unread = hash_files(listed, hashed_before, progress, workers.map if workers else None)
        kept = [] if replace else rows
        if is_manifest(listing.source):
            kept = still_listed(kept, listing.source, listed)
        apart, notes = _kept_apart(session, listing, progress, replace=replace), list[str]()
        if may_repeat and not replace:
            hashed, notes = without_repeats(hashed, key, tables, str(listing.source), copies=True)
            apart = _not_apart_elsewhere(apart, space, key) if notes or not listed else apart
            if not (listed or apart):
                notes = [f"nothing was added, since another session has the frames of {listing.source} already"]
        bursts = with_bursts(hashed, one_camera=space.has_patch_features)
        plan = PhotoPlan(session, bursts, listing.unlisted + unread, kept, apart, notes=notes, is_empty_card=not listed)
        plan.retry_skipped()
        plans.append(plan)
    for plan in (plan for plan in plans if not plan.has_nothing_new):
        plan.check(listing.source, needs_labels=listing.needs_labels)
    return plans


def _kept_apart(session: Session, listing: PhotoListing, progress: Progress, *, replace: bool) -> list[Item]:
    """Those of other sources stay."""
    before, listed = session.apart(), listing.apart[session.key]
    source = str(listing.source.resolve())
    places = {item.place for item in listed}
    others = [item for item in before if not replace and item.source != source and item.place not in places]
    return others + hash_listed(listed, before, progress)


def _not_apart_elsewhere(apart: list[Item], space: Space, key: SessionKey) -> list[Item]:
    listed = {(item.place, item.hash) for other in space.sessions() if other.key != key for item in other.apart()}
    return [item for item in apart if (item.place, item.hash) not in listed]


def still_listed(rows: Sequence[Item], manifest: Path, listed: Sequence[Item]) -> list[Item]:
    """The rows, less those that came from the manifest and have been taken out of it."""
    source = str(manifest.resolve())
    ids = {item.id for item in listed}
    places = {item.place for item in listed}
    return [row for row in rows if row.source != source or row.id in ids or row.place in places]
