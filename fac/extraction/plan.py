"""What each session is to take from a source of photos, worked out before anything is written."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fac.backbone.images import why_unreadable
from fac.core.classes import FEWEST_CLASSES, check_first_labels
from fac.core.errors import FacError
from fac.core.limits import check_images
from fac.core.progress import Progress
from fac.core.text import counted
from fac.core.types import TEST, Item, SessionKey, Skipped, session_title
from fac.extraction.frames import drop_excluded, take_new_excluded, update_other_rows
from fac.extraction.repeats import take_new_images
from fac.extraction.row_updates import rank_source
from fac.extraction.session_changes import Draft, SessionChange, describe_change, merge_items
from fac.sources.bursts import group_bursts
from fac.sources.hashing import Map, hash_files, hash_listed
from fac.sources.listing import ClassRole, SourceOptions, has_session_column, is_manifest, list_photos
from fac.sources.readers import TABLE_SUFFIXES, is_ecotaxa
from fac.store.sessions import Listings, SessionFiles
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
    listings: Listings
    failures: dict[str, str] = field(default_factory=dict)  # why an image would not decode, by hash
    notes: list[str] = field(default_factory=list)  # on what other sessions have
    added: str | None = None  # the day on which the session was added, if that was in another space
    has_nothing_new: bool = False  # whether other sessions have all that was listed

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
        all_skipped = sorted(skipped if forget_skipped else skipped + others, key=lambda entry: entry.path)
        self.session.write(after, all_skipped, self.excluded, self.listings, self.added)
        self.session.forget_hashed()
        return describe_change(self.session.key, before, after, skipped)

    def check(self, listing: PhotoListing) -> None:
        """Refuse a source that gives the session nothing, or too few classes. It opens as few files as it can."""
        key, source = self.session.key, listing.source
        # Files that failed before are tried now, so that they alone do not load the backbone.
        failed_before = {entry.path for entry in self.session.skipped()}
        list(self._filter_readable(item for item in self.lacking() if item.path in failed_before))

        check_images(key, len(self.rows()))
        kept_paths = {item.path for item in self.kept}
        has_archived_photos = any(entry.path in kept_paths for entry in self.unread)
        if not listing.sessions[key]:  # a camera was at work, and saw nothing
            if not self.kept and key in (0, TEST):
                raise FacError(f"{source} has no animal, so there is nothing to sort; add it after another batch")
        elif not has_archived_photos and not any(self._filter_readable(self.listed)):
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
        for item in self._filter_readable(row for row in self.rows() if row.label and row.label not in labels):
            labels.add(item.label)
            if len(labels) == FEWEST_CLASSES:
                break
        if not listing.needs_labels:
            return
        # A card's only folder is no class, though a photo lies beside it. A manifest's labels were typed.
        is_partly_labelled = is_manifest(listing.source) and not all(row.label for row in self.rows())
        if not is_partly_labelled:
            check_first_labels(labels, str(listing.source))
        if not labels:
            raise FacError(
                f"{listing.source} has no labels for session 0; put each class in a sub-folder, "
                "give a manifest with a label column, or pass --unlabelled"
            )

    def _filter_readable(self, items: Iterable[Item]) -> Iterator[Item]:
        """Yield the items that have features or decode, and add the others to `failures`."""
        for item in items:
            if item.hash not in self.session.shards and (reason := why_unreadable(item)):
                self.failures[item.hash] = reason
            else:
                yield item


def plan_sessions(
    space: Space, listing: PhotoListing, spread: Map | None, *, replace: bool, progress: Progress
) -> tuple[list[PhotoPlan], list[Draft]]:
    """Hash the listed photos, and make a checked plan for each listed session, in order, with the test set last.

    Also returns the other sessions that a manifest changes, by annotating or by dropping their images.
    """
    source = listing.source
    drafts = {session.key: Draft(space, session.key) for session in space.sessions()}
    stored = [item for draft in drafts.values() for item in draft.items]
    unlisted = [draft for key, draft in drafts.items() if key not in listing.sessions]
    for draft in unlisted if listing.key is None else ():  # the manifest may once have filled them
        if (left := _drop_unlisted(draft.items, source, [])) != draft.items:
            draft.items, draft.is_touched = left, True
    may_repeat = bool(drafts) and not replace and not has_session_column(source)  # such a manifest moves its rows about

    plans = []
    for key in sorted(listing.sessions, key=lambda key: (key == TEST, key)):
        own = drafts.get(key) or Draft(space, key)
        others = [draft for draft in unlisted if may_repeat and TEST not in (key, draft.session.key)]
        # Of several records of one file the last counts, so the session's own go after the others.
        seen = stored + own.items + own.session.read_hashed()
        hashed, unread = hash_files(listing.sessions[key], seen, progress, spread)
        seen = [row for draft in (*others, own) for row in draft.excluded] if listing.excluded[key] else []
        excluded = hash_listed(listing.excluded[key], seen, progress)
        if replace:
            own.clear()
        plan = _plan_session(listing, own, others, hashed, excluded, listing.unlisted + unread)
        plan.listed = group_bursts(plan.listed, fixed_camera=space.has_patch_features)
        plans.append(plan)
        if plan.has_nothing_new and listing.key in drafts:  # so it is written only if its rows have changed
            unlisted.append(own)

    edited = [draft for draft in unlisted if draft.is_touched]
    if listing.needs_labels and drafts.get(0) in edited:
        check_first_labels({item.label for item in drafts[0].items}, str(source))
    return plans, edited


def _plan_session(
    listing: PhotoListing,
    own: Draft,
    others: Sequence[Draft],
    hashed: list[Item],
    excluded: list[Item],
    unread: list[Skipped],
) -> PhotoPlan:
    """Plan to give the session those of its ``hashed`` images and ``excluded`` frames that the ``others`` lack."""
    source, listed = listing.source, listing.sessions[own.session.key]
    annotates, frames = is_manifest(source), [*hashed, *excluded]
    images = drop_excluded(hashed, [own, *others])
    intake = take_new_images(images, own, others, str(source), annotates=annotates, is_ecotaxa=listing.is_ecotaxa)
    if annotates:
        # An animal that other sources have listed too does not go because a detector misses it once.
        paths = {item.path for item in frames}
        shared = [row for row in own.items if row.id in own.listings and rank_source(row) and row.path in paths]
        own.items = _drop_unlisted(own.items, source, [*listed, *intake.items, *shared])
    update_other_rows(frames, intake, own, others if annotates else [])
    excluded = take_new_excluded(excluded, intake, own, others, str(source.resolve()))
    notes = [*intake.notes, *_note_excluded(excluded, passed_over=len(hashed) - len(images))]
    plan = PhotoPlan(own.session, intake.items, unread, own.items, own.excluded + excluded, own.listings, notes=notes)

    has_repeats = bool(intake.repeats) or len(images) < len(hashed)
    if not (intake.items or excluded) and (has_repeats or not listed):
        reason = intake.repeats or f"the store has the frames of {source} already"
        plan.notes.insert(0, f"nothing was added, since {reason}")
        plan.has_nothing_new = True
    elif intake.repeats:
        plan.notes.insert(0, intake.repeats)
    if intake.items or not (has_repeats or plan.has_nothing_new):
        plan.check(listing)
    return plan


def _note_excluded(excluded: Sequence[Item], passed_over: int) -> Iterator[str]:
    if passed_over:
        yield f"passed over {counted(passed_over, 'frame')} that a detector or a package has kept apart"
    if kinds := Counter(item.excluded_as for item in excluded):
        tally = ", ".join(f"{number:,} {kind}" for kind, number in sorted(kinds.items()))
        yield f"kept {counted(kinds.total(), 'frame')} apart ({tally}); only exports list them"


def _drop_unlisted(rows: Sequence[Item], manifest: Path, listed: Sequence[Item]) -> list[Item]:
    """Return the rows, without those that came from the manifest and have been taken out of it."""
    source = str(manifest.resolve())
    ids = {item.id for item in listed}
    places = {item.place for item in listed}
    return [row for row in rows if row.source != source or row.id in ids or row.place in places]
